"""Tuning one estimator by cross-validation inside its training rows."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from lupi.core.capabilities import Capabilities, default_value
from lupi.core.data import TrainingData
from lupi.core.encoding import fit_encoder
from lupi.core.parts import fit_classifier, fit_with, is_search, seeded, takes
from lupi.model_selection.metrics import AUC, NUMBERS
from lupi.model_selection.parallel import run_tasks
from lupi.model_selection.scoring import Scorer, scorer_for
from lupi.model_selection.splits import LabelledSplit, Split, labelled_splits, tuning_splits
from lupi.predictors.encoder import Encoder
from lupi.registry import is_table_method
from lupi.solvers.arrays import relative_weights

Grid = dict[str, list] | list[dict[str, list]]

TUNING_FOLDS = 3


@dataclass(frozen=True)
class Tuned:
    """A fitted estimator, what encodes its columns, and the parameters chosen for it."""

    estimator: Any
    encoder: Encoder | None
    params: dict[str, Any]
    n_left_out: int

    def transform(self, X: Any) -> Any:
        """What `estimator` predicts from."""
        return X if self.encoder is None else self.encoder(X)


def tune(
    estimator: Any,
    data: TrainingData,
    *,
    grid: Grid | None = None,
    fixed: Collection[str] = (),
    scoring: Any = None,
    positive: Any = None,
    folds: int = TUNING_FOLDS,
    encode: bool = True,
    random_state: int = 0,
    n_jobs: int | None = 1,
) -> Tuned:
    """Choose parameters by cross-validation in `data`, then fit a clone to all of `data`.

    The default grid is the estimator's own, less the parameters in `fixed` and those that were
    set away from their defaults. The default scoring is the target's. If `scoring` needs
    probabilities that the model lacks, it is tuned for AUC: `CrossFitted` adds them. Only the
    ratios of the weights matter. `n_jobs` runs the folds in parallel.
    """
    estimator = seeded(estimator, random_state)
    n_rows, can = len(data), Capabilities.of(estimator)
    data = _as_taken_by(can, data)
    encoder = None
    if encode and not (can.raw_frames or sparse.issparse(data.X)):
        # It sees no label, so the inner folds can share it.
        encoder, values = fit_encoder(data.X, None, data.schema, data.groups)
        data = data.with_features(values)

    if scoring is None:
        scoring = next(s for s in data.target.tuning_scores if Scorer(s).suits(estimator))
    scorer = scorer_for(data.target, scoring, positive)
    candidates = _candidates(estimator, can, grid, fixed)
    if len(candidates) > 1 and (splits := tuning_splits(data, folds, random_state)):
        judge = scorer if scorer.suits(estimator) else Scorer(AUC)
        tasks = [partial(_fold_scores, estimator, can, candidates, data, s, judge) for s in splits]
        params = candidates[_best(run_tasks(tasks, n_jobs, progress=False))]
    else:  # with too few rows to hold any out, the estimator keeps its own values
        params = candidates[0] if len(candidates) == 1 else {}
    estimator.set_params(**clone(params, safe=False))
    fitted = _fit(estimator, _trainable(estimator, can, data))
    return Tuned(fitted, encoder, params, n_rows - len(data))


def _trainable(estimator: Any, can: Capabilities, data: TrainingData) -> TrainingData:
    """Soft labels are made here, from just the rows and the columns that this one fit may see."""
    return data.target.trainable(data, can.soft_labels and takes(estimator, "sample_weight"))


def _fit(estimator: Any, data: TrainingData) -> Any:
    """Fit with the hidden columns and the groups, if the estimator asks for them."""
    if is_table_method(estimator):
        return estimator.fit(data, None)
    if is_search(estimator) and not (
        data.labelled.all() or isinstance(estimator.cv, LabelledSplit)
    ):
        estimator.set_params(cv=labelled_splits(data, estimator.cv, data.X, data.groups))
    offered = data.groups is None or Capabilities.of(estimator).groups
    groups: dict[str, Any] = {"groups": data.groups} if offered else {}
    fit = fit_classifier if data.target.classes is not None and data.labelled.all() else fit_with
    return fit(estimator, data.X, data.target.labels, data.weight, hidden=data.hidden, **groups)


def _as_taken_by(can: Capabilities, data: TrainingData) -> TrainingData:
    if not can.hidden:
        data = replace(data, hidden=None)
    if not (can.unlabelled or data.labelled.all()):
        data = data.take(np.flatnonzero(data.labelled))
    return replace(data, weight=relative_weights(data.weight))


def _candidates(
    estimator: Any, can: Capabilities, grid: Grid | None, fixed: Collection[str]
) -> list[dict[str, Any]]:
    if grid is None:
        grid = {name: list(values) for name, values in can.grid.items()}
        fixed = {*fixed, *_set_by_user(estimator, grid)}
    parts = grid if isinstance(grid, list) else [grid]
    free = [{name: values for name, values in part.items() if name not in fixed} for part in parts]
    # The grid's own order is kept: `fit_grid` shares work between consecutive candidates.
    return [dict(zip(part, each, strict=True)) for part in free for each in product(*part.values())]


def _set_by_user(estimator: Any, names: Collection[str]) -> list[str]:
    if not names:
        return []
    given = estimator.get_params()
    return [name for name in names if given[name] != default_value(estimator, name)]


def _fold_scores(
    estimator: Any,
    can: Capabilities,
    candidates: list[dict],
    data: TrainingData,
    split: Split,
    scorer: Scorer,
) -> np.ndarray:
    """A row for each candidate: the target's default score, which settles ties, then `scorer`."""
    settled = scorer.name == AUC or scorer.reads == NUMBERS
    scorers = [scorer] if settled else [Scorer(data.target.default_score), scorer]
    train, test = map(data.take, split)
    rows = test.X, test.target.labels, test.target.score_weight(test.weight)
    # The ends of a grid are meant to be bad. If the choice is bad too, its refit says so.
    with warnings.catch_warnings(action="ignore"):
        models = _fit_each(estimator, can, candidates, _trainable(estimator, can, train))
        return np.array([[each.measure(model, *rows) for each in scorers] for model in models])


def _best(by_fold: list[np.ndarray]) -> int:
    scores = np.array(by_fold)
    # A fold that scores no candidate, for want of the positive class, counts for nothing.
    scores = scores[~np.isnan(scores[:, :, -1]).all(axis=1)]
    totals = np.where(np.isnan(scores), -np.inf, scores).sum(axis=0)
    # Rounding errors must not settle ties, in whatever units the score is.
    size = np.abs(totals.max(axis=0))
    totals /= np.where(np.isfinite(size) & (size > 0), size, 1)
    return int(np.lexsort(-totals.round(12).T)[0])


def _fit_each(
    estimator: Any, can: Capabilities, candidates: list[dict], data: TrainingData
) -> Iterable[Any]:
    if can.fit_grid and is_table_method(estimator):
        return can.fit_grid(data, None, None, candidates)
    if can.fit_grid and (data.weight == 1).all():  # It takes no weights.
        return can.fit_grid(data.X, data.target.labels, data.hidden, candidates)
    return (
        _fit(clone(estimator).set_params(**clone(params, safe=False)), data)
        for params in candidates
    )
