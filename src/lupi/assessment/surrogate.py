"""The labels of held-out rows, with a model's estimate standing in where a row has none.

This is prediction-powered inference (Angelopoulos et al., 2023). A mean over rows is taken with the
estimates in every row, and the labelled rows then correct it, so a poor model brings no bias.
"""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LinearRegression, LogisticRegression

from lupi.core.target import ClassTarget, NumberTarget, Target
from lupi.model_selection.metrics import Labels
from lupi.model_selection.scoring import class_scores
from lupi.solvers.arrays import Floats, relative_weights

_QUANTILES = 15
_SUREST = 1e-4


def estimated_labels(target: Target, weight: Floats, predictions: Sequence[Floats]) -> Labels:
    """From the held-out `surrogate_response` of some models.

    These are calibrated on the labelled rows, which gives a useless model no say: the guess is
    then the same in every row, and the labelled rows decide alone.
    """
    scored = target.score_weight(weight)
    of_labelled = relative_weights(scored[target.labelled])
    guesses = _guesses(target, np.stack(predictions, axis=-1), of_labelled)
    correction = scored / weight * (weight.sum() / scored.sum())
    return Labels(target.matrix, weight, guesses=guesses, correction=correction)


def surrogate_response(estimator: Any, X: Any, response: Floats) -> Floats:
    """A regressor's numbers, or a classifier's log-odds of each class or what is nearest to them.

    `response` is the scorer's. Often it will do, which saves predicting again.
    """
    scores = class_scores(estimator, X) if response.dtype == bool else response
    are_chances = scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=_SUREST)
    return logit(np.clip(scores, _SUREST, 1 - _SUREST)) if are_chances else scores


@singledispatch
def _guesses(target: Target, predictions: Floats, weight: Floats) -> list[Floats]:
    """Equally likely values of `target.matrix`. `weight` is that of the labelled rows."""
    raise NotImplementedError


@_guesses.register
def _(target: ClassTarget, predictions: Floats, weight: Floats) -> list[Floats]:
    labelled, truth = target.labelled, target.matrix
    scores = _standardized(predictions)

    def of_class(j: int) -> Floats:
        model = LogisticRegression().fit(scores[labelled, j], truth[labelled, j], weight)
        return model.predict_proba(scores[:, j])[:, 1]

    if truth.shape[1] == 2:
        return [np.column_stack([1 - (later := of_class(1)), later])]
    chances = np.column_stack([of_class(j) for j in range(truth.shape[1])])
    return [chances / chances.sum(axis=1, keepdims=True)]


@_guesses.register
def _(target: NumberTarget, predictions: Floats, weight: Floats) -> list[Floats]:
    """The calibrated prediction plus each of some quantiles of its errors."""
    labelled = target.labelled
    y = target.values[labelled]
    predictions = _standardized(np.clip(predictions[:, 0], y.min(), y.max()))
    # In units of their own, since the solver's tolerance is absolute.
    model = LinearRegression(positive=True).fit(predictions[labelled], y / y.std(), weight)
    centre = model.predict(predictions) * y.std()
    errors = np.quantile(y - centre[labelled], (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return [(centre + error)[:, None] for error in errors - errors.mean()]


def _standardized(values: Floats) -> Floats:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
