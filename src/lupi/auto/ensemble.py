"""Fits every way of learning, and averages them by how they do on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from lupi.auto.basis import KernelScores, weighted_sum
from lupi.auto.blend import Link, fit_weights, log_loss, softmax
from lupi.auto.rows import Mask, Rows
from lupi.auto.students import Students
from lupi.auto.teachers import Imitation, Teacher, Teachers, hidden_view
from lupi.auto.trees import Trees, boost
from lupi.solvers.arrays import Floats, Matrix

# The kernel models have some hundreds of coefficients, which this many rows settle.
_KERNEL_ROWS = 20_000
_TREE_ROWS = 300
_TREE_SHARE = 0.3
_LEAST_TRUST = 0.1

Model = TypeVar("Model", KernelScores, Trees)


@dataclass(frozen=True)
class Ensemble:
    """The fitted average: logits are `kernel(X)` plus the weighted trees."""

    kernel: KernelScores
    trees: list[Trees]
    tree_weights: list[float]

    def probabilities(self, X: Matrix) -> Floats:
        logits = self.kernel(X)
        for trees, weight in zip(self.trees, self.tree_weights, strict=True):
            logits += weight * trees(X)
        return softmax(logits)


@dataclass(frozen=True)
class _Way(Generic[Model]):
    name: str
    uses_hidden: bool
    prior: float
    models: list[Model]  # one for each training set of the rows


def fit_ensemble(rows: Rows, seed: int) -> tuple[Ensemble, list[dict[str, object]]]:
    """The model, and a record of each way that went into it."""
    with_trees = rows.count(rows.labelled) >= _TREE_ROWS
    kernel_ways, teachers, trust = _kernel_ways(rows.thinned(_KERNEL_ROWS), with_trees)
    tree_ways = _tree_ways(rows, teachers, trust, seed) if with_trees else []
    ways = [*kernel_ways, *tree_ways]
    targets, weight = rows.targets[rows.labelled], rows.weight[rows.labelled]
    prior = np.array([way.prior for way in ways])

    held_out = np.array([_held_out(rows, way.models) for way in ways])
    n_kernel = len(kernel_ways)
    expected = np.average(held_out[:n_kernel], axis=0, weights=prior[:n_kernel])
    link = Link.fit(expected, targets, weight)
    held_out[:n_kernel] = link(held_out[:n_kernel])
    weights, offset = fit_weights(held_out, targets, weight, prior / prior.sum())

    scores = weighted_sum([way.models[-1] for way in kernel_ways], weights[:n_kernel])
    kernel = scores.mapped(link.matrix, weights[:n_kernel].sum() * link.shift + offset)
    # The folds' trees are averaged. A refit on all rows would cost more and do no better.
    bagged = [
        (trees, float(share / rows.n_folds))
        for way, share in zip(tree_ways, weights[n_kernel:], strict=True)
        for trees in way.models
        if share
    ]
    records = [
        {
            "way": way.name,
            "uses_hidden": way.uses_hidden,
            "rows": int(np.sum(rows.labelled | (rows.observed & way.uses_hidden))),
            "weight": float(share),
            "log_loss": float(log_loss(softmax(logits), targets, weight) / weight.sum()),
        }
        for way, share, logits in zip(ways, weights / weights.sum(), held_out, strict=True)
    ]
    return Ensemble(kernel, [pair[0] for pair in bagged], [pair[1] for pair in bagged]), records


def _kernel_ways(
    rows: Rows, with_trees: bool
) -> tuple[list[_Way[KernelScores]], list[Teacher], float]:
    """The kernel models, then the teachers (if any were trusted) and the trust in them."""
    students = Students(rows)
    ways, teachers, trust = [], [], 0.0
    if rows.hidden is not None:
        hidden = hidden_view(rows)
        pool = rows.count(rows.observed & ~rows.labelled) / rows.count(rows.observed)
        share = 0.7 + 0.2 * pool
        school = Teachers(rows, students.view, hidden) if Teachers.can_learn(rows) else None
        if school is not None and school.trust >= _LEAST_TRUST:
            teachers, trust = school.train(calibrated=with_trees or pool > 0), school.trust
            sets = [train & (rows.labelled | rows.observed) for train in rows.training_sets]
            lessons = [t.targets(rows, train) for t, train in zip(teachers, sets, strict=True)]
            even, selective = _both_students(students, sets, lessons)
            ways += [
                _Way("distilled kernel", True, trust * share * (0.33 - 0.1 * pool), even),
                _Way(
                    "distilled selective kernel",
                    True,
                    trust * share * (0.67 - 0.1 * pool),
                    selective,
                ),
            ]
        if Imitation.can_learn(rows) and (teachers or school is None):
            imitation = Imitation(rows, students, hidden)
            prior = trust * share * 0.2 * pool if teachers else imitation.trust / 2
            if imitation.trust >= _LEAST_TRUST:
                ways.append(_Way("predicted hidden columns", True, prior, imitation.train()))

    sets = [train & rows.labelled for train in rows.training_sets]
    even, selective = _both_students(students, sets, [rows.targets[train] for train in sets])
    rest = 1 - sum(way.prior for way in ways)
    plain = [
        _Way("kernel", False, 0.4 * rest, even),
        _Way("selective kernel", False, 0.6 * rest, selective),
    ]
    return plain + ways, teachers, trust


def _both_students(
    students: Students, sets: list[Mask], targets: list[Floats]
) -> tuple[list[KernelScores], list[KernelScores]]:
    # The selective kernel is made from the targets, so its own evidence would flatter it.
    penalty, _ = students.ridge(sets[-1]).evidence(targets[-1], targets[-1].shape[1] - 1)
    lessons = list(zip(sets, targets, strict=True))
    return (
        [students.even(*lesson, penalty) for lesson in lessons],
        [students.selective(*lesson, penalty) for lesson in lessons],
    )


def _tree_ways(rows: Rows, teachers: list[Teacher], trust: float, seed: int) -> list[_Way[Trees]]:
    plain, distilled = [], []
    for fold, train in enumerate(rows.training_sets[:-1]):
        watched, labelled = rows.labelled & ~train, rows.labelled & train
        plain.append(boost(rows, labelled, rows.targets[labelled], watched, seed + fold))
        if teachers:
            taught = train & (rows.labelled | rows.observed)
            targets = teachers[fold].probabilities(rows, taught)
            distilled.append(boost(rows, taught, targets, watched, seed + fold))
    odds = _TREE_SHARE / (1 - _TREE_SHARE)
    ways = [_Way("trees", False, odds * (1 - 0.7 * trust), plain)]
    return (
        [*ways, _Way("distilled trees", True, odds * 0.7 * trust, distilled)] if teachers else ways
    )


def _held_out(rows: Rows, models: Sequence[Callable[[Matrix], Floats]]) -> Floats:
    """Each labelled row's scores from the model that did not train on its fold."""
    scores = np.empty(rows.targets.shape)
    for fold in range(rows.n_folds):
        chosen = rows.labelled & (rows.fold == fold)
        scores[chosen] = models[fold](rows.X[chosen])
    return scores[rows.labelled]
