"""Deciding which values each hidden column of a table has."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from lupi.columns.category import Category, factorize
from lupi.columns.empty import Empty
from lupi.columns.number import Number
from lupi.columns.quantity import Quantity
from lupi.columns.schema import Schema
from lupi.core.data import TrainingData
from lupi.core.encoding import fit_encoder
from lupi.predictors.encoder import Encoder
from lupi.predictors.hidden.table import HiddenColumn, as_series
from lupi.solvers.arrays import Floats

# Whole numbers may be codes of categories, which binning would merge.
_MAX_WHOLE_NUMBERS = 32


def learn_column(
    position: int, values: pd.Series, data: TrainingData, n_bins: int, given: list[Any]
) -> HiddenColumn | None:
    """None for an empty column. `given` lists values that a ready-made q0 knows."""
    present = values.notna().to_numpy()
    values, weights = values[present], data.weight[present]
    if given:
        return _categories(position, as_series([*values, *as_series(given)]))
    if not present.any():
        return None
    schema = data.hidden_schema and Schema.of([data.hidden_schema.column(position)], None)
    subjects = None if data.groups is None else data.groups[present]
    encoder, standardized = fit_encoder(values.to_frame(0), weights, schema, subjects)
    kind = encoder.schema.column(0)
    if isinstance(kind, Category):
        return HiddenColumn(position, encoder)
    if isinstance(kind, Empty):
        return None
    if not isinstance(kind, Quantity):
        return _clusters(position, encoder, values, weights, n_bins)
    whole = isinstance(kind, Number) and (values.astype(float) % 1 == 0).all()
    if whole and values.nunique() <= n_bins:
        return _categories(position, values)

    distinct, which = np.unique(standardized[:, 0], return_inverse=True)
    mass = np.bincount(which, weights)
    bins = np.arange(len(distinct))
    if len(distinct) > (max(n_bins, _MAX_WHOLE_NUMBERS) if whole else n_bins):
        quantile = n_bins * (np.cumsum(mass) - mass / 2) // mass.sum()
        bins = np.unique(quantile, return_inverse=True)[1]
    last = np.flatnonzero(np.diff(bins))
    centres = np.bincount(bins, mass * distinct) / np.bincount(bins, mass)
    return HiddenColumn(position, encoder, (distinct[last] + distinct[last + 1]) / 2, centres)


def _clusters(
    position: int, encoder: Encoder, texts: pd.Series, weights: Floats, n_clusters: int
) -> HiddenColumn:
    """Free text or images, whose values are k-means clusters."""
    points = encoder.schema.expand(texts.to_frame(0))
    written = ~np.isnan(points[:, 0])
    distinct, which = np.unique(points[written], axis=0, return_inverse=True)
    means = KMeans(min(n_clusters, len(distinct)), n_init=1, random_state=0)
    means.fit(distinct, sample_weight=np.bincount(which.ravel(), weights[written]))
    # The centre of a cluster of one would be that row's own text or picture.
    once = encoder.schema.column(0).marks_duplicates
    members = means.labels_ if once else means.labels_[which.ravel()]
    centres = means.cluster_centers_[np.bincount(members, minlength=means.n_clusters) > 1]
    return HiddenColumn(position, encoder, None, centres if len(centres) else encoder.mean[None])


def _categories(position: int, values: pd.Series) -> HiddenColumn:
    """A column in which every distinct value is a level."""
    column = Category(tuple(sorted(set(factorize(values)[1]))), verbatim=True)
    mean, scale = np.zeros(column.width), np.ones(column.width)
    return HiddenColumn(position, Encoder(Schema.of([column], None), mean, scale, centred=False))
