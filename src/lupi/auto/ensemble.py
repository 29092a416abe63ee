"""Fits every way of learning, and averages them by how they do on held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lupi.auto.basis import KernelScores, weighted_sum
from lupi.auto.blend import Link, fit_weights, log_loss, softmax
from lupi.auto.rows import Rows
from lupi.auto.trees import Trees
from lupi.auto.ways import Way, kernel_ways, large_ways
from lupi.solvers.arrays import Floats, Matrix

# The kernel models have some hundreds of coefficients, which this many rows settle.
_KERNEL_ROWS = 10_000


@dataclass(frozen=True)
class Ensemble:
    """The fitted average: the logits are `kernel(X)` plus the weighted trees."""

    kernel: KernelScores
    trees: list[Trees]
    tree_weights: list[float]

    def probabilities(self, X: Matrix) -> Floats:
        logits = self.kernel(X)
        for trees, weight in zip(self.trees, self.tree_weights, strict=True):
            logits += weight * trees(X)
        return softmax(logits)


def fit_ensemble(rows: Rows, seed: int) -> tuple[Ensemble, list[dict[str, Any]]]:
    """The model, and a record of each way that went into it."""
    kernels, teachers = kernel_ways(rows.thinned(_KERNEL_ROWS))
    hidden_share = sum(way.prior for way in kernels if way.uses_hidden)
    ways = kernels + large_ways(rows, teachers, hidden_share, seed)
    targets, weight = rows.targets[rows.labelled], rows.weight[rows.labelled]
    prior = np.array([way.prior for way in ways])

    # The kernel ways give least-squares scores, which one link turns into logits.
    held_out, split = np.array([_held_out(rows, way) for way in ways]), len(kernels)
    expected = np.average(held_out[:split], axis=0, weights=prior[:split])
    link = Link.fit(expected, targets, weight)
    held_out[:split] = _held_out_logits(rows, held_out[:split], expected, link)
    weights, offset = fit_weights(held_out, targets, weight, prior / prior.sum())

    scores = weighted_sum(
        [(way.final[0], share) for way, share in zip(kernels, weights, strict=False)]
    )
    shift = weights[:split].sum() * link.shift + offset
    parts: list[tuple[Any, float]] = [(scores.mapped(link.matrix, shift), 1.0)]
    for way, share in zip(ways[split:], weights[split:], strict=True):
        parts += [(model, float(share) / len(way.final)) for model in way.final if share]
    trees = [part for part in parts if isinstance(part[0], Trees)]
    smooth = weighted_sum([part for part in parts if isinstance(part[0], KernelScores)])

    records = [
        {
            "student": way.name,
            "uses_hidden": way.uses_hidden,
            "weight": float(share),
            "log_loss": log_loss(logits, targets, weight / weight.sum()),
        }
        for way, share, logits in zip(ways, weights / weights.sum(), held_out, strict=True)
    ]
    return Ensemble(smooth, [part[0] for part in trees], [part[1] for part in trees]), records


def _held_out_logits(rows: Rows, scores: Floats, expected: Floats, link: Link) -> Floats:
    """Logits about as good as those of new rows will be.

    With several classes the link has enough parameters to flatter the rows that it was fitted
    on, while links fitted on the other folds are too weak. Their mean calibrates well.
    """
    logits = link(scores)
    if rows.n_classes == 2:
        return logits
    targets, weight = rows.targets[rows.labelled], rows.weight[rows.labelled]
    for train in (each[rows.labelled] for each in rows.training_sets[:-1]):
        others = Link.fit(expected[train], targets[train], weight[train])
        logits[:, ~train] += others(scores[:, ~train])
    return logits / 2


def _held_out(rows: Rows, way: Way) -> Floats:
    """Each labelled row's scores from the model that did not train on its fold."""
    scores = np.empty(rows.targets.shape)
    for fold in range(rows.n_folds):
        chosen = rows.labelled & (rows.fold == fold)
        scores[chosen] = way.by_fold[fold](rows.X[chosen])
    return scores[rows.labelled]
