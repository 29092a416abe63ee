"""Dates as people write them. Times with a zone become UTC; others stay as written.

pandas parses the dates. Left to itself it would also take "May", "1-2" or "12" for one, and swap
day and month in silence, so the forms here say what counts and which part is which.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd

from lupi.cells.options import DAY_FIRST, MONTH_FIRST

LAST_YEAR = 2049  # The last that two digits stand for, unless their column shows otherwise.

_TIME = (
    r"(?:(?:T|,? )(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?) ?"
    r"(?:Z|UTC|GMT|(?P<zone>[-+]\d\d(?::?\d\d)?))?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAME = r"(?P<month>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\.?"
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark){_YEAR}",
        # With points the day always comes first. A short form such as 1.2.10 is a version.
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_WEEKDAY}{_DAY}[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_WEEKDAY}{_NAME} {_DAY},? {_YEAR}",
        r"(?P<year>(?:1[89]|2\d|99)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_DURATION = re.compile(
    r"(?:(-?\d{1,6}) days?,? ?)?(?:([-+])?(\d{1,7}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?)?",
    re.ASCII,
)


def _match(text: str) -> dict[str, str]:
    text = text.strip()
    return next((found.groupdict() for form in _FORMS if (found := form.fullmatch(text))), {})


def parse_date(text: str) -> dict[str, datetime]:
    """The cell's value under each order of day and month that it allows. Empty if it is no date."""
    if not (parts := _match(text)):
        return {}
    readings, year = {}, parts["year"]
    if len(year) == 2:
        year = str(LAST_YEAR - (LAST_YEAR - int(year)) % 100)
    first, other = parts.get("first", "1"), parts.get("other", "1")
    for order, day, month in (DAY_FIRST, first, other), (MONTH_FIRST, other, first):
        with suppress(ValueError, OverflowError):
            midnight = _midnight(year, parts.get("month", month), parts.get("day", day))
            readings[order] = midnight + _time_of_day(parts["time"], parts["zone"])
    return readings


def is_date(text: str) -> bool:
    """20240131 is a number, unless its column is known to hold dates."""
    return not text.strip().isdigit() and bool(parse_date(text))


def parse_duration(text: str) -> float | None:
    """The seconds in 1:30, 26:00:05.5, or what pandas and Python write: -1 days +22:00:00."""
    if not (found := _DURATION.fullmatch(text.strip())) or not any(found.groups()):
        return None
    days, sign, *parts = found.groups("0")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in parts)
    return 86_400 * int(days) + (-1 if sign == "-" else 1) * (3600 * hours + 60 * minutes + seconds)


def has_short_year(text: str) -> bool:
    return len(_match(text).get("year", "")) == 2


def last_year_of(cells: Iterable[str]) -> int:
    """Two-digit years run on across 1950 if they come close to it from both sides, as births do."""
    found = (_match(cell).get("year", "") for cell in cells)
    years = np.unique([int(year) for year in found if len(year) == 2])
    if not (((years >= 40) & (years < 50)).any() and ((years >= 50) & (years < 60)).any()):
        return LAST_YEAR
    gaps = np.diff(years, append=years[0] + 100)
    return 2000 + int(years[gaps.argmax()] + gaps.max() // 2) % 100


def in_century(dates: np.ndarray, last_year: int) -> np.ndarray:
    """The dates moved by whole centuries into the hundred years up to `last_year`."""
    months = dates.astype("datetime64[M]")
    years = dates.astype("datetime64[Y]").astype(np.int64) + 1970
    moved = months + 1200 * np.where(np.isnat(dates), 0, (last_year - years) // 100)
    return moved + (dates - months)


# pandas is slow on one cell at a time, but days recur in a column, and so do times.
@lru_cache(maxsize=2**15)
def _midnight(year: str, month: str, day: str) -> datetime:
    return pd.Timestamp(f"{year}-{month}-{day}").to_pydatetime()


@lru_cache(maxsize=2**17)
def _time_of_day(time: str | None, zone: str | None) -> timedelta:
    if time is None:
        return timedelta()
    if int(time.partition(":")[0]) > 12:  # Some programs write 14:05 PM.
        time = time.upper().removesuffix("PM")
    moment = pd.Timestamp(f"2000-01-01 {time.replace(',', '.')} {zone or '+00:00'}")
    return (moment - pd.Timestamp("2000-01-01", tz="UTC")).to_pytimedelta()
