"""An explanation as HTML: the steps to a row's prediction, and what moves many rows."""

from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.explanation import Contributions
from lupi.messages import counted
from lupi.report import explanation_wording as wording
from lupi.report.axes import Axis
from lupi.report.charts import BLUE, INK, ORANGE, ChartRow, Mark, Plot, RowChart, arrow, bar, level
from lupi.report.pages import render
from lupi.report.text import Rounding

_MOST_EFFECTS, _MOST_POINTS, _MOST_CATEGORIES = 8, 600, 10
_MOST_ROWS, _REASONS, _STEPS_OF_EXAMPLES = 200, 3, 6
_STEP_KEY = [("raises the prediction", ORANGE), ("lowers it", BLUE)]


def render_explanation(result: Contributions, template: str, **values: Any) -> str:
    cells = wording.CellTexts(result)
    if single := len(result.predictions) == 1:
        values |= {"steps": _steps(result, cells, 0, wording.MOST_COLUMNS)}
    else:
        drawn = np.random.default_rng(0).permutation(len(result.values))[:_MOST_POINTS]
        values |= {
            "importance": _importance(result),
            "effects": _effects(result, cells, drawn),
            "drawn": len(drawn),
            "examples": _examples(result, cells),
            "reasons": wording.reasons(result, cells, _MOST_ROWS, _REASONS),
        }
    return render(template, result=result, wording=wording, single=single, key=_STEP_KEY, **values)


def _steps(
    result: Contributions, cells: wording.CellTexts, at: int, most: int, **texts: str
) -> RowChart:
    """From the baseline to one row's prediction, the largest contribution first."""
    own, rounding = result.contributions.iloc[at].to_numpy(), wording.rounding_of(result)
    order = np.argsort(-np.abs(own), kind="stable")
    shown, rest = np.split(order, [most + (len(order) == most + 1)])
    steps = [(str(result.values.columns[j]), cells.text(at, j), own[j]) for j in shown]
    steps += [(counted(len(rest), "other column"), "", own[rest].sum())] * bool(len(rest))
    ends = result.baseline + np.cumsum([0, *(size for *_, size in steps)])
    head = np.ptp(ends) / 50

    def stop(name: str, value: float) -> ChartRow:
        return ChartRow(name, [Mark("dots", [value], 0, INK)], rounding.plain(value), strong=True)

    rows = [
        ChartRow(
            name, arrow(a, b, head, ORANGE if size > 0 else BLUE), rounding.signed(size), value
        )
        for (name, value, size), a, b in zip(steps, ends, ends[1:], strict=False)
    ]
    rows = [stop("Baseline", ends[0]), *rows, stop("Prediction", result.predictions.iloc[at])]
    return RowChart.along(wording.axis_title(result), rows, result.baseline, **texts)


def _examples(result: Contributions, cells: wording.CellTexts) -> list[RowChart]:
    order = np.argsort(result.predictions.to_numpy(), kind="stable")
    chosen = {order[-1]: "the highest", order[0]: "the lowest"}
    titles = {at: f"Row {result.row_labels[at]}: {what} prediction" for at, what in chosen.items()}
    return [_steps(result, cells, at, _STEPS_OF_EXAMPLES, title=titles[at]) for at in titles]


def _importance(result: Contributions) -> RowChart:
    shown = result.importance.iloc[: wording.MOST_COLUMNS]
    rounding = Rounding.for_size(shown.iloc[0])
    rows = [ChartRow(str(name), bar(size), rounding.plain(size)) for name, size in shown.items()]
    return RowChart.along("Mean size of the contribution", rows)


def _effects(
    result: Contributions, cells: wording.CellTexts, drawn: np.ndarray
) -> list[Plot | RowChart]:
    """A chart for each leading column, all on one scale. Those of numbers come first."""
    importance = result.importance
    effects = result.contributions.iloc[drawn][importance[importance > 0].index[:_MOST_EFFECTS]]
    axis, charts = Axis.over("Contribution", 0, effects), list[Plot | RowChart]()
    for name, own in effects.items():
        column = result.values[name].iloc[drawn]
        if column.dtype.kind in "iufmM" and column.nunique() > 2:
            charts.append(_of_numbers(column, own.to_numpy(), axis))
        else:
            texts = [cells.text(at, result.values.columns.get_loc(name)) for at in drawn]
            charts.append(_of_categories(pd.Series(texts, name=name), own.to_numpy(), axis))
    return sorted(charts, key=lambda chart: isinstance(chart, RowChart))


def _of_numbers(column: pd.Series, effects: np.ndarray, y: Axis) -> Plot:
    known = column.notna().to_numpy()
    if column.dtype.kind == "M":
        values = column[known].to_numpy("datetime64[s]").astype(float)
        x = Axis.of_times("", values)
    elif column.dtype.kind == "m":
        x = Axis.over("Hours", values := (column[known] / pd.Timedelta(hours=1)).to_numpy(float))
    else:
        x = Axis.over("", values := column[known].to_numpy(float))
    marks, caption = [level(x, 0), Mark("cloud", values, effects[known])], ""
    if not known.all():
        marks.append(level(x, effects[~known].mean(), "dashed", ORANGE))
        caption = "The dashed line is the mean where the cell is missing."
    return Plot(str(column.name), x, y, marks, caption)


def _of_categories(texts: pd.Series, effects: np.ndarray, x: Axis) -> RowChart:
    common = texts.value_counts().index[:_MOST_CATEGORIES]
    parts = pd.Series(effects).groupby(texts.where(texts.isin(common), "(others)"))
    rng, rows = np.random.default_rng(0), []
    for name, mean in parts.mean().sort_values(ascending=False).items():
        own = parts.get_group(name)
        cloud = Mark("cloud", own, rng.uniform(-0.5, 0.5, len(own)))
        rows.append(ChartRow(name, [cloud, Mark("line", mean, [-0.8, 0.8], INK)]))
    return RowChart(x, rows, title=str(texts.name), caption="The short line is the mean.")
