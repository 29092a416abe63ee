"""Where the numbers and dates of new rows do not look like those of training."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from lupi.messages import InputError, Option, note, quoted

# A value this many training ranges away is more likely another unit than a rare case.
_FAR = 10
# A change of scale is a factor of this or more, in this many values or shown by their spelling.
_SMALLEST_FACTOR, _FEWEST_VALUES = 10, 5
_CENTURY = np.timedelta64(36_524, "D")


def far_outside(block: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """`block` has a row for each column of numbers, and `ranges` its lowest and highest value."""
    low, high = ranges[:, :1], ranges[:, 1:]
    with np.errstate(over="ignore"):
        margin = _FAR * (high - low)
        return ((block < low - margin) | (block > high + margin)) & (margin > 0)


def century_off(dates: np.ndarray, first: int, last: int) -> np.ndarray:
    """Dates well outside training's years that another century would put among them."""
    start, end = np.array([first - 10 - 1970, last + 11 - 1970], "datetime64[Y]").astype(
        dates.dtype
    )
    too_early = (start - _CENTURY <= dates) & (dates < min(start, end - _CENTURY))
    return too_early | ((max(end, start + _CENTURY) <= dates) & (dates < end + _CENTURY))


def change_of_scale(
    values: np.ndarray, written: pa.Array | None, facts: dict[str, Any], where: str
) -> None:
    """A note if a sample of a column's values is on another scale; an error if it was misread."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    low, high = facts["range"]
    largest = max(-low, high)
    # Models of earlier releases know only the range.
    small, usual, large = facts.get("magnitudes") or (max(low, 0), largest / 2, largest)
    if not len(sizes) or not usual:
        return
    typical = float(np.median(sizes))
    factor = max(usual / typical, typical / usual)
    if factor < _SMALLEST_FACTOR:
        return
    unusual = np.mean(sizes < small if typical < usual else sizes > large) >= 0.9
    cells = [] if written is None or typical > usual else written.drop_null().to_pylist()
    percent = [cell for cell in cells if "%" in cell and usual > 1]
    marked = [cell for cell in cells if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell.strip())]
    marked = marked if unusual and factor >= 100 else []
    if not (percent or marked or (unusual and len(sizes) >= _FEWEST_VALUES)):
        return
    times = f"{float(f'{factor:.1g}'):,.0f} times {'smaller' if typical < usual else 'larger'}"
    text = (
        f"{where}: its scale seems to have changed. Its values are about {times} than in training "
        f"({typical:g} against {usual:g})."
    )
    if percent:
        fraction = f" {quoted(percent[0])} is a fraction. If training had no %, remove it."
        raise InputError(text, fraction)
    if marked:
        asked = Option("decimal", "comma" if "." in marked[0] else "point")
        other = Option("decimal", "point" if "." in marked[0] else "comma")
        separator = f" If {quoted(marked[0])} has a thousands separator, pass "
        raise InputError(text, separator, asked, ", and otherwise ", other, ".")
    note(text, " The predictions may be wrong.")
