"""An outcome that is a number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lupi.assessment.evaluation import Performance
from lupi.assessment.result import DataSummary
from lupi.report.axes import Axis
from lupi.report.charts import INK, Mark, Plot, band
from lupi.report.outcomes.view import OutcomeView

_MOST_POINTS = 1500


class NumberView(OutcomeView):
    leading_score = "r2"
    # A subgroup's R2 says as much of its own spread as of the model.
    subgroup_score = "neg_root_mean_squared_error"
    has_units = True

    def summary(self, data: DataSummary) -> tuple[str, list[tuple[str, str]]]:
        text = "Mean {mean:,.6g}, standard deviation {deviation:,.6g}".format(**data.numbers)
        return "Its numbers", [("", text)]

    def subject(self, result: Performance, target: str) -> str:
        level = result.level
        coverage = f" Coverage is that of its {100 * level:g}% intervals." if level else ""
        return f"The model predicts {target} as a number.{coverage}"

    def plots(self, result: Performance) -> list[Plot]:
        outcomes = result.outcomes
        rows = np.random.default_rng(0).permutation(result.rows)[:_MOST_POINTS]
        shown = outcomes.take(rows[outcomes.predicted[rows].argsort()])
        predicted, truth = shown.predicted, shown.truth
        bounds = np.transpose(np.nan if shown.bounds is None else shown.bounds)
        bounded = bool(np.isfinite(bounds).all())
        x, ends = Axis.over("Predicted", predicted), predicted[[0, -1]]

        def plot(title: str, y: str, height: Callable[..., Any], caption: str) -> Plot:
            marks = [band(predicted, *height(bounds, predicted))] if bounded else []
            marks.append(Mark("cloud", predicted, height(truth, predicted)))
            marks.append(Mark("dashed", ends, height(ends, ends), INK))
            caption += " The band is the prediction interval." * bounded
            caption += f" {len(rows):,} of the rows are drawn." * (len(rows) < result.rows)
            return Plot(title, x, Axis.over(y, *(mark.y for mark in marks)), marks, caption)

        agree, weak = "On the dashed line they agree.", "A trend or a funnel shows a weakness."
        return [
            plot("Predicted against observed", "Observed", lambda y, _: y, agree),
            plot("Errors", "Predicted less observed", lambda y, said: said - y, weak),
        ]
