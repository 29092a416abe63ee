"""What the default models gain when the unlabelled rows' hidden values are wrong.

    python benchmarks/misleading_rows.py FOLDER [--repeats 10]

FOLDER, the splits and the scores are those of gains.py. Only hidden columns of numbers are used. In
the unlabelled rows they are all 0, or mirrored about their mean, or in random order. Each figure is
a gain over the plain model on the same rows, beside the share of the fits that warned. The fits say
`labels="random"`, since spoilt values can look like chosen labels, and a default fit may then stop.
"""

import warnings

import numpy as np
import pandas as pd
from gains import MOST_TRAINING_ROWS, fit_auto, show, tables_and_repeats

from lupi import HiddenInformationWarning


def one_split(table, seed):
    rng = np.random.default_rng(seed)
    train, test = table.split(seed, rng)
    train, test = train[:MOST_TRAINING_ROWS], table[test]
    _, labelled = table.to_label(train, seed)
    rows = table.labelled_only_in(labelled)[train]
    hidden, unlabelled = rows.hidden.select_dtypes("number").astype(float), rows.y.isna()
    faults = {
        "zeros": 0.0,
        "mirrored": (2 * hidden.mean() - hidden[unlabelled]).to_numpy(),
        "out of order": rng.permutation(hidden[unlabelled].to_numpy()),
    }
    plain, found = test.points(fit_auto(rows, None, seed)), {}
    for name, values in faults.items():
        hidden.loc[unlabelled] = values
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            found[name] = test.points(fit_auto(rows, hidden, seed, labels="random")) - plain
        found[f"{name}, warned"] = any(each.category is HiddenInformationWarning for each in said)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, repeats = tables_and_repeats(__doc__, repeats=10)
    show(
        {
            name: pd.DataFrame([one_split(table, seed) for seed in range(repeats)]).mean()
            for name, table in tables.items()
            if len(table.hidden.select_dtypes("number").columns)
        }
    )
