"""How scores are judged against targets: the log loss for classes, squared error for numbers.

Scores and targets have a column for each class, or one column of numbers. Targets may be soft.
"""

from typing import TypeAlias

import numpy as np

from lupi.predictors.links import less_largest, softmax
from lupi.solvers.arrays import Floats

# Added to each class's count, so that a class without rows has a finite logit.
PSEUDOCOUNT = 0.5
# The least noise variance of a standardized target, so that a perfect fit has a finite likelihood.
_LEAST_VARIANCE = 1e-10


def log_loss(logits: Floats, targets: Floats, weight: Floats) -> float:
    """The weighted sum of the rows' cross-entropies. Each row of `targets` sums to 1."""
    if logits.shape[1] == 2:
        odds = logits[:, 1] - logits[:, 0]
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        return float(weight @ (softplus - odds * targets[:, 1]))
    shifted = less_largest(logits)
    total = np.exp(shifted) @ np.ones(shifted.shape[1])
    return float(weight @ (np.log(total) - np.einsum("ik,ik->i", shifted, targets)))


class Multinomial:
    """The scores are logits."""

    in_own_units = False  # Whether least squares gives scores that need no calibration.

    def identified(self, scores: Floats) -> Floats:
        """Without what changes no prediction, which for logits is a common shift."""
        return scores - scores.mean(axis=-1, keepdims=True)

    def mean(self, scores: Floats) -> Floats:
        return softmax(scores)

    def curvature(self, mean: Floats) -> Floats:
        """The loss's second derivative in each score."""
        return mean * (1 - mean)

    def constant(self, targets: Floats, weight: Floats) -> Floats:
        """The scores of a model without features."""
        return np.log(weight @ targets + PSEUDOCOUNT)

    def loss(self, scores: Floats, targets: Floats, weight: Floats) -> float:
        """A weighted sum, whose gradient in a row's scores is its mean less its targets."""
        return log_loss(scores, targets, weight)

    def dispersion(self, scores: Floats, targets: Floats, weight: Floats) -> float:
        """What the loss is divided by to give a negative log-likelihood."""
        return 1.0

    def in_nats(self, loss: float, count: float) -> float:
        """The negative log-likelihood, but for a constant, of `count` rows with this loss."""
        return loss

    def derivatives(
        self, models: Floats, combined: Floats, targets: Floats, weight: Floats
    ) -> tuple[Floats, Floats]:
        """The loss's gradient and Hessian in the weights of the models, and then in the offsets.

        `combined` is the weighted sum of the scores of the `models`, plus an offset a column.
        """
        count, proba = len(models), softmax(combined)
        error, mass = weight[:, None] * (proba - targets), weight[:, None] * proba
        centred = models - np.einsum("wik,ik->wi", models, proba)[:, :, None]
        weighted = centred * mass
        gradient = np.concatenate([models.reshape(count, -1) @ error.ravel(), error.sum(axis=0)])
        hessian = np.empty((len(gradient), len(gradient)))
        hessian[:count, :count] = weighted.reshape(count, -1) @ centred.reshape(count, -1).T
        hessian[:count, count:] = weighted.sum(axis=1)
        hessian[count:, :count] = hessian[:count, count:].T
        hessian[count:, count:] = np.diag(mass.sum(axis=0)) - mass.T @ proba
        return gradient, hessian


class Gaussian:
    """The score is the mean of a standardized number, whose noise has an unknown variance."""

    in_own_units = True

    def identified(self, scores: Floats) -> Floats:
        return scores

    def mean(self, scores: Floats) -> Floats:
        return scores

    def curvature(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def constant(self, targets: Floats, weight: Floats) -> Floats:
        return weight @ targets / weight.sum()

    def loss(self, scores: Floats, targets: Floats, weight: Floats) -> float:
        return float(weight @ np.square(scores - targets)[:, 0]) / 2

    def dispersion(self, scores: Floats, targets: Floats, weight: Floats) -> float:
        return 2 * self.loss(scores, targets, weight / weight.sum()) + _LEAST_VARIANCE

    def in_nats(self, loss: float, count: float) -> float:
        return count / 2 * float(np.log(2 * loss / count + _LEAST_VARIANCE))

    def derivatives(
        self, models: Floats, combined: Floats, targets: Floats, weight: Floats
    ) -> tuple[Floats, Floats]:
        design = np.vstack([models[:, :, 0], np.ones(len(targets))])
        return design @ (weight * (combined - targets)[:, 0]), (design * weight) @ design.T


Likelihood: TypeAlias = Multinomial | Gaussian


def likelihood_of(targets: Floats) -> Likelihood:
    return Gaussian() if targets.shape[1] == 1 else Multinomial()
