"""Signs that rows are repeated measurements of subjects, which no split should part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import digamma, fdtrc
from sklearn.neighbors import NearestNeighbors

from lupi.core.data import TrainingData
from lupi.core.target import Target
from lupi.solvers.arrays import Floats, Indices

_FEWEST_SUBJECTS = 10
_ROWS_TO_SCAN, _COLUMNS_TO_SCAN, _ROWS_TO_PROBE = 20_000, 200, 300
# A measurement has at least this many different values.
_MANY_VALUES = 15
# The intraclass correlations that betray a subject: of the label, or the mean of the measurements.
_OF_LABEL, _OF_COLUMNS, _P_VALUE = 0.4, 0.15, 1e-6
# Distances are taken over at least this many columns, each with this many different values.
_FEWEST_MEASUREMENTS, _FINE_VALUES = 4, 30
# A near twin is this much closer than farther neighbours lead one to expect, or its label is this
# much more alike than theirs, as a share of how labels differ by chance.
_CLOSER, _MORE_ALIKE = 1.2, 0.45


@dataclass(frozen=True, eq=False)
class Subjects:
    """`groups` numbers each row's subject from 0.

    `column` is their identifier's name or position, and `side` is "visible", "hidden" or "unused".
    Both are None if the subjects show only as clusters.
    """

    groups: Indices
    column: Any = None
    side: str | None = None


def find_subjects(
    data: TrainingData, unused: Mapping[str, np.ndarray] | None = None
) -> Subjects | None:
    """The subjects of rows that were given no groups. `unused` are the table's other columns."""
    if (name := subject_column(data)) is None:
        return None
    visible = not sparse.issparse(data.X) and name in pd.DataFrame(data.X)
    codes = pd.factorize(pd.DataFrame(data.X if visible else data.hidden)[name])[0]
    groups = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    return Subjects(groups, name, "visible" if visible else "hidden")


def subject_column(data: TrainingData) -> Any:
    """The name of the column whose repeated values best explain the label or the measurements."""
    data = _sample(data)
    columns = list(_named_columns(data))[:_COLUMNS_TO_SCAN]
    measured = [j for j, (_, cells) in enumerate(columns) if _is_measurement(cells)]
    ranks = _ranks([columns[j][1] for j in measured], len(data))
    outcome = _outcome(data.target.take(np.flatnonzero(data.labelled)))
    best, strongest = None, 1.0
    for j, (name, cells) in enumerate(columns):
        codes = _subject_codes(cells)
        if codes is None:
            continue
        strength = _intraclass(codes[data.labelled], outcome, pooled=True)[0] / _OF_LABEL
        others = ranks[:, [k for k, each in enumerate(measured) if each != j]]
        if others.shape[1] >= 2:
            strength = max(strength, _intraclass(codes, others).mean() / _OF_COLUMNS)
        if strength > strongest:
            best, strongest = name, strength
    return best


def has_near_duplicates(data: TrainingData) -> bool:
    """Whether each row's nearest neighbour is unlike the farther ones, past a subject's size."""
    if sparse.issparse(data.X) or data.X.ndim > 2:
        return False
    data = _sample(data)
    columns = [cells for _, cells in pd.DataFrame(data.X).items()][:_COLUMNS_TO_SCAN]
    fine = [cells for cells in columns if _is_measurement(cells, _FINE_VALUES)]
    if len(fine) < _FEWEST_MEASUREMENTS:
        return False
    points, rows = np.unique(_ranks(fine, len(data)), axis=0, return_index=True)
    known = data.labelled[rows]
    outcome = _outcome(data.target.take(rows[known]))
    return _closeness(points) > _CLOSER or _likeness(points[known], outcome) > _MORE_ALIKE


def _neighbours(points: Floats) -> tuple[list[int], Floats, Indices]:
    """Sizes k beyond a subject's, and for some rows the distances to 4k neighbours and their rows.

    Neighbour 0 is the row itself.
    """
    sizes = [k for k in (4, 8, 16, 32) if 8 * k <= len(points)]
    if not sizes:
        return [], np.empty((0, 2)), np.empty((0, 2), dtype=np.intp)
    probes = np.random.default_rng(0).permutation(points)[:_ROWS_TO_PROBE]
    search = NearestNeighbors(n_neighbors=4 * sizes[-1] + 1, algorithm="brute").fit(points)
    distances, rows = search.kneighbors(probes)
    return sizes, distances, rows


def _closeness(points: Floats) -> float:
    """In a smooth distribution the distance to the k-th neighbour grows as a power of k.

    The power between the k-th and the 4k-th says how close the first should be.
    """
    sizes, distances, _ = _neighbours(points)
    logs, excess = np.log(distances + 1e-12), [0.0]
    for k in sizes:
        power = np.mean(logs[:, 4 * k] - logs[:, k]) / (digamma(4 * k) - digamma(k))
        excess.append(np.median(logs[:, k] - logs[:, 1]) - power * (digamma(k) - digamma(1)))
    return float(np.exp(max(excess)))


def _likeness(points: Floats, outcome: Floats) -> float:
    """How much more the first neighbour's label agrees than the k-th's, less 3 standard errors."""
    sizes, _, rows = _neighbours(points)
    if not sizes or not (by_chance := 2 * outcome.var(axis=0).sum()):
        return 0.0
    # Where classes are small, they would pass for subjects.
    sizes = [k for k in sizes if 4 * k * outcome.shape[1] <= len(points)]
    differences = np.sum((outcome[rows[:, 1:]] - outcome[rows[:, :1]]) ** 2, axis=2) / by_chance
    gaps = [differences[:, k : 2 * k].mean(axis=1) - differences[:, 0] for k in sizes]
    return max((gap.mean() - 3 * gap.std() / np.sqrt(len(gap)) for gap in gaps), default=0.0)


def _outcome(target: Target) -> Floats:
    return _ranks([pd.Series(target.values)], 0) if target.classes is None else target.matrix


def _sample(data: TrainingData) -> TrainingData:
    """The first rows and not random ones, since a subject's rows often stand together."""
    return data if len(data) <= _ROWS_TO_SCAN else data.take(np.arange(_ROWS_TO_SCAN))


def _named_columns(data: TrainingData) -> Iterator[tuple[Any, pd.Series]]:
    for table in (data.X, data.hidden):
        if table is not None and not sparse.issparse(table) and table.ndim == 2:
            yield from pd.DataFrame(table).items()


def _is_measurement(cells: pd.Series, n_values: int = _MANY_VALUES) -> bool:
    return cells.dtype.kind in "iuf" and cells.nunique() >= n_values


def _ranks(columns: list[pd.Series], n_rows: int) -> Floats:
    """From 0 to 1, so that no outlier or unit counts. A missing cell is in the middle."""
    ranked = [cells.rank(pct=True).to_numpy(float, na_value=0.5) for cells in columns]
    return np.column_stack(ranked) if ranked else np.empty((n_rows, 0))


def _subject_codes(cells: pd.Series) -> Indices | None:
    """Ranks of names or whole numbers, if many repeat and none holds much of the table."""
    if cells.dtype.kind == "f" and (cells.dropna() % 1).any():
        return None
    try:
        codes = pd.factorize(cells, sort=True)[0]
    except TypeError:
        return None
    counts = np.bincount(codes[codes >= 0], minlength=1)
    repeated = counts[counts > 1]
    enough = len(repeated) >= _FEWEST_SUBJECTS and repeated.sum() >= len(codes) / 2
    return codes if enough and counts.max() <= len(codes) / 5 else None


def _intraclass(codes: Indices, values: Floats, *, pooled: bool = False) -> Floats:
    """The share of each column's variance that rows of one code have in common, or 0 if in doubt.

    It compares each code with the next, so a smooth effect of a number, such as age, is not taken
    for a subject's.
    """
    values, codes = values[codes >= 0], np.unique(codes[codes >= 0], return_inverse=True)[1]
    counts = np.bincount(codes)
    within_df, between_df = len(codes) - len(counts), len(counts) - 1
    if min(within_df, between_df + 1) < _FEWEST_SUBJECTS:
        return np.zeros(values.shape[1])
    members = sparse.csr_array((1 / counts[codes], (codes, np.arange(len(codes)))))
    means = members @ values
    precision = 1 / (1 / counts[1:] + 1 / counts[:-1])
    within = np.sum((values - means[codes]) ** 2, axis=0) / within_df
    between = precision @ np.diff(means, axis=0) ** 2 / between_df
    total = values.var(axis=0)
    if pooled:
        within, between, total = (each.sum(keepdims=True) for each in (within, between, total))
    shared = np.maximum(between - within, 0) / (2 * precision.mean())
    # Successive differences overlap, which costs a third of their degrees of freedom.
    p_value = fdtrc(2 / 3 * between_df, within_df, between / (within + 1e-12))
    return np.where(p_value < _P_VALUE, shared / np.maximum(total, shared + within + 1e-12), 0.0)
