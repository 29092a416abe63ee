"""Whether `evaluate` on a model's own training table tells its score on new rows.

    python benchmarks/validation.py FOLDER... [--method auto] [--labels 150] [--repeats 10]

Each FOLDER has tables as for gains.py, of which those with 1,300 rows or more are used. A repeat
trains on random rows (or groups), of which half keep their label, and takes the model's score on
all the others for the truth. Two classes get a cutoff for a sensitivity of 0.8. `held` is the
percent of 95% intervals that hold the truth, for each factor on their variance. `bias` is the
cross-validated score less the truth, in standard errors.
"""

import argparse
import json
import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import lupi

FEWEST_ROWS, FACTORS = 1300, (1.0, 1.5, 2.0)


def one_draw(table, about, method, labels, seed):
    rng, target, group = np.random.default_rng(seed), about["target"], about.get("group")
    units = pd.factorize(table[group])[0] if group else np.arange(len(table))
    place = rng.permutation(units.max() + 1)[units]
    # A few large groups give some rows each, so that there are enough of them.
    order = np.lexsort((rng.random(len(table)), place))
    capped = order[pd.Series(units[order]).groupby(units[order]).cumcount() < 20]
    train = table.iloc[capped[: 2 * labels]].copy()
    new = table[~np.isin(units, units[capped[: 2 * labels]])]
    train[target] = train[target].astype(object).where(rng.permutation(2 * labels) < labels)
    counts, task = table[target].value_counts(), about.get("task", "classification")
    rule = {"positive": counts.index[-1], "sensitivity": 0.8} if len(counts) == 2 else {}
    model = lupi.TableModel(method, **rule, random_state=seed)
    model.fit(train, target=target, hidden=about["hidden"], group=group, task=task)
    if task == "classification":
        new = new[new[target].isin(train[target].dropna())]
    truth, found = lupi.evaluate(model, new, groups=False).scores, lupi.evaluate(model, train)
    assert found.cross_validation
    position = None if found.positive is None else found.classes.index(found.positive)
    scores = {f: replace(found.outcomes, variance_factor=f).scores(position) for f in FACTORS}
    for name, true in truth.items():
        if not np.isnan(true["value"] + (plain := scores[1.0][name])["low"]):
            held = {
                f: own[name]["low"] <= true["value"] <= own[name]["high"]
                for f, own in scores.items()
            }
            bias = (plain["value"] - true["value"]) / (plain["high"] - plain["low"]) * 3.92
            yield {"score": name, "bias": bias} | {f"held {f:g}": 100 * h for f, h in held.items()}


def draws(folders, method, labels, repeats):
    paths = sorted(path for folder in folders for path in folder.glob("*/about.json"))
    abouts = {path.parent: json.loads(path.read_text()) for path in paths}
    tables = {folder: pd.read_csv(folder / about["file"]) for folder, about in abouts.items()}
    for seed, (folder, table) in product(range(100, 100 + repeats), tables.items()):
        if len(table) >= FEWEST_ROWS:
            try:
                draw = list(one_draw(table, abouts[folder], method, labels, seed))
            except ValueError as error:
                print(f"{folder.name}, seed {seed}: {error}")
            else:
                yield [{"table": folder.name} | each for each in draw]


def coverage(*design):
    found = []
    with suppress(KeyboardInterrupt):  # The draws so far are reported.
        for draw in draws(*design):
            found.append(pd.DataFrame(draw))
    frame = pd.concat(found)
    print(len(found), "models")
    for by in "table", "score":
        means = frame.groupby(by).mean(numeric_only=True)
        print(means.assign(intervals=frame.groupby(by).size()).round(1).to_string(), end="\n\n")
    print(frame.mean(numeric_only=True).round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--labels", type=int, default=150)
    parser.add_argument("--repeats", type=int, default=10)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    coverage(given.folders, given.method, given.labels, given.repeats)
