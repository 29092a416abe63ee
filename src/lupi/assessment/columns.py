"""Flattening, typing, picking and joining columns, keeping the marks of free text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from lupi.core.data import TrainingData
from lupi.core.schema import FREE_TEXT, kind_of
from lupi.predictors.schema import CATEGORY


def flattened(table: Any) -> Any:
    """Images and the like with a column for each cell, and any other table as it is."""
    return table if table is None or table.ndim <= 2 else table.reshape(len(table), -1)


def as_tables(data: TrainingData) -> TrainingData:
    return replace(data, X=flattened(data.X), hidden=flattened(data.hidden))


def with_categories(data: TrainingData) -> TrainingData:
    """Columns of words in the dtype "category", so that no fit has to look into them again."""
    return replace(data, X=_with_categories(data.X), hidden=_with_categories(data.hidden))


def _with_categories(table: Any) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table
    table = table.copy()  # A deep copy joins the columns of each dtype, which speeds up `take`.
    for j in range(table.shape[1]):
        cells = table.iloc[:, j]
        if pd.api.types.infer_dtype(cells) == "string" and kind_of(cells) == CATEGORY:
            table.isetitem(j, cells.astype("category"))
    return table


def pick_columns(table: Any, positions: Sequence[int]) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table[:, list(positions)]
    picked = table.iloc[:, list(positions)]
    if FREE_TEXT in table.attrs:
        picked.attrs = {FREE_TEXT: [name for name in table.attrs[FREE_TEXT] if name in picked]}
    return picked


def one_frame(X: Any, hidden: Any) -> pd.DataFrame:
    # The prefixes keep the names distinct, and all text, whatever the two tables call them.
    tables = {"x": X, "h": hidden}
    frames = {prefix: pd.DataFrame(table) for prefix, table in tables.items()}
    names = [f"{prefix}_{name}" for prefix, frame in frames.items() for name in frame.columns]
    joined = pd.concat(frames.values(), axis=1, ignore_index=True).set_axis(names, axis=1)
    marks = {prefix: getattr(t, "attrs", {}).get(FREE_TEXT, ()) for prefix, t in tables.items()}
    texts = [f"{prefix}_{name}" for prefix, marked in marks.items() for name in marked]
    joined.attrs = {FREE_TEXT: texts} if texts else {}
    return joined
