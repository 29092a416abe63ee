"""The training rows, and the subsets of them that the models learn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.likelihoods import Likelihood
from lupi.core.target import Target
from lupi.core.validation import take_rows
from lupi.model_selection.folds import assign_folds, row_keys
from lupi.solvers.arrays import Floats, Indices, Matrix, checksums, dense, is_sparse

Mask: TypeAlias = NDArray[np.bool_]

# With fewer observations than this, nothing is learnt from the hidden columns.
FEWEST_ROWS = 6
# From _MANY_LABELS labelled rows on, fewer folds serve.
_FOLDS, _FEWER_FOLDS, _MANY_LABELS = 4, 3, 1000
# With this many labelled rows one fold can judge the students by itself, if it has this many rows
# of each class, and this many groups.
_ONE_FOLD_ROWS, _OF_EACH_CLASS, _GROUPS = 40_000, 500, 500


class SoftTargets(NamedTuple):
    """What a student trains on and is checked on. The arrays cover all the rows."""

    train: Mask
    held_out: Mask
    targets: Floats
    weight: Floats


@dataclass(frozen=True)
class FoldedRows:
    """Encoded training rows. Weights are scaled so that their sum counts the observations."""

    X: Matrix
    target: Target
    weight: Floats
    hidden: EncodedHidden | None
    groups: Indices | None
    key: Floats  # a random number in [0, 1), the same for copies of a row
    fold: Indices
    n_folds: int
    n_held_out: int  # The folds that are held out in turn are the first so many.
    mean: Floats | None = None  # of the targets over all the rows, if the labels were chosen

    @classmethod
    def arrange(
        cls, X: Matrix, data: TrainingData, together: Indices | None, rng: np.random.RandomState
    ) -> "FoldedRows":
        """The rows of `data` without their hidden values. X is their encoded visible columns.

        `together` are the groups once duplicate rows have joined them. They only decide the folds,
        since a row that is listed twice does not make a subject with two rows.
        """
        target, labelled = data.target, data.labelled
        key = row_keys(X, labelled, rng)
        if together is not None and data.groups is None:
            key, together = key[np.unique(together, return_index=True)[1]][together], None
        halves, values = _halves(X, data), target.values.astype(float)
        key[halves[1]], values[halves] = key[halves[0]], -2
        n_distinct = len(np.unique((key + 1j * values)[labelled]))
        weight = data.weight * (n_distinct / data.weight[labelled].sum())
        n_folds = _FOLDS if n_distinct < _MANY_LABELS else _FEWER_FOLDS
        fold = assign_folds(key, target, weight, n_folds, together)
        n_folds = int(fold.max()) + 1
        enough = n_distinct >= _ONE_FOLD_ROWS and _has_all_kinds(fold == 0, data)
        return cls(
            X, target, weight, None, data.groups, key, fold, n_folds, 1 if enough else n_folds
        )

    @property
    def labelled(self) -> Mask:
        return self.target.labelled

    @cached_property
    def label_weight(self) -> Floats:
        """With these, the labelled rows stand for all. Their sum is an effective count."""
        if self.target.ipw is None:
            return self.weight
        weight = self.target.score_weight(self.weight)
        return weight * (weight.sum() / (weight @ self.target.ipw))

    @property
    def likelihood(self) -> Likelihood:
        return self.target.likelihood

    @property
    def n_free(self) -> int:
        """How many of the targets' columns are independent: the classes' indicators sum to 1."""
        return max(self.targets.shape[1] - 1, 1)

    @cached_property
    def observed(self) -> Mask:
        """Which rows have hidden information."""
        mask = np.zeros(len(self.target), dtype=bool)
        if self.hidden is not None:
            mask[self.hidden.rows] = True
        return mask

    @cached_property
    def has_target(self) -> Mask:
        return self.labelled | self.observed

    @property
    def targets(self) -> Floats:
        return self.target.matrix

    @cached_property
    def training_sets(self) -> list[Mask]:
        """The rows outside each fold that is held out, and last all the rows."""
        return [self.fold != fold for fold in (*range(self.n_held_out), self.n_folds)]

    @cached_property
    def validation(self) -> Mask:
        """The labelled rows that are held out at some time, and so can judge a student."""
        return self.labelled & (self.fold < self.n_held_out)

    @cached_property
    def unlabelled_share(self) -> float:
        """The share of the rows with hidden information that have no label."""
        return float(self.weight @ (self.observed & ~self.labelled) / (self.weight @ self.observed))

    def targets_by_fold(
        self, usable: Mask, targets: list[Floats], weight: Floats
    ) -> list[SoftTargets]:
        """For each training set, its own targets on its `usable` rows."""
        return [
            SoftTargets(usable & train, usable & ~train, own, weight)
            for train, own in zip(self.training_sets, targets, strict=True)
        ]

    def count(self, mask: Mask) -> float:
        # Rounded, so that the order of summation cannot decide on which side of a limit it falls.
        return round(float(self.weight[mask].sum()), 6)

    def hidden_of(self, mask: Mask) -> Matrix:
        """The hidden values of the rows in `mask`, which all have some."""
        assert self.hidden is not None
        return take_rows(self.hidden.values, np.flatnonzero(mask[self.hidden.rows]))

    def distinct(self, mask: Mask, size: int) -> Mask:
        """A mask of up to `size` distinct rows from those in `mask`, labelled ones first."""
        rows = np.flatnonzero(mask)
        rows = rows[np.argsort(~self.labelled[rows], kind="stable")]
        rows = rows[np.unique(self.key[rows], return_index=True)[1]]
        chosen = np.zeros_like(mask)
        chosen[rows[np.argsort(~self.labelled[rows], kind="stable")[:size]]] = True
        return chosen

    def sample(self, mask: Mask, size: int) -> Mask:
        """A random `size` of the distinct rows in `mask`, with their copies."""
        return mask & (self.key <= np.unique(self.key[mask])[:size][-1])

    def lone_columns(self, mask: Mask) -> tuple[Mask, Floats]:
        """The columns in which all but at most one of these rows agree, and the values agreed on.

        Whatever a model learnt of such columns would describe that one row.
        """
        rows = np.flatnonzero(mask)
        X = self.X[rows[np.unique(self.key[rows], return_index=True)[1]]]
        usual = np.zeros(X.shape[1]) if is_sparse(X) else np.median(X[:3], axis=0)
        others = np.ravel(dense((X != 0 if is_sparse(X) else usual != X).sum(axis=0)))
        return (others <= 1) & (X.shape[0] >= FEWEST_ROWS), usual

    def thinned(self, size: int) -> "FoldedRows":
        """About `size` rows, reweighted. Large classes give way first, and rare ones stay whole."""
        if len(self.target) <= size:
            return self
        stratum = (self.target.strata(self.weight) + 1) * self.n_folds + self.fold
        counts = np.bincount(stratum, self.has_target)
        ordered = np.sort(counts)
        below = np.cumsum(ordered) - ordered
        limit = np.max((size - below) / np.arange(len(counts), 0, -1))
        chance = limit / np.maximum(counts[stratum], limit)
        kept = np.flatnonzero(self.has_target & (self.key < chance))
        weight = (self.weight / chance)[kept]
        for part in (self.labelled[kept], ~self.labelled[kept]):
            if part.any():
                weight[part] /= weight[part].mean()
        return replace(self.take(kept), weight=weight, key=(self.key / chance)[kept])

    def take(self, kept: Indices) -> "FoldedRows":
        """The rows at these ascending positions."""
        return replace(
            self,
            X=self.X[kept],
            target=self.target.take(kept),
            weight=self.weight[kept],
            hidden=None if self.hidden is None else self.hidden.within(kept),
            groups=None if self.groups is None else self.groups[kept],
            key=self.key[kept],
            fold=self.fold[kept],
        )


def _has_all_kinds(chosen: Mask, data: TrainingData) -> bool:
    """Whether these labelled rows have plenty of every class, and of groups."""
    chosen = chosen & data.labelled
    if data.groups is not None and len(np.unique(data.groups[chosen])) < _GROUPS:
        return False
    return all(count >= _OF_EACH_CLASS for count in data.target.take(chosen).class_counts.values())


def _halves(X: Matrix, data: TrainingData) -> Indices:
    """Two lists of rows, which pair into soft labels: one row in one group, with two labels."""
    if data.groups is None or not np.ptp(data.groups[data.labelled]):
        return np.empty((2, 0), dtype=np.intp)
    _, cell, sizes = np.unique(
        data.groups + 1j * checksums(X), return_inverse=True, return_counts=True
    )
    paired = np.flatnonzero(sizes[cell] == 2)
    pairs = paired[np.argsort(cell[paired], kind="stable")].reshape(-1, 2).T
    first, second = data.target.values[pairs]
    return pairs[:, data.labelled[pairs].all(axis=0) & (first != second)]
