"""An open table of any form: a stream of batches of cells that are not yet interpreted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from lupi.cells.arrays import cells_array, plain
from lupi.cells.options import MAX_COLUMNS, ReadOptions
from lupi.cells.reader import CellReader
from lupi.messages import InputError

# Batches must stay small when categories and kernels widen them.
MOST_BATCH_ROWS = 25_000

Row = tuple[int, list[str]]
"""The number of a row as an editor or a spreadsheet shows it, and its cells as trimmed text."""


@dataclass
class Batch:
    """Some rows of a table: their numbers, for messages, and the cells of each column."""

    rows: np.ndarray
    columns: list[Any]  # Arrow arrays or, for a few rows in memory, lists.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Batch":
        return Batch(self.rows[part], [column[part] for column in self.columns])

    def parts(self, size: int) -> Iterator["Batch"]:
        for start in range(0, len(self), size):
            yield self if len(self) <= size else self[start : start + size]

    def where(self, kept: np.ndarray) -> "Batch":
        if kept.all():
            return self
        places = pa.array(np.flatnonzero(kept))
        return Batch(self.rows[kept], [column.take(places) for column in self.columns])

    def cells(self) -> list[Row]:
        columns = (map(str.strip, column.to_pylist()) for column in self.columns)
        return list(zip(self.rows.tolist(), map(list, zip(*columns, strict=True)), strict=True))

    def array(self, position: int) -> pa.Array:
        column = self.columns[position]
        return cells_array(column) if isinstance(column, list) else column


@dataclass
class Source:
    """An open table. Its batches can be read once."""

    name: str
    names: list[str]
    batches: Iterator[Batch]
    # Where commas may be decimal marks, 1.234 may be a thousand and more.
    may_use_decimal_commas: bool = False
    in_memory: bool = False
    has_header_row: bool = False  # The names are a row like the others, as in a CSV file.
    # The columns that the file declares to hold categories, each with the labels of its codes.
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    faults: dict[str, InputError] = field(default_factory=dict)  # Why a column cannot be read.
    folder: str = ""  # That of its file.

    def __post_init__(self) -> None:
        check_width(len(self.names), self.name)
        self.unnamed = {f"unnamed_{n + 1}" for n, name in enumerate(self.names) if not name}
        self.names = [name or f"unnamed_{n + 1}" for n, name in enumerate(self.names)]
        self.namesakes: dict[str, str] = {}  # The name that each later column of one name had.
        if len(taken := set(self.names)) == len(self.names):
            return
        numbers: dict[str, Iterator[int]] = {}
        for position, name in enumerate(self.names):
            if name in numbers:
                new = next(f"{name}_{n}" for n in numbers[name] if f"{name}_{n}" not in taken)
                self.names[position], self.namesakes[new] = new, name
            numbers.setdefault(name, count(2))

    def reader(self, options: ReadOptions, *, new_rows: bool = False) -> CellReader:
        return CellReader(
            *(self.name, options, self.labels),
            decimal_commas=self.may_use_decimal_commas,
            in_memory=self.in_memory,
            new_rows=new_rows,
            folder=self.folder,
        )

    def check(self, column: str) -> None:
        if column in self.faults:
            raise self.faults[column]


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")


def text_batch(rows: list[Row]) -> Batch:
    numbers, cells = zip(*rows, strict=True)
    columns = [pa.array(column, pa.large_string()) for column in zip(*cells, strict=True)]
    return Batch(np.array(numbers), columns)


def joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    # A column that is empty in a batch may have no type there, or another type of number.
    names = list(map(str, range(len(batches[0].columns))))
    tables = [pa.Table.from_arrays(batch.columns, names) for batch in batches]
    table = pa.concat_tables(tables, promote_options="permissive")
    rows = np.concatenate([batch.rows for batch in batches])
    if (np.diff(rows) < 0).any():
        rows, table = np.sort(rows), table.take(np.argsort(rows))
    return Batch(rows, list(map(unchunked, table.columns)))


def unchunked(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def arrow_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    done = 0
    for batch in batches:
        yield Batch(np.arange(len(batch)) + done + 1, list(map(plain, batch.columns)))
        done += len(batch)
