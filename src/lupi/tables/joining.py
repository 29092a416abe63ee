"""Hidden columns that are kept in a second file, with any number of rows for a key."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lupi.cells.options import HiddenFileOptions, ReadOptions
from lupi.columns.column import Column
from lupi.columns.number import Number
from lupi.columns.outliers import without_outliers
from lupi.columns.quantity import Quantity
from lupi.columns.schema import Schema
from lupi.columns.text import Text
from lupi.messages import InputError, Option, Quote, counted, listed, note, quoted
from lupi.tables.names import Names
from lupi.tables.roles import Assignment, Roles
from lupi.tables.table import Read, Table

_PREFIX, _COUNT = "hidden_", "hidden_rows"


class HiddenFile:
    """The second table. `names` are the columns that it adds, and `namesakes` their first names."""

    def __init__(self, main: Table, roles: Roles, options: ReadOptions) -> None:
        # Options about values hold for both files. Those about rows and sheets are the main file's.
        own = replace(
            options, sheet=roles.hidden_sheet, no_header=False, header_row=None, skip_rows=()
        )
        self._table = table = Table.open(roles.hidden_file, HiddenFileOptions(**vars(own)))
        self._main, self.name = main, table.name
        ours, theirs = Names(main.names, main.name), Names(table.names, table.name)
        keys = [names.one(str(roles.key), "key") for names in (ours, theirs)]
        self._match(*keys)
        self._time = theirs.find(roles.time) if roles.time and self._repeats else None
        # A time that only this file has orders the visits, and says nothing of the table's rows.
        self.keeps_time = self._time is not None and not ours.find(self._time)
        never = {keys[0], keys[1], ours.find(roles.target), self._time}
        self._sources: dict[str, str] = {}
        self.namesakes: dict[str, str] = {}
        for name in table.names:
            first = table.namesakes.get(name, name)
            if (first := ours.find(first) or first) not in never:
                new = _unused(_PREFIX + name, main, table) if ours.find(name) else name
                self._sources[new] = name
                self.namesakes |= {new: first} if new != first else {}
        self.names = list(self._sources)

    def read(self, plan: Assignment) -> Read:
        """The columns that the plan wants, in those of this file's rows that have a match."""
        against = plan.single.get("against")
        wanted = {n: own for n, own in self._sources.items() if n in plan.hidden or n == against}
        if not (wanted or self._repeats):
            raise InputError(f"{self.name} adds no column to those of {self._main.name}.")
        if self._repeats and against in wanted:
            raise InputError(
                Option("against", against),
                f" needs one prediction for a row, but {self.name} has several rows for a key.",
            )
        if renamed := {name: own for name, own in wanted.items() if name != own}:
            note(
                f"{listed(renamed.values())}: in both files. The values in {self.name} are read as "
                f"{listed(renamed)}."
            )
        declared = (
            {own for n, own in wanted.items() if n in named or self.namesakes.get(n) in named}
            for named in (plan.text, plan.free_text, plan.image)
        )
        self._table.reader.quantities = {self._time or ""}
        names = [*wanted.values(), *filter(None, [self._time])]
        read = self._table.read(self._table.columns(names, *declared))
        self._table.reader.give_notes()
        if self._time:
            self._sort_by(*read[self._time])
        return {n: (read[own][0], read[own][1].iloc[self._rows]) for n, own in wanted.items()}

    def join(self, read: Read, plan: Assignment) -> Read:
        """This file's part of `read`, with a row for each row of the main table.

        If a key has several rows, their summaries take the columns' places in the plan.
        """
        own = {n: read[n] for n in self.names if n in read}
        codes = self._codes[self._rows]
        if self._repeats:
            own = self._summaries({n: own[n] for n in own if n in plan.hidden}, codes, plan)
        else:
            own = {name: (kind, values.set_axis(codes)) for name, (kind, values) in own.items()}
        return {n: (c, v.reindex(self._places).reset_index(drop=True)) for n, (c, v) in own.items()}

    def _match(self, key: str, own_key: str) -> None:
        main, table = self._main, self._table
        keys, own_keys = _comparable(main.keys(key), table.keys(own_key))
        for row in table.rows[pd.isna(own_keys)][:1]:
            raise InputError(f"{self.name}, row {row}: the key {quoted(own_key)} is empty.")
        self._codes, distinct = pd.factorize(own_keys)
        self._places = pd.Index(distinct, dtype=object).get_indexer(keys)
        matched = np.isin(self._codes, self._places)
        if not matched.any():
            raise InputError(
                f"No value of {quoted(key)} is in both files: {main.name} has {listed(keys[:3])}, "
                f"and {self.name} has {listed(distinct[:3])}."
            )
        if len(unmatched := np.flatnonzero(~matched)):
            note(
                f"{self.name}: left out {counted(len(unmatched), 'row')} whose key is not in "
                f"{main.name}, such as ",
                Quote(quoted(own_keys[unmatched[0]]), "that"),
                f" in row {table.rows[unmatched[0]]}.",
            )
        self._rows = np.flatnonzero(matched)
        self._repeats = bool(np.bincount(self._codes[matched]).max() > 1)

    def _sort_by(self, column: Column, times: pd.Series) -> None:
        if not isinstance(column, Quantity):
            raise InputError(
                Option("time"),
                f" needs numbers or dates, but {quoted(self._time)} of {self.name} holds "
                f"{listed(times.unique(), 3)}.",
            )
        ordered = times.iloc[self._rows].set_axis(self._rows)
        self._rows = ordered.sort_values(kind="stable", na_position="first").index.to_numpy()

    def _summaries(self, own: Read, codes: np.ndarray, plan: Assignment) -> Read:
        # A code such as -999 is easy to see in its cell, and no longer in a mean.
        frame, schema = without_outliers(
            pd.DataFrame({n: v.set_axis(codes) for n, (_, v) in own.items()}, index=codes),
            Schema.of([column for column, _ in own.values()], list(own)),
            self._table.reader,
            self._table.rows[self._rows],
        )
        counts = frame.groupby(level=0).size().astype(float)
        count = _unused(_COUNT, self._main, self._table)
        made: Read = {count: (Number(), counts)}
        plan.hidden.append(count)
        for name, column in zip(own, schema.columns, strict=True):
            parts = _summarized(column, frame[name], self._time is not None)
            names = [
                _unused(f"{name}_{what}", self._main, self._table) if what else name
                for what in parts
            ]
            made |= {new: (column, part) for new, part in zip(names, parts.values(), strict=True)}
            plan.split_hidden(name, names)
        note(
            f"{self.name} has up to {counts.max():,.0f} rows for a key. They are summarized as "
            f"{listed(made)}."
        )
        plan.insisted.update(made)  # They have been screened as they were in the file.
        return made


def _summarized(column: Column, values: pd.Series, in_order: bool) -> dict[str, pd.Series]:
    """By the ending of their names. `values` are indexed by key, and missing ones do not count."""
    by_key = (known := values.dropna()).groupby(level=0)
    if (by_key.nunique() == 1).all():
        return {"": by_key.first()}
    if isinstance(column, Text):
        return {"": by_key.agg(" ".join).astype(object)}
    if column.marks_duplicates:  # No value is the commonest.
        if not in_order:
            raise InputError(
                f"{quoted(values.name)} has more than one {column.kind} for a key. Keep one, or ",
                *("name a ", Option("time"), " by which to take the last."),
            )
        parts = {}
    elif isinstance(column, Quantity):
        parts = {"mean": by_key.mean(), "min": by_key.min(), "max": by_key.max()}
    else:
        # Of values that are equally common, the first in the alphabet: row order must not matter.
        times = known.groupby([known.index, known.to_numpy()]).transform("size").to_numpy()
        ranked = known.iloc[np.lexsort((pd.factorize(known.to_numpy(), sort=True)[0], -times))]
        parts = {"mode": ranked.groupby(level=0).first()}
    return parts | ({"last": by_key.last()} if in_order else {})


def _unused(name: str, *tables: Table) -> str:
    while any(name in table.arrays for table in tables):
        name = _PREFIX + name
    return name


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
