"""Cox's model and the censoring weights, against scikit-survival and against their definitions."""

import numpy as np
import pytest
from scipy import sparse

from lupi.solvers.survival import Cox, censoring_weights


def tied_times(seed, n_rows=120):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    death, left = rng.exponential(8 * np.exp(-X[:, 0])), rng.uniform(0, 20, n_rows)
    return X, np.floor(np.minimum(death, left)), death <= left


@pytest.mark.parametrize("seed", range(3))
def test_cox_is_that_of_scikit_survival(seed):
    models = pytest.importorskip("sksurv.linear_model")
    from sksurv.util import Surv

    X, duration, event = tied_times(seed)
    penalty = np.array([20.0, 5.0, 0.1])
    theirs = models.CoxPHSurvivalAnalysis(penalty).fit(X, Surv.from_arrays(event, duration))
    ours = Cox.fit(X, duration, event, np.ones(len(X)), penalty)
    np.testing.assert_allclose(ours.coef, theirs.coef_, atol=1e-5)
    hazards = [curve(6) for curve in theirs.predict_cumulative_hazard_function(X)]
    np.testing.assert_allclose(ours.hazard(6), hazards, rtol=1e-4)


def test_integer_weights_are_repeated_rows_and_sparse_columns_are_dense_ones():
    X, duration, event = tied_times(0)
    weight = 1.0 + np.arange(len(X)) % 3
    rows = np.arange(len(X)).repeat(weight.astype(int))
    once = Cox.fit(sparse.csr_array(X), duration, event, weight, np.ones(3))
    often = Cox.fit(X[rows], duration[rows], event[rows], np.ones(len(rows)), np.ones(3))
    np.testing.assert_allclose(once.hazard(duration)[rows], often.hazard(duration[rows]), rtol=1e-4)
    np.testing.assert_allclose(
        censoring_weights(duration, event, 9, weight)[rows],
        censoring_weights(duration[rows], event[rows], 9, np.ones(len(rows))),
    )


def test_no_event_gives_no_hazard_and_a_huge_column_no_overflow():
    X, duration, event = tied_times(0)
    weight = np.ones(len(X))
    assert not Cox.fit(X, duration, event & False, weight, np.ones(3)).hazard(9).any()
    assert np.isfinite(Cox.fit(-1e6 * duration[:, None], duration, event, weight, weight[:1]).coef)


@pytest.mark.parametrize("seed", range(10))
def test_the_weighted_share_of_events_is_the_product_limit_even_with_ties(seed):
    _, duration, event = tied_times(seed)
    weight = censoring_weights(duration, event, 9, np.ones(len(event)))
    surviving = [1 - np.sum(event & (duration == t)) / np.sum(duration >= t) for t in range(10)]
    assert weight.mean() == pytest.approx(1)
    assert np.mean(weight * event * (duration <= 9)) == pytest.approx(1 - np.prod(surviving))
