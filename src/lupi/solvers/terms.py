"""What the Newton solver needs to know about the part of an objective that depends on scores."""

from dataclasses import dataclass
from typing import Protocol

from lupi.solvers.arrays import Floats
from lupi.solvers.design import Design


class SharedCurvature(Protocol):
    """Curvature that ties rows together, and so does not fit in the rows' own."""

    def gram(self, design: Design, sample_size: float) -> Floats:
        """Its Hessian in the leading coefficients. About `sample_size` rows may stand for all."""

    def times(self, change: Floats) -> Floats:
        """Its Hessian in the primary scores, times a change of those scores."""


@dataclass(slots=True)
class Terms:
    """The loss at given scores. Everything includes the sample weights, except the multipliers.

    A loss with kinks is the maximum over multipliers u of a smooth Lagrangian. Subtracting
    |u - u_old|^2 / (2 sharpness) before maximizing rounds the kinks off.
    """

    exact: float  # The loss itself.
    lagrangian: float  # The Lagrangian at the new multipliers: at most `exact`.
    smoothed: float  # The rounded-off loss, which the next two differentiate.
    slopes: Floats
    curvature: Floats
    multipliers: Floats  # The maximizers. Empty for a smooth loss.
    shared: SharedCurvature | None = None

    def shift(self, value: float) -> None:
        """Add the value of a smooth term."""
        self.exact += value
        self.lagrangian += value
        self.smoothed += value


class Loss(Protocol):
    """A function of the scores of a `Design`."""

    @property
    def quadratic(self) -> bool:
        """Whether one exact Newton step solves it."""

    def first_multipliers(self) -> Floats: ...

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms: ...
