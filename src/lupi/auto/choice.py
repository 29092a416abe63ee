"""Whether rows were chosen for a label by their columns, and what the labels then say of all rows.

Labels are taken to be missing at random given the visible and the hidden columns.
"""

from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtri

from lupi.auto.basis import most_varied, variances
from lupi.auto.ridge import Ridge
from lupi.auto.rows import FEWEST_ROWS, FoldedRows, Mask
from lupi.auto.shift import Samples
from lupi.core.likelihoods import Likelihood, Multinomial
from lupi.model_selection.calibration import AffineCalibration
from lupi.solvers.arrays import Floats, dense
from lupi.solvers.glm import solve_glm

# The visible columns' share of the variance of the features, where there are hidden ones too.
_VISIBLE_SHARE = 0.3
# The models are fitted to this many labelled rows at most, and as many unlabelled ones.
_FITTED_ROWS = 3000
# The chance that random labels are taken for chosen ones, which costs little.
_FALSE_ALARM = 0.01
# No row's propensity is taken to be less than this times the labelled share.
_LEAST_PROPENSITY = 0.2
# The relative standard error of how far a choice by the hidden columns moves the visible ones.
_LEEWAY = 0.25


class ChoiceModel:
    """A cross-fitted outcome model and propensity model, both linear in all the columns.

    The rows that have hidden values stand for their side: the labelled or the unlabelled rows. If
    a side has too few of them, only the visible columns are used.
    """

    @staticmethod
    def can_tell(rows: FoldedRows, among: Mask) -> bool:
        sides = among & rows.labelled, among & ~rows.labelled
        enough = all(len(np.unique(rows.key[side])) >= FEWEST_ROWS for side in sides)
        return enough and all(len(np.unique(rows.fold[side])) > 1 for side in sides)

    def __init__(self, everyone: FoldedRows) -> None:
        self._everyone, self.uses_hidden = everyone, self.can_tell(everyone, everyone.observed)
        self._used = everyone.observed | (not self.uses_hidden)
        self._rows = rows = everyone.take(np.flatnonzero(self._used))
        self._samples = Samples(rows)
        self._share = np.average(everyone.labelled, weights=everyone.weight)
        self._population = np.array([self._share, 1 - self._share]) @ self._samples.shares
        views = [(rows.X, _VISIBLE_SHARE if self.uses_hidden else 1.0)]
        if self.uses_hidden:
            views.append((rows.hidden_of(rows.observed), 1 - _VISIBLE_SHARE))
        self._views = []
        for values, share in views:
            variance = variances(values, rows.weight)
            columns = most_varied(variance)
            self._views.append(
                (values, columns, np.sqrt(share / (variance[columns].sum() + 1e-12)))
            )
        self._fitted = rows.sample(rows.labelled, _FITTED_ROWS)
        self._fitted |= rows.sample(~rows.labelled, _FITTED_ROWS)
        self._features = np.hstack(
            [scale * dense(values[self._fitted][:, own]) for values, own, scale in self._views]
        )
        self._n_visible = len(self._views[0][1])

    @cached_property
    def is_evident(self) -> bool:
        """Whether the predicted label differs between the two sides by more than chance."""
        found = np.abs(self._signal[2])
        return bool(found.max() > -ndtri(_FALSE_ALARM / 2 / self._rows.n_free))

    @cached_property
    def hidden_shift(self) -> float:
        """The z-score of the difference between the sides that the hidden columns make to it."""
        return float(abs(self._samples.z_scores(self._hidden_signal)[0]))

    @property
    def goes_by_hidden(self) -> bool:
        """Whether it takes the hidden columns to correct for the choice."""
        return self.uses_hidden and self.hidden_shift > -ndtri(_FALSE_ALARM / 2)

    def log_bayes_factor(self) -> float:
        """For a choice by the hidden columns, against a change in the unlabelled rows' values.

        A choice also moves the visible columns, as far as they predict the hidden ones.
        """
        samples, signal = self._samples, self._hidden_signal
        centred, everywhere = samples.centred(signal), np.ones(len(signal), dtype=bool)
        predicted, coef = self._cross_fit(centred, everywhere, visible_within_sides=True)
        covariance = (self._population @ (samples.centred(predicted) * centred))[0]
        slope = max(covariance, 0) / (self._population @ centred[:, 0] ** 2 + 1e-24)
        # Over all the rows, since those that the screen has set aside are not a random few.
        _, columns, scale = self._views[0]
        of_all = self._everyone.X[:, columns] @ (scale * coef[: self._n_visible])
        of_all += np.mean(predicted - of_all[self._used])
        of_all[self._used], everyone = predicted, Samples(self._everyone)
        observed = everyone.z_scores(of_all)[0]
        expected = slope * samples.difference(signal)[0] / everyone.standard_errors(of_all)[0]
        variance = 1 + (_LEEWAY * expected) ** 2
        factor = (observed**2 - (observed - expected) ** 2 / variance - np.log(variance)) / 2
        # Visible columns that moved by themselves show a choice too.
        return float(max(factor, observed**2 / 2 - 4) if abs(observed) > 3 else factor)

    @cached_property
    def ipw(self) -> Floats:
        """For each of all the rows, 1 over its propensity if it has a label, and else 1."""
        return np.where(self._everyone.labelled, self.inverse_chances, 1.0)

    @cached_property
    def inverse_chances(self) -> Floats:
        """For each of all the rows, 1 over the chance of its side: with a label, or without."""
        rows, (scores, column, _) = self._rows, self._signal
        side = rows.labelled[:, None].astype(float)
        linear, _ = self._cross_fit(side, np.ones(len(side), dtype=bool))
        # With the predicted label among its terms, the weights balance what matters most.
        terms = np.column_stack([linear[:, 0], scores[:, column]])
        terms -= self._population @ terms
        terms = (terms / np.sqrt(self._population @ terms**2 + 1e-24)).clip(-3, 3)
        terms = np.column_stack([terms, terms[:, 1] ** 2 / 4])
        start = np.zeros((3, 2)), np.log([1 - self._share, self._share])
        weight = self._population * rows.weight.sum()
        coef, intercept = solve_glm(
            terms, np.hstack([1 - side, side]), weight, Multinomial(), 8.0, start
        )
        propensity = expit((terms @ coef + intercept) @ [-1, 1])
        shares = np.where(self._everyone.labelled, self._share, 1 - self._share)
        chance = np.where(rows.labelled, propensity, 1 - propensity)
        inverse = 1 / np.maximum(chance, _LEAST_PROPENSITY * shares[self._used])
        shares[self._used] *= np.where(rows.labelled, *(self._samples.shares @ inverse)) / inverse
        return 1 / shares

    def mean(self) -> Floats:
        """The mean of the targets over all the rows, by targeted maximum likelihood.

        It is right if either model is (van der Laan and Rubin, 2006).
        """
        rows, known = self._rows, self._rows.labelled
        scores, _ = self._cross_fit(rows.targets, known)
        targets, weight = rows.targets[known], rows.weight[known]
        logits = AffineCalibration.fit(scores[known], targets, weight)(scores)
        weight = weight * self.ipw[self._used][known]
        mean = weight @ targets / weight.sum()
        logits += offset_to_mean(logits[known], weight, mean, rows.likelihood)
        return self._population @ rows.likelihood.mean(logits)

    @cached_property
    def _outcome(self) -> tuple[Floats, Floats]:
        return self._cross_fit(self._rows.target.ranks, self._rows.labelled)

    @cached_property
    def _signal(self) -> tuple[Floats, int, Floats]:
        """The outcome model's scores, the column in which the sides differ most, and z-scores."""
        found = self._samples.z_scores(self._outcome[0])
        return self._outcome[0], int(np.abs(found).round(9).argmax()), found

    @cached_property
    def _hidden_signal(self) -> Floats:
        """The hidden columns' part of that column."""
        coef = self._outcome[1][:, [self._signal[1]]].copy()
        coef[: self._n_visible] = 0
        return self._predict(coef)

    def _cross_fit(
        self, targets: Floats, known: Mask, *, visible_within_sides: bool = False
    ) -> tuple[Floats, Floats]:
        """Each row's scores from a ridge fit to the other folds, and the mean coefficients."""
        rows, features = self._rows, self._features[known[self._fitted]]
        train = known & self._fitted
        values, weight, fold = targets[train], rows.weight[train], rows.fold[train]
        # The folds' own intercepts would be opposed to the labels that they left out.
        centre = np.average(features, axis=0, weights=weight)
        if visible_within_sides:
            features = features[:, : self._n_visible].copy()
            for side in (rows.labelled[train], ~rows.labelled[train]):
                features[side] -= np.average(features[side], axis=0, weights=weight[side])
        whole = Ridge(features, weight)
        penalty, _ = whole.evidence(values, max(values.shape[1] - 1, 1))
        coefs = np.zeros((self._features.shape[1], rows.n_folds, values.shape[1]))
        for index in range(rows.n_folds):
            others = fold != index
            ridge = Ridge(features[others], weight[others]) if others.any() else whole
            coefs[: features.shape[1], index] = ridge.solve(
                values[others] if others.any() else values, penalty
            )[0]
        scores = np.tile(np.average(values, axis=0, weights=weight), (len(targets), 1))
        for index in range(rows.n_folds):
            own = rows.fold == index
            scores[own] += self._predict(coefs[:, index], own) - centre @ coefs[:, index]
        return scores, coefs.mean(axis=1)

    def _predict(self, coef: Floats, chosen: Mask | slice = slice(None)) -> Floats:
        scores = []
        parts = np.split(coef, [self._n_visible])
        for (values, columns, scale), part in zip(self._views, parts, strict=False):
            padded = np.zeros((values.shape[1], coef.shape[1]))
            padded[columns] = scale * part
            scores.append(values[chosen] @ padded)
        return np.sum(scores, axis=0)


def offset_to_mean(scores: Floats, weight: Floats, mean: Floats, likelihood: Likelihood) -> Floats:
    """What to add to the scores, so that their predictions have this weighted mean."""
    share, targets = weight / weight.sum(), np.broadcast_to(mean, scores.shape)

    def objective(offset: Floats) -> tuple[float, Floats]:
        moved = scores + offset
        # The slight penalty keeps it finite for a class whose mean is 0.
        loss = likelihood.loss(moved, targets, share) + 1e-6 * offset @ offset / 2
        return float(loss), share @ likelihood.mean(moved) - mean + 1e-6 * offset

    limits = {"ftol": 1e-13, "gtol": 1e-8}
    return minimize(objective, np.zeros(len(mean)), jac=True, method="L-BFGS-B", options=limits).x
