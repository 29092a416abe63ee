"""Raw columns to numbers between which distances make sense."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lupi.core.encoding import FrameEncoder
from lupi.solvers.arrays import Floats, Indices, Matrix

# Up to this many columns, a dense copy is no larger than the kernel features made from it.
NARROW = 400


@dataclass(frozen=True)
class Columns:
    """`FrameEncoder`, then three changes that matter when rows are few.

    Long tails are drawn in, so that one outlier cannot set a coefficient. A two-valued column
    gets a fixed step, since standardizing would make a rare category the largest thing in its
    row. A column with missing cells gets an indicator of them. Wide sparse input stays sparse
    and keeps its own scales, which for counts and tf-idf mean something.
    """

    encoder: FrameEncoder
    tails: Floats  # for each encoded column: where squashing sets in, or 0 for none
    scale: Floats
    gaps: Indices  # the input columns that have an indicator of missing cells
    step: float

    @classmethod
    def fit(cls, X: Any, weight: Floats, tail: float, step: float) -> tuple["Columns", Matrix]:
        """The fitted transformation, and its result on X.

        `tail` is about the number of deviations at which a heavy tail is drawn in, and `step` is
        the distance between the values of a two-valued column.
        """
        if sparse.issparse(X) and X.shape[1] <= NARROW:
            X = X.toarray()
        encoder = FrameEncoder()
        values = encoder.fit_transform(X, sample_weight=weight)
        if sparse.issparse(values):
            plain = cls(encoder, np.zeros(values.shape[1]), encoder.scale_, np.arange(0), step)
            return plain, plain._finish(X, values)

        low, high = values.min(axis=0), values.max(axis=0)
        # The encoder has put 0 in the missing cells.
        two_valued = ((values == low) | (values == high) | (values == 0)).all(axis=0)
        share = weight / weight.sum()
        # A Gaussian column, of kurtosis 3, is left nearly as it is.
        kurtosis = share @ np.square(np.square(values))
        tails = np.where(two_valued, 0.0, tail * 3 / np.clip(kurtosis - 2.5, 0.75, 4))
        _squash(values, tails)
        deviation = np.sqrt(np.maximum(share @ values**2 - (share @ values) ** 2, 0))
        spread = np.where(two_valued, (high - low) / step, deviation)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=high > low)
        columns = cls(encoder, tails, scale, _columns_with_gaps(X), step)
        return columns, columns._finish(X, values)

    def transform(self, X: Any) -> Matrix:
        values = self.encoder.transform(X)
        if not sparse.issparse(values):
            _squash(values, self.tails)
        return self._finish(X, values)

    def _finish(self, X: Any, values: Matrix) -> Matrix:
        if sparse.issparse(values):
            values.data *= self.scale[values.indices]
            return values
        values *= self.scale
        if not len(self.gaps):
            return values
        return np.hstack([values, self.step * _missing(X)[:, self.gaps]])


def _squash(values: Floats, tails: Floats) -> None:
    """In place: linear near the mean, logarithmic far from it."""
    chosen = np.flatnonzero(tails)
    values[:, chosen] = np.arcsinh(values[:, chosen] / tails[chosen])


def _missing(X: Any) -> Any:
    return np.asarray(pd.isna(X.toarray() if sparse.issparse(X) else X), dtype=bool)


def _columns_with_gaps(X: Any) -> Indices:
    """One column for each pattern of missing cells: a panel of tests is skipped as one."""
    missing = _missing(X)
    partial = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
    patterns = {np.packbits(missing[:, j]).tobytes(): j for j in partial}
    return np.array(sorted(patterns.values()), dtype=np.intp)
