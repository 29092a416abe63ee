"""Kernel ridge regressions from the visible columns."""

import numpy as np

from lupi.auto.basis import Basis, KernelScores, relevance, variances
from lupi.auto.ridge import Ridge
from lupi.auto.rows import Mask, Rows
from lupi.solvers.arrays import Floats, Matrix

_LANDMARKS = 256


class View:
    """One block of columns, visible or hidden, with its kernel features."""

    def __init__(self, values: Matrix, weight: Floats, is_landmark: Mask, size: int) -> None:
        self._landmarks = values[is_landmark]
        self._variance = variances(values, weight)
        self._own_columns = is_landmark.sum() == size
        self.basis = self.emphasizing(np.ones(values.shape[1]))
        self.features = self.basis.features(values)

    def emphasizing(self, emphasis: Floats) -> Basis:
        return Basis(self._landmarks, emphasis, self._variance, own_columns=self._own_columns)


class Students:
    """Fits targets on any subset of the rows. Work on one subset is shared between calls."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        everyone = np.ones(len(rows.y), dtype=bool)
        self.view = View(rows.X, rows.weight, rows.landmarks(everyone, _LANDMARKS), _LANDMARKS)
        self._ridges: dict[bytes, Ridge] = {}

    def ridge(self, train: Mask) -> Ridge:
        name = train.tobytes()
        if name not in self._ridges:
            self._ridges[name] = Ridge(self.view.features[train], self._rows.weight[train])
        return self._ridges[name]

    def even(self, train: Mask, targets: Floats, penalty: float) -> KernelScores:
        """Every column counts alike."""
        return self.view.basis.model(*self.ridge(train).solve(targets, penalty))

    def selective(self, train: Mask, targets: Floats, penalty: float) -> KernelScores:
        """A column counts by its correlation with the targets."""
        X, weight = self._rows.X[train], self._rows.weight[train]
        basis = self.view.emphasizing(relevance(X, targets, weight))
        return basis.model(*Ridge(basis.features(X), weight).solve(targets, penalty))
