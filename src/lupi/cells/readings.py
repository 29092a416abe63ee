"""Every way to read a column of text as numbers or dates, before a convention is chosen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lupi.cells.arrays import distinct
from lupi.cells.dates import parse_date
from lupi.cells.numbers import WrittenNumber, parse_number
from lupi.messages import quoted

DATE_TYPE = "datetime64[us]"
_TRIAL_CELLS = 200
_NO_NUMBER = WrittenNumber({}, "none")


@dataclass
class Readings:
    """A column's values under each convention: NaN or NaT where it does not allow the cell."""

    text: pa.Array
    values: dict[str, np.ndarray]
    unit_rows: dict[str, np.ndarray] = field(default_factory=dict)  # Where each unit occurs.

    def refused(self, convention: str) -> np.ndarray:
        """The positions of the cells that are there but cannot be read under a convention."""
        unread = np.isnan(self.values[convention])
        if np.count_nonzero(unread) == self.text.null_count:
            return np.arange(0)
        return np.flatnonzero(unread & np.asarray(self.text.is_valid()))

    def in_doubt(self) -> np.ndarray:
        """The positions of the cells that the conventions read differently."""
        one, *others = self.values.values()
        return np.flatnonzero((one < others[0]) | (one > others[0]) if others else [])


@dataclass
class Strays:
    """The cells that do not fit a column, by their positions in its text."""

    column: str
    text: pa.Array
    positions: np.ndarray
    problem: str
    are_words: bool = False  # They may be spellings of "missing".

    @property
    def cells(self) -> list[str]:
        return self.text.take(self.positions).unique().to_pylist()

    def described(self, rows: np.ndarray) -> str:
        first, *others = rows[self.positions]
        text = f"row {first}, column {quoted(self.column)}: {quoted(self.cells[0])} {self.problem}"
        if not others:
            return text
        more = f" and {len(others) - 3:,} more" if len(others) > 3 else ""
        return f"{text} (also row{'s' * (len(others) > 1)} {', '.join(map(str, others[:3]))}{more})"


def flags(mask: pa.Array) -> np.ndarray:
    return np.asarray(mask.fill_null(False))


def plain_numbers(text: pa.Array, marks: Sequence[str]) -> Readings | None:
    """The quick way, for a column with only digits, signs, exponents and one decimal mark."""
    for mark in marks:
        numbers = _cast(text if mark == "." else _with_marks_swapped(text), pa.float64())
        if numbers is not None and np.count_nonzero(~np.isfinite(numbers)) == text.null_count:
            values = {m: numbers if m == mark else _thousands(text, numbers, mark) for m in marks}
            at = np.flatnonzero(~np.isnan(numbers))
            return Readings(text, values, {"": at} if len(at) else {})
    return None


def written_numbers(text: pa.Array, marks: Sequence[str]) -> Readings:
    cells, places = distinct(text)
    parsed = [parse_number(cell) or _NO_NUMBER for cell in [*cells, ""]]
    values = {m: np.array([p.readings.get(m, np.nan) for p in parsed])[places] for m in marks}
    units = np.array([p.unit for p in parsed])[places]
    seen = dict.fromkeys(p.unit for p in parsed if p.readings)
    return Readings(text, values, {unit: np.flatnonzero(units == unit) for unit in seen})


def iso_dates(text: pa.Array, orders: Sequence[str]) -> Readings | None:
    """The quick way, for a column of dates in ISO's form without a zone."""
    dates = _cast(text, pa.timestamp("us"))
    return None if dates is None else Readings(text, dict.fromkeys(orders, dates))


def written_dates(text: pa.Array, orders: Sequence[str]) -> Readings:
    cells, places = distinct(text)
    parsed = [*map(parse_date, cells), {}]
    values = {o: np.array([p.get(o) for p in parsed], DATE_TYPE)[places] for o in orders}
    return Readings(text, values)


def _cast(text: pa.Array, type: pa.DataType) -> np.ndarray | None:
    try:
        if len(text) > _TRIAL_CELLS:  # A cast that fails does not stop at the first bad cell.
            text[:_TRIAL_CELLS].cast(type)
        return text.cast(type).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _with_marks_swapped(text: pa.Array) -> pa.Array:
    """In the cells' bytes, which is several times quicker than `replace_substring`."""
    *layout, data = pa.concat_arrays([text]).buffers()
    swapped = pa.py_buffer(data.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(text.type, len(text), [*layout, swapped])


def _thousands(text: pa.Array, numbers: np.ndarray, mark: str) -> np.ndarray:
    """What plain numbers would mean if their decimal mark stood between thousands."""
    grouped = rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
    # One cell that cannot mean thousands rules that out for all, and the first few mostly have one.
    if any(cell and mark in cell and not re.match(grouped, cell) for cell in text[:10].to_pylist()):
        return np.full(len(text), np.nan)
    if not (marked := flags(pc.match_substring(text, mark))).any():
        return numbers
    thousands = np.where(flags(pc.match_substring_regex(text, grouped)), numbers * 1000, np.nan)
    return np.where(marked, np.round(thousands), numbers)
