import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import Ridge
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

from lupi import AdaBoostPlusClassifier, HiddenInformationWarning
from tests.reference import make_problem


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_without_hidden_information_it_is_adaboost(n_classes, container):
    X, y = make_classification(200, 8, n_informative=5, n_classes=n_classes, random_state=0)
    X = np.where(np.abs(X) < 0.7, 0, X).astype(np.float32)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    options = {"n_estimators": 25, "learning_rate": 0.7}
    expected = AdaBoostClassifier(**options, random_state=0).fit(X, y, weight)
    with pytest.warns(HiddenInformationWarning):
        model = AdaBoostPlusClassifier(**options).fit(container(X), y, sample_weight=weight)
    assert_allclose(model.estimator_weights_, expected.estimator_weights_)
    assert_allclose(model.decision_function(container(X)), expected.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_rounds_follow_the_definition(missing):
    X, y, H = make_problem(150, 6, 3, missing=missing)
    H, seen = H + X[:, :3] + X[:, 3:], ~np.isnan(H[:, 0])
    predicted = Ridge(2.0).fit(X[seen], H[seen]).predict(X)
    weight, total, kinds = np.full(len(y), 1 / len(y)), 0, set()
    for _ in range(20):
        both = np.c_[X, np.where(seen[:, None], H, predicted)]
        stump = DecisionTreeClassifier(max_depth=1).fit(both, y, weight)
        votes, kind = stump.predict(np.c_[X, predicted]), stump.tree_.feature[0] >= 6
        if weight @ (votes != y) > 0.5 - 1e-9:
            votes, kind = DecisionTreeClassifier(max_depth=1).fit(X, y, weight).predict(X), "back"
        odds = (weight @ (votes == y)) / (weight @ (votes != y))
        total, weight = total + np.log(odds) * votes, weight * odds ** (votes != y)
        weight /= weight.sum()
        kinds.add(kind)
    assert {True, "back"} <= kinds

    model = AdaBoostPlusClassifier(n_estimators=20, hidden_alpha=4.0, hidden_transformer=None)
    model.fit(X, y, hidden=H)
    assert_allclose(model.decision_function(X) * model.estimator_weights_.sum() / 2, total)


def test_any_regressor():
    X, y, H = make_problem(80, 4, 2)
    own = AdaBoostPlusClassifier(regressor=Ridge(0.5)).fit(X, y, hidden=H)
    built_in = AdaBoostPlusClassifier().fit(X, y, hidden=H)
    assert_allclose(own.decision_function(X), built_in.decision_function(X))
    assert AdaBoostPlusClassifier(regressor=SVR()).fit(X, y, hidden=H).score(X, y) > 0.8


def test_perfect_stump_ends_the_boosting():
    X = np.array([[0.0], [1.0], [np.nextafter(1.0, 2)], [3.0]])
    model = AdaBoostPlusClassifier().fit(X, list("aabb"), hidden=[1, 0, 1, 0])
    assert len(model.columns_) == 1
    assert_array_equal(model.predict(X), list("aabb"))


@pytest.mark.parametrize(("y", "expected"), [([0, 1, 1, 1], 1), ([0, 1, 0, 1], 0)])
def test_constant_columns_give_the_commonest_class(y, expected):
    model = AdaBoostPlusClassifier().fit(np.ones((4, 2)), y, hidden=y)
    assert_array_equal(model.predict([[1, 1], [9, -9]]), expected)
