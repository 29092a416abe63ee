"""Free text, which becomes a few numbers by latent semantic analysis."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from lupi.cells.reader import Cells
from lupi.cells.spelling import MISSING_IN_TEXT, clean
from lupi.columns.category import factorize
from lupi.columns.column import Column
from lupi.solvers.arrays import Floats, Indices

# The scripts that put no spaces between words: Thai and Lao, Burmese, Khmer, kana and Han.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = (
    r"!-/:-@\[-`{-~"
    "\u00a1-\u00bf\u060c\u061b\u061f\u0964\u2000-\u206f\u3000-\u303f\uff00-\uff0f\uff1a-\uff20"
)
# A token is one character of those scripts, or a run of others. \w would cut at every vowel sign.
_TOKEN = rf"[{_UNSPACED}]|[^\s{_UNSPACED}{_PUNCTUATION}]+"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W\d_][^\s{_UNSPACED}]*")

_CELLS_TO_JUDGE = 1000
# Prose has this many words in a cell, and differs from cell to cell.
_WORDS, _FEWEST_DISTINCT, _DISTINCT_SHARE, _SURELY_DISTINCT = 4, 10, 1 / 3, 200
_MOST_TERMS, _COMPONENTS = 10_000, 80


@dataclass(frozen=True, eq=False)
class Text(Column):
    """Sublinear TF-IDF of lower-case tokens and their pairs, projected on `components`.

    `pattern` is the regular expression of a token, and `components` has a column for each term of
    `vocabulary`.
    """

    pattern: str = _TOKEN
    vocabulary: tuple = ()
    idf: np.ndarray | None = None
    components: np.ndarray | None = None

    # Standardizing each component would blow the faintest up to the size of the first.
    kind, rank, block_variance = "free text", 8, 10.0

    @classmethod
    def recognize(cls, cells: Cells) -> Self | None:
        if not cells.is_text:
            return None
        words, places = cells.words
        texts = [*map(cls()._tidied, words), ""]
        return cls() if is_prose(texts[place] for place in places) else None

    def read(self, cells: Cells) -> np.ndarray:
        words, places = cells.words
        missing = cells.reader.missing
        texts = [t if t and t.lower() not in missing else None for t in map(self._tidied, words)]
        return np.array([*texts, None], dtype=object)[places]

    def fit(self, values: pd.Series, weight: Floats, subjects: Indices | None) -> Self:
        """Copies of a text count once."""
        from sklearn.utils.extmath import randomized_svd

        places, words = factorize(values)
        texts, which = np.unique(
            np.array([*map(self._tidied, words), ""], object), return_inverse=True
        )
        if not any(re.search(_TOKEN, text) for text in texts):
            return self
        vectorizer = _tf_idf(_TOKEN)
        matrix = vectorizer.fit_transform(texts[1:])
        writers = np.arange(len(places)) if subjects is None else subjects
        counts = np.bincount(matrix.indices) * _in_several(matrix, which[places] - 1, writers)
        # A term of one text says nothing about another, unless a few recurring texts are all.
        n_terms = np.sum(counts > 1) or np.sum(counts)
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(n_terms, _MOST_TERMS)])
        if not len(kept):
            return self
        matrix = matrix[:, kept]
        lengths = np.sqrt(np.asarray(matrix.multiply(matrix).sum(axis=1)))
        matrix = matrix.multiply(1 / np.maximum(lengths, 1e-300)).tocsr()
        _, sizes, axes = randomized_svd(matrix, min(_COMPONENTS, *matrix.shape), random_state=0)
        return replace(
            self,
            vocabulary=tuple(vectorizer.get_feature_names_out()[kept]),
            idf=vectorizer.idf_[kept],
            components=axes[sizes > 1e-9 * sizes[0]].astype(np.float32),
        )

    def anonymous(self) -> "Text":
        return Text() if self.vocabulary else self

    @property
    def width(self) -> int:
        return 0 if self.components is None else len(self.components)

    def expand(self, cells: Any, out: Floats) -> None:
        if self.components is None:
            return
        places, words = factorize(cells)
        texts = [*map(self._tidied, words), ""]
        values = self._vectorizer.transform(texts) @ self.components.T
        values[[not text for text in texts]] = np.nan
        out[:] = values[places]

    def export(self, graph: Any, name: str) -> Any:
        return None if self.width else graph.input(name, object, 1, "It is not used.")

    def _tidied(self, text: str) -> str:
        return "" if (text := clean(text)).lower() in MISSING_IN_TEXT else text

    @cached_property
    def _vectorizer(self) -> Any:
        vectorizer = _tf_idf(self.pattern, vocabulary=self.vocabulary)
        vectorizer.idf_ = self.idf
        return vectorizer


def is_prose(strings: Iterable[str]) -> bool:
    """Whether a column's cells are free text: of several words, and largely different."""
    cells = list(islice(filter(None, strings), _CELLS_TO_JUDGE))
    distinct = set(cells)
    if len(distinct) < np.clip(_DISTINCT_SHARE * len(cells), _FEWEST_DISTINCT, _SURELY_DISTINCT):
        return False
    return sum(len(_WORD.findall(cell)) for cell in distinct) >= _WORDS * len(distinct)


def _in_several(terms: Any, texts: Indices, subjects: Indices) -> np.ndarray:
    """Which terms more than one subject has. `texts` has each row's row of `terms`, or -1."""
    from scipy import sparse

    cells = subjects[texts >= 0], texts[texts >= 0]
    written = sparse.csr_array(
        (np.ones(len(cells[0])), cells), (subjects.max() + 1, terms.shape[0])
    )
    return np.bincount((written @ terms).tocsr().indices, minlength=terms.shape[1]) > 1


def _tf_idf(pattern: str, **settings: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(token_pattern=pattern, ngram_range=(1, 2), sublinear_tf=True, **settings)
