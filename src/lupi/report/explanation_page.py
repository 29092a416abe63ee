"""An explanation as HTML, with its plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from lupi.assessment.explanation import Contributions
from lupi.cells.spelling import cell_text
from lupi.core.text import is_prose
from lupi.report import explanation_wording as wording
from lupi.report import figures
from lupi.report.figures import BLUE, COLOURS, INK
from lupi.report.pages import render
from lupi.report.panels import LIST_WIDTH, Panel, draw_points, new_panel

_MOST_EFFECTS, _MOST_POINTS, _MOST_CATEGORIES = 8, 600, 10


def render_explanation(
    result: Contributions, template: str = "explanation.html", **values: Any
) -> str:
    importance = result.importance
    leading = importance[importance > 0].index[: _MOST_EFFECTS if values else 0]
    rows = np.random.default_rng(0).permutation(len(result.values))[:_MOST_POINTS]
    effects = result.contributions.iloc[rows][leading]
    low, high = effects.to_numpy().min(initial=0), effects.to_numpy().max(initial=0)
    limits = low - (high - low) / 20, high + (high - low) / 20
    return render(
        template,
        result=result,
        wording=wording,
        importance_image=_importance_image(result),
        panels=[
            _effect(result.values[n].iloc[rows], effects[n].to_numpy(), limits) for n in leading
        ],
        drawn=len(rows),
        **values,
    )


def _importance_image(result: Contributions) -> str:
    shown = result.importance.iloc[: wording.MOST_COLUMNS]
    with new_panel(0.7 + 0.26 * len(shown), LIST_WIDTH) as axes:
        axes.barh(range(len(shown)), shown, color=BLUE, height=0.65)
        figures.draw_zero(axes)
        figures.name_rows(axes, list(map(figures.label, shown.index)))
        axes.set_xlabel("Mean size of the contribution")
        return figures.embedded(axes.figure)


def _effect(cells: pd.Series, effects: np.ndarray, limits: tuple[float, float]) -> Panel:
    known = cells.notna().to_numpy()
    with new_panel(3.0) as axes:
        if cells.dtype.kind in "iufM" and cells.nunique() > 2:
            caption = _draw_numbers(axes, cells[known], effects[known], effects[~known])
            axes.set(ylabel="Contribution", ylim=limits)
        else:
            caption = _draw_categories(axes, cells, effects)
            axes.set(xlabel="Contribution", xlim=limits)
        return Panel(str(cells.name), figures.embedded(axes.figure), caption)


def _draw_numbers(axes: Any, cells: pd.Series, effects: np.ndarray, of_missing: np.ndarray) -> str:
    axes.axhline(0, color=INK, linewidth=0.8)
    if cells.dtype.kind == "M":
        # A placeholder such as 9999-12-31 would put the axis's margin beyond the calendar.
        days = cells.to_numpy("datetime64[s]").clip(np.datetime64("1700"), np.datetime64("2300"))
        draw_points(axes, days, effects)
        axes.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=3, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
    else:
        draw_points(axes, cells.to_numpy(float), effects)
        axes.locator_params("x", nbins=5)
    axes.set_xlabel(figures.label(cells.name))
    if not len(of_missing):
        return ""
    axes.axhline(of_missing.mean(), color=COLOURS[1], linestyle="--", linewidth=1)
    return "The dashed line is the mean where the cell is missing."


def _draw_categories(axes: Any, cells: pd.Series, effects: np.ndarray) -> str:
    texts = cells.astype(object).map(cell_text, na_action="ignore")
    if prose := is_prose(texts.dropna()):  # It may be a patient's notes, so the page quotes none.
        texts = texts.mask(texts.notna(), "(text)")
    texts = texts.fillna("(missing)")
    common = texts.value_counts().index[:_MOST_CATEGORIES]
    texts = texts.where(texts.isin(common), "(others)").to_numpy()
    means = pd.Series(effects).groupby(texts).mean().sort_values(ascending=False)
    spread = np.random.default_rng(0).uniform(-0.25, 0.25, len(texts))
    draw_points(axes, effects, means.index.get_indexer(texts) + spread)
    axes.plot(means, range(len(means)), "|", color=INK, markersize=14, markeredgewidth=2)
    figures.draw_zero(axes)
    figures.name_rows(axes, [figures.label(_short(text)) for text in means.index])
    axes.locator_params("x", nbins=4)
    return "Free text, which is not quoted here." if prose else "The bar is each category's mean."


def _short(text: str) -> str:
    return text if len(text) <= 20 else text[:17] + "..."
