"""The cost of the bag model as bags grow: time and memory for each patch should stay level.

python benchmarks/bags.py
"""

import warnings
from functools import partial

import numpy as np
from measure import extra_bytes, seconds

from lupi import BagBoostingClassifier

N_BAGS, N_COLUMNS, N_CLASSES, N_STEPS = 200, 32, 4, 10
SIZES = (32, 128, 512, 2048)


def make_bags(size):
    rng = np.random.default_rng(0)
    y = np.arange(N_BAGS) % N_CLASSES
    flags = rng.random((N_BAGS, size)) < 0.3
    looks = rng.normal(size=(N_CLASSES, N_COLUMNS)) / 4 + 0.5
    bags = rng.normal(size=(N_BAGS, size, N_COLUMNS)) + flags[:, :, None] * looks[y, None]
    return list(bags), y, [flag if i % 10 < 3 else None for i, flag in enumerate(flags)]


def main():
    warnings.simplefilter("ignore")  # every size gets the same few steps, short of convergence
    print("loss         patches a bag  steps  fit us/patch  predict us/patch  fit bytes/patch")
    for loss in ("joint", "exponential"):
        for size in SIZES:
            X, y, hidden = make_bags(size)
            model = BagBoostingClassifier(
                loss=loss, pooling="mean", alpha=0.01, max_iter=N_STEPS, tol=1e-12, random_state=0
            )
            fit = partial(model.fit, X, y, hidden=hidden)
            times = np.array(seconds(fit, partial(model.predict, X), repeats=3)) / (N_BAGS * size)
            print(
                f"{loss:12} {size:13} {model.n_iter_:6} {1e6 * times[0]:13.2f}"
                f" {1e6 * times[1]:17.2f} {extra_bytes(fit) / (N_BAGS * size):16.0f}"
            )


if __name__ == "__main__":
    main()
