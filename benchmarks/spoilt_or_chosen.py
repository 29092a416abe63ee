"""What the default models make of random labels, with hidden values that are sound or spoilt.

    python benchmarks/spoilt_or_chosen.py FOLDER [--repeats 30]

FOLDER and the splits are those of gains.py, with 100 labels. In a fifth of the splits, the
unlabelled rows' hidden numbers are also multiplied by 1.5, or moved by 0.8 SD to the side of a
higher target. The figures are the percentages of the splits that stop, and that pass for chosen.
"""

import warnings

import numpy as np
import pandas as pd
from chosen_labels import outcome
from gains import MOST_TRAINING_ROWS, show, tables_and_repeats

from lupi.auto.labels import examine_labels
from lupi.core.data import TrainingData

FAULTS = {
    "scaled": lambda column, y: 1.5 * column,
    "shifted": lambda column, y: column + 0.8 * column.std() * np.sign(column.corr(y)),
}


def one_split(table, seed):
    train = table.split(seed, np.random.default_rng(seed))[0][:MOST_TRAINING_ROWS]
    rows = table.labelled_only_in(list(table.to_label(train, seed))[-1])[train]
    task, y = "regression" if rows.numeric else "classification", outcome(table[train])[0]
    numbers = [
        name for name, cells in rows.hidden.select_dtypes("number").items() if cells.nunique() > 2
    ]
    versions, found = {"sound": rows.hidden}, {}
    for name, spoil in FAULTS.items() if seed % 5 == 0 else ():
        spoilt = (
            rows.hidden[numbers]
            .astype(float)
            .apply(lambda column, f=spoil: column.mask(rows.y.isna(), f(column, y)))
        )
        versions[name] = rows.hidden.assign(**spoilt)
    for name, hidden in versions.items():
        try:
            kind = examine_labels(
                TrainingData.of(rows.X, rows.y, hidden, rows.groups, task=task)
            ).kind
        except ValueError:
            kind = "stop"
        found |= {f"{name}: {each}": 100 * (kind == each) for each in ("stop", "chosen")}
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, repeats = tables_and_repeats(__doc__, repeats=30)
    show(
        {
            name: pd.DataFrame([one_split(table, seed) for seed in range(repeats)]).mean()
            for name, table in tables.items()
        }
    )
