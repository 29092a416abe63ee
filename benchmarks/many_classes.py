"""What twenty classes cost: a tuned fit over one of two classes, and `compare` over Auto's part."""

from functools import partial

import numpy as np
from measure import seconds

from lupi import compare
from lupi.core.data import TrainingData
from lupi.model_selection.tuning import tune
from lupi.registry import make_estimator


def make_table(n_classes):
    """The class is the quantile of z, a noisy projection of x. The hidden columns blur z."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 10))
    z = X @ rng.standard_normal(10) / np.sqrt(10) + 0.5 * rng.standard_normal(200)
    H = z[:, None] + 0.5 * rng.standard_normal((200, 2))
    return X, z.argsort().argsort() * n_classes // 200, H


def report(work, ours, peer):
    print(f"| {work} | {ours:.2f} | {peer:.2f} | {ours / peer:.1f} |", flush=True)


if __name__ == "__main__":
    print("| Work | Seconds | The peer's | Ratio |")
    print("|---|--:|--:|--:|")
    tables = [TrainingData.of(*make_table(n_classes)) for n_classes in (20, 2)]
    for name in ("lir", "rpr"):
        fits = [lambda t=table, n=name: tune(make_estimator(n), t) for table in tables]
        report(f"A tuned `{name}`, over two classes", *seconds(*fits, repeats=3))
    X, y, H = make_table(20)
    run = partial(compare, X, y, hidden=H, n_jobs=1, progress=False)
    times = seconds(run, partial(run, methods=["auto"]), repeats=3)
    report('The default `compare`, over `methods=["auto"]`', *times)
