"""What choosing the rows to label gains over 100 random ones, in points of test AUC or R2.

    python benchmarks/selection.py FOLDER [--repeats 10]

FOLDER and the splits are as for gains.py. `lupi.select` chooses 40 rows and then three times 20, of
up to 1000. The default model then trains on all the rows, with their hidden columns.
"""

import warnings

import numpy as np
from gains import LABELS, MOST_TRAINING_ROWS, show, tables_and_repeats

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
