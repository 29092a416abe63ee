"""SVM+ against scikit-learn's SVMs on the visible columns alone, and memory on many rows.

python benchmarks/svm_plus.py [rank] [cache] [kernel] [linear]
"""

import resource
import sys
import time

import numpy as np
from measure import seconds
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from lupi import RankTransferClassifier, SVMPlusClassifier

RBF = {"kernel": "rbf", "gamma": 1 / 50, "hidden_kernel": "rbf", "hidden_gamma": 1 / 10}


def problem(n_rows, times_label=False):
    """The hidden columns tell how far a row is from the boundary, and its noise (or y times it)."""
    rng = np.random.default_rng(0)
    X, direction = rng.normal(size=(n_rows, 50)), rng.normal(size=50)
    score, noise = X @ direction / np.linalg.norm(direction), 0.5 * rng.normal(size=n_rows)
    y = np.sign(score + noise)
    telling = np.c_[np.abs(score), y * noise if times_label else noise] + 0.1 * rng.normal(
        size=(n_rows, 2)
    )
    H = np.c_[telling, rng.normal(size=(n_rows, 8))]
    return X, y, (H - H.mean(axis=0)) / H.std(axis=0)


def race(n_rows, peer, models, repeats, times_label=False):
    X, y, H = problem(n_rows, times_label)
    fits = [lambda model=model: model.fit(X, y, hidden=H) for model in models]
    theirs, *ours = seconds(lambda: peer.fit(X, y), *fits, repeats=repeats)
    print(f"{n_rows:,} rows, {times_label=}: {peer} {theirs:.2f} s")
    for model, taken in zip(models, ours, strict=True):
        assert model.n_iter_[0] < model.max_iter
        print(f"  SVM+ {model.loss:13} {taken:.2f} s, ratio {taken / theirs:.2f}")
    return H


def kernel():
    models = [SVMPlusClassifier(loss=loss, **RBF) for loss in ("hinge", "squared_hinge")]
    for times_label in False, True:
        race(4000, SVC(gamma=1 / 50), models, 5, times_label)


def linear():
    model = SVMPlusClassifier(slack_penalty=5)
    H = race(100_000, LinearSVC(loss="hinge"), [model], repeats=1)
    print(f"  the correcting function has deviation {np.std(H @ model.hidden_coef_[0]):.2f}")


def peak_memory(model, X, y, H):
    model.fit(X[:100], y[:100], hidden=H[:100])
    start = time.thread_time()
    with threadpool_limits(1):
        model.fit(X, y, hidden=H)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In kilobytes on Linux.
    print(
        f"{len(y):,} rows: {type(model).__name__} takes {time.thread_time() - start:.1f} s, "
        f"and the process has peaked at {peak / 1024:.0f} MB"
    )


def rank():
    X, y, H = problem(10_000)
    # Hidden columns that say nothing about y would leave few pairs to rank.
    peak_memory(RankTransferClassifier(), X, y, H + y[:, None] / 2)


def cache():
    """This part takes several minutes."""
    peak_memory(SVMPlusClassifier(**RBF), *problem(30_000))


if __name__ == "__main__":
    for part in rank, cache, kernel, linear:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
