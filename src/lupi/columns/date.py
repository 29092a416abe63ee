"""Dates, which count in days since 1970."""

import datetime
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lupi.cells.arrays import holds_dates
from lupi.cells.dates import LAST_YEAR, is_date, last_year_of
from lupi.cells.reader import Cells, Pending
from lupi.cells.readings import DATE_TYPE
from lupi.columns.column import Facts, holds
from lupi.columns.quantity import Quantity
from lupi.solvers.arrays import Floats, Indices

_EPOCH, _DAY = np.datetime64("1970-01-01"), np.timedelta64(1, "D")
# A date is a placeholder if it is further from the median than both of these.
_PLACEHOLDER_DAYS, _PLACEHOLDER_MADS = 50 * 365.25, 20
_PLACEHOLDER_YEAR = 9000


@dataclass(frozen=True)
class Date(Quantity):
    """The `window` leaves out placeholders such as 9999-12-31.

    `order` is that of day and month in training's text, and `last_year` the last that two digits
    stand for.
    """

    order: str | None = None
    last_year: int = LAST_YEAR

    kind, rank, unit, about = "date", 3, "day", "Days since 1970-01-01. NaN is missing."

    @classmethod
    def recognize(cls, cells: Cells) -> Self | None:
        found = holds_dates(cells.array) or cells.mostly(is_date)
        return cls(last_year=last_year_of(cells.sample)) if found else None

    def read(self, cells: Cells) -> Pending:
        return cells.dates(self.order, self.last_year)

    def takes(self, cells: list[Any]) -> np.ndarray | None:
        return np.array(cells, DATE_TYPE) if all(map(_is_plain, cells)) else None

    def with_conventions(self, cells: Cells) -> Self:
        order = cells.reader.options.dates or cells.reader.order.settled.get(cells.name)
        return replace(self, order=order) if cells.reader.in_memory else self

    def fit(self, values: pd.Series, weight: Floats, subjects: Indices | None) -> Self | None:
        # Distinct dates, since a placeholder may well fill most of the rows.
        days = np.unique(self.measure(values))
        if not len(days := days[~np.isnan(days)]):
            return None
        middle = float(days[(len(days) - 1) // 2])
        mad = np.quantile(np.abs(days - middle), 0.5, method="lower")
        reach = max(_PLACEHOLDER_DAYS, _PLACEHOLDER_MADS * float(mad))
        first, last = map(float, days[np.abs(days - middle) <= reach][[0, -1]])
        gap = max((last - first) / 2, 1.0)
        window = middle - reach, middle + reach
        last_year = max(round(1970 + (first + last) / 2 / 365.25) + 50, 1971 + int(last / 365.25))
        stand_ins = first - gap, last + gap
        return replace(self, window=window, stand_ins=stand_ins, last_year=last_year)

    def shareable(self, values: pd.Series, subjects: Indices | None) -> Self:
        fitted = self.fit(values, np.ones(len(values)), subjects)
        return replace(self, last_year=(fitted or self).last_year)

    def measure(self, cells: Any) -> Floats:
        dates = np.asarray(cells) if holds(cells, "M") else self.values_of(cells)
        return (dates - _EPOCH) / _DAY

    def show(self, number: float) -> str:
        return f"up to {np.datetime64(int(number), 'D')}"

    def describe(self, known: pd.Series) -> Facts:
        years = known.dt.year[known.dt.year < _PLACEHOLDER_YEAR]
        span = {"years": [int(years.min()), int(years.max())]} if len(years) else {}
        return {"kind": self.kind} | span


def _is_plain(cell: Any) -> bool:
    if type(cell) in (datetime.datetime, pd.Timestamp):
        return cell.tzinfo is None
    return cell is None or type(cell) is datetime.date
