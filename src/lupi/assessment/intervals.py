"""Confidence intervals for scores on new rows, which may come in groups."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from lupi.assessment.statistics import CONFIDENCE
from lupi.model_selection.metrics import SHARE, Estimate, Scale
from lupi.solvers.arrays import Floats, Indices, effective_count

Score: TypeAlias = dict[str, float]
"""A "value" and the "low" and "high" ends of its interval. What cannot be computed is NaN."""

_UPPER = (1 + CONFIDENCE) / 2
# The jackknife leaves out one of this many parts at a time, and of fewer if the rows are many.
_MOST_PARTS, _FEWEST_PARTS, _MOST_WORK = 200, 40, 4_000_000


def score(value: float, low: float = np.nan, high: float = np.nan) -> Score:
    return {"value": float(value), "low": float(low), "high": float(high)}


def jackknife(
    measure: Callable[[Floats], float],
    scale: Scale,
    weight: Floats,
    units: Indices,
    scarce: float = np.inf,
) -> Score:
    """The delete-a-group jackknife (Kott, 2001) for the score `measure(weight)`.

    `units` numbers the independent rows or groups. `scarce` is the effective number of them that
    hold the rarest class, which limits the degrees of freedom.
    """
    distinct, units = np.unique(units, return_inverse=True)
    count = min(len(distinct), np.clip(_MOST_WORK // len(units), _FEWEST_PARTS, _MOST_PARTS))
    part = (np.random.default_rng(0).permutation(len(distinct)) % count)[units]
    freedom = min(count, scarce, effective_units(units, weight)) - 1
    with np.errstate(all="ignore"):
        value = measure(weight)
        if freedom <= 0 or np.isnan(value):
            return score(value)
        without = np.array([measure(weight * (part != k)) for k in range(count)])
        return _interval(value, without, scale, freedom)


def effective_units(units: Indices, weight: Floats) -> float:
    return effective_count(np.bincount(units, weight))


def _interval(value: float, without: Floats, scale: Scale, freedom: float) -> Score:
    if scale is SHARE and round(value, 12) in (0, 1):  # No error was seen, but units are finite.
        return _wilson(round(value), freedom + 1, ndtri(_UPPER))
    centre = scale.forth(value)
    # Without its one bad row a share may be 1, so there the logit's slope carries the error over.
    spread = without.std() / (value * (1 - value)) if scale is SHARE else scale.forth(without).std()
    margin = stdtrit(freedom, _UPPER) * spread * np.sqrt(len(without) - 1)
    if not np.isfinite(margin):
        return score(value)
    return score(value, scale.back(centre - margin), scale.back(centre + margin))


def proportion(found: Estimate, units: Indices) -> Score:
    """Wilson's interval for a share, at its effective number of rows (Korn and Graubard)."""
    if not (rows := np.count_nonzero(found.base)):
        return score(np.nan)
    share, count = round(found.value, 14), effective_units(units, found.base)
    if count == rows or (count > 1 and share in (0, 1)):
        return _wilson(share, count, ndtri(_UPPER))
    if count == 1:
        return score(share)
    variance = np.sum(np.bincount(units, found.influence) ** 2) * count / (count - 1)
    spread = share * (1 - share)
    effective = spread / max(variance, spread / effective_count(found.base))
    return _wilson(share, effective, stdtrit(count - 1, _UPPER))


def _wilson(share: float, count: float, quantile: float) -> Score:
    pull = quantile**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return score(share, np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1))
