"""Ridge regression whose penalty comes from the marginal likelihood."""

from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dposv
from scipy.special import expit

from lupi.solvers.arrays import Floats

# For features whose total variance is about 1.
_PENALTIES = np.logspace(-2.5, 2.5, 16)


def trust(log_bayes_factor: float) -> float:
    """The probability of the richer of two models, from prior odds of about 1 to 7."""
    return float(expit(log_bayes_factor - 2))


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
        centred = targets - self._share @ targets
        total = np.sum((self._root * centred) ** 2)
        if total < 1e-20:
            return float(_PENALTIES[-1]), 0.0
        values, vectors = self._spectrum
        power = np.sum((vectors.T @ self._right_side(centred)) ** 2, axis=1)
        explained = (power * values if self._dual else power) / (values + _PENALTIES[:, None])
        misfit = np.log(np.maximum(1 - explained.sum(axis=1) / total, 1e-12))
        complexity = np.log1p(values / _PENALTIES[:, None]).sum(axis=1)
        log_factor = -0.5 * n_free * ((self._count - 1) * misfit + complexity)
        posterior = np.exp(log_factor - log_factor.max())
        penalty = np.exp(posterior @ np.log(_PENALTIES) / posterior.sum())
        return float(penalty), float(log_factor.max() + np.log(posterior.mean()))

    def _right_side(self, centred: Floats) -> Floats:
        weighted = self._root * centred
        return weighted if self._dual else self._design.T @ weighted

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        values, vectors = eigh(self._gram, driver="evd", check_finite=False)
        return np.maximum(values, 0), vectors
