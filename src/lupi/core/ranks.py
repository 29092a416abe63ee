"""Columns of any kind on one scale, on which no unit or outlier counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lupi.solvers.arrays import Floats, Indices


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
        ranks = (np.cumsum(self.counts) - self.counts / 2) / max(self.counts.sum(), 1)
        return np.append(ranks, missing)[self.codes]


def ranked_columns(table: Any, most: int) -> list[Ranked]:
    """The columns of a frame or an array. Of a wide one, `most` numbers and `most` others."""
    if not isinstance(table, pd.DataFrame):
        table = table.reshape(len(table), -1)
        if table.dtype.kind in "biuf":
            return [Ranked.of(j, table[:, j]) for j in _spread(np.arange(table.shape[1]), most)]
        table = pd.DataFrame(table).infer_objects()
    if table.shape[1] > most:
        numbers = np.array([dtype.kind in "biuf" for dtype in table.dtypes])
        kept = [j for kind in (numbers, ~numbers) for j in _spread(np.flatnonzero(kind), most)]
        table = table.iloc[:, sorted(kept)]
    return [Ranked.of(name, cells) for name, cells in table.items()]


def _spread(positions: Indices, most: int) -> list[int]:
    """With the first and the last, where identifiers usually stand."""
    steps = np.linspace(0, len(positions) - 1, min(most, len(positions)))
    return positions[steps.round().astype(np.intp)].tolist()
