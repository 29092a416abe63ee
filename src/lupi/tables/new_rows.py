"""Read new rows as the rows of training were read: for prediction, evaluation and explanation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from lupi.cells.options import ReadOptions
from lupi.cells.spelling import MISSING_IN_TEXT, category, cell_text
from lupi.columns.category import Category
from lupi.columns.column import Column, Facts
from lupi.columns.number import Number
from lupi.core.positive import threshold_labels
from lupi.messages import InputError, Option, closest, counted, listed, note, quoted
from lupi.tables.batches import MOST_BATCH_ROWS, Source
from lupi.tables.frames import to_frame
from lupi.tables.matching import Matcher
from lupi.tables.names import Names
from lupi.tables.sources import open_table
from lupi.tables.table import group_keys, keys_of


@dataclass(frozen=True)
class TrainedColumns:
    """What a model remembers of the table that it was trained on."""

    columns: dict[str, Column]  # What reads each, and the target.
    visible: dict[str, Facts]
    hidden: dict[str, Facts]
    names: Sequence[str]  # All the columns of that table, in its order.
    target: str | None
    classes: Sequence[Any]  # Empty if the model predicts a number.
    threshold: float | None = None
    missing: Sequence[str] = ()

    @cached_property
    def outcome(self) -> Column:
        if self.target in self.columns:
            return self.columns[self.target]
        if self.threshold is not None or all(isinstance(label, Real) for label in self.classes):
            return Number()
        words = sorted(category(cell_text(label)) for label in self.classes)
        return Category(tuple(words), verbatim=any(w.lower() in MISSING_IN_TEXT for w in words))

    def labels(self, values: np.ndarray) -> np.ndarray:
        """Floats, or labels of training's type. A class that training lacked stays as its text."""
        if not self.classes:
            return values
        labels = {category(cell_text(label)): label for label in self.classes}
        labels |= {str(int(label)): label for label in self.classes if type(label) is bool}
        places, known = pd.factorize(values)
        if self.threshold is not None:
            known = np.where(known >= self.threshold, *threshold_labels(self.threshold))
        words = map(cell_text, known.tolist())
        return np.array([*(labels.get(word, word) for word in words), None], dtype=object)[places]


@dataclass
class NewRows:
    """A batch of rows. Only `rows` and `values` are filled unless more was asked for."""

    source: str | None
    rows: np.ndarray  # Their numbers in the file.
    values: dict[str, np.ndarray]  # Floats, datetime64, or objects that are str or None.
    kept: dict[str, pa.Array] = field(default_factory=dict)
    y: np.ndarray | None = None  # Labels as in training with None, or floats with NaN.
    groups: np.ndarray | None = None
    weight: np.ndarray | None = None
    duration: np.ndarray | None = None
    by: dict[str, np.ndarray] = field(default_factory=dict)  # Text, or None where missing.

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The visible columns in training's order, then the hidden ones that were read."""
        return to_frame(self.values, len(self.rows))

    @classmethod
    def joined(cls, batches: Iterable["NewRows"]) -> Self:
        names = [each.name for each in fields(NewRows)]
        return cls(**_joined([{n: getattr(batch, n) for n in names} for batch in batches]))


def _joined(parts: list[Any]) -> Any:
    if isinstance(first := parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in first}
    if isinstance(first, str | None):
        return first
    return np.concatenate(parts) if isinstance(first, np.ndarray) else pa.chunked_array(parts)


def read_new_rows(
    table: Any,
    trained: TrainedColumns,
    options: ReadOptions,
    *,
    use_hidden: bool = False,
    keep: Sequence[str] | None = None,
    target: str | None = None,
    group: Sequence[str] = (),
    by: Sequence[str] = (),
    weight: str | None = None,
    duration: str | None = None,
) -> Iterator[NewRows]:
    """The rows of a path, a frame, an Arrow table or a list of dicts, in batches.

    `keep` names columns to carry through as written; it is None if the caller has no such option.
    `target` names the column of outcomes, `group` the columns that together say which rows belong
    together, `by` columns of subgroups, `weight` and `duration` numbers. The notes come last.
    """
    needed = [*trained.visible, *filter(None, [target])]
    with open_table(table, options, typed=bool(keep), needed=needed) as source:
        if options.no_header:
            unlabelled = [name for name in trained.names if name != trained.target]
            _name_by_position(source, [list(trained.names), unlabelled, list(trained.visible)])
        names = Names(source.names, source.name)
        found = _find_visible(source, names, trained)
        found |= _find_hidden(source, names, trained) if use_hidden else {}
        kept, grouping = names.many(keep or (), "keep"), names.many(group, "group")
        subgroups = names.many(by, "by")
        outcome = None if target is None else names.one(target, "target")
        unknown = [old for new, old in source.namesakes.items() if new not in trained.names]
        if twice := [name for name in dict.fromkeys(unknown) if name in {*found.values(), outcome}]:
            note(f"{source.name} has more than one column named {listed(twice)}: read the first.")
        facts = trained.visible | trained.hidden
        matcher = Matcher(source, options, tuple(trained.missing), trained.columns, facts, found)
        last, gap = 0, 0
        # A table in memory comes as one batch.
        for batch in (part for whole in source.batches for part in whole.parts(MOST_BATCH_ROWS)):
            rows = NewRows(source.name, batch.rows, matcher.read(batch))
            rows.kept = {name: matcher.cells(batch, name).for_output() for name in kept}
            rows.by = {name: matcher.subgroups(batch, name) for name in subgroups}
            if grouping:
                keys = {name: keys_of(matcher.cells(batch, name)) for name in grouping}
                rows.groups = group_keys(keys, batch.rows, source.name)
            if weight:
                rows.weight = matcher.values(batch, names.one(weight, "weight"), Number())
            if duration:
                rows.duration = matcher.values(batch, names.one(duration, "duration"), Number())
            if outcome:
                rows.y = trained.labels(matcher.values(batch, outcome, trained.outcome))
            before = last or batch.rows[0] - 1
            if not gap and batch.rows[-1] - before > len(batch.rows):
                gap = batch.rows[np.diff(batch.rows, prepend=before) > 1][0]
            last = batch.rows[-1]
            yield rows
        if not last:
            raise InputError(f"{source.name} has a header but no rows.")
        if gap and not kept and not outcome:  # Only their order ties predictions to the rows.
            advice = (" To match predictions to rows, pass ", Option("keep"), ".")
            note(
                f"{source.name}: blank or skipped rows (as above row {gap}) get no prediction.",
                *(() if keep is None else advice),
            )
        matcher.give_notes()


def _name_by_position(source: Source, layouts: list[list[str]]) -> None:
    """Give a table without a header the names of the first layout that has its width."""
    for names in layouts:
        if len(names) == len(source.names):
            if names != source.names:
                note(f"{source.name}: its columns are taken to be {listed(names, 40)}.")
            source.names = names
            return
    raise InputError(
        f"{source.name} has {counted(len(source.names), 'column')} and no header, so they cannot "
        f"be matched. Give it a header, all {len(layouts[0])} columns of the training file, or the "
        f"{len(layouts[-1])} that the model predicts from, in their order."
    )


def _find(names: Names, wanted: Iterable[str], trained: TrainedColumns) -> dict[str, str]:
    """The table's name for each wanted column that it has."""
    known = set(trained.names)
    found = {name: names.find(name) for name in wanted}
    # If training had both "age" and "Age", neither may stand in for the other.
    return {name: own for name, own in found.items() if own and (own == name or own not in known)}


def _find_visible(source: Source, names: Names, trained: TrainedColumns) -> dict[str, str]:
    found = _find(names, trained.visible, trained)
    if len(found) == len(trained.visible):
        return found
    absent = [name for name in trained.visible if name not in found]
    spare = sorted(set(source.names) - {*found.values(), *trained.names})
    hints: list[str | Option] = [
        f" Is {quoted(near)} meant to be {quoted(name)}?"
        for name in absent[:3]
        if (near := closest(name, spare))
    ]
    if len(spare) == len(source.names):
        hints += [f" Its columns are {listed(source.names)}."] if spare else []
        if source.has_header_row and len(spare) >= len(absent):
            hints += [" If those are not names, pass ", Option("no_header", True), "."]
    raise InputError(
        f"{source.name} lacks {counted(len(absent), 'column')} that the model needs: "
        f"{listed(absent, 40)}.",
        *hints,
    )


def _find_hidden(source: Source, names: Names, trained: TrainedColumns) -> dict[str, str]:
    found = _find(names, trained.hidden, trained)
    if not found:
        raise InputError(f"{source.name} has none of the hidden columns: {listed(trained.hidden)}.")
    if absent := [name for name in trained.hidden if name not in found]:
        note(f"{source.name} lacks the hidden {listed(absent)}: read as missing.")
    return found
