"""The losses of a row, alone or joined by the loss inequality term."""

import copy
import math

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit
from lupi.solvers.softplus import softplus_parts
from lupi.solvers.terms import Terms

SQUARED, HINGE, SQUARED_HINGE, LOGISTIC, HUBER = range(5)
KINDS = {
    "squared": SQUARED,
    "hinge": HINGE,
    "squared_hinge": SQUARED_HINGE,
    "logistic": LOGISTIC,
    "huber": HUBER,
}


class MarginLoss:
    """The sum of weight x (A + hidden_weight B + coupling [B - A]+), A = L(y, f) and B = L(y, g).

    Only the rows `observed` have the terms in B. With a coupling above 1 they have coupling x A
    in place of A, which is the convex part of their objective. `margin` replaces the 1 in the
    primary hinge loss. y is +1 or -1, or any number for the squared loss and for Huber's, which
    is squared up to a residual of 1.
    """

    def __init__(
        self,
        loss: str,
        y: Floats,
        weight: Floats,
        observed: Indices | None = None,
        hidden_weight: float = 0.0,
        coupling: float = 0.0,
        margin: Floats | None = None,
    ) -> None:
        self.kind, self.y, self.weight = KINDS[loss], y, weight
        self.has_hidden = np.zeros(len(y), dtype=np.bool_)
        self.n_scores = 1
        if observed is not None and len(observed):
            self.has_hidden[observed] = True
            self.n_scores = 2
        self.hidden_weight = float(hidden_weight)
        self.coupling = float(coupling) if self.n_scores == 2 else 0.0
        self.margin = np.ones(len(y)) if margin is None else margin

    @property
    def quadratic(self) -> bool:
        return self.kind == SQUARED and not self.coupling

    def with_coupling(self, coupling: float) -> "MarginLoss":
        other = copy.copy(self)
        other.coupling = coupling
        return other

    def first_multipliers(self) -> Floats:
        if self.kind == HINGE:
            return np.zeros((self.n_scores, len(self.y)))
        return np.full((1 if self.coupling else 0, len(self.y)), 0.5)

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        rows = self.y, self.weight, self.has_hidden, self.hidden_weight, self.coupling
        curvature = np.empty((2 * self.n_scores - 1, len(self.y)))
        out = np.empty_like(scores), curvature, np.empty_like(multipliers)
        if self.kind == HINGE:
            values = hinge_rows(self.margin, *rows, scores, multipliers, sharpness, *out)
        else:
            small = tail = scores
            if self.kind == LOGISTIC:
                small, tail = np.empty_like(scores), np.empty_like(scores)
                softplus_parts(scores.ravel(), small.ravel(), tail.ravel())
            values = smooth_rows(
                self.kind, small, tail, *rows, scores, multipliers, sharpness, *out
            )
        return Terms(*values, *out)


@njit()
def _row_loss(
    kind: int, y: float, score: float, small: float, tail: float
) -> tuple[float, float, float]:
    """The loss, and its first two derivatives in the score.

    The logistic loss reads small = exp(-|score|) and tail = log(1 + small), which cannot overflow.
    """
    if kind == LOGISTIC:
        share = 1.0 / (1.0 + small)
        slope = -y * share * max(small, 1.0 * (y * score < 0))
        return max(-y * score, 0.0) + tail, slope, small * share * share
    residual = y - score
    if kind == HUBER and abs(residual) > 1:
        return 2.0 * abs(residual) - 1.0, -math.copysign(2.0, residual), 0.0
    if kind in (HINGE, SQUARED_HINGE) and y * residual <= 0:
        return 0.0, 0.0, 0.0
    if kind == HINGE:
        return y * residual, -y, 0.0
    return residual * residual, -2.0 * residual, 2.0


@njit()
def losses_and_slopes(kind: int, y: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Each row's loss, and its derivative in the score."""
    losses, slopes = np.empty(len(y)), np.empty(len(y))
    for i in range(len(y)):
        small = math.exp(-abs(scores[i]))
        losses[i], slopes[i], _ = _row_loss(kind, y[i], scores[i], small, math.log1p(small))
    return losses, slopes


@njit(fastmath={"reassoc", "contract", "nsz"})
def smooth_rows(
    kind: int,
    small: Floats,
    tail: Floats,
    y: Floats,
    weight: Floats,
    has_hidden: np.ndarray,
    eta: float,
    k: float,
    scores: Floats,
    old: Floats,
    sharpness: float,
    slopes: Floats,
    curvature: Floats,
    new: Floats,
) -> tuple[float, float, float]:
    """[B - A]+ is the maximum of a (B - A) over the multiplier a in [0, 1]."""
    exact = slack = pull_back = 0.0
    own = max(1.0, k)
    for i in range(len(y)):
        s = weight[i]
        A, dA, ddA = _row_loss(kind, y[i], scores[0, i], small[0, i], tail[0, i])
        B = dB = ddB = on_B = a = bend = 0.0
        on_A = 1.0
        if has_hidden[i]:
            B, dB, ddB = _row_loss(kind, y[i], scores[1, i], small[1, i], tail[1, i])
            if k > 0:
                free = old[0, i] + sharpness * (B - A)
                a = min(max(free, 0.0), 1.0)
                # At the start every row is on its kink. A sharp one would spoil the first step.
                bend = k * sharpness * ((a == free) & ((A != B) | (sharpness <= 1)))
                slack += s * k * (max(B - A, 0.0) - a * (B - A))
                pull_back += s * k * (a - old[0, i]) ** 2
            on_A, on_B = own - k * a, eta + k * a
        exact += s * (on_A * A + on_B * B)
        slopes[0, i] = s * on_A * dA
        curvature[0, i] = s * (on_A * ddA + bend * dA * dA)
        if len(scores) == 2:
            slopes[1, i] = s * on_B * dB
            curvature[1, i] = s * (on_B * ddB + bend * dB * dB)
            curvature[2, i] = -s * bend * dA * dB
        if k > 0:
            new[0, i] = a
    return exact + slack, exact, exact - pull_back / (2 * sharpness)


@njit()
def hinge_rows(
    margin: Floats,
    y: Floats,
    weight: Floats,
    has_hidden: np.ndarray,
    eta: float,
    k: float,
    scores: Floats,
    old: Floats,
    sharpness: float,
    slopes: Floats,
    curvature: Floats,
    new: Floats,
) -> tuple[float, float, float]:
    """A row's terms are the maximum of u (margin - y f) + t (1 - y g) over a polygon of (u, t).

    The polygon is 0 <= u <= own, 0 <= t <= eta + k and u + t <= own + eta.
    """
    exact = lagrangian = pull_back = 0.0
    for i in range(len(y)):
        s = weight[i]
        own = max(1.0, k) if has_hidden[i] else 1.0
        short = margin[i] - y[i] * scores[0, i]
        free_u = old[0, i] + sharpness * short
        u = min(max(free_u, 0.0), own)
        bend_u = 1.0 * (u == free_u)
        A = max(short, 0.0)
        t = bend_t = cross = 0.0
        if has_hidden[i]:
            hidden_short = 1.0 - y[i] * scores[1, i]
            free_t = old[1, i] + sharpness * hidden_short
            t = min(max(free_t, 0.0), eta + k)
            bend_t = 1.0 * (t == free_t)
            if u + t > own + eta:
                along = 0.5 * (free_u - free_t + own + eta)
                u = min(max(along, own - k), own)
                t = own + eta - u
                bend_u = bend_t = cross = 0.5 * (u == along)
            B = max(hidden_short, 0.0)
            exact += s * (eta * B + k * max(B - A, 0.0))
            lagrangian += s * t * hidden_short
            pull_back += s * (t - old[1, i]) ** 2
        exact += s * own * A
        lagrangian += s * u * short
        pull_back += s * (u - old[0, i]) ** 2
        new[0, i], slopes[0, i], curvature[0, i] = u, -s * y[i] * u, s * sharpness * bend_u
        if len(scores) == 2:
            new[1, i], slopes[1, i], curvature[1, i] = t, -s * y[i] * t, s * sharpness * bend_t
            curvature[2, i] = -s * sharpness * cross
    return exact, lagrangian, lagrangian - pull_back / (2 * sharpness)
