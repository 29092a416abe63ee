"""An outcome that is a number."""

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
        predicted, truth = outcomes.predicted[rows], outcomes.truth[rows]
        margin = outcomes.margin if outcomes.margin and np.isfinite(outcomes.margin) else 0.0
        x, ends = Axis.over("Predicted", predicted), np.array([predicted.min(), predicted.max()])

        def plot(title: str, y: str, heights: np.ndarray, ideal: np.ndarray, caption: str) -> Plot:
            marks = [band(ends, ideal - margin, ideal + margin)] * bool(margin)
            marks += [Mark("cloud", predicted, heights), Mark("dashed", ends, ideal, INK)]
            caption += " The band is the prediction interval." * bool(margin)
            caption += f" {len(rows):,} of the rows are drawn." * (len(rows) < result.rows)
            return Plot(title, x, Axis.over(y, *(mark.y for mark in marks)), marks, caption)

        agree, weak = "On the dashed line they agree.", "A trend or a funnel shows a weakness."
        return [
            plot("Predicted against observed", "Observed", truth, ends, agree),
            plot("Errors", "Predicted less observed", predicted - truth, 0 * ends, weak),
        ]
