"""How often the 90% prediction intervals hold, overall and in each fifth of the predictions.

    python benchmarks/intervals.py [FOLDER] [--labels 900] [--repeats 3]

FOLDER has tables of numbers, as for gains.py. Without it, three skewed tables are simulated. The
model is AutoRegressor without hidden columns. `worst` is the coverage of the worst fifth, and
`width` is over that of conformal intervals of one width, from the same held-out errors.
"""

import argparse
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from gains import Rows, fit_auto
from scipy.special import expit

from lupi.predictors.conformal import Conformal
from lupi.solvers.arrays import weighted_quantiles


def simulated():
    rng = np.random.default_rng(100)
    X = pd.DataFrame(rng.normal(size=(7000, 4))).add_prefix("x")
    mean = X["x0"] + X["x1"] / 2
    targets = {
        "prices": rng.lognormal(3 + mean, 0.4),
        "counts": rng.poisson(np.exp(1 + 0.8 * mean)),
        "claims": rng.binomial(1, expit(mean)) * rng.gamma(2, np.exp(0.6 * mean)),
    }
    return {name: Rows(X, X, pd.Series(y, dtype=float), None) for name, y in targets.items()}


def one_split(table, labels, seed):
    train, test = table.split(seed, np.random.default_rng(seed))
    train, test = table[train[:labels]], table[test]
    with patch.object(Conformal, "fit", wraps=Conformal.fit) as seen:
        model = fit_auto(train, None, seed)
    truth, held_out, weight, count = seen.call_args.args[:4]
    share = (np.ceil(0.9 * (round(count) + 1)) - 1e-6) / round(count)
    margin = weighted_quantiles(np.abs(truth - held_out), share, weight)
    predicted, (low, high) = model.predict(test.X), model.predict_interval(test.X).T
    fifth = predicted.argsort().argsort() * 5 // len(predicted) + 1
    inside, of_one_width = test.y.between(low, high), (test.y - predicted).abs() <= margin
    return {
        "covered": inside.mean(),
        **inside.groupby(fifth).mean(),
        "top fifth, one width": of_one_width[fifth == 5].mean(),
        "width": np.mean(high - low) / (2 * margin),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--labels", type=int, default=900)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = simulated()
    if given.folder:
        tables = {each.name: Rows.read(each) for each in sorted(given.folder.iterdir())}
    found = pd.DataFrame(
        {
            name: pd.DataFrame(
                one_split(table, given.labels, 100 + n) for n in range(given.repeats)
            ).mean()
            for name, table in tables.items()
        }
    ).T
    found["worst"] = found[[1, 2, 3, 4, 5]].min(axis=1)
    found.loc["mean"] = found.mean()
    print(found.round(3).to_string())
