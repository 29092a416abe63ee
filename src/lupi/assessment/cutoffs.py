"""Choosing the probability from which on a row is called positive."""

import numpy as np
from scipy.special import expit, logit

from lupi.assessment.performance import calibration_line
from lupi.solvers.arrays import Floats, effective_count, weighted_quantiles


def for_sensitivity(happened: np.ndarray, chances: Floats, weight: Floats, wanted: float) -> float:
    """A cutoff that finds this share of the positive rows, with the fewest false alarms."""
    last_found = -_quantile(-chances[happened], weight[happened], wanted)
    return _between(chances[chances < last_found].max(initial=0.0), last_found)


def for_specificity(happened: np.ndarray, chances: Floats, weight: Floats, wanted: float) -> float:
    """A cutoff that clears this share of the negative rows, with the fewest misses."""
    last_cleared = _quantile(chances[~happened], weight[~happened], wanted)
    return _between(last_cleared, chances[chances > last_cleared].min(initial=1.0))


def for_cost(
    happened: np.ndarray, chances: Floats, weight: Floats, miss: float, false_alarm: float
) -> float:
    """The cutoff of least expected cost, once these rows have recalibrated the probabilities.

    The cutoff that costs least on the rows themselves would follow their noise.
    """
    risk = false_alarm / (false_alarm + miss)
    found, cleared = effective_count(weight[happened]), effective_count(weight[~happened])
    # Platt's softened outcomes keep the line finite when the classes do not overlap.
    softened = np.where(happened, (found + 1) / (found + 2), 1 / (cleared + 2))
    intercept, slope = calibration_line(softened, chances, weight)
    return float(expit((logit(risk) - intercept) / slope)) if slope > 0 else risk


def _quantile(values: Floats, weight: Floats, share: float) -> float:
    # A little lower, so that rounding cannot pass on to the next value.
    return float(weighted_quantiles(values, np.array([share - 1e-11]), weight)[0])


def _between(low: float, high: float) -> float:
    """Above `low`, and not on a value that rounding could put on either side."""
    return float(min(max((low + high) / 2, np.nextafter(low, 1)), high))
