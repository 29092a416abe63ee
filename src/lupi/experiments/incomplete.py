"""What the two experiments of Haffari et al. share: the models, the baselines and their tuning."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from lupi.boosting.base import BASELINES
from lupi.model_selection.parallel import run_tasks

Record = dict[str, Any]


class Examples(NamedTuple):
    X: Sequence[Any]
    y: Any
    hidden: Sequence[Any]


def run_seeds(
    run: Callable[[int], list[Record]], seeds: Sequence[int], n_jobs: int | None
) -> pd.DataFrame:
    results = run_tasks([partial(run, seed) for seed in seeds], n_jobs, None)
    pairs = zip(seeds, results, strict=True)
    return pd.DataFrame({"seed": seed, **record} for seed, result in pairs for record in result)


def compare_models(
    estimator: Any,
    train: Examples,
    held_out: Examples,
    test: Examples,
    *,
    alphas: Sequence[float],
    merit: Callable[[Any, Examples], float],
    score: Callable[[Any, Examples], float],
) -> list[Record]:
    """Test results of both models and their baselines, with and without hidden values.

    Each has the settings of highest `merit` on the held-out rows, which get hidden values just
    when the test rows do. `estimator` is the normalized model, and `alphas` descend.
    """
    arms = [
        (model, method, settings)
        for model, loss in (("normalized", estimator.loss), ("unnormalized", "exponential"))
        for method in ("method", *BASELINES)
        for settings in _candidates(loss, method, alphas)
    ]
    fits = estimator.capabilities().fit_grid(*train, [settings for _, _, settings in arms])
    best: dict[tuple[str, str, str], tuple[float, Any]] = {}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # See "converged".
        for (model, method, _), fitted in zip(arms, fits, strict=True):
            for given in ("no", "yes"):
                value, key = merit(fitted, _shown(held_out, given)), (model, method, given)
                if key not in best or value > best[key][0]:
                    best[key] = value, fitted
    return [
        {
            "model": model,
            "method": method,
            "hidden_at_test": given,
            "score": 100 * score(fitted, _shown(test, given)),
            **fitted._held_out_losses(*_shown(test, given)),
            "alpha": fitted.alpha,
            "observed_weight": fitted.observed_weight,
            "hidden_given_label": fitted.hidden_given_label,
            "solver": fitted.solver,
            "converged": fitted.n_iter_ < fitted.max_iter,
        }
        for (model, method, given), (_, fitted) in best.items()
    ]


def _candidates(loss: str, method: str, alphas: Sequence[float]) -> list[Record]:
    """Neighbours follow each other, because each fit starts from the one before."""
    convex = loss == "exponential"
    common = {"loss": loss, "baseline": None if method == "method" else method}
    path = [common | {"alpha": round(10 * alpha, 12) if convex else alpha} for alpha in alphas]
    if method != "method":
        return path
    # Tripling the weight of some rows weakens the penalty, so that path stops one step sooner.
    heavier = [settings | {"observed_weight": 3.0} for settings in path[-2::-1]]
    labelled = [settings | {"hidden_given_label": True} for settings in path] if convex else []
    return path + heavier + labelled


def _shown(rows: Examples, given: str) -> Examples:
    return rows if given == "yes" else rows._replace(hidden=[None] * len(rows.X))
