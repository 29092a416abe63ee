"""Wang and Ji's protocol for facial expressions, with action units as the hidden information."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.arms import keep_hidden_rows
from lupi.assessment.runner import Arm, run_arms
from lupi.core.data import TrainingData
from lupi.experiments import plots, published
from lupi.experiments.datasets.ckplus import ACTION_UNITS, EMOTIONS, read_ckplus
from lupi.experiments.reproduction import NOT_ORIGINAL, Reproduction, warning_notes
from lupi.experiments.significance import against
from lupi.experiments.study import INNER_FOLDS, SVM_PLUS_GRID, Study, split_records
from lupi.messages import Doubt, quoted, warn
from lupi.methods.lir import LIRClassifier
from lupi.methods.lir_rpr import LIRRPRClassifier
from lupi.methods.multi_task import MultiTaskClassifier
from lupi.methods.multi_view import MultiViewClassifier
from lupi.methods.plain import PlainClassifier
from lupi.methods.rpr import RPRClassifier
from lupi.methods.svm2k import SVM2KClassifier
from lupi.methods.svm_plus import SVMPlusClassifier
from lupi.methods.two_stage import TwoStageClassifier
from lupi.model_selection.splits import Split, overlap

TRAINING_PERCENTS = (80, 50)
_ORIGINAL_ROWS = 327
_BASELINES = {"RLS": None, "SVM": None, "SVM2K": "SVM", "SVM+": "SVM"}  # for the others, RLS
_SHARE_METHODS = ("LIR", "RPR", "RPR+LIR")
_SHARE_PERCENTS = (20, 40, 60, 80, 100)
_SHARE_TRAINING = 50
_MOST_DRAWS = 1000


def read_study(folder: Path, units: Sequence[int] | None = None) -> Study:
    """CK+ from its official layout."""
    faces = read_ckplus(folder, units or ACTION_UNITS)
    data = TrainingData.of(
        faces.displacements, faces.emotions, hidden=faces.action_units, groups=faces.subjects
    )
    original = len(data) == _ORIGINAL_ROWS and len(data.target.classes) == len(EMOTIONS)
    if not original:
        warn(
            Doubt(
                f"CK+ has {_ORIGINAL_ROWS} labelled sequences of {len(EMOTIONS)} emotions, but "
                f"this copy has {len(data)} of {len(data.target.classes)}."
            )
        )
    return Study(data, original)


def methods(study: Study) -> dict[str, Arm]:
    """The 13 rows of the paper's table, each with its grid."""
    alpha, fine = {"alpha": study.penalties()}, {"alpha": study.penalties(baseline=True)}
    cost = {"C": [1 / value for value in alpha["alpha"]]}
    couplings = alpha | {"coupling": [0.1, 1.0, 10.0]}
    lir = alpha | {"coupling": [0.3, 0.9]}
    both = alpha | {"rpr_coupling": [0.1, 1.0, 10.0]}
    squared: dict[str, Any] = {"loss": "squared"}
    # The secondary penalty follows the number of columns too. With the default, a model that sees
    # the visible columns would fit the training rows exactly, and have nothing to teach.
    width = study.data.hidden.shape[1]
    second: dict[str, Any] = squared | {"hidden_alpha": 0.3 * width}
    starred: dict[str, Any] = second | {"include_primary": True}
    starred["hidden_alpha"] = 0.3 * (width + study.data.X.shape[1])
    return {
        "RLS": Arm(PlainClassifier(**squared), fine, use_hidden=False),
        "MTL": Arm(MultiTaskClassifier(), alpha | {"coupling": [1.0, 10.0, 100.0]}),
        "MLR": Arm(
            TwoStageClassifier(**squared),
            {"hidden_alpha": alpha["alpha"], "alpha": [10.0, 1.0, 0.1]},
        ),
        "RPR": Arm(RPRClassifier(**squared), couplings),
        "MV": Arm(MultiViewClassifier(**second), couplings),
        "MV*": Arm(MultiViewClassifier(**starred), couplings),
        "LIR": Arm(LIRClassifier(**second), lir),
        "LIR*": Arm(LIRClassifier(**starred), lir),
        "RPR+LIR": Arm(LIRRPRClassifier(**second), both),
        "RPR+LIR*": Arm(LIRRPRClassifier(**starred), both),
        "SVM": Arm(PlainClassifier(loss="hinge"), fine, use_hidden=False),
        "SVM2K": Arm(SVM2KClassifier(), cost | {"coupling": [0.01, 0.1]}),
        "SVM+": Arm(SVMPlusClassifier(), cost | SVM_PLUS_GRID),
    }


def subject_splits(study: Study, percent: int, repeats: int, seed: int) -> list[Split]:
    """Random splits that train on `percent` of the groups and have every class on both sides."""
    groups, data = study.groups, study.data
    count = groups.max() + 1
    rng = np.random.default_rng([seed, percent])
    splits = []
    for _ in range(repeats):
        for _ in range(_MOST_DRAWS):
            trains = (rng.permutation(count) < round(count * percent / 100))[groups]
            if all(
                len(set(data.target.values[side])) == len(data.target.classes)
                for side in (trains, ~trains)
            ):
                break
        else:
            spread = [
                len(set(groups[data.target.values == code]))
                for code in range(len(data.target.classes))
            ]
            unit = "rows" if data.groups is None else "groups"
            raise ValueError(
                f"No split with {percent}% of the {count} {unit} in training has every class on "
                f"both sides. The class {quoted(data.target.classes[np.argmin(spread)])} is in "
                f"only {min(spread)} of them."
            )
        splits.append((np.flatnonzero(trains), np.flatnonzero(~trains)))
    return splits


def keep_hidden_columns(data: TrainingData, rng: np.random.Generator, share: float) -> TrainingData:
    """Drop all but a random `share` of the hidden columns. A larger share keeps a smaller one's."""
    width = data.hidden.shape[1]
    kept = rng.permutation(width)[: max(1, round(share * width))]
    return data.with_hidden_columns(sorted(kept.tolist()))


def reproduce_expressions(
    study: Study,
    *,
    repeats: int = 20,
    shares_of: Sequence[str] = ("rows",),
    seed: int = 0,
    n_jobs: int | None = None,
) -> Reproduction:
    """Both training sizes, and the study of shares of hidden "rows", "columns", both or neither."""
    arms = methods(study)
    splits = {size: subject_splits(study, size, repeats, seed) for size in TRAINING_PERCENTS}
    records, scores = [], {}
    warned: dict[str, Counter[str]] = {name: Counter() for name in arms}
    for size in TRAINING_PERCENTS:
        run = run_arms(
            study.data,
            arms | (_share_arms(arms, shares_of) if size == _SHARE_TRAINING else {}),
            splits[size],
            scoring="balanced_accuracy",
            folds=INNER_FOLDS,
            n_jobs=n_jobs,
            random_state=seed,
        )
        about = [{"training": size, "repeat": repeat} for repeat in range(repeats)]
        records.append(split_records(run, about, "accuracy"))
        scores[size] = 100 * run.scores
        for name in arms:
            warned[name] += run.warnings[name]

    ratios = {size: overlap(study.data, splits[size]) for size in TRAINING_PERCENTS}
    summary = pd.DataFrame(
        {"training": size} | _summary_row(scores[size], name, baseline, ratios[size])
        for size in TRAINING_PERCENTS
        for name, baseline in [*((n, _BASELINES.get(n, "RLS")) for n in arms), ("RPR+LIR*", "SVM+")]
    )
    if study.original:
        summary = summary.merge(_published(), how="left")
    shares = _share_table(scores[_SHARE_TRAINING], shares_of, ratios[_SHARE_TRAINING])
    return _present(study, repeats, summary, shares, pd.concat(records), warning_notes(warned))


def _share_name(method: str, percent: int, of: str) -> str:
    return {0: "RLS", 100: method}.get(percent, f"{method} with {percent}% of {of}")


def _share_arms(arms: dict[str, Arm], shares_of: Sequence[str]) -> dict[str, Arm]:
    keep = {"rows": keep_hidden_rows, "columns": keep_hidden_columns}
    return {
        _share_name(name, percent, of): replace(
            arms[name], alter=partial(keep[of], share=percent / 100)
        )
        for of in shares_of
        for name in _SHARE_METHODS
        for percent in _SHARE_PERCENTS[:-1]
    }


def _summary_row(scores: pd.DataFrame, arm: str, baseline: str | None, ratio: float) -> dict:
    row = {"method": arm, "accuracy": scores[arm].mean(), "se": scores[arm].sem()}
    if baseline is None:
        return row
    return row | {"against": baseline} | against(scores[arm], scores[baseline], ratio)


def _share_table(scores: pd.DataFrame, shares_of: Sequence[str], ratio: float) -> pd.DataFrame:
    return pd.DataFrame(
        {"share_of": of, "share": percent}
        | _summary_row(scores, _share_name(name, percent, of), "RLS" if percent else None, ratio)
        | {"method": name}
        for of in shares_of
        for name in _SHARE_METHODS
        for percent in (0, *_SHARE_PERCENTS)
    )


def _published() -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    table = published.figures("expressions").set_index("method")
    for size in TRAINING_PERCENTS:
        tests = [(name, _BASELINES.get(name, "RLS"), p) for name, p in table[f"p_{size}"].items()]
        tests.append(("RPR+LIR*", "SVM+", published.P_AGAINST_SVM_PLUS[size]))
        rows += [
            {
                "training": size,
                "method": name,
                "against": baseline,
                "published": table.loc[name, f"accuracy_{size}"],
                "published_spread": table.loc[name, f"spread_{size}"],
                "published_p": p,
            }
            for name, baseline, p in tests
        ]
    return pd.DataFrame(rows)


def _present(
    study: Study,
    repeats: int,
    summary: pd.DataFrame,
    shares: pd.DataFrame,
    records: pd.DataFrame,
    warned: list[str],
) -> Reproduction:
    unit = "rows" if study.data.groups is None else "groups"
    tables = {"summary": summary, "splits": records}
    shown = {
        f"Training on {size}% of the {unit}": part.drop(columns=["training", "gain_se"])
        for size, part in summary.groupby("training", sort=False)
    }
    drawings = {}
    if not shares.empty:
        tables["shares"], drawings["shares"] = shares, partial(plots.accuracy_by_share, shares)
        for of, part in shares.groupby("share_of", sort=False):
            wide = part.pivot(index="method", columns="share", values="accuracy").add_suffix("%")
            heading = f"Accuracy by the share of hidden {of} kept (training on {_SHARE_TRAINING}%)"
            shown[heading] = wide.reset_index()
    description = (
        f"Expressions: {study}. Mean per-class accuracy in percent, with its standard error, over "
        f"{repeats} random splits. Each method is tuned by {INNER_FOLDS}-fold cross-validation "
        "inside the training rows."
    )
    notes = [
        "p is the paper's one-tailed paired t-test. p corrected allows for the rows that the "
        "splits share (Nadeau and Bengio, 2003), and is much stricter.",
        f"Published figures: {published.WANG_JI}." if study.original else NOT_ORIGINAL,
    ]
    return Reproduction("expressions", description, tables, shown, notes + warned, drawings)
