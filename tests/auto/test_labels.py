"""Labels that were chosen, that are late, or that are soft."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import expit, softmax

from lupi import AutoClassifier, AutoRegressor, HiddenInformationWarning
from lupi.auto import shift
from lupi.auto.choice import offset_to_mean
from lupi.auto.encoding import encode_visible
from lupi.auto.labels import examine_labels
from lupi.auto.screening import Screen
from lupi.core.data import TrainingData
from lupi.core.likelihoods import Multinomial

pytestmark = pytest.mark.filterwarnings("ignore:The labelled rows differ")


def patients(seed, n_rows=800, visible=0.7):
    """X explains the share `visible` ** 2 of a severity, which a hidden test measures."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    severity = visible * X.sum(axis=1) / 2 + np.sqrt(1 - visible**2) * rng.normal(size=n_rows)
    hidden = pd.DataFrame({"test": severity + 0.2 * rng.normal(size=n_rows)})
    return X, severity + 0.4 * rng.normal(size=n_rows), hidden, rng.random(n_rows)


def chance_of(hidden):
    return expit(-1.6 + hidden["test"].to_numpy())


def examined(X, y, hidden, labels="auto", **rows):
    return examine_labels(TrainingData.of(X, y, hidden, task="regression", **rows), labels)


@pytest.mark.parametrize("cuts", [[0.5], [-0.5, 0.5]])
def test_risks_hold_for_all_the_rows(cuts):
    biases = []
    for seed in range(3):
        X, number, hidden, draw = patients(seed)
        y = np.digitize(number, cuts)
        known = np.where(draw < chance_of(hidden), y, np.nan)
        with pytest.warns(UserWarning, match="as if they had been chosen"):
            model = AutoClassifier().fit(X, known, hidden=hidden)
        shares = np.bincount(y) / len(y)
        assert np.mean(known == len(cuts)) / np.mean(~np.isnan(known)) > shares[-1] + 0.15
        biases.append(model.predict_proba(X).mean(axis=0) - shares)
    assert np.abs(np.mean(biases, axis=0)).max() < 0.035


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_numbers_and_intervals_hold_for_all_the_rows(container):
    X, y, hidden, draw = patients(0, 2000)
    y += (hidden["test"] > 0.5) * 1.5 * np.random.default_rng(1).normal(size=len(y))
    X = container(np.hstack([X, np.zeros((len(y), 400 * (container is not np.array)))]))
    model = AutoRegressor().fit(X, y.where(draw < chance_of(hidden)), hidden=hidden)
    assert model.labelling_ == "chosen"
    assert abs(model.predict(X).mean() - y.mean()) < 0.08
    assert y.between(*model.predict_interval(X, 0.7).T).mean() == pytest.approx(0.7, abs=0.05)


def test_a_choice_by_the_visible_columns_needs_no_hidden_ones():
    X, y, _, draw = patients(0)
    known = np.where(draw < expit(-1.6 + X.sum(axis=1) / 2), y, np.nan)
    model = AutoRegressor(use_hidden=False).fit(X, known)
    assert model.labelling_ == "chosen"
    assert abs(model.predict(X).mean() - y.mean()) < 0.15 < np.nanmean(known) - y.mean() - 0.2


def test_the_weights_are_the_inverse_of_the_true_chances():
    X, y, hidden, draw = patients(0, 3000)
    chance = chance_of(hidden)
    known = draw < chance
    found = examined(X, np.where(known, y, np.nan), hidden)
    assert found.kind == "chosen"
    ipw = found.data.target.ipw[known]
    assert ipw.sum() == pytest.approx(len(y))
    assert np.median(np.abs(np.log(ipw * chance[known]))) < 0.12


def test_random_labels_are_seldom_taken_for_chosen_ones():
    kinds = []
    for seed in range(40):
        X, y, hidden, draw = patients(seed, 300)
        kinds.append(examined(X, np.where(draw < 0.2, y, np.nan), hidden).kind)
    assert kinds.count("random") >= 38


def test_a_shift_that_nothing_explains_stops_the_fit():
    X, y, hidden, draw = patients(0, visible=0.0)
    known, spoilt = np.where(draw < 0.2, y, np.nan), hidden.sub(0.7 * (draw >= 0.2), axis=0)
    with pytest.raises(ValueError, match=r"'test'.*labels='chosen'.*spoilt.*labels='random'"):
        AutoRegressor().fit(X, known, hidden=spoilt)
    with pytest.warns(HiddenInformationWarning, match="set aside"):
        model = AutoRegressor(labels="random").fit(X, known, hidden=spoilt)
    assert abs(model.predict(X).mean() - np.nanmean(known)) < 0.05
    assert examined(X, known, spoilt, "chosen").kind == "chosen"


@pytest.mark.parametrize("placeholder", [0.0, 7.0])
def test_placeholders_are_set_aside_beside_chosen_labels(placeholder):
    X, y, hidden, draw = patients(0)
    known = np.where(draw < chance_of(hidden), y, np.nan)
    waiting = np.isnan(known) & (np.arange(len(y)) % 4 == 0)
    hidden[waiting] = placeholder
    with pytest.warns(HiddenInformationWarning, match=f"of {waiting.sum()} of"):
        model = AutoRegressor().fit(X, known, hidden=hidden)
    assert model.labelling_ == "chosen"
    assert abs(model.predict(X).mean() - y.mean()) < 0.1


def test_late_rows_may_drift():
    X, y, hidden, _ = patients(0, visible=0.0)
    time = np.arange(len(y))
    known, hidden = np.where(time < 200, y, np.nan), hidden.add(0.8 * (time >= 200), axis=0)
    for labels in ("auto", "random"):
        found = examined(X, known, hidden, labels, time=time)
        assert (found.kind, found.data.target.ipw) == ("late", None)
    with pytest.raises(ValueError, match="labels='late'"):
        examined(X, known, hidden, time=time % 7)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = AutoRegressor(labels="late").fit(X, known, hidden=hidden)
    assert model.summary()["uses_hidden"].any()


def test_an_unknown_kind_of_labels_is_refused():
    X, y, hidden, _ = patients(0, 20)
    with pytest.raises(ValueError, match="'chosen'"):
        AutoRegressor(labels="picked").fit(X, y, hidden=hidden)
    with pytest.raises(ValueError, match="'chosen'"):
        examined(X, y, hidden, "picked")


def test_the_offset_gives_the_mean():
    rng = np.random.default_rng(0)
    scores, weight, mean = 4 * rng.normal(size=(50, 3)), rng.random(50), np.array([0.7, 0.3, 0.0])
    moved = scores + offset_to_mean(scores, weight, mean, Multinomial())
    assert_allclose(np.average(softmax(moved, axis=1), axis=0, weights=weight), mean, atol=1e-4)


def test_l_moment_ratios_of_known_distributions():
    levels = (np.arange(20_000) + 0.5) / 20_000
    found = shift._l_moment_ratios(np.array([stats.expon.ppf(levels), 5 + 3 * levels]))
    assert_allclose(found, [[1 / 3, 1 / 6], [0, 0]], atol=1e-3)


def entered_twice(X, hidden, y, q):
    """Rows whose q is not NaN come twice, in one group: with label 1 and weight q, and with 0."""
    soft = np.flatnonzero(~np.isnan(q))
    rows = np.r_[np.arange(len(y)), soft]
    labels = np.r_[np.where(np.isnan(q), y, 1), np.zeros(len(soft))]
    weight = np.r_[np.nan_to_num(q, nan=1), 1 - q[soft]]
    return X[rows], labels, {"hidden": hidden.to_numpy()[rows], "groups": rows}, weight


@pytest.mark.parametrize("coarse", [False, True])
def test_a_soft_label_is_one_observation(coarse):
    X, number, hidden, draw = patients(0, 200)
    X = np.sign(X) if coarse else X
    q = np.where(np.arange(200) % 2, expit(number), np.nan)
    y = np.where(np.isnan(q) & (draw < 0.3), np.nan, number > 0)
    X, y, given, weight = entered_twice(X, hidden, y, q)
    data = TrainingData.of(X, y, **given, sample_weight=weight)
    _, rows = encode_visible(data, data.groups, np.random.RandomState(0))
    n_labelled = len(set(data.groups[data.labelled]))
    assert_allclose(rows.weight, weight)
    assert (rows.fold[200:] == rows.fold[1:200:2]).all()
    screen = Screen(rows, data, alike=True)
    assert_allclose(shift.Samples(screen.sound_rows()).sizes, [n_labelled, 200 - n_labelled])


@pytest.mark.parametrize("n_rows", [200, 600])
def test_soft_labels_give_calibrated_risks(n_rows):
    X, _, hidden, draw = patients(0, n_rows + 2000)
    risk = expit(-1 + 2 * hidden["test"].to_numpy())
    q = np.where(np.arange(len(X)) % 3, risk, np.nan)[:n_rows]
    train, y, given, weight = entered_twice(X[:n_rows], hidden[:n_rows], (draw < risk)[:n_rows], q)
    model = AutoClassifier().fit(train, y, **given, sample_weight=weight)
    predicted = model.predict_proba(X[n_rows:])[:, 1]
    of_training_rows = model.predict_proba(X[:n_rows])[:, 1].mean()
    assert of_training_rows == pytest.approx(np.average(y, weights=weight), abs=0.015)
    assert np.polyfit(predicted, risk[n_rows:], 1)[0] == pytest.approx(1, abs=0.2)
