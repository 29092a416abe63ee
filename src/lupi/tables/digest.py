"""One digest of some columns, whatever the file's form and the order of its rows.

Forms differ in a number's last digits, and any rounding has edges at which those decide. So a
number counts by its rank in its column, and the column by its size to about three digits.
"""

import hashlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lupi.cells.spelling import category, cell_text, folded
from lupi.columns.column import Column
from lupi.columns.image import Image
from lupi.columns.quantity import Quantity
from lupi.solvers.arrays import Floats

_TIED, _BYTES_OF_IMAGE = 1e-11, 2**16
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
# The ranks in one or two columns may well be another table's too, so their sizes count finely.
_SIZE_STEP, _FINE_STEP, _FEW_COLUMNS = 1e-3, 1e-8, 2


def comparable(column: Column, values: Any) -> np.ndarray:
    """Values as `ranked` takes them: floats, or objects."""
    if isinstance(column, Image):
        return np.array([None if pd.isna(path) else _content(path) for path in values], object)
    return column.measure(values) if isinstance(column, Quantity) else np.asarray(values, object)


def _content(path: os.PathLike) -> str:
    """A picture may have been moved or renamed, and another may have its name."""
    with open(path, "rb") as file:
        return f"{os.path.getsize(path)}:{hashlib.sha256(file.read(_BYTES_OF_IMAGE)).hexdigest()}"


class RankedColumn(NamedTuple):
    """A column as ranks, with -1 where it is missing, and the words or the size behind them."""

    ranks: np.ndarray
    words: str = ""
    log_size: float = 0.0


def ranked(values: np.ndarray) -> RankedColumn:
    return _of_numbers(values) if values.dtype.kind == "f" else _of_texts(values)


def digest(columns: Sequence[RankedColumn]) -> str:
    found = hashlib.sha256(np.sort(row_keys(columns)).astype("<u8").tobytes())
    step = _SIZE_STEP if len(columns) > _FEW_COLUMNS else _FINE_STEP
    for column in columns:
        found.update(f"{round(column.log_size / step)} {column.words}\0".encode(errors="replace"))
    return found.hexdigest()


def row_keys(columns: Sequence[RankedColumn]) -> np.ndarray:
    """A hash of each row. Files hold the outcome, so it must not change with a library."""
    keys = np.zeros(len(columns[0].ranks), np.uint64)
    for column in columns:
        keys += (column.ranks + 2).astype(np.uint64)
        for _ in range(2):
            keys *= _GOLDEN_RATIO
            keys ^= keys >> np.uint64(32)
    return keys


def _of_numbers(values: Floats) -> RankedColumn:
    ranks, known = np.full(len(values), -1, np.int32), np.isfinite(values)
    distinct, which = np.unique(values[known], return_inverse=True)
    if not (sizes := np.abs(distinct)).any():
        return RankedColumn(known - 1)
    usual = max(sizes[len(sizes) // 4], sizes[3 * len(sizes) // 4])
    apart = np.diff(distinct) > _TIED * np.maximum(sizes[1:], usual)
    ranks[known] = np.append(0, np.cumsum(apart))[which]
    return RankedColumn(ranks, log_size=float(np.log(np.abs(values[known]).mean())))


def _of_texts(values: np.ndarray) -> RankedColumn:
    places, distinct = pd.factorize(values)
    words, which = np.unique(np.array(list(map(_spelling, distinct)), object), return_inverse=True)
    return RankedColumn(np.append(which, -1)[places], "\n".join(words))


def _spelling(value: Any) -> str:
    # A spreadsheet strips leading zeros, and the rows of a hidden file are joined in their order.
    return " ".join(sorted(folded(category(cell_text(value))).lstrip("0").split()))
