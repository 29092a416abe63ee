"""The chance that a censored row would have had the event by the horizon."""

import numpy as np
from scipy import sparse

from lupi.core.data import TrainingData
from lupi.core.encoding import fit_robust_encoder
from lupi.core.validation import take_rows
from lupi.solvers.arrays import Floats, Matrix, effective_count, is_sparse, side_by_side, squared
from lupi.solvers.survival import Cox

# The ridge penalties. Beyond so many standardized columns, they grow with the columns' number.
_VISIBLE, _HIDDEN, _FEW_COLUMNS = 20.0, 5.0, 10
# The z-score from which a hidden feature tells how long a row was followed.
_TELLS_FOLLOW_UP = 2.576


def chance_of_event(
    data: TrainingData, duration: Floats, ended: np.ndarray, horizon: float
) -> Floats:
    """For each row, given no event in its duration, by a Cox model of these rows alone.

    It has the hidden columns too, if `data` has any, for the rows in which they are present.
    """
    data = data.as_tables()
    weight = data.weight * (effective_count(data.weight) / data.weight.sum())
    X = fit_robust_encoder(data.X, weight, data.schema)[1]
    penalty = _penalty(X, _VISIBLE)

    def chance(columns: Matrix, penalty: Floats) -> Floats:
        cox = Cox.fit(columns, duration, ended, weight, penalty)
        return -np.expm1(cox.hazard(np.minimum(duration, horizon)) - cox.hazard(horizon))

    if not (seen := data.has_hidden).any():
        return chance(X, penalty)
    H = _hidden_features(data, seen)
    until, censored = np.minimum(duration, horizon), ~ended & (duration < horizon)
    residuals = censored - Cox.fit(X, until, censored, weight, penalty).hazard(until)
    H = H[:, _unrelated(H, weight * residuals)]
    of_both = chance(side_by_side(X, H), np.append(penalty, _penalty(H, _HIDDEN)))
    return of_both if seen.all() else np.where(seen, of_both, chance(X, penalty))


def _hidden_features(data: TrainingData, seen: np.ndarray) -> Matrix:
    """A row without hidden values has the others' mean, which is 0 unless they are sparse."""
    rows = np.flatnonzero(seen)
    table = take_rows(data.hidden, rows)
    H = fit_robust_encoder(table, data.weight[rows], data.hidden_schema)[1]
    spread = sparse.eye_array(len(seen), format="csc")[:, rows]
    return (spread @ H).tocsr() if is_sparse(H) else spread @ (H - H.mean(axis=0))


def _unrelated(H: Matrix, residuals: Floats) -> np.ndarray:
    """The features that pass a score test on the martingale residuals of censoring.

    One that was measured during follow-up, such as the number of visits, is alike in a row that
    left early and in one that died early. A model with it would take every such row for dying.
    """
    scores, variances = H.T @ residuals, squared(H).T @ residuals**2
    return np.flatnonzero(scores**2 <= _TELLS_FOLLOW_UP**2 * variances)


def _penalty(values: Matrix, least: float) -> Floats:
    total = squared(values).sum() / values.shape[0]
    return np.full(values.shape[1], least * max(total / _FEW_COLUMNS, 1))
