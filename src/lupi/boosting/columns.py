"""The hidden columns of a table, as variables with a few values each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lupi.core.encoding import FrameEncoder

# Whole numbers may be codes of categories, which binning would merge.
_MAX_WHOLE_NUMBERS = 32


@dataclass(frozen=True)
class Column:
    """The hidden column at `position`. One with `edges` is cut there, after standardizing."""

    position: int
    encoder: FrameEncoder
    edges: Any = None
    centres: Any = None

    @property
    def n_values(self) -> int:
        return len(self.encoder.source_ if self.edges is None else self.centres)

    @property
    def features(self) -> np.ndarray:
        """F2 for each value: its indicator, and for a bin its mean, which shares a trend."""
        indicators = np.eye(self.n_values)
        return indicators if self.edges is None else np.column_stack([indicators, self.centres])

    def encode(self, values: Any) -> np.ndarray:
        """The code of each value, or -1 if it is missing or an unknown category."""
        values = _series(values)
        if self.edges is None:
            indicators = self.encoder.transform(_as_categories(values))
            indicators = indicators * self.encoder.scale_ + self.encoder.mean_
            codes = np.where(indicators.max(axis=1) > 0.5, indicators.argmax(axis=1), -1)
        else:
            codes = np.searchsorted(self.edges, self.encoder.transform(values.to_frame(0))[:, 0])
        return np.where(values.isna(), -1, codes)


def cells(table: Any, position: int) -> pd.Series:
    """One column of a frame, an array or a sparse matrix."""
    if isinstance(table, pd.DataFrame):
        return _series(table.iloc[:, position])
    column = table[:, [position]]
    return _series((column.toarray() if sparse.issparse(column) else column)[:, 0])


def learn_column(
    position: int, values: pd.Series, weights: np.ndarray, n_bins: int, given: list[Any]
) -> Column | None:
    """None for an empty column. `given` lists values that a ready-made q0 knows."""
    present = values.notna().to_numpy()
    values, weights = values[present], weights[present]
    if given:
        values = _series([*values, *_series(given)])
        encoder = FrameEncoder(max_categories=len(values))
        return Column(position, encoder.fit(_as_categories(values)))
    if not present.any():
        return None
    encoder = FrameEncoder().fit(values.to_frame(0), sample_weight=weights)
    if encoder.kinds_ == ["category"]:
        return Column(position, encoder)
    whole = encoder.kinds_ == ["number"] and (values.astype(float) % 1 == 0).all()
    if whole and values.nunique() <= n_bins:
        return Column(position, FrameEncoder(max_categories=n_bins).fit(_as_categories(values)))

    distinct, which = np.unique(encoder.transform(values.to_frame(0))[:, 0], return_inverse=True)
    mass = np.bincount(which, weights)
    bins = np.arange(len(distinct))
    if len(distinct) > (max(n_bins, _MAX_WHOLE_NUMBERS) if whole else n_bins):
        quantile = n_bins * (np.cumsum(mass) - mass / 2) // mass.sum()
        bins = np.unique(quantile, return_inverse=True)[1]
    last = np.flatnonzero(np.diff(bins))
    centres = np.bincount(bins, mass * distinct) / np.bincount(bins, mass)
    return Column(position, encoder, (distinct[last] + distinct[last + 1]) / 2, centres)


def _series(values: Any) -> pd.Series:
    values = pd.Series(values).infer_objects()
    # True and 1 are one value, whichever container they came in.
    is_boolean = pd.api.types.infer_dtype(values, skipna=True) == "boolean"
    return values.astype("boolean").astype(float) if is_boolean else values


def _as_categories(values: pd.Series) -> pd.DataFrame:
    return values.astype("category").to_frame(0)
