"""Find the columns that a user means."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from lupi.cells.spelling import clean
from lupi.messages import InputError, Option, closest, listed, quoted


class Names:
    """Finds the columns that a user means."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self._names, self._source = dict.fromkeys(names), source

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self._names:
            alike.setdefault(_folded_name(name), []).append(name)
        return alike

    def find(self, wanted: str) -> str | None:
        """The column of that name. Case and word separators matter only to tell columns apart."""
        if wanted in self._names or (wanted := clean(wanted)) in self._names:
            return wanted
        alike = self._by_folded.get(_folded_name(wanted), [])
        return alike[0] if len(alike) == 1 else None

    def one(self, wanted: str, option: str) -> str:
        if found := self.find(wanted):
            return found
        hint: list[str | Option] = [f"The columns are {listed(self._names, 40)}."]
        if near := closest(wanted, self._names):
            hint = [f"Did you mean {quoted(near)}?"]
        elif len(self._names) == 1:
            only = f"Its only column is {listed(self._names)}. Split it, or pass "
            hint = [only, Option("separator", _likely_separator(*self._names)), "."]
        raise InputError(
            f"{self._source} has no column {quoted(wanted)} (", Option(option), "). ", *hint
        )

    def many(self, lists: Iterable[str], option: str) -> dict[str, bool]:
        """The columns in lists such as "a,b,lab_*,3-5", and whether each was named in full."""
        found: dict[str, bool] = {}
        for text in lists:
            for item in [text] if self.find(text) else filter(None, map(clean, text.split(","))):
                if matches := [] if self.find(item) else self._matches(item):
                    found |= {name: found.get(name, False) for name in matches}
                else:
                    found[self.one(item, option)] = True
        return found

    def _matches(self, pattern: str) -> list[str]:
        if span := re.fullmatch(r"(\d+)-(\d+)", pattern):
            numbered = (name for name in self._names if name.isdecimal())
            found = [name for name in numbered if int(span[1]) <= int(name) <= int(span[2])]
            return found if set(span.groups()) <= set(found) else []
        # Brackets are common in names ("dose [mg]") and rare in patterns, so they match themselves.
        pattern = pattern.replace("[", "[[]")
        exact = [name for name in self._names if fnmatchcase(name, pattern)]
        alike = (n for n in self._names if fnmatchcase(n.casefold(), pattern.casefold()))
        folded = (n for n in self._names if fnmatchcase(_folded_name(n), _folded_name(pattern)))
        return exact or list(alike) or list(folded)


def _likely_separator(name: str) -> str | None:
    marks = Counter(re.findall(r"[^\w.\"'()-]", name)).most_common(1)
    return marks[0][0].replace(" ", "space") if marks else None


def _folded_name(name: str) -> str:
    return re.sub(r"[\s_.]+", " ", name.casefold())
