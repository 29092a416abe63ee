"""AutoClassifier against HistGradientBoostingClassifier: AUC on non-linear boundaries, and time.

    python benchmarks/auto.py [accuracy] [small] [large]

The columns are standard normal. The label is the sign of a margin plus logistic noise, and the one
hidden column is that margin plus a little noise of its own.
"""

import sys

import numpy as np
import pandas as pd
from measure import seconds
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from lupi import AutoClassifier

MARGINS = {
    "products and waves": lambda x: x[0] * x[1] + np.sin(2 * x[2]) + (x[3] > 0.5) * x[4],
    "chequers": lambda x: 2 * np.sign(x[0] * x[1]) * (abs(x[2]) < 1) + np.sin(5 * x[3]),
    "sphere": lambda x: (np.sum(x[:5] ** 2, axis=0) - 4.4) / 2,
}


def simulate(boundary, n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    margin = MARGINS[boundary](X.T)
    return X, margin + 0.7 * rng.logistic(size=n_rows) > 0, margin + 0.3 * rng.normal(size=n_rows)


def fits(X, y, hidden):
    return {
        "peer": lambda: HistGradientBoostingClassifier(random_state=0).fit(X, y),
        "auto, plain": lambda: AutoClassifier(use_hidden=False).fit(X, y),
        "auto": lambda: AutoClassifier().fit(X, y, hidden=hidden),
    }


def accuracy():
    """Test AUC in points, from 20,000 x 20."""
    table = {}
    for boundary in MARGINS:
        X, y, _ = simulate(boundary, 20_000, 20, seed=2)
        table[boundary] = {
            name: 100 * roc_auc_score(y, fit().predict_proba(X)[:, 1])
            for name, fit in fits(*simulate(boundary, 20_000, 20, seed=1)).items()
        }
    return pd.DataFrame(table).T.round(2)


def times(shapes, repeats):
    table = {}
    for n_rows, n_columns in shapes:
        calls = fits(*simulate("products and waves", n_rows, n_columns, seed=1))
        del calls["auto, plain"]
        measured = seconds(*calls.values(), repeats=repeats)
        table[f"{n_rows} x {n_columns}"] = dict(zip(calls, measured, strict=True))
    frame = pd.DataFrame(table).T
    return frame.assign(ratio=frame["auto"] / frame["peer"]).round(3)


def small():
    """CPU seconds for one fit."""
    return times([(100, 50), (3300, 50)], repeats=5)


def large():
    """CPU seconds for one fit."""
    return times([(100_000, 50)], repeats=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, small, large)}
    for name in sys.argv[1:] or parts:
        print(parts[name].__doc__, parts[name]().to_string(), sep="\n", end="\n\n", flush=True)
