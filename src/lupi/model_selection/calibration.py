"""From held-out scores to probabilities: an affine map, or weights for several."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lupi.core.likelihoods import PSEUDOCOUNT, likelihood_of
from lupi.solvers.arrays import Floats

# The held-out R-squared, times the number of rows, at which the discriminants get half their say.
_SKILL = 5.0
# The discriminants' largest share of the map.
_DISCRIMINANT_SHARE = 0.5
# Added to the variances of the errors and of the scores, which keeps perfect scores' logits finite.
_LEAST_ERROR, _LEAST_VARIANCE = 0.02, 1e-4


@dataclass(frozen=True)
class AffineCalibration:
    """An affine map from class scores to logits."""

    matrix: Floats
    shift: Floats

    @classmethod
    def fit(cls, scores: Floats, targets: Floats, weight: Floats) -> "AffineCalibration":
        """Linear discriminant analysis of held-out scores, averaged with a single slope.

        Least squares shrinks classes unequally, and lets similar ones mask each other. A full
        matrix mends that, but is noisy on few rows. The single slope is the one that would be
        right if the scores were calibrated, so it can never turn the ranking round.
        """
        n_classes = targets.shape[1]
        if likelihood_of(targets).in_own_units:
            return cls(np.eye(1), np.zeros(1))
        share = weight / weight.sum()
        centre = share @ scores
        counts = weight @ targets
        spread = share @ np.sum((targets - scores) ** 2, axis=1) / (n_classes - 1)
        matrix = np.eye(n_classes) / (spread + _LEAST_ERROR / n_classes)
        shift = np.zeros(n_classes)
        if n_classes > 2:
            means = (
                (weight[:, None] * targets).T @ (scores - centre) / (counts[:, None] + PSEUDOCOUNT)
            )
            within = scores - centre - targets @ means
            covariance = within.T @ (share[:, None] * within)
            covariance += (np.trace(covariance) / n_classes + _LEAST_VARIANCE) * np.eye(n_classes)
            discriminants = np.linalg.solve(covariance / 2, means.T)
            # Without skill, the discriminants would be noise, and would drown the scores.
            unexplained = spread * (n_classes - 1) / (1 - np.sum((share @ targets) ** 2) + 1e-12)
            skill = weight.sum() * max(1 - unexplained, 0)
            belief = _DISCRIMINANT_SHARE * skill / (skill + _SKILL)
            matrix += belief * (discriminants - matrix)
            shift = -belief / 2 * np.sum(means.T * discriminants, axis=0)
        calibration = cls(matrix, shift + np.log(counts + PSEUDOCOUNT) - centre @ matrix)
        (slope,), offset = fit_weights(calibration(scores)[None], targets, weight, np.ones(1))
        return cls(slope * calibration.matrix, slope * calibration.shift + offset)

    def __call__(self, scores: Floats) -> Floats:
        return scores @ self.matrix + self.shift


# The precisions of the priors on the weights' shares, on their sum, and on the offsets.
_SHARES = 30.0
_SUM, _SUM_IN_OWN_UNITS = 3.0, 1000.0
_OFFSETS = 0.3
# The prior log odds that the mean of the models' numbers is right.
_UNBIASED = 3.0
# Weights that sum to less than this show no skill.
_LEAST_SUM = 0.05
# Newton's method stops after this many steps, or when one promises less than this many nats.
_STEPS, _TOLERANCE = 50, 1e-4
# A model is sound if it has this share of the best one's skill. These are the prior log odds of it.
_NEARLY_AS_GOOD, _SOUND = 0.9, 3.0


def without_the_misleading(
    scores: Floats, targets: Floats, weight: Floats, prior: Floats
) -> Floats:
    """The prior, with little left to models whose held-out scores are clearly worse than the best.

    A model's skill is the covariance of its standardized scores with the targets, so that their
    scale does not matter. The best one's lead is tested row by row.
    """
    share = weight / weight.sum()
    scores = likelihood_of(targets).identified(scores - (share @ scores)[:, None])
    spread = np.sqrt(np.einsum("wik,wik->wi", scores, scores) @ share + 1e-24)
    skill = np.einsum("wik,ik->wi", scores, targets - share @ targets) / spread[:, None]
    best = skill[np.argmax(skill @ share)]
    if best @ share <= 0:
        return prior
    lead = _NEARLY_AS_GOOD * best - skill
    variance = np.square(lead - (lead @ share)[:, None]) @ share / weight.sum()
    evidence = np.maximum(lead @ share, 0) ** 2 / (2 * variance + 1e-24)
    kept = prior * np.maximum(expit(_SOUND - evidence), 1e-9)
    return kept * (prior.sum() / kept.sum())


def fit_weights(
    logits: Floats, targets: Floats, weight: Floats, prior: Floats
) -> tuple[Floats, Floats]:
    """Weights of at least 0 for several sets of held-out logits, and an offset for each class.

    They minimize the log loss under a prior that keeps the weights' shares near `prior`. On a
    hundred rows the shares hardly move, because choosing among models by so few rows loses
    more than it gains. On thousands, the data decide.
    """
    prior = without_the_misleading(logits, targets, weight, prior)
    kept, likelihood = np.arange(len(prior)), likelihood_of(targets)
    while True:
        found, offset = _newton(logits[kept], targets, weight, prior[kept] / prior[kept].sum())
        if found.sum() < _LEAST_SUM:
            # The held-out rows show no skill: keep the ranking, and stay near the class shares.
            weights = _LEAST_SUM * prior
            centre = np.average(np.tensordot(weights, logits, 1), axis=0, weights=weight)
            return weights, likelihood.constant(targets, weight) - centre
        if found.min() >= 0:
            weights = np.zeros(len(prior))
            weights[kept] = found
            return weights, offset
        kept = np.delete(kept, found.argmin())


def _newton(
    logits: Floats, targets: Floats, weight: Floats, prior: Floats
) -> tuple[Floats, Floats]:
    n_models, likelihood = len(logits), likelihood_of(targets)
    weight = weight / likelihood.dispersion(np.tensordot(prior, logits, 1), targets, weight)
    # Centred logits carry no class shares, so the offsets' prior holds whatever the slope is.
    centres = weight @ logits / weight.sum()
    logits = logits - centres[:, None]
    start = np.concatenate([prior, prior @ centres])
    departure = np.eye(n_models) - prior[:, None]
    precision = _OFFSETS * np.eye(len(start))
    precision[:n_models, :n_models] = _SHARES * departure.T @ departure + _SUM
    if likelihood.in_own_units:
        precision[:n_models, :n_models] += _SUM_IN_OWN_UNITS - _SUM
        precision[-1, -1] = _precision_of_mean(targets[:, 0] - start[-1], weight)

    def evaluate(point: Floats) -> tuple[float, Floats]:
        combined = np.einsum("w,wik->ik", point[:n_models], logits) + point[n_models:]
        departed = float((point - start) @ precision @ (point - start))
        return likelihood.loss(combined, targets, weight) + departed / 2, combined

    point = start
    loss, combined = evaluate(point)
    for _ in range(_STEPS):
        gradient, hessian = likelihood.derivatives(logits, combined, targets, weight)
        gradient += precision @ (point - start)
        step = np.linalg.solve(hessian + precision, gradient)
        if gradient @ step < _TOLERANCE:
            point = point - step
            break
        while (trial := evaluate(point - step))[0] > loss:
            step /= 2
        point, (loss, combined) = point - step, trial
    return point[:n_models], point[n_models:] - point[:n_models] @ centres


def _precision_of_mean(errors: Floats, weight: Floats) -> float:
    """How firmly to keep the models' own mean, from the errors and weights of unit variance.

    A student of many unlabelled rows knows the mean better than the few labels do, unless those
    rows are biased. So the mean moves to the labels' only as far as they clearly disagree.
    """
    squared_z = (weight @ errors) ** 2 / weight.sum()
    return float(weight.sum() * np.exp(_UNBIASED - squared_z))
