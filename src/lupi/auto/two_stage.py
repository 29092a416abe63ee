"""A way of using hidden columns that needs no teacher."""

import numpy as np

from lupi.auto.basis import KernelScores, variances
from lupi.auto.ridge import Ridge, posterior_probability
from lupi.auto.rows import FEWEST_ROWS, FoldedRows, Mask
from lupi.auto.students import KernelStudents, View
from lupi.solvers.arrays import Floats


class TwoStageStudent:
    """Predicts the hidden columns from the visible ones, and the label from both.

    The first step needs no label, so this works even if no row has both.
    """

    @staticmethod
    def can_learn(rows: FoldedRows) -> bool:
        """Without unlabelled rows it would add nothing to the teachers."""
        enough = rows.count(rows.observed & ~rows.labelled) >= FEWEST_ROWS
        return enough and all((train & rows.observed).any() for train in rows.training_sets)

    def __init__(self, rows: FoldedRows, students: KernelStudents, hidden: View) -> None:
        self._rows, self._students, self._hidden = rows, students, hidden
        self._penalty, evidence = students.ridge(rows.observed, rows.weight).evidence(
            hidden.features, 1
        )
        self.probability = posterior_probability(evidence)

    def train(self) -> list[KernelScores]:
        """A model for each of the rows' training sets."""
        rows, models = self._rows, []
        stages = [self._second_stage(train) for train in rows.training_sets]
        penalty = stages[-1][0].evidence(rows.targets[rows.labelled], rows.n_free)[0]
        for train, (ridge, to_hidden) in zip(rows.training_sets, stages, strict=True):
            coef, intercept = ridge.solve(rows.targets[train & rows.labelled], penalty)
            direct, indirect = np.split(coef * np.sqrt(0.5), [len(to_hidden)])
            models.append(self._students.view.basis.model(direct + to_hidden @ indirect, intercept))
        return models

    def _second_stage(self, train: Mask) -> tuple[Ridge, Floats]:
        rows = self._rows
        labelled, observed = train & rows.labelled, train & rows.observed
        to_hidden, _ = self._students.ridge(observed, rows.weight).solve(
            self._hidden.features[observed[rows.observed]], self._penalty
        )
        features, weight = self._students.view.features[labelled], rows.label_weight[labelled]
        predicted = features @ to_hidden
        spread = np.sqrt(variances(predicted, weight).sum() + 1e-9)
        ridge = Ridge(np.hstack([features, predicted / spread]) * np.sqrt(0.5), weight)
        return ridge, to_hidden / spread
