"""How near `compare` comes to the gain on later rows, when the latest rows have no label yet.

    python benchmarks/late_labels.py FOLDER [--repeats 10] [--folds 5]

FOLDER is as for gains.py, with a "time" column in each about.json. Each repeat cuts a table's time
at random into three periods of about equal size. 300 rows of the first are labelled, and 1000 of
the second are not. The true gain is that of the default model of those rows, on the third period.

    as it is     the table
    misleading   the unlabelled rows have each other's hidden values, which should bring a loss
    drifting     rows are drawn so that the target rises with time

`bias` and `forward bias` are the gains of the folds and of the forward splits, less the true one.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from gains import Rows, argument_parser

from lupi import AutoClassifier, AutoRegressor, compare

CASES = "as it is", "misleading", "drifting"
SIZES = 300, 1000, 3000


def draw(table, time, case, rng):
    """The positions of the labelled, the unlabelled and the later rows."""
    age = time.rank(pct=True).to_numpy()
    period = np.searchsorted(np.array([1, 2]) / 3 + rng.uniform(-0.08, 0.08, 2), age)
    chance = np.ones(len(age))
    if case == "drifting":
        y = table.y.astype(float).to_numpy()
        chance = np.exp((y - y.mean()) / y.std() * (1.5 * np.minimum(age, 2 / 3) - 0.25))
    keys = rng.exponential(size=len(age)) / chance  # Sampling without replacement.
    drawn = np.argsort(keys)
    sizes = np.minimum(SIZES, np.bincount(period) // (2 if case == "drifting" else 1))
    return [drawn[period[drawn] == k][:size] for k, size in enumerate(sizes)]


def one_draw(table, time, case, folds, seed):
    rng = np.random.default_rng(seed)
    labelled, late, later = draw(table, time, case, rng)
    given = np.append(labelled, late)
    rows, new = table.labelled_only_in(labelled)[given], table[later]
    if case == "misleading":
        rows.hidden = table[np.append(labelled, rng.permutation(late))].hidden
    make = AutoRegressor if rows.numeric else AutoClassifier
    taught = make(labels="late").fit(rows.X, rows.y, hidden=rows.hidden, groups=rows.groups)
    plain = make(labels="late", use_hidden=False).fit(rows.X, rows.y, groups=rows.groups)
    truth = new.points(taught) - new.points(plain)
    result = compare(
        rows.X,
        rows.y,
        hidden=rows.hidden,
        groups=rows.groups,
        time=time[given].to_numpy(),
        task="regression" if rows.numeric else "classification",
        methods="auto",
        cv=folds,
        random_state=seed,
        progress=False,
    )
    low, high = 100 * np.array(result.interval)
    return {
        "true gain": truth,
        "bias": 100 * result.gain - truth,
        "forward bias": 100 * result.forward.gain - truth,
        "half width": (high - low) / 2,
        "covers": low <= truth <= high,
        "helps": result.verdict == "helps",
        "hurts": result.verdict == "hurts",
        "uses": result.advice == "use",
        "drifts": any("outcome drifts" in each for each in result.warnings),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--folds", type=int, default=5)
    args = parser.parse_args()
    for case in CASES:
        for about in sorted(args.folder.glob("*/about.json")):
            table = Rows.read(about.parent)
            time = table.X.pop(json.loads(about.read_text())["time"])
            draws = [one_draw(table, time, case, args.folds, s) for s in range(args.repeats)]
            found = pd.DataFrame(draws).astype(float).agg(["mean", "sem"]).round(2)
            print(f"{about.parent.name}, {case}\n{found.to_string()}", flush=True)
