"""What the hidden columns have to teach."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from lupi.auto.basis import KernelScores, variances
from lupi.auto.blend import Link, softmax
from lupi.auto.columns import NARROW
from lupi.auto.ridge import Ridge
from lupi.auto.rows import Mask, Rows
from lupi.auto.students import Students, View
from lupi.solvers.arrays import Floats, Matrix

_VISIBLE_SHARE = 0.3
_FEWEST_ROWS = 6


def hidden_view(rows: Rows) -> View:
    assert rows.hidden is not None
    size = min(128, 16 * rows.hidden.values.shape[1])
    is_landmark = rows.landmarks(rows.observed, size)[rows.observed]
    return View(rows.hidden.values, rows.weight[rows.observed], is_landmark, size)


def trust(log_bayes_factor: float) -> float:
    """The probability that hidden columns matter, from prior odds of 1 to 20."""
    return float(expit(log_bayes_factor - 3))


@dataclass(frozen=True)
class Teacher:
    """Two models of the label that see the hidden columns.

    The direct one is linear in them. It does not level off as a probability does, so it tells a
    student how far a row is from the boundary. The joint one has kernels on both views, and so
    keeps whatever only the visible columns know.
    """

    direct: KernelScores
    joint_hidden: KernelScores
    joint_visible: KernelScores
    link: Link | None = None

    def joint(self, rows: Rows, chosen: Mask) -> Floats:
        return self.joint_hidden(rows.hidden_of(chosen)) + self.joint_visible(rows.X[chosen])

    def targets(self, rows: Rows, train: Mask) -> Floats:
        """Scores for a least-squares student. A row without hidden values keeps its label."""
        targets, taught = rows.targets[train], train & rows.observed
        direct, joint = self.direct(rows.hidden_of(taught)), self.joint(rows, taught)
        lesson = (direct + joint) / 2
        new = ~rows.labelled[taught]
        if new.any():
            assert self.link is not None
            lesson[new] = 0.3 * direct[new] + 0.7 * softmax(self.link(joint[new]))
        targets[taught[train]] = lesson
        return targets

    def probabilities(self, rows: Rows, train: Mask) -> Floats:
        """Soft labels for trees: the teacher's, averaged with the label where there is one."""
        assert self.link is not None
        targets, taught = rows.targets[train], train & rows.observed
        targets[taught[train]] += softmax(self.link(self.joint(rows, taught)))
        return targets / targets.sum(axis=1, keepdims=True)


class Teachers:
    """Trains a `Teacher` on any subset of the rows, with penalties chosen once."""

    @staticmethod
    def can_learn(rows: Rows) -> bool:
        both = rows.labelled & rows.observed
        varied = all(len(np.unique(column[both])) > 1 for column in (rows.y, rows.fold))
        return varied and rows.count(both) >= _FEWEST_ROWS

    def __init__(self, rows: Rows, visible: View, hidden: View) -> None:
        self._rows, self._visible, self._hidden = rows, visible, hidden
        self._both = rows.labelled & rows.observed
        self._targets, self._weight = rows.targets[self._both], rows.weight[self._both]
        H, kernel = rows.hidden_of(self._both), hidden.features[self._both[rows.observed]]
        self._narrow = H.shape[1] <= NARROW
        self._scale = 1 / np.sqrt(variances(H, self._weight).sum() + 1e-12)
        self._direct = H * self._scale if self._narrow else kernel
        self._joint = np.hstack(
            [
                kernel * np.sqrt(1 - _VISIBLE_SHARE),
                visible.features[self._both] * np.sqrt(_VISIBLE_SHARE),
            ]
        )
        self._direct_penalty, direct_evidence = self._evidence(self._direct)
        self.trust = trust(direct_evidence)
        if self.trust < 0.999:
            self.trust = max(self.trust, trust(self._evidence(kernel)[1]))

    def train(self, *, calibrated: bool) -> list[Teacher]:
        """A teacher for each fold, which has not seen that fold, and last one for all rows."""
        rows, penalty = self._rows, self._evidence(self._joint)[0]
        teachers = [self._teacher(train[self._both], penalty) for train in rows.training_sets]
        if not calibrated:
            return teachers
        held_out = np.empty(rows.targets.shape)
        for train, teacher in zip(rows.training_sets[:-1], teachers, strict=False):
            held_out[self._both & ~train] = teacher.joint(rows, self._both & ~train)
        link = Link.fit(held_out[self._both], self._targets, self._weight)
        return [replace(teacher, link=link) for teacher in teachers]

    def _evidence(self, features: Matrix) -> tuple[float, float]:
        return Ridge(features, self._weight).evidence(self._targets, self._rows.n_classes - 1)

    def _teacher(self, train: Mask, joint_penalty: float) -> Teacher:
        targets, weight = self._targets[train], self._weight[train]
        coef, intercept = Ridge(self._direct[train], weight).solve(targets, self._direct_penalty)
        if self._narrow:
            direct = KernelScores(self._scale * coef, intercept, None, [], [])
        else:
            direct = self._hidden.basis.model(coef, intercept)
        coef, intercept = Ridge(self._joint[train], weight).solve(targets, joint_penalty)
        of_hidden, of_visible = np.split(coef, [self._hidden.features.shape[1]])
        return Teacher(
            direct,
            self._hidden.basis.model(of_hidden * np.sqrt(1 - _VISIBLE_SHARE), intercept),
            self._visible.basis.model(of_visible * np.sqrt(_VISIBLE_SHARE), 0 * intercept),
        )


class Imitation:
    """Predicts the hidden columns from the visible ones, and the label from both.

    The first step needs no label, so this works even if no row has both.
    """

    @staticmethod
    def can_learn(rows: Rows) -> bool:
        """Without unlabelled rows it would add nothing to the teachers."""
        enough = rows.count(rows.observed & ~rows.labelled) >= _FEWEST_ROWS
        return enough and all((train & rows.observed).any() for train in rows.training_sets)

    def __init__(self, rows: Rows, students: Students, hidden: View) -> None:
        self._rows, self._students, self._hidden = rows, students, hidden
        self._penalty, evidence = students.ridge(rows.observed).evidence(hidden.features, 1)
        self.trust = trust(evidence)

    def train(self) -> list[KernelScores]:
        """A model for each of the rows' training sets."""
        rows, models = self._rows, []
        stages = [self._second_stage(train) for train in rows.training_sets]
        penalty = stages[-1][0].evidence(rows.targets[rows.labelled], rows.n_classes - 1)[0]
        for train, (ridge, to_hidden) in zip(rows.training_sets, stages, strict=True):
            coef, intercept = ridge.solve(rows.targets[train & rows.labelled], penalty)
            direct, indirect = np.split(coef * np.sqrt(0.5), [len(to_hidden)])
            models.append(self._students.view.basis.model(direct + to_hidden @ indirect, intercept))
        return models

    def _second_stage(self, train: Mask) -> tuple[Ridge, Floats]:
        rows = self._rows
        labelled, observed = train & rows.labelled, train & rows.observed
        to_hidden, _ = self._students.ridge(observed).solve(
            self._hidden.features[observed[rows.observed]], self._penalty
        )
        features, weight = self._students.view.features[labelled], rows.weight[labelled]
        predicted = features @ to_hidden
        spread = np.sqrt(variances(predicted, weight).sum() + 1e-9)
        ridge = Ridge(np.hstack([features, predicted / spread]) * np.sqrt(0.5), weight)
        return ridge, to_hidden / spread
