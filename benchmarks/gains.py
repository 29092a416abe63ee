"""What hidden columns buy the default models on real tables, in points of test AUC or R2.

    python benchmarks/gains.py FOLDER [--repeats 10]

FOLDER has a folder for each table, with a CSV file and an about.json that describes it:

    {"file": "table.csv", "target": "grade", "hidden": ["G1", "G2"], "group": null,
     "task": "regression"}

Without "task", the target is classes. Each repeat tests on 30% of the groups (or rows), and trains
on up to 1000 of the other rows, of which 100 have a label. Every column after `plain` is a gain:

    linear        tuned logistic or ridge regression on the labelled rows' visible columns
    hidden        the labelled rows with their hidden columns
    unlabelled    all the rows with their hidden columns, over the better of the two plain models
                  (on the labelled rows, and on all the rows)
    shuffled      either, with the hidden rows in random order
    twice         the plain model with twice the labels

`alarms` is the share of the `unlabelled` fits that warn of the hidden values. For numbers,
`covered` is the share of test rows inside their 90% intervals.
"""

import argparse
import json
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lupi import AutoClassifier, AutoRegressor, HiddenInformationWarning

LABELS, MOST_TRAINING_ROWS, MOST_TEST_ROWS, TEST_SHARE = 100, 1000, 2000, 0.3


@dataclass
class Rows:
    X: pd.DataFrame
    hidden: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None

    @classmethod
    def read(cls, folder):
        about = json.loads((folder / "about.json").read_text())
        X = pd.read_csv(folder / about["file"])
        y = X.pop(about["target"])
        y = y.astype(float) if about.get("task") == "regression" else y.astype(str).astype(object)
        groups = X.pop(about["group"]) if about.get("group") else None
        return cls(X.drop(columns=about["hidden"]), X[about["hidden"]], y, groups)

    @property
    def numeric(self):
        return self.y.dtype == float

    def __getitem__(self, rows):
        parts = vars(self).values()
        return Rows(*(p if p is None else p.iloc[rows].reset_index(drop=True) for p in parts))

    def labelled_only_in(self, rows):
        return replace(self, y=self.y.where(self.y.index.isin(rows)))

    def split(self, seed, rng):
        """The positions of the training and of the test rows, in random order."""
        units = self.y.index if self.groups is None else self.groups
        splitter = GroupShuffleSplit(1, test_size=TEST_SHARE, random_state=seed)
        train, test = map(rng.permutation, next(splitter.split(self.X, groups=units)))
        return train, test[:MOST_TEST_ROWS]

    def to_label(self, rows, seed):
        """Twice LABELS of the rows, and LABELS of those. Classes keep their shares."""
        for count in (2 * LABELS, LABELS):
            if self.numeric:
                rows = rows[:count]
            elif len(rows) >= count + self.y.nunique():
                classes = self.y[rows]
                rows, _ = train_test_split(
                    rows, train_size=count, stratify=classes, random_state=seed
                )
            yield rows

    def points(self, model):
        """R2, or the mean AUC of each class against the rest."""
        if self.numeric:
            return 100 * r2_score(self.y, model.predict(self.X))
        columns = zip(model.classes_, model.predict_proba(self.X).T, strict=True)
        areas = [roc_auc_score(self.y == c, p) for c, p in columns if (self.y == c).any()]
        return 100 * np.mean(areas)


def fit_auto(rows, hidden, seed, **options):
    make = AutoRegressor if rows.numeric else AutoClassifier
    model = make(use_hidden=hidden is not None, random_state=seed, **options)
    return model.fit(rows.X, rows.y, hidden=hidden, groups=rows.groups)


def fit_linear(rows):
    numeric = rows.X.select_dtypes("number").columns
    columns = ColumnTransformer(
        [("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric)],
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    grid = {"C": np.logspace(-3, 1, 9)}
    logistic = GridSearchCV(LogisticRegression(max_iter=500), grid, scoring="neg_log_loss")
    model = RidgeCV(np.logspace(-1, 4, 16)) if rows.numeric else logistic
    return make_pipeline(columns, model).fit(rows.X, rows.y)


def one_split(table, seed):
    rng = np.random.default_rng(seed)
    train, test = table.split(seed, rng)
    train, test = train[:MOST_TRAINING_ROWS], table[test]
    twice, labelled = table.to_label(train, seed)
    few, many = table[labelled], table.labelled_only_in(labelled)[train]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        full = fit_auto(many, many.hidden, seed)
    models = {
        "plain": fit_auto(few, None, seed),
        "linear": fit_linear(few),
        "hidden": fit_auto(few, few.hidden, seed),
        "hidden, shuffled": fit_auto(few, table[rng.permutation(labelled)].hidden, seed),
        "plain on all": fit_auto(many, None, seed),
        "unlabelled": full,
        "unlabelled, shuffled": fit_auto(many, table[rng.permutation(train)].hidden, seed),
        "twice": fit_auto(table[twice], None, seed),
    }
    found = {name: test.points(model) for name, model in models.items()}
    found["alarms"] = any(each.category is HiddenInformationWarning for each in said)
    if table.numeric:
        found["covered"] = test.y.between(*full.predict_interval(test.X, 0.9).T).mean()
    return found


def gains(table, repeats):
    mean = pd.DataFrame([one_split(table, seed) for seed in range(repeats)]).mean()
    mean[["unlabelled", "unlabelled, shuffled"]] -= max(mean["plain"], mean["plain on all"])
    mean[["linear", "hidden", "hidden, shuffled", "twice"]] -= mean["plain"]
    return mean.drop("plain on all")


def argument_parser(description):
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def tables_and_repeats(description, repeats):
    """The tables of the folder on the command line, by name, and the number of repeats."""
    parser = argument_parser(description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=repeats)
    arguments = parser.parse_args()
    folders = sorted(about.parent for about in arguments.folder.glob("*/about.json"))
    if not folders:
        parser.error(f"No folder in {arguments.folder} has an about.json.")
    return {folder.name: Rows.read(folder) for folder in folders}, arguments.repeats


def show(rows):
    """A row for each table, then their mean and its standard error across the tables."""
    frame = pd.DataFrame(rows).T
    ends = pd.DataFrame({"mean": frame.mean(), "standard error": frame.sem()}).T
    print(pd.concat([frame, ends]).round(2).to_string(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables, repeats = tables_and_repeats(__doc__, repeats=10)
    show({name: gains(table, repeats) for name, table in tables.items()})
