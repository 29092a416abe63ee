"""Boosting with incomplete information, for named entities."""

from dataclasses import dataclass, replace
from itertools import chain, islice
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from lupi.boosting import priors
from lupi.boosting.base import RULES, BoostingModel, TrainingUnits, mean_losses
from lupi.boosting.items import aligned, as_list
from lupi.boosting.spans import span_scores, to_iob2
from lupi.core import validation
from lupi.core.data import TrainingData
from lupi.core.parameters import Rule, number, one_of
from lupi.predictors.hidden.model import HiddenSum
from lupi.predictors.hidden.sentences import TokenLayout
from lupi.predictors.hidden.tagging import Decoded, Tagging
from lupi.predictors.hidden.tokens import TEMPLATES, Tokens, Vocabulary
from lupi.predictors.predictor import Predictor

# The offsets from the token at which each template is read.
_OFFSETS = {
    "word": range(-2, 3),
    **dict.fromkeys(("capitalized", "capitals", "digit", "hyphen"), range(-1, 2)),
    "outside": [-1],  # the token opens its sentence
    **{f"{end}fix{length}": [0] for end in ("pre", "suf") for length in (1, 2, 3)},
}
_MIN_COUNT = 2


@dataclass(kw_only=True, eq=False, repr=False)
class SequenceTagger(BoostingModel):
    """Finds named entities, learning from part-of-speech tags on some of the sentences.

    After Haffari, Wang, Wang, Mori and Jiao, "Boosting with incomplete information" (ICML 2008).
    Each token is a row of `IncompleteBoostingClassifier`, which gives the objectives. F1 has the
    words within two places, the spelling of those within one, the token's affixes and the two
    labels before it; F2 has the tag. A missing tag is summed over under q0(tag | words), in
    training and in prediction. Decoding is greedy, from left to right.

    Parameters
    ----------
    loss : {"mixture", "joint", "expected", "exponential"}, default="mixture"
    tag_window : int, default=0
        F2 also has the tags of this many neighbours on each side. The joint and exponential
        losses then still sum exactly in training; the others draw `n_samples` sets of tags.
    hidden_structure : {"independent", "chain"}, default="independent"
        "chain" makes q0 a conditional random field over a sentence's tags, so that a known tag
        informs its neighbours. With a `tag_window`, F2 also has the pairs of adjacent tags.
    learner, max_depth, validation_fraction, n_iter_no_change
        As in `IncompleteBoostingClassifier`. Whole sentences are held out.
    alpha, observed_weight, solver, hidden_model, hidden_alpha, hidden_given_label, n_samples
        As in `IncompleteBoostingClassifier`.
    decision, baseline, learning_rate, tol, max_iter, random_state
        As in `IncompleteBoostingClassifier`.

    Attributes
    ----------
    classes_ : array of str
        The labels, in IOB2.
    tags_ : list of str
        The tags of training.
    vocabulary_ : dict
        For each feature template, the column of `coef_` of each value that was seen twice or more.
    coef_, hidden_coef_, intercept_, objective_history_, validation_history_, objective_, n_iter_
        As in `IncompleteBoostingClassifier`.
    """

    _saved = ("tags_", "vocabulary_")
    _rules: ClassVar[dict[str, Rule]] = RULES | {
        "tag_window": number("an integer of at least 0", lambda value: value >= 0, Integral),
        "hidden_structure": one_of("independent", "chain"),
    }
    # q0 has fifty classes, so it is the larger fit, and it need only be well calibrated.
    _prior_slack = 1e4

    tag_window: int = 0

    def fit(self, X: Any, y: Any, *, hidden: Any = None, sample_weight: Any = None) -> Self:
        """Train on all sentences, tagged or not.

        Parameters
        ----------
        X : list of lists of str
            The tokens of each sentence. An empty sentence is passed over.
        y : list of lists of str
            Their labels, in IOB1 or IOB2: "O", "B-PER", "I-PER" and so on.
        hidden : list, optional
            For each sentence None, or a tag for each token (None where it is unknown).
        sample_weight : array of shape (n_sentences,), optional
        """
        return self._fit_input(X, y, hidden=hidden, sample_weight=sample_weight)

    def predict(self, X: Any, hidden: Any = None) -> list[list[str]]:  # type: ignore[override]
        """The IOB2 labels of each sentence. A tag that training never saw counts as missing."""
        if not self.__sklearn_is_fitted__():  # The full check is slow beside one sentence.
            check_is_fitted(self)
        sentences = _check_sentences(X)
        tags = None if hidden is None else _check_tags(hidden, X, sentences)
        labels = iter(self.predictor_.predict(sentences, hidden=tags).tolist())
        return [list(islice(labels, len(sentence))) for sentence in sentences]

    def evaluate(self, X: Any, y: Any, hidden: Any = None) -> dict[str, float]:
        """The "precision", "recall" and "f1" of entities whose extent and type are both right."""
        return span_scores(_check_labels(y, X, _check_sentences(X)), self.predict(X, hidden))

    def score(self, X: Any, y: Any) -> float:
        """The exact-span F1 without tags."""
        return self.evaluate(X, y)["f1"]

    def _prepare(self, X: Any, y: Any, **rows: Any) -> TrainingData:
        """The contract sees a table of tokens, each with the position of its sentence."""
        sentences = _check_sentences(X)
        labels, tags = _check_labels(y, X, sentences), _check_tags(rows["hidden"], X, sentences)
        if not any(sentences):
            raise ValueError("X holds no token.")
        sentence = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
        data = super()._prepare(
            sentence[:, None],
            np.array(list(chain(*labels))),
            hidden=np.array([np.nan if tag is None else 1.0 for tag in chain(*tags)]),
            sample_weight=validation.check_weights(rows["sample_weight"], len(sentences))[sentence],
        )
        kept, groups = np.unique(data.X[:, 0], return_inverse=True)
        X, hidden = ([items[i] for i in kept] for items in (sentences, tags))
        return replace(data, X=X, hidden=hidden, groups=groups)

    def _read(self, data: TrainingData) -> TrainingUnits:
        self.vocabulary_ = learn_vocabulary(Tokens(data.X), data.weight)
        given = map(str, priors.given_values(self.hidden_model))
        self.tags_ = sorted({tag for tag in chain(given, *data.hidden) if tag is not None})
        tags, window = tuple(self.tags_), int(self.tag_window)
        chained = self.hidden_structure == "chain"
        layout = TokenLayout(self.vocabulary_, tags, window, len(self.classes_), chained)
        units = layout.units(data.X, data.hidden, data.target.values)
        variables = [priors.Variable(self.hidden_model, len(tags), layout.encode)] if tags else []
        return TrainingUnits(layout, units, variables, np.arange(len(data)), data)

    def _predictor(self, model: HiddenSum) -> Predictor:
        names = self.classes_.tolist()
        readings = [[to_iob2([before, name])[1] for name in names] for before in [*names, "O"]]
        return Predictor(Tagging(model, np.searchsorted(self.classes_, readings)), Decoded())

    def _held_out_losses(self, X: Any, y: Any, hidden: Any) -> dict[str, float]:
        """Means over the tokens whose label is known, each after the true labels."""
        known = {name: code for code, name in enumerate(self.classes_)}
        codes = np.array([known.get(label, -1) for label in chain(*y)])
        labels = np.where(codes < 0, len(known) - 1, codes)
        model = self.predictor_.scores.model  # type: ignore[attr-defined]
        design = model.design(model.layout.units(X, _check_tags(hidden, X, X), labels))
        rows = np.flatnonzero(codes >= 0)
        return mean_losses(model, design.take(rows), codes[rows])


def learn_vocabulary(tokens: Tokens, weights: np.ndarray) -> Vocabulary:
    """The column of each value of each slot, for values seen at least twice."""
    result, n_columns = {}, 0
    counted = np.maximum(weights, 1)  # a weight of 2 is a repeat, and a small one still a sight
    for name, offsets in _OFFSETS.items():
        values = np.array(list(map(TEMPLATES[name], tokens.distinct)), dtype=object)
        codes, distinct = pd.factorize(values)
        for offset, places in zip(offsets, tokens.places(offsets), strict=True):
            counts = np.bincount(codes[tokens.words[places]] + 1, counted, len(distinct) + 1)[1:]
            kept = distinct[counts >= _MIN_COUNT]
            result[f"{name}[{offset}]"] = {value: n_columns + i for i, value in enumerate(kept)}
            n_columns += len(kept)
    return result


def _check_sentences(X: Any) -> list[list[str]]:
    sentences = as_list(X, "X", "sentence")
    for i, sentence in enumerate(sentences):
        sentences[i] = as_list(sentence, f"Sentence {i}", "token")
        for token in sentences[i]:
            if not isinstance(token, str):
                raise ValueError(f"Sentence {i} holds {token!r}, but a token must be a string.")
    return sentences


def _for_each_token(values: Any, i: int, sentence: list[str], kind: str) -> list[Any]:
    values = as_list(values, f"The {kind} of sentence {i}", "token")
    if len(values) != len(sentence):
        raise ValueError(f"Sentence {i} has {len(sentence)} tokens but {len(values)} {kind}.")
    return values


def _check_labels(y: Any, X: Any, sentences: list[list[str]]) -> list[list[str]]:
    result = []
    for i, labels in enumerate(aligned(y, X, "y", "sentence")):
        labels = _for_each_token(labels, i, sentences[i], "labels")
        try:
            result.append(to_iob2(labels))
        except ValueError as error:
            raise ValueError(f"Sentence {i}: {error}") from None
    return result


def _check_tags(hidden: Any, X: Any, sentences: list[list[str]]) -> list[list[Any]]:
    """For each sentence, a string or None for each token."""
    result = []
    for i, tags in enumerate(aligned(hidden, X, "hidden", "sentence")):
        if tags is None:
            tags = [None] * len(sentences[i])
        else:
            tags = _for_each_token(tags, i, sentences[i], "tags")
            if not all(isinstance(tag, str) or pd.api.types.is_scalar(tag) for tag in tags):
                raise ValueError(f"Sentence {i} must have one tag, or None, for each token.")
            tags = [t if type(t) is str else None if pd.isna(t) else str(t) for t in tags]
        result.append(tags)
    return result
