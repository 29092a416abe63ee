"""Each score, defined once for tuning, `compare` and `evaluate`. Higher is better.

A formula gives the weighted value and the influence function: the value's derivative in the
logarithm of each row's weight. The influences sum to zero, and to first order they are independent.
For AUC they are those of DeLong, DeLong and Clarke-Pearson (1988).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from lupi.solvers.arrays import Floats, Indices

AUC = "roc_auc"
MSE, RMSE, MAE = "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"

# What a score reads of a model: one column of numbers, or a column for each class of indicators,
# of anything that ranks the rows, or of probabilities.
NUMBERS, LABELS, RANKS, PROBABILITIES = "numbers", "labels", "ranks", "probabilities"

SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True, eq=False)
class Labels:
    """The outcomes of the rows that are scored, with the columns of `Target.matrix`.

    Row i was scored by the model of `fold[i]`, if there are several. Where some labels are unknown,
    equally likely `guesses` stand in for all, and their errors count `correction` times.
    """

    truth: np.ndarray
    weight: Floats
    fold: Indices | None = None
    guesses: Sequence[Floats] = ()
    correction: Floats | float = 1.0

    def terms(self, of_labels: Callable[[Floats], Floats]) -> Floats:
        """A term for each row, whose weighted mean estimates that of `of_labels` at the truth."""
        known = of_labels(np.asarray(self.truth, dtype=float))
        if not self.guesses:
            return known
        guessed: Any = sum(of_labels(guess) for guess in self.guesses) / len(self.guesses)
        return guessed + ((known - guessed).T * self.correction).T

    @cached_property
    def values(self) -> Floats:
        """What may stand for the labels in any formula that is linear in them."""
        return self.terms(lambda labels: labels)


class Estimate(NamedTuple):
    """`leverage` is each row's share of the score's denominator. With none, the value is 0."""

    value: float
    influence: Floats
    leverage: Floats


class Scale(NamedTuple):
    """On which a score's error is about normal, and which keeps its interval within its range."""

    forth: Callable
    back: Callable


PLAIN, SHARE = Scale(np.asarray, np.asarray), Scale(logit, expit)
_NEGATIVE = Scale(lambda value: -np.log(-value), lambda value: -np.exp(-value))
_AT_MOST_ONE = Scale(lambda value: -np.log1p(-value), lambda value: -np.expm1(-value))


@dataclass(frozen=True)
class Metric:
    """A score `by_class` is a mean over classes, each against the rest.

    Without `has_influence`, its influence function is absent, or fails for folds and guesses.
    """

    formula: Callable[[Labels, Any], Estimate]
    reads: str
    scale: Scale = SHARE
    by_class: bool = False
    has_influence: bool = True

    def estimate(self, labels: Labels, response: Any, classes: Sequence[int] = ()) -> Estimate:
        """Those of `classes` count that some rows have and others lack. With none, it is NaN."""
        if not self.by_class:
            return self.formula(labels, response)
        having, total = (labels.weight @ labels.truth).tolist(), labels.weight.sum()
        if mixed := [j for j in classes if 0 < having[j] < total * (1 - 1e-12)]:
            return self.of_classes(labels, response, mixed)
        return Estimate(np.nan, 0 * labels.weight, 0 * labels.weight)

    def of_classes(self, labels: Labels, response: Any, classes: list[int]) -> Estimate:
        own = Labels(labels.values[:, classes], labels.weight, labels.fold)
        return self.formula(own, response[:, classes])


def ratio(above: Floats, below: Floats, weight: Floats) -> Estimate:
    """One weighted sum over another, or the mean of such ratios if there are several columns."""
    above, below = above.reshape(len(weight), -1), below.reshape(len(weight), -1)
    totals = weight @ below
    totals[totals <= 0] = np.inf
    values = weight @ above / totals
    influence = (above - values * below) @ (1 / totals / len(totals))
    leverage = (below / totals).max(axis=1)
    return Estimate(float(values.sum() / len(values)), weight * influence, weight * leverage)


def mean(terms: np.ndarray, weight: Floats) -> Estimate:
    return ratio(terms, np.ones(len(terms)), weight)


def _accuracy(labels: Labels, said: np.ndarray) -> Estimate:
    return mean((labels.values * said).sum(axis=1), labels.weight)


def _balanced_accuracy(labels: Labels, said: np.ndarray) -> Estimate:
    # The rows of classes that training never saw count as one more class, all missed.
    truth = np.column_stack([labels.values, 1 - labels.values.sum(axis=1)])
    present = labels.weight @ truth > 1e-12 * labels.weight.sum()
    hits = np.column_stack([labels.values * said, np.zeros(len(said))])
    return ratio(hits[:, present], truth[:, present], labels.weight)


def _neg_log_loss(labels: Labels, chances: Floats) -> Estimate:
    # A class that training never saw has no column, and gets the least probability.
    above_least = np.log(np.maximum(chances / SMALLEST_PROBABILITY, 1))
    logs = (labels.values * above_least).sum(axis=1) + np.log(SMALLEST_PROBABILITY)
    return mean(logs, labels.weight)


def _neg_brier_score(labels: Labels, chances: Floats) -> Estimate:
    distance = (chances * (chances - 2 * labels.values)).sum(axis=1) + 1
    return mean(-distance / (2 if chances.shape[1] == 2 else 1), labels.weight)


def _share_of_hits(among: Callable[..., Floats], labels: Labels, said: np.ndarray) -> Estimate:
    return ratio(labels.values * said, among(labels.values, said), labels.weight)


def _likelihood_ratio(sign: int, labels: Labels, said: np.ndarray) -> Estimate:
    """The positive ratio, or the negative one negated. One that is undefined counts as 1."""
    weight, answered = labels.weight, said == (sign > 0)
    positive, negative = (
        weight @ (side * answered) / (weight @ side) for side in (labels.values, 1 - labels.values)
    )
    ratios = np.divide(positive, negative, out=np.ones(len(positive)), where=negative > 0)
    return Estimate(sign * ratios.mean(), 0 * weight, weight)


def _auc(labels: Labels, scores: Floats) -> Estimate:
    """Over the pairs within a fold, since the scores of two models need not be on one scale."""
    in_order, in_all, fold = np.empty(scores.shape), np.empty(scores.shape), labels.fold
    for rows in [slice(None)] if fold is None else [fold == k for k in np.unique(fold)]:
        rank, weight = _ranks(scores[rows]), labels.weight[rows, None]
        pos, neg = labels.values[rows], 1 - labels.values[rows]
        positives, negatives = weight.T @ pos, weight.T @ neg
        beaten, beating = _below(rank, weight * neg), positives - _below(rank, weight * pos)
        in_order[rows], in_all[rows] = (
            pos * beaten + neg * beating,
            pos * negatives + neg * positives,
        )
    value, influence, leverage = ratio(in_order, in_all, labels.weight)
    return Estimate(value, 2 * influence, 2 * leverage)  # A pair is counted at both its rows.


def _average_precision(labels: Labels, scores: Floats) -> Estimate:
    rank, weight, truth = _ranks(-scores), labels.weight[:, None], labels.values
    found, said = (_below(rank, weight * side, ties=1) for side in (truth, np.ones_like(truth)))
    said[said <= 0] = np.inf
    precision = found / said
    value, influence, leverage = ratio(truth * precision, truth, labels.weight)
    # A row also counts in the precision at each positive row that is ranked no higher.
    pull = weight * truth / said / (labels.weight @ truth)
    up, down = (_below(rank.max() + 1 - rank, each, ties=1) for each in (pull, pull * precision))
    return Estimate(value, influence + (weight * (truth * up - down)).mean(axis=1), leverage)


def _ranks(scores: Floats) -> Indices:
    """Dense ranks within each column, which go on from those of the column before."""
    n_rows, n_columns = scores.shape
    order = (scores.T.argsort() + n_rows * np.arange(n_columns)[:, None]).ravel()
    ordered, is_new = scores.T.ravel()[order], np.empty(scores.size, dtype=bool)
    is_new[1:], is_new[::n_rows] = ordered[1:] != ordered[:-1], True
    ranks = np.empty(scores.size, dtype=np.intp)
    ranks[order] = is_new.cumsum()
    return ranks.reshape(n_columns, n_rows).T


def _below(rank: Indices, weight: Floats, ties: float = 0.5) -> Floats:
    """In each column, the weight of the rows of lower rank and a share of those of the same."""
    tied = np.bincount(rank.ravel(), weight.ravel())
    upto = tied.cumsum()
    return (upto - (1 - ties) * tied)[rank] - upto[rank.min(axis=0) - 1]


def _neg_error(size: Callable[[Floats], Floats], labels: Labels, predicted: Floats) -> Estimate:
    return mean(-labels.terms(lambda y: size(y - predicted)), labels.weight)


def _neg_rmse(labels: Labels, predicted: Floats) -> Estimate:
    value, influence, leverage = _neg_error(np.square, labels, predicted)
    # An estimate below its own standard error would make the root's slope explode.
    steady = max(-value, float(np.linalg.norm(influence)))
    slope = 0.5 / np.sqrt(steady) if steady else 0.0
    return Estimate(-np.sqrt(max(-value, 0.0)), slope * influence, leverage)


def _r2(labels: Labels, predicted: Floats) -> Estimate:
    one = labels.values[labels.weight.argmax()]  # Equal numbers must have no spread at all.
    centre = one + np.average(labels.values - one, axis=0, weights=labels.weight)
    spread = labels.terms(lambda y: (y - centre) ** 2)
    return ratio(spread - labels.terms(lambda y: (y - predicted) ** 2), spread, labels.weight)


# Scores that are a class's true positives over the sum of these.
_HITS_AMONG = {
    "f1": lambda truth, said: (truth + said) / 2,
    "precision": lambda truth, said: 1.0 * said,
    "recall": lambda truth, said: truth,
    "jaccard": lambda truth, said: truth + said - truth * said,
}
_value_by_class = partial(Metric, by_class=True, has_influence=False)

METRICS: dict[str, Metric] = {
    "accuracy": Metric(_accuracy, LABELS),
    "balanced_accuracy": Metric(_balanced_accuracy, LABELS),
    "neg_log_loss": Metric(_neg_log_loss, PROBABILITIES, _NEGATIVE),
    "neg_brier_score": Metric(_neg_brier_score, PROBABILITIES, _NEGATIVE),
    AUC: Metric(_auc, RANKS, by_class=True),
    "average_precision": _value_by_class(_average_precision, RANKS),
    **{
        name: Metric(partial(_share_of_hits, among), LABELS, by_class=True)
        for name, among in _HITS_AMONG.items()
    },
    "positive_likelihood_ratio": _value_by_class(partial(_likelihood_ratio, 1), LABELS, PLAIN),
    "neg_negative_likelihood_ratio": _value_by_class(partial(_likelihood_ratio, -1), LABELS, PLAIN),
    "r2": Metric(_r2, NUMBERS, _AT_MOST_ONE),
    MSE: Metric(partial(_neg_error, np.square), NUMBERS, _NEGATIVE),
    RMSE: Metric(_neg_rmse, NUMBERS, _NEGATIVE),
    MAE: Metric(partial(_neg_error, np.abs), NUMBERS, _NEGATIVE),
}
