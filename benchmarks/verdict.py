"""How often the interval of `compare` holds the true gain, in simulations where that is known.

    python benchmarks/verdict.py [--sets 200] [--jobs 2] [--method auto] [CASE ...]

A row's state is a linear function of 20 normal visible columns plus as much again that they do not
show. The label comes from the state plus noise. One of three hidden columns measures the state. The
true gain is that of the models trained on all the given rows, on 10,000 new ones. The default
method is distillation between ridge regressions, which is quick.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.base import BaseEstimator

from lupi import Capabilities, compare, registry
from lupi.assessment.arms import plain_arm
from lupi.assessment.runner import Arm, run_arms
from lupi.assessment.statistics import corrected_test
from lupi.auto.correction import needs_weights, told
from lupi.core.data import TrainingData
from lupi.model_selection.splits import make_splits, overlap

COLUMNS, NEW_ROWS = 20, 10_000


@dataclass(frozen=True)
class Case:
    """`shares` are those of the classes; a numeric target has none."""

    labelled: int = 150
    unlabelled: int = 850
    shares: tuple[float, ...] = (0.5, 0.5)
    scoring: str = "roc_auc"
    visible_signal: float = 1.0
    hidden_signal: float = 1.0
    group_size: int = 1
    drift: bool = False
    late: bool = False
    misleading: bool = False  # The unlabelled rows' hidden values are noise.
    skewed: bool = False
    cv: int | None = None
    choice: Callable | None = None  # A row's chance of a label, by its telling hidden column.

    @property
    def task(self):
        return "classification" if self.shares else "regression"


def mild(hidden):
    return expit(-1.94 + 0.8 * hidden / hidden.std())


def strong(hidden):
    return np.where(hidden > np.quantile(hidden, 0.8), 0.6, 0.0375)


USUAL, NUMBERS = Case(), Case(shares=(), scoring="r2")
CASES = {
    "unlabelled rows": USUAL,
    "no unlabelled rows": replace(USUAL, unlabelled=0),
    "useless hidden columns": replace(USUAL, hidden_signal=0),
    "useless visible columns": replace(USUAL, visible_signal=0),
    "rare positives": replace(USUAL, shares=(0.92, 0.08)),
    "four classes": replace(USUAL, shares=(0.4, 0.3, 0.2, 0.1)),
    "groups": replace(USUAL, group_size=6),
    "time": replace(USUAL, drift=True),
    "one round of folds": replace(USUAL, cv=5),
    "accuracy": replace(USUAL, scoring="accuracy"),
    "numbers": NUMBERS,
    "numbers, no unlabelled rows": replace(NUMBERS, unlabelled=0),
    "skewed numbers": replace(NUMBERS, skewed=True),
    "skewed numbers, MAE": replace(NUMBERS, skewed=True, scoring="mae"),
    "late": replace(USUAL, late=True),
    "late, misleading": replace(USUAL, late=True, misleading=True),
    "late, drifting signal": replace(USUAL, late=True, drift=True),
    "chosen": replace(USUAL, choice=mild, cv=5),
    "strongly chosen": replace(USUAL, choice=strong, cv=5),
    "numbers, strongly chosen": replace(NUMBERS, choice=strong, cv=5),
}


class RidgeDistillation(BaseEstimator):
    """A teacher on X and H labels every row for a student on X. Without H, the student alone."""

    def __init__(self, classify=True):
        self.classify = classify

    def capabilities(self):
        return Capabilities(hidden=True, unlabelled=True, groups=False)

    def fit(self, X, y, hidden=None, sample_weight=None):
        known = ~pd.isna(y)
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        targets = np.array(y[known].tolist())
        if self.classify:
            self.classes_ = np.unique(targets)
            targets = 1.0 * (targets[:, None] == self.classes_)
        if hidden is None:
            self.student_ = ridge(X[known], targets, 60, weight[known])
        else:
            both = np.hstack([0.4 * X, hidden])
            teacher = ridge(both[known], targets, 20, weight[known])
            self.student_ = ridge(X, teacher(both), 60, np.ones(len(X)))
        return self

    def decision_function(self, X):
        scores = self.student_(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X):
        scores = self.student_(X)
        return self.classes_[scores.argmax(axis=1)] if self.classify else scores


def ridge(X, targets, penalty, weight):
    centre, mean = weight @ X / weight.sum(), weight @ targets / weight.sum()
    centred = X - centre
    gram = weight * centred.T @ centred + penalty * np.eye(X.shape[1])
    weights = np.linalg.solve(gram, weight * centred.T @ (targets - mean))
    return lambda new: (new - centre) @ weights + mean


def simulate(case, rng):
    """X, y, H and groups: first of the given rows, and then of the new ones."""
    given = case.labelled + case.unlabelled
    rows = given + NEW_ROWS
    groups = np.arange(rows) // case.group_size

    def normal(*shape):
        """Half of the variance is shared within a group."""
        return (rng.normal(size=(rows, *shape)) + rng.normal(size=(rows, *shape))[groups]) / 2**0.5

    X = normal(COLUMNS)
    # In time, the signal turns by 45 degrees from one half of the columns to the other.
    angle = np.pi / 4 * (np.minimum(np.arange(rows) / given, 1) if case.drift else 1)
    halves = X.reshape(rows, 2, -1).sum(axis=2) / (COLUMNS / 2) ** 0.5
    shown = np.cos(angle) * halves[:, 0] + np.sin(angle) * halves[:, 1]
    state = case.visible_signal * shown + normal()
    H = normal(3)
    H[:, 0] = case.hidden_signal * state + (0.3 if case.hidden_signal else 1) * H[:, 0]
    y = state + 0.5 * normal()
    if case.shares:
        y = np.searchsorted(np.quantile(y, np.cumsum(case.shares)[:-1]), y).astype(float)
    elif case.skewed:
        y = np.exp(y / 2)
    chosen = rng.permutation(given // case.group_size)[: case.labelled // case.group_size]
    if case.late:
        chosen = np.arange(case.labelled)
    if case.misleading:
        H[case.labelled :] = rng.permutation(H[case.labelled :])
    if case.choice:
        chosen = np.flatnonzero(rng.random(rows) < case.choice(H[:, 0]))
    y[(np.arange(rows) < given) & ~np.isin(groups, chosen)] = np.nan
    if any(np.sum(y[:given] == code) < 2 for code in range(len(case.shares))):
        return simulate(case, rng)  # `compare` would refuse it.
    return X, y, H, groups


def one_set(name, method, seed):
    warnings.simplefilter("ignore")
    case = CASES[name]
    X, y, H, groups = simulate(case, np.random.default_rng(seed))
    given, new = np.split(np.arange(len(y)), [len(y) - NEW_ROWS])
    estimator = RidgeDistillation(bool(case.shares))
    if method:
        estimator = registry.make_estimator(method, case.task)

    everything = TrainingData.of(X, y, H, task=case.task)
    arms = {"method": Arm(estimator), "plain": plain_arm(estimator)}
    labels = "chosen" if case.choice else "late" if case.late else "random"
    weighted = needs_weights(estimator, labels)
    arms = {
        name: replace(arm, estimator=told(arm.estimator, labels), reweighted=weighted)
        for name, arm in arms.items()
    }
    true = run_arms(everything, arms, [(given, new)], scoring=case.scoring).scores.iloc[0]

    X, y, H = X[given], y[given], H[given]
    columns = {"groups": groups[given] if case.group_size > 1 else None, "task": case.task}
    columns["time"] = given if case.drift or case.late else None
    options = {"methods": {"it": estimator}, "scoring": case.scoring, "cv": case.cv}
    options["labels"] = labels
    result = compare(X, y, hidden=H, random_state=seed, progress=False, **columns, **options)

    data = TrainingData.of(X, y, H, **columns | ({"time": None} if result.forward else {}))
    differences = result.scores["it"] - result.scores["it (plain)"]
    by_splits = corrected_test(differences, overlap(data, make_splits(data, case.cv, seed)))
    return {
        "case": name,
        "test": result.test,
        "truth": true["method"] - true["plain"],
        **dict(zip(("low", "high"), result.interval, strict=True)),
        "t_low": by_splits.low,
        "t_high": by_splits.high,
    }


def summary(sets):
    """Gains and half widths are in hundredths. "t" is the corrected t-test on the same fits."""
    tests = sets["test"].value_counts(normalize=True)
    figures = {"test": f"{tests.index[0]} {tests.iloc[0]:.0%}", "truth": 100 * sets["truth"].mean()}
    for prefix in "", "t_":
        low, high = sets[f"{prefix}low"], sets[f"{prefix}high"]
        figures |= {
            f"{prefix}width": 50 * (high - low).mean(),
            f"{prefix}covers": sets["truth"].between(low, high).mean(),
            f"{prefix}overclaims": (low > sets["truth"]).mean(),
            f"{prefix}helps": (low > 0).mean(),
            f"{prefix}hurts": (high < 0).mean(),
        }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of: {'; '.join(CASES)}")
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--method", help="a method's name, such as auto")
    args = parser.parse_args()
    found = {}
    for name in args.cases or CASES:
        tasks = (delayed(one_set)(name, args.method, seed) for seed in range(args.sets))
        found[name] = summary(pd.DataFrame(Parallel(args.jobs)(tasks)))
    print(pd.DataFrame.from_dict(found, orient="index").round(3).to_string())
