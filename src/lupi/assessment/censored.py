"""Scores of a risk by a horizon, on rows that were not all followed for that long."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lupi.assessment.curves import calibration_bins
from lupi.assessment.intervals import Score, score
from lupi.assessment.performance import ClassOutcomes, Outcomes
from lupi.model_selection.metrics import mean
from lupi.solvers.arrays import Floats, effective_count
from lupi.solvers.survival import censoring_weights


@dataclass(frozen=True, kw_only=True)
class CensoredOutcomes(ClassOutcomes):
    """`weight` is the `sampling` weight times the inverse probability of staying uncensored.

    That is estimated anew in each subgroup and each bin, which may have been followed for longer
    or less long than the rest. A censored row has the weight 0.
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
        return dict.fromkeys(ClassOutcomes.scores(self._unweighted(), positive), score(np.nan))

    def summary(self, positive: int | None) -> dict[str, Any]:
        events = int(np.sum(self.truth == self.event))
        return super().summary(positive) | {"events": events}

    def follow_up(self, classes: Any) -> dict[str, Any]:
        censored = int(np.sum(self.weight == 0))
        return {"horizon": self.horizon, "event": classes[self.event], "censored": censored}

    def calibration(self, k: int) -> Floats:
        """In each bin, the weighted share is the Kaplan-Meier estimate at the horizon."""
        bins = calibration_bins(self.ranks[:, k], self.sampling, effective_count(self.weight))
        parts = (self.take(np.flatnonzero(bins == each)) for each in np.unique(bins))
        return np.array([part._point(k) for part in parts if part._can_tell()]).T

    def _point(self, k: int) -> tuple[float, ...]:
        observed = self._proportion(mean(self.truth == k, self.weight))
        return mean(self.ranks[:, k], self.sampling).value, *observed.values()

    def _can_tell(self) -> bool:
        """A Kaplan-Meier curve that ends on a censored row has no value beyond that row."""
        return bool(self.weight.all() or np.any(self.duration >= self.horizon))

    def _unweighted(self) -> Self:
        return replace(self, weight=self.sampling)

    def _reweighted(self) -> Self:
        happened = self.truth == self.event
        ipcw = censoring_weights(self.duration, happened, self.horizon, self.sampling)
        return replace(self, weight=self.sampling * ipcw)
