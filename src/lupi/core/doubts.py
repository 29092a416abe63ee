"""Reasons to doubt a verdict that can be seen in the data itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import chi2_contingency, mannwhitneyu, rankdata

from lupi.core.data import TrainingData
from lupi.core.subjects import find_subjects
from lupi.core.target import Target
from lupi.messages import Doubt, Option, listed, quoted

FEW_ROWS, FEW_IN_CLASS, FEW_WITH_HIDDEN, FEW_GROUPS = 60, 20, 20, 10

# How much of the label's change from row to row a column must explain to give it away.
_GIVES_AWAY, _COPIES = 0.9, 0.95
_ROWS_TO_SCAN = 5000
# If chance changes the label fewer times than this, some column will sort it by luck.
_FEWEST_CHANGES = 8
_PRESENCE_P_VALUE, _PRESENCE_GAP = 0.01, 0.1
_NAMES_SHOWN = 5


def data_doubts(data: TrainingData) -> list[Doubt]:
    labelled = data.take(np.flatnonzero(data.labelled))
    # A random order, so that a file sorted by its label does not break ties in the label's favour.
    some = labelled.take(np.random.default_rng(0).permutation(len(labelled))[:_ROWS_TO_SCAN])
    found = [
        _label_given_away(some),
        _target_copied(some, pooled=bool((data.has_hidden & ~data.labelled).any())),
        _presence_predicts_label(labelled),
        _too_few(data),
    ]
    return [Doubt(message) for message in found if message]


def subject_doubts(data: TrainingData) -> list[Doubt]:
    """For rows that were given no groups, each listed once."""
    harm = (
        "A model then recognizes the test rows' subjects from training, which can pass for a gain. "
        "If it is meant for new subjects, keep each one's rows together with "
    )
    if (found := find_subjects(data)) is None:
        return []
    if (name := found.column) is not None:
        sign = f"Rows with one value of {quoted(name)} are alike, as one subject's would be. "
        return [Doubt(sign, harm, Option("groups", ColumnOfTable(name)), ".")]
    sign = "The rows lie in many small clusters, as repeated measurements of subjects do. "
    return [Doubt(sign, harm, Option("groups"), ", by the column that names the subject.")]


class ColumnOfTable(str):
    """A column as an option's value: its name for a flag, and its values for a keyword."""

    def __repr__(self) -> str:
        return f"table[{str(self)!r}]"


def _label_given_away(data: TrainingData) -> str | None:
    names = [
        name
        for name, column in _columns(data.X, data.target)
        if _explained(column, data.target) >= _GIVES_AWAY
    ]
    if not names:
        return None
    return (
        f"A visible column gives the label away: {_listed(names)}. That leaves hidden columns "
        "nothing to add. If it will not be known at prediction time, make it hidden or leave it "
        "out."
    )


def _target_copied(data: TrainingData, *, pooled: bool) -> str | None:
    names = [
        name
        for name, column in _columns(data.hidden, data.target)
        if _explained(column.dropna(), data.target.take(np.flatnonzero(column.notna()))) >= _COPIES
    ]
    if not names:
        return None
    effect = (
        "The unlabelled rows that have it are labelled in effect, so a gain may be that of more "
        "labels. Fill in their labels from it, and leave it out."
        if pooled
        else "The ceiling then means nothing. Leave it out, unless it measures the outcome finer."
    )
    return f"A hidden column is a copy of the target, or nearly: {_listed(names)}. {effect}"


def _listed(names: list[Any]) -> str:
    return (
        listed(names, _NAMES_SHOWN)
        if isinstance(names[0], str)
        else str(names[:_NAMES_SHOWN])[1:-1]
    )


def _columns(X: Any, target: Target) -> Iterator[tuple[Any, pd.Series]]:
    """The named columns; of a sparse matrix, only those full enough to tell the label."""
    if not sparse.issparse(X):
        yield from pd.DataFrame(X).items()
        return
    commonest = np.unique(target.values, return_counts=True)[1].max()
    X, fewest_entries = X.tocsc(), (len(target) - commonest) // 2
    for j in np.flatnonzero(np.diff(X.indptr) >= fewest_entries).tolist():
        yield j, pd.Series(X[:, [j]].toarray().ravel())


def _explained(column: pd.Series, target: Target) -> float:
    """How much less the label changes between neighbours once the rows are sorted by the column.

    This is the error of predicting each row from the one before, so it sees a threshold, a
    recoded label and telltale missing cells alike, and does not credit a column of unique names.
    For numbers it is nearly the coefficient of Chatterjee (2021).
    """
    _, which, counts = np.unique(target.values, return_inverse=True, return_counts=True)
    n_rows = len(which)
    if n_rows < 2 or (by_chance := n_rows - (counts**2).sum() / n_rows) < _FEWEST_CHANGES:
        return 0.0
    ordered = column.dtype.kind in "biufmM"
    values = pd.factorize(column, sort=ordered)[0]
    order = np.argsort(values, kind="stable")
    if target.classes is None:
        ranks = rankdata(which)
        changes, unavoidable = np.abs(np.diff(ranks[order])), np.ptp(ranks)
        by_chance = 2 * np.sort(ranks) @ (2 * np.arange(n_rows) - n_rows + 1) / n_rows
        unknown = by_chance / n_rows
    else:
        changes, unavoidable, unknown = np.diff(which[order]) != 0, len(counts) - 1, 1
    if not ordered:  # One category says nothing about the next.
        changes = np.where(np.diff(values[order]) != 0, unknown, changes)
    return float(1 - (changes.sum() - unavoidable) / by_chance)


def _presence_predicts_label(data: TrainingData) -> str | None:
    patterns = {"hidden information": data.has_hidden}
    if not sparse.issparse(data.hidden):
        for name, present in pd.DataFrame(data.hidden).notna().items():
            patterns[f"a value in the hidden column {name!r}"] = present.to_numpy()
    partial = {what: present for what, present in patterns.items() if 0 < present.mean() < 1}
    distinct = len({present.tobytes() for present in partial.values()})
    for what, present in partial.items():
        gap, p_value, facts = _relation(present, data.target)
        if gap >= _PRESENCE_GAP and p_value * distinct < _PRESENCE_P_VALUE:
            return (
                f"Merely having {what} predicts the label: {facts}. What those rows teach may not "
                "hold for the others, and the ceiling may be inflated."
            )
    return None


def _relation(present: np.ndarray, target: Target) -> tuple[float, float, str]:
    """How far the label differs where a value is present: a size up to 1, a p-value, and words."""
    if target.classes is None:
        having, others = target.values[present], target.values[~present]
        above, p_value = mannwhitneyu(having, others, method="asymptotic")
        medians = np.median(having), np.median(others)
        facts = "its median is {:g} in those rows, and {:g} in the rest".format(*medians)
        return abs(above / (len(having) * len(others)) - 0.5), p_value, facts
    totals = np.bincount(target.values)
    counts = np.bincount(target.values[present], minlength=len(totals))
    shares = counts / totals
    most, least = target.classes[[shares.argmax(), shares.argmin()]].tolist()
    facts = (
        f"{shares.max():.0%} of the rows of class {most!r} have it, and {shares.min():.0%} of "
        f"class {least!r}"
    )
    return np.ptp(shares), chi2_contingency([counts, totals - counts]).pvalue, facts


def _too_few(data: TrainingData) -> str | None:
    sizes = [(data.labelled.sum(), FEW_ROWS, "labelled rows")]
    if data.target.classes is not None:
        counts = np.bincount(data.target.values[data.labelled])
        second = np.argsort(-counts, kind="stable")[1]
        label = data.target.classes.tolist()[second]
        sizes.append((counts[second], FEW_IN_CLASS, f"rows of class {label!r}"))
    sizes.append((data.has_hidden.sum(), FEW_WITH_HIDDEN, "rows with hidden information"))
    if data.groups is not None:
        sizes.append((len(np.unique(data.groups[data.labelled])), FEW_GROUPS, "groups"))
    for size, enough, what in sizes:
        if size < enough:
            return (
                f"There are too few rows to tell: only {size} {what}. With fewer than {enough}, "
                "a real gain is easily missed and the interval is rough."
            )
    return None
