"""The ways of learning, and the weight that each has before held-out rows are consulted.

Every student appears twice, with the same settings: once on the labels, and once on a teacher's
lessons. So what the second gains over the first comes from the hidden columns.
"""

from dataclasses import dataclass
from typing import Any

from lupi.auto.imitation import Imitation
from lupi.auto.logistic import fit_logistic
from lupi.auto.rows import Lesson, Rows
from lupi.auto.students import Students, hidden_view
from lupi.auto.teachers import Teacher, Teachers
from lupi.auto.trees import boost

# Trees and logistic regression choose their size on held-out rows, and so need this many.
_MANY_ROWS = 300
# Their weights, where the kernel ways have 1 between them.
_LOGISTIC, _TREES = 0.25, 0.4
_SELECTIVE_SHARE = 0.6
_LEAST_TRUST = 0.2
_IMITATION = "predicted hidden columns"


@dataclass(frozen=True)
class Way:
    """One student on one kind of target."""

    name: str
    uses_hidden: bool
    prior: float
    by_fold: list[Any]  # for each fold, a model that has not seen it
    final: list[Any]  # the models whose mean predicts new rows


def kernel_ways(rows: Rows) -> tuple[list[Way], list[Teacher]]:
    """Ways whose priors sum to 1, and the teachers if any were trusted."""
    students = Students(rows)
    hidden, teachers = _hidden_kernel_ways(rows, students)
    rest = 1 - sum(way.prior for way in hidden)
    return _kernel_pair(students, _from_labels(rows), False, rest) + hidden, teachers


def large_ways(rows: Rows, teachers: list[Teacher], hidden_share: float, seed: int) -> list[Way]:
    """Logistic regression and trees, on each side that has the rows for them."""
    ways = []
    if rows.count(rows.labelled) >= _MANY_ROWS:
        ways += _large_pair(rows, _from_labels(rows), False, 1 - hidden_share, seed)
    if teachers and rows.count(rows.teachable) >= _MANY_ROWS:
        lessons = rows.lessons(rows.teachable, [each.probabilities(rows) for each in teachers])
        ways += _large_pair(rows, lessons, True, hidden_share, seed)
    return ways


def _from_labels(rows: Rows) -> list[Lesson]:
    return rows.lessons(rows.labelled, [rows.targets] * len(rows.training_sets))


def _hidden_kernel_ways(rows: Rows, students: Students) -> tuple[list[Way], list[Teacher]]:
    if not rows.observed.any():
        return [], []
    hidden = hidden_view(rows)
    if not Teachers.can_learn(rows):
        imitation = Imitation(rows, students, hidden) if Imitation.can_learn(rows) else None
        if imitation is None or imitation.trust < _LEAST_TRUST:
            return [], []
        return [_way(_IMITATION, True, imitation.trust / 2, imitation.train())], []
    school = Teachers(rows, students.view, hidden)
    if school.trust < _LEAST_TRUST:
        return [], []

    teachers, votes = school.train(
        calibrated=rows.pool > 0 or rows.count(rows.teachable) >= _MANY_ROWS
    )
    # A teacher trades variance for bias, and more labels leave less variance to trade.
    odds = votes * (2 + 6 * rows.pool) * min(1, 100 / rows.count(rows.labelled)) ** 1.5
    share = school.trust * odds / (1 + odds)
    ways = []
    if Imitation.can_learn(rows):
        models = Imitation(rows, students, hidden).train()
        ways.append(_way(_IMITATION, True, share * 0.15 * rows.pool / votes, models))
        share -= ways[0].prior
    lessons = rows.lessons(rows.teachable, [teacher.scores(rows) for teacher in teachers])
    return _kernel_pair(students, lessons, True, share) + ways, teachers


def _kernel_pair(
    students: Students, lessons: list[Lesson], hidden: bool, prior: float
) -> list[Way]:
    # The selective kernel is made from the targets, so its own evidence would flatter it.
    penalty = students.penalty(lessons)
    even = [students.even(lesson, penalty) for lesson in lessons]
    selective = [students.selective(lesson, penalty) for lesson in lessons]
    return [
        _way("kernel", hidden, prior * (1 - _SELECTIVE_SHARE), even),
        _way("selective kernel", hidden, prior * _SELECTIVE_SHARE, selective),
    ]


def _large_pair(
    rows: Rows, lessons: list[Lesson], hidden: bool, prior: float, seed: int
) -> list[Way]:
    # The folds' trees are averaged. A refit on all the rows would cost more and do no better.
    trees = [boost(rows, lesson, seed + fold) for fold, lesson in enumerate(lessons[:-1])]
    return [
        _way("logistic", hidden, prior * _LOGISTIC, fit_logistic(rows, lessons)),
        Way("trees", hidden, prior * _TREES, trees, trees),
    ]


def _way(name: str, hidden: bool, prior: float, models: list[Any]) -> Way:
    return Way(name, hidden, prior, models[:-1], models[-1:])
