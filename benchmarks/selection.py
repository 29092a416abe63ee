"""What choosing the rows to label gains over 100 random ones, in points of test AUC or R2.

    python benchmarks/selection.py FOLDER [--repeats 10]

FOLDER and the splits are as for gains.py. `lupi.select` chooses 40 rows and then three times 20, of
up to 1000. The default model then trains on all the rows, with their hidden columns.
"""

import warnings

import numpy as np
from gains import LABELS, MOST_TRAINING_ROWS, show, tables_and_repeats
from measure import seconds

import lupi

ROUNDS = (40, 20, 20, 20)


def points(train, labelled, test, labels, seed):
    rows = train.labelled_only_in(labelled)
    model = (lupi.AutoRegressor if rows.numeric else lupi.AutoClassifier)(
        labels=labels, random_state=seed
    )
    return test.points(model.fit(rows.X, rows.y, hidden=rows.hidden, groups=rows.groups))


def one_split(table, seed):
    train, test = table.split(seed, np.random.default_rng(seed))
    train, test = table[train[:MOST_TRAINING_ROWS]], table[test]
    task, chosen = "regression" if table.numeric else "classification", []
    for count in ROUNDS:
        y = train.labelled_only_in(chosen).y
        chosen += lupi.select(train.X, y, hidden=train.hidden, count=count, task=task).tolist()
    random = points(train, np.arange(LABELS), test, "random", seed)
    return random, points(train, chosen, test, "chosen", seed) - random


def show_time():
    rng = np.random.default_rng(0)
    for n_rows in (1000, 10_000, 100_000):
        X, hidden = rng.normal(size=(n_rows, 20)), rng.normal(size=(n_rows, 5))
        y = np.where(np.arange(n_rows) < LABELS, X[:, 0] + hidden[:, 0] > 0, np.nan)
        (own,) = seconds(lambda X=X, y=y, H=hidden: lupi.select(X, y, hidden=H), repeats=1)
        print(f"{n_rows:,} x 25, 20 rows: {own:.2f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, repeats = tables_and_repeats(__doc__, repeats=10)
    found = {name: [one_split(t, seed) for seed in range(repeats)] for name, t in tables.items()}
    show(
        {
            k: dict(zip(["random", "gain"], np.mean(v, axis=0), strict=True))
            for k, v in found.items()
        }
    )
    show_time()
