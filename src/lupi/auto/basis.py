"""Features for the sum of a linear and a Gaussian kernel, and the models made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from lupi.predictors.kernels import Kernel
from lupi.predictors.terms import KernelTerm, Linear, Term
from lupi.solvers.arrays import Floats, Matrix

# Up to this many columns, a dense copy is no larger than the kernel features made from it.
NARROW = 400
# k(a, b) = _LINEAR a.b + exp(-_GAMMA |a - b|^2), once the columns' variances sum to 1.
_LINEAR = 0.3
_GAMMA = 0.4
_JITTER = 1e-6
# Rows are scored this many at a time, so that their kernel values stay in the cache.
_CHUNK = 512
# The share of a column's weight in the selective kernel that does not depend on its correlation.
_FLOOR = 0.1


@dataclass(frozen=True)
class KernelScores:
    """Scores: a linear function plus Gaussian kernels at landmark rows."""

    linear: Floats
    intercept: Floats
    landmarks: Matrix = None
    metrics: Sequence[Floats] = ()  # the columns' weights in the squared distance, for each kernel
    dual_coef: Sequence[Floats] = ()

    def __call__(self, X: Matrix) -> Floats:
        scores = X @ self.linear + self.intercept
        for start in range(0, X.shape[0], _CHUNK):
            rows = slice(start, start + _CHUNK)
            for metric, dual_coef in zip(self.metrics, self.dual_coef, strict=True):
                scores[rows] += _kernel(X[rows], self.landmarks, metric) @ dual_coef
        return scores

    def terms(self) -> list[Term]:
        """The same function for a predictor, which holds every constant."""
        kernels = [
            KernelTerm(Kernel("rbf", _GAMMA), self.landmarks, dual_coef.T, np.sqrt(metric))
            for metric, dual_coef in zip(self.metrics, self.dual_coef, strict=True)
        ]
        return [Linear(self.linear.T, self.intercept), *kernels]

    def mapped(self, matrix: Floats, shift: Floats) -> "KernelScores":
        """The function `self(X) @ matrix + shift`."""
        return replace(
            self,
            linear=self.linear @ matrix,
            intercept=self.intercept @ matrix + shift,
            dual_coef=[dual_coef @ matrix for dual_coef in self.dual_coef],
        )


def weighted_sum(parts: list[tuple[KernelScores, float]]) -> KernelScores:
    """One model for several that share their landmarks, each with a weight."""
    terms: dict[bytes, tuple[Floats, Any]] = {}
    for model, weight in parts:
        for metric, dual_coef in zip(model.metrics, model.dual_coef, strict=True):
            if weight:
                _, earlier = terms.get(metric.tobytes(), (metric, 0.0))
                terms[metric.tobytes()] = metric, earlier + weight * dual_coef
    return KernelScores(
        np.sum([weight * model.linear for model, weight in parts], axis=0),
        np.sum([weight * model.intercept for model, weight in parts], axis=0),
        parts[0][0].landmarks if terms else None,
        [metric for metric, _ in terms.values()],
        [dual_coef for _, dual_coef in terms.values()],
    )


def scores_of_each(models: Sequence[KernelScores], X: Matrix) -> Floats:
    """For models with the same kernels, whose values at X are then computed once."""
    joined = replace(
        models[0],
        linear=np.hstack([model.linear for model in models]),
        intercept=np.hstack([model.intercept for model in models]),
        dual_coef=[np.hstack(each) for each in zip(*(m.dual_coef for m in models), strict=True)],
    )
    return np.array(np.hsplit(joined(X), len(models)))


class Basis:
    """Nystroem features: exact for the landmarks, and an approximation for other rows.

    `emphasis` weights the columns. With `own_columns`, the linear part is the columns themselves,
    and so exact for every row.
    """

    def __init__(
        self, landmarks: Matrix, emphasis: Floats, variance: Floats, *, own_columns: bool
    ) -> None:
        self._landmarks = landmarks
        self._metric = emphasis / max(float(emphasis @ variance), 1e-12)
        self._own_columns = own_columns and len(emphasis) <= NARROW
        kernel = _kernel(landmarks, landmarks, self._metric, linear=not self._own_columns)
        kernel.flat[:: len(kernel) + 1] += _JITTER
        self._factor, _ = dpotrf(kernel.T, lower=True, overwrite_a=True)

    def features(self, X: Matrix) -> Floats:
        kernel = _kernel(X, self._landmarks, self._metric, linear=not self._own_columns)
        features = dtrsm(1.0, self._factor, kernel.T, lower=True, overwrite_b=True).T
        if not self._own_columns:
            return features
        return np.hstack([features, X * np.sqrt(_LINEAR * self._metric)])

    def model(self, coef: Floats, intercept: Floats) -> KernelScores:
        """The function `features(X) @ coef + intercept`."""
        size = len(self._factor)
        dual_coef = dtrsm(1.0, self._factor, coef[:size], lower=True, trans_a=True)
        if self._own_columns:
            linear = np.sqrt(_LINEAR * self._metric)[:, None] * coef[size:]
        else:
            linear = _LINEAR * self._metric[:, None] * (self._landmarks.T @ dual_coef)
        return KernelScores(linear, intercept, self._landmarks, [self._metric], [dual_coef])


def variances(X: Matrix, weight: Floats) -> Floats:
    share = weight / weight.sum()
    return np.maximum(_squares(X).T @ share - (X.T @ share) ** 2, 0)


def relevance(X: Matrix, targets: Floats, weight: Floats) -> Floats:
    """A weight for each column: mostly its squared correlation with the targets, with a floor."""
    share = weight / weight.sum()
    covariance = X.T @ (share[:, None] * (targets - share @ targets))
    strength = np.sum(covariance**2, axis=1) / (variances(X, weight) + 1e-6)
    return _FLOOR + (1 - _FLOOR) * strength / (strength.mean() + 1e-12)


def _squares(X: Matrix) -> Matrix:
    return X.power(2) if sparse.issparse(X) else X * X


def _kernel(X: Matrix, landmarks: Matrix, metric: Floats, *, linear: bool = False) -> Floats:
    if sparse.issparse(X):
        products = (X @ landmarks.multiply(metric).T).toarray()
    else:
        products = X @ (landmarks * metric).T
    kernel = np.multiply(products, 2 * _GAMMA, out=None if linear else products)
    kernel -= _GAMMA * (_squares(X) @ metric)[:, None]
    kernel -= _GAMMA * (_squares(landmarks) @ metric)
    np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
    if linear:
        kernel += _LINEAR * products
    return kernel
