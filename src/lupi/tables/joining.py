"""Hidden columns that are kept in a second file, for only some of the rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.options import HiddenFileOptions, ReadOptions
from lupi.columns.column import Column
from lupi.messages import InputError, Option, Quote, counted, listed, note, quoted
from lupi.tables.names import Names
from lupi.tables.table import Read, Table


def open_hidden_file(path: Any, sheet: str | None, options: ReadOptions) -> Table:
    """Options about values hold for both files. Those about rows and sheets are the main file's."""
    own = replace(options, sheet=sheet, no_header=False, header_row=None, skip_rows=())
    return Table.open(path, HiddenFileOptions(**vars(own)))


def join_rows(table: Table, second: Table, key: str, columns: dict[str, Column]) -> Read:
    """These columns of the second table, with a row for each row of the first."""
    own = Names(table.names, table.name)
    second_key = Names(second.names, second.name).one(key, "key")
    if shared := [name for name in second.names if own.find(name) and name != second_key]:
        note(
            f"{listed(shared)}: in both files. Only the values in {table.name} are read, and "
            "they are hidden only if ",
            Option("hidden"),
            " says so.",
        )
    if not columns:
        raise InputError(f"{second.name} adds no column to those of {table.name}.")
    keys, second_keys = _comparable(table.keys(own.one(key, "key")), second.keys(second_key))
    _check_keys(second, second_key, second_keys)

    places = pd.Index(second_keys).get_indexer(keys)
    unmatched = np.setdiff1d(np.arange(len(second_keys)), places)
    if len(unmatched) == len(second_keys):
        raise InputError(
            f"No value of {quoted(key)} is in both files: {table.name} has {listed(keys[:3])}, "
            f"and {second.name} has {listed(second_keys[:3])}."
        )
    if len(unmatched):
        note(
            f"{second.name}: left out {counted(len(unmatched), 'row')} whose key is not in "
            f"{table.name}, such as ",
            Quote(quoted(second_keys[unmatched[0]]), "that"),
            f" in row {second.rows[unmatched[0]]}.",
        )
    read = second.read(columns)
    second.reader.give_notes()
    return {n: (c, v.reindex(places).reset_index(drop=True)) for n, (c, v) in read.items()}


def _comparable(*columns: np.ndarray) -> list[np.ndarray]:
    """Spreadsheets strip leading zeros, so 007 matches 7 unless one file tells them apart."""
    stripped = [
        np.array(
            [key.lstrip("0") or "0" if key and key.isdecimal() else key for key in keys],
            dtype=object,
        )
        for keys in columns
    ]
    merges = any(len(set(old)) > len(set(new)) for old, new in zip(columns, stripped, strict=True))
    return list(columns) if merges else stripped


def _check_keys(table: Table, name: str, keys: np.ndarray) -> None:
    first_rows: dict[str, int] = {}
    for key, row in zip(keys, table.rows, strict=True):
        if key is None:
            raise InputError(f"{table.name}, row {row}: the key {quoted(name)} is empty.")
        if first_rows.setdefault(key, row) != row:
            raise InputError(
                f"{table.name}, rows {first_rows[key]} and {row}: both have {quoted(key)} as their "
                f"{quoted(name)}. Each key may occur only once in the hidden file."
            )
