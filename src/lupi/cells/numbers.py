"""Numbers as people write them: either decimal mark, thousands, currencies and percentages."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from lupi.cells.spelling import clean

_UNIT = r"(?:US\$|R\$|[$€£¥₹₩₽%])"
_PARTS = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_UNIT}?) ?(?P<inner_sign>-?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf" ?(?P<after>{_UNIT}?)(?P<last_sign>-?)"
)
# Thousands come in threes, except that India groups the higher digits in twos.
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d*))?"),
}
_PLAIN_FORMS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


class WrittenNumber(NamedTuple):
    """A cell's value under each decimal mark that it allows, and its currency or % sign."""

    readings: dict[str, float]
    unit: str


def parse_number(text: str) -> WrittenNumber | None:
    if not text.isascii():
        # Only wide forms are folded: full compatibility folding would make 105 of 10⁵.
        text = "".join(
            unicodedata.normalize("NFKC", c) if unicodedata.east_asian_width(c) == "F" else c
            for c in clean(text).translate(_PLAIN_FORMS)
        )
    text = text.strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    parts = _PARTS.fullmatch(text)
    if not parts or (parts["before"] and parts["after"]):
        return None
    sign = parts["sign"] + parts["inner_sign"] + parts["last_sign"]
    unit = parts["before"] + parts["after"]
    if len(sign) > 1:
        return None
    # Moving the exponent, where dividing would round, makes 7.1% exactly the 0.071 of a workbook.
    exponent = int((parts["exponent"] or "e0")[1:9]) - 2 * (unit == "%")
    readings = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(parts["digits"]):
            whole = re.sub(r"\D", "", digits[1])
            value = float(f"{sign}0{whole}.{digits[2] or 0}e{exponent}")
            if math.isfinite(value):
                readings[mark] = value
    return WrittenNumber(readings, unit) if readings else None


def is_number(text: str) -> bool:
    return parse_number(text) is not None


def numbers_among(words: Iterable[str]) -> tuple[float, ...]:
    """The values of the words that are numbers, as a user types them in an option."""
    return tuple(next(iter(n.readings.values())) for n in map(parse_number, words) if n)
