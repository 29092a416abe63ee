"""Sets aside unlabelled rows' hidden values that are unlike the labelled rows'.

A teacher learns what hidden values mean from the labelled rows. If they mean something else in
the others (a placeholder, another unit, a row out of place), its soft targets there are wrong,
and they may outnumber the labels ten to one.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from lupi.auto import shift
from lupi.auto.basis import NARROW, most_varied, variances
from lupi.auto.encoding import dense_if_narrow
from lupi.auto.rows import FEWEST_ROWS, FoldedRows, Mask
from lupi.columns.schema import is_frame, pick_columns
from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.encoding import fit_robust_encoder
from lupi.core.validation import observed_rows, take_rows
from lupi.messages import HiddenInformationWarning, Part, Quote, counted, listed, quoted, warn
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
# From this excess on, a choice of the rows to label does not explain it.
_PLAIN_EXCESS = 15.0
# A choice or a drift may make a kind of row this many times rarer among the labelled ones. But of
# more than a few values, neither makes one of them _SPIKE times as frequent as any other.
_THINNING, _FEW_VALUES, _SPIKE = 3.0, 10, 1.8
# The shapes of this many columns are compared, and give at most this log Bayes factor.
_SHAPES, _MOST_FROM_SHAPES = 5, 5.0
# Two samples lie apart if this share of one is outside the range of the other.
_APART = 0.3
# Each sample is cut to this many distinct rows for the tests.
_TESTED_ROWS = 2000
_NO_COLUMNS = np.empty(0, dtype=np.intp)


class _Fault(NamedTuple):
    columns: Indices
    finding: Part
    advice: str
    n_rows: int  # set aside; with none, the columns are left out


class Screen:
    """Finds the hidden values to set aside: those of some unlabelled rows, or whole columns.

    It begins with what no choice of labels or drift explains: placeholders that hardly any
    labelled row has, and values out of range. The caller asks for the other checks. Unless the
    labelled and the unlabelled rows should be `alike`, it takes more evidence.
    """

    def __init__(self, folded: FoldedRows, data: TrainingData, *, alike: bool) -> None:
        self._positions = np.flatnonzero(data.has_hidden)
        self._folded = self._sound = folded
        self._faults: list[_Fault] = []
        self._n_encoded, self.can_test, self._suspects = 0, False, _NO_COLUMNS
        if not len(self._positions):
            return
        self._weight = data.weight[self._positions]
        self._table = table = dense_if_narrow(take_rows(data.hidden, self._positions))
        self._kinds = data.hidden_schema
        encoder, encoded = fit_robust_encoder(table, self._weight, self._kinds)
        self._folded = self._sound = replace(folded, hidden=EncodedHidden(encoded, self._positions))
        self.rows, self.columns = (np.zeros(size, dtype=bool) for size in table.shape)
        self._schema, self._unlabelled = encoder.schema, ~folded.labelled[self._positions]
        if not self._draw_samples():
            return
        values, self._sources = self._schema.expand(table), self._schema.sources
        if table.shape[1] > NARROW:
            widest = most_varied(variances(encoded, self._weight)[: values.shape[1]])
            values, self._sources = values[:, widest], self._sources[widest]
        self._values, self.can_test = dense(values), bool(len(self._sources))
        self._level = np.log(_FALSE_ALARM / max(len(self._sources), 1))
        self._doubt = 1.0 if alike else _THINNING
        self._run(partial(self._placeholders, _PLAIN_EXCESS), self._far_values)

    @property
    def found_faults(self) -> bool:
        return bool(self._faults)

    def check_distributions(self) -> None:
        """For labels that are missing by chance, so that the two sides should be alike."""
        self._run(partial(self._placeholders, _EXCESS), self._distributions)

    def check_relations(self) -> None:
        self._run(self._relations)

    def against_a_change_of_unit(self) -> tuple[Indices, float, bool]:
        """The columns that differ most, a log Bayes factor, and if they differ beyond doubt."""
        samples, values = self._samples, self._filled()[self._tested]
        cuts = samples.quantiles(values, np.array([0.2, 0.4, 0.6, 0.8]))[:, None]
        found = np.abs(samples.z_scores(np.sum(np.sign(values - cuts), axis=0))).round(9)
        limit = -ndtri(np.exp(self._level) / 4)
        moved = np.argsort(-found, kind="stable")[: np.clip(np.sum(found > limit), 1, _SHAPES)]
        factors = [shift.difference_in_shape(samples, values[:, j]) for j in moved]
        factor = min(logsumexp(factors) - np.log(len(moved)), _MOST_FROM_SHAPES)
        # A fault seldom comes alone, and setting rows aside has changed the shapes.
        apart = max(shift.share_out_of_range(samples, values[:, j]) for j in moved) > _APART
        if apart or self._faults:
            factor = -_MOST_FROM_SHAPES / 2
        return self._sources[moved], float(factor), bool(found.max() > limit)

    def suspect(self, columns: Indices) -> None:
        """Have `check_distributions` act on these columns, unless placeholders explain them."""
        self._suspects = columns

    def sound_rows(self) -> FoldedRows:
        """The rows with their encoded hidden values, less those that have been found at fault."""
        if len(self._faults) > self._n_encoded:
            self._n_encoded, table, kinds = len(self._faults), self._table, self._kinds
            if not self._none_left():
                columns = np.flatnonzero(~self.columns).tolist()
                table, kinds = pick_columns(table, columns), kinds and kinds.pick(columns)
            kept, hidden = np.flatnonzero(~self.rows & observed_rows(table)), None
            if len(kept):
                _, values = fit_robust_encoder(take_rows(table, kept), self._weight[kept], kinds)
                hidden = EncodedHidden(values, self._positions[kept])
            self._sound = replace(self._folded, hidden=hidden)
        return self._sound

    def warn(self) -> None:
        faults = self._faults
        if faults and self._none_left():
            columns = np.concatenate([fault.columns for fault in faults])
            faults = [faults[-1]._replace(columns=columns, n_rows=self.rows.sum())]
        for fault in faults:
            warn(HiddenInformationWarning(*self._worded(fault)))

    def _none_left(self) -> bool:
        """With no unlabelled row left to mislead, every column can stay, and one warning does."""
        return bool(self.rows[self._unlabelled].all())

    def _run(self, *checks: Callable[[], bool]) -> None:
        for check in checks:
            if self.can_test and check():
                self.can_test, self._suspects = self._draw_samples(), _NO_COLUMNS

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

    def _placeholders(self, excess: float) -> bool:
        """A value, or a missing cell, that is far more frequent among the unlabelled rows."""
        cells = pd.util.hash_array(self._values.ravel() + 0.0).reshape(self._values.shape)
        cells *= 2 * np.arange(cells.shape[1], dtype=np.uint64) + 1
        sources, starts = np.unique(self._sources, return_index=True)
        marks = np.array(
            [self._too_frequent(c, excess) for c in np.add.reduceat(cells, starts, axis=1).T]
        )
        # Columns of rare flags may show it only together.
        whole, faulty = cells.sum(axis=1), marks.sum(axis=1) > 0
        rows = marks.sum(axis=0) > 0 if faulty.any() else self._too_frequent(whole, excess)
        if not rows.any():
            return False
        worst = marks.sum(axis=1).argmax()
        example = np.flatnonzero(marks[worst] if faulty.any() else rows)[0]
        if len(np.unique(whole[rows])) == 1:
            faulty[:] = True
        return self._act(
            sources[faulty],
            self._such_as(example, sources[worst], "are far more frequent"),
            "If they stand for values that are not in yet, leave all of such a row's hidden cells "
            "empty.",
            rows,
        )

    def _too_frequent(self, cells: np.ndarray, excess: float) -> Mask:
        values, codes = np.unique(cells[self._tested], return_inverse=True)
        if len(values) == len(codes):
            return np.zeros(len(cells), dtype=bool)
        (labelled, unlabelled), log_p = shift.excess_of_each_value(self._samples, codes)
        rare = (labelled.round(9) <= _RARE) & (unlabelled.round(9) > (excess * labelled).round(9))
        # At most 1 / share values have a given share, so that many were in effect tried.
        spike = unlabelled.round(9) > (_SPIKE * np.sort(np.append(unlabelled, 0))[-2]).round(9)
        log_p /= np.where(spike & (len(values) > _FEW_VALUES), 1.0, self._doubt)
        significant = log_p < self._level + np.log(np.maximum(unlabelled, 1e-12))
        chosen = significant & (rare | (unlabelled.round(9) == 1))
        return self._unlabelled & (cells == values[chosen, None]).any(axis=0)

    def _far_values(self) -> bool:
        """Some rows in another unit, or with a code such as -999."""
        far, log_p = shift.far_values(self._samples, self._filled(), self._tested)
        faulty = log_p < self._level * self._doubt
        if not faulty.any():
            return False
        worst = log_p.argmin()
        example = np.flatnonzero(far[:, worst] & ~self.rows)[0]
        return self._act(
            self._sources[faulty],
            self._such_as(example, self._sources[worst], "lie far outside the range"),
            "Check for another unit, or for a code that stands for a missing value.",
            far[:, faulty].sum(axis=1) > 0,
        )

    def _distributions(self) -> bool:
        values = self._filled()[self._tested]
        log_p = shift.difference_in_distribution(self._samples, values, self._level)
        return bool(log_p.min() < self._level or len(self._suspects)) and self._act(
            np.union1d(self._sources[log_p < np.log(_SUSPECT)], self._suspects),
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

    def _act(self, columns: Indices, finding: Part, advice: str, rows: Mask | None = None) -> bool:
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

    def _set_aside(self, columns: Indices, finding: Part, advice: str, rows: Mask) -> None:
        self._faults.append(_Fault(columns, finding, advice, int(np.sum(rows & ~self.rows))))
        self.rows |= rows

    def named(self, columns: Indices) -> str:
        known = self._schema.names
        names = [known[j] if known else j for j in np.unique(columns)]
        return f"column{'s' * (len(names) > 1)} {listed(names)}"

    def _worded(self, fault: _Fault) -> tuple[Part, ...]:
        them = "them" if np.ptp(fault.columns) else "it"
        total = counted(int(self._unlabelled.sum()), "unlabelled row")
        action = f"The model learns without {them}."
        if fault.n_rows:
            action = f"The hidden values of {fault.n_rows:,} of {total} are set aside."
        return (
            "The unlabelled rows differ from the labelled ones in the hidden "
            f"{self.named(fault.columns)}: ",
            fault.finding,
            f". {action} {fault.advice}",
        )

    def _such_as(self, row: int, column: int, finding: str) -> Quote:
        cell = (self._table.iloc if is_frame(self._table) else self._table)[row, column]
        shown = f"{cell:g}" if isinstance(cell, float) else quoted(cell)
        shown = "an empty cell" if pd.isna(cell) is True else shown
        return Quote(f"values such as {shown} {finding}", f"some values {finding}")
