"""The default models against CatBoost, alone and distilled by hand: accuracy and CPU time.

    pip install catboost
    python benchmarks/against_catboost.py FOLDER [--repeats 1]

FOLDER, the splits and the scores are those of gains.py. There are three settings: 100 labelled
rows, those with up to 900 unlabelled rows, and every training row with its label.

By hand, a teacher on the visible and hidden columns predicts the labelled rows out of fold, and
the unlabelled ones. A student on the visible columns fits the mean of that and the label.
CatBoost has its default settings and its own treatment of categories. Only on tables of over 50
columns and 5 classes, where one fit would take minutes, it has 32 bins in place of 254.
"""

import time
import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from gains import MOST_TRAINING_ROWS, fit_auto, show, tables_and_repeats
from sklearn.model_selection import GroupKFold

SETTINGS = {"thread_count": 1, "verbose": False, "allow_writing_files": False}


class CatBoost:
    """Fits a matrix of soft targets: one column of numbers, or a probability for each class."""

    def __init__(self, X, targets, classes):
        self.classes_, self._text = classes, list(X.select_dtypes(exclude="number"))
        X, settings = self._readable(X), SETTINGS | {"cat_features": self._text}
        if X.shape[1] > 50 and targets.shape[1] > 5:
            settings["border_count"] = 32
        if classes is None:
            self._model = CatBoostRegressor(**settings).fit(X, targets[:, 0])
        else:  # A soft target is a weighted copy of the row for each class, unless it is unlikely.
            row, label = np.nonzero(targets > 0.01)
            self._model = CatBoostClassifier(**settings)
            self._model.fit(X.iloc[row], label, sample_weight=targets[row, label])

    def _readable(self, X):
        return X.assign(**{name: X[name].astype(object).fillna("").map(str) for name in self._text})

    def predict(self, X):
        return self._model.predict(self._readable(X))

    def predict_proba(self, X):
        """For numbers, the prediction as one column."""
        if self.classes_ is None:
            return self.predict(X)[:, None]
        proba = np.zeros((len(X), len(self.classes_)))
        proba[:, self._model.classes_] = self._model.predict_proba(self._readable(X))
        return proba


def labels_of(rows):
    """The labelled rows' positions, every row's targets, and the classes."""
    labelled = np.flatnonzero(rows.y.notna())
    if rows.numeric:
        return labelled, rows.y.to_numpy(copy=True)[:, None], None
    indicators = pd.get_dummies(rows.y, dtype=float)
    return labelled, indicators.to_numpy(copy=True), indicators.columns


def alone(rows):
    labelled, targets, classes = labels_of(rows)
    return CatBoost(rows.X.iloc[labelled], targets[labelled], classes)


def by_hand(rows):
    labelled, targets, classes = labels_of(rows)
    both, soft = rows.X.join(rows.hidden), np.zeros_like(targets)
    groups = labelled if rows.groups is None else rows.groups[labelled]
    folds = GroupKFold(3, shuffle=True, random_state=0)
    for train, held_out in folds.split(labelled, groups=groups):
        teacher = CatBoost(both.iloc[labelled[train]], targets[labelled[train]], classes)
        predicted, own = teacher.predict_proba(both), labelled[held_out]
        soft[rows.y.isna()] += predicted[rows.y.isna()] / folds.n_splits
        soft[own] = (predicted[own] + targets[own]) / 2
    return CatBoost(rows.X, soft, classes)


def one_split(table, seed):
    train, test = table.split(seed, np.random.default_rng(seed))
    _, labelled = table.to_label(train[:MOST_TRAINING_ROWS], seed)
    test = table[test]
    settings = {
        "100 labels": table[labelled],
        "unlabelled too": table.labelled_only_in(labelled)[train[:MOST_TRAINING_ROWS]],
        "all labels": table[train],
    }
    fits = {"alone": alone, "by hand": by_hand, "auto": lambda r: fit_auto(r, r.hidden, seed)}
    found = {}
    for setting, rows in settings.items():
        for name, fit in fits.items():
            start = time.process_time()
            model = fit(rows)
            found["seconds", setting, name] = time.process_time() - start
            found["points", setting, name] = test.points(model)
        for name in ("alone", "by hand"):
            lead = found["points", setting, "auto"] - found["points", setting, name]
            found["lead of auto", setting, name] = lead
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, repeats = tables_and_repeats(__doc__, repeats=1)
    results = {
        name: pd.DataFrame([pd.Series(one_split(table, seed)) for seed in range(repeats)]).mean()
        for name, table in tables.items()
    }
    for measure in ("points", "lead of auto", "seconds"):
        print(f"\n{measure}")
        show({name: result[measure] for name, result in results.items()})
