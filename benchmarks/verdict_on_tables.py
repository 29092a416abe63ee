"""How often the interval of `compare` holds the true gain on real tables.

    python benchmarks/verdict_on_tables.py FOLDER [--repeats 30]

FOLDER is as for gains.py. Tables with groups, or with fewer than 900 rows, are skipped. Each repeat
gives `compare` 150 labelled rows and up to 850 unlabelled ones. The true gain is that of the
default model, trained on those rows, on the half or more of the table that is left. Of several
classes, the commoner half stand against the rest. A second verdict has the hidden rows
in random order. `captured` is the true gain of following the advice, and `available` that of
advice which is always right.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from gains import MOST_TRAINING_ROWS, fit_auto, show, tables_and_repeats

from lupi import compare

LABELS, FEWEST_ROWS, FEWEST_OF_A_CLASS, CLEAR_GAIN = 150, 900, 12, 1.5


def in_two_classes(table):
    counts = table.y.value_counts()
    return replace(table, y=table.y.isin(counts.index[: len(counts) // 2]).astype(str))


def one_draw(table, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(table.y))
    given, new = np.split(order, [min(MOST_TRAINING_ROWS, len(order) // 2)])
    rows, new = table.labelled_only_in(given[:LABELS])[given], table[new]
    counts = rows.y.value_counts()
    if not table.numeric and (len(counts) < 2 or counts.min() < FEWEST_OF_A_CLASS):
        return {}
    truth = new.points(fit_auto(rows, rows.hidden, 0)) - new.points(fit_auto(rows, None, 0))
    options = {"task": "regression" if table.numeric else "classification", "random_state": seed}
    real, shuffled = (
        compare(rows.X, rows.y, hidden=hidden, methods="auto", n_jobs=-1, progress=False, **options)
        for hidden in (rows.hidden, table[rng.permutation(given)].hidden)
    )
    low, high = 100 * np.array(real.interval)
    return {
        "true gain": truth,
        "half width": (high - low) / 2,
        "covers": float(low <= truth <= high),
        "overclaims": float(low > truth),
        "finds": float(real.verdict == "helps") if truth > CLEAR_GAIN else np.nan,
        "uses": float(real.advice == "use"),
        "advice right": float((real.advice == "use") == (truth > 0)),
        "captured": truth * (real.advice == "use"),
        "available": max(truth, 0),
        "uses, shuffled": float(shuffled.advice == "use"),
        "helps, shuffled": float(shuffled.verdict == "helps"),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, repeats = tables_and_repeats(__doc__, repeats=30)
    found = {}
    for name, table in tables.items():
        if table.groups is None and len(table.y) >= FEWEST_ROWS:
            table = table if table.numeric else in_two_classes(table)
            draws = pd.DataFrame([one_draw(table, seed) for seed in range(repeats)])
            found[name] = {"draws": draws["covers"].count(), **draws.mean()}
    show(found)
