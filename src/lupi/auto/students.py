"""Kernel ridge regressions from the visible columns."""

import numpy as np

from lupi.auto.basis import NARROW, Basis, KernelScores, relevance, variances
from lupi.auto.landmarks import draw_landmarks
from lupi.auto.ridge import Ridge
from lupi.auto.rows import FoldedRows, Mask, SoftTargets
from lupi.solvers.arrays import Floats, Matrix

# Among many columns, landmarks resolve little curvature, however many they are.
_LANDMARKS, _WIDE_LANDMARKS = 256, 64
# The rows whose span holds the linear part, where the columns are too many to be its features.
_SPAN = 256
# The hidden columns' kernel has this many landmarks for each column, and at most this many.
_LANDMARKS_PER_HIDDEN_COLUMN, _HIDDEN_LANDMARKS = 16, 128
# The multiples of the penalty that held-out groups may ask for.
_RAISES = 4.0 ** np.arange(8)
# The prior odds of each raise, for each row of a group after its first. Below the least, as where
# the groups only hold a few duplicate rows together, none is tried.
_ODDS_PER_ROW, _LEAST_ODDS = 0.1, 0.001


class View:
    """One block of columns, visible or hidden, with the kernel features of its `used` rows.

    If the columns are many, the linear kernel is exact only for the rows in the mask `span`.
    """

    def __init__(
        self,
        values: Matrix,
        weight: Floats,
        landmarks: Matrix,
        span: Mask,
        used: Mask | None = None,
    ) -> None:
        self._landmarks = landmarks
        self._variance = variances(values, weight)
        self._span = values[span] if values.shape[1] > NARROW else None
        self.basis = self.emphasizing(np.ones(values.shape[1]))
        if used is None or used.all():
            self.features = self.basis.features(values)
        else:
            features = self.basis.features(values[used])
            self.features = np.zeros((len(used), features.shape[1]))
            self.features[used] = features

    def emphasizing(self, emphasis: Floats) -> Basis:
        return Basis(self._landmarks, emphasis, self._variance, self._span)


def hidden_view(rows: FoldedRows) -> View:
    """Its landmarks are training rows, since no model of the hidden columns outlives the fit."""
    H = rows.hidden_of(rows.observed)
    size = min(_HIDDEN_LANDMARKS, _LANDMARKS_PER_HIDDEN_COLUMN * H.shape[1])
    chosen = rows.distinct(rows.observed, size)[rows.observed]
    return View(H, rows.weight[rows.observed], H[chosen], chosen)


class KernelStudents:
    """Fits targets on any subset of the rows. Work on one subset is shared between calls."""

    def __init__(self, rows: FoldedRows) -> None:
        self._rows = rows
        span = rows.distinct(rows.has_target, _SPAN)
        landmarks = draw_landmarks(
            rows, _WIDE_LANDMARKS if rows.X.shape[1] > NARROW else _LANDMARKS
        )
        self.view = View(rows.X, rows.weight, landmarks, span, rows.has_target)
        self._ridges: dict[tuple[bytes, bool], Ridge] = {}

    def ridge(self, train: Mask, weight: Floats) -> Ridge:
        """`weight` is the rows' own, or their `label_weight`."""
        name = train.tobytes(), weight is self._rows.weight
        if name not in self._ridges:
            self._ridges[name] = Ridge(self.view.features[train], weight[train])
        return self._ridges[name]

    def penalty(self, targets_by_fold: list[SoftTargets]) -> float:
        """One penalty for the targets of every fold and, last, of all the rows."""
        train, _, targets, weight = targets_by_fold[-1]
        penalty, _ = self.ridge(train, weight).evidence(targets[train], self._rows.n_free)
        return (
            penalty if self._rows.groups is None else self._for_new_groups(targets_by_fold, penalty)
        )

    def even(self, soft: SoftTargets, penalty: float) -> KernelScores:
        """Every column counts alike."""
        train, _, targets, weight = soft
        return self.view.basis.model(*self.ridge(train, weight).solve(targets[train], penalty))

    def selective(self, soft: SoftTargets, penalty: float) -> KernelScores:
        """A column counts by its correlation with the targets."""
        train, _, targets, weight = soft
        X, weight = self._rows.X[train], weight[train]
        lone, _ = self._rows.lone_columns(train)
        basis = self.view.emphasizing(relevance(X, targets[train], weight, lone))
        return basis.model(*Ridge(basis.features(X), weight).solve(targets[train], penalty))

    def of_residuals(
        self, usable: Mask, fitted: list[Floats], weight: Floats
    ) -> list[KernelScores]:
        """For each training set, a model of what `fitted` leaves of the `usable` rows' labels."""
        residuals = [self._rows.targets.copy() for _ in fitted]
        for own, scores in zip(residuals, fitted, strict=True):
            own[usable] -= scores
        targets_by_fold = self._rows.targets_by_fold(usable, residuals, weight)
        penalty = self.penalty(targets_by_fold)
        return [self.even(soft, penalty) for soft in targets_by_fold]

    def _for_new_groups(self, targets_by_fold: list[SoftTargets], penalty: float) -> float:
        """Raise the penalty as far as held-out groups clearly ask for it.

        The evidence takes rows as independent, and so rewards a model for recognizing groups.
        """
        rows, candidates = self._rows, penalty * _RAISES
        assert rows.groups is not None
        n_groups = len(np.unique(rows.groups[targets_by_fold[-1].train]))
        # The larger the groups, the less the evidence is to be believed.
        odds = _ODDS_PER_ROW * (rows.count(targets_by_fold[-1].train) / n_groups - 1)
        if odds < _LEAST_ODDS:
            return penalty
        errors = np.full(len(candidates), 1e-12)
        for train, held_out, targets, weight in targets_by_fold[:-1]:
            features = self.view.features[held_out]
            for index, candidate in enumerate(candidates):
                coef, intercept = self.ridge(train, weight).solve(targets[train], candidate)
                errors[index] += np.sum(
                    weight[held_out] @ (features @ coef + intercept - targets[held_out]) ** 2
                )
        posterior = (errors.min() / errors) ** (n_groups * rows.n_free / 2)
        posterior[1:] *= odds
        return float(np.exp(np.average(np.log(candidates), weights=posterior)))
