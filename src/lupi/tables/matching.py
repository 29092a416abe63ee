"""Read new cells as the columns of training were read, and say where they look different."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from lupi.cells.conventions import shown
from lupi.cells.options import ReadOptions
from lupi.cells.reader import CellReader, Cells
from lupi.cells.spelling import folded
from lupi.columns.category import Category
from lupi.columns.column import Column, Facts, read_together
from lupi.messages import Part, Quote, counted, listed, note, quoted
from lupi.tables.batches import Batch, Source
from lupi.tables.ranges import century_off, change_of_scale, far_outside

_SAMPLED = 100  # A column's scale is judged by so many values.


class Matcher:
    """Reads the batches of one table. `found` has the table's name for each column of training.

    `missing` are the words that training took for missing, beside those of `options`.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        missing: tuple[str, ...],
        columns: Mapping[str, Column],
        facts: Mapping[str, Facts],
        found: dict[str, str],
    ) -> None:
        self._source, self._options, self._missing = source, options, missing
        self._columns, self._found = columns, found
        self._facts = {name: facts.get(name, {}) for name in found}
        self._positions = {name: position for position, name in enumerate(source.names)}
        self._numbers = [n for n in found if "range" in self._facts[n] and not columns[n].unit]
        self._subgroups: dict[str, dict[str, str]] = {}
        self._has_scale = False
        self._written: dict[str, pa.Array] = {}
        self._filled: set[str] = set()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], list[Part]] = {}

    @cached_property
    def _reader(self) -> CellReader:
        return self._new_reader()

    @cached_property
    def _quiet_reader(self) -> CellReader:
        """For columns that may be read twice, whose missing cells must be counted once."""
        return self._new_reader()

    def _new_reader(self) -> CellReader:
        options = replace(self._options, missing=self._missing + self._options.missing)
        return self._source.reader(options, new_rows=True)

    def cells(self, batch: Batch, name: str, *, quiet: bool = False) -> Cells:
        self._source.check(name)
        reader = self._quiet_reader if quiet else self._reader
        return Cells(reader, name, batch.array(self._positions[name]), batch.rows)

    def read(self, batch: Batch) -> dict[str, np.ndarray]:
        values, unread = {}, {}
        for name, own in self._found.items():
            cells, column = batch.columns[self._positions[own]], self._columns[name]
            quick = isinstance(cells, list) and not self._options.missing
            if (taken := column.takes(cells) if quick else None) is None:
                unread[name] = column, self.cells(batch, own)
            else:
                values[name] = taken
        values |= zip(unread, read_together(list(unread.values())), strict=True)
        for name, (column, cells) in unread.items():
            if isinstance(column, Category):
                self._check_categories(name, column, values[name], batch.rows)
            elif cells.is_text:
                self._written.setdefault(name, cells.array[:_SAMPLED])
        for name, facts in self._facts.items():
            if "years" in facts:
                self._check_dates(name, values[name], batch.rows)
        if self._numbers:
            self._check_numbers(np.array([values[name] for name in self._numbers]), batch.rows)
        for name in self._found.keys() - self._filled:
            unused = not self._facts[name] and not self._columns[name].width
            if unused or isinstance(values[name][0], str) or not pd.isna(values[name]).all():
                self._filled.add(name)
        return {name: values[name] for name in self._found}

    def values(self, batch: Batch, name: str, column: Column) -> np.ndarray:
        return read_together([(column, self.cells(batch, name))])[0]

    def subgroups(self, batch: Batch, name: str) -> np.ndarray:
        """A column as categories, in training's spelling or else in the first that occurs."""
        cells = self.cells(batch, name, quiet=True)
        if isinstance(column := self._columns.get(name), Category) and name in self._found:
            return column.read(cells)
        seen = self._subgroups.setdefault(name, {})
        return np.array(
            [c and seen.setdefault(folded(c), c) for c in Category().read(cells)], object
        )

    def give_notes(self) -> None:
        if "_reader" in vars(self):
            self._reader.give_notes()
        if empty := [name for name in self._found if name not in self._filled]:
            note(f"{self._source.name}: no values in {listed(empty)}.")
        for (name, doubt), count in self._counts.items():
            where = f"{self._source.name}, column {quoted(name)}"
            note(f"{where}: {counted(count, 'cell')} {doubt}", *self._examples[name, doubt])

    def _check_categories(
        self, name: str, column: Category, values: np.ndarray, rows: np.ndarray
    ) -> None:
        places, words = pd.factorize(values)
        new = np.flatnonzero(np.append(~pd.Index(words).isin(column.named), False)[places])
        if not len(new) or not column.named:
            return
        advice: list[Part] = []
        if not (self._source.in_memory or "".join([values[new[0]], *column.named]).isascii()):
            when = "If this file or training's was read in the wrong encoding"
            advice = self._options.advice(when, "encoding")
        doubt = "with a category that is rare or new"
        self._doubt(name, doubt, quoted(values[new[0]]), rows[new], *advice)

    def _doubt(self, name: str, doubt: str, cell: str, rows: np.ndarray, *advice: Part) -> None:
        self._counts[name, doubt] += len(rows)
        example = [", such as ", Quote(cell, "that"), f" in row {rows[0]}.", *advice]
        self._examples.setdefault((name, doubt), example)

    def _check_dates(self, name: str, dates: np.ndarray, rows: np.ndarray) -> None:
        first, last = self._facts[name]["years"]
        if (off := century_off(dates, first, last)).any():
            doubt = f"a century off training's years of {first} to {last}"
            self._doubt(name, doubt, shown(dates[off][0]), rows[off])

    def _check_numbers(self, block: np.ndarray, rows: np.ndarray) -> None:
        """`block` has a row for each column of numbers."""
        ranges = np.array([self._facts[name]["range"] for name in self._numbers])
        far = far_outside(block, ranges)
        if not self._has_scale and (self._written or len(rows) > 1):
            self._has_scale = True  # The first batch shows it, before any prediction is written.
            for name, values in zip(
                self._numbers, block[:, :: 1 + len(rows) // _SAMPLED], strict=True
            ):
                where = f"{self._source.name}, column {quoted(name)}"
                written = None if self._options.decimal else self._written.get(name)
                change_of_scale(values, written, self._facts[name], where)
        for at in np.flatnonzero(far.any(axis=1)):
            doubt = f"far outside training's range of {ranges[at, 0]:g} to {ranges[at, 1]:g}"
            self._doubt(self._numbers[at], doubt, f"{block[at, far[at]][0]:g}", rows[far[at]])
        empty = np.isnan(block).all(axis=1).tolist()
        self._filled.update(n for n, no in zip(self._numbers, empty, strict=True) if not no)
