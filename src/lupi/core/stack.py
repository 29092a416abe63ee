"""Small problems in one set of arrays, to be solved together."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

import numpy as np

from lupi.core.problem import Fit, Problem, ScoreFunction
from lupi.solvers.arrays import Floats, dense
from lupi.solvers.regularized import solve_each
from lupi.solvers.stacked import Stacked, StackedObjective

_MOST_PROBLEMS = 256


def runs(problems: Iterable[Problem]) -> Iterator[list[Problem]]:
    """The problems in their order: small neighbours together, and each large one alone."""
    for small, run in groupby(problems, attrgetter("is_small")):
        while some := list(islice(run, _MOST_PROBLEMS if small else 1)):
            yield some


class Stack:
    """Problems of one target in padded arrays. The penalty keeps a padded coefficient at 0."""

    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems
        self._starts: dict[float, tuple[Floats, Floats]] = {}
        sizes = np.array([len(problem.y) for problem in problems])
        present = np.arange(sizes.max()) < sizes[:, None]
        y, weight = np.ones(present.shape), np.zeros(present.shape)
        y[present] = np.concatenate([problem.y for problem in problems])
        weight[present] = np.concatenate([problem.weight for problem in problems])
        labels = (problem.hidden_labels for problem in problems)
        self._primary, self._hidden, labelled = (
            _StackedColumns(parts, weight)
            for parts in (
                [(p.primary.features, slice(len(p.y))) for p in problems],
                [p.hidden and (p.hidden.features, p.observed) for p in problems],
                [part and (part.values, part.rows) for part in labels],
            )
        )
        spaces = [space for p in problems for space in (p.primary, p.hidden) if space]
        self._as_given = all(space.features is space.X for space in spaces)
        has_hidden, values = self._hidden.weight > 0, self._primary.values
        self._stacked = Stacked(
            *(sizes, y, weight, has_hidden),
            values=np.hstack([values, self._hidden.values]) if has_hidden.any() else values,
            split=values.shape[1],
            labels=labelled.values[:, :-1] * (labelled.weight / labelled.total**0.5)[:, None],
        )
        self._centre, self._scale = problems[0].centre, problems[0].scale

    def solve(
        self, settings: StackedObjective, tol: float, max_iter: int, alone: Callable[[Problem], Fit]
    ) -> list[Fit]:
        """Start from the last solution, if possible the last with the same `hidden_alpha`.

        A problem that does not converge is solved `alone`.
        """
        start = self._starts.pop(settings.hidden_alpha, next(reversed(self._starts.values()), None))
        theta, multipliers, objectives, n_iter = solve_each(
            self._stacked, settings, tol=tol, max_iter=max_iter, start=start
        )
        self._starts[settings.hidden_alpha], split = (theta, multipliers), self._stacked.split
        theta, objectives = self._scale * theta, self._scale**2 * objectives
        f = self._primary.model(theta[:, :split], self._centre)
        g = self._hidden.model(theta[:, split:], self._centre) if theta.shape[1] > split else None
        if self._as_given and n_iter.min() >= 0:
            return [Fit(f, g, float(objectives.sum()), n_iter, converged=True)]

        def own(space: Any, every: Any, b: int) -> Any:
            return space and space.scorer(
                every.coef[b, : space.features.shape[1]], every.intercept[b]
            )

        return [
            Fit(own(p.primary, f, b), own(p.hidden, g, b), objectives[b], n_iter[b], converged=True)
            if n_iter[b] >= 0
            else alone(p)
            for b, p in enumerate(self.problems)
        ]


class _StackedColumns:
    """As `Columns`, for each problem. A part is a matrix with its rows' positions, or None."""

    def __init__(self, parts: list[Any], weight: Floats) -> None:
        width = max((part[0].shape[1] for part in parts if part), default=0)
        self.values = np.zeros((len(parts), width + 1, weight.shape[1]))
        for block, part in zip(self.values, parts, strict=True):
            if part:
                block[: part[0].shape[1], part[1]], block[-1, part[1]] = dense(part[0]).T, 1.0
        columns, present = self.values[:, :-1], self.values[:, -1]
        self.weight = weight * present
        self.total = np.maximum(self.weight.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        self.centre = np.einsum("bi,bji->bj", self.weight, columns) / self.total
        columns -= present[:, None] * self.centre[:, :, None]

    def model(self, theta: Floats, level: float) -> ScoreFunction:
        coef = theta[:, :-1]
        return ScoreFunction(coef, level + theta[:, -1] - np.einsum("bj,bj->b", self.centre, coef))
