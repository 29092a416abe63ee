"""One digest of some columns, whatever the file's form and the order of its rows.

Forms differ in a number's last digits, and any rounding has edges at which those decide. So a
number counts by its rank in its column, and the column by its size to about three digits.
"""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.spelling import category, cell_text, folded
from lupi.columns.column import Column
from lupi.columns.image import Image
from lupi.columns.quantity import Quantity
from lupi.solvers.arrays import Floats, Indices

_TIED, _BYTES_OF_IMAGE = 1e-11, 2**16
# The ranks in one or two columns may well be another table's too, so their sizes count finely.
_SIZE_STEP, _FINE_STEP, _FEW_COLUMNS = 1e-3, 1e-8, 2


def comparable(column: Column, values: Any) -> np.ndarray:
    """Values as `digest` takes them: floats, or objects."""
    if isinstance(column, Image):
        return np.array([None if pd.isna(path) else _content(path) for path in values], object)
    return column.measure(values) if isinstance(column, Quantity) else np.asarray(values, object)


def _content(path: os.PathLike) -> str:
    """A picture may have been moved or renamed, and another may have its name."""
    with open(path, "rb") as file:
        return f"{os.path.getsize(path)}:{hashlib.sha256(file.read(_BYTES_OF_IMAGE)).hexdigest()}"


def digest(columns: Iterable[np.ndarray]) -> str:
    rows, found = _rows(columns)
    found.update(np.sort(rows).tobytes())
    return found.hexdigest()


def row_ranks(columns: Iterable[np.ndarray]) -> Indices:
    """An order of the rows that depends on their values alone."""
    return np.unique(_rows(columns)[0], return_inverse=True)[1]


def _rows(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, Any]:
    """Each row as the bytes of its cells' ranks, and a hash of what those ranks stand for."""
    found, ranks, columns = hashlib.sha256(), [], list(columns)
    step = _SIZE_STEP if len(columns) > _FEW_COLUMNS else _FINE_STEP
    for values in columns:
        own, meaning = _of_numbers(values, step) if values.dtype.kind == "f" else _of_texts(values)
        ranks.append(own.astype(">i4"))
        found.update(meaning.encode(errors="replace") + b"\0")
    return np.stack(ranks, axis=1, dtype=">i4").view(f"V{4 * len(ranks)}")[:, 0], found


def _of_numbers(values: Floats, step: float) -> tuple[Indices, str]:
    ranks, known = np.full(len(values), -1), np.isfinite(values)
    distinct, which = np.unique(values[known], return_inverse=True)
    if not distinct.any():
        return known - 1, ""
    sizes = np.abs(values[known])
    usual = np.quantile(sizes, 0.75, method="higher")
    apart = np.diff(distinct) > _TIED * np.maximum(np.abs(distinct[1:]), usual)
    ranks[known] = np.append(0, np.cumsum(apart))[which]
    return ranks, str(round(np.log(sizes.mean()) / step))


def _of_texts(values: np.ndarray) -> tuple[Indices, str]:
    places, distinct = pd.factorize(values)
    words, which = np.unique(np.array(list(map(_spelling, distinct)), object), return_inverse=True)
    return np.append(which, -1)[places], "\n".join(words)


def _spelling(value: Any) -> str:
    # A spreadsheet strips leading zeros, and the rows of a hidden file are joined in their order.
    return " ".join(sorted(folded(category(cell_text(value))).lstrip("0").split()))
