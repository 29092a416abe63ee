"""Tables that are already in memory, so that they are read by the same rules as files."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lupi.cells.arrays import cells_array, series_array
from lupi.cells.spelling import clean
from lupi.tables.batches import Batch, Source, arrow_batches

try:  # For one row, this is ten times quicker than the constructor.
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # Before pandas 3.
    create_dataframe_from_blocks = None

# Up to here, Python objects are quicker to get and to check than an Arrow array for each column.
_FEW_ROWS = 50


def memory_source(table: Any, *, typed: bool = True) -> Source:
    """A pandas frame, anything with Arrow's stream interface, a list of dicts, or one row.

    Unless `typed`, the columns of a few rows may come as lists of Python objects.
    """
    columns: Sequence[Any]
    table = table.to_dict() if isinstance(table, pd.Series) else table
    if isinstance(table, pd.DataFrame):
        name, names, n_rows = "The data frame", table.columns.tolist(), len(table)
        if typed or n_rows > _FEW_ROWS:
            columns = [series_array(series) for _, series in table.items()]
        else:
            columns = table.to_numpy(dtype=object).T.tolist()
    elif hasattr(table, "__arrow_c_stream__"):
        stream = pa.RecordBatchReader.from_stream(table)
        names = list(map(_name, stream.schema.names))
        return Source("The data frame", names, _streamed(stream, typed), in_memory=True)
    else:
        name, (names, columns, n_rows) = "The table", _transposed(table)
        if typed or n_rows > _FEW_ROWS:
            columns = [cells_array(cells) for cells in columns]
    batch = Batch(np.arange(1, n_rows + 1), list(columns))
    return Source(name, list(map(_name, names)), iter([batch]), in_memory=True)


def to_frame(columns: dict[str, np.ndarray], n_rows: int) -> pd.DataFrame:
    """A frame whose columns keep their dtypes. Left to itself, pandas 3 converts objects."""
    index = pd.RangeIndex(n_rows)
    if create_dataframe_from_blocks is None or not columns:
        series = {name: pd.Series(c, index, c.dtype, copy=False) for name, c in columns.items()}
        return pd.DataFrame(series, index, copy=False)
    arrays, places = list(columns.values()), defaultdict(list)
    for place, array in enumerate(arrays):
        places[array.dtype].append(place)
    blocks = [(np.array([arrays[n] for n in at]), np.array(at)) for at in places.values()]
    return create_dataframe_from_blocks(blocks, index, pd.Index(list(columns), dtype=object))


@lru_cache(maxsize=4096, typed=True)  # A service sends the same names with every row.
def _name(name: Hashable) -> str:
    return clean(str(name))


def _streamed(stream: pa.RecordBatchReader, typed: bool) -> Iterator[Batch]:
    for batch in arrow_batches(stream):
        if not typed and len(batch.rows) <= _FEW_ROWS:
            batch.columns = [column.to_pylist() for column in batch.columns]
        yield batch


def _transposed(table: Any) -> tuple[list[Any], list[list[Any]], int]:
    if isinstance(table, Mapping) and table and all(map(pd.api.types.is_list_like, table.values())):
        columns = [list(cells) for cells in table.values()]
        if len(set(map(len, columns))) > 1:
            raise ValueError("The columns of the table are not all of one length.")
        return list(table), columns, len(columns[0])
    if isinstance(table, Mapping):
        return list(table), [[cell] for cell in table.values()], 1
    rows = table
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
        raise TypeError(
            "Expected a path, a pandas or polars data frame, an Arrow table or a list of dicts, "
            f"got {type(table).__name__}."
        )
    names = list({name: None for row in rows for name in row})
    return names, [[row.get(name) for row in rows] for name in names], len(rows)
