"""Figures, tables and paragraphs as text, the same for every result."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from lupi.assessment.statistics import CONFIDENCE
from lupi.cells.spelling import cell_text

INTERVAL = f"{CONFIDENCE:.0%} interval"
WIDTH = 80

_DECIMALS, _MOST_DECIMALS, _MOST_DIGITS = 4, 8, 12
# Controls, line breaks, overrides of direction and halves of characters. Joiners are spelling.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SCORE_TITLES = {
    "roc_auc": "AUC",
    "f1": "F1",
    "r2": "R2",
    "neg_log_loss": "negative log loss",
    "neg_brier_score": "negative Brier score",
    "neg_mean_squared_error": "negative MSE",
    "neg_root_mean_squared_error": "negative RMSE",
    "neg_mean_absolute_error": "negative MAE",
}


@dataclass(frozen=True)
class Rounding:
    """One format for figures that are read together."""

    spec: str = f".{_DECIMALS}f"

    @classmethod
    def for_size(cls, size: float) -> Self:
        """About four digits of a figure of this size, for scores in the target's own units."""
        digits = math.floor(math.log10(abs(size))) + 1 if size and math.isfinite(size) else 0
        if not _DECIMALS - _MOST_DECIMALS <= digits <= _MOST_DIGITS:
            return cls(".3e")
        return cls(f",.{max(_DECIMALS - digits, 0)}f")

    def plain(self, value: float) -> str:
        return format(value, "z" + self.spec)  # Never -0.000.

    def signed(self, value: float) -> str:
        return format(value, "+" + self.spec)

    def interval(self, low: float, high: float) -> str:
        return f"{self.signed(low)} to {self.signed(high)}"


def score_title(scoring: str) -> str:
    return _SCORE_TITLES.get(scoring, scoring.replace("_", " "))


def p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def printable(name: object) -> str:
    """A user's name without the characters that a terminal or a browser would act on."""
    return _UNPRINTABLE.sub(" ", str(name))


def named(value: object) -> str:
    """A column or a class within a sentence, whole, since two may differ only at the end."""
    return f"'{printable(cell_text(value))}'"


def class_names(keys: Iterable[str]) -> list[str]:
    """Classes that were made text, with 3 for 3.0 if they are all numbers of that kind."""
    keys = list(keys)
    floats = all(re.fullmatch(r"-?\d+\.\d+", key) for key in keys)
    return [key.removesuffix(".0") for key in keys] if floats else keys


def aligned(cells: Sequence[Sequence[str]]) -> str:
    """A table whose first column is names, and whose others are figures."""
    cells = [list(map(printable, row)) for row in cells]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells]
    return "\n".join("  ".join(line).rstrip() for line in lines)


def wrapped(paragraphs: Iterable[str], indent: str = "  ") -> str:
    """Lines break at spaces only, so that a flag or a name can be copied."""
    wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return "\n".join(wrapper.fill(printable(text)) for text in paragraphs)
