import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lupi
from lupi.core.target import Target
from lupi.predictors.conformal import Conformal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def prices(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["size", "place", "h"])
    return table.assign(price=np.exp(4 + table["size"] + table["place"] / 2 + table["h"] / 3))


def fitted(truth, predicted, limits=None):
    return Conformal.fit(truth, predicted, np.ones(len(truth)), len(truth), limits)


def test_the_conformal_rank():
    link = Conformal(np.arange(1.0, 100), 50.0)
    assert [link.margin(level) for level in (0.07, 0.9, 0.99, 0.991)] == [7, 90, 99, np.inf]


@pytest.mark.parametrize("slope", [-0.8, 0, 0.8])
def test_the_width_is_that_of_the_true_quantiles(slope):
    rng = np.random.default_rng(0)
    predicted = rng.uniform(-1, 1, 20_000)
    link = fitted(predicted + (1 + slope * predicted) * rng.normal(size=20_000), predicted)
    at = np.linspace(-0.9, 0.9, 7)
    assert_allclose(link.bounds(at, 0.9)[:, 1] - at, 1.645 * (1 + slope * at), rtol=0.08)


def test_the_level_holds_with_few_rows():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        predicted, noise = rng.normal(size=(2, 259))
        truth = predicted + noise
        low, high = fitted(truth[:59], predicted[:59]).bounds(predicted[59:], 0.9).T
        covered.append(np.mean((low <= truth[59:]) & (truth[59:] <= high)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.012)


def test_a_mistyped_value_widens_no_interval():
    predicted, noise = np.random.default_rng(0).normal(size=(2, 200))
    noise[0] = 1e6
    assert np.ptp(fitted(predicted + noise, predicted).bounds(predicted, 0.9), axis=1).max() < 6


@pytest.mark.parametrize("seed", range(20))
def test_bounds_hold_their_prediction_whatever_the_ties_and_the_order(seed):
    rng = np.random.default_rng(seed)
    predicted = rng.normal(size=rng.choice([1, 45, 300])).round(rng.choice([-2, 0, 9]))
    truth = predicted + rng.exponential(size=len(predicted)).round(rng.choice([-2, 0, 9]))
    link, order = fitted(truth, predicted, (0, 2)), rng.permutation(len(truth))
    said = link.predict(np.linspace(-3, 3, 20)[:, None])
    low, high = link.bounds(said, 0.5).T
    assert ((low >= 0) & (low <= said) & (said <= high) & (high <= 2)).all()
    shuffled = fitted(truth[order], predicted[order], (0, 2))
    assert_allclose(shuffled.bounds(said, 0.5), link.bounds(said, 0.5), atol=1e-9)


@pytest.mark.parametrize(
    ("y", "limits"),
    [
        (np.arange(40) - 3, (-np.inf, np.inf)),
        (np.arange(10) + 3, (0, np.inf)),
        (np.arange(60) % 9 / 2 + 1, (1, 5)),
        (np.arange(60) % 7 - 3, (-3, 3)),
        (np.repeat(np.arange(6), [40, 30, 20, 10, 3, 1]), (0, np.inf)),
        (np.minimum(np.arange(30, 110), 100), (0, 100)),
    ],
)
def test_the_limits_of_a_target(y, limits):
    assert Target.of([*y, None], "regression").limits == limits


@pytest.mark.parametrize("method", ["auto", "plain"])
def test_prices_are_never_negative_and_dear_ones_are_covered(method, tmp_path):
    model, new = lupi.TableModel(method), prices(3000, 1)
    lupi.save(model.fit(prices(400), target="price", hidden="h"), tmp_path / "m.lupi")
    predicted, bounds = model.predict(new), model.predict_interval(new)
    assert_array_equal(lupi.load(tmp_path / "m.lupi").predict_interval(new), bounds)
    assert min(predicted.min(), bounds.min()) >= 0
    inside = new["price"].between(*bounds.T)
    assert inside[predicted > np.quantile(predicted, 0.8)].mean() > 0.8
    assert 0.86 < inside.mean() < 0.94
    assert lupi.evaluate(model, new).scores["coverage"]["value"] == pytest.approx(inside.mean())


def test_compare_scores_a_method_within_the_limits_that_fit_gives_it():
    table, method = prices(120), lupi.LIRRegressor()
    first, second = np.arange(60), np.arange(60, 120)
    options = {"methods": method, "cv": [(first, second), (second, first)]}
    result = lupi.compare(table[["size", "place"]], table["price"], hidden=table[["h"]], **options)
    seed = int(np.random.SeedSequence(0).generate_state(2)[0] >> 1)
    model = lupi.TableModel(method, scoring="r2", random_state=seed)
    model.fit(table[:60], target="price", hidden="h")
    assert model.predict(table[60:]).min() == 0
    assert result.scores["lir"][0] == pytest.approx(model.score(table[60:]), rel=1e-9)
