"""What results say and draw for each kind of outcome. A new kind is a class and a line here."""

from typing import Any

from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.report.outcomes.censored import CensoredView
from lupi.report.outcomes.classes import ClassView
from lupi.report.outcomes.numbers import NumberView
from lupi.report.outcomes.view import OutcomeView

_OUTCOMES: dict[str, OutcomeView] = {CLASSIFICATION: ClassView(), REGRESSION: NumberView()}


def outcome_of(result: Any) -> OutcomeView:
    return CensoredView() if result.follow_up else _OUTCOMES[result.task]
