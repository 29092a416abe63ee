"""From the user's columns to the rows that Auto's models learn from."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from lupi.auto.basis import NARROW
from lupi.auto.rows import FoldedRows
from lupi.core.data import TrainingData
from lupi.core.encoding import fit_robust_encoder
from lupi.predictors.encoder import Encoder
from lupi.solvers.arrays import Indices, scaled

# Stricter than for a teacher, to which extreme or rare values are often the finding itself.
VISIBLE: dict[str, Any] = {"tail": 1.0, "step": 1.4, "narrow": NARROW}


def encode_visible(
    data: TrainingData, together: Indices | None, rng: np.random.RandomState
) -> tuple[Encoder, FoldedRows]:
    """The rows without their hidden values, in folds that keep the groups `together` whole."""
    table = dense_if_narrow(data.X)
    encoder, X = fit_robust_encoder(table, data.weight, data.schema, together, **VISIBLE)
    return _without_lone_columns(encoder, FoldedRows.arrange(X, data, together, rng))


def _without_lone_columns(encoder: Encoder, rows: FoldedRows) -> tuple[Encoder, FoldedRows]:
    """Blank the columns that only one row has, whose means and scales would spell out that row."""
    lone, _ = rows.lone_columns(np.ones(len(rows.key), dtype=bool))
    lone[len(encoder.mean) :] = False  # The indicators of missing cells have neither.
    if not lone.any():
        return encoder, rows
    kept = ~lone[: len(encoder.mean)]
    encoder = replace(
        encoder,
        mean=np.where(kept, encoder.mean, 0.0),
        scale=np.where(kept, encoder.scale, 1.0),
        weights=np.where(kept, 1.0 if encoder.weights is None else encoder.weights, 0.0),
    )
    return encoder, replace(rows, X=scaled(rows.X, ~lone))


def dense_if_narrow(table: Any) -> Any:
    return table.toarray() if sparse.issparse(table) and table.shape[1] <= NARROW else table
