"""An evaluation as HTML."""

from collections.abc import Mapping
from typing import Any

from lupi.assessment.evaluation import Performance
from lupi.report import evaluation_wording as wording
from lupi.report.charts import ChartRow, RowChart, interval
from lupi.report.outcomes import outcome_of
from lupi.report.pages import render
from lupi.report.text import INTERVAL


def render_evaluation(result: Performance, template: str, **values: Any) -> str:
    outcome = outcome_of(result)
    parts = [
        (title, own, _parts_chart(result, own, outcome.subgroup_score))
        for title, own in wording.breakdowns(result)
    ]
    return render(template, result=result, wording=wording, outcome=outcome, parts=parts, **values)


def _parts_chart(
    result: Performance, parts: Mapping[str, Mapping[str, Any]], score: str
) -> RowChart:
    sign = -1 if score.startswith("neg_") else 1
    rows = []
    for name, part in parts.items():
        found = part["scores"][score]
        marks = interval(*(sign * found[key] for key in ("value", "low", "high")))
        rows.append(ChartRow(name, marks, wording.figures(result, score, found)[0]))
    axis = f"{wording.TITLES[score]}, with its {INTERVAL}. The upright line is that of all rows."
    return RowChart.along(axis, rows, guide=sign * result.scores[score]["value"])
