"""An evaluation in words and in tables of text."""

import math
from collections.abc import Mapping
from typing import Any

from lupi.assessment.evaluation import Performance, negated
from lupi.assessment.intervals import Score
from lupi.cells.spelling import cell_text
from lupi.messages import counted, listed
from lupi.report.outcomes import outcome_of
from lupi.report.text import INTERVAL, Rounding, aligned, class_names, named, printable, wrapped

Cells = list[list[str]]

TITLES = {
    "roc_auc": "AUC",
    "average_precision": "Average precision",
    "neg_log_loss": "Log loss",
    "neg_brier_score": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Positive predictive value",
    "negative_predictive_value": "Negative predictive value",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "r2": "R2",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_absolute_error": "MAE",
    "bias": "Bias",
    "coverage": "Coverage",
}
_MEANINGS = {
    "roc_auc": "the chance that a row of the class is ranked above another; 0.5 is guessing",
    "average_precision": "the mean positive predictive value along the ranking; guessing gives "
    "the class's share",
    "neg_log_loss": "the error of the probabilities, like the Brier score; lower is better",
    "calibration_slope": "1 is ideal; below 1 the probabilities are too extreme",
    "calibration_intercept": "0 is ideal; above 0 the class is commoner than the model says",
    "recall": "the share of the class's rows that the model finds",
    "specificity": "the share of the other rows that it clears",
    "precision": "how often it is right when it predicts the class",
    "negative_predictive_value": "how often it is right when it does not",
    "balanced_accuracy": "the mean of the classes' sensitivities",
    "r2": "1 is perfect, and 0 is no better than these rows' own mean",
    "neg_root_mean_squared_error": "the root-mean-square error, in the target's unit",
    "neg_mean_absolute_error": "the mean size of an error",
    "bias": "the mean of predicted less observed",
    "coverage": "the share of outcomes inside the model's prediction interval",
}
_IN_UNITS = ("neg_root_mean_squared_error", "neg_mean_absolute_error", "bias")
_LEADING = ("roc_auc", "recall", "specificity", "balanced_accuracy", "r2", *_IN_UNITS[::2])
_COUNTS = ("rows", "events")
_MOST_CLASSES, _MOST_DRIFTS = 12, 10
UNKNOWN = "-"


def headline(result: Performance) -> str:
    name = outcome_of(result).leading_score
    value, interval = figures(result, name, result.scores[name])
    within = "" if interval == UNKNOWN else f" ({INTERVAL} {interval})"
    how = ", cross-validated" * bool(result.cross_validation)
    return f"{TITLES[name]} {value}{within} on {counted(result.rows, 'row')}{how}"


def page_headline(result: Performance) -> str:
    return ("" if result.target is None else f"For {named(result.target)}: ") + headline(result)


def subject(result: Performance) -> str:
    target = "the target" if result.target is None else named(result.target)
    return outcome_of(result).subject(result, target) + _missed_aim(result)


def _missed_aim(result: Performance) -> str:
    if not (result.aim and result.aim["missed"]):
        return ""
    name, wanted = result.aim["score"], result.aim["wanted"]
    value, interval = figures(result, name, found := result.scores[name])
    return (
        f" The cutoff misses its aim of a {TITLES[name].lower()} of {wanted:g}: here that is "
        f"{'lower' if found['value'] < wanted else 'higher'}, at {value} ({INTERVAL} {interval})."
    )


def design(result: Performance) -> str:
    units = "single rows" if result.groups is None else counted(result.groups, "whole group")
    units += ", and all figures are weighted" * result.weighted
    if not result.cross_validation:
        return f"The intervals count {units}. They hold only for rows that training did not have."
    return (
        f"{validation(result)} The intervals count {units}. They are widened, since the folds "
        "share their training rows, and are for this model on new rows like these."
    )


def validation(result: Performance) -> str:
    assert result.cross_validation is not None
    folds = counted(result.cross_validation["folds"], "fold")
    held_out = "other rows" if result.groups is None else "other groups"
    if result.cross_validation["by_time"]:
        folds, held_out = f"{folds} of the later rows", "earlier rows"
    cutoff = " A cutoff that training chose was chosen anew too." * (result.cutoff is not None)
    return (
        f"These are the rows that the model was trained on, so its recipe was cross-validated: "
        f"for each of {folds}, a model was made anew from the {held_out}, with its own tuning."
        f"{cutoff}"
    )


def legend(result: Performance) -> list[tuple[str, str]]:
    return [(TITLES[name], _MEANINGS[name]) for name in result.scores if name in _MEANINGS]


def score_cells(result: Performance, scores: Mapping[str, Score] | None = None) -> Cells:
    scores = result.scores if scores is None else scores
    rows = [[TITLES[name], *figures(result, name, found)] for name, found in scores.items()]
    return [["Score", "Value", INTERVAL], *rows]


def confusion_cells(result: Performance) -> Cells:
    if result.confusion is None or len(result.confusion) > _MOST_CLASSES:
        return []
    names = list(map(cell_text, result.confusion.index))
    counts = zip(names, result.confusion.to_numpy(), strict=True)
    return [["True \\ predicted", *names], *([n, *map("{:,.0f}".format, row)] for n, row in counts)]


def breakdowns(result: Performance) -> list[tuple[str, Mapping[str, Mapping[str, Any]]]]:
    """A name and its parts, for the classes and for each column of subgroups."""
    classes = dict(zip(class_names(result.by_class), result.by_class.values(), strict=True))
    return [("class", classes)] * bool(classes) + list(result.by.items())


def part_cells(result: Performance, title: str, parts: Mapping[str, Mapping[str, Any]]) -> Cells:
    first = next(iter(parts.values()))
    counts = [name for name in _COUNTS if name in first]
    names = [name for name in (*_LEADING, "coverage") if name in first["scores"]]

    def cell(name: str, found: Score) -> str:
        value, interval = figures(result, name, found, short=True)
        return value if interval == UNKNOWN else f"{value} ({interval})"

    rows = [
        [part, *(f"{own[n]:,}" for n in counts), *(cell(n, own["scores"][n]) for n in names)]
        for part, own in parts.items()
    ]
    return [[title, *map(str.title, counts), *(TITLES[name] for name in names)], *rows]


def drift_sentence(result: Performance) -> str:
    if result.drift is None:
        return (
            "Only a model from lupi fit or TableModel knows enough of its training to tell drift."
        )
    count = len({drift.column for drift in result.drift})
    found = (
        f"{counted(count, 'column')} {'has' if count == 1 else 'have'}"
        if count
        else "No column has"
    )
    limit = "" if result.has_profile else ", by the ranges and categories that this model holds"
    return f"{found} drifted from training{limit}."


def drift_cells(result: Performance, *, quotes: bool = False) -> Cells:
    def percent(share: float) -> str:
        return UNKNOWN if math.isnan(share) else f"{share:.0%}"

    rows = []
    for each in result.drift or ():
        what = f"{each.what}: {listed(each.examples)}" if quotes and each.examples else each.what
        rows.append([each.column, what, percent(each.training), percent(each.new)])
    return [["Column", "Cells that are", "Training", "Now"], *rows]


def as_text(result: Performance) -> str:
    parts = [wrapped([f"{headline(result)}.", subject(result)], ""), aligned(score_cells(result))]
    if confusion := confusion_cells(result):
        parts.append(aligned(confusion))
    parts += [aligned(part_cells(result, *each)) for each in breakdowns(result)]
    if result.drift is not None:
        rows = drift_cells(result, quotes=True)[1:]
        lines = [f"  {printable(c)}: {now} {what} (training: {old})" for c, what, old, now in rows]
        more = [f"  and {len(lines) - _MOST_DRIFTS:,} more changes"] * (len(lines) > _MOST_DRIFTS)
        parts.append("\n".join([wrapped([drift_sentence(result)]), *lines[:_MOST_DRIFTS], *more]))
    return "\n\n".join([*parts, wrapped([design(result)], "")])


def figures(result: Performance, name: str, found: Score, short: bool = False) -> tuple[str, str]:
    """The value and the interval, with a loss as the positive number that people know."""
    found = negated(found) if name.startswith("neg_") else found
    rounding = Rounding(".2f" if short else ".3f")
    if name in _IN_UNITS:
        rounding = Rounding.for_size(result.scores[_IN_UNITS[0]]["value"])
    value, low, high = (rounding.plain(found[key]) for key in ("value", "low", "high"))
    return (
        UNKNOWN if math.isnan(found["value"]) else value,
        UNKNOWN if math.isnan(found["low"]) else f"{low} to {high}",
    )
