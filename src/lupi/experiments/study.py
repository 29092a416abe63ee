"""What the two protocols on tables share: their data, their penalties and their splits' record."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.runner import Run
from lupi.core.data import TrainingData
from lupi.messages import note
from lupi.model_selection.splits import units_of
from lupi.tables.training import TrainingTable

INNER_FOLDS = 5
# SVM+ as published (no slack penalty) often collapses to w = 0, which would be too easy to beat.
SVM_PLUS_GRID: dict[str, list] = {"hidden_alpha": [10.0, 0.1], "slack_penalty": [1.5, None]}


@dataclass(frozen=True)
class Study:
    """Labelled rows for a protocol, and whether they are those of the paper."""

    data: TrainingData
    original: bool = False
    standardize: bool = True

    @classmethod
    def of_table(cls, table: TrainingTable) -> "Study":
        """A user's table in place of the corpus."""
        data = table.data
        if unlabelled := int((~data.labelled).sum()):
            note(f"Left out {unlabelled:,} row(s) without a label.")
        return cls(data.take(np.flatnonzero(data.labelled)))

    @property
    def groups(self) -> np.ndarray:
        """Each row's group, numbered from 0. Without groups, each row is its own."""
        return np.unique(units_of(self.data), return_inverse=True)[1]

    def __str__(self) -> str:
        data = self.data
        groups = "" if data.groups is None else f" in {self.groups.max() + 1:,} groups"
        return (
            f"{len(data):,} rows{groups}, {len(data.target.classes)} classes, "
            f"{data.X.shape[1]:,} visible and {data.hidden.shape[1]:,} hidden columns"
        )

    def penalties(self, *, baseline: bool = False) -> list[float]:
        """The ridge penalties that every method tries. A baseline also tries those in between.

        They grow with the number of columns, as the squared length of a row does. They run from
        strong to weak, the direction in which warm starts help.
        """
        steps = np.arange(2, -2.5, -0.5 if baseline else -1)
        return (self.data.X.shape[1] * 0.3 * 5.0**steps).tolist()


def split_records(run: Run, about: list[dict[str, Any]], score: str) -> pd.DataFrame:
    """A row for each split and arm: `about` that split, the percentage and the tuned values."""
    return pd.DataFrame(
        facts | {"method": arm, score: 100 * value, "parameters": json.dumps(parameters)}
        for arm, scores in run.scores.items()
        for facts, value, parameters in zip(about, scores, run.params[arm], strict=True)
    )
