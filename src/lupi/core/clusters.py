"""Many small clusters among rows, as repeated measurements of subjects form."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import digamma

from lupi.solvers.arrays import Floats, Indices

FEWEST_COLUMNS = 4
_PROBES = 200
# Neighbours this far down the list may be the first that belong to other subjects.
_BEYOND = (4, 8, 16, 32)
# The nearest neighbour is this much closer than farther ones lead one to expect, or its label is
# this much more alike than theirs, as a share of how labels differ by chance.
_CLOSER, _MORE_ALIKE = 1.2, 0.35
# A smooth effect opens that gap by up to this many times what the next doubling of k adds.
_GROWTH = 6
_FEWEST_CLUSTERS = 10
# To part a subject leaks, and to join two does not. So the coarsest partition is taken whose
# silhouette is this share of the best.
_NEARLY = 0.8
# Neighbours are sought within blocks of this many rows, which keeps the time linear.
_BLOCK, _ROUNDS = 1024, 3


def find_clusters(points: Floats, labelled: Indices, outcome: Floats) -> Indices | None:
    """A number for each of the distinct `points`. `outcome` has a row for each labelled one."""
    points = (points - points.mean(axis=0)).astype(np.float32)
    distances, rows = _neighbours(points)
    if not len(rows):
        return None
    # A column in which neighbours are equal describes their site, and is not measured in each row.
    if not (measured := np.mean(points[rows[:, 0]] == points[rows[:, 1]], axis=0) < 0.5).all():
        enough = measured.sum() >= FEWEST_COLUMNS
        return find_clusters(points[:, measured], labelled, outcome) if enough else None
    if _closeness(distances) <= _CLOSER:
        if len(labelled) < len(points):
            rows = _neighbours(points[labelled])[1]
        if _agreement(points[labelled], rows, outcome) <= _MORE_ALIKE:
            return None
    best, clusters = 0.0, None
    for groups in _ward_partitions(points, np.median(distances[:, 1]) / 2):
        if (silhouette := _silhouette(points, groups)) < _NEARLY * best and best:
            break
        best, clusters = max(best, silhouette), groups
    return clusters


def _probes(n_rows: int) -> Indices:
    return np.random.default_rng(0).permutation(n_rows)[:_PROBES]


def _squared_distances(a: Floats, b: Floats) -> Floats:
    distances = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return distances


def _neighbours(points: Floats) -> tuple[Floats, Indices]:
    """The squared distances from some rows to their neighbours, and those rows, itself first."""
    count = 1 + 4 * max((k for k in _BEYOND if 8 * k <= len(points)), default=0)
    if count == 1:
        return np.empty((0, 1)), np.empty((0, 1), dtype=np.intp)
    found = []
    for probes in np.array_split(_probes(len(points)), min(1 + len(points) // 20_000, _PROBES)):
        distances = _squared_distances(points[probes], points)
        rows = np.argpartition(distances, count - 1)[:, :count]
        distances = np.take_along_axis(distances, rows, 1)
        found.append((np.sort(distances), np.take_along_axis(rows, distances.argsort(), 1)))
    distances, rows = map(np.vstack, zip(*found, strict=True))
    return np.maximum(distances, 1e-9), rows


def _closeness(distances: Floats) -> float:
    """In a smooth distribution the distance to the k-th neighbour grows as a power of k.

    The power between the k-th and the 4k-th says how close the first should be.
    """
    excess = [0.0]
    for k in (k for k in _BEYOND if 4 * k < distances.shape[1]):
        first, near, far = np.log(distances[:, [1, k, 4 * k]].T) / 2
        power = np.mean(far - near) / (digamma(4 * k) - digamma(k))
        excess.append(np.median(near - first) - power * (digamma(k) - digamma(1)))
    return float(np.exp(max(excess)))


def _agreement(points: Floats, rows: Indices, outcome: Floats) -> float:
    """How much more the first neighbour's label agrees than the k-th's, less 3 standard errors.

    What a linear model explains holds for new subjects too, and does not count. Nor does a smooth
    effect, under which labels go on growing apart beyond the k-th neighbour.
    """
    # Where classes are small, they would pass for subjects.
    most = min(rows.shape[1] - 1, len(outcome) / outcome.shape[1])
    sizes = [k for k in _BEYOND if 4 * k <= most]
    if not sizes or not (by_chance := 2 * outcome.var(axis=0).sum()):
        return 0.0
    design = np.column_stack([points, np.ones(len(points))])
    gram = design.T @ design + 1e-3 * np.eye(design.shape[1])
    labels = (outcome - design @ np.linalg.solve(gram, design.T @ outcome))[
        rows[:, : 4 * sizes[-1] + 1]
    ]
    differences = np.sum((labels[:, 1:] - labels[:, :1]) ** 2, axis=2) / by_chance
    excess = []
    for k in sizes:
        near, far = differences[:, k : 2 * k].mean(axis=1), differences[:, 2 * k : 4 * k].mean()
        gap, growth = near - differences[:, 0], max(far - near.mean(), 0)
        excess.append(gap.mean() - 3 * gap.std() / np.sqrt(len(gap)) - _GROWTH * growth)
    return max(excess)


def _ward_partitions(points: Floats, limit: float) -> Iterator[Indices]:
    """Ever coarser partitions, in which clusters merge while Ward's cost is under a rising limit.

    That cost grows with the clusters' sizes, so two rows that happen to be close chain nothing.
    """
    rng = np.random.default_rng(0)
    groups = np.arange(len(points))
    centres, sizes = _centres(points, groups)
    while True:
        for _ in range(_ROUNDS):
            into = np.arange(len(centres))
            for block in _blocks(centres, into.copy(), rng):
                inverse = 1 / sizes[block]
                cost = _squared_distances(centres[block], centres[block])
                cost /= np.add.outer(inverse, inverse)
                np.fill_diagonal(cost, np.inf)
                own, nearest = np.arange(len(block)), cost.argmin(axis=1)
                merges = (nearest[nearest] == own) & (nearest < own) & (cost[own, nearest] < limit)
                into[block[merges]] = block[nearest[merges]]
            groups = np.unique(into, return_inverse=True)[1][groups]
            centres, sizes = _centres(points, groups)
        if len(sizes) < _FEWEST_CLUSTERS or sizes.mean() > 2 * _BEYOND[-1]:
            return
        yield groups
        limit *= 1.4


def _blocks(points: Floats, rows: Indices, rng: np.random.Generator) -> Iterator[Indices]:
    """The leaves of a random projection tree, which seldom parts close rows."""
    if len(rows) <= _BLOCK:
        yield rows
        return
    along = points[rows] @ np.subtract(*points[rng.choice(rows, 2, replace=False)])
    for half in np.array_split(rows[np.argpartition(along, len(rows) // 2)], 2):
        yield from _blocks(points, half, rng)


def _centres(points: Floats, groups: Indices) -> tuple[Floats, Floats]:
    sizes = np.bincount(groups).astype(points.dtype)
    return sparse.csr_array((1 / sizes[groups], (groups, np.arange(len(groups))))) @ points, sizes


def _silhouette(points: Floats, groups: Indices) -> float:
    """Of some rows, with root mean square distances, which the centres give. A lone row has 0."""
    centres, sizes = _centres(points, groups)
    spread = np.bincount(groups, np.sum((points - centres[groups]) ** 2, axis=1)) / sizes
    probes = _probes(len(points))
    probes = probes[sizes[groups[probes]] > 1]
    own = np.arange(len(probes)), groups[probes]
    squares = np.maximum(_squared_distances(points[probes], centres) + spread.astype("f"), 1e-9)
    within = np.sqrt(squares[own] * sizes[own[1]] / (sizes[own[1]] - 1))
    squares[own] = np.inf
    between = np.sqrt(squares.min(axis=1))
    return float(np.sum((between - within) / np.maximum(between, within)))
