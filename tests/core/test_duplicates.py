import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from lupi.core.data import TrainingData
from lupi.core.duplicates import find_duplicates, with_duplicates_grouped


def rows(X, hidden=None, groups=None):
    return TrainingData.of(X, np.arange(X.shape[0]) % 2, hidden, groups)


def survey(rng, n_rows, n_columns):
    """Answers from 0 to 2, which a common trait ties together."""
    trait = rng.normal(size=(n_rows, 1))
    return np.digitize(trait + rng.normal(size=(n_rows, n_columns)), [0, 1.5])


TABLES = {
    "measurements": lambda rng: rng.normal(size=(100, 3)),
    "survey": lambda rng: pd.DataFrame(rng.choice(list("abc"), (100, 25))),
    "gaps": lambda rng: np.where(rng.random((100, 9)) < 0.2, np.nan, rng.normal(size=(100, 9))),
    "sparse": lambda rng: sparse.csr_array(rng.poisson(0.02, (100, 900))),
    "images": lambda rng: rng.integers(17, size=(100, 4, 4)),
}


@pytest.mark.parametrize(("n_listed", "copies"), [(100, 2), (100, 6), (10, 2)])
@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_rows_that_are_listed_again_are_duplicates(make, n_listed, copies):
    data = rows(make(np.random.default_rng(0)))
    assert find_duplicates(data) is None
    source = np.r_[np.arange(100), np.tile(np.arange(n_listed), copies - 1)]
    assert_array_equal(find_duplicates(data.take(source)), source)


@pytest.mark.parametrize("n_rows", [60, 3000])
@pytest.mark.parametrize("n_columns", [1, 3, 6, 10, 16])
def test_rows_that_coincide_by_chance_are_not(n_rows, n_columns):
    table = survey(np.random.default_rng(0), n_rows, n_columns + 1)
    assert find_duplicates(rows(table[:, 1:], table[:, :1])) is None


def test_hidden_values_show_duplicates_that_few_visible_columns_cannot():
    rng = np.random.default_rng(0)
    source = np.tile(np.arange(80), 2)
    data = rows(survey(rng, 80, 2), rng.normal(size=(80, 2))).take(source)
    assert_array_equal(find_duplicates(data), source)


def test_a_subject_under_two_names_becomes_one_group():
    X = np.random.default_rng(0).normal(size=(60, 4))
    X[57:] = X[:3]
    grouped, count = with_duplicates_grouped(rows(X, groups=np.arange(60) // 3))
    assert (count, grouped.groups[57], len(set(grouped.groups))) == (6, grouped.groups[0], 19)
    assert with_duplicates_grouped(grouped)[1] == 0


def test_a_few_copies_do_not_make_one_site_of_all():
    X = np.random.default_rng(0).normal(size=(60, 4))
    X[[10, 20, 30, 40, 50]] = X[:5]
    grouped, _ = with_duplicates_grouped(rows(X, groups=np.arange(60) // 10))
    assert len(set(grouped.groups)) == 6
    assert not grouped.groups[::10].any()
