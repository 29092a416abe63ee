"""The one way to assign rows to folds.

With keys from `row_keys`, a row's fold depends on its values and not on its position. Copies of a
row, as bagging or oversampling make them, then share a fold, and an integer weight equals
repeating the row.
"""

import numpy as np

from lupi.core.target import Target
from lupi.solvers.arrays import Floats, Indices, Matrix, checksums


def row_keys(X: Matrix, labelled: np.ndarray, rng: np.random.RandomState) -> Floats:
    """A random number in [0, 1) for each row, the same for its copies."""
    key = checksums(X, rng.normal(scale=1000.0, size=X.shape[1])) % 1.0
    # When a few coarse columns leave only some distinct rows, equal rows are not copies.
    coarse = len(np.unique(key[labelled])) <= max(labelled.sum() / 4, 1)
    return rng.uniform(size=len(key)) if coarse else key


def assign_folds(
    key: Floats, target: Target, weight: Floats, n_folds: int, groups: Indices | None = None
) -> Indices:
    """Give whole groups to the folds in turn: by stratum, the rarest first, and then by `key`.

    A group counts as its rarest stratum, which is the one that a fold is likeliest to miss, and
    groups without a label come last. Every fold gets a labelled row, so there may be fewer than
    `n_folds`. Without groups, or if one has all the labels, rows of equal key form a group.

    StratifiedGroupKFold places groups greedily by their class counts, so its "shuffled" repeats
    are nearly the same folds, and it is slow with thousands of groups.
    """
    labelled = target.labelled
    strata = target.strata(weight)[labelled]
    if groups is None or len(np.unique(groups[labelled])) < 2:
        groups = np.unique(key, return_inverse=True)[1]
    else:
        groups = np.unique(groups, return_inverse=True)[1]
    n_groups = groups.max() + 1
    rarity = np.argsort(np.argsort(np.bincount(strata, weight[labelled]).round(6), kind="stable"))
    rarest, first = np.full(n_groups, len(rarity)), np.ones(n_groups)
    np.minimum.at(rarest, groups[labelled], rarity[strata])
    np.minimum.at(first, groups, key)
    fold = np.empty(n_groups, dtype=np.intp)
    count = min(n_folds, np.sum(rarest < len(rarity)))
    fold[np.lexsort((first, rarest))] = np.arange(n_groups) % count
    return fold[groups]
