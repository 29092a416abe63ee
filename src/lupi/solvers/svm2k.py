"""The part of the SVM-2K objective that depends on the scores."""

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit
from lupi.solvers.tied_svm import Hinges, TiedLoss
from lupi.solvers.tied_svm_loops import TWO_K, row_at, row_loss, table


class TubeLoss(TiedLoss):
    """Two hinge losses and [|f - g| - epsilon]+, at the three `costs`."""

    def __init__(
        self,
        y: Floats,
        weight: Floats,
        observed: Indices,
        costs: tuple[float, float, float],
        epsilon: float,
    ) -> None:
        seen, (own, hidden, coupling) = np.zeros(len(y)), costs
        seen[observed] = 1.0
        both = seen * weight
        self.kind, self.newton_rows = TWO_K, _newton_rows
        self.rows = table(y, seen, own * weight, coupling * both, hidden * both, epsilon)
        self.directions = [(1, 1), (1, 0), (0, 1)]

    def first_multipliers(self) -> Floats:
        return np.zeros((3, len(self.rows)))

    def hinges(self, scores: Floats) -> Hinges:
        y, _, cost, coupling, hidden_cost, epsilon = self.rows.T
        (f, g), one, zero = scores, np.ones(len(y)), np.zeros(len(y))
        return np.hstack(
            [
                [cost, 1 - y * f, y, zero],
                [hidden_cost, 1 - y * g, zero, y],
                [coupling, f - g - epsilon, -one, one],
                [coupling, g - f - epsilon, one, -one],
            ]
        )


@njit()
def _newton_rows(
    kind: int, rows: Floats, scores: Floats, old: Floats, sharpness: float, out: tuple
) -> tuple[float, float, float]:
    """Each term has a multiplier in units of its own cost: u and t in [0, 1], and z in [-1, 1]."""
    slopes, curvature, new = out
    exact = lagrangian = pull_back = 0.0
    for i in range(len(rows)):
        row, distance = row_at(rows, i), scores[0, i] - scores[1, i]
        exact += row_loss(kind, row, scores[0, i], scores[1, i])
        pushed = old[2, i] + sharpness * distance
        free = abs(pushed) - sharpness * row.epsilon
        size = min(max(free, 0.0), 1.0)
        z = new[2, i] = size if pushed > 0 else -size
        lagrangian += row.cap * (z * distance - row.epsilon * size)
        pull_back += row.cap * (z - old[2, i]) ** 2
        bend = row.cap * sharpness * (size == free)
        curvature[2, i] = -bend
        for side, cost in enumerate((row.cost, row.hidden_cost)):
            shortfall = 1 - row.y * scores[side, i]
            free = old[side, i] + sharpness * shortfall
            u = new[side, i] = min(max(free, 0.0), 1.0)
            lagrangian += cost * u * shortfall
            pull_back += cost * (u - old[side, i]) ** 2
            slopes[side, i] = (1 - 2 * side) * row.cap * z - cost * row.y * u
            curvature[side, i] = bend + cost * sharpness * (u == free)
    return exact, lagrangian, lagrangian - pull_back / (2 * sharpness)
