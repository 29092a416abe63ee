import numpy as np
from numpy.testing import assert_array_equal

from lupi.core.target import ClassTarget, NumberTarget
from lupi.model_selection.folds import assign_folds, row_keys


def folds(X, y, groups=None):
    key = row_keys(X, y >= 0, np.random.RandomState(0))
    return assign_folds(key, ClassTarget(y, np.arange(y.max() + 1)), np.ones(len(y)), 4, groups)


def test_every_class_is_spread_evenly():
    y = np.repeat([0, 1, 2, -1], [41, 4, 13, 20])
    fold = folds(np.random.default_rng(0).normal(size=(len(y), 3)), y)
    for label in range(-1, 3):
        assert np.ptp(np.bincount(fold[y == label], minlength=4)) <= 1


def test_copies_share_a_fold_wherever_they_stand():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 3)), np.arange(40) % 2
    rows = rng.permutation(np.repeat(np.arange(40), 2))
    assert_array_equal(folds(X[rows], y[rows]), folds(X, y)[rows])


def test_equal_rows_of_coarse_columns_are_spread():
    X, y = (np.arange(80) % 2)[:, None].astype(float), np.arange(80) % 2
    assert_array_equal(np.bincount(folds(X, y)[y == 0]), [10] * 4)


def test_groups_stay_whole_and_every_fold_has_labels():
    groups = np.repeat(np.arange(8), 5)
    y = np.where(groups < 3, np.arange(40) % 2, -1)
    fold = folds(np.random.default_rng(0).normal(size=(40, 3)), y, groups)
    assert not np.ptp(fold.reshape(8, 5), axis=1).any()
    assert set(fold) == set(fold[y >= 0]) == {0, 1, 2}


def test_numbers_are_spread_evenly_by_size():
    rng = np.random.default_rng(0)
    y = np.sort(rng.lognormal(size=200))
    fold = assign_folds(rng.random(200), NumberTarget(y), np.ones(200), 4)
    assert all((np.bincount(tenth) == 5).all() for tenth in fold.reshape(10, 20))
