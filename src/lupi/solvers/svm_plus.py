"""The part of the SVM+ objective that depends on the scores."""

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit
from lupi.solvers.tied_svm import Hinges, TiedLoss
from lupi.solvers.tied_svm_loops import PLUS_HINGE, PLUS_SQUARED, lift, row_at, row_loss, table


class SlackLoss(TiedLoss):
    """The cost of the correcting function g and of any ordinary slack.

    Scores that break a hard constraint are valued as if g were raised until none is broken.
    """

    def __init__(
        self, y: Floats, cost: Floats, observed: Indices, slack_penalty: float | None, squared: bool
    ) -> None:
        seen, cap = np.zeros(len(y)), np.full(len(y), np.inf)
        seen[observed] = 1.0
        if slack_penalty is not None:
            cap[observed] = slack_penalty * cost[observed]
        self.kind, self.rows = PLUS_SQUARED if squared else PLUS_HINGE, table(y, seen, cost, cap)
        self.newton_rows = _newton_rows
        # The squared hinge is strictly convex in c, and also in b if a row lacks g.
        self.directions = [(1, 0)] if not squared or seen.all() else []
        if not squared and seen.any():
            self.directions += [(1, 1), (-1, 1)]

    def first_multipliers(self) -> Floats:
        return np.outer([0.5, 0.5 * (self.kind == PLUS_HINGE)], self.rows[:, 1])

    def hinges(self, scores: Floats) -> Hinges:
        y, seen, cost, cap = self.rows.T[:4]
        f, g = scores
        # No multiplier of a hard constraint comes near this, so it stands in for infinity.
        barrier = 4 * (cost @ (1 + np.abs(g)))
        margins = [np.where(seen, np.minimum(cap, barrier), cost), 1 - y * f - g, y, seen]
        # The cost of g is linear in c, down to where its least value is 0.
        least = g[seen > 0].min() if seen.any() else 0.0
        level = [[cost @ seen, barrier], [least, -least], [0, 0], [-1, 1]]
        return np.hstack([margins, level])


@njit()
def _newton_rows(
    kind: int, rows: Floats, scores: Floats, old: Floats, sharpness: float, out: tuple
) -> tuple[float, float, float]:
    """The rows' terms for the Newton solver, whose multipliers are in units of the row's cost.

    They are u for y f + g >= 1 and t for g >= 0. The exact value is that of the lifted model.
    """
    rise, squared = lift(kind, rows, scores, 0.0, 0.0), kind == PLUS_SQUARED
    slopes, curvature, new = out
    exact = lagrangian = pull_back = 0.0
    for i in range(len(rows)):
        row = row_at(rows, i)
        y, cost, seen, g = row.y, row.cost, row.observed, scores[1, i]
        shortfall = 1 - y * scores[0, i]
        exact += row_loss(kind, row, scores[0, i], g + rise)
        if squared and not seen:
            u, bend_u, t, bend_t = max(shortfall, 0.0), 1.0 * (shortfall > 0), 0.0, 0.0
            lagrangian += cost * u**2 / 2
        else:
            free_u, free_t = old[0, i] + sharpness * (shortfall - g), old[1, i] - sharpness * g
            u = min(max(free_u, 0.0), row.cap / cost if seen else 1.0)
            t = max(free_t, 0.0) if seen and not squared else 0.0
            bend_u = sharpness * (u == free_u)
            bend_t = 1.0 if squared else sharpness * (t == free_t)
            lagrangian += cost * (u * (shortfall - g) + (g * g / 2 if squared else (1 - t) * g))
            pull_back += cost * ((u - old[0, i]) ** 2 + (t - old[1, i]) ** 2)
        new[0, i], new[1, i] = u, t
        slopes[0, i] = -cost * y * u
        slopes[1, i] = cost * seen * ((g if squared else 1 - t) - u)
        curvature[0, i] = cost * bend_u
        curvature[1, i] = cost * seen * (bend_u + bend_t)
        curvature[2, i] = cost * seen * y * bend_u
    return exact, lagrangian, lagrangian - pull_back / (2 * sharpness)
