"""Boosting by trees: where a tree may stand, and which one each round adds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from lupi.boosting.design import Design
from lupi.boosting.objectives import FACTORIZED, Masses, Objective
from lupi.boosting.parts import Parts, Sampler
from lupi.boosting.trees import Bins, Blocks, Tree, grow
from lupi.boosting.updates import bound


@dataclass(frozen=True)
class Site:
    """Pseudo-rows that one tree reads. `spread` carries its values to the rows' scores, or, if
    `hidden`, to the options'. `size` is M: twice the most that one row can collect.
    """

    blocks: Blocks
    spread: Any
    hidden: bool
    size: float = 2.0


class Ensemble:
    """The scores `a` of some rows and `b` of the options of `parts`, as trees are added."""

    def __init__(self, design: Design, loss: str, sampler: Sampler, n_classes: int) -> None:
        if design.pool is None:
            self.parts, self.sites = _table_sites(design, loss, sampler)
        else:
            self.parts, self.sites = design.parts, _bag_sites(design)
        self.a = np.zeros((self.parts.n_rows, n_classes))
        self.b = np.zeros((self.parts.probs.shape[1], n_classes))

    def add(self, tree: Tree) -> None:
        site = self.sites[tree.site]
        scores = self.b if site.hidden else self.a
        scores += site.spread @ tree.values.take(tree.leaves(site.blocks), axis=0)

    def boost(
        self, objective: Objective, weights: np.ndarray, max_depth: int, learning_rate: float
    ) -> Iterator[tuple[Tree, float, float]]:
        """Add trees for ever. Yields each, the new objective, and the bound on its change."""
        matrices = {id(matrix): matrix for site in self.sites for matrix, _ in site.blocks}
        binned = {key: Bins(matrix) for key, matrix in matrices.items()}
        smoothing = weights[weights > 0].mean() / 2  # restrains leaves that hold one class
        masses = objective(self.a, self.b, weights)
        while True:
            candidates = []
            for index, site in enumerate(self.sites):
                tree, of_leaves = grow(
                    index,
                    site.blocks,
                    [binned[id(matrix)] for matrix, _ in site.blocks],
                    _pseudo_row_masses(site, masses),
                    max_depth=max_depth,
                    size=site.size,
                    smoothing=smoothing,
                )
                tree = replace(tree, values=learning_rate * tree.values)
                up, down = np.hsplit(of_leaves, 2)
                candidates.append((bound(tree.values, up, down, site.size).sum(), tree))
            promised, tree = min(candidates, key=lambda candidate: candidate[0])
            self.add(tree)
            masses = objective(self.a, self.b, weights)
            yield tree, masses.value, promised


def _pseudo_row_masses(site: Site, masses: Masses) -> np.ndarray:
    pair = (masses.up_b, masses.down_b) if site.hidden else (masses.up_a, masses.down_a)
    return site.spread.T @ np.hstack(pair)


def _table_sites(design: Design, loss: str, sampler: Sampler) -> tuple[Parts, list[Site]]:
    """Trees on x, and on x with one part: more would break the product form. A loss that has no
    such form gets all the hidden columns as one part.
    """
    parts, features, rows = design.parts, design.features, np.arange(design.parts.n_rows)
    sites = [Site([(design.inputs, rows)], sparse.eye_array(len(rows), format="csr"), False)]
    if not parts.counts.any():
        return parts, sites
    if loss not in FACTORIZED:
        parts, combine = sampler.flatten(parts)
        features = combine @ features
    # A tree's value depends on the row as well, so each entry becomes an option of its own.
    probs, n_parts = parts.probs, int(parts.counts[0])
    own = (probs.data, np.arange(probs.nnz), probs.indptr)
    row, position = np.divmod(np.repeat(np.arange(probs.shape[0]), np.diff(probs.indptr)), n_parts)
    identity = sparse.eye_array(probs.nnz, format="csc")
    for part in range(n_parts):
        entries = np.flatnonzero(position == part)
        blocks = [(design.inputs, row[entries]), (features, probs.indices[entries])]
        sites.append(Site(blocks, identity[:, entries], True))
    return Parts(parts.starts, sparse.csr_array(own, shape=(probs.shape[0], probs.nnz))), sites


def _bag_sites(design: Design) -> list[Site]:
    """Trees on one patch, summed over all the patches of a bag or over its foreground."""
    pool = design.pool
    used = np.unique(pool.indices)
    blocks, size = [(design.patches, used)], 2 * pool.sum(axis=1).max()
    sites = [Site(blocks, pool[:, used], False, size)]
    if design.parts.counts.any():
        sites.append(
            Site(blocks, sparse.diags_array(pool.sum(axis=0)).tocsc()[:, used], True, size)
        )
    return sites
