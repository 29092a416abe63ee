"""An outcome that is one of several classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from lupi.assessment.curves import net_benefit
from lupi.assessment.evaluation import Performance
from lupi.assessment.performance import Outcomes
from lupi.assessment.result import DataSummary
from lupi.cells.spelling import cell_text
from lupi.messages import counted
from lupi.report.axes import Axis
from lupi.report.charts import COLOURS, GREY, INK, Mark, Plot, level
from lupi.report.outcomes.view import OutcomeView
from lupi.report.text import INTERVAL, class_names, named, percent

_DIAGONAL = Mark("dashed", [0, 1], [0, 1], GREY)
_DECISION = " The dot is the model's decision."


class _OneClass(NamedTuple):
    """One class against the rest."""

    position: int
    name: str
    colour: str
    happened: np.ndarray
    said: np.ndarray
    values: np.ndarray
    weight: np.ndarray

    def share(self, hits: np.ndarray, among: Any = True) -> float:
        return float(np.average(hits, weights=self.weight * among))

    def curve(self, of: Callable[..., Any]) -> tuple[Any, Any]:
        return of(self.happened, self.values, sample_weight=self.weight)[:2]


class ClassView(OutcomeView):
    leading_score = subgroup_score = "roc_auc"
    has_units = False
    observed = "Observed share"

    def summary(self, data: DataSummary) -> tuple[str, list[tuple[str, str]]]:
        counts = [f"{n:,} ({percent(n / data.labelled)})" for n in data.classes.values()]
        return "Classes", list(zip(class_names(data.classes), counts, strict=True))

    def subject(self, result: Performance, target: str) -> str:
        assert result.classes is not None
        assert result.confusion is not None
        if result.positive is None:
            return (
                f"The model predicts the likeliest of {len(result.classes)} classes of {target}. "
                "AUC and average precision are the means of each class against the rest."
            )
        at, counts = result.classes.index(result.positive), result.confusion.to_numpy()
        found, total = counts[at, at], counts[at].sum()
        rule = (
            "Predicting the likeliest class"
            if result.cutoff is None
            else f"At a cutoff of {result.cutoff:.3g}"
        )
        return (
            f"The positive class of {target} is {named(result.positive)}, in "
            f"{total / result.rows:.1%} of the rows. {rule}, the model finds {found:,.0f} of those "
            f"{total:,.0f} and raises {counted(round(counts[:, at].sum() - found), 'false alarm')}."
        )

    def plots(self, result: Performance) -> list[Plot]:
        lines, outcomes = _lines(result), result.outcomes
        if not lines[0].happened.any():
            return []
        rare = len(np.unique(outcomes.truth)) - len(lines) if result.positive is None else 0
        plots = [_roc(lines, rare), _precision(lines)]
        if outcomes.probable:
            plots += [_calibration(lines, outcomes, self.observed), _benefit(lines)]
        return plots

    def key(self, result: Performance) -> list[tuple[str, str]]:
        lines = _lines(result)
        return [(line.name, line.colour) for line in lines if len(lines) > 1]


def _lines(result: Performance) -> list[_OneClass]:
    outcomes, classes = result.outcomes, result.classes
    assert classes is not None
    assert outcomes.ranks is not None
    truth, said, ranks, weight = outcomes.truth, outcomes.predicted, outcomes.ranks, outcomes.weight
    counts = np.bincount(truth, minlength=len(classes))
    shown = sorted(k for k in np.argsort(-counts, kind="stable")[: len(COLOURS)] if counts[k])
    shown = shown if result.positive is None else [classes.index(result.positive)]
    return [
        _OneClass(k, cell_text(classes[k]), colour, truth == k, said == k, ranks[:, k], weight)
        for k, colour in zip(shown, COLOURS, strict=False)
    ]


def _shares(title: str, top: float = 1.0) -> Axis:
    return Axis.over(title, 0, top)


def _roc(lines: list[_OneClass], not_drawn: int) -> Plot:
    marks = [_DIAGONAL]
    marks += [Mark("line", *c.curve(roc_curve), c.colour) for c in lines]
    caption = "Each point is a cutoff. The diagonal is guessing."
    if len(lines) == 1:
        happened, said, share = lines[0].happened, lines[0].said, lines[0].share
        marks.append(Mark("dots", [share(said, ~happened)], share(said, happened), INK))
        caption += _DECISION
    caption += f" The rarest classes ({not_drawn:,}) are not drawn." * bool(not_drawn)
    return Plot("ROC curve", _shares("1 - specificity"), _shares("Sensitivity"), marks, caption)


def _precision(lines: list[_OneClass]) -> Plot:
    x, y = _shares("Sensitivity (recall)"), _shares("Positive predictive value (precision)")
    marks, caption = [], "How often an alarm is right, as more are found."
    for line in lines:
        precision, recall = line.curve(precision_recall_curve)
        marks.append(Mark("line", recall.repeat(2)[1:], precision.repeat(2)[:-1], line.colour))
    if len(lines) == 1:
        happened, said, share = lines[0].happened, lines[0].said, lines[0].share
        marks.append(level(x, share(happened), "dashed", GREY))
        caption += " The dashed line is guessing."
        if said.any():
            marks.append(Mark("dots", [share(said, happened)], share(happened, said), INK))
            caption += _DECISION
    return Plot("Precision and recall", x, y, marks, caption)


def _calibration(lines: list[_OneClass], outcomes: Outcomes, observed: str) -> Plot:
    marks, top = [_DIAGONAL], 1.0
    caption = "Rows in bins by their probability. On the diagonal, the probabilities are right."
    for line in lines:
        predicted, share, low, high = outcomes.calibration(line.position)
        marks += [Mark(look, predicted, share, line.colour) for look in ("line", "dots")]
    if len(lines) == 1:
        marks += [Mark("thin", at, ends) for at, *ends in zip(predicted, low, high, strict=True)]
        top = min(1.1 * np.nanmax([predicted, share, high]), 1)
        caption += f" Bars are {INTERVAL}s."
    x, y = _shares("Predicted probability", top), _shares(observed, top)
    return Plot("Calibration", x, y, marks, caption)


def _benefit(lines: list[_OneClass]) -> Plot:
    top = min(1.2 * max(np.quantile(line.values, 0.99) for line in lines) + 0.01, 0.99)
    cutoffs, x = np.linspace(0, top, 100), _shares("Cutoff", top)
    marks = [level(x, 0)]
    for line in lines:
        of_all = net_benefit(line.happened, np.ones(len(line.values)), cutoffs, line.weight)
        marks.append(Mark("dashed", cutoffs, of_all, GREY if len(lines) == 1 else line.colour))
        of_model = net_benefit(line.happened, line.values, cutoffs, line.weight)
        marks.append(Mark("line", cutoffs, of_model, line.colour))
    height = max(line.share(line.happened) for line in lines)
    y = Axis.over("Net benefit for each row", -0.15 * height, 1.05 * height)
    caption = (
        "Found rows less false alarms, weighted by the cutoff's odds. The model is of use where "
        "it beats acting on all rows (dashed) and on none (zero)."
    )
    return Plot("Net benefit", x, y, marks, caption)
