"""Using a model: one row against LightGBM, an explanation, and the intervals of an evaluation.

    python benchmarks/serving.py [one_row] [explanation] [coverage] [classes]

The model is the default one, trees included, on 5,000 rows of 30 columns. Those that are not
categories are numbers. LightGBM has its defaults and one thread, and is given the same frame.
"""

import sys
import warnings
from functools import cache, partial

import numpy as np
import onnxruntime
import pandas as pd
from lightgbm import LGBMClassifier
from measure import seconds
from scipy.special import expit
from sklearn.base import BaseEstimator

import lupi

CALLS = 50


def simulate(n_rows, seed, n_categories=3, n_columns=30):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_columns, n_rows))
    X = pd.DataFrame({f"x{j}": cells for j, cells in enumerate(x)})
    for name in X.columns[n_columns - n_categories :]:
        X[name] = pd.cut(X[name], [-9, -0.5, 0, 0.5, 9], labels=list("abcd"))
    margin = x[0] * x[1] + np.sin(2 * x[2]) + (x[3] > 0.5) * x[4] + x[5] - (x[-1] > 0)
    return X, margin + 0.7 * rng.logistic(size=n_rows) > 0, margin + 0.3 * rng.normal(size=n_rows)


@cache
def default_model(n_categories, n_columns=30):
    X, y, hidden = simulate(5000, 0, n_categories, n_columns)
    return lupi.TableModel().fit(X.assign(y=y, hidden=hidden), target="y", hidden="hidden")


def one_row():
    """CPU microseconds for the probabilities of one row, and their ratio to LightGBM's."""
    return pd.concat({f"{n} categories": _one_row(n) for n in (3, 0)}, axis=1)


def _one_row(n_categories):
    model, (X, y, _) = default_model(n_categories), simulate(5000, 0, n_categories)
    peer = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(lupi.to_onnx(model).SerializeToString(), options)
    frame = simulate(1, 1, n_categories)[0]
    row = frame.to_dict("records")[0]
    feed = {n: np.array([[v]], object if isinstance(v, str) else float) for n, v in row.items()}
    calls = {
        "LGBMClassifier, frame": lambda: peer.predict_proba(frame),
        "AutoClassifier, frame": lambda: model.estimator_.predict_proba(frame),
        "TableModel, frame": lambda: model.predict_proba(frame),
        "TableModel, dict": lambda: model.predict_proba(row),
        "ONNX Runtime": lambda: session.run(None, feed),
    }
    loops = [lambda call=call: [call() for _ in range(CALLS)] for call in calls.values()]
    times = pd.Series(seconds(*loops, repeats=9), list(calls)) / CALLS * 1e6
    return pd.DataFrame({"time": times.round(), "ratio": times / times.iloc[0]}).round(2)


def explanation():
    """1,000 rows of 20 columns. The error is the standard deviation over 8 seeds, on 30 rows."""
    model, X = default_model(3, 20).estimator_, simulate(1000, seed=1, n_columns=20)[0]
    explaining, predicting = seconds(
        lambda: lupi.explain(model, X, progress=False),
        lambda: [model.predict_proba(X) for _ in range(10)],
        repeats=3,
    )
    runs = [lupi.explain(model, X[:30], background=X, random_state=n) for n in range(8)]
    found = np.array([run.contributions for run in runs])
    mean, error = found.mean(axis=0), found.std(axis=0, ddof=1)
    return pd.Series(
        {
            "CPU seconds": explaining,
            "times predicting": explaining / (predicting / 10),
            "relative error (root mean square)": np.linalg.norm(error) / np.linalg.norm(mean),
            "largest error": np.abs(found - mean).max(),
        }
    ).round(3)


class Given(BaseEstimator):
    """A model whose prediction is its one column, as a number or as log-odds."""

    def fit(self, X, y):
        self.fitted_ = True
        if y.dtype == bool:
            self.classes_ = np.array([False, True])
        return self

    def predict(self, X):
        return X[:, 0] > 0 if hasattr(self, "classes_") else X[:, 0]

    def predict_proba(self, X):
        return expit(X * [-1, 1])


def evaluated(rng, n_groups, size, limit):
    """The rows of a group share 64% of the variance of their signal and of their noise."""
    groups = np.repeat(np.arange(n_groups), size)
    signal, noise = 0.8 * rng.normal(size=(2, n_groups))[:, groups]
    signal, noise = [signal, noise] + 0.6 * rng.normal(size=(2, len(groups)))
    y = signal + noise if limit is None else signal + noise > limit
    X = (signal if limit is None else 1.7 * (signal - limit))[:, None]
    return pd.DataFrame(lupi.evaluate(Given().fit(X, y), X, y, groups=groups).scores).T


def coverage():
    """Of 400 simulated tables, the percent whose 95% interval holds the score of 200,000 rows."""
    rng, table = np.random.default_rng(0), {}
    for task, limit in ("40% positive", 0.36), ("10% positive", 1.81), ("numbers", None):
        truth = evaluated(rng, 200_000, 1, limit)["value"]
        for n_groups, size in (150, 1), (30, 5):
            runs = pd.concat(evaluated(rng, n_groups, size, limit) for _ in range(400)).dropna()
            held = truth[runs.index].between(runs["low"], runs["high"])
            table[task, f"{n_groups} x {size}"] = 100 * held.groupby(level=0, sort=False).mean()
    return pd.DataFrame(table).round()


def classes():
    """CPU seconds for 2 and 20 classes, and the ratio. Printing scores each class by itself."""
    rng, table = np.random.default_rng(0), {}
    X = pd.DataFrame(rng.normal(size=(6000, 20))).add_prefix("x")
    noisy = 2 * X.to_numpy() + rng.gumbel(size=X.shape)
    calls = {
        "predict": lupi.TableModel.predict_proba,
        "evaluate": lupi.evaluate,
        "evaluate and print": lambda model, rows: lupi.evaluate(model, rows).to_text(),
    }
    for method in "auto", "plain":
        tables = [X.assign(y=noisy[:, :count].argmax(axis=1)) for count in (2, 20)]
        models = [lupi.TableModel(method) for _ in tables]
        for model, rows in zip(models, tables, strict=True):
            model.fit(rows[:1000], target="y", task="classification")
        for n_rows in 1000, 5000:
            given = [(model, rows[-n_rows:]) for model, rows in zip(models, tables, strict=True)]
            for name, call in calls.items():
                few, many = seconds(*(partial(call, *each) for each in given))
                table[method, n_rows, name] = {"2": few, "20": many, "ratio": many / few}
    return pd.DataFrame(table).T.round(3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (one_row, explanation, coverage, classes)}
    for name in sys.argv[1:] or parts:
        print(parts[name].__doc__, parts[name]().to_string(), sep="\n", end="\n\n", flush=True)
