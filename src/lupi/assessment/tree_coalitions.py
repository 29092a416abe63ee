"""The scores of a sum of trees, as features join and leave a coalition one by one.

A pair of a row and a background row reaches a leaf if each meets the conditions on the features
that it supplies. So when one feature changes sides, only the leaves that test it need a visit.
"""

from typing import NamedTuple

import numpy as np

from lupi.predictors.trees import Trees
from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit


class Leaves(NamedTuple):
    """Leaf k adds `values[k]` to the sum `sums[k]`, and has the conditions from `starts[k]` on."""

    values: Floats
    sums: Indices
    starts: Indices
    conditions: Indices
    features: Indices


class Forest:
    """Trees as their leaves' conditions. Condition 2c is "at most cut c", and 2c + 1 "above it"."""

    def __init__(self, trees: Trees) -> None:
        self.trees = trees
        # Trees whose weights are proportional add up to one number, times their direction.
        sizes = np.abs(trees.weights).max(axis=1)
        units = trees.weights / np.where(sizes, sizes, 1)[:, None]
        self.directions, direction = np.unique(units, axis=0, return_inverse=True)
        cuts, cut = np.unique(trees.feature + 1j * trees.threshold, return_inverse=True)
        self._features, self._thresholds = cuts.real.astype(np.intp), cuts.imag

        # Nodes index this array as they are: splits from its start, and leaves from its end.
        branch = np.full(len(trees.feature) + len(trees.leaves), -1)
        branch[trees.children.ravel()] = np.arange(trees.children.size)
        tree = np.zeros_like(branch)
        tree[trees.roots] = np.arange(len(trees.roots))
        nodes, path = ~np.arange(len(trees.leaves)), []
        while (climbing := branch[nodes] >= 0).any():
            split, side = np.divmod(branch[nodes], 2)
            path.append(np.where(climbing, 2 * cut[split] + side, -1))
            nodes = np.where(climbing, split, nodes)
        paths = np.array(path, dtype=np.intp).reshape(-1, len(nodes)).T
        leaf, conditions = np.nonzero(paths >= 0)[0], paths[paths >= 0]
        self.leaves = Leaves(
            trees.leaves * sizes[tree[nodes]],
            direction.ravel()[tree[nodes]],
            np.searchsorted(leaf, np.arange(len(nodes) + 1)),
            conditions,
            self._features[conditions // 2],
        )
        self.testing = {
            feature: np.unique(leaf[self.leaves.features == feature])
            for feature in np.unique(self._features).tolist()
        }

    def met_by(self, X: Floats) -> np.ndarray:
        """Conditions by rows."""
        above = X.T[self._features] > self._thresholds[:, None]
        return np.stack([~above, above], axis=1).reshape(-1, len(X)).astype(np.uint8, order="C")


class TreeScores:
    """From a coalition to the scores of all pairs. A new coalition costs only what it changes."""

    def __init__(self, forest: Forest, X: Floats, background: Floats) -> None:
        self._forest, self._met = forest, (forest.met_by(X), forest.met_by(background))
        self._coalition = np.zeros(X.shape[1], dtype=bool)
        self._of_background = forest.trees(background)[:, None]
        self._changes = np.zeros((len(forest.directions), len(background), len(X)))

    def __call__(self, coalition: np.ndarray) -> Floats:
        forest = self._forest
        for feature in np.flatnonzero(coalition != self._coalition).tolist():
            self._coalition[feature] ^= True
            if (visited := forest.testing.get(feature)) is not None:
                _move(forest.leaves, visited, feature, self._coalition, *self._met, self._changes)
        return np.tensordot(self._changes, forest.directions, (0, 0)) + self._of_background


@njit()
def _move(
    leaves: Leaves,
    visited: Indices,
    feature: int,
    coalition: np.ndarray,
    own_met: np.ndarray,
    other_met: np.ndarray,
    changes: Floats,
) -> None:
    """Add what `feature` has changed by joining the coalition, or by leaving it."""
    n_own, n_other = own_met.shape[1], other_met.shape[1]
    # Whether a row meets the leaf's conditions: [0] those on its other features, [1] on this one.
    own, other = np.empty((2, n_own), np.uint8), np.empty((2, n_other), np.uint8)
    change = np.empty((2, n_own))
    for leaf in visited:
        path = range(leaves.starts[leaf], leaves.starts[leaf + 1])
        other[:] = 1
        for step in path:
            moves, condition = int(leaves.features[step] == feature), leaves.conditions[step]
            if moves or not coalition[leaves.features[step]]:
                for j in range(n_other):
                    other[moves, j] &= other_met[condition, j]
        reached = 0
        for j in range(n_other):
            reached |= other[0, j]
        if not reached:
            continue
        own[:] = 1
        for step in path:
            moves, condition = int(leaves.features[step] == feature), leaves.conditions[step]
            if moves or coalition[leaves.features[step]]:
                for i in range(n_own):
                    own[moves, i] &= own_met[condition, i]
        value, total = leaves.values[leaf] * (1 if coalition[feature] else -1), leaves.sums[leaf]
        for i in range(n_own):
            change[0, i] = value * (own[0, i] & own[1, i])
            change[1, i] = -value * (own[0, i] & (own[1, i] ^ 1))
        for j in range(n_other):
            if other[0, j]:
                met = int(other[1, j])
                for i in range(n_own):
                    changes[total, j, i] += change[met, i]
