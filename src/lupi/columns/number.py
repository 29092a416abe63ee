"""Numbers, among them true and false."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lupi.cells.arrays import holds_numbers
from lupi.cells.numbers import is_number
from lupi.cells.reader import Cells, Pending, without_codes
from lupi.cells.readings import plain_numbers
from lupi.columns.column import holds
from lupi.columns.quantity import Quantity
from lupi.solvers.arrays import Floats

_PLAIN = {float, int, bool, np.float64, np.int64, np.bool_, type(None)}
# An answer such as "1%-24%", "<5", "3+" or "10 or more".
_BAND = re.compile(
    r"\d\D{0,3}([-\u2013]|to)\D{0,3}\d|^([<>\u2264\u2265]|(under|over|less|more)\b).*\d"
    r"|\d\D{0,3}(\+|(or|and) \w+)$",
    re.IGNORECASE,
)
_MOST_ANSWERS = 12
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?((?:[^\W\d_]|\u00b0)[\w/]{0,9})")


@dataclass(frozen=True)
class Number(Quantity):
    """`codes` stand for a missing value.

    `mark` is the decimal mark of training's text, and `suffix` a unit that all its cells ended in.
    """

    codes: tuple = ()
    mark: str | None = None
    suffix: str = ""

    kind, rank = "number", 2

    @classmethod
    def recognize(cls, cells: Cells) -> Self | None:
        codes = cells.reader.missing_numbers
        if holds_numbers(cells.array) or (cells.filled is not None and _is_numeric(cells)):
            return cls(codes=codes)
        if len(cells.sample) <= _MOST_ANSWERS or not _WITH_UNIT.fullmatch(next(iter(cells.sample))):
            return None
        unit, *others = {found and found[1] for found in map(_WITH_UNIT.fullmatch, cells.sample)}
        return cls(codes=codes, suffix=unit) if unit and not others else None

    def read(self, cells: Cells) -> np.ndarray | Pending:
        cells = cells.without_suffix(self.suffix)
        if (seconds := cells.seconds() if cells.reader.new_rows else None) is not None:
            return seconds
        numbers = cells.numbers(self.mark)
        return lambda: without_codes(numbers(), self.codes)

    def takes(self, cells: list[Any]) -> np.ndarray | None:
        if not _PLAIN.issuperset(map(type, cells)) or not all(abs(c or 0) != np.inf for c in cells):
            return None
        try:
            return without_codes(np.array(cells, dtype=float), self.codes)
        except OverflowError:
            return None

    def with_conventions(self, cells: Cells) -> Self:
        mark = cells.reader.decimal.settled.get(cells.name)
        return replace(self, mark=mark) if mark and cells.reader.in_memory else self

    def measure(self, cells: Any) -> Floats:
        if holds(cells, "biuf"):
            return without_codes(np.asarray(cells, dtype=np.float64), self.codes)
        return self.values_of(cells)

    def export_numbers(self, numbers: Any) -> Any:
        for code in self.codes:
            numbers = numbers.op("Equal", float(code)).where(np.nan, numbers)
        return super().export_numbers(numbers)


def _is_numeric(cells: Cells) -> bool:
    text = cells.filled
    if plain_numbers(text, ".") or plain_numbers(text, ",") or cells.are_true_or_false:
        return True
    if not cells.mostly(is_number):
        return False
    # A few answers that recur, some of which are bands, are categories.
    others, counts = [cell for cell in cells.sample if not is_number(cell)], cells.sample.values()
    is_scale = len(counts) <= min(_MOST_ANSWERS, sum(counts) / 3)
    return not (is_scale and any(map(_BAND.search, others)))
