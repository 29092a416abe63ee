"""From several classes to binary problems, and from their scores back to classes."""

from itertools import combinations

import numpy as np
from scipy.special import expit, log_expit, softmax

from lupi.solvers.arrays import Floats, Indices


def binary_tasks(n_classes: int, strategy: str) -> list[tuple[int | None, int]]:
    """The negative and the positive class of each binary problem. None stands for the rest."""
    if strategy == "ovr" and n_classes > 2:
        return [(None, positive) for positive in range(n_classes)]
    return list(combinations(range(n_classes), 2))


def class_scores(scores: Floats, n_classes: int, strategy: str) -> Floats:
    """The binary problems' scores as scikit-learn's `decision_function` gives them."""
    if n_classes == 2:
        return scores[:, 0]
    if strategy == "ovr":
        return scores
    negative, positive = (np.eye(n_classes)[side] for side in np.triu_indices(n_classes, 1))
    votes = (scores > 0) @ positive + (scores <= 0) @ negative
    summed = scores @ (positive - negative)
    # Squeezed into (-1/3, 1/3), the summed scores break ties but never overturn a vote.
    return votes + summed / (3 * (np.abs(summed) + 1))


def winners(decision: Floats) -> Indices:
    """The position in `classes_` that the output of `class_scores` picks for each row."""
    return (decision > 0).astype(np.intp) if decision.ndim == 1 else decision.argmax(axis=1)


def class_probabilities(log_odds: Floats, n_classes: int, strategy: str) -> Floats:
    """Probabilities from the binary problems' log-odds; the predicted class has the largest."""
    if n_classes == 2:
        proba = expit(log_odds * [-1.0, 1.0])
    elif strategy == "ovr":
        proba = softmax(log_expit(log_odds), axis=1)
    else:
        step = max(1, 2**21 // n_classes**2)
        blocks = range(0, len(log_odds), step)
        proba = np.vstack([_couple(log_odds[start : start + step], n_classes) for start in blocks])
    return _put_first(proba, winners(class_scores(log_odds, n_classes, strategy)))


def _couple(log_odds: Floats, n_classes: int) -> Floats:
    """Pairwise coupling by the second method of Wu, Lin and Weng (2004).

    With r_ij the probability of i against j, minimize the sum of (r_ji p_i - r_ij p_j)^2 over p
    that sums to 1. The solution of this linear system is never negative.
    """
    first, second = np.triu_indices(n_classes, 1)
    beats = np.zeros((len(log_odds), n_classes, n_classes))
    beats[:, second, first] = np.clip(expit(log_odds), 1e-12, 1 - 1e-12)
    beats[:, first, second] = 1 - beats[:, second, first]
    system = np.ones((len(log_odds), n_classes + 1, n_classes + 1))
    system[:, :-1, :-1] = -beats * beats.transpose(0, 2, 1)
    system[:, -1, -1] = 0.0
    diagonal = np.arange(n_classes)
    system[:, diagonal, diagonal] = (beats**2).sum(axis=1)
    right = np.eye(n_classes + 1)[None, :, -1:]
    proba = np.maximum(np.linalg.solve(system, right)[:, :-1, 0], 1e-16)
    return proba / proba.sum(axis=1, keepdims=True)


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
