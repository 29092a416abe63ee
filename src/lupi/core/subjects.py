"""Rows that are repeated measurements of subjects, which no split should part.

A subject's rows are near copies of each other in the other visible columns, and a site's are not.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lupi.core.clusters import FEWEST_COLUMNS, find_clusters
from lupi.core.data import TrainingData
from lupi.core.ranks import Ranked, ranked_columns
from lupi.messages import Note, Option, quoted
from lupi.solvers.arrays import Floats, Indices, checksums

VISIBLE, HIDDEN, UNUSED = "visible", "hidden", "unused"

_FEWEST_SUBJECTS, _COLUMNS_TO_SCAN, _PAIRS_TO_SCAN = 10, 32, 400
# The intraclass correlation of the other columns that shows subjects.
_ALIKE = 0.7
# Less will do for subjects of few rows, if the columns that vary within them are alike too.
_FEW_ROWS, _OF_FEW, _OF_VARYING = 10, 0.5, 0.3
# Where the name or the layout speaks for subjects still less will do, or that of the label.
_OF_EXPECTED, _OF_LABEL = 0.2, 0.4
_STANDARD_ERRORS = 4
# Sites differ widely in size: the squared coefficient of variation beyond Poisson's is above this.
_UNEVEN = 1.0
# Clusters are sought in columns of this many values, in which two rows are seldom equal.
_FINE_VALUES, _SELDOM = 30, 0.05

_PERSON = "patient|subject|subj|participant|respondent|person|individual|customer|client|speaker"
_NAMES_SUBJECT = re.compile(rf"({_PERSON})[\W_]?(id|no|nr|number|code|key|name)?|id|mrn", re.I)
_NAMES_SITE = re.compile("zip|post.?code|city|town|district|neighbo|airport|cent(re|er)|site", re.I)
_NAMES_CODE = re.compile(r"(.*[\W_])?(?i:id|code|key)|.*[a-z](Id|ID)|(?i:id)[\W_].*")


@dataclass(frozen=True, eq=False)
class Subjects:
    """`groups` numbers each row's subject from 0.

    `column` is their identifier's name or position, and `side` is "visible", "hidden" or "unused".
    Both are None if the subjects show only in their measurements.
    """

    groups: Indices
    column: Any = None
    side: str | None = None

    def note(self) -> Note:
        """For a caller that keeps each subject together, and blanks a visible identifier."""
        count, column = f"{self.groups.max() + 1:,}", quoted(self.column)
        sign = f"are repeated measurements of the {count} subjects in {column}. Each subject"
        if self.side is None:
            sign = f"lie in {count} small clusters, as subjects' repeated rows do. Each cluster"
        rows = np.sum(np.bincount(self.groups)[self.groups] > 1)
        unused = ", and that column is not learnt from" * (self.side == VISIBLE)
        return Note(
            f"{rows:,} rows {sign} is held out whole{unused}. For independent rows, pass ",
            Option("groups", False),
            ".",
        )


def find_subjects(
    data: TrainingData, unused: Mapping[str, np.ndarray] | None = None
) -> Subjects | None:
    """The subjects of rows that were given no groups. `unused` are the table's other columns."""
    if not _is_table(data.X) or len(data) < 2 * _FEWEST_SUBJECTS:
        return None
    rows = _Measurements(data)
    sides = {
        VISIBLE: rows.columns,
        UNUSED: [Ranked.of(name, np.asarray(cells)) for name, cells in (unused or {}).items()],
        HIDDEN: ranked_columns(data.hidden, _COLUMNS_TO_SCAN) if _is_table(data.hidden) else [],
    }
    found: list[tuple[float, Ranked, str | None]] = []
    for side, columns in sides.items():
        for column in filter(_recurs, columns):
            if _is_identifier(column):
                # It wins against a measurement that is as constant, and on a tie the visible one.
                if likeness := rows.likeness(column, identifier=True):
                    found.append((likeness + (0.15 if side == VISIBLE else 0.1), column, side))
            elif side == VISIBLE and (likeness := rows.likeness(column, identifier=False)):
                # A height or a date of birth. One that changes now and then would part a subject.
                found.append((likeness * (1 - len(column.counts) / len(data)), column, None))
    if not found:
        return None if (clusters := rows.clusters()) is None else Subjects(clusters)
    _, column, role = max(found, key=lambda each: each[0])
    groups = pd.factorize(np.where(column.codes < 0, -1 - np.arange(len(data)), column.codes))[0]
    return Subjects(groups, column.name, role) if role else Subjects(groups)


def _is_table(table: Any) -> bool:
    return table is not None and not sparse.issparse(table) and table.ndim == 2


def _recurs(column: Ranked) -> bool:
    """Whether many values repeat, in a tenth of the rows, and none holds much of the table."""
    repeated, n_rows = column.counts[column.counts > 1], len(column.codes)
    return len(repeated) >= _FEWEST_SUBJECTS and 5 * repeated.max() <= n_rows <= 10 * repeated.sum()


def _is_whole(column: Ranked) -> bool:
    return (
        column.distinct.dtype.kind in "iuf" and (column.distinct == column.distinct.round()).all()
    )


def _is_identifier(column: Ranked) -> bool:
    """Text; or whole numbers that count up, or are named as codes. Others may well be measured."""
    if not _is_whole(column):
        return not column.ordered
    return bool(
        any(each.fullmatch(str(column.name)) for each in (_NAMES_SUBJECT, _NAMES_CODE))
        or np.mean(np.diff(column.distinct) == 1) >= 0.9
        or np.mean(np.diff(column.codes) < 0) < 0.01
    )


class _Measurements:
    """The visible columns and the label, by which rows are alike or not."""

    def __init__(self, data: TrainingData) -> None:
        self.columns = ranked_columns(data.X, _COLUMNS_TO_SCAN)
        self._labelled, self._outcome = data.labelled, data.target.ranks
        self._rng = np.random.default_rng(0)

    def likeness(self, column: Ranked, *, identifier: bool) -> float:
        """The intraclass correlation of rows that share a value, if it shows subjects, or 0."""
        sizes, n_rows = column.counts, len(column.codes)
        if not identifier and sizes[sizes > 1].sum() < n_rows / 2:
            return 0.0
        named = identifier and bool(_NAMES_SUBJECT.fullmatch(str(column.name)))
        # A "subject" in words may be Latin or geography, but a numbered one needs no more proof.
        if named and all(
            re.search(r"\d", str(each)) for each in column.distinct[:_FEWEST_SUBJECTS]
        ):
            return 1.0
        others = np.array([each is not column for each in self.columns])
        row, same, other = self._pairs(column, self._shuffled, named=named)
        within = self._differences(row, same)
        expected = named or (
            (identifier or _is_whole(column)) and self._is_panel(within, len(sizes))
        )
        uneven = sizes.var() / sizes.mean() ** 2 - 1 / sizes.mean() > _UNEVEN
        if not expected and (uneven or others.sum() < 3 or _NAMES_SITE.search(str(column.name))):
            return 0.0
        # A duplicate row shares every value, which says nothing for this column.
        kept = ((within > 0) @ others) | named
        within, between = np.fmax(within[kept], 0), np.fmax(self._differences(row, other)[kept], 0)

        def correlation(of: np.ndarray) -> float:
            return _correlation(within @ of, between @ of, self._spread @ of)

        shared = correlation(others)
        if expected:
            found = shared >= _OF_EXPECTED or self._of_label(column, named=named) >= _OF_LABEL
            return max(shared, _OF_FEW) * found
        if not (identifier and _OF_FEW <= shared < _ALIKE):
            return shared * (shared >= _ALIKE)
        # A site has columns of its own, such as its place, and the rest have little to do with it.
        varying = np.mean(within > 0, axis=0) > 0.1
        return shared * (sizes.mean() <= _FEW_ROWS and correlation(varying) >= _OF_VARYING)

    def clusters(self) -> Indices | None:
        fine = [
            each
            for each, ties in zip(self.columns, self._ties, strict=True)
            if each.ordered and len(each.counts) >= _FINE_VALUES and ties < _SELDOM
        ]
        if len(fine) < FEWEST_COLUMNS:
            return None
        points = np.column_stack([each.ranks() for each in fine])
        order = np.argsort(~self._labelled, kind="stable")  # Of duplicates, a labelled one stays.
        sums = checksums(points, np.sqrt(2.5 + np.arange(len(fine))))
        _, first, which = np.unique(sums[order], return_index=True, return_inverse=True)
        rows = order[first]
        labelled = np.flatnonzero(self._labelled[rows])
        groups = find_clusters(points[rows], labelled, self._outcome[rows[labelled]])
        return None if groups is None else groups[which[np.argsort(order)]]

    def _of_label(self, column: Ranked, *, named: bool) -> float:
        rows = self._shuffled[self._labelled[self._shuffled]]
        row, same, other = (self._outcome[each] for each in self._pairs(column, rows, named=named))
        within, between = (np.sum((row - each) ** 2, axis=1) for each in (same, other))
        return _correlation(within, between, 2 * self._outcome[rows].var(axis=0).sum())

    def _pairs(self, column: Ranked, rows: Indices, *, named: bool) -> tuple[Indices, ...]:
        """Some of the shuffled `rows`, each with one of the same value, and one to set against it.

        Among numbers that one has the next value, so that a smooth effect, such as that of age, is
        not taken for a subject's.
        """
        rows = rows[column.codes[rows] >= 0]
        rows = rows[np.argsort(column.codes[rows], kind="stable")]
        codes = column.codes[rows]
        at = self._rng.permutation(np.flatnonzero(codes[1:] == codes[:-1]))[:_PAIRS_TO_SCAN]
        if column.ordered and not named:
            other = (at + np.bincount(codes)[codes[at]]) % max(len(rows), 1)
        else:
            other = self._rng.permutation(len(rows))[: len(at)]
        return rows[at], rows[at + 1], rows[other]

    def _differences(self, a: Indices, b: Indices) -> Floats:
        """Squared, or NaN beside a missing cell. Categories differ as ranks do on average."""
        return np.minimum((self._cells[a] - self._cells[b]) ** 2, self._largest)

    def _is_panel(self, within: Floats, n_subjects: int) -> bool:
        """Whether a column such as the visit has few values, and no subject has one twice."""
        expected = self._ties * np.sum(within >= 0, axis=0)
        once = (expected >= 8) & (np.sum(within == 0, axis=0) <= expected / 20)
        return bool(np.any(once & (self._ties * n_subjects > 1)))

    @cached_property
    def _shuffled(self) -> Indices:
        return self._rng.permutation(len(self._labelled))

    @cached_property
    def _cells(self) -> Floats:
        return np.column_stack(
            [
                each.ranks(np.nan) if each.ordered else np.where(each.codes < 0, np.nan, each.codes)
                for each in self.columns
            ]
        )

    @cached_property
    def _largest(self) -> Floats:
        return np.array([1.0 if each.ordered else 1 / 6 for each in self.columns])

    @cached_property
    def _spread(self) -> Floats:
        """The mean difference of two rows in each column."""
        rows = self._shuffled[:_PAIRS_TO_SCAN]
        return np.fmax(self._differences(rows[1:], rows[:-1]), 0).mean(axis=0)

    @cached_property
    def _ties(self) -> Floats:
        """The probability that two rows are equal in each column."""
        counts = [each.counts for each in self.columns]
        return np.array([each @ (each - 1) / max(each.sum() ** 2, 1) for each in counts])


def _correlation(within: Floats, between: Floats, spread: float) -> float:
    """How much smaller the differences are within subjects than between them, or 0 if in doubt."""
    gain = between - within
    if (
        len(gain) < _FEWEST_SUBJECTS
        or gain.sum() <= _STANDARD_ERRORS * gain.std() * len(gain) ** 0.5
    ):
        return 0.0
    # Where nearly all is smooth, little is left to be a subject's own.
    return float(gain.mean() / max(between.mean(), spread / 2))
