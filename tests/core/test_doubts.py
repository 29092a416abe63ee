import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from lupi.core.data import TrainingData
from lupi.core.doubts import data_doubts, verdict_doubts

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], [150, 100, 50])
NOISE = RNG.normal(size=(300, 3))


def warned(X=NOISE, y=Y, hidden=NOISE, **columns):
    data = TrainingData.of(X, y, hidden, **columns)
    return " ".join(map(str, data_doubts(data) + verdict_doubts(data)))


@pytest.mark.parametrize(
    "column",
    [
        Y + 0.9 * RNG.random(300),
        np.array(["z", "a", "m"])[Y],
        np.where(np.arange(300) % 100 == 0, 2, Y),
        np.choose(Y, [np.nan, 0, 1]),
        np.arange(300),
    ],
    ids=["thresholds", "recoded", "nearly", "missing cells", "row number of a sorted file"],
)
def test_a_column_that_gives_the_label_away_is_named(column):
    assert "gives the label away: 'leak'." in warned(pd.DataFrame(NOISE).assign(leak=column))


def test_a_sparse_column_that_gives_the_label_away_is_named():
    assert "gives the label away: '3'." in warned(sparse.csr_array(np.column_stack([NOISE, Y])))


def test_sound_data_gets_no_warning():
    innocent = pd.DataFrame(NOISE).assign(
        constant=1, empty=np.nan, name=[f"p{i:03}" for i in range(300)]
    )
    assert warned(innocent) == ""
    X, y = load_breast_cancer(return_X_y=True)  # single columns reach an AUC of 0.97
    assert warned(X, y, X) == ""
    assert warned(y=Y + NOISE[:, 0], task="regression") == ""


def test_having_hidden_information_predicts_the_label():
    taken = RNG.random(300) < np.choose(Y, [0.1, 0.5, 0.9])
    message = warned(hidden=np.where(taken[:, None], NOISE, np.nan))
    assert "Merely having hidden information predicts the label" in message
    assert f"{taken[Y == 2].mean():.0%} of the rows of class '2'" in message
    one_column = pd.DataFrame({"always": NOISE[:, 0], "biopsy": np.where(taken, 1.0, np.nan)})
    assert "hidden column 'biopsy' predicts" in warned(hidden=one_column)


def test_cells_missing_at_random_seldom_warn():
    masks = np.random.default_rng(1).random((100, 300, 3)) < 0.6
    assert sum(bool(warned(hidden=np.where(mask, np.nan, NOISE))) for mask in masks) <= 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.where(np.arange(300) % 10, np.nan, Y)}, "only 30 labelled rows"),
        ({"y": np.arange(300) % 30 == 0}, "only 10 rows of class 'True'"),
        ({"hidden": np.where(np.arange(300) % 25, np.nan, 1.0)}, "only 12 rows with hidden"),
        ({"groups": np.arange(300) % 6}, "only 6 groups"),
    ],
)
def test_too_few_rows(options, message):
    assert f"too few rows to tell: {message}" in warned(**options)


NUMBERS = Y + RNG.normal(size=300)


@pytest.mark.parametrize(
    ("y", "copy", "task"),
    [
        (Y, Y, "classification"),
        (Y, np.array(["z", "a", "m"])[Y], "classification"),
        (Y, np.where(RNG.random(300) < 0.5, Y, np.nan), "classification"),
        (NUMBERS > 1, NUMBERS, "classification"),
        (NUMBERS, NUMBERS, "regression"),
        (NUMBERS, np.exp(-NUMBERS), "regression"),
    ],
)
def test_a_copy_of_the_target_among_the_hidden_columns_is_named(y, copy, task):
    hidden = pd.DataFrame({"lab": NUMBERS + NOISE[:, 0] / 3, "again": copy})
    message = warned(y=y, hidden=hidden, task=task)
    assert "a copy of the target, or nearly: 'again'. Unless it" in message
    partly = np.where(np.arange(300) % 3, y, np.nan)
    assert "labelled in effect" in warned(y=partly, hidden=hidden, task=task)


def test_the_same_doubts_for_numbers():
    leaky = pd.DataFrame(NOISE).assign(leak=NUMBERS.round(1))
    assert "gives the label away: 'leak'." in warned(leaky, NUMBERS, task="regression")
    hidden = np.where(NUMBERS[:, None] + NOISE[:, :1] > 1, NOISE, np.nan)
    assert "predicts the label: its median is" in warned(
        y=NUMBERS, hidden=hidden, task="regression"
    )


def test_a_fit_gets_the_doubts_about_its_data_and_none_about_a_verdict():
    assert data_doubts(TrainingData.of(NOISE[::10], Y[::10])) == []
    (doubt,) = data_doubts(TrainingData.of(pd.DataFrame(NOISE).assign(leak=Y), Y))
    assert "gives the label away: 'leak'." in str(doubt)


@pytest.mark.parametrize("dtype", ["Int64", "category", "string", "datetime64[s, UTC]", "m8[s]"])
def test_a_copy_of_the_label_is_found_in_any_kind_of_column(dtype):
    copy = pd.Series(Y).astype(dtype).mask(np.arange(300) % 150 == 0)
    message = warned(pd.DataFrame({"leak": copy}), hidden=pd.DataFrame({"again": copy}))
    assert "away: 'leak'." in message
    assert "nearly: 'again'." in message
