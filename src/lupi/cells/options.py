"""What the table readers share: their options and their limits."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, Self

from lupi.cells.numbers import is_number
from lupi.messages import InputError, Option, Part, quoted, suggestion

MAX_COLUMNS = 100_000
MAX_CATEGORIES = 10_000
MAX_CLASSES = 200
MAX_LINE_CHARACTERS = 2**24
MAX_WORKBOOK_BYTES = 2**31
MOST_ADVISED = 12  # The most rows or words that advice lists.

IMAGE_OPTIONS = ("image_root", "image_cache", "backbone")
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
MARK_NAMES = {".": "point", ",": "comma"}
_IN_A_FRAME = {
    "image_root": "give their full paths",
    "text": 'give the column the dtype "category"',
    "missing": "put NaN in its place",
    "decimal": "convert the column to numbers",
    "dates": "convert the column with pandas.to_datetime",
    "valid": "pass a hidden_transformer, such as StandardScaler()",
}


@dataclass(frozen=True)
class ReadOptions:
    """The answers to what a file may leave open. Each is a keyword and a flag of the same name."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dates: str | None = None
    sheet: str | None = None
    no_header: bool = False
    header_row: int | None = None
    skip_rows: tuple[range, ...] = ()
    pad_rows: bool = False
    missing: tuple[str, ...] = ()
    valid: tuple[str, ...] = ()
    image_root: Any = None
    image_cache: Any = None
    backbone: Any = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From keywords as a user writes them, such as `skip_rows=[2, "90-95"]`, `missing=-999`."""
        for name in given:
            if name not in cls.__dataclass_fields__:
                hint = suggestion(name, cls.__dataclass_fields__)
                raise TypeError(f"Unexpected keyword argument {name!r}.{hint}")
        if "skip_rows" in given:
            given["skip_rows"] = _row_spans(given["skip_rows"])
        for name in given.keys() & {"missing", "valid"}:
            given[name] = strings(given[name])
        for mark, word in MARK_NAMES.items():
            if given.get("decimal") == word:
                given["decimal"] = mark
        return cls(**given)

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, list(MARK_NAMES))
        check_choice("dates", self.dates, [DAY_FIRST, MONTH_FIRST])
        for word in filterfalse(is_number, self.valid):
            raise InputError(Option("valid"), f" takes numbers, not {quoted(word)}.")
        if self.header_row is None:
            return
        if not str(self.header_row).isdecimal() or int(self.header_row) < 1:
            raise InputError(Option("header_row"), " takes the number of a row. The first is 1.")
        object.__setattr__(self, "header_row", int(self.header_row))
        if self.no_header:
            raise InputError(
                *(Option("no_header", True), " and ", Option("header_row")),
                *(" contradict each other. To start lower, pass ", Option("skip_rows"), "."),
            )

    def keeps(self, rows: Any) -> Any:
        """Whether a row's number, or each in an array, is outside `skip_rows`."""
        kept = rows > 0
        for span in self.skip_rows:
            kept &= (rows < span.start) | (rows >= span.stop)
        return kept

    def advice(self, when: str, option: str, value: Any = None) -> list[Part]:
        """A sentence that advises an option. A list of one value is given as that value."""
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return [f" {when}, pass ", Option(option, value), "."]


class HiddenFileOptions(ReadOptions):
    """The options about rows are the main file's, so they are no advice for this one."""

    def advice(self, when: str, option: str, value: Any = None) -> list[Part]:
        if option in ("no_header", "header_row", "skip_rows"):
            return []
        return super().advice(when, "hidden_sheet" if option == "sheet" else option, value)


@dataclass(frozen=True)
class FrameOptions(ReadOptions):
    """For a caller who hands over X itself, and has no keyword but those that are `offered`."""

    offered: tuple[str, ...] = ()

    @classmethod
    def offering(cls, offered: tuple[str, ...], given: dict[str, Any]) -> Self:
        for name in given.keys() - set(offered):
            raise TypeError(f"Unexpected keyword argument {name!r}. It may be one for target=.")
        return cls.of(offered=offered, **given)

    def advice(self, when: str, option: str, value: Any = None) -> list[Part]:
        if option in self.offered:
            return super().advice(when, option, value)
        return [f" {when}, {_IN_A_FRAME[option]}."] if option in _IN_A_FRAME else []


def check_choice(option: str, value: object, choices: list[str]) -> None:
    if value is not None and value not in choices:
        answers = " or ".join(map(repr, choices))
        raise InputError(Option(option), f" takes {answers}, not {quoted(value)}.")


def strings(values: object) -> tuple[str, ...]:
    """None, one value or several, as text."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return () if values is None else (str(values),)


def _row_spans(rows: object) -> tuple[range, ...]:
    if isinstance(rows, range) and rows.step == 1:
        return (rows,)
    if isinstance(rows, Iterable) and not isinstance(rows, str):
        return tuple(span for item in rows for span in _row_spans(item))
    return tuple(map(_row_span, filter(str.strip, "".join(strings(rows)).split(","))))


def _row_span(text: str) -> range:
    found = re.fullmatch(r"(\d+)(?:-(\d+))?", text.strip())
    if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
        raise InputError(
            Option("skip_rows"), f" takes rows and ranges, such as 2,90-95, not {quoted(text)}."
        )
    return span
