"""Settle the decimal mark, or the order of day and month, from the cells that allow only one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lupi.cells.options import MARK_NAMES
from lupi.cells.readings import Readings, Strays
from lupi.messages import InputError, Option, quoted


@dataclass
class Convention:
    """One open question about a file, and the answers found so far for its columns.

    A column's own cells decide first, then the other columns if they agree, then `usual`.
    Where none of them does, and it matters, the user is asked.
    """

    source: str
    noun: str
    is_value: Callable[[str], bool]
    option: str
    descriptions: dict[str, str]
    given: str | None
    usual: str | None = None
    settled: dict[str, str] = field(default_factory=dict)

    def possible(self, column: str) -> list[str]:
        known = self.given or self.settled.get(column)
        return [known] if known else list(self.descriptions)

    def choose(self, columns: dict[str, Readings], rows: np.ndarray) -> dict[str, np.ndarray]:
        """The values of the columns of one batch, once each has been learnt from."""
        answers = set(self.settled.values())
        for name, readings in columns.items():
            if len(self.possible(name)) > 1 and len(doubts := readings.in_doubt()):
                at = doubts[0]
                self.settled[name] = self._borrow(name, readings, at, rows[at], answers)
        return {name: readings.values[self.possible(name)[0]] for name, readings in columns.items()}

    def learn(self, name: str, readings: Readings) -> Strays | None:
        refused = {answer: readings.refused(answer) for answer in readings.values}
        best = min(refused, key=lambda answer: len(refused[answer]))
        if len(refused[best]):
            cell = readings.text[refused[best][0]].as_py()
            problem = f"is not {self.noun}"
            if self.is_value(cell):
                reason = "was asked for" if self.given else "in the column's other cells"
                problem += f" with {self.descriptions[best]}, as {reason}"
            return Strays(name, readings.text, refused[best], problem, not self.is_value(cell))
        if any(map(len, refused.values())):
            self.settled[name] = best
        return None

    def _borrow(self, name: str, readings: Readings, at: int, row: int, answers: set[str]) -> str:
        if len(answers) == 1:
            return next(iter(answers))
        cell = readings.text[at].as_py()
        if self.usual and self.usual in cell:
            return self.usual
        meanings = " or ".join(shown(values[at]) for values in readings.values.values())
        one, other = (Option(self.option, MARK_NAMES.get(each, each)) for each in self.descriptions)
        raise InputError(
            f"{self.source}, row {row}, column {quoted(name)}: {quoted(cell)} could mean "
            f"{meanings}, and nothing else in the file tells which. Pass ",
            *(one, " or ", other, "."),
        )


def shown(value: np.generic) -> str:
    """A number or a date, written so that it has one meaning."""
    return (
        f"{value.item():%d %B %Y}".lstrip("0")
        if isinstance(value, np.datetime64)
        else f"{value:.12g}"
    )
