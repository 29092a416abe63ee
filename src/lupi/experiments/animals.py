"""Wang and Ji's protocol for pairs of animals, with attribute scores as the hidden information."""

from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from lupi.assessment.runner import Arm, run_arms
from lupi.core.data import TrainingData
from lupi.experiments import plots, published
from lupi.experiments.attributes import predict_attributes
from lupi.experiments.datasets.awa import TEST_CLASSES, read_awa
from lupi.experiments.reproduction import NOT_ORIGINAL, Reproduction, warning_notes
from lupi.experiments.significance import LEVEL, against
from lupi.experiments.study import INNER_FOLDS, SVM_PLUS_GRID, Study, split_records
from lupi.messages import quoted
from lupi.methods.lir import LIRClassifier
from lupi.methods.plain import PlainClassifier
from lupi.methods.rank_transfer import RankTransferClassifier
from lupi.methods.svm_plus import SVMPlusClassifier
from lupi.model_selection.splits import Split, overlap

TRAINING_ROWS, TEST_ROWS = 50, 200  # of each class
_ORIGINAL_SHAPE = (2000, 85)
_PUBLISHED_COLUMNS = {
    "SVM": "svm",
    "SVM+": "svm_plus",
    "rank transfer": "rank_transfer",
    "LIR": "lir",
}
_PAIR = ["first", "second"]


def read_study(folder: Path, scores: Path | None = None) -> Study:
    """The ten classes of Animals with Attributes. Without a file of scores, they are computed."""
    animals = read_awa(folder)
    images = animals.images(TEST_CLASSES)
    hidden = animals.read_scores(scores, images) if scores else predict_attributes(animals, images)
    # One constant, so that a bin is about 1 and the penalties of standardized columns suit.
    X = images.histograms * images.histograms.shape[1]
    sizes = np.unique(images.classes, return_counts=True)[1]
    complete = sizes.min() >= TRAINING_ROWS + TEST_ROWS
    original = bool(complete and (X.shape[1], hidden.shape[1]) == _ORIGINAL_SHAPE)
    return Study(TrainingData.of(X, images.classes, hidden=hidden), original, standardize=False)


def methods(study: Study) -> dict[str, Arm]:
    """The four columns of the paper's table, each with its grid."""
    alpha, fine = {"alpha": study.penalties()}, {"alpha": study.penalties(baseline=True)}
    cost = {"C": [1 / value for value in alpha["alpha"]]}
    # A ranking SVM pays for each pair of rows, and a row is in as many as the other class has rows.
    ranking = {"C": [value / TRAINING_ROWS for value in cost["C"]], "hidden_C": [0.001, 0.1]}
    lir = alpha | {"coupling": [0.3, 0.9], "hidden_alpha": [30.0, 1.0]}
    return {
        "SVM": Arm(PlainClassifier(loss="hinge"), fine, use_hidden=False),
        "SVM+": Arm(SVMPlusClassifier(), cost | SVM_PLUS_GRID),
        "rank transfer": Arm(RankTransferClassifier(), ranking),
        "LIR": Arm(LIRClassifier(loss="hinge"), lir),
    }


def pair_split(
    study: Study, pair: tuple[int, int], rng: np.random.Generator, test_rows: int = TEST_ROWS
) -> Split:
    """Random rows of two classes: for training, and for testing from the groups that are left."""
    data, groups = study.data, study.groups
    order = np.lexsort((rng.random(len(data)), rng.permutation(groups.max() + 1)[groups]))
    members = [order[data.target.values[order] == code] for code in pair]
    train = np.concatenate([rows[:TRAINING_ROWS] for rows in members])
    left = [rows[~np.isin(groups[rows], groups[train])] for rows in members]
    for code, rows, rest in zip(pair, members, left, strict=True):
        if not len(rest):
            outside = "" if data.groups is None else ", outside the groups of the training rows"
            raise ValueError(
                f"The protocol trains on {TRAINING_ROWS} rows of each class and tests on others"
                f"{outside}. That leaves none of the {len(rows)} rows of "
                f"{quoted(data.target.classes[code])} to test on."
            )
    return np.sort(train), np.sort(np.concatenate([rows[:test_rows] for rows in left]))


def reproduce_animals(
    study: Study,
    *,
    test_rows: int = TEST_ROWS,
    repeats: int = 20,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Reproduction:
    """Every pair of classes. Average precision is about the first class of a pair.

    Wang and Ji's "200 images" to test on is `test_rows` of 200 if it means each class, else 100.
    """
    names = _class_order(study)
    codes = {name: code for code, name in enumerate(study.data.target.classes.tolist())}
    about, splits = [], []
    for first, second in combinations(names, 2):
        pair = codes[first], codes[second]
        rng = np.random.default_rng([seed, *pair])
        splits += [pair_split(study, pair, rng, test_rows) for _ in range(repeats)]
        about += [{"first": first, "second": second, "repeat": k} for k in range(repeats)]

    # Of two classes the scorer takes the one that sorts last, so number them backwards.
    rank = np.array([-names.index(name) for name in codes])
    data = study.data
    run = run_arms(
        TrainingData.of(data.X, rank[data.target.values], hidden=data.hidden, groups=data.groups),
        methods(study),
        splits,
        scoring="average_precision",
        folds=INNER_FOLDS,
        encode=study.standardize,
        n_jobs=n_jobs,
        random_state=seed,
    )
    pairs = pd.concat(
        _pair_table(about[start], 100 * run.scores[rows], overlap(data, splits[rows]))
        for start in range(0, len(splits), repeats)
        for rows in [slice(start, start + repeats)]
    ).reset_index(drop=True)
    if study.original:
        pairs = pairs.merge(published_pairs(), how="left")
    records = split_records(run, about, "average_precision")
    return _present(study, repeats, test_rows, pairs, records, warning_notes(run.warnings))


def _class_order(study: Study) -> list:
    """The paper's order. Otherwise backwards, so that a table of 0 and 1 is scored on 1."""
    names = study.data.target.classes.tolist()
    return list(TEST_CLASSES) if set(names) == set(TEST_CLASSES) else names[::-1]


def _pair_table(about: dict, scores: pd.DataFrame, ratio: float) -> pd.DataFrame:
    return pd.DataFrame(
        {key: about[key] for key in _PAIR}
        | {"method": name, "average_precision": values.mean(), "se": values.sem()}
        | ({} if name == "SVM" else against(values, scores["SVM"], ratio))
        for name, values in scores.items()
    )


def published_pairs() -> pd.DataFrame:
    """The paper's table, with a row for each pair and method."""
    table = published.figures("animals")
    return pd.concat(
        table[_PAIR].assign(
            method=name, published=table[column], published_se=table[f"{column}_se"]
        )
        for name, column in _PUBLISHED_COLUMNS.items()
    ).reset_index(drop=True)


def summarize(pairs: pd.DataFrame) -> pd.DataFrame:
    """By method: the mean over the pairs, and how many it wins, and beats or loses to SVM on."""

    def wins(column: str) -> pd.Series:  # all that tie to two decimals win
        rounded = pairs[column].round(2)
        return rounded == rounded.groupby([pairs[key] for key in _PAIR]).transform("max")

    marked = pairs.assign(
        wins=wins("average_precision"),
        better=pairs["p"] < LEVEL,
        worse=pairs["p"] > 1 - LEVEL,
        better_corrected=pairs["p_corrected"] < LEVEL,
    )
    totals = dict.fromkeys(["average_precision", "gain"], "mean")
    totals |= dict.fromkeys(["wins", "better", "worse", "better_corrected"], "sum")
    if "published" in pairs:
        marked["published_wins"] = wins("published")
        totals |= {"published": "mean", "published_wins": "sum"}
    summary = marked.groupby("method", sort=False).agg(totals)
    if "published" in pairs:
        summary["published_better"] = pd.Series(published.PAIRS_BETTER_THAN_SVM, dtype="Int64")
    tests = ["better", "worse", "better_corrected"]
    summary[tests] = summary[tests].astype("Int64").where(summary["gain"].notna(), axis=0)
    return summary.reset_index()


def _present(
    study: Study,
    repeats: int,
    test_rows: int,
    pairs: pd.DataFrame,
    records: pd.DataFrame,
    warned: list[str],
) -> Reproduction:
    summary = summarize(pairs)
    wide = pairs[_PAIR].drop_duplicates().reset_index(drop=True)
    for name, part in pairs.groupby("method", sort=False):
        marks = np.select([part["p"] < LEVEL, part["p"] > 1 - LEVEL], ["+", "-"], " ")
        cells = part["average_precision"].map("{:6.2f}".format) + marks
        if study.original:
            cells += part["published"].map("({:.2f})".format)
        wide[name] = cells.to_numpy()
    heading = "Each pair, with the published figure in brackets" if study.original else "Each pair"
    description = (
        f"Animals: {study}. Average precision for the first class of each pair, in percent, over "
        f"{repeats} random draws of {TRAINING_ROWS} training rows and up to {test_rows} test rows "
        f"a class. Each method is tuned by {INNER_FOLDS}-fold cross-validation inside the "
        "training rows."
    )
    notes = [
        f"better (+) and worse (-) than SVM are by the paper's one-tailed paired t-test at {LEVEL}."
        " better corrected allows for the rows that the draws share (Nadeau and Bengio, 2003).",
        f"Published figures: {published.WANG_JI}." if study.original else NOT_ORIGINAL,
    ]
    return Reproduction(
        "animals",
        description,
        {"summary": summary, "pairs": pairs, "splits": records},
        {heading: wide, "Over all pairs": summary},
        notes + warned,
        {"gains": partial(plots.gain_by_pair, pairs)},
    )
