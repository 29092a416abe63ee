"""Sampling weights, in every fit and every test of a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, mean_squared_error, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from lupi import PlainRegressor, compare
from lupi.assessment.inference import RowTest
from lupi.assessment.runner import Run
from lupi.core.data import TrainingData
from lupi.model_selection.scoring import make_scorer
from lupi.model_selection.splits import make_splits, tuning_splits
from lupi.model_selection.tuning import tune
from tests.assessment.helpers import TaughtClassifier, late_problem, signs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, NUMBER, H = late_problem(300)
Y = signs(NUMBER)
WEIGHT = np.where(X[:, 0] > 0, 4.0, 1.0)


class Weighed(TaughtClassifier):
    """It is given weights, and learns the same whatever they are."""

    seen = None

    def fit(self, X, y, hidden=None, sample_weight=None):
        if Weighed.seen is not None:
            Weighed.seen.append((X[:, 0], sample_weight))
        return super().fit(X, y, hidden)


def run(**options):
    given = {"X": X, "y": Y, "hidden": H, "methods": Weighed(), "sample_weight": WEIGHT, "cv": 3}
    return compare(**given | options)


def test_every_arm_trains_with_its_rows_weights(monkeypatch):
    monkeypatch.setattr(Weighed, "seen", [])
    run(labelled_curve=[30], hidden_curve=[0.5], against=Weighed())
    assert len(Weighed.seen) == 8 * 3
    for first, weight in Weighed.seen:
        assert np.sort(weight)[[0, -1]] @ [4, -1] == pytest.approx(0)
        assert first[weight == weight.max()].min() > first[weight == weight.min()].max()


@pytest.mark.parametrize("scoring", ["roc_auc", "matthews_corrcoef"])
def test_each_split_has_scikit_learns_weighted_score(scoring):
    mine = Weighed().fit(X, Y, H)
    given = mine.decision_function(X) if scoring == "roc_auc" else mine.predict(X)
    result = run(against=given, scoring=scoring, test="corrected-t")
    expected = [
        get_scorer(scoring)(mine, X[test], Y[test], sample_weight=WEIGHT[test])
        for _, test in make_splits(TrainingData.of(X, Y, sample_weight=WEIGHT), 3, 0)
    ]
    np.testing.assert_allclose(result.scores["against"], expected)


@pytest.mark.parametrize("test", ["prediction-powered", "row-wise", "corrected-t"])
def test_only_the_ratios_of_the_weights_matter(test):
    table = run(test=test).table
    pd.testing.assert_frame_equal(run(test=test, sample_weight=1e-9 * WEIGHT).table, table)
    unweighted = run(test=test, sample_weight=None).table
    assert abs(table["gain"] - unweighted["gain"]).max() > 1e-3
    equal = run(test=test, sample_weight=np.full(300, 0.1), methods={"Weighed": TaughtClassifier()})
    pd.testing.assert_frame_equal(equal.table, unweighted)


@pytest.mark.parametrize("test", ["prediction-powered", "row-wise"])
def test_the_weighted_score_is_that_of_the_population(test):
    # The given scores are good where the weights are small, and worthless elsewhere.
    X, number, H = late_problem(1500, 1500)
    weight, y = np.where(X[:, 0] > 0, 5.0, 1.0), np.where(np.arange(1500) < 500, number > 0, np.nan)
    given = np.where(X[:, 0] > 0, np.random.default_rng(1).normal(size=1500), 3 * number)
    result = run(X=X, y=y, hidden=H, sample_weight=weight, against=given, test=test)
    truth = roc_auc_score(number > 0, given, sample_weight=weight)
    assert result.against.score == pytest.approx(truth, abs=0.05)
    assert roc_auc_score(number > 0, given) > truth + 0.15


def test_tuning_is_that_of_a_weighted_grid_search():
    X, y, _ = late_problem(100)
    weight = np.random.default_rng(0).exponential(size=100) ** 3
    weight, grid = weight / weight.mean(), {"alpha": np.logspace(-1, 3, 17).tolist()}
    data = TrainingData.of(X, y, sample_weight=1000 * weight, task="regression")

    def error(model, train, test):
        model.fit(X[train], y[train], sample_weight=weight[train])
        return mean_squared_error(y[test], model.predict(X[test]), sample_weight=weight[test])

    for make in Ridge, PlainRegressor:
        splits = tuning_splits(data, 3, 0)
        best = min(grid["alpha"], key=lambda a: sum(error(make(alpha=a), *s) for s in splits))
        tuned = tune(make(), data, grid=grid, encode=False)
        assert tuned.params == {"alpha": best}
        expected = make(alpha=best).fit(X, y, sample_weight=weight).predict(X)
        np.testing.assert_allclose(tuned.estimator.predict(X), expected, atol=1e-4)


def test_weights_that_tell_the_labelled_rows_apart_rule_out_the_prediction_powered_test():
    result = run(sample_weight=np.where(np.isnan(Y), 1, WEIGHT))
    assert result.test == "row-wise"
    assert "differ from the unlabelled ones in 'the weights'" in result.notes[0]


def test_a_few_heavy_rows_are_too_few():
    result = run(sample_weight=np.where(np.arange(300) < 10, 1000, 1))
    assert result.test == "corrected-t"
    assert "only 10 labelled rows, given their weights" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": KNeighborsClassifier()}, "but KNeighborsClassifier takes none"),
        ({"scoring": lambda model, X, y: 0.0}, "this scoring= takes no sample_weight"),
        ({"sample_weight": np.arange(300), "against": H}, "Leave out the rows of weight 0"),
        ({"sample_weight": -WEIGHT}, "must not be negative"),
    ],
)
def test_what_cannot_be_weighted_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)


def test_inverse_probability_weights_give_the_gain_of_all_the_rows():
    """Of two fixed models each is the better in one half, and one half is labelled more often."""
    rng, scorer, held = np.random.default_rng(0), make_scorer("auc"), []

    def draw(n_rows):
        y, first = rng.random((2, n_rows)) < 0.5
        noise = rng.normal(size=(2, n_rows))
        return y, first, y * np.where([first, ~first], 2, 0.5) + noise

    y, _, scores = draw(200_000)
    truth = roc_auc_score(y, scores[0]) - roc_auc_score(y, scores[1])
    for _ in range(100):
        y, first, scores = draw(500)
        chance = np.where(first, 0.9, 0.25)
        data = TrainingData.of(scores.T, np.where(rng.random(500) < chance, y, np.nan))
        splits, named = make_splits(data, 3, 0), zip("ab", scores, strict=True)
        responses = {n: [np.c_[-s, s][test] for _, test in splits] for n, s in named}
        given = Run(pd.DataFrame(), {}, {}, {}, responses, {})
        weighted = replace(data, target=replace(data.target, ipw=1 / chance))
        gain = RowTest(weighted, splits, given, scorer).measure("a", "b")
        held.append((gain.gain, gain.low <= truth <= gain.high))
    mean, covered = np.mean(held, axis=0)
    assert (mean, covered >= 0.92) == (pytest.approx(truth, abs=0.015), True)
    seen = data.labelled
    assert roc_auc_score(y[seen], scores[0, seen]) > roc_auc_score(y[seen], scores[1, seen]) + 0.05
