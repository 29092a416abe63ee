import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

import lupi
from lupi.core.data import TrainingData
from lupi.model_selection.cross_fitting import CrossFitted
from lupi.model_selection.tuning import tune
from tests.assessment.helpers import margin_problem

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("n_classes", "scoring"), [(2, "neg_log_loss"), (3, "neg_brier_score"), (3, "roc_auc")]
)
def test_the_model_that_compare_scores_is_the_one_that_fit_ships(n_classes, scoring):
    X, _, margin = margin_problem(120, 4)
    table = pd.DataFrame(X).add_prefix("x").assign(h=margin)
    noisy = margin[:, 0] + np.random.default_rng(1).normal(size=120)
    table["y"] = pd.qcut(noisy, n_classes, labels=False)
    first, second = np.arange(60), np.arange(60, 120)
    method = lupi.RPRClassifier(coupling=2.0)
    assert not hasattr(method, "predict_proba")
    options = {"methods": method, "scoring": scoring, "cv": [(first, second), (second, first)]}
    result = lupi.compare(table.filter(like="x"), table["y"], hidden=table[["h"]], **options)
    seed = int(np.random.SeedSequence(0).generate_state(2)[0] >> 1)
    model = lupi.TableModel(method, scoring=scoring, random_state=seed)
    model.fit(table[:60], target="y", hidden="h")
    shipped = lupi.evaluate(model, table[60:]).scores[scoring]["value"]
    assert result.scores["rpr"][0] == pytest.approx(shipped, rel=1e-9)


def test_classes_that_some_folds_never_meet_leave_the_temperature_sound():
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(300) % 2, 2, 3, 4]
    X = y[:, None] % 2 + rng.normal(size=(303, 1))
    data = TrainingData.of(X, y)
    chances = CrossFitted(tune(RidgeClassifier(), data), data, 0).predictor().probabilities(X)
    assert -np.log(chances[np.arange(303), y]).mean() < 0.72


def test_weighted_intervals_cover_the_population():
    # Rows of large noise were sampled a fifth as often.
    rng = np.random.default_rng(0)
    X, noisy = rng.normal(size=(6000, 1)), rng.random(6000) < 0.5
    y = X[:, 0] + np.where(noisy, 3, 0.5) * rng.normal(size=6000)
    seen = ~noisy | (rng.random(6000) < 0.2)
    covered = []
    for weight in np.where(noisy, 5, 1)[seen], None:
        data = TrainingData.of(X[seen], y[seen], sample_weight=weight, task="regression")
        model = CrossFitted(tune(lupi.PlainRegressor(), data, grid={}), data, 0).predictor()
        low, high = model.interval(X, 0.9).T
        covered.append(np.mean((low <= y) & (y <= high)))
    assert (covered[0], covered[1] < 0.8) == (pytest.approx(0.9, abs=0.015), True)
