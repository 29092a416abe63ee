"""Scores of a risk by a horizon, on rows that were not all followed for that long."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lupi.assessment.intervals import Score, score
from lupi.assessment.performance import ClassOutcomes, Outcomes
from lupi.solvers.arrays import Floats
from lupi.solvers.survival import censoring_weights


@dataclass(frozen=True, kw_only=True)
class CensoredOutcomes(ClassOutcomes):
    """`weight` is the `sampling` weight times the inverse probability of staying uncensored.

    That is estimated anew in each subgroup and each bin, which may have been followed for longer
    or less long than the rest. A censored row has the weight 0. A weighted share is then the
    Kaplan-Meier estimate at the horizon.
    """

    duration: Floats
    sampling: Floats
    horizon: float
    event: int

    @classmethod
    def of(cls, outcomes: Outcomes, duration: Floats, horizon: float, event: int) -> Self:
        own: Any = {"duration": duration, "horizon": horizon, "event": event}
        return cls(**vars(outcomes), **own, sampling=outcomes.weight)._reweighted()

    def take(self, rows: np.ndarray) -> Self:
        return super().take(rows)._reweighted()

    def scores(self, positive: int | None) -> dict[str, Score]:
        if self._can_tell():
            return super().scores(positive)
        return dict.fromkeys(replace(self, weight=self.sampling)._scores(positive), score(np.nan))

    def summary(self, positive: int | None) -> dict[str, Any]:
        events = int(np.sum(self.truth == self.event))
        return super().summary(positive) | {"events": events}

    def follow_up(self, classes: Any) -> dict[str, Any]:
        censored = int(np.sum(self.weight == 0))
        return {"horizon": self.horizon, "event": classes[self.event], "censored": censored}

    @property
    def _population(self) -> Floats:
        return self.sampling

    def _can_tell(self) -> bool:
        """A Kaplan-Meier curve that ends on a censored row has no value beyond that row."""
        return bool(self.weight.all() or np.any(self.duration >= self.horizon))

    def _reweighted(self) -> Self:
        happened = self.truth == self.event
        ipcw = censoring_weights(self.duration, happened, self.horizon, self.sampling)
        return replace(self, weight=self.sampling * ipcw)
