import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

import lupi
from lupi import BagBoostingClassifier, HiddenInformationWarning
from lupi.predictors.hidden.sums import LOSSES
from tests.boosting.problems import bag_design, combinations, hide, make_bags, weights_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("learner", ["linear", "tree"])
@pytest.mark.parametrize("loss", LOSSES)
def test_flags_help(loss, learner):
    bags, y, flags = make_bags(150, sizes=(4, 12))
    new_bags, new_y, new_flags = make_bags(300, sizes=(4, 12), seed=1)
    model = BagBoostingClassifier(loss=loss, learner=learner, pooling="mean", random_state=0)
    plain = clone(model).set_params(baseline="BL2", learner="linear", alpha=0.05).fit(bags, y)
    rounds = {"max_iter": 30, "learning_rate": 1} if learner == "tree" else {}
    model.set_params(alpha=0.05, **rounds).fit(bags, y, hidden=hide(flags))
    without = model.score(new_bags, new_y)
    assert np.mean(model.predict(new_bags, new_flags) == new_y) > without
    assert without > plain.score(new_bags, new_y) + 0.03
    foreground = np.concatenate(model.predict_foreground(new_bags))
    assert roc_auc_score(np.concatenate(new_flags), foreground) > 0.95


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_with_every_flag_it_is_logistic_regression_on_pooled_patches(pooling):
    bags, y, flags = make_bags()
    pool = getattr(np, pooling)
    X = [pool(np.hstack([b, b * f[:, None]]), axis=0) for b, f in zip(bags, flags, strict=True)]
    expected = LogisticRegression(tol=1e-10, max_iter=1000).fit(X, y).predict_proba(X)
    model = BagBoostingClassifier(pooling=pooling, tol=1e-14).fit(bags, y, hidden=flags)
    assert_allclose(model.predict_proba(bags, flags), expected, atol=1e-5)


def test_foreground_is_the_marginal_of_the_joint_model():
    bags, y, flags = make_bags()
    model = BagBoostingClassifier().fit(bags, y, hidden=hide(flags))
    bag = next(bag for bag in bags if len(bag) == 4)

    def evidence(flags):
        q, phi = combinations(bag_design(model, [bag], [flags]), 0)
        return (q @ np.exp(phi @ weights_of(model))).sum()

    known = np.array([1, 0, np.nan, np.nan])
    q0 = model.predictor_.scores.priors[0].predict(bag)[:, 1]
    expected = [q0[t] * evidence(np.where(np.arange(4) == t, 1, known)) for t in (2, 3)]
    (foreground,) = model.predict_foreground([bag], [known])
    assert_allclose(foreground, [1, 0, *expected / evidence(known)])


def test_containers_order_and_weights():
    bags, y, flags = make_bags(sizes=(5, 6))
    model = BagBoostingClassifier(tol=1e-12)
    expected = model.fit(bags, y, hidden=hide(flags)).predict_proba(bags)
    assert_allclose(model.predict_proba([bag[::-1] for bag in bags]), expected)
    as_array = np.where(np.arange(60)[:, None] % 2, np.nan, flags)
    for X, hidden in [
        (np.array(bags), as_array),
        ([sparse.csr_matrix(bag) for bag in bags], hide([flag.tolist() for flag in flags])),
        (pd.Series(bags), pd.Series(hide(flags)).fillna(np.nan)),
    ]:
        assert_allclose(model.fit(X, y, hidden=hidden).predict_proba(X), expected, atol=1e-5)

    weight = np.random.default_rng(0).integers(3, size=60)
    rows = np.repeat(np.arange(60), weight)
    repeated = model.fit(np.array(bags)[rows], y[rows], hidden=as_array[rows]).predict_proba(bags)
    model.fit(bags, y, hidden=as_array, sample_weight=weight)
    assert_allclose(model.predict_proba(bags), repeated, atol=1e-5)


@pytest.mark.parametrize("learner", ["linear", "stump"])
@pytest.mark.parametrize("baseline", ["BL1", "BL2", "BL3", "stacking"])
def test_baselines(baseline, learner):
    bags, y, flags = make_bags(120, sizes=(8, 12))
    model = BagBoostingClassifier(baseline=baseline, learner=learner, random_state=0)
    model.set_params(**{"max_iter": 25, "learning_rate": 1} if learner == "stump" else {})
    model.fit(bags, y, hidden=hide(flags))
    assert model.score(bags, y) > 0.65
    ignores_flags = np.allclose(model.predict_proba(bags), model.predict_proba(bags, flags))
    assert ignores_flags == (baseline == "BL2")


def test_a_huge_bag_is_classified():
    bags, y, flags = make_bags()
    model = BagBoostingClassifier().fit(bags, y, hidden=hide(flags))
    huge, labels, _ = make_bags(3, sizes=(50_000, 50_001))
    assert_allclose(model.predict_proba(huge), np.eye(3)[labels], atol=1e-9)


def test_no_flags():
    bags, y, _ = make_bags()
    with pytest.warns(HiddenInformationWarning):
        model = BagBoostingClassifier().fit(bags, y, hidden=[None] * 60)
    with pytest.raises(ValueError, match="without flags"):
        model.predict_foreground(bags)
    given = BagBoostingClassifier(loss="exponential", hidden_model={True: 0.25, False: 0.75})
    assert_allclose(given.fit(bags, y).predict_foreground(bags)[0], 0.25)


def test_grid_search_and_model_file(tmp_path):
    bags, y, flags = make_bags()
    search = GridSearchCV(BagBoostingClassifier(), {"alpha": [1, 10]}, cv=2, error_score="raise")
    model = search.fit(bags, np.array(list("abc"))[y], hidden=hide(flags)).best_estimator_
    lupi.save(model, tmp_path / "model.lupi")
    loaded = lupi.load(tmp_path / "model.lupi")
    assert_array_equal(loaded.predict_proba(bags), model.predict_proba(bags))


@pytest.mark.parametrize(
    ("bag", "flag", "message"),
    [
        (np.empty((0, 4)), None, "Bag 5 is empty"),
        ([], None, "Bag 5 is empty"),
        (np.ones(4), None, r"Bag 5 has the shape \(4,\)"),
        (np.ones((2, 3)), None, "Bag 5 has patches of 3 columns, not 4"),
        ([[1, 2], [3]], None, "Bag 5 is not an array of numbers"),
        (np.full((2, 4), np.nan), None, "Bag 5 holds NaN"),
        (np.ones((2, 4)), [1, 0, 1], "Bag 5 has 2 patches but 3 flags"),
        (np.ones((2, 4)), [[1], [0, 1]], "Bag 5 has the flag"),
        (np.ones((2, 4)), [1, 255], "Bag 5 has the flag 255"),
        (np.ones((2, 4)), ["yes", None], "Bag 5 has the flag 'yes'"),
    ],
)
def test_a_bad_bag_is_named(bag, flag, message):
    bags, y, flags = make_bags(9)
    model = BagBoostingClassifier().fit(bags, y, hidden=flags)
    bags[5], flags[5] = bag, flag
    with pytest.raises(ValueError, match=message):
        model.predict(bags, flags)
    with pytest.raises(ValueError, match=message):
        model.fit(bags, y, hidden=flags)


def test_lists_that_do_not_match():
    bags, y, flags = make_bags(9)
    model = BagBoostingClassifier()
    with pytest.raises(NotFittedError):
        model.predict(bags)
    with pytest.raises(ValueError, match="8 items but X has 9 bags"):
        model.fit(bags, y, hidden=flags[1:])
    with pytest.raises(ValueError, match="8 rows but X has 9"):
        model.fit(bags, y[1:], hidden=flags)
    with pytest.raises(ValueError, match="None or NaN in 1 of 9"):
        model.fit(bags, [*y[1:], None], hidden=flags)
    with pytest.raises(ValueError, match="indexes"):
        model.fit(pd.Series(bags), y, hidden=pd.Series(flags)[::-1])
