"""Duplicate rows: the same observation listed more than once.

A duplicate of a test row must not train, labelled or not. But rows also coincide by chance where
the columns have few values. So equal rows are duplicates only if a table of this size would be
unlikely to hold their values twice.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import gammainc

from lupi.core.data import TrainingData
from lupi.solvers.arrays import Floats, Indices, checksums

# Neighbouring columns are judged together, in this many blocks.
_BLOCKS = 12
_COLUMNS_TO_SCREEN = 64
# The chances of a coincidence below which rows may be duplicates. The loosest that holds counts.
_LIMITS = (0.3, 0.03, 1e-3, 1e-5)
# It holds if there are this many times more repeats than chance gives, and significantly more.
_EXCESS, _P_VALUE = 10, 1e-3
# If a smaller share of the rows repeats in X, those whose hidden values differ are distinct.
_FEW = 0.02
# A picture that is in more rows than this, and in over one row of so many, is a placeholder.
_MOST_COPIES = 10


def find_duplicates(data: TrainingData) -> Indices | None:
    """A number for each row, which only its duplicates share. None if no row has one."""
    found = [each for each in (_equal_rows(data), *_marked(data)) if each is not None]
    return reduce(_joined, found) if found else None


def _marked(data: TrainingData) -> Iterator[Indices]:
    """By each column, such as one of pictures, in which a shared value is enough."""
    for j, column in data.schema.special.items() if data.schema else ():
        if column.marks_duplicates:
            codes = pd.factorize(data.X.iloc[:, j])[0]
            copies = np.bincount(codes + 1)[codes + 1]
            alone = (codes < 0) | (copies > max(_MOST_COPIES, len(codes) / _MOST_COPIES))
            if (copies[~alone] > 1).any():
                yield _codes(np.where(alone, -1 - np.arange(len(codes)), codes))


def _equal_rows(data: TrainingData) -> Indices | None:
    if not _count_parted(_alike(data.X), None):
        return None
    visible = _block_codes(data.X)
    duplicates = _repeats(visible)
    if data.hidden is not None:
        sizes, lacking = np.bincount(duplicates), np.bincount(duplicates, ~data.has_hidden)
        if np.mean(sizes[duplicates] > 1) < _FEW:
            duplicates = np.where(
                lacking[duplicates] > 0, duplicates, len(sizes) + np.arange(len(duplicates))
            )
        duplicates = _joined(duplicates, _repeats(visible + _block_codes(data.hidden)))
    return _codes(duplicates) if _count_parted(duplicates, None) else None


def with_duplicates_grouped(data: TrainingData) -> tuple[TrainingData, int]:
    """The rows with groups that keep duplicates together, and how many rows needed that."""
    if data.groups is None:
        return grouped_by(find_duplicates(data), data)
    if not any(_count_parted(alike, data.groups) for alike in (_alike(data.X), *_marked(data))):
        return data, 0
    # Copies within a group, such as the halves of a soft label, are no sign of copies between them.
    tables = (table for table in (data.X, data.hidden) if table is not None)
    copies = _together([data.groups, *(codes for each in tables for codes in _block_codes(each))])
    _, firsts, which = np.unique(copies, return_index=True, return_inverse=True)
    duplicates = find_duplicates(data.take(firsts))
    return grouped_by(None if duplicates is None else duplicates[which], data)


def grouped_by(duplicates: Indices | None, data: TrainingData) -> tuple[TrainingData, int]:
    if duplicates is None or not (count := _count_parted(duplicates, data.groups)):
        return data, 0
    if data.groups is None:
        return replace(data, groups=duplicates), count
    groups = _joined(duplicates, data.groups)
    if 2 * (groups.max() + 1) < len(np.unique(data.groups)):
        # A few copies must not chain the sites into one. They go where their first listing is.
        groups = data.groups[_firsts(duplicates)]
    return replace(data, groups=groups), count


def _count_parted(duplicates: Indices, groups: Indices | None) -> int:
    """How many rows have a duplicate that their group does not hold."""
    units = np.arange(len(duplicates)) if groups is None else groups
    parted = np.bincount(duplicates, units != units[_firsts(duplicates)])
    return int(np.count_nonzero(parted[duplicates]))


def _firsts(codes: Indices) -> Indices:
    """For each row, the first with its code."""
    _, first, which = np.unique(codes, return_index=True, return_inverse=True)
    return first[which]


def _joined(a: Indices, b: Indices) -> Indices:
    """The finest partition that keeps together whatever either of these does."""
    graph = sparse.coo_array((np.ones(len(a)), (_firsts(a), _firsts(b))), shape=(len(a), len(a)))
    return _codes(connected_components(graph, directed=False)[1][_firsts(a)])


def _alike(X: Any) -> Indices:
    """A number for each row, which equal rows share. At little cost, it tells most others apart."""
    if sparse.issparse(X):
        return np.zeros(X.shape[0], dtype=np.intp)
    others = []
    if isinstance(X, pd.DataFrame):
        numbers = X.select_dtypes("number").to_numpy(float, na_value=np.nan)
        others = [column for _, column in X.select_dtypes(exclude="number").items()]
    else:
        numbers = X.reshape(len(X), -1) if X.dtype.kind in "biuf" else np.empty((len(X), 0))
    codes = _codes(_finite_sums(numbers[:, :_COLUMNS_TO_SCREEN]))
    if codes.max() + 1 == len(codes):
        return codes
    return _together([_codes(_finite_sums(numbers)), *map(_codes, others)])


def _finite_sums(numbers: np.ndarray) -> Floats:
    return checksums(np.nan_to_num(numbers.astype(float), copy=False, posinf=0, neginf=0))


def _codes(values: Any) -> Indices:
    try:
        return pd.factorize(values, use_na_sentinel=False)[0]
    except TypeError:  # Cells such as lists, for a pipeline of the user's.
        return pd.factorize(pd.Series(values).map(repr))[0]


def _together(codes: list[Indices]) -> Indices:
    combined = codes[0]
    for each in codes[1:]:
        combined = _codes(combined * (each.max() + 1) + each)
    return combined


def _block_codes(table: Any) -> list[Indices]:
    """For each block of columns, a number for each row that stands for its values there."""
    if not isinstance(table, pd.DataFrame):
        table = table.tocsc() if sparse.issparse(table) else table.reshape(len(table), -1)
        table = pd.DataFrame(table) if table.dtype.kind not in "biuf" else table
    blocks = np.array_split(np.arange(table.shape[1]), max(min(_BLOCKS, table.shape[1]), 1))
    if isinstance(table, pd.DataFrame):
        return [_together([_codes(table.iloc[:, j]) for j in each]) for each in blocks if len(each)]
    return [_codes(_hashes(table[:, each[0] : each[-1] + 1])) for each in blocks if len(each)]


def _hashes(block: Any) -> np.ndarray:
    """Exact in integers, and the same for a dense and a sparse block, since a zero adds nothing."""
    block = sparse.csr_array(block, dtype=np.float64, copy=True)
    block.sum_duplicates()
    block.eliminate_zeros()
    cells = np.where(np.isnan(block.data), np.nan, block.data).view(np.uint64)
    cells = pd.util.hash_array(cells + pd.util.hash_array(block.indices.astype(np.int64)))
    return np.diff(np.cumsum(np.append(np.uint64(0), cells))[block.indptr])


def _repeats(blocks: list[Indices]) -> Indices:
    """A number for each row, which is shared by the equal rows that chance does not explain."""
    pattern = _together(blocks)
    copies = np.bincount(pattern)
    alone = len(copies) + np.arange(len(pattern))
    if copies.max() == 1:
        return alone
    expected = np.empty(len(copies))
    expected[pattern] = len(pattern) * _chance(blocks, copies[pattern])
    for limit in _LIMITS:
        rare = expected < limit
        found, by_chance = np.sum(rare & (copies > 1)), expected[rare].sum() / 2
        if found > _EXCESS * by_chance and gammainc(found, by_chance) < _P_VALUE:
            return np.where(rare[pattern], pattern, alone)
    return alone


def _chance(blocks: list[Indices], copies: Indices) -> Floats:
    """The probability that another row has each row's values, judged by the rows unlike it.

    Columns depend on each other, so each block gets the highest probability that it has by itself
    or given any one block before it.
    """

    def others(codes: Indices) -> Indices:
        return np.bincount(codes)[codes] - copies

    chance = np.ones(len(copies))
    for position, block in enumerate(blocks):
        best = marginal = (others(block) + 1) / (len(copies) - copies + 1)
        for given in blocks[:position]:
            conditional = (others(_together([given, block])) + marginal) / (others(given) + 1)
            best = np.maximum(best, conditional)
        chance *= best
    return chance
