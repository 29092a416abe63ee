"""The base of the methods that are binary at heart and give a linear or kernel score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lupi.core.base import HiddenClassifier
from lupi.core.data import TrainingData
from lupi.core.problem import Problem
from lupi.core.scores import Decomposition, ScoreEstimator
from lupi.messages import HiddenInformationWarning, warn
from lupi.predictors.links import BinaryScores, binary_tasks
from lupi.solvers.arrays import Indices


@dataclass(kw_only=True, eq=False, repr=False)
class BinaryScoreClassifier(HiddenClassifier, ScoreEstimator):
    """Splits the classes into binary problems and joins their scores.

    A subclass writes `_solve`.
    """

    multi_class: str = "ovo"

    # Whether the secondary model is a classifier, which is undefined on the rows of one class.
    _secondary_classifies = True

    def _offers(self, method: str) -> bool:
        return method == "decision_function" or getattr(self, "loss", None) == "logistic"

    def _link(self) -> BinaryScores:
        return BinaryScores(len(self.classes_), self.multi_class, self._offers("predict_proba"))

    def _rows(self, data: TrainingData) -> list[Indices]:
        tasks = binary_tasks(len(self.classes_), self.multi_class)
        everything, y = np.arange(len(data)), data.target.values
        return [
            everything
            if negative is None or len(tasks) == 1
            else ((y == negative) | (y == positive)).nonzero()[0]
            for negative, positive in tasks
        ]

    def _problems(self, parts: Decomposition) -> Iterator[Problem]:
        """The problems one at a time, so that only one copy of a pair's rows is ever held."""
        data, problem, without = parts.data, None, 0
        tasks = binary_tasks(len(self.classes_), self.multi_class)
        for rows, (_, positive) in zip(parts.rows, tasks, strict=True):
            is_positive = data.target.values[rows] == positive
            y = np.where(is_positive, 1.0, -1.0)
            if problem is None or len(rows) < len(data):
                problem = parts.problem_on(rows, y)
            else:
                problem = replace(problem, y=y, cache={})
            usable = problem.hidden is not None
            if usable and self._has_secondary and self._secondary_classifies:
                count = int(np.count_nonzero(is_positive[problem.observed]))
                usable = 0 < count < len(problem.observed)
            without += bool(
                (parts.hidden and not usable) or (parts.hidden_labels and not problem.hidden_labels)
            )
            unusable = problem.hidden and not usable
            yield replace(problem, hidden=None, observed=rows[:0]) if unusable else problem
        if without:
            warn(
                HiddenInformationWarning(
                    f"In {without} of {len(parts.rows)} binary problems the rows with hidden "
                    "information hold only one class, or there is no such row. There the terms "
                    "that need them are left out."
                )
            )
