"""LightGBM students, on labels or on a teacher's soft targets."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from lupi.auto.rows import FoldedRows, Mask, SoftTargets
from lupi.predictors.trees import Trees, from_lightgbm
from lupi.solvers.arrays import Floats, Matrix

_SETTINGS = {
    "min_data_in_leaf": 10,
    "lambda_l2": 3.0,
    "feature_fraction_bynode": 0.5,
    "bin_construct_sample_cnt": 20_000,
    "data_random_seed": 0,
    "metric": "none",
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
# Many rows can bear longer steps, which keeps the time in proportion: between these bounds, the
# learning rate grows as the cube root of the rows. It sums to at most _MOST_TOTAL_RATE.
_RATES, _ROWS_AT_LEAST_RATE, _MOST_TOTAL_RATE = (0.1, 0.2), 7000, 50
# Soft targets have no noise, so the rate grows too as this power of the rows for each label.
_SOFT_POWER, _MOST_RATE = 1 / 3, 0.4
# Past this many unlabelled rows for each label, the folds' trees share them out.
_UNLABELLED_PER_LABEL = 20
# Up to this many cells, dense histograms are quicker, at a byte for each.
_DENSE_CELLS = 10**8
# Between these bounds, the number of leaves grows as the square root of the rows.
_LEAVES, _LEAVES_PER_ROOT = (6, 63), 1 / 3
# A tree is offered this many columns, or this share of them if that is more.
_COLUMNS, _LEAST_COLUMN_SHARE = 40, 0.1
# Boosting stops after this many rounds without progress.
_PATIENCE = 10
# The least fall in the mean held-out loss, in nats, that counts as progress.
_PROGRESS = 1e-4
# Nor is less than this many nats over all the labelled rows, for each free target: on a teacher's
# soft targets the loss goes on falling, long after it is below the teacher's own error.
_NATS = 0.2
# Between these bounds, the number of bins is the square root of the rows.
_BINS = 31, 127
# Below this many rows, threads cost more than they save.
_THREADED = 20_000


@dataclass(frozen=True)
class BoostedTrees:
    """Scores that start from constants. `held_out` holds them for the rows that stopped it."""

    start: Floats
    trees: Trees | None
    held_out: Floats


class TreeStudents:
    """Boosts on any subset of the rows. The columns are binned once for all of them."""

    def __init__(self, rows: FoldedRows, seed: int) -> None:
        self._rows, self._seed = rows, seed

    def boost(self, soft: SoftTargets, fold: int) -> BoostedTrees:
        """Add trees until the held-out loss stops falling."""
        rows = self._rows
        share = _UNLABELLED_PER_LABEL * rows.count(rows.labelled) / rows.weight.sum()
        own = (rows.key + fold / rows.n_folds) % 1 < max(share, 1 / rows.n_folds)
        soft = soft._replace(train=soft.train & (rows.labelled | own))
        return _boost(rows, self._binned, soft, self._seed + fold)

    @cached_property
    def _binned(self) -> Any:
        import lightgbm

        X = self._rows.X
        X = sparse.csr_matrix(X) if sparse.issparse(X) else X
        return lightgbm.Dataset(X, params=_settings(self._rows)).construct()


def _boost(rows: FoldedRows, binned: Any, soft: SoftTargets, seed: int) -> BoostedTrees:
    import lightgbm

    train, held_out, *_ = soft
    targets, weight = soft.targets[train], soft.weight[train]
    held_targets = soft.targets[held_out]
    held_weight = soft.weight[held_out] / soft.weight[held_out].sum()
    likelihood = rows.likelihood
    start = likelihood.constant(targets, weight)
    # With two classes there is one tree a round, which scores the second against the first.
    outputs = np.array([[-0.5, 0.5]]) if len(start) == 2 else np.eye(len(start))
    recent: deque[Floats] = deque(maxlen=_PATIENCE + 1)
    losses: list[float] = []

    # LightGBM's own objectives take no soft targets for several classes.
    def derivatives(raw: Floats, _: Any) -> tuple[Floats, Floats]:
        if len(start) == 2:
            proba = expit(raw + (start[1] - start[0]))
            return weight * (proba - targets[:, 1]), weight * likelihood.curvature(proba)
        mean = likelihood.mean(raw.reshape(targets.shape) + start)
        gradient, curvature = mean - targets, likelihood.curvature(mean)
        return (weight * gradient.T).T.reshape(raw.shape), (weight * curvature.T).T.reshape(
            raw.shape
        )

    def held_out_loss(raw: Floats, _: Any) -> tuple[str, float, bool]:
        recent.append((outputs.T @ raw.reshape(len(raw), -1).T + start[:, None]).T)
        losses.append(likelihood.in_nats(likelihood.loss(recent[-1], held_targets, held_weight), 1))
        return "loss", losses[-1], False

    if not any(binned.feature_num_bin(column) > 1 for column in range(rows.X.shape[1])):
        # With nothing to split on, LightGBM would raise.
        return BoostedTrees(start, None, np.tile(start, (len(held_targets), 1)))
    own = {"objective": derivatives, "num_class": len(outputs), "seed": seed}
    progress = max(_PROGRESS, _NATS * rows.n_free / rows.count(rows.labelled))
    booster = lightgbm.train(
        _settings(rows) | _for_size(rows, train) | own,
        binned.subset(np.flatnonzero(train).tolist()),
        valid_sets=[binned.subset(np.flatnonzero(held_out).tolist())],
        feval=held_out_loss,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=progress)],
        keep_training_booster=True,
    )
    trees = from_lightgbm(booster.model_to_string(), outputs)
    return BoostedTrees(start, trees, recent[booster.best_iteration - 1 - len(losses)])


def _for_size(rows: FoldedRows, train: Mask) -> dict[str, Any]:
    count, X = rows.count(train), rows.X
    rate = float(np.clip(_RATES[0] * (count / _ROWS_AT_LEAST_RATE) ** (1 / 3), *_RATES))
    rate = min(
        rate * (count / max(rows.count(train & rows.labelled), 1)) ** _SOFT_POWER, _MOST_RATE
    )
    return {
        "learning_rate": rate,
        "num_iterations": round(_MOST_TOTAL_RATE / rate),
        "num_leaves": int(np.clip(np.sqrt(count) * _LEAVES_PER_ROOT, *_LEAVES)),
        "feature_fraction": float(np.clip(_COLUMNS / X.shape[1], _LEAST_COLUMN_SHARE, 1.0)),
    }


def _settings(rows: FoldedRows) -> dict[str, Any]:
    bins = int(np.clip(np.sqrt(rows.count(rows.has_target)), *_BINS))
    return _SETTINGS | {
        "max_bin": bins,
        "is_enable_sparse": rows.X.shape[0] * rows.X.shape[1] > _DENSE_CELLS,
        "num_threads": _threads(rows.X),
    }


def _threads(X: Matrix) -> int:
    """0 leaves the number to OpenMP."""
    return 0 if X.shape[0] >= _THREADED else 1
