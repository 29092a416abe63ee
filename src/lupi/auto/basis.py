"""Features for the sum of a linear and a Gaussian kernel, and the models made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from lupi.predictors.kernels import Kernel
from lupi.predictors.terms import LandmarkTerm, Linear, Term
from lupi.solvers.arrays import Floats, Indices, Matrix, dense, scaled, squared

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
    """Scores: a linear function plus Gaussian kernels at landmarks."""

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
            LandmarkTerm(Kernel("rbf", _GAMMA), self.landmarks, dual_coef.T, np.sqrt(metric))
            for metric, dual_coef in zip(self.metrics, self.dual_coef, strict=True)
        ]
        return [Linear(self.linear.T, self.intercept), *kernels]

    def holding(self, columns: np.ndarray, row: Floats) -> "KernelScores":
        """With a linear part that takes the masked `columns` to have the values in `row`."""
        intercept = self.intercept + (columns * row) @ self.linear
        return replace(self, linear=np.where(columns[:, None], 0, self.linear), intercept=intercept)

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
    """Nystroem features of the Gaussian kernel at `landmarks`, and features of the linear one.

    `emphasis` weights the columns. The linear features are the columns themselves, or coordinates
    in the span of the rows of `span`. A model holds the landmarks, and nothing of `span`.
    """

    def __init__(
        self, landmarks: Matrix, emphasis: Floats, variance: Floats, span: Matrix = None
    ) -> None:
        self._landmarks = landmarks
        self._metric = emphasis / max(float(emphasis @ variance), 1e-12)
        self._factor = _cholesky(_kernel(landmarks, landmarks, self._metric))
        self._span: Matrix = None
        if span is not None:
            self._span = scaled(span, _LINEAR * self._metric)
            self._span_factor = _cholesky(dense(span @ self._span.T))

    def features(self, X: Matrix) -> Floats:
        gaussian = _whitened(_kernel(X, self._landmarks, self._metric), self._factor)
        if self._span is None:
            return np.hstack([gaussian, dense(X) * np.sqrt(_LINEAR * self._metric)])
        return np.hstack([gaussian, _whitened(dense(X @ self._span.T), self._span_factor)])

    def model(self, coef: Floats, intercept: Floats) -> KernelScores:
        """The function `features(X) @ coef + intercept`."""
        size = len(self._factor)
        dual_coef = dtrsm(1.0, self._factor, coef[:size], lower=True, trans_a=True)
        if self._span is None:
            linear = np.sqrt(_LINEAR * self._metric)[:, None] * coef[size:]
        else:
            of_rows = dtrsm(1.0, self._span_factor, coef[size:], lower=True, trans_a=True)
            linear = self._span.T @ of_rows
        return KernelScores(linear, intercept, self._landmarks, [self._metric], [dual_coef])


def _cholesky(kernel: Floats) -> Floats:
    kernel.flat[:: len(kernel) + 1] += _JITTER
    return dpotrf(kernel.T, lower=True, overwrite_a=True)[0]


def _whitened(kernel: Floats, factor: Floats) -> Floats:
    return dtrsm(1.0, factor, kernel.T, lower=True, overwrite_b=True).T


def variances(X: Matrix, weight: Floats) -> Floats:
    share = weight / weight.sum()
    return np.maximum(squared(X).T @ share - (X.T @ share) ** 2, 0)


def most_varied(variance: Floats) -> Indices:
    """The positions of the NARROW columns of the largest variance, in their order."""
    return np.sort(np.argsort(-variance.round(9), kind="stable")[:NARROW])


def relevance(X: Matrix, targets: Floats, weight: Floats, ignored: np.ndarray) -> Floats:
    """A weight for each column: a floor, and unless it is `ignored` its squared correlation."""
    share = weight / weight.sum()
    covariance = X.T @ (share[:, None] * (targets - share @ targets))
    strength = ~ignored * np.sum(covariance**2, axis=1) / (variances(X, weight) + 1e-6)
    return _FLOOR + (1 - _FLOOR) * strength / (strength.mean() + 1e-12)


def _kernel(X: Matrix, landmarks: Matrix, metric: Floats) -> Floats:
    own = _GAMMA * (squared(X) @ metric)
    if sparse.issparse(landmarks):
        # Drawn landmarks fill a few columns, in which a sparse product is many times slower.
        used = np.flatnonzero(np.bincount(landmarks.indices))
        if len(used) <= NARROW:
            X, landmarks, metric = dense(X[:, used]), dense(landmarks[:, used]), metric[used]
    kernel = dense(X @ scaled(landmarks, 2 * _GAMMA * metric).T)
    kernel -= own[:, None]
    kernel -= _GAMMA * (squared(landmarks) @ metric)
    return np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
