"""Raw columns to standardized numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lupi.columns.schema import Schema
from lupi.solvers.arrays import Floats, Indices, Matrix, is_sparse


@dataclass(frozen=True, eq=False)
class Encoder:
    """Expands a table by its schema, fills each missing cell with `mean`, and standardizes.

    Unless `centred`, it only divides by `scale`, and sparse input stays sparse. Three optional
    steps follow. A standardized value z with a tail t above 0 becomes asinh(z / t). All are
    multiplied by `weights`. Each table column in `flagged` adds a last column, which is `flag`
    where its cell is missing and 0 elsewhere.
    """

    schema: Schema
    mean: Floats
    scale: Floats
    centred: bool
    tails: Floats | None = None
    weights: Floats | None = None
    flagged: Indices | None = None
    flag: float = 1.0

    def __call__(self, table: Any) -> Matrix:
        return self.encode(self.schema.expand(table))

    transform = __call__

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        given = self.schema.names if input_features is None else input_features
        inputs = [f"x{j}" for j in range(self.schema.n_columns)] if given is None else list(given)
        pairs = zip(self.schema.columns, inputs, strict=True)
        names = [out for column, name in pairs for out in column.output_names(name)]
        flagged = () if self.flagged is None else self.flagged
        return np.array([*names, *(f"{inputs[j]} is missing" for j in flagged)], dtype=object)

    def encode(self, values: Matrix) -> Matrix:
        """The steps after `Schema.expand`, whose output they overwrite."""
        if is_sparse(values) and not self.centred:
            missing = np.isnan(values.data)
            values.data[missing] = self.mean[values.indices[missing]]
            values.data /= self.scale[values.indices]
            if self.weights is not None:
                values.data *= self.weights[values.indices]
            return values
        values = values.toarray() if is_sparse(values) else values
        missing = np.isnan(values)
        if self.centred:
            values -= self.mean
        np.copyto(values, 0.0 if self.centred else self.mean, where=missing)
        values /= self.scale
        if self.tails is not None:
            asinh_transform(values, self.tails)
        if self.weights is not None:
            values *= self.weights
        if self.flagged is None or not len(self.flagged):
            return values
        return np.hstack([values, self.flag * missing[:, self.schema.starts[self.flagged]]])


def asinh_transform(values: Floats, tails: Floats) -> None:
    """In place: linear near the mean, logarithmic far from it."""
    chosen = np.flatnonzero(tails)
    values[:, chosen] = np.arcsinh(values[:, chosen] / tails[chosen])
