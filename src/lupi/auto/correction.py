"""How a table's one decision about its labels reaches the fit of any method."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.base import clone

from lupi.auto.estimator import AutoEstimator
from lupi.auto.labels import examine_labels
from lupi.core.data import TrainingData
from lupi.core.parts import takes
from lupi.messages import InputError, Option
from lupi.solvers.arrays import Floats

# It keeps the tilt finite where no weights give the mean.
_PENALTY = 0.01


def stated_labels(estimator: Any, labels: str) -> str:
    """`labels`, or where that is "auto", what the estimator was told itself."""
    own = next((part.labels for part in _auto_parts(estimator) if part.labels != "auto"), labels)
    if labels not in ("auto", own):
        raise InputError(Option("labels", labels), f" contradicts the method's own {own!r}.")
    return own


def told(estimator: Any, kind: str) -> Any:
    """The estimator, or a clone in which no Auto model has to decide for itself."""
    if not _auto_parts(estimator):
        return estimator
    estimator = clone(estimator)
    for part in _auto_parts(estimator):
        part.labels = kind if part.labels == "auto" else part.labels
    return estimator


def needs_weights(estimator: Any, kind: str) -> bool:
    """Whether it has to be trained on `reweighted` rows. Auto corrects for a choice by itself."""
    return kind == "chosen" and not is_auto(estimator)


def is_auto(estimator: Any) -> bool:
    """Whether it is an Auto model, or a Pipeline that ends in one."""
    return isinstance(getattr(estimator, "steps", [("", estimator)])[-1][1], AutoEstimator)


def check_takes_weights(estimator: Any, name: str) -> None:
    if not takes(estimator, "sample_weight"):
        raise InputError(
            f"The labelled rows were chosen, and {name} takes no weights to correct for that. Use "
            "the method auto. If they were picked at random, pass ",
            *(Option("labels", "random"), "."),
        )


def reweighted(data: TrainingData) -> TrainingData:
    """With weights by which the labelled rows stand for all, and so do the unlabelled ones."""
    data, known = replace(data, target=replace(data.target, ipw=None)), data.labelled
    if (choice := examine_labels(data, "chosen").choice) is None:
        return data
    weight = data.weight * choice.inverse_chances
    weight[known] = _tilted(weight[known], data.target.matrix[known], choice.mean())
    for side in known, ~known:
        weight[side] *= data.weight[side].sum() / weight[side].sum()
    return replace(data, weight=weight)


def _tilted(weight: Floats, targets: Floats, mean: Floats) -> Floats:
    """The shares nearest to these weights that give the targets this mean (entropy balancing).

    The inverse propensities are shrunk and capped, so that alone they leave a part of the bias.
    """
    offsets, start = (targets - mean) / (targets.std(axis=0) + 1e-300), np.log(weight)
    offsets[:, np.ptp(targets, axis=0) == 0] = 0

    def objective(tilt: Floats) -> tuple[float, Floats]:
        logits = start + offsets @ tilt
        gradient = softmax(logits) @ offsets + _PENALTY * tilt
        return logsumexp(logits) + _PENALTY * tilt @ tilt / 2, gradient

    tilt = minimize(objective, np.zeros(len(mean)), jac=True, method="L-BFGS-B").x
    return np.maximum(softmax(start + offsets @ tilt), 1e-6 / len(weight))


def _auto_parts(estimator: Any) -> list[AutoEstimator]:
    inner = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [part for part in (estimator, *inner) if isinstance(part, AutoEstimator)]
