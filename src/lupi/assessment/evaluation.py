"""The figures of an evaluation: overall, for each subgroup and for each class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.cohort import Cohort
from lupi.assessment.drift import Drift
from lupi.assessment.intervals import Score, score
from lupi.assessment.performance import Outcomes


@dataclass(frozen=True, eq=False)
class Performance:
    """The fields of `Evaluation`, which documents them. `each_class` asks for `by_class`."""

    task: str
    scores: dict[str, Score]
    by: dict[str, dict[str, dict[str, Any]]]
    each_class: bool
    classes: list[Any] | None
    positive: Any
    confusion: pd.DataFrame | None
    outcomes: Outcomes
    source: str | None
    target: str | None
    groups: int | None
    cutoff: float | None
    aim: dict[str, Any] | None
    level: float | None
    drift: list[Drift] | None
    has_profile: bool
    cross_validation: dict[str, Any] | None = None
    cohort: Cohort | None = None  # The rows that were cross-validated.

    @cached_property
    def by_class(self) -> dict[str, dict[str, Any]]:
        return self.outcomes.by_class(self.classes) if self.each_class else {}

    @property
    def weighted(self) -> bool:
        return bool(np.ptp(self.outcomes.weight))

    @property
    def follow_up(self) -> dict[str, Any] | None:
        return self.outcomes.follow_up(self.classes)

    @property
    def rows(self) -> int:
        return len(self.outcomes.truth)


def negated(found: Score) -> Score:
    return score(-found["value"], -found["high"], -found["low"])
