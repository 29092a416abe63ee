"""Ridge regression whose penalty comes from the marginal likelihood."""

from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dposv
from scipy.special import expit, logsumexp

from lupi.solvers.arrays import Floats

# For features whose total variance is about 1.
_PENALTIES = np.logspace(-2.5, 2.5, 16)
# A sum of squares below this is rounding.
_NO_VARIANCE = 1e-20
# The log odds against the richer of two models before any row is seen: about 7 to 1.
_SCEPTICISM = 2.0


def posterior_probability(log_bayes_factor: float) -> float:
    """Of the richer of two models."""
    return float(expit(log_bayes_factor - _SCEPTICISM))


class Ridge:
    """Weighted ridge regressions on one set of features, with a free intercept."""

    def __init__(self, features: Floats, weight: Floats) -> None:
        self._count = weight.sum()
        self._share = weight / self._count
        self._root = np.sqrt(weight)[:, None]
        self._mean = self._share @ features
        design = features - self._mean
        design *= self._root
        self._design = design
        self._dual = design.shape[0] < design.shape[1]
        self._gram = design @ design.T if self._dual else design.T @ design

    def solve(self, targets: Floats, penalty: float) -> tuple[Floats, Floats]:
        """The coefficients and the intercepts, one column for each target."""
        mean = self._share @ targets
        system = self._gram.copy()
        system.flat[:: len(system) + 1] += penalty
        _, solution, _ = dposv(system.T, self._right_side(targets - mean), overwrite_a=True)
        coef = self._design.T @ solution if self._dual else solution
        return coef, mean - self._mean @ coef

    def evidence(self, targets: Floats, n_free: float) -> tuple[float, float]:
        """The penalty to use, and the log Bayes factor against a model without features.

        Coefficients and noise are taken as Gaussian, and the noise's variance is integrated out.
        The penalty is the posterior mean of its logarithm, which is far steadier on a hundred
        rows than the best value by cross-validation. `n_free` counts the independent targets.
        """
        explained, total = self._fit_of_each(targets)
        if total.sum() < _NO_VARIANCE:
            return float(_PENALTIES[-1]), 0.0
        log_factor = n_free * self._log_factors(explained.sum(1, keepdims=True) / total.sum())[:, 0]
        posterior = np.exp(log_factor - log_factor.max())
        penalty = np.exp(posterior @ np.log(_PENALTIES) / posterior.sum())
        return float(penalty), float(log_factor.max() + np.log(posterior.mean()))

    def evidence_of_each(self, targets: Floats) -> Floats:
        """That log Bayes factor for each target by itself."""
        explained, total = self._fit_of_each(targets)
        log_factors = self._log_factors(explained / np.maximum(total, _NO_VARIANCE))
        return logsumexp(log_factors, axis=0) - np.log(len(_PENALTIES))

    def _fit_of_each(self, targets: Floats) -> tuple[Floats, Floats]:
        """Each target's sum of squares: what each penalty explains of it, and the whole."""
        centred = targets - self._share @ targets
        values, vectors = self._spectrum
        power = (vectors.T @ self._right_side(centred)) ** 2
        kept = (values if self._dual else 1) / (values + _PENALTIES[:, None])
        return kept @ power, np.sum((self._root * centred) ** 2, axis=0)

    def _log_factors(self, explained_share: Floats) -> Floats:
        misfit = np.log(np.maximum(1 - explained_share, 1e-12))
        complexity = np.log1p(self._spectrum[0] / _PENALTIES[:, None]).sum(axis=1, keepdims=True)
        return -0.5 * ((self._count - 1) * misfit + complexity)

    def _right_side(self, centred: Floats) -> Floats:
        weighted = self._root * centred
        return weighted if self._dual else self._design.T @ weighted

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        values, vectors = eigh(self._gram, driver="evd", check_finite=False)
        return np.maximum(values, 0), vectors
