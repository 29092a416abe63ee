import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import lupi
from lupi import HiddenInformationWarning
from lupi import IncompleteBoostingClassifier as Boosting
from lupi.predictors.hidden.sums import LOSSES
from lupi.predictors.terms import Linear
from lupi.predictors.trees import Trees

# scikit-learn 1.10 deprecates the reference model's C, which earlier releases need.
pytestmark = pytest.mark.filterwarnings("error", "ignore:'C' was deprecated:FutureWarning")
VALUES = np.array(["a", "b", "c"], dtype=object)


def table(n_rows=240, seed=0):
    """X, y, the whole of h, and h with two thirds of it missing."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    codes = (X + rng.gumbel(size=X.shape)).argmax(axis=1)
    y = (X[:, ::-1] + 3 * np.eye(3)[codes] + rng.gumbel(size=X.shape)).argmax(axis=1)
    return X, y, VALUES[codes], np.where(np.arange(n_rows) % 3 == 0, VALUES[codes], None)


def logistic(X, y, C=1.0):
    return LogisticRegression(C=C, tol=1e-10, max_iter=1000).fit(X, y)


def one_hot(h):
    return (h[:, None] == VALUES).astype(float)


@pytest.mark.parametrize("loss", ["mixture", "joint", "expected"])
def test_without_h_it_is_logistic_regression(loss):
    X, y, _, _ = table()
    with pytest.warns(HiddenInformationWarning):
        model = Boosting(loss=loss, alpha=4.0, tol=1e-14).fit(X, y)
    assert_allclose(model.coef_, logistic(X, y, C=1 / 4).coef_, atol=1e-6)
    assert_allclose(model.predict_proba(X), logistic(X, y, C=1 / 4).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("solver", ["lbfgs", "parallel"])
@pytest.mark.parametrize(
    ("loss", "given_label", "expected"),
    [
        ("mixture", False, 0.9),
        ("joint", False, 0.9),
        ("expected", False, 0.62),
        ("exponential", False, 0.62),
        ("expected", True, 0.9),
        ("exponential", True, 0.9),
    ],
)
def test_bias_of_the_convex_losses(loss, given_label, expected, solver):
    y, h = [0, 0, 1, 1, 0, 1], [0, 1, 1, 0, None, None]
    weight = 1e5 * np.array([0.135, 0.015, 0.135, 0.015, 0.35, 0.35])
    model = Boosting(loss=loss, alpha=0, solver=solver, tol=1e-6, hidden_given_label=given_label)
    for q0 in ("frequency", "logistic"):
        model.set_params(hidden_model=q0).fit(np.zeros((6, 1)), y, hidden=h, sample_weight=weight)
        assert_allclose(
            model.predict_proba([[0], [0]], hidden=[0, 1]).diagonal(), expected, atol=1e-3
        )


def test_baselines_are_the_logistic_regressions_that_they_stand_for():
    X, y, h, some = table()
    seen = pd.notna(some)
    q0 = logistic(X[seen], h[seen]).predict_proba(X)

    def fitted(baseline):
        return Boosting(baseline=baseline, tol=1e-14).fit(X, y, hidden=some)

    both, stacked = np.hstack([X, one_hot(h)]), np.hstack([X, q0])
    for ours, theirs in [
        (fitted("BL1").predict_proba(X, h), logistic(both[seen], y[seen]).predict_proba(both)),
        (fitted("BL2").predict_proba(X, h), logistic(X, y).predict_proba(X)),
        (fitted("stacking").predict_proba(X), logistic(stacked, y).predict_proba(stacked)),
        (fitted("stacking").predict_proba(X, h), logistic(stacked, y).predict_proba(both)),
    ]:
        assert_allclose(ours, theirs, atol=1e-5)
    blind = Boosting(hidden_model=FrozenEstimator(logistic(X[seen], h[seen])), tol=1e-14).fit(X, y)
    assert_allclose(fitted("BL3").predict_proba(X), blind.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("learner", ["linear", "tree"])
@pytest.mark.parametrize("loss", ["mixture", "expected", "exponential"])
def test_prediction_without_h_is_the_average_over_q0(loss, learner):
    X, y, _, some = table()
    model = Boosting(loss=loss, learner=learner, hidden_model=GaussianNB()).fit(X, y, hidden=some)
    q0 = GaussianNB().fit(X[::3], some[::3]).predict_proba(X)
    each = np.array([model.predict_proba(X, [value] * len(X)) for value in VALUES])
    assert_allclose(model.predict_proba(X), np.einsum("iv,vik->ik", q0, each), atol=1e-5)


@pytest.mark.parametrize("decision", ["probability", "loss"])
def test_exponential_scores_are_doubled(decision):
    X, y, h, some = table()
    model = Boosting(loss="exponential", decision=decision).fit(X, y, hidden=some)
    scores = X @ model.coef_.T + model.intercept_ + one_hot(h) @ model.hidden_coef_.T
    assert_allclose(model.predict_proba(X, h), softmax(2 * scores, axis=1))


@pytest.mark.parametrize("learner", ["linear", "stump", "tree"])
@pytest.mark.parametrize("loss", LOSSES)
def test_h_at_prediction_helps(loss, learner):
    X, y, _, some = table(600)
    new_X, new_y, new_h, _ = table(600, seed=1)
    model = Boosting(loss=loss, learner=learner, observed_weight=3, random_state=0)
    model.fit(X, y, hidden=some)
    assert np.mean(model.predict(new_X, new_h) == new_y) > model.score(new_X, new_y) + 0.05
    assert (np.diff(model.objective_history_) <= 0).all()
    assert len(model.objective_history_) == model.n_iter_ + 1


def test_observed_weight_is_a_weight_on_complete_rows():
    X, y, h, some = table()
    hidden = pd.DataFrame({"p": some, "q": np.where(np.arange(len(y)) % 2, None, h[::-1])})
    model = Boosting(hidden_model={"a": 0.2, "b": 0.3, "c": 0.5}, tol=1e-12)
    weight = np.where(hidden.notna().all(axis=1), 4.0, 1.0)
    expected = model.fit(X, y, hidden=hidden, sample_weight=weight).objective_
    assert model.set_params(observed_weight=4).fit(X, y, hidden=hidden).objective_ == expected


def test_any_part_of_h_may_be_given():
    X, y, h, some = table()
    size = X[:, 0] + y
    model = Boosting().fit(X, y, hidden=pd.DataFrame({"kind": some, "size": size}))
    only_size = model.predict_proba(X, pd.DataFrame({"kind": None, "size": size}))
    for hidden in (
        pd.Series(size, name="size"),
        pd.DataFrame({"size": size, "kind": "never seen"}),
        np.column_stack([np.full(len(y), np.nan), size]),
    ):
        assert_allclose(model.predict_proba(X, hidden), only_size)
    assert np.mean(only_size.argmax(axis=1) == y) > model.score(X, y) + 0.1
    beyond, highest = (pd.DataFrame({"size": [value]}) for value in (1e9, size.max()))
    assert_allclose(model.predict_proba(X[:1], beyond), model.predict_proba(X[:1], highest))
    mixed = model.predict_proba(X, pd.DataFrame({"kind": some}))
    assert_allclose(mixed[::3], model.predict_proba(X, pd.DataFrame({"kind": h}))[::3])
    assert_allclose(mixed[1::3], model.predict_proba(X)[1::3])


def test_codes_mean_the_same_in_any_container():
    X, y, h, _ = table()
    flag = h == "a"
    model = Boosting().fit(X, y, hidden=pd.Series(flag))
    expected = model.predict_proba(X, pd.Series(flag))
    for hidden in (flag, flag.astype(int).tolist(), pd.Series(flag, dtype="boolean")):
        assert_allclose(model.predict_proba(X, hidden), expected)
    assert_allclose(model.predict_proba(X, np.full(len(y), 7)), model.predict_proba(X))


def test_awkward_columns():
    X, y, h, _ = table()
    hidden = pd.DataFrame(
        {
            "empty": np.nan,
            "constant": 2.5,
            "date": pd.Timestamp("2020") + pd.to_timedelta(100 * y + X[:, 0], unit="D"),
            "name": [f"row {i}" for i in range(len(y))],
            "kind": pd.Categorical(h, categories=[*VALUES, "unused"]),
        }
    )
    model = Boosting(hidden_model="frequency", random_state=0).fit(X, y, hidden=hidden)
    assert np.mean(model.predict(X, hidden) == y) > 0.95


@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
def test_free_text_becomes_clusters():
    X, y, _, _ = table()
    notes = pd.DataFrame({"note": np.array(["red fox", "grey owl", "old toad"])[y]})
    notes.attrs["free_text"] = ["note"]
    model = Boosting(n_bins=3).fit(X, y, hidden=notes)
    new = pd.DataFrame({"note": ["a red one", "Grey!", "so old", " ", None]})
    assert_array_equal(model.predict(X[:5], new)[:3], [0, 1, 2])
    assert_allclose(model.predict_proba(X[:5], new)[3:], model.predict_proba(X[3:5]))


def test_a_value_that_q0_lacks_gets_the_floor():
    X, y, _, some = table()
    model = Boosting(hidden_model={"a": 0.5, "b": 0.5}).fit(X, y, hidden=some)
    assert_allclose(model.predictor_.scores.priors[0].predict(X[:1]), [[0.5, 0.5, 1e-6]], rtol=1e-5)


def test_each_column_may_have_its_own_q0():
    X, y, h, some = table()
    models = [DummyClassifier(strategy="uniform"), {0: 0.9, 1: 0.1}]
    hidden = pd.DataFrame({"p": some, "q": h == "a"})
    first, second = Boosting(hidden_model=models).fit(X, y, hidden=hidden).predictor_.scores.priors
    assert_allclose(first.predict(X), 1 / 3)
    assert_allclose(second.predict(X[:1]), [[0.9, 0.1]])


@pytest.mark.parametrize("solver", ["lbfgs", "parallel", "sequential"])
def test_stopping_short_warns(solver):
    X, y, _, some = table()
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = Boosting(solver=solver, max_iter=2).fit(sparse.csr_array(X), y, hidden=some)
    assert model.n_iter_ == 2


@pytest.mark.parametrize("loss", LOSSES)
def test_separable_rows_without_a_penalty(loss):
    X, y, h, some = table()
    X = np.hstack([X, np.eye(3)[y], one_hot(h)])
    model = Boosting(loss=loss, alpha=0, hidden_alpha=0).fit(X, y, hidden=some)
    assert model.n_iter_ < 200
    assert_allclose(model.predict_proba(X), np.eye(3)[y], atol=1e-6)


def test_unsorted_sparse_input_is_left_as_it_is():
    X, y, _, some = table()
    stored = sparse.csr_array((X[:, ::-1].ravel(), np.tile([2, 1, 0], 240), np.arange(241) * 3))
    model = Boosting(tol=1e-12).fit(stored, y, hidden=some)
    assert_array_equal(stored.indices[:3], [2, 1, 0])
    assert_allclose(model.coef_, Boosting(tol=1e-12).fit(X, y, hidden=some).coef_, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_columns_on_wild_scales(loss):
    X, y, _, some = table()
    model = Boosting(loss=loss, alpha=1e-9, hidden_alpha=1e-9, tol=1e-8)
    expected = model.fit(X, y, hidden=some).predict_proba(X)
    wild = X * [1e6, 1.0, 0.01] + [0.0, 1e3, 0.0]
    assert_allclose(model.fit(wild, y, hidden=some).predict_proba(wild), expected, atol=1e-3)


def test_trees_find_an_interaction_of_x_and_h():
    rng = np.random.default_rng(0)
    X, h = rng.normal(size=(600, 2)), rng.integers(2, size=600)
    y = (X[:, 0] > 0.4) ^ h
    some = np.where(np.arange(600) % 2, h, np.nan)
    model = Boosting(learner="tree", random_state=0).fit(X[:400], y[:400], hidden=some[:400])
    assert np.mean(model.predict(X[400:], h[400:]) == y[400:]) > 0.95


def test_early_stopping_keeps_the_best_round():
    X, y, _, some = table()
    model = Boosting(learner="tree", n_iter_no_change=4, random_state=0).fit(X, y, hidden=some)
    assert (
        model.n_iter_
        == len(model.predictor_.scores.scores.learners)
        == model.validation_history_.argmin()
    )
    assert len(model.validation_history_) == model.n_iter_ + 5
    model.set_params(validation_fraction=None, max_iter=30).fit(X, y, hidden=some)
    right = model.predict_proba(X, some)[np.arange(len(y)), y]
    assert model.n_iter_ == 30
    assert model.objective_ == pytest.approx(-np.log(right).sum())


def test_first_stump_is_the_best_of_all_cuts():
    rng = np.random.default_rng(0)
    X, y = rng.integers(-3, 4, (100, 4)).astype(float), rng.integers(3, size=100)
    model = Boosting(loss="exponential", learner="stump", baseline="BL2", max_iter=1)
    trees = model.set_params(validation_fraction=None).fit(X, y).predictor_.scores

    def masses(side):
        counts = np.bincount(y[side], minlength=3)
        return side.sum() - counts + 0.5, 2 * counts + 0.5

    def gain(cut):
        below = X[:, cut[0]] <= cut[1]
        return sum((np.subtract(*np.sqrt(masses(side))) ** 2).sum() for side in (below, ~below))

    column, threshold = max(((j, t + 0.5) for j in range(4) for t in range(-3, 3)), key=gain)
    assert (trees.feature[0], trees.threshold[0]) == (column, threshold)
    up, down = masses(X[:, column] <= threshold)
    assert_allclose(trees(X[X[:, column] <= threshold])[0], 2 * np.log(down / up) / 4)


@pytest.mark.parametrize("baseline", [None, "BL1", "BL2", "BL3", "stacking"])
def test_sparse_trees_equal_dense_trees(baseline):
    X, y, _, some = table()
    X[np.abs(X) < 0.5] = 0
    model = Boosting(learner="tree", baseline=baseline, hidden_model="frequency", random_state=0)
    expected = model.fit(X, y, hidden=some).predict_proba(X)
    stored = sparse.csr_matrix(X)
    assert_allclose(model.fit(stored, y, hidden=some).predict_proba(stored), expected)


@pytest.mark.parametrize(("learner", "term"), [("linear", Linear), ("tree", Trees)])
@pytest.mark.parametrize("loss", ["mixture", "exponential"])
def test_without_h_the_predictor_is_of_ordinary_terms(loss, learner, term):
    X, y, h, _ = table()
    model = Boosting(loss=loss, learner=learner, baseline="BL2", alpha=0, validation_fraction=None)
    model.set_params(max_iter=40).fit(X, y)
    assert type(model.predictor_.scores) is term
    right = (proba := model.predict_proba(X, h))[np.arange(len(y)), y]
    own = (
        np.sqrt(proba / right[:, None]).sum(axis=1) - 1 if loss == "exponential" else -np.log(right)
    )
    assert model.objective_ == pytest.approx(own.sum())


@pytest.mark.parametrize("learner", ["linear", "tree"])
def test_model_file(learner, tmp_path):
    X, y, h, some = table()
    model = Boosting(learner=learner).fit(X, y, hidden=pd.DataFrame({"p": some, "q": X[:, 0] + y}))
    lupi.save(model, tmp_path / "model.lupi")
    hidden = pd.DataFrame({"p": h})
    loaded = lupi.load(tmp_path / "model.lupi")
    assert_array_equal(loaded.predict_proba(X, hidden), model.predict_proba(X, hidden))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hidden_given_label": True}, "count twice"),
        ({"decision": "loss"}, "needs loss='exponential'"),
        ({"hidden_model": {"a": 0.7, "b": 0.7}}, "sum to 1"),
        ({"hidden_model": ["logistic"] * 2}, "2 models, but hidden has 1"),
        ({"hidden_model": KNeighborsClassifier()}, "takes none"),
        ({"hidden_model": {"a": 1}, "hidden_given_label": True, "loss": "expected"}, "be fitted"),
    ],
)
def test_settings_that_cannot_work(parameters, message):
    X, y, _, some = table()
    with pytest.raises(ValueError, match=message):
        Boosting(**parameters).fit(X, y, hidden=some, sample_weight=1.0 + y)


@pytest.mark.parametrize(
    ("hidden", "message"),
    [
        (pd.DataFrame({"sise": [1.0, 2.0]}), r"\['sise'\], but training had \['size'\]"),
        (pd.DataFrame({"size": ["big", "small"]}), "Hidden column 'size'.*not a number"),
        (pd.DataFrame({"size": [1.0, np.inf]}), "Hidden column 'size'.*infinity"),
        (np.zeros((2, 2)), "2 columns, but training had 1"),
        ([1.0], "1 rows but X has 2"),
    ],
)
def test_bad_hidden_at_prediction(hidden, message):
    X, y, _, _ = table()
    model = Boosting().fit(X, y, hidden=pd.DataFrame({"size": X[:, 0]}))
    with pytest.raises(ValueError, match=message):
        model.predict(X[:2], hidden)
