"""The two ways for a model to see hidden values at test time. Only the ceiling uses them."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from scipy import sparse

from lupi.columns.schema import Schema
from lupi.core.data import TrainingData
from lupi.core.encoding import fit_encoder
from lupi.solvers.arrays import side_by_side


class GivenHidden:
    """A fitted model whose predictions are all given these hidden values."""

    def __init__(self, model: Any, hidden: Any) -> None:
        self._model, self._hidden = model, hidden

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._model, name)
        if name not in ("predict", "predict_proba", "decision_function"):
            return value
        bound = partial(value, hidden=self._hidden)
        bound.__dict__["__name__"] = name  # scikit-learn's scorers tell the methods apart by it
        return bound


def with_hidden_visible(
    train: TrainingData, test: TrainingData
) -> tuple[TrainingData, TrainingData]:
    """Both sides of a split, with the hidden columns moved into X."""
    schema = None
    if sparse.issparse(train.X) or sparse.issparse(train.hidden):
        # A sparse X stays unscaled, as it does in every other arm.
        visible = [train.X, test.X]
        visible = visible if sparse.issparse(train.X) else _encoded(train.X, test.X, train.schema)
        hidden = _encoded(train.hidden, test.hidden, train.hidden_schema)
        joined = [side_by_side(*pair) for pair in zip(visible, hidden, strict=True)]
    else:
        joined = [_one_frame(side.X, side.hidden) for side in (train, test)]
        if train.schema and train.hidden_schema:
            columns = train.schema.columns + train.hidden_schema.columns
            schema = Schema.of(columns, list(joined[0]))
    train = replace(train, X=joined[0], schema=schema, hidden=None)
    return train, replace(test, X=joined[1], schema=schema, hidden=None)


def _encoded(train: Any, test: Any, schema: Schema | None) -> list[Any]:
    encoder, values = fit_encoder(train, schema=schema)
    return [values, encoder(test)]


def _one_frame(X: Any, hidden: Any) -> pd.DataFrame:
    # The prefixes keep the names distinct, and all text, whatever the two tables call them.
    frames = {"x": pd.DataFrame(X), "h": pd.DataFrame(hidden)}
    names = [f"{prefix}_{name}" for prefix, frame in frames.items() for name in frame.columns]
    return pd.concat(frames.values(), axis=1, ignore_index=True).set_axis(names, axis=1)
