"""Add the missing files to saved_models/, which every later release must open.

    python -m tests.persistence.make_saved_models [--rewrite]

--rewrite replaces the files of the current format. Use it only before that format is released.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import lupi
from lupi import registry
from lupi.persistence.schema import FORMAT_VERSION
from tests.images import saved as images

FOLDER = Path(__file__).with_name("saved_models")
NEW_ROWS = 6


@cache
def synthetic(kind):
    """X, y and hidden. The stored predictions are for these rows, so they must never change."""
    random = np.random.RandomState(0)  # the one generator whose numbers NumPy keeps for ever
    size = 400 if kind == "long frame" else 48
    if kind == "wide":
        X = sparse.csr_array(random.poisson(0.05, (size, 450)).astype(float))
        return X, np.arange(size) % 2, np.arange(size) % 2 + random.normal(size=size)
    X = random.normal(size=(size, 4))
    hidden = X[:, :2] + 0.3 * random.normal(size=(size, 2))
    y = np.array(["low", "mid", "high"])[np.digitize(hidden[:, 0], [-0.4, 0.4])]
    missing = np.arange(size) % 4 == 1
    if kind == "numbers":
        return X, 10 * hidden[:, 0] + 50, np.where(missing[:, None], np.nan, hidden)
    if kind == "labels":
        return X, y, np.where(missing[:, None], np.nan, hidden > 0)
    if kind == "text":
        notes = [f"seen on day {i} and found {label}" for i, label in enumerate(y)]
        return pd.DataFrame({"note": notes}), y, hidden
    if kind == "bags":
        bags = [random.normal(row, 1, (3 + i % 3, 4)) for i, row in enumerate(X)]
        return bags, y, [None if m else bag[:, 0] > 0 for bag, m in zip(bags, missing, strict=True)]
    if kind == "sentences":
        people, places = ["Ada", "Bo", "Cy"], ["Oslo", "Lima", "Pune", "Graz"]
        sentences = [[people[i % 3], "saw", places[i % 4], "."] for i in range(size)]
        tags = [None if m else ["NOUN", "VERB", "NOUN", "."] for m in missing]
        return sentences, [["B-PER", "O", "B-LOC", "O"]] * size, tags
    hidden[missing] = np.nan
    if kind == "array":
        return X, y, hidden
    if kind == "sparse":
        return sparse.csr_array(X * (abs(X) > 0.3)), (y == "high").astype(int), hidden
    frame = pd.DataFrame(
        {
            "size": np.where(np.arange(size) % 9 == 2, np.nan, X[:, 0]),
            "colour": np.where(X[:, 1] > 0, "red", "blå"),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta((10 * X[:, 2]).round(), "D"),
        }
    )
    grade = np.where(missing, None, np.where(hidden[:, 1] > 0, "a", "b"))
    late = pd.DataFrame({"lab": hidden[:, 0], "grade": grade})
    if kind == "odd frame":
        frame["stay"], frame["blank"] = pd.to_timedelta((60 * abs(X[:, 3])).round(), "min"), np.nan
        frame["age"] = np.where(np.arange(size) % 5 == 0, -999, (50 + 9 * X[:, 1]).round())
        frame["load"] = [f"{value:.1f} kg" for value in np.r_[9000, 70 + 9 * X[1:, 0]]]
    if kind == "frame of numbers":
        return frame, 10 * X[:, 0] + X[:, 3], late
    return frame, (y == "high") if kind == "long frame" else y, late


# The name of the file: the data, the class and its parameters.
CASES = {
    "adaboost-plus": ("array", "AdaBoostPlusClassifier", {"n_estimators": 6}),
    "auto": ("frame", "AutoClassifier", {}),
    "auto-kinds": ("odd frame", "AutoClassifier", {}),
    "auto-regressor": ("frame of numbers", "AutoRegressor", {}),
    "auto-text": ("text", "AutoClassifier", {}),
    "auto-trees": ("long frame", "AutoClassifier", {}),
    "auto-wide": ("wide", "AutoClassifier", {}),
    "bags": ("bags", "BagBoostingClassifier", {}),
    "bags-grid": (
        "bags",
        "BagBoostingClassifier",
        {"hidden_structure": "grid", "grid_width": 2, "tol": 0.1},
    ),
    "bags-stumps": ("bags", "BagBoostingClassifier", {"learner": "stump", "max_iter": 4}),
    "boosting": ("array", "IncompleteBoostingClassifier", {"n_bins": 3}),
    "boosting-chain": (
        "array",
        "IncompleteBoostingClassifier",
        {
            "hidden_structure": "chain",
            "n_bins": 3,
            "loss": "joint",
            "learner": lupi.PlainRegressor(),
            "max_iter": 2,
        },
    ),
    "boosting-stacking": ("sparse", "IncompleteBoostingClassifier", {"baseline": "stacking"}),
    "boosting-trees": ("array", "IncompleteBoostingClassifier", {"learner": "tree", "max_iter": 4}),
    "distillation": ("array", "DistillationClassifier", {}),
    "distillation-nested": ("array", "DistillationClassifier", {"student": lupi.AutoClassifier()}),
    "distillation-regressor": ("numbers", "DistillationRegressor", {}),
    "lir": ("array", "LIRClassifier", {}),
    "lir-regressor": ("numbers", "LIRRegressor", {"kernel": "rbf"}),
    "lir-rpr": ("array", "LIRRPRClassifier", {"label_columns": [1], "multi_class": "ovr"}),
    "margin-transfer": ("array", "MarginTransferClassifier", {}),
    "multi-task": ("array", "MultiTaskClassifier", {}),
    "multi-view": ("array", "MultiViewClassifier", {"include_primary": True}),
    "plain": ("array", "PlainClassifier", {}),
    "plain-regressor": ("numbers", "PlainRegressor", {"loss": "huber"}),
    "plain-sparse-kernel": ("sparse", "PlainClassifier", {"kernel": "poly"}),
    "rank-transfer": ("array", "RankTransferClassifier", {}),
    "rpr": ("sparse", "RPRClassifier", {}),
    "rpr-regressor": ("numbers", "RPRRegressor", {"relationship_kernel": "rbf"}),
    "svm-2k": ("array", "SVM2KClassifier", {}),
    "svm-plus-kernel": ("array", "SVMPlusClassifier", {"kernel": "rbf", "hidden_kernel": "rbf"}),
    "table-auto": ("frame", "TableModel", {}),
    "table-boosting": ("frame", "TableModel", {"method": "incomplete-boosting"}),
    "table-cutoff": ("long frame", "TableModel", {"method": "plain", "sensitivity": 0.9}),
    "table-numbers": ("frame of numbers", "TableModel", {"method": "rpr"}),
    "table-adaboost": ("frame", "TableModel", {"method": "adaboost-plus"}),
    "table-lir": ("frame", "TableModel", {"method": lupi.LIRClassifier(kernel="rbf")}),
    "table-rpr": ("frame", "TableModel", {"method": "rpr"}),
    "tagger": ("sentences", "SequenceTagger", {}),
    "tagger-chain": ("sentences", "SequenceTagger", {"hidden_structure": "chain", "tag_window": 1}),
    "two-stage": ("array", "TwoStageClassifier", {}),
    "two-stage-labels": ("labels", "TwoStageClassifier", {"label_columns": "auto"}),
    "two-stage-beside": ("sparse", "TwoStageClassifier", {"include_primary": True}),
}
# A new method needs no line above.
CASES |= {
    f"{key}-{task}": (kind, name, {})
    for key, method in registry.METHODS.items()
    for task, kind, path in zip(("classes", "numbers"), ("array", "numbers"), method, strict=True)
    if path and (name := path.partition(":")[2]) not in {case[1] for case in CASES.values()}
}


def fit(case):
    kind, name, parameters = CASES[case]
    X, y, hidden = synthetic(kind)
    model = getattr(lupi, name)(**parameters)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if name == "TableModel":
        return model.fit(X.join(hidden).assign(y=y), target="y", hidden=list(hidden))
    return model.fit(X, y, hidden=hidden)


def predictions(case, model):
    """All that the model says about the first rows, by the name of the method."""
    kind, name, _ = CASES[case]
    X, _, hidden = (part[:NEW_ROWS] for part in synthetic(kind))
    methods = ("predict", "predict_proba", "decision_function", "predict_foreground")
    results = {method: getattr(model, method)(X) for method in methods if hasattr(model, method)}
    if kind == "frame of numbers":
        results["predict_interval"] = model.predict_interval(X, level=0.8)
    if "Boosting" in name:
        results["predict_proba with hidden"] = model.predict_proba(X, hidden=hidden)
    return {method: np.hstack(list(values)).tolist() for method, values in results.items()}


def main(rewrite):
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for case in CASES:
        path = folder / f"{case}.lupi"
        if rewrite or not path.exists():
            model = fit(case)
            lupi.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(predictions(case, model)) + "\n")
            print(f"{path.name}: {path.stat().st_size:,} bytes")
    if rewrite or not images.CURRENT.exists():
        images.write()


if __name__ == "__main__":
    main(rewrite="--rewrite" in sys.argv)
