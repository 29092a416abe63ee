"""Columns of any origin as Arrow arrays of a few types. A dictionary array declares categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lupi.cells.spelling import cell_text


def plain(array: pa.Array) -> pa.Array:
    """The values without the way in which they are stored. A time of day is a duration."""
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(array.indices, plain(array.dictionary))
    if isinstance(array.type, pa.BaseExtensionType):  # Periods, intervals and UUIDs.
        is_of_pandas = array.type.extension_name.startswith("pandas.")
        return cells_array(array.to_pandas().tolist() if is_of_pandas else array.to_pylist())
    if pa.types.is_time(array.type):
        return array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    return array.cast(pa.large_string()) if str(array.type) == "string_view" else array


def series_array(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.array.codes
        levels = series_array(pd.Series(series.array.categories))
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # Several types, or a sparse column.
        return cells_array(series.tolist())
    return plain(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)


def cells_array(cells: Sequence[Any]) -> pa.Array:
    """Python objects as a column."""
    cells = [None if pd.isna(cell) is True else cell for cell in cells]
    if len(set(map(type, cells)) - {type(None)}) <= 1:
        try:
            if not isinstance((array := pa.array(cells)).type, pa.BaseExtensionType):
                return plain(array)
        except (pa.ArrowException, OverflowError):
            pass
    return mixed_array(["" if cell is None else cell for cell in cells])


def mixed_array(cells: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Cells that are already numbers must keep their values, whatever text stands near them."""
    if all(type(cell) in (int, float) or (type(cell) is str and not cell) for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())

    def text(cell: Any) -> str:
        written = cell_text(cell)
        if not isinstance(cell, float):
            return written
        # One more zero keeps 1.234 from passing for a thousand.
        return written.replace(".", decimal or ".") + "0" * (
            written[-4:-3] == "." and "e" not in written
        )

    return pa.array(map(text, cells), pa.large_string())


def distinct(array: pa.Array) -> tuple[list, np.ndarray]:
    """The distinct values, and each cell's place among them. Missing cells get the place after."""
    encoded = array.dictionary_encode()
    values = encoded.dictionary.to_pylist()
    return values, encoded.indices.cast(pa.int64()).fill_null(len(values)).to_numpy()


def holds_text(array: pa.Array) -> bool:
    return str(array.type) in ("string", "large_string")


def holds_numbers(array: pa.Array) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return any(test(array.type) for test in tests)


def holds_dates(array: pa.Array) -> bool:
    return pa.types.is_timestamp(array.type) or pa.types.is_date(array.type)
