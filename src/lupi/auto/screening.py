"""Sets aside unlabelled rows' hidden values that are unlike the labelled rows'.

A teacher learns what hidden values mean from the labelled rows. If they mean something else in
the others (a placeholder, another unit, a row out of place), its soft targets there are wrong,
and they may outnumber the labels ten to one.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lupi.auto import shift
from lupi.auto.basis import NARROW, variances
from lupi.auto.rows import FEWEST_ROWS, FoldedRows, Mask
from lupi.messages import HiddenInformationWarning, counted, listed, quoted, warn
from lupi.predictors.schema import Schema, is_frame
from lupi.solvers.arrays import Indices, dense

# The chance of a false alarm from each kind of test, over all the columns.
_FALSE_ALARM = 0.002
# A shift seldom comes alone, so once one is found, other columns need only this p-value.
_SUSPECT = 0.02
# The log Bayes factor from which the two samples' relations to the visible columns differ.
_OTHER_RELATION = 4.0
# A placeholder is in at most this share of the labelled rows, so that its rows can go without
# biasing the rest, and it is this many times as frequent in the unlabelled ones.
_RARE, _EXCESS = 0.15, 3.0
# Each sample is cut to this many distinct rows for the tests.
_TESTED_ROWS = 2000


class _Fault(NamedTuple):
    columns: Indices
    finding: str
    advice: str
    n_rows: int  # set aside; with none, the columns are left out


class Screen:
    """Finds the `rows` of `table` to set aside and its `columns` to leave out, and warns of each.

    `table` has the rows of `folded` that have hidden values, and `schema` describes it.
    """

    def __init__(self, folded: FoldedRows, table: Any, schema: Schema) -> None:
        self.rows, self.columns = (np.zeros(size, dtype=bool) for size in table.shape)
        self._folded, self._table, self._schema = folded, table, schema
        self._positions = np.flatnonzero(folded.observed)
        self._unlabelled = ~folded.labelled[self._positions]
        self._faults: list[_Fault] = []
        if not self._draw_samples():
            return
        values, self._sources = schema.expand(table), schema.sources
        if table.shape[1] > NARROW:
            spread = variances(folded.hidden_of(folded.observed), folded.weight[self._positions])
            widest = np.argsort(-spread[: values.shape[1]].round(6), kind="stable")[:NARROW]
            values, self._sources = values[:, np.sort(widest)], self._sources[np.sort(widest)]
        self._values = dense(values)
        if not len(self._sources):
            return
        self._level = np.log(_FALSE_ALARM / len(self._sources))
        for check in (self._placeholders, self._far_values, self._distributions, self._relations):
            if check() and not self._draw_samples():
                break
        if self._faults and self.rows[self._unlabelled].all():
            # No unlabelled row is left to mislead, so every column can stay, and one warning does.
            self.columns[:] = False
            columns = np.concatenate([fault.columns for fault in self._faults])
            self._faults = [self._faults[-1]._replace(columns=columns, n_rows=self.rows.sum())]
        for fault in self._faults:
            warn(HiddenInformationWarning(self._worded(fault)))

    def _draw_samples(self) -> bool:
        """Choose the rows to test among those that are left. False if they are too few."""
        key, self._tested = self._folded.key[self._positions], ~self.rows
        for side in (self._unlabelled & ~self.rows, ~self._unlabelled):
            distinct = np.unique(key[side])
            if len(distinct) < FEWEST_ROWS:
                return False
            self._tested &= ~side | (key <= distinct[:_TESTED_ROWS][-1])
        self._samples = shift.Samples(self._folded.take(self._positions[self._tested]))
        return True

    def _placeholders(self) -> bool:
        """A value, or a missing cell, that is far more frequent among the unlabelled rows."""
        cells = pd.util.hash_array(self._values.ravel() + 0.0).reshape(self._values.shape)
        cells *= 2 * np.arange(cells.shape[1], dtype=np.uint64) + 1
        sources, starts = np.unique(self._sources, return_index=True)
        marks = np.array([self._too_frequent(c) for c in np.add.reduceat(cells, starts, axis=1).T])
        # Columns of rare flags may show it only together.
        whole, faulty = cells.sum(axis=1), marks.sum(axis=1) > 0
        rows = marks.sum(axis=0) > 0 if faulty.any() else self._too_frequent(whole)
        if not rows.any():
            return False
        worst = marks.sum(axis=1).argmax()
        example = np.flatnonzero(marks[worst] if faulty.any() else rows)[0]
        if len(np.unique(whole[rows])) == 1:
            faulty[:] = True
        return self._act(
            sources[faulty],
            f"values such as {self._cell(example, sources[worst])} are far more frequent",
            "If they stand for values that are not in yet, leave all of such a row's hidden cells "
            "empty.",
            rows,
        )

    def _too_frequent(self, cells: np.ndarray) -> Mask:
        values, codes = np.unique(cells[self._tested], return_inverse=True)
        if len(values) == len(codes):
            return np.zeros(len(cells), dtype=bool)
        (labelled, unlabelled), log_p = shift.excess_of_each_value(self._samples, codes)
        rare = (labelled.round(9) <= _RARE) & (unlabelled.round(9) > (_EXCESS * labelled).round(9))
        # At most 1 / share values have a given share, so that many were in effect tried.
        significant = log_p < self._level + np.log(np.maximum(unlabelled, 1e-12))
        chosen = significant & (rare | (unlabelled.round(9) == 1))
        return self._unlabelled & (cells == values[chosen, None]).any(axis=0)

    def _far_values(self) -> bool:
        """Some rows in another unit, or with a code such as -999."""
        far, log_p = shift.far_values(self._samples, self._filled(), self._tested)
        faulty = log_p < self._level
        if not faulty.any():
            return False
        worst = log_p.argmin()
        example = np.flatnonzero(far[:, worst] & ~self.rows)[0]
        return self._act(
            self._sources[faulty],
            f"values such as {self._cell(example, self._sources[worst])} lie far outside the range",
            "Check for another unit, or for a code that stands for a missing value.",
            far[:, faulty].sum(axis=1) > 0,
        )

    def _distributions(self) -> bool:
        values = self._filled()[self._tested]
        log_p = shift.difference_in_distribution(self._samples, values, self._level)
        return bool(log_p.min() < self._level) and self._act(
            self._sources[log_p < np.log(_SUSPECT)],
            "the values have another distribution",
            "Check for another unit or scale, and for placeholders.",
        )

    def _relations(self) -> bool:
        values = self._filled()[self._tested]
        factors, together = shift.difference_in_relation(self._samples, values)
        if max(factors.max() - np.log(len(factors)), together) < _OTHER_RELATION:
            return False
        # This test misses columns whose relation is weak, so none of the rows' values can stay.
        self._set_aside(
            self._sources[factors >= min(_OTHER_RELATION, factors.max())],
            "the values have another relation to the visible columns",
            "Check that they are in the right rows, and coded in the same way.",
            self._unlabelled,
        )
        return True

    def _filled(self) -> np.ndarray:
        """The values with the labelled rows' mean in missing cells, much as a teacher sees them."""
        tested, share = self._values[self._tested], self._samples.shares[0]
        means = share @ np.nan_to_num(tested) / np.maximum(share @ ~np.isnan(tested), 1e-12)
        # Of a constant column, the mean may differ from the value by rounding.
        means = np.fmax(np.fmin(means, np.fmax.reduce(tested)), np.fmin.reduce(tested))
        return np.where(np.isnan(self._values), means, self._values)

    def _act(self, columns: Indices, finding: str, advice: str, rows: Mask | None = None) -> bool:
        """Lose the least: a minority of the rows, or else of the columns, or else the rows."""
        rows = self._unlabelled if rows is None else rows
        left_out = self.columns | np.isin(np.arange(len(self.columns)), columns)
        kept = ~left_out[self._sources]
        weight = self._folded.weight[self._positions] * self._unlabelled
        if (
            np.average(rows, weights=weight).round(9) <= 0.5
            or left_out.mean() > 0.5
            or not kept.any()
        ):
            self._set_aside(columns, finding, advice, rows)
            return True
        self.columns, self._values, self._sources = (
            left_out,
            self._values[:, kept],
            self._sources[kept],
        )
        self._faults.append(_Fault(columns, finding, advice, 0))
        return True

    def _set_aside(self, columns: Indices, finding: str, advice: str, rows: Mask) -> None:
        self._faults.append(_Fault(columns, finding, advice, int(np.sum(rows & ~self.rows))))
        self.rows |= rows

    def _worded(self, fault: _Fault) -> str:
        known = self._schema.names
        names = [known[j] if known else j for j in np.unique(fault.columns)]
        noun, them = ("column", "it") if len(names) == 1 else ("columns", "them")
        total = counted(int(self._unlabelled.sum()), "unlabelled row")
        action = f"The model learns without {them}."
        if fault.n_rows:
            action = f"The hidden values of {fault.n_rows:,} of {total} are set aside."
        return (
            f"The unlabelled rows differ from the labelled ones in the hidden {noun} "
            f"{listed(names)}: {fault.finding}. {action} {fault.advice}"
        )

    def _cell(self, row: int, column: int) -> str:
        cell = (self._table.iloc if is_frame(self._table) else self._table)[row, column]
        if pd.isna(cell) is True:
            return "an empty cell"
        return f"{cell:g}" if isinstance(cell, float) else quoted(cell)
