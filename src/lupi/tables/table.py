"""A whole table in memory, from which columns are picked by name and read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.options import ReadOptions
from lupi.cells.reader import Cells
from lupi.columns.category import Category
from lupi.columns.column import Column
from lupi.columns.reading import column_of, read_columns
from lupi.memory import available_memory
from lupi.messages import InputError, Option, listed, note, quoted
from lupi.tables.batches import Source, joined
from lupi.tables.sources import open_table

Read = dict[str, tuple[Column, pd.Series]]
"""By name, what each column holds and its values."""


class Table:
    """The cells of a table. Only the columns that are read have to make sense."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name, self._source = source.name, source
        self.reader = source.reader(options)
        self._cells: dict[str, Cells] = {}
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

    def cells(self, name: str) -> Cells:
        self._source.check(name)
        if name not in self._cells:
            self._cells[name] = Cells(self.reader, name, self.arrays[name], self.rows)
        return self._cells[name]

    def columns(self, names: Iterable[str], *declared: Collection[str]) -> dict[str, Column]:
        """`declared` are the names that `column_of` takes."""
        return {name: column_of(self.cells(name), *declared) for name in names}

    def read(self, columns: Mapping[str, Column]) -> Read:
        read = read_columns([(column, self.cells(name)) for name, column in columns.items()])
        return dict(zip(columns, read, strict=True))

    def keys(self, name: str) -> np.ndarray:
        self._source.check(name)
        return keys_of(Cells(self.reader, name, self.arrays[name], self.rows))

    def identifiers(self, name: str) -> np.ndarray:
        """A column that is not used, with nothing to say of it: its numbers, or else its text."""
        self._source.check(name)
        cells = Cells(self._source.reader(ReadOptions()), name, self.arrays[name], self.rows)
        keys = keys_of(cells)
        numbers = pd.to_numeric(keys, errors="coerce").astype(float)
        return numbers if np.array_equal(abs(numbers) < 2**53, pd.notna(keys)) else keys


def keys_of(cells: Cells) -> np.ndarray:
    """A column as exact text: as floats, long identifiers would merge."""
    return Category(verbatim=True).read(cells)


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
