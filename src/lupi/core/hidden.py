"""The hidden columns as numbers, by an estimator's `hidden_transformer`."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_array
from sklearn.utils.validation import has_fit_parameter

from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.encoding import fit_encoder
from lupi.core.validation import check_magnitude, take_rows
from lupi.solvers.arrays import Matrix


def encode_hidden(transformer: Any, data: TrainingData) -> tuple[Any, EncodedHidden | None]:
    """The fitted transformer, and its output for the rows that have any hidden value."""
    rows = np.flatnonzero(data.has_hidden)
    if not len(rows):
        return None, None
    values = take_rows(data.hidden, rows)
    if isinstance(transformer, str):
        encoder, values = fit_encoder(values, data.weight[rows], data.hidden_schema)
        return encoder, EncodedHidden(values, rows)
    if transformer is not None:
        # It may be supervised, so it learns from labelled rows only.
        known = rows[data.labelled[rows]]
        if not len(known):
            return None, None
        transformer = clone(transformer)
        weighted = has_fit_parameter(transformer, "sample_weight") and np.ptp(data.weight) > 0
        extra = {"sample_weight": data.weight[known]} if weighted else {}
        labels = data.target.take(known).labels
        fitted = transformer.fit_transform(take_rows(data.hidden, known).copy(), labels, **extra)
        values = fitted if len(known) == len(rows) else transformer.transform(values.copy())
    return transformer, EncodedHidden(_finite_numbers(values, len(rows)), rows)


def _finite_numbers(values: Any, n_rows: int) -> Matrix:
    try:
        if isinstance(values, pd.DataFrame):
            values = values.to_numpy(float, na_value=np.nan)
        values = check_array(values, accept_sparse="csr", dtype=np.float64, input_name="hidden")
    except (ValueError, TypeError) as error:
        raise ValueError(
            "After hidden_transformer, hidden must be finite numbers in every row that has any "
            f"value ({str(error).splitlines()[0].rstrip('.')}). "
            'hidden_transformer="auto" encodes text and fills single missing cells.'
        ) from error
    check_magnitude(values, "hidden")
    if values.shape[0] != n_rows:
        raise ValueError(f"hidden_transformer turned {n_rows} rows into {values.shape[0]}.")
    return values
