"""Errors and notes that name an option, which each caller words in its own terms."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any


@dataclass(frozen=True)
class Option:
    """What would settle a fault: a keyword, and the value to pass if one is known.

    As text it is the Python keyword. The command line words it as a flag.
    """

    name: str
    value: Any = None

    def __post_init__(self) -> None:
        """A value that is cut short could not be passed, so a long one is left out."""
        items = self.value if isinstance(self.value, list | tuple) else [self.value]
        if any(isinstance(item, str) and len(item) > 120 for item in items):
            object.__setattr__(self, "value", None)

    def __str__(self) -> str:
        return f"{self.name}=" if self.value is None else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class Quote:
    """The part of a message that shows a user's cell. A page, which gets shared, says `instead`.

    The sentence has to read well both ways: `("It holds codes", Quote(", such as 'A7'"), ".")`.
    Column names, class names and counts need no mark.
    """

    shown: str | Option
    instead: str | Option = ""


Part = str | Option | Quote


class Message(Exception):
    """Text and options in the order in which they are read: `("Pass ", Option("sheet"), ".")`."""

    def worded(self, spell: Callable[[Option], str], *, quotes: bool = True) -> str:
        parts = (
            (part.shown if quotes else part.instead) if isinstance(part, Quote) else part
            for part in self.args
        )
        return "".join(spell(part) if isinstance(part, Option) else str(part) for part in parts)

    def __str__(self) -> str:
        return self.worded(str)


class InputError(Message, ValueError):
    """The input cannot be used as asked."""


class Note(Message, UserWarning):
    """lupi made a choice that you should know about, such as reading a code as missing."""


class Doubt(Message, UserWarning):
    """There is a reason to distrust a result, such as a visible copy of the target."""


class HiddenInformationWarning(Doubt):
    """The hidden information is absent, or cannot do for this fit what was asked of it."""


def warn(warning: Warning) -> None:
    """Raise a warning at the user's line, however deep in a fit it arises."""
    # Python 3.12 has `skip_file_prefixes` for this.
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    ours = takewhile(lambda name: name.startswith("lupi."), modules)
    warnings.warn(warning, stacklevel=1 + len(list(ours)))


def note(*parts: Part) -> None:
    warn(Note(*parts))


def quoted(value: object) -> str:
    """A cell or a name for a message: short, and with control characters escaped.

    Long names often differ only at the end, so that is kept. A joiner is a part of the spelling.
    """
    text = str(whole(value))
    text = repr(text if len(text) <= 60 else f"{text[:37]}...{text[-20:]}")
    return re.sub(r"(?<=[^\x00-\x7f])\\u(200[cd])", lambda found: chr(int(found[1], 16)), text)


def whole(value: Any) -> Any:
    """3 for 3.0, which is what a class becomes in a column with an empty cell."""
    return int(value) if isinstance(value, float) and abs(value) < 1e15 and not value % 1 else value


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


def suggestion(name: str, names: Iterable[str]) -> str:
    """A sentence about the `closest` name, with a space before it, or nothing."""
    return f" Did you mean {quoted(near)}?" if (near := closest(name, names)) else ""


@contextmanager
def held_back() -> Iterator[list[Warning]]:
    """Gathers warnings instead of giving them, into a list that is filled at the end."""
    messages: list[Any] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield messages
    messages += [each.message for each in caught or ()]
