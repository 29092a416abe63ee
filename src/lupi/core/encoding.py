"""Fitting the one encoder, which turns raw columns into numbers for every method."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lupi.columns.category import Category
from lupi.columns.reading import schema_of
from lupi.columns.schema import Schema, as_columns, pick_columns
from lupi.core.validation import check_magnitude
from lupi.predictors.encoder import Encoder, asinh_transform
from lupi.solvers.arrays import Floats, Indices, Matrix, is_sparse, side_by_side

# The share of indicators from which a wide table is sparse. It is made _SLICE features at a time.
_MOSTLY, _SLICE = 0.8, 100

_LEAST_IN_BLOCK = 0.1


def fit_encoder(
    table: Any,
    weight: Floats | None = None,
    schema: Schema | None = None,
    subjects: Indices | None = None,
) -> tuple[Encoder, Matrix]:
    """The encoder that standardizes the table, and its output for the table.

    Without a `schema`, these rows show what the columns hold. The encoder names no value that only
    one row has, or only one of the `subjects`.
    """
    table = as_columns(table)
    weight = np.ones(table.shape[0]) if weight is None else np.asarray(weight, float)
    fitted = (schema or schema_of(table)).fit(table, weight, subjects)
    encoder, values = _standardizer(table, weight, fitted)
    return encoder, encoder.encode(values)


def fit_robust_encoder(
    table: Any,
    weight: Floats,
    schema: Schema | None = None,
    subjects: Indices | None = None,
    *,
    tail: float = 2.0,
    step: float = 2.0,
    narrow: float = np.inf,
) -> tuple[Encoder, Matrix]:
    """As `fit_encoder`, with three changes that matter to distances when rows are few.

    An asinh transform shortens a heavy tail from about `tail` standard deviations on, so that one
    outlier cannot set a coefficient. The values of a two-valued column lie `step` apart, since
    standardizing would make a rare category the largest thing in its row. A column with missing
    cells gets an indicator of them. Sparse input keeps its own scales, which for counts and tf-idf
    mean something. More than `narrow` features come as a sparse matrix, if they are mostly
    indicators of categories: those are then not centred.
    """
    table = as_columns(table)
    schema = (schema or schema_of(table)).fit(table, weight, subjects).without_empty()
    if is_sparse(table) and not schema.special:
        encoder, expanded = _standardizer(table, weight, schema)
        encoder = replace(encoder, scale=np.ones_like(encoder.scale))
        return encoder, encoder.encode(expanded)
    width, used = schema.starts[-1], np.flatnonzero(np.diff(schema.starts))
    if width > narrow and _indicators(schema).mean() >= _MOSTLY:
        firsts = used[np.unique(schema.starts[used] // _SLICE, return_index=True)[1]]
        parts = [
            _robust(pick_columns(table, own), weight, schema.pick(own), tail, step, as_sparse=True)
            for own in map(list, np.split(np.arange(schema.n_columns), firsts[1:]))
        ]
    else:
        parts = [_robust(table, weight, schema, tail, step, as_sparse=False)]
    encoders, blocks, masks = zip(*parts, strict=True)
    fields = {
        name: np.concatenate([getattr(each, name) for each in encoders])
        for name in ("mean", "scale", "tails", "weights")
    }
    flagged = _patterns_of(missing := np.hstack(masks))
    values = reduce(side_by_side, [*blocks, step * missing[:, flagged]] if len(flagged) else blocks)
    return Encoder(schema, centred=True, flagged=used[flagged], flag=step, **fields), values


def _robust(
    table: Any, weight: Floats, schema: Schema, tail: float, step: float, *, as_sparse: bool
) -> tuple[Encoder, Matrix, NDArray[np.bool_]]:
    """The encoder without its flags, its output, and which cells are missing."""
    encoder, expanded = _standardizer(table, weight, schema)
    if as_sparse:
        encoder = replace(encoder, mean=np.where(_indicators(schema), 0.0, encoder.mean))
    missing = np.isnan(expanded[:, schema.starts[np.flatnonzero(np.diff(schema.starts))]])
    values = encoder.encode(expanded)
    low, high = values.min(axis=0), values.max(axis=0)
    two_valued = ((values == low) | (values == high) | (values == 0)).all(axis=0)  # 0 is missing.
    share = weight / weight.sum()
    # A Gaussian column, of kurtosis 3, is left nearly as it is.
    kurtosis = share @ np.square(np.square(values))
    tails = np.where(two_valued, 0.0, tail * 3 / np.clip(kurtosis - 2.5, 0.75, 4))
    in_block = np.zeros(len(tails), dtype=bool)
    for block, _ in _blocks(schema):
        in_block[block] = True
    tails[in_block] = 0.0
    asinh_transform(values, tails)
    std = np.sqrt(np.maximum(share @ values**2 - (share @ values) ** 2, 0))
    spread = np.where(two_valued, (high - low) / step, std)
    weights = np.divide(1, spread, out=np.zeros_like(spread), where=high > low)
    weights[in_block] = 1.0
    values *= weights
    encoder = replace(encoder, tails=tails, weights=weights)
    return encoder, sparse.csr_array(values) if as_sparse else values, missing


def _indicators(schema: Schema) -> NDArray[np.bool_]:
    """Which features stand for a category."""
    return np.array([isinstance(column, Category) for column in schema.columns])[schema.sources]


def _standardizer(table: Any, weight: Floats, schema: Schema) -> tuple[Encoder, Matrix]:
    """The encoder, and the table as its fitted schema expands it."""
    values = schema.expand(table)
    check_magnitude(values, "The table", allow_nan=True)
    mean, std = (_sparse_moments if is_sparse(values) else _dense_moments)(values, weight)
    # Rounding leaves a constant column a tiny spread, which must not be blown up to 1.
    scale = np.where(std > 1e-12 * np.abs(mean), std, 1.0)
    for block, column in _blocks(schema):
        own = std[block]
        # A feature that hardly varied in these rows may well do so in others.
        least = _LEAST_IN_BLOCK * np.sqrt(np.mean(own**2)) if column.standardized_in_block else 0
        unit = np.maximum(own, least) if least else 1.0
        scale[block] = unit * (np.sqrt(np.sum((own / unit) ** 2) / column.block_variance) or 1.0)
    return Encoder(schema, mean, scale, centred=not is_sparse(values)), values


def _blocks(schema: Schema) -> list[tuple[slice, Any]]:
    """The features that are scaled together, and their column."""
    columns = schema.special.items()
    return [(slice(*schema.starts[j : j + 2]), c) for j, c in columns if c.block_variance]


def _patterns_of(missing: NDArray[np.bool_]) -> Indices:
    """One column for each pattern of missing cells: a panel of tests is skipped as one."""
    partial = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
    patterns = {np.packbits(missing[:, j]).tobytes(): j for j in partial}
    return np.array(sorted(patterns.values()), dtype=np.intp)


def _dense_moments(values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and standard deviation of each column, over the cells that are present."""
    missing = np.isnan(values)
    complete = not missing.any()
    total = weight.sum() if complete else np.maximum(weight @ ~missing, np.finfo(float).tiny)
    mean = weight @ (values if complete else np.where(missing, 0.0, values)) / total
    squares = values - mean
    squares *= squares
    if not complete:
        squares[missing] = 0.0
    return mean, np.sqrt(weight @ squares / total)


def _sparse_moments(values: Matrix, weight: Floats) -> tuple[Floats, Floats]:
    def by_column(entries: Floats) -> Floats:
        return np.bincount(values.indices, entries, values.shape[1]).astype(float)

    missing = np.isnan(values.data)
    entry_weight = np.repeat(weight, np.diff(values.indptr))
    data = np.where(missing, 0.0, values.data)
    total = np.maximum(weight.sum() - by_column(entry_weight * missing), np.finfo(float).tiny)
    mean = by_column(entry_weight * data) / total
    stored = by_column(entry_weight * ~missing * (data - mean[values.indices]) ** 2)
    zeros = weight.sum() - by_column(entry_weight)
    zeros[zeros < 1e-12 * weight.sum()] = 0.0
    return mean, np.sqrt((stored + zeros * mean**2) / total)
