"""From a method's name to an estimator, and from a tuned one to a model that decides."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from lupi import registry
from lupi.core.data import pick_rows
from lupi.core.task import MANY_CLASSES, check_suits, is_for_numbers
from lupi.messages import quoted, suggestion
from lupi.model_selection.cross_fitting import CrossFitted
from lupi.model_selection.splits import FOLDS
from lupi.model_selection.tuning import TUNING_FOLDS
from lupi.predictors.links import Tempered
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Indices
from lupi.workflow.cutoff import CutoffRule, achieved, point_out_misses, with_cutoff

# A class is rare below this part of an even share. So many of its rows tell if most are missed.
_RARE, _ROWS_TO_TELL, _ROWS_TO_LOOK_AT = 2 / 3, 50, 20_000


def configured(method: Any, params: dict[str, Any], task: str) -> Any:
    """A new estimator for the task, from a method's name or an estimator."""
    named = isinstance(method, str)
    estimator = registry.make_estimator(method, task) if named else clone(method)
    title = method if named else type(estimator).__name__
    own = registry.REGRESSION if is_for_numbers(estimator) else registry.CLASSIFICATION
    check_suits(title, own, task)
    known = estimator.get_params()
    for name in params:
        if name not in known:
            hint = suggestion(name, known)
            raise ValueError(
                f"{title} has no parameter {quoted(name)}.{hint} It has: {', '.join(known)}."
            )
    return estimator.set_params(**params)


def thread_limit(n_jobs: int | None) -> AbstractContextManager[Any]:
    if n_jobs is None or n_jobs < 0:
        return nullcontext()
    import lightgbm  # noqa: F401  A limit reaches only the libraries that are loaded.

    return threadpool_limits(n_jobs)


class Trained(CrossFitted):
    """The model of a table, with what its held-out rows say about deciding between classes."""

    def predictor(self) -> Predictor:
        predictor, X = super().predictor(), self.data.X
        if self.tuned.encoder is not None:
            return predictor
        return replace(predictor, n_columns=X.shape[1], names=tuple(X.columns))

    def with_rule(
        self, predictor: Predictor, rule: CutoffRule, positive: int
    ) -> tuple[Predictor, dict[str, int]]:
        """The model with the rule's cutoff, and how that did on the held-out rows."""
        folds, target = list(self._probabilities(predictor, FOLDS)), self.data.target
        rows = np.concatenate([[], *(test for test, _ in folds)]).astype(np.intp)
        chances = np.concatenate([[], *(each[:, positive] for _, each in folds)])
        happened, weight = (
            target.values[rows] == positive,
            target.score_weight(self.data.weight)[rows],
        )
        cutoff = rule.choose(happened, chances, weight)
        return with_cutoff(predictor, positive, cutoff), achieved(
            happened, chances >= cutoff, weight
        )

    def check_rare_classes(self, predictor: Predictor, positive: int | None) -> None:
        """Say so if predicting the likeliest class misses most rows of a rare one."""
        data, target = self.data, self.data.target
        counts = np.array(list(target.class_counts.values()))
        if not 0 < len(counts) <= MANY_CLASSES:
            return
        mass = (scored := target.score_weight(data.weight)) @ target.matrix
        if not len(rare := np.flatnonzero((mass < _RARE * mass.mean()) & (counts > 1))):
            return

        def missed(truth: Indices, said: Indices) -> list[tuple[int, int, int]]:
            table = [
                (k, int(np.sum(said[truth == k] == k)), int(np.sum(truth == k)))
                for k in rare.tolist()
            ]
            return sorted((r for r in table if 2 * r[1] < r[2]), key=lambda r: -r[2])

        rows = np.flatnonzero(scored)
        rows = np.random.default_rng(self.random_state).permutation(rows)[:_ROWS_TO_LOOK_AT]
        said = predictor.probabilities(pick_rows(data.X, rows)).argmax(axis=1)
        # A model that misses them in its own training rows needs no further fit to show it.
        if found := missed(target.values[rows], said):
            point_out_misses(target.classes, *found[0], "training", positive)
            return
        truth = said = np.empty(0, dtype=np.intp)
        for rows, chances in self._probabilities(predictor, TUNING_FOLDS):
            truth = np.append(truth, np.where(scored[rows] > 0, target.values[rows], -1))
            said = np.append(said, chances.argmax(axis=1))
            if np.isin(truth, rare).sum() >= _ROWS_TO_TELL:
                break
        if found := missed(truth, said):
            point_out_misses(target.classes, *found[0], "held-out", positive)

    def _probabilities(self, predictor: Predictor, folds: int) -> Iterator[tuple[Indices, Floats]]:
        """For each fold, its rows and their held-out probabilities."""
        for part, X, rows in self.held_out(folds):
            if isinstance(predictor.link, Tempered):
                part = replace(part, link=replace(predictor.link, link=part.link))
            yield rows, part.probabilities(X)
