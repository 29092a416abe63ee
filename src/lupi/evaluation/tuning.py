"""Tuning one estimator by cross-validation inside its training rows."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV

from lupi.core.encoding import FrameEncoder
from lupi.evaluation import estimators
from lupi.evaluation.dataset import Dataset
from lupi.evaluation.scoring import Scorer, auc, make_scorer
from lupi.evaluation.splits import Split, tuning_splits

Grid = dict[str, list] | list[dict[str, list]]

TUNING_FOLDS = 3


@dataclass(frozen=True)
class Tuned:
    """A fitted estimator, what encodes its columns, and the parameters chosen for it."""

    estimator: Any
    encoder: FrameEncoder | None
    params: dict[str, Any]
    n_left_out: int

    def transform(self, X: Any) -> Any:
        """What `estimator` predicts from."""
        return X if self.encoder is None else self.encoder.transform(X)


def tune(
    estimator: Any,
    data: Dataset,
    *,
    grid: Grid | None = None,
    fixed: Collection[str] = (),
    scoring: Any = None,
    positive: Any = None,
    folds: int = TUNING_FOLDS,
    encode: bool = True,
    random_state: int = 0,
) -> Tuned:
    """Choose parameters by cross-validation in `data`, then fit a clone to all of `data`.

    The default grid is the estimator's own, less the parameters in `fixed` and those that were
    set away from their defaults. The default scoring is log loss, or accuracy for a model without
    probabilities. If `scoring` needs probabilities that the model lacks, it is tuned for AUC and
    comes back inside a CalibratedClassifierCV.
    """
    estimator = estimators.seeded(estimator, random_state)
    n_rows = len(data)
    data = _as_taken_by(estimator, data)
    encoder = None
    if encode and not (estimators.takes_raw_columns(estimator) or sparse.issparse(data.X)):
        # It sees no label, so the inner folds can share it.
        encoder = FrameEncoder()
        data = replace(data, X=encoder.fit_transform(data.X))

    if scoring is None:
        scoring = "neg_log_loss" if hasattr(estimator, "predict_proba") else "accuracy"
    scorer = make_scorer(scoring, positive)
    calibrate = not scorer.suits(estimator)
    candidates = _candidates(estimator, grid, fixed)
    splits = tuning_splits(data, folds, random_state) if calibrate or len(candidates) > 1 else []

    if splits and len(candidates) > 1:
        judge = make_scorer("roc_auc") if calibrate else scorer
        params = _best(estimator, candidates, data, splits, judge)
    else:  # with too few rows to hold any out, the estimator keeps its own values
        params = candidates[0] if len(candidates) == 1 else {}
    estimator.set_params(**clone(params, safe=False))
    if calibrate:
        estimator = CalibratedClassifierCV(estimator, cv=splits or folds, ensemble=True)
    return Tuned(estimators.fit(estimator, data), encoder, params, n_rows - len(data))


def _as_taken_by(estimator: Any, data: Dataset) -> Dataset:
    if not estimators.uses_hidden(estimator):
        data = replace(data, hidden=None)
    if estimators.takes_unlabelled(estimator) or data.labelled.all():
        return data
    return data.take(np.flatnonzero(data.labelled))


def _candidates(estimator: Any, grid: Grid | None, fixed: Collection[str]) -> list[dict[str, Any]]:
    if grid is None:
        grid = estimators.tuning_grid(estimator)
        fixed = {*fixed, *_set_by_user(estimator, grid)}
    parts = grid if isinstance(grid, list) else [grid]
    free = [{name: values for name, values in part.items() if name not in fixed} for part in parts]
    # The grid's own order is kept: `_fit_grid` shares work between consecutive candidates.
    return [dict(zip(part, each, strict=True)) for part in free for each in product(*part.values())]


def _set_by_user(estimator: Any, names: Collection[str]) -> list[str]:
    if not names:
        return []
    given, default = estimator.get_params(), estimators.default_parameters(estimator)
    return [name for name in names if name in default and given[name] != default[name]]


def _best(
    estimator: Any, candidates: list[dict], data: Dataset, splits: list[Split], scorer: Scorer
) -> dict[str, Any]:
    # Scores that count rows tie often on small folds. AUC settles those ties.
    measures = [auc] if scorer.measure is auc else [auc, scorer.measure]
    totals = np.zeros((len(candidates), len(measures)))
    with warnings.catch_warnings():
        # The ends of a grid are meant to be bad. If the choice is bad too, its refit says so.
        warnings.simplefilter("ignore")
        for train, test in splits:
            held_out = data.take(test)
            scores = np.array(
                [
                    [measure(model, held_out.X, held_out.y) for measure in measures]
                    for model in _fit_each(estimator, candidates, data.take(train))
                ]
            )
            if not np.isnan(scores).all(axis=0).any():
                totals += np.where(np.isnan(scores), -np.inf, scores)
    return candidates[np.lexsort(-totals.round(12).T)[0]]


def _fit_each(estimator: Any, candidates: list[dict], data: Dataset) -> Iterable[Any]:
    if hasattr(estimator, "_fit_grid"):
        return estimator._fit_grid(data.X, data.y, data.hidden, candidates)
    return (
        estimators.fit(clone(estimator).set_params(**clone(params, safe=False)), data)
        for params in candidates
    )
