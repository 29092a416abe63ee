"""Columns that teach nothing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lupi.cells.reader import Cells
from lupi.cells.spelling import MISSING_IN_TEXT
from lupi.columns.column import Column
from lupi.solvers.arrays import Floats


@dataclass(frozen=True)
class Empty(Column):
    """A column without values in training, or an identifier. Whatever it holds later is missing.

    It keeps its place among the features unless `dropped`.
    """

    dropped: bool = False

    kind, rank = "empty", 0

    @classmethod
    def recognize(cls, cells: Cells) -> Self | None:
        array = cells.array if cells.filled is None else cells.filled
        if array.null_count < len(array):
            return None
        # "None" and "-" are missing among numbers, and may be categories otherwise.
        words = cells.codes[0] if cells.filled is not None else ()
        return cls() if all(word.strip().lower() in MISSING_IN_TEXT for word in words) else None

    def read(self, cells: Cells) -> np.ndarray:
        return np.full(len(cells.rows), np.nan)

    @property
    def width(self) -> int:
        return 0 if self.dropped else 1

    def output_names(self, name: str) -> list[str]:
        return [name] * self.width

    def expand(self, cells: Any, out: Floats) -> None:
        out[:] = np.nan

    def export(self, graph: Any, name: str) -> Any:
        return self.export_numbers(graph.input(name, float, 1, "It is not used."))

    def export_numbers(self, numbers: Any) -> Any:
        return numbers * np.nan
