"""Settle the decimal mark, or the order of day and month, from the cells that allow only one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from lupi.cells.options import MARK_NAMES, ReadOptions
from lupi.cells.readings import Readings, Strays
from lupi.messages import InputError, quoted


@dataclass
class Convention:
    """One open question about a table, and the answers found so far for its columns.

    `option` answers it outright. Otherwise a column's own cells decide, then training's, then the
    other columns if they agree, then `usual`. Where none of them does, and it matters, the user is
    asked.
    """

    source: str
    options: ReadOptions
    option: str
    noun: str
    is_value: Callable[[str], bool]
    descriptions: dict[str, str]
    usual: str | None = None
    settled: dict[str, str] = field(default_factory=dict)
    # The columns with both decimal marks, and those with a cell that needed an answer.
    _mixed: set[str] = field(default_factory=set)
    _relied: set[str] = field(default_factory=set)

    def possible(self, column: str) -> list[str]:
        known = getattr(self.options, self.option) or self.settled.get(column)
        return [known] if known else list(self.descriptions)

    def may_be_mixed(self, name: str, readings: Readings) -> bool:
        """Whether a later batch should be read in both ways, since it refuses the settled one."""
        is_open = name in self.settled and name not in self._relied
        return is_open and len(readings.refused(self.settled[name])) > 0

    def learn(self, name: str, readings: Readings) -> Strays | None:
        refused = {answer: readings.refused(answer) for answer in readings.values}
        best = min(refused, key=lambda answer: len(refused[answer]))
        unread, may_mix = refused[best], self.option == "decimal" and len(refused) > 1
        if may_mix and (len(unread) or self.settled.get(name, best) != best):
            if len(readings.in_doubt()):
                best = self.settled.get(name, best)
                unread = refused[best]
            elif not len(unread := reduce(np.intersect1d, refused.values())):
                self._mixed.add(name)
                self.settled.pop(name, None)
        if len(unread):
            cell = readings.text[unread[0]].as_py()
            problem = f"is not {self.noun}"
            if self.is_value(cell):
                asked = getattr(self.options, self.option)
                reason = "was asked for" if asked else "in the column's other cells"
                problem += f" with {self.descriptions[best]}, as {reason}"
            return Strays(name, readings.text, unread, problem, not self.is_value(cell))
        if any(map(len, refused.values())) and name not in self._mixed:
            self.settled[name] = best
        return None

    def choose(self, name: str, readings: Readings, rows: np.ndarray, trained: Any) -> np.ndarray:
        """A column's values, once all the columns of its batch have been learnt from."""
        if len(doubts := readings.in_doubt()):
            self._relied.add(name)
            if len(self.possible(name)) > 1:
                self.settled[name] = trained or self._borrow(name, readings, doubts[0], rows)
        if name in self._mixed:
            return np.fmax(*readings.values.values())
        return readings.values[self.possible(name)[0]]

    def _borrow(self, name: str, readings: Readings, at: int, rows: np.ndarray) -> str:
        cell = readings.text[at].as_py()
        if name not in self._mixed:
            if len(answers := set(self.settled.values())) == 1:
                return answers.pop()
            if self.usual and self.usual in cell:
                return self.usual
        meanings = " or ".join(shown(values[at]) for values in readings.values.values())
        advice = (
            self.options.advice(f"For {words}", self.option, MARK_NAMES.get(answer, answer))
            for answer, words in self.descriptions.items()
        )
        raise InputError(
            f"{self.source}, row {rows[at]}, column {quoted(name)}: {quoted(cell)} could mean "
            f"{meanings}, and nothing else in the table tells which.",
            *(part for sentence in advice for part in sentence),
        )


def shown(value: np.generic) -> str:
    """A number or a date, written so that it has one meaning."""
    return (
        f"{value.item():%d %B %Y}".lstrip("0")
        if isinstance(value, np.datetime64)
        else f"{value:.12g}"
    )
