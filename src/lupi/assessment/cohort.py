"""The rows of training in figures that are no row's own: a paper's first table."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lupi.assessment.result import DataSummary
from lupi.columns.category import Category
from lupi.columns.column import Column
from lupi.columns.quantity import Quantity
from lupi.core.data import TrainingData

# The mean and the standard deviation of fewer values would give them away.
_FEWEST_VALUES = 5


@dataclass(frozen=True)
class Cohort:
    """Each of the visible `columns` has its "kind" and the count that is "missing".

    It may have a "mean" and "std", or the "counts" of the categories that a model may name.
    """

    data: DataSummary
    columns: dict[str, dict[str, Any]]
    unlabelled_with_hidden: int
    weighted: bool

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        assert data.schema is not None
        hidden = pd.DataFrame(index=data.X.index) if data.hidden is None else data.hidden
        summary = DataSummary.of(replace(data, hidden=hidden))
        return cls(
            replace(summary, with_hidden=int(data.has_hidden.sum())),
            {n: _described(c, data.X[n], data.groups) for n, c in data.schema.by_name.items()},
            int(np.sum(data.has_hidden & ~data.labelled)),
            bool(np.ptp(data.weight)),
        )


def _described(column: Column, values: pd.Series, subjects: Any) -> dict[str, Any]:
    known = values.notna().to_numpy()
    facts = {"kind": column.kind, "missing": int(np.sum(~known))}
    if isinstance(column, Category):
        counts = values.value_counts()
        return facts | {"counts": {n: counts[n] for n in column.shareable(values, subjects).named}}
    facts = column.describe(values[known]) | facts
    shown: dict[str, Any] = {
        name: facts[name] for name in ("kind", "missing", "years", "backbone") if name in facts
    }
    count = known.sum() if subjects is None else len(np.unique(subjects[known]))
    if isinstance(column, Quantity) and "range" in facts and count >= _FEWEST_VALUES:
        numbers = column.measure(values[known])
        shown |= {"mean": numbers.mean(), "std": numbers.std(ddof=1), "unit": column.unit}
    return shown
