"""Give new cells the types and spellings of training, and say where they look different."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lupi.cells.conventions import shown
from lupi.cells.options import ReadOptions
from lupi.cells.readings import DATE_TYPE
from lupi.cells.spelling import category, cell_text, folded
from lupi.messages import counted, listed, note, quoted
from lupi.tables.batches import Batch, Source
from lupi.tables.columns import DATE, NUMBER, TEXT, VERBATIM, ColumnReader
from lupi.tables.ranges import (
    century_off,
    change_of_scale,
    describe_dates,
    describe_numbers,
    far_outside,
)
from lupi.tables.target import threshold_labels

ColumnFacts = dict[str, Any]
"""What a model keeps of a column: its "kind", and its "categories" or how far its values reach."""

_SAMPLED = 100  # So many values of each batch are kept, to judge a column's scale by.
_PLAIN_NUMBERS = {float, int, np.float64, np.int64, type(None)}


def describe_columns(frame: pd.DataFrame, kinds: Mapping[str, str]) -> dict[str, ColumnFacts]:
    return {str(name): _describe(values.dropna(), kinds[name]) for name, values in frame.items()}


def _describe(known: pd.Series, kind: str) -> ColumnFacts:
    if kind == NUMBER:
        return {"kind": kind, **describe_numbers(known)}
    if kind == DATE:
        return {"kind": kind, **describe_dates(known)}
    if kind in (TEXT, VERBATIM):
        return {"kind": kind, "categories": sorted(known.unique())}
    return {"kind": kind}


class Matcher:
    """Reads the batches of one table. `found` has the table's name for each column of training."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        facts: dict[str, ColumnFacts],
        found: dict[str, str],
    ) -> None:
        self._source, self._options, self._facts, self._found = source, options, facts, found
        self._positions = {name: position for position, name in enumerate(source.names)}
        self._numbers = [name for name in found if facts[name]["kind"] == NUMBER]
        self._dates = [name for name in found if "years" in facts[name]]
        self._spellings: dict[str, dict[str, str]] = {}
        self._subgroups: dict[str, dict[str, str]] = {}
        self._sample: list[np.ndarray] = []
        self._written: dict[str, pa.Array] = {}
        self._filled: set[str] = set()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}

    @cached_property
    def _reader(self) -> ColumnReader:
        reader = ColumnReader(self._source, self._options, kinds_are_fixed=True)
        labels = self._source.labels
        reader.labels |= {name: labels[own] for name, own in self._found.items() if own in labels}
        return reader

    def read(self, batch: Batch) -> dict[str, np.ndarray]:
        values = self._ready_values(batch)
        arrays = {n: self._array(batch, own) for n, own in self._found.items() if n not in values}
        kinds = {n: self._facts[n]["kind"] for n in arrays if "categories" not in self._facts[n]}
        if kinds:
            values |= self._reader.read(arrays, kinds, batch.rows)
        for name, array in arrays.items():
            if "categories" in (facts := self._facts[name]):
                levels = self._reader.levels(name, array, facts["kind"])
                values[name] = self._respelt(name, *levels, facts, batch.rows)
            elif "range" in facts and "string" in str(array.type):
                self._written.setdefault(name, array[:_SAMPLED])
        for name in self._dates:
            self._check_dates(name, values[name], batch.rows)
        if self._numbers:
            self._check_numbers(np.array([values[name] for name in self._numbers]), batch.rows)
        for name in self._found.keys() - self._filled:
            if isinstance(values[name][0], str) or not pd.isna(values[name]).all():
                self._filled.add(name)
        return {name: values[name] for name in self._found}

    def kept(self, batch: Batch, name: str) -> pa.Array:
        """A column to carry through: numbers that the file holds as such, or else its text."""
        array = self._array(batch, name)
        if self._source.labels.get(name):
            return self._reader.as_written(name, array)
        if pa.types.is_float64(array.type):
            return pc.if_else(pc.is_finite(array), array, None)
        return array if pa.types.is_integer(array.type) else self._reader.as_written(name, array)

    def keys(self, batch: Batch, name: str) -> np.ndarray:
        return self._reader.categories(name, self._array(batch, name), VERBATIM)

    def subgroups(self, batch: Batch, name: str) -> np.ndarray:
        """A column as categories, in training's spelling or else in the first that occurs."""
        facts = self._facts.get(name, {})
        if name in self._found and "categories" in facts:
            levels = self._quiet_reader.levels(name, self._array(batch, name), facts["kind"])
            return self._respelt(name, *levels, facts, None)
        seen = self._subgroups.setdefault(name, {})
        cells = self._quiet_reader.categories(name, self._array(batch, name), TEXT)
        return np.array([c and seen.setdefault(folded(c), c) for c in cells], dtype=object)

    @cached_property
    def _quiet_reader(self) -> ColumnReader:
        """For columns that may be read twice, whose missing cells must be counted once."""
        return ColumnReader(self._source, self._options, kinds_are_fixed=True)

    def outcomes(
        self, batch: Batch, name: str, classes: Sequence[Any] | None, threshold: float | None
    ) -> np.ndarray:
        """Floats, or labels of training's type. A class that training lacked stays as it is."""
        array = self._array(batch, name)
        labels = {category(cell_text(label)): label for label in classes or ()}
        if classes is None or threshold is not None or all(type(c) is int for c in classes):
            numbers = self._reader.read({name: array}, {name: NUMBER}, batch.rows)[name]
            if classes is None:
                return numbers
            if threshold is None:
                cells = np.array([cell_text(number) for number in numbers.tolist()], dtype=object)
            else:
                cells = np.where(numbers >= threshold, *threshold_labels(threshold)).astype(object)
            cells[np.isnan(numbers)] = None
        else:
            is_verbatim = any(map(self._reader.is_missing, labels))
            cells = self._reader.categories(name, array, VERBATIM if is_verbatim else TEXT)
        places, levels = pd.factorize(cells)
        facts = {"kind": TEXT, "categories": list(labels)}
        cells = self._respelt(name, np.array([*levels, None], object), places, facts, batch.rows)
        return np.array([labels.get(cell, cell) for cell in cells], dtype=object)

    def give_notices(self) -> None:
        if "_reader" in vars(self):
            self._reader.give_notices()
        if empty := [name for name in self._found if name not in self._filled]:
            note(f"{self._source.name}: no values in {listed(empty)}.")
        if self._sample and (self._written or self._sample[0].shape[1] > 1):
            for name, values in zip(self._numbers, np.hstack(self._sample), strict=True):
                if words := [*change_of_scale(values, self._written.get(name), self._facts[name])]:
                    note(f"{self._source.name}, column {quoted(name)}: ", *words)
        for (name, doubt), count in self._counts.items():
            note(
                f"{self._source.name}, column {quoted(name)}: {counted(count, 'cell')} {doubt}, "
                f"such as {self._examples[name, doubt]}."
            )

    def _array(self, batch: Batch, name: str) -> pa.Array:
        self._source.check(name)
        return batch.array(self._positions[name])

    def _ready_values(self, batch: Batch) -> dict[str, np.ndarray]:
        """The columns of Python objects that reading would leave as they are."""
        values: dict[str, np.ndarray] = {}
        numbers: dict[str, list[Any]] = {}
        for name, own in self._found.items():
            cells, facts = batch.columns[self._positions[own]], self._facts[name]
            if not isinstance(cells, list):
                continue
            if facts["kind"] == NUMBER:
                if _PLAIN_NUMBERS.issuperset(map(type, cells)):
                    numbers[name] = cells
            elif facts["kind"] == DATE:
                if all(map(_is_plain_date, cells)):
                    values[name] = np.array(cells, DATE_TYPE)
            elif "categories" in facts and not self._options.missing:
                texts = [category(str(c)) if type(c) is bool else _or_none(c) for c in cells]
                if all(t is None or (type(t) is str and t in facts["categories"]) for t in texts):
                    values[name] = np.array(texts, dtype=object)
        try:
            block = np.array(list(numbers.values()), dtype=float)
        except OverflowError:
            return values
        if np.isinf(block).any():
            return values
        if self._options.missing:
            block = self._reader.without_missing_numbers(block)
        return values | dict(zip(numbers, block, strict=True))

    def _doubt(self, name: str, doubt: str, cell: str, rows: np.ndarray) -> None:
        self._counts[name, doubt] += len(rows)
        self._examples.setdefault((name, doubt), f"{cell} in row {rows[0]}")

    def _respelt(
        self,
        name: str,
        levels: np.ndarray,
        places: np.ndarray,
        facts: ColumnFacts,
        rows: np.ndarray | None,
    ) -> np.ndarray:
        if name not in self._spellings:
            self._spellings[name] = _spellings(facts)
        spellings, loose = self._spellings[name], facts["kind"] == TEXT
        known = [c and (spellings.get(c) or spellings.get(_loosely(c, loose))) for c in levels]
        is_new = np.array([bool(old) and not new for new, old in zip(known, levels, strict=True)])
        if is_new.any() and rows is not None:
            unseen = np.flatnonzero(is_new[places])
            doubt = "with a category that training did not have"
            self._doubt(name, doubt, quoted(levels[places[unseen[0]]]), rows[unseen])
        return np.where(is_new, levels, np.array(known, dtype=object))[places]

    def _check_dates(self, name: str, dates: np.ndarray, rows: np.ndarray) -> None:
        first, last = self._facts[name]["years"]
        if (off := century_off(dates, first, last)).any():
            doubt = f"a century off training's years of {first} to {last}"
            self._doubt(name, doubt, shown(dates[off][0]), rows[off])

    def _check_numbers(self, block: np.ndarray, rows: np.ndarray) -> None:
        """`block` has a row for each column of numbers."""
        ranges = np.array([self._facts[name]["range"] for name in self._numbers])
        far = far_outside(block, ranges)
        self._sample.append(block[:, :: 1 + len(rows) // _SAMPLED].copy())
        for at in np.flatnonzero(far.any(axis=1)):
            doubt = f"far outside training's range of {ranges[at, 0]:g} to {ranges[at, 1]:g}"
            self._doubt(self._numbers[at], doubt, f"{block[at, far[at]][0]:g}", rows[far[at]])
        empty = np.isnan(block).all(axis=1).tolist()
        self._filled.update(n for n, no in zip(self._numbers, empty, strict=True) if not no)


def _or_none(cell: Any) -> Any:
    return None if type(cell) is float and cell != cell else cell


def _is_plain_date(cell: Any) -> bool:
    if type(cell) in (datetime.datetime, pd.Timestamp):
        return cell.tzinfo is None
    return cell is None or type(cell) is datetime.date


def _loosely(cell: str, any_case: bool) -> str:
    """A category without the leading zeros that spreadsheets strip, and without its case."""
    if cell.isdecimal():
        return cell.lstrip("0") or "0"
    return folded(cell) if any_case else cell


def _spellings(facts: ColumnFacts) -> dict[str, str]:
    """Each category under its own spelling, and under its loose one if no other shares that."""
    categories = facts["categories"]
    loose = [_loosely(cell, facts["kind"] == TEXT) for cell in categories]
    counts = Counter(loose)
    unique = {key: cell for key, cell in zip(loose, categories, strict=True) if counts[key] == 1}
    return unique | {cell: cell for cell in categories}
