"""From a model's scores to its predictions."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations
from typing import Any

import numpy as np

from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import Floats, Indices


class Link:
    """Gives scikit-learn's three answers. `predict` gives positions among the classes."""

    task = CLASSIFICATION
    has_probabilities = True
    has_intervals = False

    def decision(self, scores: Floats) -> Floats:
        """One score for the second of two classes, and otherwise one for each class."""
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def probabilities(self, scores: Floats) -> Floats:
        raise NotImplementedError

    def predict(self, scores: Floats) -> np.ndarray:
        return self.probabilities(scores).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Identity(Link):
    """The one score is the predicted number."""

    task = REGRESSION
    has_probabilities = False

    def predict(self, scores: Floats) -> Floats:
        return scores[:, 0]


@dataclass(frozen=True)
class Softmax(Link):
    """The scores are logits, one for each class."""

    def probabilities(self, scores: Floats) -> Floats:
        return softmax(scores)


@dataclass(frozen=True)
class BinaryScores(Link):
    """A score for each of `binary_tasks`. If they are log-odds, there are probabilities."""

    n_classes: int
    strategy: str
    log_odds: bool

    def __post_init__(self) -> None:
        if self.strategy not in ("ovo", "ovr"):
            raise ValueError(f"There is no strategy named {self.strategy!r}.")

    @property
    def has_probabilities(self) -> bool:  # type: ignore[override]
        return self.log_odds

    def decision(self, scores: Floats) -> Floats:
        if self.n_classes == 2:
            return scores[:, 0]
        if self.strategy == "ovr":
            return scores
        negative, positive = _sides(self.n_classes)
        signs = positive - negative
        votes, summed = (scores > 0) @ signs + negative.sum(axis=0), scores @ signs
        # Squeezed into (-1/3, 1/3), the summed scores break ties but never overturn a vote.
        return votes + summed / (3 * (np.abs(summed) + 1))

    def predict(self, scores: Floats) -> Indices:
        decision = self.decision(scores)
        return (decision > 0).astype(np.intp) if decision.ndim == 1 else decision.argmax(axis=1)

    def probabilities(self, scores: Floats) -> Floats:
        """The predicted class has the largest."""
        if self.n_classes == 2:
            proba = np.exp(_log_expit(scores * [-1.0, 1.0]))
        elif self.strategy == "ovr":
            proba = softmax(_log_expit(scores))
        else:
            step = max(1, 2**16 // self.n_classes**2)  # So many rows' systems stay in the cache.
            blocks = (scores[start : start + step] for start in range(0, len(scores), step))
            proba = np.vstack([_couple(block, self.n_classes) for block in blocks])
        return _put_first(proba, self.predict(scores))


@dataclass(frozen=True)
class Tempered(Link):
    """Probabilities for a link that has none: the softmax of its decisions over a temperature."""

    link: Link
    temperature: float

    def decision(self, scores: Floats) -> Floats:
        return self.link.decision(scores)

    def probabilities(self, scores: Floats) -> Floats:
        return softmax(for_each_class(self.decision(scores)) / self.temperature)


@dataclass(frozen=True, eq=False)
class SomeClasses(Link):
    """The link of a model that has met only the classes at these `positions`."""

    link: Link
    positions: Indices
    n_classes: int

    @property
    def has_probabilities(self) -> bool:  # type: ignore[override]
        return self.link.has_probabilities

    def decision(self, scores: Floats) -> Floats:
        return super().decision(self._spread(for_each_class(self.link.decision(scores)), -np.inf))

    def probabilities(self, scores: Floats) -> Floats:
        return self._spread(self.link.probabilities(scores), 0.0)

    def predict(self, scores: Floats) -> Indices:
        return self.positions[self.link.predict(scores)]

    def _spread(self, columns: Floats, absent: float) -> Floats:
        full = np.full((len(columns), self.n_classes), absent)
        full[:, self.positions] = columns
        return full


@dataclass(frozen=True, eq=False)
class OpaqueLink(Link):
    """A user's own classifier, which takes the scores as its X. It cannot be saved or exported.

    `dtype` is that of the matrix that it was fitted on, if steps of ours come before it.
    """

    model: Any
    dtype: Any = None

    @property
    def has_probabilities(self) -> bool:  # type: ignore[override]
        return hasattr(self.model, "predict_proba")

    def decision(self, scores: Any) -> Floats:
        if hasattr(self.model, "decision_function"):
            return self.model.decision_function(self._typed(scores))
        return Link().decision(np.eye(len(self.model.classes_))[self.predict(scores)])

    def probabilities(self, scores: Any) -> Floats:
        return self.model.predict_proba(self._typed(scores))

    def predict(self, scores: Any) -> Indices:
        labels = np.reshape(self.model.predict(self._typed(scores)), (-1, 1))
        return (labels == np.asarray(self.model.classes_)).argmax(axis=1)

    def _typed(self, scores: Any) -> Any:
        return scores if self.dtype is None else scores.astype(self.dtype, copy=False)


def binary_tasks(n_classes: int, strategy: str) -> list[tuple[int | None, int]]:
    """The negative and the positive class of each binary problem. None stands for the rest."""
    if strategy == "ovr" and n_classes > 2:
        return [(None, positive) for positive in range(n_classes)]
    return list(combinations(range(n_classes), 2))


def for_each_class(decision: Floats) -> Floats:
    """A decision function with a column for each class, even if there are two."""
    return np.column_stack([np.zeros(len(decision)), decision]) if decision.ndim == 1 else decision


def less_largest(logits: Floats) -> Floats:
    # NumPy reduces a short last axis slowly, so this goes column by column.
    return logits - reduce(np.maximum, logits.T)[:, None]


def softmax(logits: Floats) -> Floats:
    odds = np.exp(less_largest(logits))
    return odds / (odds @ np.ones(odds.shape[1]))[:, None]


def _log_expit(log_odds: Floats) -> Floats:
    return np.minimum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds)))


def _couple(log_odds: Floats, n_classes: int) -> Floats:
    """Pairwise coupling by the second method of Wu, Lin and Weng (2004).

    With r_ij the probability of i against j, minimize the sum of (r_ji p_i - r_ij p_j)^2 over p
    that sums to 1. The solution of this linear system is never negative.
    """
    negative, positive = _sides(n_classes)
    wins = np.clip(1 / (1 + np.exp(np.minimum(-log_odds, 50))), 1e-12, 1 - 1e-12)
    losses = 1 - wins
    own = (wins * wins) @ negative + (losses * losses) @ positive
    ones = np.ones((len(wins), 1))
    system = np.hstack([-wins * losses, own, ones, 0 * ones]).take(_layout(n_classes), axis=1)
    right = np.eye(n_classes + 1)[None, :, -1:]
    proba = np.maximum(np.linalg.solve(system, right)[:, :-1, 0], 1e-16)
    return proba / proba.sum(axis=1, keepdims=True)


@lru_cache(maxsize=4)
def _sides(n_classes: int) -> tuple[Floats, Floats]:
    """For each pair, the indicators of its negative class and those of its positive one."""
    first, second = np.triu_indices(n_classes, 1)
    return np.eye(n_classes)[first], np.eye(n_classes)[second]


@lru_cache(maxsize=4)
def _layout(n_classes: int) -> Indices:
    """Where each cell of the coupling's system stands among: the pairs, the classes, 1 and 0."""
    first, second = np.triu_indices(n_classes, 1)
    layout = np.full((n_classes + 1, n_classes + 1), len(first) + n_classes)
    layout[first, second] = layout[second, first] = np.arange(len(first))
    np.fill_diagonal(layout, len(first) + np.r_[:n_classes, n_classes + 1])
    return layout


def _put_first(proba: Floats, winner: Indices) -> Floats:
    """The nearest probabilities in which each row's winner is the largest.

    Votes and coupling can disagree on a close call. The winner then shares evenly with the
    classes that were ahead of it, and takes a sliver more to settle the tie.
    """
    rows = np.flatnonzero(proba.argmax(axis=1) != winner)
    own = proba[rows, winner[rows]][:, None]
    ranked = -np.sort(-proba[rows], axis=1)
    pooled = (own + np.cumsum(ranked, axis=1)) / np.arange(2, proba.shape[1] + 2)
    level = pooled.max(axis=1)
    proba[rows] = np.minimum(proba[rows], level[:, None])
    proba[rows, winner[rows]] = level * (1 + 1e-9)
    proba[rows] /= proba[rows].sum(axis=1, keepdims=True)
    return proba
