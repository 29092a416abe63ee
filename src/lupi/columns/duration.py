"""Durations and times of day, which count in days."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from lupi.cells.dates import parse_duration
from lupi.cells.reader import Cells, Pending
from lupi.columns.column import holds
from lupi.columns.quantity import Quantity
from lupi.solvers.arrays import Floats


@dataclass(frozen=True)
class Duration(Quantity):
    """In new rows, a plain number is one of seconds."""

    kind, rank, unit, about = "duration", 4, "day", "Days. NaN is missing."

    @classmethod
    def recognize(cls, cells: Cells) -> Self | None:
        # Alone, 1:40 may be a dilution or a score.
        found = cells.mostly(lambda cell: cell.count(":") == 2 and _is_duration(cell)) or (
            cells.sample and all(map(_is_duration, cells.sample))
        )
        return cls() if found or pa.types.is_duration(cells.array.type) else None

    def read(self, cells: Cells) -> Pending:
        seconds = cells.seconds()
        numbers = cells.numbers() if seconds is None else lambda: seconds
        return lambda: (1e6 * numbers()).round().astype("timedelta64[us]")

    def measure(self, cells: Any) -> Floats:
        durations = np.asarray(cells) if holds(cells, "m") else self.values_of(cells)
        return durations / np.timedelta64(1, "D")


def _is_duration(cell: str) -> bool:
    return parse_duration(cell) is not None
