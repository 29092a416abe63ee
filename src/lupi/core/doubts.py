"""Reasons to doubt a model or a verdict that can be seen in the data itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lupi.core.data import TrainingData
from lupi.core.target import Target
from lupi.messages import Doubt, listed, quoted
from lupi.solvers.arrays import effective_count

FEW_ROWS, FEW_IN_CLASS, FEW_WITH_HIDDEN, FEW_GROUPS = 60, 20, 20, 10

# How much of the label's change from row to row a column must explain to give it away.
_GIVES_AWAY, _COPIES = 0.9, 0.95
_ROWS_TO_SCAN = 5000
# If chance changes the label fewer times than this, some column will sort it by luck.
_FEWEST_CHANGES = 8
_PRESENCE_P_VALUE, _PRESENCE_GAP = 0.01, 0.1
_NAMES_SHOWN = 5


def data_doubts(data: TrainingData) -> list[Doubt]:
    """For a fit as for a verdict. There need be no hidden columns."""
    # A random order, so that a file sorted by its label does not break ties in the label's favour.
    some = data.take(
        np.random.default_rng(0).permutation(np.flatnonzero(data.labelled))[:_ROWS_TO_SCAN]
    )
    found = [_label_given_away(some)]
    if data.hidden is not None:
        found += [_target_copied(some, data), _presence_predicts_label(some)]
    return [Doubt(message) for message in found if message]


def verdict_doubts(data: TrainingData) -> list[Doubt]:
    """For a verdict alone: whether there are too few rows to tell."""
    labelled, weight = data.labelled, data.target.score_weight(data.weight)
    rows = "labelled rows" + ", given their weights" * bool(np.ptp(weight[labelled]))
    sizes = [(round(effective_count(weight)), FEW_ROWS, rows)]
    second = sorted(data.target.class_counts.items(), key=lambda each: -each[1])[1:2]
    sizes += [(count, FEW_IN_CLASS, f"rows of class {quoted(label)}") for label, count in second]
    sizes.append((int(data.has_hidden.sum()), FEW_WITH_HIDDEN, "rows with hidden information"))
    if data.groups is not None:
        sizes.append((len(np.unique(data.groups[labelled])), FEW_GROUPS, "groups"))
    return [
        Doubt(
            f"There are too few rows to tell: only {size} {what}. With fewer than {enough}, a real "
            "gain is easily missed and the interval is rough."
        )
        for size, enough, what in sizes
        if size < enough
    ][:1]


def _label_given_away(data: TrainingData) -> str | None:
    if not (names := _telling_columns(data.X, data.target, _GIVES_AWAY, missing_tells=True)):
        return None
    return (
        f"A visible column gives the label away: {names}. A model will look perfect, and learn "
        "little else. If the column will not be known at prediction time, make it hidden or leave "
        "it out."
    )


def _target_copied(some: TrainingData, data: TrainingData) -> str | None:
    if not (names := _telling_columns(some.hidden, some.target, _COPIES, missing_tells=False)):
        return None
    effect = (
        "The unlabelled rows that have it are labelled in effect, so a gain may be that of more "
        "labels. Fill in their labels from it, and leave it out."
        if (data.has_hidden & ~data.labelled).any()
        else "Unless it measures the outcome more finely, it teaches nothing that the labels do "
        "not, and a model that sees it only looks perfect. Leave it out."
    )
    return f"A hidden column is a copy of the target, or nearly: {names}. {effect}"


def _telling_columns(table: Any, target: Target, least: float, *, missing_tells: bool) -> str:
    """The columns that explain at least this much of the label's change from row to row.

    That is how much less it changes once the rows, which are in random order, are sorted by the
    column. So it sees a threshold, a recoded label and telltale missing cells alike, and does not
    credit a column of unique names. For numbers it is nearly the coefficient of Chatterjee (2021).
    """
    rows, by_label, names = np.arange(len(target)), np.argsort(target.values), []
    of_all_rows = target.steps(rows).sum(), target.steps(by_label).sum()
    for name, cells in _columns(table, target):
        is_ordered = cells.dtype.kind in "biufmM"
        values = cells if is_ordered else pd.factorize(cells)[0]
        order, (by_chance, unavoidable) = values.argsort(), of_all_rows
        if not missing_tells and not (present := ~pd.isna(cells)).all():
            order = order[present[order]]
            by_chance, unavoidable = (target.steps(r[present[r]]).sum() for r in (rows, by_label))
        changes = target.steps(order)
        if not is_ordered:  # One category says nothing about the next.
            changes = np.where(np.diff(values[order]), by_chance / max(len(order), 1), changes)
        explains = changes.sum() - unavoidable <= (1 - least) * by_chance
        if explains and np.count_nonzero(target.steps(np.sort(order))) >= _FEWEST_CHANGES:
            names.append(name)
    return listed(names, _NAMES_SHOWN)


def _columns(table: Any, target: Target) -> Iterator[tuple[Any, Any]]:
    """The named columns; of a sparse matrix, only those full enough to tell the label."""
    if isinstance(table, pd.DataFrame):
        yield from ((name, cells.values) for name, cells in table.items())
    elif not sparse.issparse(table):
        yield from enumerate(table.T)
    else:
        commonest = np.unique(target.values, return_counts=True)[1].max()
        table, fewest_entries = table.tocsc(), (len(target) - commonest) // 2
        for j in np.flatnonzero(np.diff(table.indptr) >= fewest_entries).tolist():
            yield j, table[:, [j]].toarray().ravel()


def _presence_predicts_label(data: TrainingData) -> str | None:
    patterns = {data.has_hidden.tobytes(): "hidden information"}
    if not sparse.issparse(data.hidden):
        frame = pd.DataFrame(data.hidden)
        for name, present in zip(frame, frame.notna().to_numpy().T, strict=True):
            patterns.setdefault(present.tobytes(), f"a value in the hidden column {quoted(name)}")
    masks = ((np.frombuffer(pattern, bool), what) for pattern, what in patterns.items())
    partial = [(present, what) for present, what in masks if 0 < present.mean() < 1]
    for present, what in partial:
        gap, p_value, facts = data.target.contrast(present)
        if gap >= _PRESENCE_GAP and p_value * len(partial) < _PRESENCE_P_VALUE:
            return (
                f"Merely having {what} predicts the label: {facts}. What those rows teach may not "
                "hold for the others."
            )
    return None
