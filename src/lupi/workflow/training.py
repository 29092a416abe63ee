"""From a tuned estimator to one predictor of a raw table, with what held-out rows add to it.

A classifier always gets probabilities, and a regressor the errors that its intervals need.
"""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from threadpoolctl import threadpool_limits

from lupi import registry
from lupi.core.data import TrainingData, pick_rows
from lupi.core.parts import predictor_of
from lupi.core.task import MANY_CLASSES
from lupi.messages import InputError, Option, closest, quoted
from lupi.model_selection.calibration import fit_temperature
from lupi.model_selection.splits import FOLDS, tuning_splits
from lupi.model_selection.tuning import TUNING_FOLDS, Tuned, tune
from lupi.predictors.links import Identity, Tempered, for_each_class
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Indices
from lupi.workflow.cutoff import CutoffRule, achieved, point_out_misses, with_cutoff

_MOST_RESIDUALS = 9_999
# A class is rare below this part of an even share. So many of its rows tell if most are missed.
_RARE, _ROWS_TO_TELL, _ROWS_TO_LOOK_AT = 2 / 3, 50, 20_000


def is_for_numbers(method: Any) -> bool:
    """Whether this is a regressor. A method's name says nothing of the task."""
    return hasattr(method, "__sklearn_tags__") and is_regressor(method)


def configured(method: Any, params: dict[str, Any], task: str) -> Any:
    """A new estimator for the task, from a method's name or an estimator."""
    named = isinstance(method, str)
    estimator = registry.make_estimator(method, task) if named else clone(method)
    title = method if named else type(estimator).__name__
    if is_for_numbers(estimator) != (task == registry.REGRESSION):
        own, other = ("numbers", "classes") if is_for_numbers(estimator) else ("classes", "numbers")
        raise InputError(
            f"{title} predicts {own}, but the target is read as {other}. Choose another ",
            *("estimator, or pass ", Option("task"), "."),
        )
    known = estimator.get_params()
    for name in params:
        if name not in known:
            hint = f" Did you mean {near!r}?" if (near := closest(name, known)) else ""
            raise ValueError(
                f"{title} has no parameter {quoted(name)}.{hint} It has: {', '.join(known)}."
            )
    return estimator.set_params(**params)


def thread_limit(n_jobs: int | None) -> AbstractContextManager[Any]:
    if n_jobs is None or n_jobs < 0:
        return nullcontext()
    import lightgbm  # noqa: F401  A limit reaches only the libraries that are loaded.

    return threadpool_limits(n_jobs)


@dataclass(frozen=True)
class Trained:
    """A tuned estimator and the rows that it was fitted on."""

    tuned: Tuned
    data: TrainingData
    random_state: int

    def predictor(self) -> Predictor:
        predictor = self._with_encoder(self.tuned)
        if isinstance(predictor.link, Identity):
            has_residuals = predictor.link.residuals is not None
            return predictor if has_residuals else replace(predictor, link=self._with_residuals())
        if predictor.link.has_probabilities:
            return predictor
        return replace(predictor, link=Tempered(predictor.link, self._temperature(predictor)))

    def with_rule(
        self, predictor: Predictor, rule: CutoffRule, positive: int
    ) -> tuple[Predictor, dict[str, int]]:
        """The model with the rule's cutoff, and how that did on the held-out rows."""
        folds = list(self._held_out_probabilities(predictor, FOLDS))
        happened = np.concatenate([[], *(truth for truth, _ in folds)]) == positive
        probabilities = np.concatenate([[], *(each[:, positive] for _, each in folds)])
        cutoff = rule.choose(happened, probabilities)
        return with_cutoff(predictor, positive, cutoff), achieved(happened, probabilities >= cutoff)

    def check_rare_classes(self, predictor: Predictor, positive: int | None) -> None:
        """Say so if predicting the likeliest class misses most rows of a rare one."""
        data, classes = self.data, self.data.target.classes
        rows = np.flatnonzero(data.labelled)
        counts = np.bincount(data.target.values[rows], minlength=len(classes))
        rare = np.flatnonzero((counts < _RARE * counts.mean()) & (counts > 1))
        if not len(rare) or len(classes) > MANY_CLASSES:
            return

        def missed(truth: Indices, said: Indices) -> list[tuple[int, int, int]]:
            table = [
                (k, int(np.sum(said[truth == k] == k)), int(np.sum(truth == k)))
                for k in rare.tolist()
            ]
            return sorted((r for r in table if 2 * r[1] < r[2]), key=lambda r: -r[2])

        rows = np.random.default_rng(self.random_state).permutation(rows)[:_ROWS_TO_LOOK_AT]
        said = predictor.probabilities(pick_rows(data.X, rows)).argmax(axis=1)
        # A model that misses them in its own training rows needs no further fit to show it.
        if found := missed(data.target.values[rows], said):
            point_out_misses(classes, *found[0], "training", positive)
            return
        truth = said = np.empty(0, dtype=np.intp)
        for labels, probabilities in self._held_out_probabilities(predictor, TUNING_FOLDS):
            truth, said = np.append(truth, labels), np.append(said, probabilities.argmax(axis=1))
            if np.isin(truth, rare).sum() >= _ROWS_TO_TELL:
                break
        if found := missed(truth, said):
            point_out_misses(classes, *found[0], "held-out", positive)

    def _with_residuals(self) -> Identity:
        errors = [truth - part.predict(X) for part, X, truth in self._held_out(self.data, FOLDS)]
        residuals = np.sort(np.abs(np.concatenate([[], *errors])))
        if len(residuals) > _MOST_RESIDUALS:
            ranks = np.arange(1, _MOST_RESIDUALS + 1) * (len(residuals) + 1) / (_MOST_RESIDUALS + 1)
            residuals = residuals[np.ceil(ranks).astype(np.intp) - 1]
        return Identity(residuals)

    def _temperature(self, predictor: Predictor) -> float:
        data = self.data.take(np.flatnonzero(self.data.labelled))
        folds = [
            (part.decision(X), truth)
            for part, X, truth in self._held_out(data, TUNING_FOLDS, every_class=True)
        ] or [(predictor.decision(data.X), data.target.values)]  # Too few rows to hold any out.
        scores, truth = map(np.concatenate, zip(*folds, strict=True))
        return fit_temperature(for_each_class(scores), np.eye(len(data.target.classes))[truth])

    def _held_out_probabilities(
        self, predictor: Predictor, folds: int
    ) -> Iterator[tuple[Indices, Floats]]:
        for part, X, truth in self._held_out(self.data, folds):
            if isinstance(predictor.link, Tempered):
                part = replace(part, link=replace(predictor.link, link=part.link))
            yield truth, part.probabilities(X)

    def _held_out(
        self, data: TrainingData, folds: int, every_class: bool = False
    ) -> Iterator[tuple[Predictor, Any, np.ndarray]]:
        """For each fold: the model of the other rows, and the fold's columns and outcomes."""
        for train, test in tuning_splits(data, folds, self.random_state):
            if not every_class or data.target.matrix[train].any(axis=0).all():
                with warnings.catch_warnings(
                    action="ignore"
                ):  # The fit on all rows has given them.
                    part = tune(clone(self.tuned.estimator), data.take(train), grid={})
                yield self._with_encoder(part), pick_rows(data.X, test), data.target.values[test]

    def _with_encoder(self, tuned: Tuned) -> Predictor:
        predictor = predictor_of(tuned.estimator, self.data.target.classes)
        if tuned.encoder is not None:
            return predictor.after(tuned.encoder)
        return replace(predictor, n_columns=self.data.X.shape[1], names=tuple(self.data.X.columns))
