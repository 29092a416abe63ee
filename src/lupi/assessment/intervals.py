"""Confidence intervals for scores on new rows, which may come in groups."""

from typing import TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from lupi.assessment.statistics import CONFIDENCE
from lupi.model_selection.metrics import SHARE, Estimate, Scale
from lupi.solvers.arrays import Floats, Indices, effective_count

Score: TypeAlias = dict[str, float]
"""A "value" and the "low" and "high" ends of its interval. What cannot be computed is NaN."""

_UPPER = (1 + CONFIDENCE) / 2
# A unit that is nearly all of a score would otherwise move it without bound.
_MOST_LEVERAGE = 0.9


def score(value: float, low: float = np.nan, high: float = np.nan) -> Score:
    return {"value": float(value), "low": float(low), "high": float(high)}


def jackknife(
    found: Estimate, scale: Scale, units: Indices, count: float, variance_factor: float = 1.0
) -> Score:
    """The jackknife over `units`, of which the effective `count` gives the degrees of freedom.

    Leaving out a unit moves a score by its influence over one less its leverage. That is exact for
    a mean or a ratio, and one Newton step for a regression, so no score is computed twice.
    """
    value = found.value if found.leverage.any() else np.nan
    if count <= 1 or np.isnan(value):
        return score(value)
    if scale is SHARE and round(value, 12) in (0, 1):  # No error was seen, but units are finite.
        return _wilson(round(value), count / variance_factor, ndtri(_UPPER))
    leverage = np.minimum(np.bincount(units, found.leverage), _MOST_LEVERAGE)
    without = value - np.bincount(units, found.influence) / (1 - leverage)
    with np.errstate(all="ignore"):
        # Without its one bad row a score may be perfect, and off its scale.
        spread = np.std(scale.forth(without)) if scale is not SHARE else np.nan
        if not np.isfinite(spread):
            step = 1e-6 * min(abs(value), abs(1 - value))
            spread = without.std() * abs(scale.forth(value - step) - scale.forth(value)) / step
        margin = stdtrit(count - 1, _UPPER) * spread * np.sqrt(variance_factor * (len(without) - 1))
        ends = scale.back(scale.forth(value) + np.array([-margin, margin]))
    return score(value, *ends) if np.isfinite(margin) else score(value)


def effective_units(units: Indices, weight: Floats) -> float:
    return effective_count(np.bincount(units, weight))


def proportion(found: Estimate, units: Indices, variance_factor: float = 1.0) -> Score:
    """Wilson's interval for a share, at its effective number of rows (Korn and Graubard)."""
    if not (rows := np.count_nonzero(found.leverage)):
        return score(np.nan)
    share, count = round(found.value, 14), effective_units(units, found.leverage)
    if count == rows or (count > 1 and share in (0, 1)):
        return _wilson(share, count / variance_factor, ndtri(_UPPER))
    if count == 1:
        return score(share)
    variance = np.sum(np.bincount(units, found.influence) ** 2) * count / (count - 1)
    spread = share * (1 - share)
    effective = spread / max(variance, spread / effective_count(found.leverage))
    return _wilson(share, effective / variance_factor, stdtrit(count - 1, _UPPER))


def _wilson(share: float, count: float, quantile: float) -> Score:
    pull = quantile**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return score(share, np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1))
