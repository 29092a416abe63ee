"""Right-censored times: Cox's model with a ridge penalty, and weights that undo the censoring."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from lupi.solvers.arrays import Floats, Matrix

# A row's hazard is at least exp of this times the largest, so that no risk set sums to 0.
_LEAST_LOG_RATIO = -300.0


@dataclass(frozen=True)
class Cox:
    """Proportional hazards: row i has the cumulative hazard `relative[i]` times the baseline's.

    The `baseline` is Breslow's. It starts at 0, and takes its next value at each of the `times`.
    """

    coef: Floats
    relative: Floats
    times: Floats
    baseline: Floats

    @classmethod
    def fit(
        cls, X: Matrix, duration: Floats, event: np.ndarray, weight: Floats, penalty: Floats
    ) -> Self:
        """Minimize the negative log partial likelihood (Breslow's ties) plus Σ penalty β² / 2."""
        times, which = np.unique(duration, return_inverse=True)
        events = np.bincount(which, weight * event)
        # In units of the curvature at 0 of a standardized column, where L-BFGS takes few steps.
        unit = 1 / np.sqrt(penalty + events.sum())

        def hazards(coef: Floats) -> tuple[Floats, Floats, Floats]:
            scores = X @ coef
            relative = np.exp(np.maximum(scores - scores.max(), _LEAST_LOG_RATIO))
            at_risk = _from_the_end(np.bincount(which, weight * relative))
            return relative, at_risk, np.cumsum(events / at_risk)

        def objective(scaled: Floats) -> tuple[float, Floats]:
            relative, at_risk, baseline = hazards(coef := unit * scaled)
            loss = events @ np.log(at_risk) - (weight * event) @ np.log(relative)
            slopes = X.T @ (weight * (relative * baseline[which] - event))
            return loss + penalty @ coef**2 / 2, unit * (slopes + penalty * coef)

        coef = np.zeros(X.shape[1])
        if len(coef):
            options = {"gtol": 1e-6, "ftol": 1e-13, "maxiter": 500}
            coef = unit * minimize(objective, coef, jac=True, method="L-BFGS-B", options=options).x
        relative, _, baseline = hazards(coef)
        return cls(coef, relative, times, np.append(0.0, baseline))

    def hazard(self, until: Floats | float) -> Floats:
        """Each training row's cumulative hazard, up to and including this time."""
        return self.relative * self.baseline[np.searchsorted(self.times, until, "right")]


def censoring_weights(
    duration: Floats, event: np.ndarray, horizon: float, weight: Floats
) -> Floats:
    """1 / G(min(duration, horizon)-), or 0 in a row that was censored before the horizon.

    G is the Kaplan-Meier curve of censoring. At a tie the event comes first, so that the weighted
    share of events is exactly Kaplan and Meier's risk.
    """
    censored = ~event & (duration < horizon)
    _, which = np.unique(np.minimum(duration, horizon), return_inverse=True)
    later = _from_the_end(np.bincount(which, weight))[1:]
    lost = np.bincount(which, weight * censored)[:-1]
    return ~censored * np.append(1.0, np.cumprod(1 + lost / later))[which]


def _from_the_end(values: np.ndarray) -> Floats:
    return np.cumsum(values[::-1])[::-1]
