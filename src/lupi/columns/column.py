"""What every kind of column does."""

import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from lupi.cells.arrays import series_array
from lupi.cells.options import FrameOptions
from lupi.cells.reader import CellReader, Cells, Pending
from lupi.solvers.arrays import Floats, Indices

Facts = dict[str, Any]
"""What a model says of a column: its "kind", and its "range", "years" or "categories"."""
Profile = dict[str, Any]
"""The "shares" of a column's known values that meet each of its conditions."""

_KINDS: dict[str, type["Column"]] = {}


@dataclass(frozen=True)
class Column:
    """A kind of column. `recognize` makes one for a whole table, and `fit` one for some rows.

    A model file holds it as a record named `kind`, with its dataclass fields. Kinds are asked to
    recognize a column in the order of `rank`, if they have one of their own.
    """

    kind: ClassVar[str]
    rank: ClassVar[float]
    unit: ClassVar[str | None] = None
    # If the features form one block, which is scaled as a whole: its variance, in columns.
    block_variance: ClassVar[float | None] = None
    standardized_in_block: ClassVar[bool] = False  # Whether its features share that equally.
    marks_duplicates: ClassVar[bool] = False  # Two rows never share a value by chance.

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    @classmethod
    def recognize(cls, cells: Cells) -> Self | None:
        """The column, if a whole table's cells are of this kind."""
        raise NotImplementedError

    @classmethod
    def of_values(cls, values: pd.Series) -> Self | None:
        """The column, if these objects are values of its own, which no cell could hold."""
        return None

    def read(self, cells: Cells) -> np.ndarray | Pending:
        """The values that the cells mean, with NaN, NaT or None where they are missing."""
        raise NotImplementedError

    def takes(self, cells: list[Any]) -> np.ndarray | None:
        """The values of a few Python objects, if they need no reading. This is for speed alone."""
        return None

    def in_frame(self, values: np.ndarray) -> Any:
        """The values with the dtype that they have in a frame of training rows."""
        return pd.Series(values, dtype=values.dtype, copy=False)

    def with_conventions(self, cells: Cells) -> Self:
        """The column with what reading has shown of how its cells are written."""
        return self

    def loaded(self, values: pd.Series) -> tuple[Self, pd.Series]:
        """The column and its values after any costly work, which only the rows in use get."""
        return self, values

    def fit(self, values: pd.Series, weight: Floats, subjects: Indices | None) -> "Column | None":
        """With what `expand` needs, or None if the rows teach nothing.

        It may name no value that only one row has, or only one of the `subjects`.
        """
        return self

    def shareable(self, values: pd.Series, subjects: Indices | None) -> "Column":
        """With what `read` needs of these rows, under the same rule as `fit`."""
        return self

    def anonymous(self) -> "Column":
        """The column without any value of training's, for a model that will not read it."""
        return self

    @property
    def width(self) -> int:
        return 1

    def output_names(self, name: str) -> list[str]:
        return [f"{name}_{number}" for number in range(1, self.width + 1)]

    def expand(self, cells: Any, out: Floats) -> None:
        """Write the features of values or raw cells into zeros. A missing cell's are all NaN."""
        raise NotImplementedError

    def export(self, graph: Any, name: str) -> Any:
        """`expand` as ONNX nodes from the input `name`, or None if no graph could be faithful."""
        return None

    def export_numbers(self, numbers: Any) -> Any:
        """The same from a tensor, for the kinds whose cells are numbers."""
        raise NotImplementedError

    def describe(self, known: pd.Series) -> Facts:
        return {"kind": self.kind}

    def profile(self, known: pd.Series) -> Profile:
        """A summary of training's values, by which `shares` measures drift."""
        return {}

    def shares(self, known: pd.Series, profile: Profile) -> Iterator[tuple[str, float]]:
        """Each condition of the profile in words, and the share of the values that meet it."""
        return iter(())

    def values_of(self, cells: Any) -> np.ndarray:
        """`read`, for a column that is given to an estimator."""
        series = pd.Series(cells)
        reader = CellReader("The table", FrameOptions(), new_rows=True)
        name, rows = str(series.name), np.arange(1, len(series) + 1)
        return read_together([(self, Cells(reader, name, series_array(series), rows))])[0]


def kinds() -> dict[str, type[Column]]:
    _import_kinds()
    return _KINDS


@cache
def _import_kinds() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")


def recognize(cells: Cells) -> Column:
    """The kind that most of a whole column's cells have. Reading then reports the others."""
    asked = sorted((k for k in kinds().values() if "rank" in vars(k)), key=lambda k: k.rank)
    return next(filter(None, (kind.recognize(cells) for kind in asked)))


def read_together(columns: list[tuple[Column, Cells]]) -> list[np.ndarray]:
    """The values of some columns of one batch, which settle its conventions between them."""
    pending = [column.read(cells) for column, cells in columns]
    for _, cells in columns[:1]:
        cells.reader.refuse_strays(cells.rows)
    return [values() if callable(values) else values for values in pending]


def holds(cells: Any, dtype_kinds: str) -> bool:
    dtype = getattr(cells, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in dtype_kinds
