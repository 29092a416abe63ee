"""The middle of the best intercepts, where hinge losses leave an interval of them."""

import numpy as np

from lupi.solvers.arrays import Floats


def hinge_midpoint(y: Floats, short: Floats, weight: Floats) -> float:
    """The middle of the shifts b that minimize sum(weight * [short - y b]+).

    Each row bends the sum at b = y short, and the slope climbs from minus the positive rows'
    weight by the row's weight. Returns 0 if the minimizers are unbounded.
    """
    bends = y * short
    order = np.argsort(bends)
    slopes = np.cumsum(weight[order]) - weight[y > 0].sum()
    flat = 1e-12 * weight.sum()
    first, last = np.searchsorted(slopes, [-flat, flat], side="right")
    if last == len(bends) or weight[y > 0].sum() <= flat:
        return 0.0
    return float(bends[order[first]] + bends[order[last]]) / 2
