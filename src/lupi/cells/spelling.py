"""Single cells as text: tidying, and the spellings of "missing"."""

import datetime
import re
import unicodedata
from typing import Any

SPREADSHEET_ERRORS = frozenset(
    {
        *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#wert!", "#valeur!"),
        *("#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#getting_data"),
        *("#busy!", "#python!", "#unknown!", "#external!", "#timeout!"),
    }
)
MISSING_IN_TEXT = SPREADSHEET_ERRORS | {
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nan", "null", "(null)", "\\n", "?")
}
# These may be real categories ("none" of the symptoms, a "-" test result), but never numbers.
MISSING_IN_NUMBERS = MISSING_IN_TEXT | {
    *("none", "nil", "missing", "unknown", "nat", "-nan", ".", "..", "-", "--", "\u2013", "\u2014")
}

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\u200b\u200e\u200f\ufeff]")


def clean(text: str) -> str:
    """Text without the differences that nobody can see."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def category(text: str) -> str:
    """Text as a category. Each program spells true, false and whole numbers its own way."""
    text = clean(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    whole = re.fullmatch(r"(-?\d+)\.0", text)
    return whole[1] if whole else text


def folded(text: str) -> str:
    """What the spellings of one category have in common: Yes, YES and "yes." are one answer."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def cell_text(value: Any) -> str:
    """A cell of a workbook, a Parquet file or a data frame as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value).__name__ == "Period":
        value = value.start_time
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def filled(cells: list[str]) -> list[str]:
    return list(filter(None, cells))


def extent(cells: list[str]) -> int:
    """The width of a row without the empty cells at its end."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)
