"""Auto's fit on tables of awkward shapes, over a peer's, in CPU seconds on one thread.

python benchmarks/auto_extremes.py [categories] [classes] [embedding]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from measure import extra_bytes, seconds
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV

from lupi import AutoClassifier


def fit(X, y, hidden):
    return AutoClassifier().fit(X, y, hidden=hidden)


def of_categories(n_rows):
    """20 columns of 100 categories. Each category adds to a signal, which is hidden with noise."""
    rng = np.random.default_rng(0)
    codes = rng.integers(100, size=(n_rows, 20))
    effects = rng.normal(size=(20, 100)) / np.arange(1, 21)[:, None]
    signal = effects[np.arange(20), codes].sum(axis=1)
    X = pd.DataFrame(codes).map("level {}".format).add_prefix("column ").astype("category")
    y = signal + 0.5 * rng.logistic(size=n_rows) > 0
    return X, y, signal + 0.3 * rng.normal(size=n_rows)


def of_clusters(n_rows, n_columns, n_classes):
    """Classes are clusters in 10 dimensions. All the columns are noisy projections of those."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    latent = rng.normal(size=(n_classes, 10))[y] + rng.normal(size=(n_rows, 10))
    X = latent @ rng.normal(size=(10, n_columns)) / 3 + rng.normal(size=(n_rows, n_columns))
    return X, y, latent + 0.3 * rng.normal(size=latent.shape)


def first_labels(X, y, hidden, count):
    return X, np.where(np.arange(len(y)) < count, y, np.nan), hidden


def report(work, ours, peer):
    print(f"| {work} | {ours:.2f} | {peer:.2f} | {ours / peer:.1f} |", flush=True)


def categories():
    X, y, hidden = of_categories(20_300)
    peer = HistGradientBoostingClassifier(early_stopping=False, categorical_features="from_dtype")
    ours = partial(fit, *first_labels(X, y, hidden, 300))
    report("Categories, over boosting", *seconds(ours, partial(peer.fit, X, y), repeats=1))
    peak = extra_bytes(partial(fit, *first_labels(*of_categories(30_000), 300)))
    print(f"| Megabytes at 30,000 such rows | {peak / 1e6:.0f} | | |", flush=True)


def classes():
    fits = [partial(fit, *of_clusters(2000, 20, count)) for count in (200, 2)]
    report("200 classes, over 2", *seconds(*fits, repeats=1))


def embedding():
    X, y, hidden = of_clusters(1000, 384, 8)
    peer = partial(LogisticRegressionCV().fit, X, y)
    for count in (100, 1000):
        ours = partial(fit, *first_labels(X, y, hidden, count))
        work = f"An embedding with {count} labels, over a tuned logistic regression"
        report(work, *seconds(ours, peer, repeats=1))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (categories, classes, embedding)}
    print("| Work | Seconds | The peer's | Ratio |\n|---|--:|--:|--:|")
    for name in sys.argv[1:] or parts:
        parts[name]()
