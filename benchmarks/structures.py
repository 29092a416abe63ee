"""Tied hidden values and confidence-rated learners, beside what they would replace.

python benchmarks/structures.py length
python benchmarks/structures.py entities FOLDER [--seeds N]   a corpus with coarse tags in column 3
python benchmarks/structures.py objects FILE.npz [--seeds N]  bags, as `lupi reproduce` reads them
python benchmarks/structures.py learners FOLDER [--seeds N]   a folder and about.json for each table
"""

import argparse
import json
import re
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import seconds
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupShuffleSplit
from sklearn.tree import DecisionTreeRegressor

from lupi import BagBoostingClassifier, IncompleteBoostingClassifier, SequenceTagger
from lupi.core.encoding import fit_encoder
from lupi.experiments.datasets.bags import read_bags
from lupi.experiments.datasets.conll import read_conll
from lupi.experiments.objects import split_images

N_TAGGED, N_UNTAGGED = 5000, 6000
TRAINING_ROWS, TEST_ROWS, MOST_HIDDEN = 200, 1000, 4
# The baselines and penalties to try. The chain is slow, so it takes the independent model's choice.
TAGGERS = {"independent": ([None, "stacking"], [0.3, 0.1]), "chain": ([None], [0.3])}
LEARNERS = {
    "stump": "stump",
    "tree": "tree",
    "regression tree": DecisionTreeRegressor(max_depth=3, min_weight_fraction_leaf=0.02),
    "ridge": Ridge(100.0),
}


def length():
    """Time for each patch of 100 chains: q0 and five steps, and prediction."""
    rng, y = np.random.default_rng(0), np.arange(100) % 3
    for size in (16, 64, 256):
        flags = np.cumsum(rng.random((100, size)) < 0.2, axis=1) % 2
        bags = rng.normal(size=(100, size, 4)) + flags[..., None] * np.eye(4)[y, None]
        hidden = [flag if i % 2 else None for i, flag in enumerate(flags)]
        model = BagBoostingClassifier(hidden_structure="chain", pooling="mean", alpha=0.01)
        fit = partial(model.set_params(max_iter=5, tol=1e-3).fit, bags, y, hidden=hidden)
        times = 1e6 * np.array(seconds(fit, partial(model.predict, bags), repeats=1)) / flags.size
        yield {"length": size, "fit us/part": times[0], "predict us/part": times[1]}


def tuned(model, train, settings, merit):
    """For each baseline in `settings`, the fit of highest merit and the CPU time of its first."""
    best, start = {}, time.process_time()
    for fitted in model.capabilities().fit_grid(*train, settings):
        taken, value = time.process_time() - start, merit(fitted)
        old = best.setdefault(fitted.baseline, (value, fitted, taken))
        if value > old[0]:
            best[fitted.baseline] = value, fitted, old[2]
        start = time.process_time()
    return [(baseline or "method", fitted, taken) for baseline, (_, fitted, taken) in best.items()]


def entities(folder, seed):
    with tempfile.TemporaryDirectory() as copy:
        for path in folder.glob("*.conll"):  # The reader takes the tags from column 2.
            text = re.sub(r"(?m)^(\S+) (\S+) (\S+) ", r"\1 \3 \2 ", path.read_text("utf-8"))
            Path(copy, path.name).write_text(text, "utf-8")
        corpus = read_conll(copy)
    pool, dev, test = ([one for document in part for one in document] for part in corpus)
    rng = np.random.default_rng(seed)
    X, tags, y = zip(
        *(pool[i] for i in rng.permutation(len(pool))[: N_TAGGED + N_UNTAGGED]), strict=True
    )
    train = X, y, [*tags[:N_TAGGED], *[None] * (len(X) - N_TAGGED)]
    (dev_X, _, dev_y), (X, tags, y) = zip(*dev, strict=True), zip(*test, strict=True)
    half = [[tag if rng.random() < 0.5 else None for tag in each] for each in tags]
    for structure, (baselines, alphas) in TAGGERS.items():
        model = SequenceTagger(loss="joint", tag_window=1, hidden_structure=structure, tol=1e-2)
        model.set_params(hidden_alpha=0.3, random_state=seed)
        settings = [{"baseline": b, "alpha": alpha} for b in baselines for alpha in alphas]
        for name, fitted, taken in tuned(model, train, settings, lambda m: m.score(dev_X, dev_y)):
            given = {"no tags": None, "half": half, "all": tags}
            scores = {key: 100 * fitted.evaluate(X, y, h)["f1"] for key, h in given.items()}
            yield {"model": f"{structure}, {name}", **scores, "alpha": fitted.alpha, "s": taken}


def objects(path, seed):
    bags = read_bags(path, None)
    train, held_out, test = split_images(bags.patches, bags.y, bags.foreground, seed)
    flags = np.array(test.hidden, dtype=float)
    half = np.where(np.random.default_rng(seed).random(flags.shape) < 0.5, flags, np.nan)

    def merit(model):
        return -log_loss(held_out.y, model.predict_proba(held_out.X))

    for structure in ("independent", "tree"):
        model = BagBoostingClassifier(hidden_structure=structure, pooling="mean", tol=1e-3)
        alphas = (1e-3, 3e-4, 1e-4, 3e-5)
        settings = [{"baseline": b, "alpha": alpha} for b in (None, "stacking") for alpha in alphas]
        for name, fitted, _ in tuned(model, train, settings, merit):
            result = {"model": f"{structure}, {name}", "alpha": 1e4 * fitted.alpha}
            for key, hidden in {"no flags": None, "half": half, "all": flags}.items():
                proba = fitted.predict_proba(test.X, hidden)
                result[f"accuracy, {key}"] = 100 * np.mean(
                    fitted.classes_[proba.argmax(1)] == test.y
                )
                result[f"log-loss, {key}"] = log_loss(test.y, proba)
                if hidden is not flags:
                    unknown = np.isnan(half) | (hidden is None)
                    found = np.array(fitted.predict_foreground(test.X, hidden))
                    result[f"flags, {key}"] = log_loss(flags[unknown], found[unknown])
            yield result


def learners(folder, seed):
    """AUC with the first few hidden columns on half of the training rows, and on no test row."""
    for path in sorted(folder.glob("*/about.json")):
        about = json.loads(path.read_text())
        table = pd.read_csv(path.with_name(about["file"]))
        y = table.pop(about["target"]).astype(str).to_numpy()
        groups = table.pop(about["group"]) if about["group"] else np.arange(len(y))
        splits = GroupShuffleSplit(1, test_size=0.35, random_state=seed).split(y, groups=groups)
        train, test = map(np.random.default_rng(seed).permutation, next(splits))
        train, test = train[:TRAINING_ROWS], test[:TEST_ROWS]
        hidden = table[about["hidden"][:MOST_HIDDEN]].iloc[train].reset_index(drop=True)
        hidden = hidden[: len(train) // 2].reindex(hidden.index)
        visible = table.drop(columns=about["hidden"])
        X = fit_encoder(visible.iloc[train])[0](visible)
        result = {"model": path.parent.name}
        for name, learner in LEARNERS.items():
            model = IncompleteBoostingClassifier(loss="joint", learner=learner, n_bins=3)
            model.set_params(max_iter=50, validation_fraction=0.2, n_iter_no_change=5)
            model.set_params(random_state=seed).fit(X[train], y[train], hidden=hidden)
            proba = zip(model.classes_, model.predict_proba(X[test]).T, strict=True)
            areas = [roc_auc_score(y[test] == c, p) for c, p in proba if c in y[test]]
            result[name] = 100 * np.mean(areas)
        yield result


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", choices=["length", "entities", "objects", "learners"])
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.task == "length":
        print(pd.DataFrame(length()).round(1).to_string(index=False))
        return
    runs = []
    for seed in range(given.seeds):
        for result in globals()[given.task](given.path, seed):
            runs.append(result)
            print(seed, pd.Series(result).to_json(double_precision=3), flush=True)
    print(pd.DataFrame(runs).groupby("model", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
