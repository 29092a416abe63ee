"""The curves of an evaluation that scikit-learn lacks."""

import numpy as np

from lupi.solvers.arrays import Floats, Indices, weighted_quantiles

_MOST_BINS, _ROWS_PER_BIN = 10, 25


def calibration_bins(probabilities: Floats, weight: Floats, n_rows: float) -> Indices:
    """Each row's bin, of as many as `n_rows` independent outcomes can fill."""
    count = int(np.clip(n_rows // _ROWS_PER_BIN, 3, _MOST_BINS))
    edges = weighted_quantiles(probabilities, np.arange(1, count) / count, weight)
    return np.searchsorted(edges, probabilities)


def net_benefit(
    happened: np.ndarray, probabilities: Floats, cutoffs: Floats, weight: Floats
) -> Floats:
    """For each row: true positives, less false ones at the cutoff's odds (Vickers and Elkin)."""
    reached = np.searchsorted(cutoffs, probabilities, "right")  # The cutoffs are ascending.
    found, false_alarms = (
        weight @ side - np.bincount(reached, weight * side, len(cutoffs) + 1).cumsum()[:-1]
        for side in (happened, ~happened)
    )
    return (found - false_alarms * cutoffs / (1 - cutoffs)) / weight.sum()
