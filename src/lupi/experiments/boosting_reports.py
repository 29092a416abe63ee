"""Haffari et al.'s two protocols, objects and entities: from their data to their tables."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lupi.experiments import plots, published
from lupi.experiments.datasets.bags import Bags, read_bags
from lupi.experiments.datasets.caltech import caltech_classes, read_caltech
from lupi.experiments.datasets.conll import Corpus, read_conll
from lupi.experiments.entities import run_entities
from lupi.experiments.objects import run_objects
from lupi.experiments.reproduction import NOT_ORIGINAL, Reproduction
from lupi.experiments.significance import one_tailed_p

PUBLISHED_CLASSES = ("Faces", "Motorbikes", "airplanes", "car_side")
_PUBLISHED_IMAGES = 1000
# Other corpora have the same layout, so CoNLL-2003 is known by its training file's start and size.
_CONLL_OPENING = ["EU", "rejects", "German", "call"]
_CONLL_SENTENCES = 14_000
_SOLVERS = {"lbfgs": "L-BFGS", "parallel": "parallel updates", "sequential": "sequential updates"}
_SETTING = ["hidden_at_test", "model"]


def reproduce_objects(
    path: Path, *, classes: Sequence[str] | None = None, repeats: int = 5, seed: int = 0, **run: Any
) -> Reproduction:
    """From a Caltech-101 folder, by default on the paper's classes, or from a file of bags."""
    bags, original = read_objects(path, classes, seed)
    images = list(bags.patches), bags.y, list(bags.foreground)
    runs = run_objects(*images, seeds=range(seed, seed + repeats), **run)
    description = (
        f"Objects: {len(bags.y):,} images of {len(set(bags.y))} classes, with foreground flags on "
        "30% of the training images. Accuracy"
    )
    return present("objects", description, runs, original)


def read_objects(path: Path, classes: Sequence[str] | None, seed: int) -> tuple[Bags, bool]:
    """The bags, and whether they are the paper's: 1000 images of its four classes."""
    if path.is_file():
        return read_bags(path, classes), False
    if classes is None and set(PUBLISHED_CLASSES) <= set(caltech_classes(path)):
        classes = PUBLISHED_CLASSES
    bags = read_caltech(path, classes)
    if set(bags.y) != set(PUBLISHED_CLASSES) or len(bags.y) < _PUBLISHED_IMAGES:
        return bags, False
    # The paper does not say which of the 2156 images it used.
    kept = np.sort(np.random.default_rng(seed).permutation(len(bags.y))[:_PUBLISHED_IMAGES])
    return Bags(bags.patches[kept], bags.foreground[kept], bags.y[kept]), True


def reproduce_entities(path: Path, *, repeats: int = 5, seed: int = 0, **run: Any) -> Reproduction:
    """From a folder in the layout of CoNLL-2003."""
    corpus = read_conll(path)
    runs = run_entities(corpus, seeds=range(seed, seed + repeats), **run)
    description = (
        f"Entities: training sentences drawn from {sum(map(len, corpus.train)):,}, some with "
        "part-of-speech tags and some without. Exact-span F1"
    )
    return present("entities", description, runs, is_conll_2003(corpus))


def is_conll_2003(corpus: Corpus) -> bool:
    """Whether this is the English data of the shared task."""
    opening = corpus.train[0][0].tokens[: len(_CONLL_OPENING)]
    return opening == _CONLL_OPENING and sum(map(len, corpus.train)) >= _CONLL_SENTENCES


def present(protocol: str, description: str, runs: pd.DataFrame, original: bool) -> Reproduction:
    """The tables of runs that have a row for each seed, model, method and setting at test."""
    score = {"objects": "accuracy", "entities": "F1"}[protocol]
    summary = pd.DataFrame(
        dict(zip(_SETTING, setting, strict=True)) | _summary_row(part, method)
        for setting, part in runs.groupby(_SETTING)
        for method in part["method"].unique()
    )
    notes = [
        "BL1 trains only on the examples that have hidden information, BL2 ignores it, BL3 treats "
        "it as missing in every example, and stacking adds its expected value to BL2's inputs.",
        "method gain is the method's score minus the baseline's, and p its one-tailed paired "
        "t-test over the seeds. The seeds share their examples, so p is optimistic.",
    ]
    if short := (~runs["converged"]).sum():
        notes.append(
            f"{short} of the {len(runs)} models stopped at the limit on steps, short of their "
            "optimum."
        )
    if original:
        summary = summary.merge(_published(protocol), how="left")
        notes.append(
            f"Published figures: {published.HAFFARI}. Their loss is a log-likelihood for the "
            "normalized model and the logarithm of the loss for the unnormalized one; ours in that "
            "form is paper loss."
            + " They do not say whether flags were given at test."
            * (protocol == "objects")
        )
    else:
        summary = summary.drop(columns="paper_loss")
        notes.append(NOT_ORIGINAL)
    summary = summary.rename(columns={"score": score})
    shown = {
        f"{'With' if at_test == 'yes' else 'Without'} hidden information at test": part.iloc[:, 1:]
        for at_test, part in summary.groupby("hidden_at_test")
    }
    return Reproduction(
        protocol,
        f"{description} in percent, with its standard deviation over {runs['seed'].nunique()} "
        f"seed(s). Each model is fitted by {_SOLVERS[runs['solver'].iloc[0]]} and tuned on "
        "held-out training examples.",
        {"summary": summary, "splits": runs.rename(columns={"score": score})},
        shown,
        notes,
        {"scores": partial(plots.score_by_method, summary, score)},
    )


def _summary_row(setting: pd.DataFrame, method: str) -> dict:
    runs, ours = (
        setting[setting["method"] == name].set_index("seed") for name in (method, "method")
    )
    loss = runs["loss"].mean()
    gains = ours["score"] - runs["score"]
    return {
        "method": method,
        "score": runs["score"].mean(),
        "sd": runs["score"].std(),
        "log_loss": runs["log_loss"].mean(),
        "method_gain": np.nan if method == "method" else gains.mean(),
        "p": np.nan if method == "method" else one_tailed_p(gains),
        "paper_loss": -loss if runs["model"].iloc[0] == "normalized" else np.log(loss),
    }


def _published(protocol: str) -> pd.DataFrame:
    table = published.figures("boosting")
    table = table[table["task"] == protocol].drop(columns=["task", "metric"])
    names = {"score": "published", "log_likelihood_or_log_of_loss": "published_loss"}
    return table.replace({"hidden_at_test": {"unstated": "no"}}).rename(columns=names)
