import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

from lupi.model_selection.scoring import Scorer, make_scorer


def problem(n_classes):
    X, y = make_classification(150, 6, n_informative=4, n_classes=n_classes, random_state=0)
    return X[:80], y[:80], X[80:], y[80:]


SAME_NAME = ["accuracy", "balanced_accuracy", "neg_log_loss", "matthews_corrcoef"]
ONE_CLASS = ["f1", "precision", "recall", "jaccard"]


@pytest.mark.parametrize(
    "model", [LogisticRegression(), DecisionTreeClassifier(min_samples_leaf=25)]
)
@pytest.mark.parametrize(
    ("n_classes", "ours", "theirs"),
    [(2, name, name) for name in [*SAME_NAME, *ONE_CLASS, "average_precision", "neg_brier_score"]]
    + [(3, name, name) for name in SAME_NAME]
    + [(3, name, f"{name}_macro") for name in ONE_CLASS]
    + [(2, "AUC", "roc_auc"), (3, "roc_auc", "roc_auc_ovr")],
)
@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
def test_scores_equal_scikit_learns_whatever_the_labels(model, n_classes, ours, theirs):
    X, y, X_test, y_test = problem(n_classes)
    expected = metrics.get_scorer(theirs)(model.fit(X, y), X_test, y_test)
    words = np.array(["a", "b", "c"])
    score = make_scorer(ours).measure(model.fit(X, words[y]), X_test, words[y_test])
    assert score == pytest.approx(expected)


def test_auc_of_several_classes_without_probabilities_skips_absent_classes():
    X, y, X_test, y_test = problem(3)
    X_test, y_test = X_test[y_test != 1], y_test[y_test != 1]
    model = RidgeClassifier().fit(X, y)
    decisions = model.decision_function(X_test)
    expected = np.mean([metrics.roc_auc_score(y_test == k, decisions[:, k]) for k in (0, 2)])
    assert make_scorer("roc_auc").measure(model, X_test, y_test) == pytest.approx(expected)


@pytest.mark.parametrize("n_rows", [5, 40, 400])
def test_auc_of_many_classes_counts_ties_and_rows_of_an_unseen_class(n_rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows + 80, 2)), np.arange(n_rows + 80) % 8
    model = DecisionTreeClassifier(max_depth=3).fit(X[:80], y[:80] % 7)
    X, y = X[80:], y[80:]
    proba = model.predict_proba(X)
    expected = np.mean([metrics.roc_auc_score(y == k, proba[:, k]) for k in set(y) - {7}])
    assert make_scorer("roc_auc").measure(model, X, y) == pytest.approx(expected)


def test_positive_names_the_class():
    X, y, X_test, y_test = problem(2)
    model = RidgeClassifier().fit(X, y)
    expected = metrics.average_precision_score(y_test == 0, -model.decision_function(X_test))
    score = Scorer("average_precision", positive=0).measure(model, X_test, y_test)
    assert score == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", [*ONE_CLASS, "positive_likelihood_ratio", "neg_negative_likelihood_ratio"]
)
def test_every_score_of_one_class_is_about_the_positive_one(name):
    X, y, X_test, y_test = problem(2)
    expected = metrics.get_scorer(name)(RidgeClassifier().fit(X, 1 - y), X_test, 1 - y_test)
    words = np.array(["a", "b"])
    model = RidgeClassifier().fit(X, words[y])
    assert Scorer(name, positive="a").measure(model, X_test, words[y_test]) == pytest.approx(
        expected
    )
    assert make_scorer(name).measure(model, X_test, words[y_test]) != pytest.approx(expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("R2", "r2"), ("rmse", "neg_root_mean_squared_error"), ("MAE", "neg_mean_absolute_error")],
)
def test_scores_of_numbers_equal_scikit_learns(ours, theirs):
    X, y, X_test, y_test = problem(3)
    model = Ridge().fit(X, y)
    expected = metrics.get_scorer(theirs)(model, X_test, y_test)
    for task in "regression", "classification":
        assert make_scorer(ours, task=task).measure(model, X_test, y_test) == pytest.approx(
            expected
        )


def test_a_class_never_trained_on_counts_as_wrong():
    X, y, X_test, y_test = problem(3)
    model = LogisticRegression().fit(X[y < 2], y[y < 2])
    X_test, y_test = X_test[y_test == 2], y_test[y_test == 2]
    assert make_scorer("neg_log_loss").measure(model, X_test, y_test) == pytest.approx(
        np.log(1e-15)
    )
    assert -1 <= make_scorer("neg_brier_score").measure(model, X_test, y_test) <= -0.75


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'accuracy'"):
        make_scorer("acuracy")
