import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate
from threadpoolctl import threadpool_limits

from lupi import AutoClassifier, load, save
from lupi.auto import members, trees
from lupi.messages import Note


def margin_problem(n_rows, n_columns=30, seed=0):
    """X, labels, and the noise-free margin, which is the true logit."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    margin = X @ rng.normal(size=n_columns) * 3 / np.sqrt(n_columns)
    return X, (margin + rng.logistic(size=n_rows) > 0).astype(int), margin


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


def hidden_weight(model):
    return model.summary().query("uses_hidden")["weight"].sum()


def gains(hidden_of, n_rows=100, n_labelled=100, seeds=range(5)):
    """The gain in AUC over the plain model, on each of several problems."""
    found = []
    for seed in seeds:
        X, y, margin = margin_problem(n_rows + 2000, seed=seed)
        labels = np.where(np.arange(n_rows) < n_labelled, y[:n_rows], np.nan)
        hidden = hidden_of(X[:n_rows], margin[:n_rows], np.random.default_rng(seed + 99))
        models = [
            AutoClassifier(use_hidden=use).fit(X[:n_rows], labels, hidden=hidden)
            for use in (False, True)
        ]
        found.append(np.diff([auc(model, X[n_rows:], y[n_rows:]) for model in models])[0])
    return np.array(found)


def test_the_margin_helps():
    assert gains(lambda X, margin, rng: margin).min() > 0.02


@pytest.mark.parametrize(
    "useless", [lambda X, margin, rng: rng.normal(size=(100, 5)), lambda X, margin, rng: X]
)
def test_noise_and_a_copy_of_the_visible_columns_do_not(useless):
    assert abs(gains(useless).mean()) < 0.005


def test_unlabelled_rows_add_to_the_gain():
    def noisy(X, margin, rng):
        return margin + 3 * rng.normal(size=len(X))

    assert gains(noisy, 700, seeds=range(3)).mean() > gains(noisy, seeds=range(3)).mean() + 0.03


def test_hidden_values_on_unlabelled_rows_only():
    def late(X, margin, rng):
        return np.where(np.arange(len(X)) < 100, np.nan, margin)

    assert gains(late, 400, seeds=range(3)).min() > 0.02


def test_hidden_values_on_half_the_rows():
    def half(X, margin, rng):
        return np.where(np.arange(len(X)) % 2, np.nan, margin)

    assert gains(half).mean() > 0.01


def test_switched_off_it_never_reads_the_hidden_values():
    X, y, margin = margin_problem(100)
    given = AutoClassifier(use_hidden=False).fit(X, y, hidden=margin)
    assert_array_equal(
        given.predict_proba(X), AutoClassifier(use_hidden=False).fit(X, y).predict_proba(X)
    )
    assert not given.summary()["uses_hidden"].any()


def test_summary():
    X, y, margin = margin_problem(100)
    model = AutoClassifier().fit(X, y, hidden=margin)
    summary = model.summary()
    assert list(summary.columns) == ["student", "uses_hidden", "weight", "log_loss"]
    assert set(summary["student"]) == {"kernel", "selective kernel"}
    assert summary["weight"].sum() == pytest.approx(1)
    assert hidden_weight(model) > 0.5
    assert hidden_weight(model.fit(X, y, hidden=np.ones(100))) == 0


@pytest.mark.parametrize("n_rows", [100, 1000])
def test_probabilities_are_calibrated(n_rows):
    slopes = []
    for seed in range(3):
        X, y, margin = margin_problem(n_rows + 3000, 10, seed)
        model = AutoClassifier().fit(X[:n_rows], y[:n_rows], hidden=margin[:n_rows])
        proba = model.predict_proba(X[n_rows:])
        assert np.abs(proba[:, 1] - expit(margin[n_rows:])).mean() < 1 / np.sqrt(n_rows)
        logit = np.log(proba[:, 1:] / proba[:, :1])
        slopes.append(LogisticRegression(C=1e6).fit(logit, y[n_rows:]).coef_[0, 0])
    assert np.mean(slopes) == pytest.approx(1, abs=0.25)


@pytest.fixture(scope="module")
def chequered():
    """Three classes that no smooth model separates, with the rule's inputs as hidden columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2200, 6))
    hidden = np.column_stack([np.sin(4 * X[:, 0]), X[:, 1] * (X[:, 2] > 0)])
    logits = 3 * np.column_stack([hidden, np.zeros(len(X))])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return X, y, hidden, AutoClassifier().fit(X[:700], y[:700], hidden=hidden[:700])


def test_trees_take_over_where_they_are_better(chequered):
    X, y, _, model = chequered
    assert model.summary().query("student == 'trees'")["weight"].sum() > 0.6
    peer = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(X[:700], y[:700])
    ours, theirs = (log_loss(y[700:], each.predict_proba(X[700:])) for each in (model, peer))
    assert ours < theirs


def test_a_model_with_trees_is_saved(chequered, tmp_path):
    X, _, _, model = chequered
    save(model, tmp_path / "model.lupi")
    loaded = load(tmp_path / "model.lupi")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.summary().equals(model.summary())


def test_threads_do_not_change_the_model(chequered, monkeypatch):
    X, y, hidden, _ = chequered
    monkeypatch.setattr(trees, "_threads", lambda X: 2)
    # Two threads on a busy machine wait for each other, so this keeps the trees few.
    monkeypatch.setattr(trees, "_PROGRESS", 0.05)
    with threadpool_limits(2):
        threaded = AutoClassifier().fit(X[:400], y[:400], hidden=hidden[:400])
    monkeypatch.setattr(trees, "_threads", lambda X: 1)
    single = AutoClassifier().fit(X[:400], y[:400], hidden=hidden[:400])
    grown, also = (model.predictor_.scores.terms[-1] for model in (single, threaded))
    assert len(grown.leaves) > 100
    assert_array_equal(grown.leaves, also.leaves)
    assert_array_equal(threaded.predict_proba(X), single.predict_proba(X))


def test_row_order_does_not_matter():
    X, y, margin = margin_problem(280)
    forward = AutoClassifier().fit(X, y, hidden=margin)
    backward = AutoClassifier().fit(X[::-1], y[::-1], hidden=margin[::-1])
    assert_allclose(forward.predict_proba(X), backward.predict_proba(X), atol=1e-6)


def test_only_the_ratios_of_weights_matter():
    X, y, margin = margin_problem(100)
    weight = np.where(y, 5.0, 1.0)
    plain, small, large = (
        AutoClassifier().fit(X, y, hidden=margin, sample_weight=each).predict_proba(X)
        for each in (None, weight / 1e4, weight * 1e4)
    )
    assert_allclose(small, large, atol=1e-6)
    assert small[:, 1].mean() > plain[:, 1].mean() + 0.05


def test_raw_frames():
    rng = np.random.default_rng(0)
    effects = rng.integers(2, size=(4, 280))
    frame = pd.DataFrame(
        {
            "town": np.array(["Ayr", "Bath"])[effects[0]],
            "grade": pd.Categorical(np.array(["low", "high"])[effects[1]]),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(400 * effects[2], unit="D"),
            "test": np.where(effects[3], np.nan, rng.normal(size=280)),
            "count": pd.array([None, 1, 2, 3] * 70, dtype="Int64"),
            "empty": None,
        }
    )
    y = pd.Series(np.where(effects.sum(axis=0) > 2, "ill", "well"))
    hidden = pd.DataFrame({"stage": np.array(list("abcde"))[effects.sum(axis=0)]})
    model = AutoClassifier().fit(frame[:200], y[:200], hidden=hidden[:200])
    assert model.score(frame[200:], y[200:]) > 0.97
    strange = frame.assign(town="Cork", grade=None, seen=pd.NaT, empty=1.0)
    assert_allclose(model.predict_proba(strange).sum(axis=1), 1)
    with pytest.raises(ValueError, match="grade"):
        model.predict(frame.drop(columns="grade"))


def test_a_list_of_rows_keeps_numbers_beside_text():
    rows = [["ab"[index % 2], index] for index in range(60)]
    model = AutoClassifier(use_hidden=False).fit(rows, np.arange(60) >= 30)
    assert model.predict([["a", 3.5], ["c", 55.5]]).tolist() == [False, True]


@pytest.fixture
def patients():
    """Ten rows for each patient, who has one label."""
    X, y, margin = margin_problem(525, 10)
    groups = np.repeat(np.arange(525), 10)
    noise = 0.2 * np.random.default_rng(1).normal(size=(len(groups), 10))
    return X[groups] + noise, y[groups], margin[groups], groups


def test_groups_keep_the_probabilities_honest(patients):
    X, y, _, groups = patients
    losses = [
        log_loss(y[250:], model.predict_proba(X[250:]))
        for model in (
            AutoClassifier(use_hidden=False).fit(X[:250], y[:250], groups=given)
            for given in (False, [f"patient {group}" for group in groups[:250]])
        )
    ]
    assert losses[1] < np.log(2) < losses[0]


def test_groups_are_requested_by_default(patients):
    X, y, margin, groups = (part[:200] for part in patients)
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"hidden": margin, "groups": groups}
        result = cross_validate(
            AutoClassifier(), X, y, cv=GroupKFold(2), params=params, return_estimator=True
        )
    train, _ = next(GroupKFold(2).split(X, y, groups))
    alone = AutoClassifier().fit(X[train], y[train], hidden=margin[train], groups=groups[train])
    assert_array_equal(result["estimator"][0].predict_proba(X), alone.predict_proba(X))


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "2 rows but X has 20"), ([None] + [1] * 19, "missing in 1 of 20")],
)
def test_bad_groups(groups, message):
    X, y, margin = margin_problem(20)
    model = AutoClassifier().fit(X, y, hidden=margin)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, hidden=margin, groups=groups)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_few_coarse_columns():
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    y = X[:, 0] ^ X[:, 1]
    assert (
        AutoClassifier(use_hidden=False).fit(X, y).predict_proba(X)[np.arange(200), y].min() > 0.9
    )


def test_wide_sparse_input_stays_sparse():
    rng = np.random.default_rng(0)
    words = rng.integers(100_000, size=(400, 10))
    y = np.arange(400) % 2
    words[:, 0] = 2 * rng.integers(5, size=400) + y
    X = sparse.csr_array((np.ones(4000), words.ravel(), np.arange(0, 4001, 10)), (400, 100_000))
    tracemalloc.start()
    model = AutoClassifier().fit(X[:200], y[:200], hidden=X[:200])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 100_000 * 8
    assert model.score(X[200:], y[200:]) > 0.95
    assert_allclose(model.predict_proba(X[:3].toarray()), model.predict_proba(X[:3]))


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::lupi.HiddenInformationWarning")
@pytest.mark.parametrize("seed", range(60))
def test_awkward_small_tables_give_a_sound_model(seed, monkeypatch):
    """Single-row classes, constant columns, one or two groups, hardly any hidden rows."""
    rng = np.random.default_rng(seed)
    if seed % 3 == 0:
        monkeypatch.setattr(members, "_MANY_ROWS", 20)
        monkeypatch.setattr(members, "_ROWS_PER_CLASS", 1)
        monkeypatch.setattr(members, "_KERNEL_ROWS", 40)
    n_rows = rng.choice([2, 3, 8, 30, 90])
    y = rng.choice(3, n_rows, p=rng.dirichlet(np.ones(3))).astype(float)
    X = rng.normal(size=(n_rows, rng.choice([1, 3]))).round(rng.choice([-2, 0, 5]))
    hidden = np.column_stack([y + rng.normal(size=n_rows) / 5, np.ones(n_rows)])
    hidden[rng.uniform(size=n_rows) < rng.choice([0, 0.5, 0.9])] = np.nan
    y[rng.uniform(size=n_rows) < rng.choice([0, 0.6])] = np.nan
    y[:2] = 0, 1
    groups = rng.integers(rng.choice([1, 2, 9]), size=n_rows) if seed % 2 else None
    weight = rng.lognormal(sigma=rng.choice([0, 3]), size=n_rows)
    model = AutoClassifier().fit(X, y, hidden=hidden, groups=groups, sample_weight=weight)
    known = ~np.isnan(y)
    assert_array_equal(model.classes_, np.unique(y[known]))
    proba = model.predict_proba(X)
    assert proba.shape == (n_rows, len(model.classes_))
    assert ((proba > 0) & (proba < 1)).all()
    # However little there is to learn, the model must not be much worse than a blind guess.
    loss = log_loss(y[known], proba[known], sample_weight=weight[known])
    assert loss < np.log(len(model.classes_)) + 0.1
    if seed % 3 == 0 and len(np.unique(np.c_[X, y][known], axis=0)) >= 20:
        assert "trees" in set(model.summary()["student"])


def test_twins_share_a_fold_and_are_not_taken_for_subjects():
    X, y, margin = margin_problem(60)
    once = AutoClassifier().fit(X, y, hidden=margin)
    rows = np.tile(np.arange(60), 2)
    with pytest.warns(Note, match="120 of 120 rows repeat"):
        twice = AutoClassifier().fit(X[rows], y[rows], hidden=margin[rows])
    assert_allclose(twice.predict_proba(X), once.predict_proba(X), atol=1e-6)
    rows, noise = np.tile(np.arange(60), 5), np.random.default_rng(1).permutation(y)
    for groups in (None, np.arange(300)):
        with pytest.warns(Note, match="300 of 300 rows repeat"):
            model = AutoClassifier(use_hidden=False).fit(X[rows], noise[rows], groups=groups)
        assert model.summary()["log_loss"].min() > 0.6
