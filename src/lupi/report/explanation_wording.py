"""An explanation in words and in tables of text."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lupi.assessment.explanation import Contributions
from lupi.cells.spelling import cell_text
from lupi.columns.text import is_prose
from lupi.messages import counted
from lupi.report.text import Rounding, aligned, named, wrapped

MOST_COLUMNS = 20
CAUTION = (
    "This is what the model uses, not what causes the outcome. Columns that carry the same "
    "information share its credit."
)

_EXPLAINED = {
    "number": "the prediction of {target}",
    "probability": "the probability that {target} is {positive}",
    "score": "the score for {target} being {positive}",
}


class CellTexts:
    """The explained rows' own cells as text.

    Free text may be a patient's notes, so of many rows none is quoted.
    """

    def __init__(self, result: Contributions) -> None:
        self._columns = [column.array for _, column in result.values.items()]
        self._prose = [
            column.dtype.kind == "O" and is_prose(map(cell_text, column.dropna()))
            for _, column in result.values.items()
        ]

    def text(self, row: int, column: int) -> str:
        if pd.isna(value := self._columns[column][row]):
            return "(missing)"
        if isinstance(value, float | np.floating) and (abs(float(value)) > 1e12 or value % 1):
            return f"{value:.7g}"
        if isinstance(value, pd.Timedelta):
            return str(value)
        return "(free text)" if self._prose[column] else cell_text(value)


class Reasons(NamedTuple):
    """A row's prediction, and the name, the cell and the contribution of its leading columns."""

    row: str
    prediction: str
    columns: list[tuple[str, str, str]]


def explained(result: Contributions) -> str:
    target = "the target" if result.target is None else named(result.target)
    by = "" if result.horizon is None else f" at time {result.horizon:g}"
    return _EXPLAINED[result.scale].format(target=target, positive=named(result.positive)) + by


def axis_title(result: Contributions) -> str:
    return "T" + explained(result)[1:]


def rounding_of(result: Contributions) -> Rounding:
    """For predictions and contributions, which add up, and so share their last digit."""
    least = abs(result.baseline) / (1 if result.scale == "probability" else 10)
    return Rounding.for_size(max(result.importance.iloc[0], least))


def headline(result: Contributions) -> str:
    if len(result.predictions) == 1:
        prediction = rounding_of(result).plain(result.predictions.iloc[0])
        return f"In this row, {explained(result)} comes to {prediction}"
    leading = result.importance[result.importance > 0].index[:3]
    if leading.empty:
        return f"No column moves {explained(result)} in these rows"
    return f"What moves {explained(result)} most: {', '.join(map(named, leading))}"


def subject(result: Contributions) -> str:
    count, rows = result.background_rows, len(result.predictions)
    background = (
        f"{count:,} of these rows" if result.own_background else counted(count, "background row")
    )
    baseline = rounding_of(result).plain(result.baseline)
    opening = (
        "Each column's contribution is a step from the baseline towards that."
        if rows == 1
        else "A column's importance is how far it moves that from the baseline, on average over "
        f"{rows:,} rows."
    )
    return f"{opening} The baseline, {baseline}, is the mean over {background}."


def reasons(result: Contributions, cells: CellTexts, rows: int, most: int) -> list[Reasons]:
    """For the first rows, the columns that moved each one most."""
    rounding, names, found = rounding_of(result), result.values.columns, []
    for at, own in enumerate(result.contributions.to_numpy()[:rows]):
        leading = [j for j in np.argsort(-np.abs(own), kind="stable")[:most] if own[j]]
        columns = [(str(names[j]), cells.text(at, j), rounding.signed(own[j])) for j in leading]
        prediction = rounding.plain(result.predictions.iloc[at])
        found.append(Reasons(str(result.row_labels[at]), prediction, columns))
    return found


def ranking_cells(result: Contributions, most: int | None = None) -> list[list[str]]:
    """The columns by importance, or those of a single row with their signed contributions."""
    importance = result.importance
    if len(result.predictions) == 1:
        own, rounding = result.contributions.iloc[0], rounding_of(result)
        rows = [[str(name), rounding.signed(own[name])] for name in importance.index[:most]]
        return [["Column", "Contribution"], *rows]
    rounding, total = Rounding.for_size(importance.iloc[0]), importance.sum() or 1.0
    rows = [
        [str(name), rounding.plain(size), f"{size / total:.0%}"]
        for name, size in importance.iloc[:most].items()
    ]
    return [["Column", "Importance", "Share"], *rows]


def as_text(result: Contributions) -> str:
    rest = len(result.importance) - 3 * MOST_COLUMNS
    table = aligned(ranking_cells(result, 3 * MOST_COLUMNS)) + f"\nand {rest:,} more" * (rest > 0)
    opening = wrapped([f"{headline(result)}.", subject(result)], "")
    return "\n\n".join([opening, table, wrapped([CAUTION], "")])
