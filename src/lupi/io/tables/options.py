"""What the table readers share: their options, their limits and how they speak to the user."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

MAX_COLUMNS = 100_000
MAX_CATEGORIES = 10_000
MAX_CLASSES = 200
MAX_LINE_CHARACTERS = 2**24
MAX_WORKBOOK_BYTES = 2**31


@dataclass(frozen=True)
class ReadOptions:
    """The answers to what a file may leave open. Each is the command-line flag of the same name."""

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


class TableError(ValueError):
    """A table cannot be read, or cannot be used as asked."""


class TableNotice(UserWarning):
    """The reader made a choice that the user should know about."""


def notice(message: str) -> None:
    warnings.warn(message, TableNotice, stacklevel=2)


def quoted(value: object) -> str:
    """A cell or a name for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 8) -> str:
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def closest(name: str, names: Iterable[str]) -> str | None:
    """The name that the user probably meant, if any is near."""
    by_folded = {other.casefold(): other for other in names}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None
