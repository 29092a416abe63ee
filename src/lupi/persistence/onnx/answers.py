"""Each link as nodes: from scores to decisions, probabilities and predictions."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from lupi.persistence.onnx.graph import NotExportable, Tensor
from lupi.predictors import links
from lupi.predictors.conformal import Conformal
from lupi.predictors.cutoff import Cutoff


class Answers(NamedTuple):
    """`decisions` has a column for each class. `predicted` holds their positions, or numbers."""

    predicted: Tensor
    decisions: Tensor
    probabilities: Tensor | None = None


@singledispatch
def answers_of(link: Any, scores: Tensor) -> Answers:
    raise NotExportable.foreign(link)


@answers_of.register
def _(link: links.Identity, scores: Tensor) -> Answers:
    return Answers(scores.take(0), scores)


@answers_of.register
def _(link: Conformal, scores: Tensor) -> Answers:
    return Answers(_within_limits(link, scores).take(0), scores)


def bounds_of(link: Conformal, predicted: Tensor, level: float) -> Tensor:
    """As `Conformal.bounds`. ONNX cannot interpolate, so the spread is a sum of ramps."""
    column = predicted.op("Unsqueeze", [1])
    starts, lengths = link.knots, np.append(np.diff(link.knots), 1.0)
    ramps = ((column - starts) / np.where(lengths > 0, lengths, 1.0)).op("Clip", 0.0, 1.0)
    spread = (ramps * np.append(np.diff(link.spreads), 0.0)).sum() + float(link.spreads[0])
    return _within_limits(link, column + spread * (link.margin(level) * np.array([-1.0, 1.0])))


def _within_limits(link: Conformal, values: Tensor) -> Tensor:
    return values.op("Max", float(link.low)).op("Min", float(link.high))


@answers_of.register
def _(link: links.Softmax, scores: Tensor) -> Answers:
    return _most_probable(scores)


@answers_of.register
def _(link: links.Tempered, scores: Tensor) -> Answers:
    return _most_probable(answers_of(link.link, scores).decisions / float(link.temperature))


@answers_of.register
def _(link: links.SomeClasses, scores: Tensor) -> Answers:
    own = answers_of(link.link, scores)
    met = np.isin(np.arange(link.n_classes), link.positions)
    sources = np.zeros(link.n_classes, dtype=np.intp)
    sources[link.positions] = np.arange(len(link.positions))

    def spread(columns: Tensor, absent: float) -> Tensor:
        return scores.graph.node("Where", met, columns.take(sources), absent)

    return Answers(
        scores.graph.node("Gather", link.positions, own.predicted),
        spread(own.decisions, -np.inf),
        own.probabilities and spread(own.probabilities, 0.0),
    )


@answers_of.register
def _(link: Cutoff, scores: Tensor) -> Answers:
    own = answers_of(link.link, scores)
    assert own.probabilities is not None
    positive = np.arange(link.n_classes) == link.positive
    # The positive class is put above or below every probability.
    rank = (own.probabilities >= float(link.cutoff)).where(2.0, -1.0)
    ranks = scores.graph.node("Where", positive, rank, own.probabilities)
    return own._replace(predicted=ranks.argmax())


@answers_of.register
def _(link: links.BinaryScores, scores: Tensor) -> Answers:
    n_classes = link.n_classes
    if n_classes == 2:
        decisions = logits = scores * np.array([0.0, 1.0])
    elif link.strategy == "ovr":
        decisions, logits = scores, _log_expit(scores) if link.log_odds else scores
    else:
        decisions = _votes(scores, n_classes)
    predicted = decisions.argmax()
    if not link.log_odds:
        return Answers(predicted, decisions)
    if n_classes == 2 or link.strategy == "ovr":
        return Answers(predicted, decisions, logits.op("Softmax", axis=1))
    coupled = _coupled(scores, n_classes)
    return Answers(predicted, decisions, _with_winner_first(coupled, predicted, n_classes))


def _most_probable(logits: Tensor) -> Answers:
    probabilities = logits.op("Softmax", axis=1)
    return Answers(probabilities.argmax(), logits, probabilities)


def _log_expit(log_odds: Tensor) -> Tensor:
    return log_odds.op("Min", 0.0) - (log_odds.op("Abs").op("Neg").op("Exp") + 1.0).op("Log")


def _votes(scores: Tensor, n_classes: int) -> Tensor:
    negative, positive = (np.eye(n_classes)[side] for side in np.triu_indices(n_classes, 1))
    votes = (scores > 0.0).as_double() @ (positive - negative) + negative.sum(axis=0)
    summed = scores @ (positive - negative)
    return votes + summed / ((summed.op("Abs") + 1.0) * 3.0)


def _coupled(log_odds: Tensor, n_classes: int) -> Tensor:
    """Pairwise coupling: the p that sums to 1 and minimizes p Q p.

    ONNX has no solver. But p is proportional to the solution of (Q + 1 1') p = 1, whose matrix is
    positive definite, so Gauss-Jordan elimination needs no pivoting and is a fixed list of nodes.
    """
    wins = _log_expit(log_odds).op("Exp").op("Clip", 1e-12, 1 - 1e-12)
    first, second = np.triu_indices(n_classes, 1)
    places = np.zeros((n_classes, n_classes), dtype=np.intp)
    places[second, first] = np.arange(len(first))
    places[first, second] = len(first) + np.arange(len(first))
    eye = np.eye(n_classes)
    beats = log_odds.graph.beside([wins, 1.0 - wins]).take(places) * (1 - eye)
    matrix = (beats * beats).sum() * eye - beats * beats.op("Transpose", perm=[0, 2, 1])
    system = matrix.op("Pad", [0, 0, 0, 0, 0, 1]) + 1.0
    for k in range(n_classes):
        row = system.take([k])
        system -= (system.take([k], axis=2) - eye[:, [k]]) * (row / row.take([k], axis=2))
    solution = system.take(n_classes, axis=2)
    return _normalized(_normalized(solution).op("Max", 1e-16))


def _with_winner_first(proba: Tensor, winner: Tensor, n_classes: int) -> Tensor:
    """As `BinaryScores.probabilities` does where the votes and the coupling disagree."""
    won = winner.op("Unsqueeze", [1]).op("Equal", np.arange(n_classes))
    own = won.where(proba, 0.0).sum()
    ranked = proba.op("TopK", [n_classes], axis=1)
    pooled = (own + ranked.op("CumSum", 1)) / np.arange(2.0, n_classes + 2)
    level = pooled.op("ReduceMax", [1])
    # ONNX Runtime would drop a product with 1 + 1e-9, which it takes for 1.
    levelled = _normalized(won.where(level + level * 1e-9, proba.op("Min", level)))
    agree = proba.argmax().op("Equal", winner).op("Unsqueeze", [1])
    return agree.where(proba, levelled)


def _normalized(values: Tensor) -> Tensor:
    return values / values.sum()
