"""The part of the SVM+ objective that depends on the scores."""

from dataclasses import dataclass

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.intercept import hinge_midpoint
from lupi.solvers.svm_plus_loops import Rows, lift, newton_rows
from lupi.solvers.terms import Terms


@dataclass(frozen=True)
class SlackLoss:
    """The cost of the correcting function g and of any ordinary slack, as a `Loss`.

    Scores that break a hard constraint are valued as if g were raised until none is broken.
    """

    rows: Rows
    squared: bool
    quadratic = False

    @classmethod
    def of(
        cls, y: Floats, cost: Floats, observed: Indices, slack_penalty: float | None, squared: bool
    ) -> "SlackLoss":
        seen, cap = np.zeros(len(y)), np.full(len(y), np.inf)
        seen[observed] = 1.0
        if slack_penalty is not None:
            cap[observed] = slack_penalty * cost[observed]
        return cls(Rows(y, cost, cap, seen), squared)

    def first_multipliers(self) -> Floats:
        return np.full((2, len(self.rows.y)), 0.5) * self.rows.observed * [[1], [not self.squared]]

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        out = np.empty_like(scores), np.empty((3, scores.shape[1])), np.empty_like(scores)
        values = newton_rows(self.rows, self.squared, scores, multipliers, sharpness, *out)
        return Terms(*values, *out)

    def settle(self, scores: Floats) -> tuple[Floats, float]:
        """Shifts of (b, c) to feasibility and to the middle of the best values, and the gain."""
        rows = self.rows
        along = np.array([np.ones(len(rows.y)), rows.observed])
        shift = np.array([0.0, lift(rows, self.squared, scores, 0.0, 0.0)])
        # The objective is strictly convex in c for the squared hinge, and in b if a row lacks g.
        directions = [(1.0, 0.0)] if not self.squared or rows.observed.all() else []
        if not self.squared and rows.observed.any():
            directions += [(1.0, 1.0), (-1.0, 1.0)]
        for b, c in directions:
            shift += self._middle(scores + shift[:, None] * along, b, c) * np.array([b, c])
        moved, multipliers = scores + shift[:, None] * along, np.zeros_like(scores)
        shift[1] += lift(rows, self.squared, moved, 0.0, 0.0)
        return shift, self(scores, multipliers, 1.0).exact - self(moved, multipliers, 1.0).exact

    def _middle(self, scores: Floats, b: float, c: float) -> float:
        """The middle of the best steps along (b, c), where the objective is a sum of hinges."""
        y, cost, cap, seen = self.rows
        # No multiplier of a hard constraint comes near this, so it stands in for infinity.
        barrier = 4 * (cost @ (1 + np.abs(scores[1])))
        rate = y * b + seen * c
        moves = rate != 0
        weight = (np.where(seen, np.minimum(cap, barrier), cost) * np.abs(rate))[moves]
        short = (1 - y * scores[0] - scores[1])[moves] / np.abs(rate[moves])
        sign = np.sign(rate[moves])
        if c:
            lowest = scores[1, seen > 0].min()
            sign, short = np.append(sign, [-1, 1]), np.append(short, [lowest, -lowest])
            weight = np.append(weight, [cost @ seen, barrier])
        return hinge_midpoint(sign, short, weight)
