"""What a kind of outcome has to tell the pages and the text."""

from abc import ABC, abstractmethod

from lupi.assessment.evaluation import Performance
from lupi.assessment.result import DataSummary
from lupi.report.charts import Plot


class OutcomeView(ABC):
    leading_score: str
    """The score in an evaluation's headline."""
    subgroup_score: str
    """The score that is drawn for each subgroup."""
    has_units: bool
    """Whether errors are in the target's own unit."""

    @abstractmethod
    def summary(self, data: DataSummary) -> tuple[str, list[tuple[str, str]]]:
        """For a comparison: a heading, and pairs of a name and its figures."""

    @abstractmethod
    def subject(self, result: Performance, target: str) -> str:
        """What the model predicts, in a sentence or two."""

    @abstractmethod
    def plots(self, result: Performance) -> list[Plot]: ...

    def scope(self, data: DataSummary) -> str:
        """For a comparison: what its scores are about, if the target's name does not say."""
        return ""

    def key(self, result: Performance) -> list[tuple[str, str]]:
        """The name and the colour of each line, if the plots have several."""
        return []
