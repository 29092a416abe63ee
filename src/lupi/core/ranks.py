"""Columns of any kind on one scale, on which no unit or outlier counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lupi.solvers.arrays import Floats, Indices

_ROWS_TO_SORT, _MANY_VALUES = 200, 9


@dataclass(frozen=True, eq=False)
class Ranked:
    """`codes` are positions in `distinct`, or -1 if missing. `counts` has each one's rows."""

    name: Any
    distinct: np.ndarray
    codes: Indices
    counts: Indices

    @classmethod
    def of(cls, name: Any, cells: Any) -> "Ranked":
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            distinct, codes = np.unique(np.asarray(cells), return_inverse=True)
            if np.isnan(distinct[-1]):
                distinct, codes = distinct[:-1], np.where(codes == len(distinct) - 1, -1, codes)
        elif cells.dtype.kind in "biufmM":
            codes, distinct = pd.factorize(cells, sort=True)
            distinct = np.asarray(getattr(distinct, "values", distinct))
        else:
            # As text, since a cell for a pipeline of the user's may be a list.
            text = pd.Series(cells).astype(str).to_numpy(dtype=object)
            codes, distinct = pd.factorize(np.where(pd.isna(cells), None, text))
        return cls(name, distinct, codes, np.bincount(codes + 1, minlength=1)[1:])

    @property
    def ordered(self) -> bool:
        return self.distinct.dtype != object

    def ranks(self, missing: float = 0.5) -> Floats:
        """Each row's mid-rank, from 0 to 1."""
        ranks = (self.counts.cumsum() - self.counts / 2) / max(self.counts.sum(), 1)
        return np.concatenate([ranks, [missing]])[self.codes]


def ranked_columns(table: Any, most: int) -> list[Ranked]:
    """The columns of a frame or an array. Of a wide one, `most` of each sort.

    The sorts are fractions, many whole numbers, few of them, and the rest: so an identifier is not
    lost among a thousand measurements or indicators.
    """
    if not isinstance(table, pd.DataFrame):
        table = table.reshape(len(table), -1)
        if table.dtype.kind in "biuf":
            return [Ranked.of(j, table[:, j]) for j in _spread(_sorts(table[_some(table)]), most)]
        table = pd.DataFrame(table).infer_objects()
    if table.shape[1] > most:
        numbers = np.flatnonzero([dtype.kind in "biuf" for dtype in table.dtypes])
        sorts = np.full(table.shape[1], -1)
        sorts[numbers] = _sorts(table.iloc[_some(table), numbers].to_numpy(float, na_value=np.nan))
        table = table.iloc[:, _spread(sorts, most)]
    return [Ranked.of(name, cells) for name, cells in table.items()]


def _some(table: Any) -> slice:
    return slice(None, None, 1 + len(table) // _ROWS_TO_SORT)


def _sorts(numbers: np.ndarray) -> Indices:
    numbers = np.sort(numbers.astype(float), axis=0)
    many = np.sum(numbers[1:] > numbers[:-1], axis=0) >= _MANY_VALUES
    return np.where((numbers > np.floor(numbers)).any(axis=0), 2, many)


def _spread(sorts: Indices, most: int) -> list[int]:
    """With the first and the last of each sort, where identifiers usually stand."""
    kept = []
    for positions in (np.flatnonzero(sorts == sort) for sort in np.unique(sorts)):
        steps = np.linspace(0, len(positions) - 1, min(most, len(positions)))
        kept += positions[steps.round().astype(np.intp)].tolist()
    return sorted(kept)
