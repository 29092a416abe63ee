"""The labels of held-out rows, with a model's estimate standing in where a row has none.

This is prediction-powered inference (Angelopoulos et al., 2023). A mean over rows is taken with the
estimates in every row, and the labelled rows then correct it, so a poor model brings no bias.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LinearRegression, LogisticRegression

from lupi.core.target import Target
from lupi.model_selection import scoring
from lupi.solvers.arrays import Floats

_QUANTILES = 15
_SUREST = 1e-4


@dataclass(frozen=True, eq=False)
class Labels:
    """`truth` and each of `guesses` have a column for each class, or the one column of numbers.

    The guesses are equally likely. `weight` is 0 in an unlabelled row, and otherwise the number of
    rows for each labelled one.
    """

    truth: Floats
    guesses: Sequence[Floats]
    weight: Floats

    @classmethod
    def known(cls, target: Target) -> Self:
        """For rows that all have a label."""
        return cls(target.matrix, [target.matrix], np.ones(len(target)))

    @classmethod
    def estimated(cls, target: Target, predictions: Sequence[Floats]) -> Self:
        """From the held-out `surrogate_response` of some models.

        These are calibrated on the labelled rows, which gives a useless model no say: the guess is
        then the same in every row, and the labelled rows decide alone.
        """
        labelled, stacked = target.labelled, np.stack(predictions, axis=-1)
        if target.classes is None:
            guesses = _numbers(stacked[:, 0], target)
        else:
            guesses = [_chances(stacked, target)]
        return cls(target.matrix, guesses, labelled / labelled.mean())

    def terms(self, of_labels: Callable[[Floats], Floats]) -> Floats:
        """A term for each row, whose mean estimates that of `of_labels` at the true labels."""
        guessed: Any = sum(of_labels(guess) for guess in self.guesses) / len(self.guesses)
        return guessed + ((of_labels(self.truth) - guessed).T * self.weight).T

    @cached_property
    def values(self) -> Floats:
        """What may stand for the labels in any formula that is linear in them."""
        return self.terms(lambda labels: labels)


def surrogate_response(estimator: Any, X: Any, scorer: scoring.Scorer, response: Floats) -> Floats:
    """A regressor's numbers, or a classifier's log-odds of each class or what is nearest to them.

    `response` is the scorer's. Often it will do, which saves predicting again.
    """
    if scorer.respond is scoring.numbers:
        return response
    scores = scoring.class_scores(estimator, X) if response.dtype == bool else response
    are_chances = scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=_SUREST)
    return logit(np.clip(scores, _SUREST, 1 - _SUREST)) if are_chances else scores


def _chances(scores: Floats, target: Target) -> Floats:
    labelled, truth = target.labelled, target.matrix
    scores = _standardized(scores)

    def of_class(j: int) -> Floats:
        model = LogisticRegression().fit(scores[labelled, j], truth[labelled, j])
        return model.predict_proba(scores[:, j])[:, 1]

    if truth.shape[1] == 2:
        return np.column_stack([1 - (later := of_class(1)), later])
    chances = np.column_stack([of_class(j) for j in range(truth.shape[1])])
    return chances / chances.sum(axis=1, keepdims=True)


def _numbers(predictions: Floats, target: Target) -> list[Floats]:
    """The calibrated prediction plus each of some quantiles of its errors."""
    labelled = target.labelled
    y = target.values[labelled]
    predictions = _standardized(np.clip(predictions, y.min(), y.max()))
    # In units of their own, since the solver's tolerance is absolute.
    model = LinearRegression(positive=True).fit(predictions[labelled], y / y.std())
    centre = model.predict(predictions) * y.std()
    errors = np.quantile(y - centre[labelled], (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return [(centre + error)[:, None] for error in errors - errors.mean()]


def _standardized(values: Floats) -> Floats:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
