"""The members of the average, and the weight that each has before held-out rows are consulted.

Every student appears twice, with the same settings: once on the labels, and once on a teacher's
soft targets. So what the second gains over the first comes from the hidden columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lupi.auto.basis import KernelScores, scores_of_each, weighted_sum
from lupi.auto.linear import LINEAR_NAMES, fit_linear
from lupi.auto.rows import FoldedRows, SoftTargets
from lupi.auto.students import KernelStudents, hidden_view
from lupi.auto.teachers import Teachers, TeacherTrainer
from lupi.auto.trees import BoostedTrees, TreeStudents
from lupi.auto.two_stage import TwoStageStudent
from lupi.solvers.arrays import Floats

# The kernel models have some hundreds of coefficients, which this many rows settle.
_KERNEL_ROWS = 10_000
# The trees and the linear student choose their size on held-out rows, and so need this many.
_MANY_ROWS = 300
# Each class has trees of its own, which need this many rows to find it.
_ROWS_PER_CLASS = 30
# Their weights, where the kernel members have 1 between them.
_LINEAR, _TREES = 0.25, 0.4
# The selective kernel's share of each pair of kernel students.
_SELECTIVE_SHARE = 0.6
# Below this probability that the hidden columns bear on the label, they are left out.
_LEAST_PROBABILITY = 0.2
# The odds of a teacher's students against the plain ones: with labelled rows alone, and what is
# added as the share of unlabelled rows goes to 1. Past _FEW_LABELS they fall as a power.
_TEACHER_ODDS, _UNLABELLED_ODDS = 2, 6
_FEW_LABELS, _DECAY = 100, 1.5
# The two-stage student's most: of the teacher's weight, and of the whole if there is no teacher.
_TWO_STAGE_SHARE, _TWO_STAGE_ALONE = 0.15, 0.5
_TWO_STAGE = "predicted hidden columns"


@dataclass(frozen=True)
class Member:
    """One student on one kind of target."""

    name: str
    uses_hidden: bool
    prior: float
    held_out: Floats  # each validation row's scores from a model that did not train on its fold
    final: list[Any]  # the models whose mean predicts new rows
    without_fold: Callable[[int], Any] | None = None  # trains one more such model


class _Student(NamedTuple):
    name: str
    prior: float
    models: list[KernelScores]  # one for each training set


def kernel_members(everyone: FoldedRows) -> tuple[list[Member], Teachers | None]:
    """Members whose priors sum to 1, and the teachers if the hidden columns bear on the label."""
    rows = everyone.thinned(_KERNEL_ROWS)
    students = KernelStudents(rows)
    hidden, teachers = _hidden_kernel_students(rows, students)
    plain = _kernel_pair(students, _from_labels(rows), 1 - sum(each.prior for each in hidden))
    members = [_member(everyone, each, uses_hidden=False) for each in plain]
    return members + [_member(everyone, each, uses_hidden=True) for each in hidden], teachers


def large_members(
    rows: FoldedRows, teachers: Teachers | None, hidden_share: float, seed: int
) -> list[Member]:
    """The linear student and the trees, on each side that has the rows for them."""
    members, trees = [], TreeStudents(rows, seed)
    if rows.count(rows.labelled) >= _MANY_ROWS:
        members += _large_pair(rows, trees, _from_labels(rows), False, 1 - hidden_share)
    if teachers and rows.count(rows.has_target) >= _MANY_ROWS:
        # Where one fold is enough, its teacher has rows enough to serve the final students too.
        means = list(teachers.means(rows))
        means = means[:1] * 2 if rows.n_held_out == 1 else means
        targets_by_fold = rows.targets_by_fold(rows.has_target, means, rows.weight)
        members += _large_pair(rows, trees, targets_by_fold, True, hidden_share)
    return members


def _from_labels(rows: FoldedRows) -> list[SoftTargets]:
    return rows.targets_by_fold(
        rows.labelled, [rows.targets] * len(rows.training_sets), rows.label_weight
    )


def _hidden_kernel_students(
    rows: FoldedRows, students: KernelStudents
) -> tuple[list[_Student], Teachers | None]:
    if not rows.observed.any():
        return [], None
    hidden = hidden_view(rows)
    if not TeacherTrainer.can_learn(rows):
        two_stage = (
            TwoStageStudent(rows, students, hidden) if TwoStageStudent.can_learn(rows) else None
        )
        if two_stage is None or two_stage.probability < _LEAST_PROBABILITY:
            return [], None
        return [
            _Student(_TWO_STAGE, two_stage.probability * _TWO_STAGE_ALONE, two_stage.train())
        ], None
    trainer = TeacherTrainer(rows, students, hidden)
    if trainer.probability < _LEAST_PROBABILITY:
        return [], None

    teachers, strength = trainer.train(
        calibrated=rows.unlabelled_share > 0 or rows.count(rows.has_target) >= _MANY_ROWS
    )
    # A teacher trades variance for bias, and more labels leave less variance to trade.
    odds = strength * (_TEACHER_ODDS + _UNLABELLED_ODDS * rows.unlabelled_share)
    odds *= min(1, _FEW_LABELS / rows.count(rows.labelled)) ** _DECAY
    share = trainer.probability * odds / (1 + odds)
    members = []
    if TwoStageStudent.can_learn(rows):
        models = TwoStageStudent(rows, students, hidden).train()
        members.append(
            _Student(
                _TWO_STAGE, share * _TWO_STAGE_SHARE * rows.unlabelled_share / strength, models
            )
        )
        share -= members[0].prior
    return _distilled_pair(rows, students, teachers, share) + members, teachers


def _distilled_pair(
    rows: FoldedRows, students: KernelStudents, teachers: Teachers, prior: float
) -> list[_Student]:
    """The kernel students of a teacher, corrected as far as the rows are labelled ones.

    A student of a few rows shrinks what it learns, and the teacher has shrunk it once already. So
    what the teacher knows from X goes to the student as it is, and what the student then leaves
    of the labels is fitted again. With many unlabelled rows it shrinks little, and needs neither.
    """
    labelled_share = 1 - rows.unlabelled_share
    given = teachers.visible(labelled_share)
    known = scores_of_each(given, rows.X)
    rest = list(teachers.scores(rows) - known)
    pair = _kernel_pair(students, rows.targets_by_fold(rows.has_target, rest, rows.weight), prior)
    fitted = scores_of_each(pair[0].models, rows.X[rows.labelled]) + known[:, rows.labelled]
    corrections = students.of_residuals(rows.labelled, list(fitted), rows.label_weight)
    for student in pair:
        student.models[:] = [
            weighted_sum([(model, 1.0), (part, 1.0), (correction, labelled_share)])
            for model, part, correction in zip(student.models, given, corrections, strict=True)
        ]
    return pair


def _kernel_pair(
    students: KernelStudents, targets_by_fold: list[SoftTargets], prior: float
) -> list[_Student]:
    # The selective kernel is made from the targets, so its own evidence would flatter it.
    penalty = students.penalty(targets_by_fold)
    even = [students.even(soft, penalty) for soft in targets_by_fold]
    selective = [students.selective(soft, penalty) for soft in targets_by_fold]
    return [
        _Student("kernel", prior * (1 - _SELECTIVE_SHARE), even),
        _Student("selective kernel", prior * _SELECTIVE_SHARE, selective),
    ]


def _large_pair(
    rows: FoldedRows,
    students: TreeStudents,
    targets_by_fold: list[SoftTargets],
    hidden: bool,
    prior: float,
) -> list[Member]:
    name = LINEAR_NAMES[rows.target.task]
    linear = _Student(name, prior * _LINEAR, fit_linear(rows, targets_by_fold))
    members = [_member(rows, linear, uses_hidden=hidden)]
    if rows.count(targets_by_fold[-1].train) < _ROWS_PER_CLASS * rows.targets.shape[1]:
        return members
    # The folds' trees are averaged. A refit on all the rows would cost more and do no better.
    trees = [students.boost(soft, fold) for fold, soft in enumerate(targets_by_fold[:-1])]
    held_out = np.empty(rows.targets.shape)
    for soft, model in zip(targets_by_fold, trees, strict=False):
        held_out[soft.held_out] = model.held_out

    def without_fold(fold: int) -> BoostedTrees:
        (usable, _, targets, weight), own = targets_by_fold[-1], rows.fold == fold
        return students.boost(SoftTargets(usable & ~own, usable & own, targets, weight), fold)

    return [
        *members,
        Member("trees", hidden, prior * _TREES, held_out[rows.validation], trees, without_fold),
    ]


def _member(rows: FoldedRows, student: _Student, *, uses_hidden: bool) -> Member:
    scores = np.empty(rows.targets.shape)
    for fold, model in enumerate(student.models[:-1]):
        chosen = rows.labelled & (rows.fold == fold)
        scores[chosen] = model(rows.X[chosen])
    final = student.models[-1:]
    return Member(student.name, uses_hidden, student.prior, scores[rows.validation], final)
