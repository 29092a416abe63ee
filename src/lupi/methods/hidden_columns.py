"""The hidden columns that a parameter picks out, and those that hold labels as targets."""

from typing import Any

import numpy as np
import pandas as pd

from lupi.columns.category import MAX_LEVELS, Category, factorize
from lupi.columns.reading import schema_of
from lupi.columns.schema import column_at
from lupi.core.data import TrainingData
from lupi.core.parameters import NONE, Rule, position_of
from lupi.core.target import Target
from lupi.messages import quoted

COLUMNS = NONE | Rule("a list of columns", pd.api.types.is_list_like)


def positions_of(hidden: Any, columns: Any, parameter: str) -> list[int]:
    """Of the columns given by name, by position or by a mask."""
    width, columns = hidden.shape[1], list(columns)
    names = list(hidden.columns) if isinstance(hidden, pd.DataFrame) else []
    if len(columns) == width and all(map(pd.api.types.is_bool, columns)):
        columns = [j for j in range(width) if columns[j]]
    return [position_of(column, names, range(-width, width), parameter) for column in columns]


def label_targets(data: TrainingData, columns: Any) -> dict[int, Target]:
    """The columns that hold labels, by position. "auto" takes categories and pairs of values.

    A missing cell is an unlabelled row. A column of one value is left to the caller.
    """
    hidden, automatic = data.hidden, isinstance(columns, str)
    schema = data.hidden_schema or schema_of(hidden)
    asked = range(hidden.shape[1]) if automatic else positions_of(hidden, columns, "label_columns")
    targets = {}
    for j in sorted(set(asked)):
        cells, is_category = column_at(hidden, j), isinstance(schema.column(j), Category)
        count = cells.nunique()
        if count < 2 or (automatic and count > 2 and (not is_category or count > MAX_LEVELS)):
            continue
        if count > MAX_LEVELS or (count > 2 and cells.dtype.kind == "f" and (cells % 1 > 0).any()):
            raise ValueError(
                f"label_columns asks for {j if cells.name is None else cells.name!r}, but that "
                f"column is no set of labels: it holds {count} values, such as "
                f"{quoted(cells.dropna().iloc[0])}."
            )
        codes, names = factorize(cells)
        targets[j] = Target.of(np.array([*names, None], dtype=object)[codes])
    return targets
