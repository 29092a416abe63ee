"""The middle of the best intercepts, where hinge losses leave an interval of them."""

import numpy as np

from lupi.solvers.arrays import Floats


def hinge_midpoint(y: Floats, short: Floats, weight: Floats) -> float:
    """The middle of the shifts b that minimize sum(weight * [short - y b]+).

    Each row bends the sum at b = y short, and the slope climbs from minus the positive rows'
    weight by the row's weight. Returns 0 if the minimizers are unbounded.
    """
    bends, falling, flat = y * short, weight @ (y > 0), 1e-12 * weight.sum()
    # A solver has usually come close, and then only the bends near 0 need sorting.
    for reach in (0.05, np.inf):
        near = (np.abs(bends) <= reach).nonzero()[0]
        near = near[np.argsort(bends[near])]
        before = weight @ (bends < -reach) - falling
        first, last = np.searchsorted(before + weight[near].cumsum(), [-flat, flat], side="right")
        if before < -flat and last < len(near):
            return float(bends[near[first]] + bends[near[last]]) / 2
    return 0.0
