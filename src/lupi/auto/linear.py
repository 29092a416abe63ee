"""The linear student: logistic regression for classes, and ridge regression for numbers.

Past a few hundred rows the kernels are approximations. This model is exact in every column,
which matters when the truth is linear or the columns are many.
"""

import numpy as np

from lupi.auto.basis import KernelScores, variances
from lupi.auto.rows import FoldedRows, SoftTargets
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.glm import solve_glm

LINEAR_NAMES = {CLASSIFICATION: "logistic", REGRESSION: "linear"}
# For columns whose variances sum to 1. Squared error curves more than the log loss does.
_PENALTIES = {CLASSIFICATION: np.logspace(1, -3, 7), REGRESSION: np.logspace(2, -2, 7)}
# The least fall in the held-out loss, in nats, that is worth a smaller penalty.
_PROGRESS = 0.1
# Columns past this many are taken to be correlated with the others, in scaling the solver's steps.
_INDEPENDENT_COLUMNS = 100


def fit_linear(rows: FoldedRows, targets_by_fold: list[SoftTargets]) -> list[KernelScores]:
    """A model for the soft targets of each fold and, last, for those of all the rows.

    The penalty falls until the held-out loss stops falling with it.
    """
    likelihood, (*folds, whole) = rows.likelihood, targets_by_fold
    variance = variances(rows.X, rows.weight).sum() + 1e-12
    unit = np.sqrt(min(rows.X.shape[1], _INDEPENDENT_COLUMNS) / variance)

    def solve(soft: SoftTargets, penalty: float, start: KernelScores) -> KernelScores:
        train = rows.X[soft.train], soft.targets[soft.train], soft.weight[soft.train]
        first = start.linear, start.intercept
        return KernelScores(*solve_glm(*train, likelihood, penalty * variance, first, unit))

    constant = likelihood.constant(whole.targets[whole.train], whole.weight[whole.train])
    models = [KernelScores(np.zeros((rows.X.shape[1], len(constant))), constant)] * len(folds)
    penalties = _PENALTIES[rows.target.task]
    n_held_out = sum(soft.weight[soft.held_out].sum() for soft in folds)
    # A teacher's soft targets are no more precise than the labels that it had.
    progress = _PROGRESS * max(rows.count(whole.train) / rows.count(rows.labelled), 1)
    chosen, least = penalties[0], np.inf
    for penalty in penalties:
        tried = [solve(soft, penalty, start) for soft, start in zip(folds, models, strict=True)]
        loss = sum(
            likelihood.loss(model(rows.X[held_out]), targets[held_out], weight[held_out])
            for model, (_, held_out, targets, weight) in zip(tried, folds, strict=True)
        )
        nats = likelihood.in_nats(loss, n_held_out)
        if nats > least - progress:
            break
        models, chosen, least = tried, penalty, nats
    return [*models, solve(whole, chosen, models[0])]
