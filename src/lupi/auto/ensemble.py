"""Fits every student, and averages them by how they do on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lupi.auto.basis import KernelScores, weighted_sum
from lupi.auto.choice import offset_to_mean
from lupi.auto.members import Member, kernel_members, large_members
from lupi.auto.rows import FoldedRows
from lupi.model_selection.calibration import AffineCalibration, fit_weights, without_the_misleading
from lupi.predictors.terms import Sum, Term
from lupi.predictors.trees import Trees, joined
from lupi.solvers.arrays import Floats

_AVERAGED_ROWS = 20_000


@dataclass(frozen=True)
class Ensemble:
    """The weighted average of the members, and how it and they did on held-out rows."""

    rows: FoldedRows
    smooth: KernelScores
    trees: Trees | None
    held_out: Floats  # the average's scores for each validation row
    members: list[Member]
    shares: Floats
    losses: Floats

    def scores(self, scale: float = 1.0, shift: float = 0.0) -> Term:
        """The average for a predictor, times `scale` plus `shift`."""
        identity = np.eye(len(self.smooth.intercept))
        terms = self.smooth.mapped(scale * identity, np.full(len(identity), shift)).terms()
        if self.trees is not None:
            terms.append(replace(self.trees, weights=scale * self.trees.weights))
        return Sum(tuple(terms))

    def with_mean(self, mean: Floats) -> "Ensemble":
        """With the intercepts at which the predictions for all the rows have this mean."""
        rows = self.rows
        chosen = rows.sample(np.ones(len(rows.key), dtype=bool), _AVERAGED_ROWS)
        scores = self.scores()(rows.X[chosen])
        offset = offset_to_mean(scores, rows.weight[chosen], mean, rows.likelihood)
        smooth = replace(self.smooth, intercept=self.smooth.intercept + offset)
        return replace(self, smooth=smooth, held_out=self.held_out + offset)

    def records(self, loss_name: str, losses: Floats) -> list[dict[str, Any]]:
        """The rows of a summary."""
        return [
            {"student": member.name, "uses_hidden": member.uses_hidden}
            | {"weight": float(share), loss_name: float(loss)}
            for member, share, loss in zip(self.members, self.shares, losses, strict=True)
        ]


def fit_ensemble(rows: FoldedRows, seed: int) -> Ensemble:
    kernels, teachers = kernel_members(rows)
    hidden_share = sum(member.prior for member in kernels if member.uses_hidden)
    members = kernels + large_members(rows, teachers, hidden_share, seed)
    targets, weight = rows.targets[rows.validation], rows.label_weight[rows.validation]
    prior = np.array([member.prior for member in members])

    # The kernel members give least-squares scores, which one calibration turns into logits.
    held_out, split = np.array([member.held_out for member in members]), len(kernels)
    sound = without_the_misleading(held_out[:split], targets, weight, prior[:split])
    expected = np.average(held_out[:split], axis=0, weights=sound)
    calibration = AffineCalibration.fit(expected, targets, weight)
    held_out[:split] = _held_out_logits(rows, held_out[:split], expected, calibration)
    weights, offset = fit_weights(held_out, targets, weight, prior / prior.sum())

    scores = weighted_sum(
        [(member.final[0], share) for member, share in zip(kernels, weights, strict=False)]
    )
    shift = weights[:split].sum() * calibration.shift + offset
    smooth, trees = [(scores.mapped(calibration.matrix, shift), 1.0)], []
    # The folds that were not held out each give one more model, to the members by their weight.
    spare = list(range(rows.n_held_out, rows.n_folds))
    n_spare = len(spare)
    for member, total in zip(members[split:], weights[split:], strict=True):
        count = min(round(n_spare * total / weights.sum()), len(spare))
        models = list(member.final)
        if member.without_fold is not None:
            models += [member.without_fold(spare.pop()) for _ in range(count)]
        share = float(total) / len(models)
        for model in models if share else ():
            if isinstance(model, KernelScores):
                smooth.append((model, share))
                continue
            smooth.append((KernelScores(0 * scores.linear, model.start), share))
            if model.trees is not None:
                trees.append(replace(model.trees, weights=share * model.trees.weights))
    losses = [rows.likelihood.loss(each, targets, weight / weight.sum()) for each in held_out]
    taught = any(member.uses_hidden for member, w in zip(members, weights, strict=True) if w)
    lone = rows.lone_columns(rows.has_target if taught else rows.labelled)
    ensemble = Ensemble(
        rows,
        weighted_sum(smooth).holding(*lone),
        joined(trees) if trees else None,
        np.tensordot(weights, held_out, 1) + offset,
        members,
        weights / weights.sum(),
        np.array(losses),
    )
    return ensemble if rows.mean is None else ensemble.with_mean(rows.mean)


def _held_out_logits(
    rows: FoldedRows, scores: Floats, expected: Floats, calibration: AffineCalibration
) -> Floats:
    """Logits about as good as those of new rows will be.

    With several classes the map has enough parameters to flatter the rows that it was fitted
    on, while maps fitted on the other folds are too weak. Their mean calibrates well.
    """
    logits = calibration(scores)
    if rows.n_free == 1:
        return logits
    targets, weight = rows.targets[rows.validation], rows.label_weight[rows.validation]
    for train in (each[rows.validation] for each in rows.training_sets[:-1]):
        others = AffineCalibration.fit(expected[train], targets[train], weight[train])
        logits[:, ~train] += others(scores[:, ~train])
    return logits / 2
