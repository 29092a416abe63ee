"""What the hidden columns have to teach."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lupi.auto.basis import NARROW, KernelScores, scores_of_each, variances, weighted_sum
from lupi.auto.ridge import Ridge, posterior_probability
from lupi.auto.rows import FEWEST_ROWS, FoldedRows, Mask
from lupi.auto.students import KernelStudents, View
from lupi.model_selection.calibration import AffineCalibration
from lupi.predictors.links import softmax
from lupi.solvers.arrays import Floats, Matrix

# The visible columns' share of the joint model's kernel.
_VISIBLE_SHARE = 0.3
# The joint model's share of the teacher: with labelled rows alone, and what is added as the share
# of unlabelled rows goes to 1.
_JOINT_SHARE, _MORE_IF_UNLABELLED = 0.5, 0.1
# If X surely adds nothing to the hidden columns, the teacher's strength is 1 plus this.
_IF_SUFFICIENT = 3
# The teacher's share of a labelled row's soft target, beside the label.
_IMITATION = 0.5


@dataclass(frozen=True)
class TwoViews:
    """For each training set, a function of the hidden columns plus one of the visible ones."""

    hidden: Sequence[KernelScores]
    visible: Sequence[KernelScores]

    def __call__(self, rows: FoldedRows, chosen: Mask) -> Floats:
        of_hidden = scores_of_each(self.hidden, rows.hidden_of(chosen))
        return of_hidden + scores_of_each(self.visible, rows.X[chosen])


@dataclass(frozen=True)
class Teachers:
    """For each training set, the average of two models of the label that see the hidden columns.

    The direct one is linear in them, and leaves to the visible columns only its residuals. It does
    not level off as a probability does, so it tells a student how far a row is from the boundary.
    The joint one has a kernel on each view, fitted together.
    """

    direct: TwoViews
    joint: TwoViews
    direct_share: float
    calibration: AffineCalibration | None = None  # of the joint model, if it gives probabilities

    def visible(self, factor: float) -> list[KernelScores]:
        """A multiple of the part of `scores` that is a function of the visible columns."""
        shares = factor * self.direct_share, factor * (1 - self.direct_share)
        pairs = zip(self.direct.visible, self.joint.visible, strict=True)
        return [weighted_sum(list(zip(pair, shares, strict=True))) for pair in pairs]

    def scores(self, rows: FoldedRows) -> Floats:
        """Soft targets for a least-squares student. A row without hidden values keeps its label."""
        direct, joint = self.direct(rows, rows.observed), self.joint(rows, rows.observed)
        new = ~rows.labelled[rows.observed]
        if self.calibration is not None and new.any():
            joint[:, new] = [softmax(self.calibration(each[new])) for each in joint]
        return _in_place_of_labels(rows, joint + self.direct_share * (direct - joint))

    def means(self, rows: FoldedRows) -> Floats:
        """Soft targets that are probabilities or numbers, mixed with the label if there is one."""
        if self.calibration is None:
            targets = self.scores(rows)
        else:
            logits = map(self.calibration, self.joint(rows, rows.observed))
            targets = _in_place_of_labels(rows, np.array([softmax(each) for each in logits]))
        targets[:, rows.labelled] += (1 - _IMITATION) * (rows.targets - targets)[:, rows.labelled]
        return targets


def _in_place_of_labels(rows: FoldedRows, of_observed: Floats) -> Floats:
    targets = np.tile(rows.targets, (len(of_observed), 1, 1))
    targets[:, rows.observed] = of_observed
    return targets


class TeacherTrainer:
    """Trains `Teachers`, with penalties chosen once."""

    @staticmethod
    def can_learn(rows: FoldedRows) -> bool:
        both = rows.labelled & rows.observed
        varied = all(len(np.unique(column[both])) > 1 for column in (rows.target.values, rows.fold))
        judged = bool((both & rows.validation).any())
        return varied and judged and rows.count(both) >= FEWEST_ROWS

    def __init__(self, rows: FoldedRows, students: KernelStudents, hidden: View) -> None:
        self._rows, self._students, self._hidden = rows, students, hidden
        self._both = rows.labelled & rows.observed
        self._targets, self._weight = rows.targets[self._both], rows.weight[self._both]
        H, kernel = rows.hidden_of(self._both), hidden.features[self._both[rows.observed]]
        self._narrow = H.shape[1] <= NARROW
        self._scale = 1 / np.sqrt(variances(H, self._weight).sum() + 1e-12)
        self._direct = H * self._scale if self._narrow else kernel
        self._joint = np.hstack(
            [
                kernel * np.sqrt(1 - _VISIBLE_SHARE),
                students.view.features[self._both] * np.sqrt(_VISIBLE_SHARE),
            ]
        )
        self._direct_penalty, direct_evidence = self._evidence(self._direct)
        self._kernel_evidence = self._evidence(kernel)[1]
        self._joint_penalty, self._joint_evidence = self._evidence(self._joint)
        # Hidden columns may bear on the label only once the visible ones are allowed for.
        added = (
            self._joint_evidence
            - students.ridge(self._both, rows.weight).evidence(self._targets, rows.n_free)[1]
        )
        self.probability = posterior_probability(max(direct_evidence, self._kernel_evidence, added))

    def train(self, *, calibrated: bool) -> tuple[Teachers, float]:
        """A teacher for each of the rows' training sets, and their strength, which is at least 1.

        If X adds nothing to the hidden columns, the direct model is unbiased as well as steady.
        The strength then raises its share of the teacher, and the teacher's share of the whole.
        """
        rows = self._rows
        strength = 1 + _IF_SUFFICIENT * posterior_probability(
            self._kernel_evidence - self._joint_evidence
        )
        share = 1 - (_JOINT_SHARE + _MORE_IF_UNLABELLED * rows.unlabelled_share) / strength
        joint = [self._fit_joint(train[self._both]) for train in rows.training_sets]
        teachers = Teachers(self._fit_direct(), TwoViews(*zip(*joint, strict=True)), share)
        if not (calibrated and rows.target.link.has_probabilities):
            return teachers, strength
        checked = self._both & rows.validation
        held_out = teachers.joint(rows, checked)[rows.fold[checked], np.arange(checked.sum())]
        calibration = AffineCalibration.fit(held_out, rows.targets[checked], rows.weight[checked])
        return replace(teachers, calibration=calibration), strength

    def _evidence(self, features: Matrix) -> tuple[float, float]:
        return Ridge(features, self._weight).evidence(self._targets, self._rows.n_free)

    def _fit_direct(self) -> TwoViews:
        rows, models, fitted = self._rows, [], []
        for train in (each[self._both] for each in rows.training_sets):
            ridge = Ridge(self._direct[train], self._weight[train])
            coef, intercept = ridge.solve(self._targets[train], self._direct_penalty)
            fitted.append(self._direct @ coef + intercept)
            if self._narrow:
                models.append(KernelScores(self._scale * coef, intercept))
            else:
                models.append(self._hidden.basis.model(coef, intercept))
        # An indicator's residuals are mostly noise, which unlabelled rows would teach faithfully.
        share = 1 - rows.unlabelled_share * rows.target.link.has_probabilities
        of_residuals = self._students.of_residuals(self._both, fitted, rows.weight)
        return TwoViews(models, [weighted_sum([(visible, share)]) for visible in of_residuals])

    def _fit_joint(self, train: Mask) -> tuple[KernelScores, KernelScores]:
        ridge = Ridge(self._joint[train], self._weight[train])
        coef, intercept = ridge.solve(self._targets[train], self._joint_penalty)
        of_hidden, of_visible = np.split(coef, [self._hidden.features.shape[1]])
        return (
            self._hidden.basis.model(of_hidden * np.sqrt(1 - _VISIBLE_SHARE), intercept),
            self._students.view.basis.model(of_visible * np.sqrt(_VISIBLE_SHARE), 0 * intercept),
        )
