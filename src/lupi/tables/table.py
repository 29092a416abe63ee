"""A whole table in memory, from which columns are picked by name and read."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.options import ReadOptions
from lupi.memory import available_memory
from lupi.messages import InputError, Option, listed, note, quoted
from lupi.tables.batches import Source, joined
from lupi.tables.columns import VERBATIM, ColumnReader
from lupi.tables.frames import to_frame
from lupi.tables.sources import open_table


class Table:
    """The cells of a table. Only the columns that are read have to make sense."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name, self._source = source.name, source
        self.reader = ColumnReader(source, options)
        # Joining the batches takes a second copy, and the values a third.
        room = available_memory() // 3
        batches, size = [], 0
        for batch in filter(len, source.batches):
            batches.append(batch)
            size += sum(column.nbytes for column in batch.columns)
            if size > room:
                raise InputError(
                    f"{self.name} does not fit in memory: there is room for about "
                    f"{batch.rows[-1]:,} of its rows. Save fewer rows or columns."
                )
        if not batches:
            raise InputError(f"{self.name} has a header but no rows.")
        whole = joined(batches)
        self.rows, self.arrays = whole.rows, dict(zip(source.names, whole.columns, strict=True))
        # A column with neither a name nor values is only a margin.
        margins = {n for n in source.unnamed - source.faults.keys() if not any(self.keys(n))}
        self.all_names = [name for name in source.names if name not in margins]
        self.namesakes = self._different_namesakes()
        self.names = [n for n in self.all_names if n not in source.namesakes or n in self.namesakes]

    def _different_namesakes(self) -> dict[str, str]:
        namesakes = self._source.namesakes
        different = {n: old for n, old in namesakes.items() if self.arrays[n] != self.arrays[old]}
        if copies := dict.fromkeys(old for n, old in namesakes.items() if n not in different):
            note(f"{self.name}: kept one copy of the identical columns named {listed(copies)}.")
        if different:
            note(
                f"{self.name}: columns with different values share the name "
                f"{listed(dict.fromkeys(different.values()))}. The first keeps it, and the later "
                f"ones are read as {listed(different)}."
            )
        return different

    @classmethod
    def open(cls, table: Any, options: ReadOptions, needed: Sequence[str] = ()) -> "Table":
        with open_table(table, options, needed=needed) as source:
            return cls(source, options)

    def kinds(self, names: Iterable[str], text: Collection[str] = ()) -> dict[str, str]:
        return {n: VERBATIM if n in text else self.reader.kind_of(n, self.arrays[n]) for n in names}

    def read(self, kinds: dict[str, str]) -> pd.DataFrame:
        for name in kinds:
            self._source.check(name)
        return to_frame(self.reader.read(self.arrays, kinds, self.rows), len(self.rows))

    def keys(self, name: str) -> np.ndarray:
        """A column as exact text: as floats, long identifiers would merge."""
        self._source.check(name)
        return self.reader.categories(name, self.arrays[name], VERBATIM)


def read_table(path: Any, options: ReadOptions | None = None) -> pd.DataFrame:
    """A table of any form, with columns of floats, of datetime64, or of str and None."""
    table = Table.open(path, options or ReadOptions())
    frame = table.read(table.kinds(table.names))
    table.reader.give_notices()
    return frame


def group_keys(columns: dict[str, np.ndarray], rows: np.ndarray, source: str) -> np.ndarray:
    """One key from several columns of text, such as a centre and a patient's number in it."""
    for name, keys in columns.items():
        check_complete(keys, name, "group", rows, source)
    # Tidied cells hold no tabs, so different combinations stay different.
    return np.array(list(map("\t".join, zip(*columns.values(), strict=True))), dtype=object)


def check_complete(
    values: np.ndarray, name: str, option: str, rows: np.ndarray, source: str
) -> None:
    if len(empty := rows[pd.isna(values)]):
        more = f" and {len(empty) - 1:,} more" if len(empty) > 1 else ""
        raise InputError(
            f"{source}, row {empty[0]}{more}: {quoted(name)} is empty. ",
            Option(option),
            " needs a value in every row.",
        )
