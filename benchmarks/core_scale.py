"""Time and extra memory of large fits, and how the time grows with ten times the rows."""

from functools import partial

import numpy as np
from core_speed import ALPHA, PEERS, make_problem
from measure import extra_bytes, seconds
from scipy import sparse

from lupi import LIRClassifier, RPRClassifier

MODELS = [
    *(
        LIRClassifier(loss=loss, alpha=ALPHA, hidden_alpha=ALPHA)
        for loss in ("hinge", "logistic", "squared")
    ),
    *(RPRClassifier(loss=loss, alpha=ALPHA) for loss in ("hinge", "logistic", "squared")),
]
PEER = PEERS["hinge"]


def dense_problem(n_rows):
    return make_problem(5 * n_rows, 100, 10)


def sparse_problem(n_rows, n_columns=1_000_000, per_row=50):
    rng = np.random.default_rng(0)
    columns = np.sort(rng.integers(0, n_columns, (n_rows, per_row), dtype=np.int32)).ravel()
    starts = per_row * np.arange(n_rows + 1, dtype=np.int32)
    X = sparse.csr_array((rng.standard_normal(len(columns)), columns, starts), (n_rows, n_columns))
    z = X @ rng.standard_normal(n_columns) / np.sqrt(per_row) + 0.3
    z += 0.5 * rng.standard_normal(n_rows)
    H = np.outer(z, rng.standard_normal(10)) + rng.standard_normal((n_rows, 10))
    return X, np.where(z > 0, 1, -1), H


def size_in_bytes(X):
    return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes


def report(model, small, large):
    def fit(X, y, H):
        return model.fit(X, y) if model is PEER else model.fit(X, y, hidden=H)

    fits = [partial(fit, *problem) for problem in (small, large)]
    tenth, whole = seconds(*fits, repeats=3)
    X, _, H = large
    # LinearSVC allocates in C, where it cannot be traced.
    memory = "" if model is PEER else f"{extra_bytes(fits[1]) / (size_in_bytes(X) + H.nbytes):.2f}"
    name = f"{type(model).__name__.removesuffix('Classifier')}, {model.loss}"
    size = f"{X.shape[0]:,} x {X.shape[1]:,}"
    print(f"| {size} | {name} | {whole:.1f} | {whole / tenth:.1f} | {memory} |", flush=True)


if __name__ == "__main__":
    print("| Size | Model | Seconds | Over a tenth of the rows | Extra memory over the input |")
    print("|---|---|--:|--:|--:|")
    for make in (dense_problem, sparse_problem):
        problems = make(20_000), make(200_000)
        for model in MODELS:
            report(model, *problems)
    report(PEER, *problems)
