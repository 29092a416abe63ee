"""Codes for a missing value and wild cells, against values that only look like them."""

import numpy as np
import pandas as pd
import pytest

import lupi
from lupi.cells.options import FrameOptions
from lupi.columns.reading import read_frame, read_labels

pytestmark = pytest.mark.filterwarnings("ignore::lupi.Note")

RANDOM = np.random.default_rng(0)
AGES, COSTS = RANDOM.integers(18, 80, 200) * 1.0, RANDOM.lognormal(6, 1, 200).round(2)
CHANGES, RATINGS = RANDOM.normal(0, 5, 200).round(1), RANDOM.integers(1, 6, 200) * 1.0


def planted(values, *cells):
    return np.concatenate([cells, values[len(cells) :]])


def read(values, **options):
    frame, schema = read_frame(pd.DataFrame({"x": values}), "X", FrameOptions(**options))
    np.testing.assert_array_equal(schema.expand(pd.DataFrame({"x": values})), frame)
    return frame["x"].to_numpy()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [-999] * 2),
        (AGES, [999] * 60),
        (AGES, [-9] * 150),
        (CHANGES, [-200] * 5),
        (CHANGES, [9999.9] * 4),
        (RATINGS, [98] * 3 + [99] * 9),
        (RATINGS, [-8] * 4 + [-9] * 4),
        (COSTS, [-9999] * 3 + [999_999] * 3),
    ],
)
def test_a_code_is_missing(values, codes):
    np.testing.assert_array_equal(
        read(planted(values, *codes)), planted(values, *[np.nan] * len(codes))
    )
    assert read(planted(values, *codes), valid=tuple(map(str, codes)))[0] == codes[0]


@pytest.mark.parametrize(
    "values",
    [
        planted(COSTS + 5000, *[0] * 50),
        planted(COSTS, *[50_000] * 20),
        planted(AGES, *[999] * 120),
        planted(AGES, *[99] * 5),
        planted(CHANGES, *[-9] * 9),
        planted(RATINGS, *[-1] * 40),
        planted(np.zeros(200), 1, 1),
    ],
)
def test_a_value_stays(values):
    np.testing.assert_array_equal(read(values), values)


@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal", "poisson", "logistic"])
def test_ordinary_samples_are_nearly_never_touched(draw):
    block = getattr(np.random.default_rng(1), draw)(size=(150, 200)).astype(float).round(2)
    assert (read_frame(block, "X", FrameOptions())[0] != block).any(axis=0).sum() <= 2


def test_a_wild_cell_counts_as_the_nearest_other():
    assert read(planted(AGES, 4500))[0] == AGES[1:].max()


def test_codes_in_a_target():
    assert pd.isna(read_labels(planted(RATINGS, -99, -99), FrameOptions())).sum() == 2
    X, y = AGES[:, None], planted(AGES + CHANGES, 999, 999)
    with pytest.raises(ValueError, match=r"is 999 in 2 rows.*put NaN in its place.*valid='999'"):
        lupi.AutoRegressor(use_hidden=False).fit(X, y)
    assert lupi.AutoRegressor(use_hidden=False, valid=[999]).fit(X, y).predict(X).mean() > 40
