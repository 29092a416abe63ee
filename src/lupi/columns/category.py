"""Categories, which become indicators."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lupi.cells.reader import Cells
from lupi.cells.spelling import MISSING_IN_TEXT, category, cell_text, folded
from lupi.columns.column import Column, Facts, Profile, holds
from lupi.messages import quoted
from lupi.solvers.arrays import Floats, Indices

MAX_LEVELS = 100
RARE_OR_NEW, MISSING = -1, -2
# In AA, Aa and aa, the case is the meaning.
_GENOTYPE = re.compile(r"(([a-z])\2)+")


@dataclass(frozen=True)
class Category(Column):
    """Each of `levels` has an indicator, and `others` are known but have none.

    Unless `verbatim`, "NA" and its like are missing, and letter case counts only if `cased`. The
    words in `missing` are missing too. `labels` has the label of each code, as a file declared it.
    If `public`, a category is named even if only one group of rows has it.
    """

    levels: tuple = ()
    others: tuple = ()
    verbatim: bool = False
    missing: tuple = ()
    labels: dict = field(default_factory=dict)
    cased: bool = False
    public: bool = False

    kind, rank = "category", 9

    @classmethod
    def recognize(cls, cells: Cells, *, verbatim: bool = False) -> Self:
        """Any column can be categories. Each goes by its commonest spelling."""
        reader, (words, places) = cells.reader, cells.words
        labels = {code: category(label) for code, label in (cells.labels or {}).items()}
        column = cls((), (), verbatim, tuple(sorted(reader.missing)), labels)
        counts: Counter[str] = Counter()
        for word, count in zip(map(category, words), np.bincount(places).tolist(), strict=False):
            if not column._is_missing(word):
                counts[word] += count
        column = replace(column, cased=all(_GENOTYPE.fullmatch(word.lower()) for word in counts))
        usual: dict[str, str] = {}
        for word, _ in counts.most_common():
            if (first := usual.setdefault(column._folded(word), word)) != word:
                example = f"{quoted(word)} is read as {quoted(first)}"
                text = "merged spellings in {columns}"
                reader.remark(text, cells.name, example, "To keep them apart", "text")
        return replace(column, levels=tuple(sorted(usual.values())))

    @staticmethod
    def is_declared(cells: Cells) -> bool:
        """Whether the column's dtype or its file says that it holds categories."""
        if cells.is_categorical or cells.labels is None:
            return cells.is_categorical and not cells.are_true_or_false
        # Labels on a few values only, such as 99 for "refused", leave a quantity a quantity.
        codes = list(filter(None, cells.codes[0]))
        mostly = sum(code in cells.labels for code in codes) > len(codes) / 2
        return mostly or (not cells.labels and cells.name != cells.reader.target)

    @cached_property
    def named(self) -> list[str]:
        return sorted([*self.levels, *self.others])

    def spelled(self, word: str) -> str | None:
        """A cell in training's spelling, as it stands if it is rare or new, or None if missing."""
        if word in self._spellings:
            return self._spellings[word]
        if self._is_missing(word := category(word)):
            return None
        known = self._spellings.get(word) or self._loose_spellings.get(self._loosely(word))
        return known or word

    def read(self, cells: Cells) -> np.ndarray:
        (words, places), codes = cells.words, cells.codes[0]
        values = []
        for word, code, count in zip(words, codes, np.bincount(places).tolist(), strict=False):
            value = self.spelled(word)
            if value is None or value.lower() in cells.reader.missing:
                value = None
                cells.reader.missing_words.update({word.strip(): count} if word.strip() else {})
            elif value not in self._spellings:  # Training may have had the codes without labels.
                value = self._spellings.get(code, value)
            values.append(value)
        return np.array([*values, None], dtype=object)[places]

    def takes(self, cells: list[Any]) -> np.ndarray | None:
        known = all(c is None or (type(c) is str and self._spellings.get(c) == c) for c in cells)
        return np.array(cells, dtype=object) if known else None

    def in_frame(self, values: np.ndarray) -> Any:
        return pd.Series(values, dtype=object).astype("category")

    def fit(self, values: pd.Series, weight: Floats, subjects: Indices | None) -> Self:
        """The most frequent categories get the indicators."""
        places, words = factorize(values)
        which, names = pd.factorize(np.array([*map(self.spelled, words), None], dtype=object))
        codes = which[places]
        totals = np.bincount(codes + 1, weight, len(names) + 1)[1:]
        if subjects is not None and not self.public:
            codes = np.unique(np.column_stack([codes, subjects]), axis=0)[:, 0]
        shared = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 1
        kept = shared | np.isin(names, list(self.labels.values()))
        ranked = [name for _, name in sorted(zip(-totals[kept], names[kept], strict=True))]
        levels, others = (
            tuple(sorted(part)) for part in (ranked[:MAX_LEVELS], ranked[MAX_LEVELS:])
        )
        return replace(self, levels=levels, others=others)

    def shareable(self, values: pd.Series, subjects: Indices | None) -> Self:
        return self.fit(values, np.ones(len(values)), subjects)

    def anonymous(self) -> Self:
        return replace(self, levels=(), others=(), labels={})

    @property
    def width(self) -> int:
        return len(self.levels)

    def output_names(self, name: str) -> list[str]:
        return [f"{name}={level}" for level in self.levels]

    def codes(self, cells: Any) -> Indices:
        """Each cell's position in `levels`, or a negative number if it has none."""
        places, words = factorize(cells)
        return np.array([*map(self._code, words), MISSING])[places]

    def expand(self, cells: Any, out: Floats) -> None:
        codes = self.codes(cells)
        rows = np.flatnonzero(codes >= 0)
        out[rows, codes[rows]] = 1.0
        out[codes == MISSING] = np.nan

    def spellings(self) -> dict[str, int]:
        """The codes of the usual spellings of each level, and of a missing cell."""
        words = [*self.levels, *self.labels, *MISSING_IN_TEXT, *self.missing]
        spelt = {case(word) for word in words for case in (str, str.lower, str.upper, str.title)}
        known = {word: self._code(word) for word in sorted(spelt)}
        return {word: code for word, code in known.items() if code != RARE_OR_NEW}

    def export(self, graph: Any, name: str) -> Any:
        known = self.spellings()
        codes = graph.input(name, object, 1, 'A category. "" is missing.').op(
            "LabelEncoder",
            keys_strings=list(known),
            values_int64s=list(known.values()),
            default_int64=RARE_OR_NEW,
        )
        if not self.width:
            return codes
        indicators = codes.op("Equal", np.arange(self.width)[None]).as_double()
        return codes.op("Equal", MISSING).where(np.nan, indicators)

    def describe(self, known: pd.Series) -> Facts:
        return {"kind": self.kind} | ({"categories": self.named} if self.named else {})

    def profile(self, known: pd.Series) -> Profile:
        return {"shares": np.array([share for _, share in self.shares(known, {})])}

    def shares(self, known: pd.Series, profile: Profile) -> Iterator[tuple[str, float]]:
        found = known.astype(object).value_counts(normalize=True).to_dict()
        return ((f"in the category {quoted(name)}", found.get(name, 0.0)) for name in self.named)

    def _code(self, word: str) -> int:
        value = self.spelled(word)
        return MISSING if value is None else self._positions.get(value, RARE_OR_NEW)

    def _is_missing(self, word: str) -> bool:
        word = word.lower()
        return not word or word in self.missing or (not self.verbatim and word in MISSING_IN_TEXT)

    def _folded(self, word: str) -> str:
        return word if self.verbatim or self.cased else folded(word)

    def _loosely(self, word: str) -> str:
        """Also without the leading zeros that spreadsheets strip."""
        return (word.lstrip("0") or "0") if word.isdecimal() else self._folded(word)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        named = {name: name for name in self.named}
        return {code: label for code, label in self.labels.items() if label in named} | named

    @cached_property
    def _loose_spellings(self) -> dict[str, str]:
        """Those that no two categories share."""
        counts = Counter(loose := [self._loosely(name) for name in self.named])
        return {key: name for key, name in zip(loose, self.named, strict=True) if counts[key] == 1}


def factorize(cells: Any) -> tuple[Indices, list[str]]:
    """Each cell's position (-1 if missing) in a list of the column's values as text."""
    if holds(cells, "O") and len(cells) == 1 and isinstance(first := next(iter(cells)), str):
        return np.zeros(1, dtype=np.intp), [first]
    places, values = pd.factorize(cells)
    return places, list(map(cell_text, values))
