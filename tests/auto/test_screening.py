"""Unlabelled rows whose hidden values would mislead a teacher."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from lupi import AutoClassifier, AutoRegressor, HiddenInformationWarning
from lupi.auto import shift
from lupi.auto.rows import FoldedRows
from lupi.core.data import TrainingData

LABELLED, ROWS = 90, 290
LATE = np.arange(ROWS) >= LABELLED
FIFTH = LATE & (np.arange(ROWS) % 5 == 0)


def students(seed=0):
    """X, a final mark and three hidden columns, for the training rows and 1000 more."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS + 1000, 8))
    ability = X.sum(axis=1) / np.sqrt(8) + 0.7 * rng.normal(size=len(X))
    noise = 0.4 * rng.normal(size=(3, len(X)))
    marks = {"first": 11 + 3 * (ability + noise[0]), "second": 11 + 3 * (ability + noise[1])}
    hidden = pd.DataFrame(marks).round().assign(absences=rng.poisson(3, len(X)).astype(float))
    return X, ability + noise[2], hidden[:ROWS]


def fit(make, X, y, hidden, labels="auto", **rows):
    """The model, and its warnings about the hidden columns."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = make(labels=labels)
        model.fit(X[:ROWS], np.where(LATE, np.nan, y[:ROWS]), hidden=hidden, **rows)
    return model, [str(w.message) for w in caught if w.category is HiddenInformationWarning]


def changed(hidden, rows, values):
    return hidden.mask(pd.Series(rows), values, axis=0)


FAULTS = {
    "zeros": (lambda h: changed(h, LATE, 0.0), "such as 0 .* 200 of 200"),
    "some zeros": (lambda h: changed(h, FIFTH, 0.0), "such as 0 .* 40 of 200"),
    "reversed": (lambda h: changed(h, LATE, 2 * h.mean() - h), "relation.* 200 of 200"),
    "out of order": (
        lambda h: pd.concat([h[~LATE], h[LATE][::-1]], ignore_index=True),
        "relation.* 200 of 200",
    ),
    "shifted": (lambda h: changed(h, LATE, h + 6), "200 of 200"),
    "some in another unit": (lambda h: changed(h, FIFTH, h * 10.1), "outside.* 40 of 200"),
    "one column empty": (
        lambda h: h.assign(first=h["first"].mask(LATE)),
        "column 'first'.*an empty cell.*without it",
    ),
    "a word": (
        lambda h: changed(h[["first"]].gt(11).replace({True: "pass", False: "fail"}), LATE, "tbd"),
        "'tbd'.* 200 of 200",
    ),
}


@pytest.mark.parametrize("make", [AutoClassifier, AutoRegressor])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_does_no_harm(make, fault):
    X, y, hidden = students()
    y = y > 0 if make is AutoClassifier else y
    spoil, expected = FAULTS[fault]
    model, said = fit(make, X, y, spoil(hidden))
    assert pd.Series(said).str.contains(expected).tolist() == [True]
    assert "'first'" in said[0]
    plain, _ = fit(make, X, y, None)
    assert model.score(X[ROWS:], y[ROWS:]) > plain.score(X[ROWS:], y[ROWS:]) - 0.015


@pytest.mark.parametrize("container", [pd.DataFrame, np.array, sparse.csr_array])
def test_rows_set_aside_are_as_if_left_empty(container):
    X, y, hidden = students()
    typed, empty = (
        fit(AutoRegressor, X, y, container(changed(hidden, FIFTH, value).to_numpy()))[0]
        for value in (-999.0, np.nan)
    )
    assert_allclose(typed.predict(X), empty.predict(X), atol=1e-8)


def test_a_faulty_column_among_sound_ones_is_as_if_absent():
    X, y, hidden = students()
    spoilt, _ = fit(AutoRegressor, X, y, hidden.assign(first=hidden["first"] + 5 * LATE))
    assert_allclose(
        spoilt.predict(X), fit(AutoRegressor, X, y, hidden.drop(columns="first"))[0].predict(X)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("choice", ["chance", "a visible column", "balanced classes", "subject"])
def test_no_alarm_at_how_rows_were_chosen_for_labelling(choice, seed):
    rng = np.random.default_rng(seed)
    X, mark, hidden = students(seed)
    X, y, groups = X[:ROWS], mark[:ROWS] > 1, None
    hidden = hidden.assign(cost=rng.lognormal(sigma=2, size=ROWS), flag=rng.random(ROWS) < 0.03)
    order = np.arange(ROWS)
    if choice == "a visible column":
        order = np.argsort(X[:, :4].sum(axis=1) + 2 * rng.normal(size=ROWS))
    elif choice == "balanced classes":
        order = np.argsort(pd.Series(y).groupby(y).cumcount(), kind="stable")
    elif choice == "subject":
        groups = np.arange(ROWS) // 30
        hidden["absences"] += 5 * rng.normal(size=10)[groups]
    assert not fit(AutoClassifier, X[order], y[order], hidden.iloc[order], groups=groups)[1]


def test_the_excess_of_a_value_against_fishers_exact_test():
    y = np.where(LATE, np.nan, np.arange(ROWS) % 2)
    X = np.random.default_rng(0).normal(size=(ROWS, 2))
    rows = FoldedRows.arrange(X, TrainingData.of(X, y), None, np.random.RandomState(0))
    for early, late in [(3, 60), (80, 200)]:
        codes = np.r_[np.arange(LABELLED) < early, np.arange(ROWS - LABELLED) < late].astype(int)
        exact = np.log(stats.hypergeom.sf(late - 1, ROWS, early + late, ROWS - LABELLED))
        log_p = shift.excess_of_each_value(shift.Samples(rows), codes)[1][1]
        assert exact - 1e-6 <= log_p <= exact + (1e-6 if late == 200 else 3)
