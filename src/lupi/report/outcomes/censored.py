"""An outcome that is an event by a horizon, which some rows were not followed to."""

from typing import Any

from lupi.assessment.evaluation import Performance
from lupi.assessment.result import DataSummary
from lupi.messages import counted
from lupi.report.outcomes.classes import ClassView
from lupi.report.text import named, percent


class CensoredView(ClassView):
    observed = "Observed by Kaplan-Meier"

    def summary(self, data: DataSummary) -> tuple[str, list[tuple[str, str]]]:
        assert data.follow_up is not None
        count = data.follow_up["censored"]
        censored = "censored earlier", f"{count:,} ({percent(count / data.labelled)})"
        return f"At {data.follow_up['horizon']:g}", [*super().summary(data)[1], censored]

    def scope(self, data: DataSummary) -> str:
        return _scope(data.follow_up)

    def subject(self, result: Performance, target: str) -> str:
        estimates = "" if result.outcomes.weight.all() else " Shares and counts are estimates."
        return f"{_scope(result.follow_up)}{estimates} {super().subject(result, target)}"


def _scope(follow_up: Any) -> str:
    event, count = named(follow_up["event"]), follow_up["censored"]
    text = f"The outcome is the event ({event}) by the horizon of {follow_up['horizon']:g}."
    weighted = f" The scoring is weighted for the {counted(count, 'row')} censored before it."
    return text + weighted * bool(count)
