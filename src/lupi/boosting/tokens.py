"""Sparse inputs for the tokens of sentences."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

Vocabulary = dict[str, dict[str, int]]
_MIN_COUNT = 2


def _affix(length: int, at_end: bool) -> Callable[[str], str | None]:
    part = slice(-length, None) if at_end else slice(length)
    return lambda word: word[part] if len(word) >= length else None


def _flag(test: Callable[[str], bool]) -> Callable[[str], str | None]:
    return lambda word: "yes" if test(word) else None


# Each template gives a word a value, or None, and is read at these offsets from the token.
# Positions outside the sentence hold the empty word. Model files depend on this table.
_TEMPLATES: dict[str, tuple[Callable[[str], str | None], Sequence[int]]] = {
    "word": (str.lower, range(-2, 3)),
    "capitalized": (_flag(lambda word: word[:1].isupper()), range(-1, 2)),
    "capitals": (_flag(str.isupper), range(-1, 2)),
    "digit": (_flag(lambda word: any(map(str.isdigit, word))), range(-1, 2)),
    "hyphen": (_flag(lambda word: "-" in word), range(-1, 2)),
    "outside": (_flag(lambda word: not word), [-1]),  # the token opens its sentence
    **{f"prefix{length}": (_affix(length, at_end=False), [0]) for length in (1, 2, 3)},
    **{f"suffix{length}": (_affix(length, at_end=True), [0]) for length in (1, 2, 3)},
}


class Tokens:
    """The tokens of several sentences, end to end."""

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        self.lengths = np.array([len(sentence) for sentence in sentences], dtype=np.int64)
        self.ends = np.cumsum(self.lengths)
        self._end = np.repeat(self.ends, self.lengths)
        self._start = self._end - np.repeat(self.lengths, self.lengths)
        numbers = {"": 0}
        words = [numbers.setdefault(word, len(numbers)) for word in chain(*sentences)]
        self._words, self._distinct = np.array(words, dtype=np.int64), list(numbers)

    def __len__(self) -> int:
        return len(self._words)

    def shifted(self, values: np.ndarray, offset: int, outside: int) -> np.ndarray:
        """For each token, the value of the one `offset` places on in its sentence."""
        place = np.arange(len(self)) + offset
        inside = (place >= self._start) & (place < self._end)
        return np.where(inside, values[np.where(inside, place, 0)], outside)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Values of the tokens, sentence by sentence."""
        return np.split(values, self.ends)[:-1]

    def vocabulary(self, weights: np.ndarray) -> Vocabulary:
        """The column of each value of each template, for values seen at least twice."""
        result, n_columns = {}, 0
        counted = np.maximum(weights, 1)  # a weight of 2 is a repeat, and a small one still a sight
        for name, values, words in self._slots():
            codes, distinct = pd.factorize(np.array(values, dtype=object))
            counts = np.bincount(codes[words] + 1, counted, len(distinct) + 1)[1:]
            kept = distinct[counts >= _MIN_COUNT]
            result[name] = {value: n_columns + i for i, value in enumerate(kept)}
            n_columns += len(kept)
        return result

    def inputs(self, vocabulary: Vocabulary) -> sparse.csr_array:
        columns = [
            np.array([vocabulary[name].get(value, -1) for value in values], dtype=np.int32)[words]
            for name, values, words in self._slots()
        ]
        return indicators(np.column_stack(columns), sum(map(len, vocabulary.values())))

    def _slots(self) -> Iterator[tuple[str, list, np.ndarray]]:
        """Each template at each offset: its value for each distinct word, and each token's word."""
        words = {offset: self.shifted(self._words, offset, outside=0) for offset in range(-2, 3)}
        for name, (template, offsets) in _TEMPLATES.items():
            values = [template(word) for word in self._distinct]
            for offset in offsets:
                yield f"{name}[{offset}]", values, words[offset]


def indicators(columns: np.ndarray, n_columns: int) -> sparse.csr_array:
    """A matrix with ones in the listed columns of each row; -1 lists none."""
    present = columns >= 0
    indptr = np.append(0, np.cumsum(present.sum(axis=1))).astype(np.int32)
    entries = (np.ones(indptr[-1]), columns[present].astype(np.int32), indptr)
    return sparse.csr_array(entries, shape=(len(columns), n_columns))
