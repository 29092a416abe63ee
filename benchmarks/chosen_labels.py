"""The bias of the default models when the rows to label were chosen, and how often they stop.

    python benchmarks/chosen_labels.py FOLDER [--repeats 10]

FOLDER, the splits and the scores are those of gains.py. About 15% of up to 1000 training rows get a
label. The signal r is the rank, from 0 to 1, of a ridge fit of the target on the hidden columns;
with more than two classes, the target is the commonest class against the rest.

    mild      the logit of a row's chance of a label rises by 0.8 with each SD of r's normal score
    strong    the chance is 0.6 in the top fifth of r, and 0.0375 elsewhere

`bias` is the mean prediction less the mean target over all the training rows, in points of risk or
hundredths of an SD. `uncorrected` is that with labels="random", and `gain` the points of test AUC
or R2 over it. A fit that `stops` is repeated with labels="chosen". For numbers, `covered` is the
share of test rows inside their 90% intervals.
"""

import warnings

import numpy as np
import pandas as pd
from gains import MOST_TRAINING_ROWS, show, tables_and_repeats
from scipy.special import expit, ndtri
from scipy.stats import rankdata
from sklearn.linear_model import Ridge

from lupi import AutoClassifier, AutoRegressor

DESIGNS = {
    "mild": lambda r: expit(-1.94 + 0.8 * ndtri(r)),
    "strong": lambda r: np.where(r > 0.8, 0.6, 0.0375),
}


def outcome(rows):
    """The target as a number, and the class that it stands for."""
    if rows.numeric:
        return rows.y, None
    counts = rows.y.value_counts()
    label = counts.index[1 if len(counts) == 2 else 0]
    return (rows.y == label).astype(float), label


def signal(rows, rng):
    hidden = pd.get_dummies(rows.hidden).astype(float)
    hidden = ((hidden - hidden.mean()) / hidden.std()).fillna(0).clip(-4, 4)
    fitted = Ridge(100).fit(hidden, outcome(rows)[0]).predict(hidden)
    return rankdata(fitted + 1e-9 * rng.normal(size=len(fitted))) / (len(fitted) + 1)


def one_split(table, design, seed):
    rng = np.random.default_rng(seed)
    train, test = table.split(seed, rng)
    whole, test = table[train[:MOST_TRAINING_ROWS]], table[test]
    chance = design(signal(whole, rng))
    rows = whole.labelled_only_in(np.flatnonzero(rng.random(len(chance)) < chance))
    y, label = outcome(whole)

    def fit(labels):
        make = AutoRegressor if rows.numeric else AutoClassifier
        model = make(labels=labels, random_state=seed)
        return model.fit(rows.X, rows.y, hidden=rows.hidden, groups=rows.groups)

    def bias(model):
        if rows.numeric:
            return 100 * (model.predict(rows.X).mean() - y.mean()) / y.std()
        return 100 * (model.predict_proba(rows.X)[:, model.classes_ == label].mean() - y.mean())

    try:
        model, stops = fit("auto"), False
    except ValueError:
        model, stops = fit("chosen"), True
    naive = fit("random")
    found = {"uncorrected": bias(naive), "bias": bias(model), "stops": stops}
    found["noticed"] = model.labelling_ == "chosen"
    found["gain"] = test.points(model) - test.points(naive)
    if rows.numeric:
        found["covered"] = test.y.between(*model.predict_interval(test.X, 0.9).T).mean()
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, repeats = tables_and_repeats(__doc__, repeats=10)
    for name, design in DESIGNS.items():
        print(name)
        show(
            {
                name: pd.DataFrame([one_split(table, design, s) for s in range(repeats)]).mean()
                for name, table in tables.items()
            }
        )
