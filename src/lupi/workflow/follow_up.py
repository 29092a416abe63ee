"""From new rows to the outcomes that a model predicts, which may be events by a horizon."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.censored import CensoredOutcomes
from lupi.assessment.performance import Outcomes
from lupi.core.censored import check_events, check_horizon, read_durations
from lupi.core.validation import as_pandas
from lupi.messages import InputError, Option
from lupi.solvers.arrays import Floats
from lupi.solvers.survival import censoring_weights
from lupi.tables.new_rows import NewRows


class Complete:
    """Each outcome is as its row says."""

    column: str | None = None  # That of the durations, if it is to be read.
    horizon: float | None = None

    def outcomes(self, new: NewRows) -> tuple[Any, Floats]:
        """The outcomes and the durations."""
        return new.y, np.zeros(len(new.rows))

    def weight(self, y: np.ndarray, duration: Floats, weight: Floats) -> Floats:
        """The weights with which rows that have an outcome are scored."""
        return weight

    def weighted(self, outcomes: Outcomes, duration: Floats) -> Outcomes:
        return outcomes


@dataclass
class Censored(Complete):
    """A row without the `event` by the `horizon` has the other class, however briefly followed."""

    classes: list[Any]
    event: Any
    given: Any
    horizon: float
    column: str | None

    def outcomes(self, new: NewRows) -> tuple[Any, Floats]:
        check_events(new.y, "the target")
        duration = read_durations(new.duration if self.column else self.given, new.y, new.rows)
        other = self.classes[1 - self.classes.index(self.event)]
        y = np.array(new.y, dtype=object)
        y[(y == self.event) & (duration > self.horizon)] = other
        y[np.isnan(duration)] = None
        if np.any(pd.notna(y) & (y != self.event) & (duration < self.horizon)):
            check_horizon(duration, self.horizon)
        return y, duration

    def weight(self, y: np.ndarray, duration: Floats, weight: Floats) -> Floats:
        return weight * censoring_weights(duration, y == self.event, self.horizon, weight)

    def weighted(self, outcomes: Outcomes, duration: Floats) -> Outcomes:
        event = self.classes.index(self.event)
        return CensoredOutcomes.of(outcomes, duration, self.horizon, event)


def follow_up_of(model: Any, duration: Any = None) -> Complete:
    """`duration` names another column than training's, or has the durations themselves."""
    if not (trained := getattr(model, "follow_up_", None)):
        if duration is not None:
            raise InputError(
                Option("duration"), " is for a model that was fitted with ", Option("horizon"), "."
            )
        return Complete()
    duration = trained["duration"] if duration is None else as_pandas(duration)
    column = duration if isinstance(duration, str) else None
    return Censored(model.classes_.tolist(), trained["event"], duration, trained["horizon"], column)
