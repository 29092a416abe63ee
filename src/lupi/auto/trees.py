"""LightGBM students, on labels or on a teacher's probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from lupi.auto.blend import softmax
from lupi.auto.rows import Mask, Rows
from lupi.solvers.arrays import Floats, Matrix

_ROUNDS = 600
_PATIENCE = 12
# Below this many rows, threads cost more than they save.
_THREADED = 20_000
P: dict = {}


@dataclass(frozen=True)
class Trees:
    """Boosted trees, in LightGBM's text format. With two classes they score the second."""

    text: str
    start: Floats

    def __call__(self, X: Matrix) -> Floats:
        import lightgbm

        booster = lightgbm.Booster(model_str=self.text)
        raw = booster.predict(_for_lightgbm(X), raw_score=True, num_threads=_threads(X))
        return _logits(np.asarray(raw), self.start)


def boost(rows: Rows, train: Mask, targets: Floats, watched: Mask, seed: int) -> Trees:
    """Fit the `train` rows' soft labels, until the log loss of the `watched` rows stops falling."""
    import lightgbm

    weight = rows.weight[train]
    start = np.log(weight @ targets + 0.5)
    watched_targets, watched_weight = rows.targets[watched], rows.weight[watched]

    def derivatives(raw: Floats, _: Any) -> tuple[Floats, Floats]:
        proba = _probabilities(raw, start)
        if proba.ndim == 1:
            return weight * (proba - targets[:, 1]), weight * proba * (1 - proba)
        return weight[:, None] * (proba - targets), weight[:, None] * proba * (1 - proba)

    def log_loss(raw: Floats, _: Any) -> tuple[str, float, bool]:
        proba = _probabilities(raw, start)
        if proba.ndim == 1:
            right = np.abs(proba - watched_targets[:, 0])
        else:
            right = np.einsum("ik,ik->i", proba, watched_targets)
        return "log_loss", float(-watched_weight @ np.log(right + 1e-15)), False

    X = rows.X[train]
    parameters = _parameters(rows.count(train), rows.n_classes, _threads(X), seed)
    data = lightgbm.Dataset(_for_lightgbm(X), rows.y[train].clip(0))
    booster = lightgbm.train(
        {**parameters, "objective": derivatives},
        data,
        _ROUNDS,
        valid_sets=[data.create_valid(_for_lightgbm(rows.X[watched]), rows.y[watched])],
        feval=log_loss,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        keep_training_booster=True,
    )
    # What follows the trees is a record of the settings, the number of threads among them.
    text, end, _ = booster.model_to_string().partition("end of trees\n")
    return Trees(text + end, start)


def _parameters(count: float, n_classes: int, threads: int, seed: int) -> dict[str, Any]:
    return {
        "num_class": 1 if n_classes == 2 else n_classes,
        "learning_rate": 0.1,
        "num_leaves": int(np.clip(np.sqrt(count) / 3, 6, 63)),
        "min_data_in_leaf": 10,
        "lambda_l2": 3.0,
        "feature_fraction_bynode": 0.5,
        "max_bin": 127,
        "metric": "none",
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads,
        "seed": seed,
        "verbosity": -1,
    } | P


def _probabilities(raw: Floats, start: Floats) -> Floats:
    return expit(raw + (start[1] - start[0])) if raw.ndim == 1 else softmax(raw + start)


def _logits(raw: Floats, start: Floats) -> Floats:
    return start + (raw[:, None] * [-0.5, 0.5] if raw.ndim == 1 else raw)


def _threads(X: Matrix) -> int:
    """0 leaves the number to OpenMP."""
    return 0 if X.shape[0] >= _THREADED else 1


def _for_lightgbm(X: Matrix) -> Matrix:
    return sparse.csr_matrix(X) if sparse.issparse(X) else X
