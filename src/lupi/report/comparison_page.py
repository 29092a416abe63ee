"""A comparison as HTML: the page to forward, and the shorter form for a notebook."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.experiment import CEILING, CONTROL, LABELLED_ROWS
from lupi.assessment.result import Findings
from lupi.report import comparison_wording as wording
from lupi.report.axes import Axis
from lupi.report.charts import (
    BLUE,
    COLOURS,
    GREY,
    ChartRow,
    Mark,
    Plot,
    RowChart,
    band,
    interval,
    level,
)
from lupi.report.outcomes import outcome_of
from lupi.report.pages import render
from lupi.report.text import INTERVAL, score_title

PAGE, NOTEBOOK = "comparison.html", "comparison_notebook.html"

_ROLES = {
    "verdict": ("the method of the verdict", BLUE),
    "further": ("other methods", "#6aa5d4"),
    CEILING: ("out of reach", "#b36a00"),
}
_CHECKS = ("checks", GREY)
_EXPLAINED = {CONTROL: "control (shuffled)", CEILING: "ceiling (sees hidden)"}
_BLOCK_KEY = [("the interval is above zero", BLUE), ("it is not", GREY)]
# Past this multiple of the other rows' range, the ceiling would squeeze their intervals to dots.
_CEILING_APART = 3
_MOST_BLOCKS = 25


def render_comparison(template: str, result: Findings, **values: Any) -> str:
    """`values` are the worded `warnings` and `notes`, and for the page what was read."""
    score = score_title(result.scoring)
    curves = [_curve(points, c, score) for c, points in result.curves.groupby("curve", sort=False)]
    return render(
        template,
        result=result,
        wording=wording,
        outcome=outcome_of(result),
        gains=list(_gains(result, score)),
        gains_key=list(dict.fromkeys(_ROLES.get(role, _CHECKS) for role in result.table["role"])),
        blocks=_blocks(result, score) if len(result.blocks) else [],
        blocks_key=_BLOCK_KEY,
        curves=list(zip(curves, wording.curve_cells(result), strict=True)),
        **values,
    )


def _gains(result: Findings, score: str) -> Iterator[RowChart]:
    table, rounding = result.table, wording.rounding_of(result)
    rows = {
        name: ChartRow(
            _EXPLAINED.get(name, name),
            interval(row["gain"], row["low"], row["high"], _ROLES.get(row["role"], _CHECKS)[1]),
            rounding.signed(row["gain"]),
            strong=row["role"] == "verdict",
        )
        for name, row in table.iterrows()
    }
    others = table.drop(CEILING)
    span = max(others["high"].max(), 0) - min(others["low"].min(), 0)
    apart = [rows.pop(CEILING)] if 0 < _CEILING_APART * span < table.loc[CEILING, "high"] else []
    yield RowChart.along(
        f"Gain in {score} over the plain model, with its {INTERVAL}", rows.values()
    )
    if apart:
        yield RowChart.along("The ceiling, on its own scale", apart)


def _blocks(result: Findings, score: str) -> list[RowChart]:
    """What each block gains alone, and what is lost without it, on one scale."""
    blocks, rounding = result.blocks, wording.rounding_of(result)
    shown = blocks.sort_values("gain", ascending=False, kind="stable")[:_MOST_BLOCKS]
    best = f"The {len(shown)} best of {len(blocks):,} blocks." * (len(shown) < len(blocks))
    axis = Axis.over("", 0, shown)

    def side(title: str, label: str, columns: list[str]) -> RowChart:
        rows = [
            ChartRow(
                name, interval(value, low, high, BLUE if low > 0 else GREY), rounding.signed(value)
            )
            for name, value, low, high in shown[columns].itertuples()
        ]
        return RowChart(replace(axis, title=label), rows, title=title, caption=best)

    return [
        side("With this block alone", f"Gain in {score}", ["gain", "low", "high"]),
        side("Lost without it", f"Fall in {score}", ["lost", "lost_low", "lost_high"]),
    ]


def _curve(points: pd.DataFrame, curve: str, score: str) -> tuple[list[Plot], list[Any]]:
    """The scores and the gains along one curve, and the colour of each method."""
    place = np.log if curve == LABELLED_ROWS else np.asarray
    values = np.unique(points["value"])
    labels = [wording.curve_value(curve, value) for value in values]
    x = Axis.labelled(wording.CURVE_TITLES[curve], place(values), labels)
    scores, gains, key = [], [level(x, 0)], []
    for (name, line), colour in zip(points.groupby("method", sort=False), cycle(COLOURS)):
        at = place(line["value"].to_numpy(float))
        scores += [Mark("dashed", at, line["plain"], colour)]
        scores += [Mark(look, at, line["score"], colour) for look in ("line", "dots")]
        gains += [band(at, line["low"], line["high"], colour)]
        gains += [Mark(look, at, line["gain"], colour) for look in ("line", "dots")]
        key.append((name, colour))
    of_scores = Axis.over(score, points[["score", "plain"]])
    of_gains = Axis.over(f"Gain in {score}", 0, points[["low", "high"]])
    return [
        Plot("Scores", x, of_scores, scores, "A dashed line is the method's plain model."),
        Plot("Gains", x, of_gains, gains, f"A band is the {INTERVAL}."),
    ], key
