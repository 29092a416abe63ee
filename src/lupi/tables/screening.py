"""Find the columns that a model should not learn from, and those that were probably misread."""

import re

import numpy as np
import pandas as pd

from lupi.cells.numbers import is_number
from lupi.cells.options import MAX_CATEGORIES
from lupi.cells.spelling import cell_text
from lupi.columns.category import Category
from lupi.columns.column import Column
from lupi.columns.empty import Empty
from lupi.columns.number import Number
from lupi.columns.text import Text
from lupi.messages import InputError, Option, Quote, listed, note, quoted
from lupi.tables.roles import Assignment
from lupi.tables.table import Read

EMPTY, IDENTIFIER, PROSE = "empty", "looks like a row identifier", "free text"

_IDENTIFIER_NAME = re.compile(
    r"(?i)(^|[\W_])(key|index|idx|row|no|nr|code|mrn|seqn|ssn)\.?$|id\.?$|^(id[\W_]|unnamed|#$)"
)
_WORD_ENDING_IN_ID = re.compile(
    r"(?i:(^|[\W_])[ab]|pa|ac|lip|flu|val|sol|liqu|gr|cov|[lr]o|rap|hum|hybr|morb)id$"
)
_FEW_ROWS = 20
_UNLIKELY_REPEATS = 7  # With so many expected, none occurs once in a thousand times.


def screen(read: Read, plan: Assignment) -> None:
    """Take empty columns, identifiers and prose that nobody asked for out of the plan."""
    had_hidden, empty = plan.hidden, []
    for name in plan.visible + plan.hidden:
        column, values = read[name]
        if isinstance(column, Empty) or (known := values.rename(name).dropna()).empty:
            empty.append(name)
        elif name in plan.insisted | plan.free_text or not _is_identifier(known, column):
            continue
        elif not isinstance(column, Text):
            plan.left_out[name] = IDENTIFIER
            note(
                f"Left out {quoted(name)}: it {IDENTIFIER}, with a new value in nearly every row",
                Quote(f" (such as {quoted(cell_text(known.iloc[0]))})"),
                *(". To keep it, pass ", Option("use", name), "."),
            )
        elif name in plan.visible:
            plan.left_out[name] = PROSE
            note(
                f"Left out {quoted(name)}: it holds free text. To learn from its words, pass ",
                *(Option("free_text", name), "."),
            )
    if empty:
        plan.left_out |= dict.fromkeys(empty, EMPTY)
        note(f"Left out {listed(empty)}: no values.")
    plan.leave_out()
    if had_hidden and not plan.hidden:
        raise InputError(f"No hidden column is left: {listed(had_hidden)} cannot be used.")


def point_out_misreadings(read: Read, plan: Assignment, declared: set[str]) -> None:
    """`declared` are the columns that the user or the file says hold categories."""
    prose = []
    for name in plan.visible + plan.hidden:
        column, values = read[name]
        if isinstance(column, Category):
            _check_categories(values.rename(name), name in declared, name in plan.insisted)
        elif isinstance(column, Number) and name not in plan.insisted:
            _check_numbers(values.rename(name))
        elif isinstance(column, Text) and name not in plan.free_text:
            prose.append(name)
    if prose:
        note(
            f"Read {listed(prose)} as free text. For categories, pass ", Option("text", prose), "."
        )


def _is_named_as_identifier(column: pd.Series) -> bool:
    name = str(column.name)
    name = name.lower() if name.isupper() else name
    return bool(_IDENTIFIER_NAME.search(name)) and not _WORD_ENDING_IN_ID.search(name)


def _is_identifier(known: pd.Series, column: Column) -> bool:
    named = _is_named_as_identifier(known)
    if isinstance(column, Category | Text):
        return (named or len(known) >= _FEW_ROWS) and known.nunique() > max(0.9 * len(known), 2)
    values = known.to_numpy()
    if values.dtype.kind != "f" or (values % 1).any():
        return False
    count = len(np.unique(values))
    if named:
        return count > max(0.9 * len(values), 2)
    # Incomes are whole and distinct too. But quantities that lie close together would repeat.
    if count < len(values) or count < _FEW_ROWS:
        return False
    return bool(np.ptp(values) < 1.25 * count or _expected_repeats(values) > _UNLIKELY_REPEATS)


def _expected_repeats(values: np.ndarray) -> float:
    """How many pairs would be equal if whole numbers this dense were drawn independently."""
    ordered = np.sort(values)
    return float(np.sum(9 / (ordered[10:] - ordered[:-10])) / 2)


def _check_numbers(column: pd.Series) -> None:
    """Point out whole numbers that may name their rows, where they may also be a quantity."""
    known, name = column.dropna(), quoted(column.name)
    if (count := known.nunique()) <= 10 or (known % 1).any():
        return
    if _is_named_as_identifier(column):
        note(
            f"Column {name} is named like an identifier, but is read as a quantity. If it says "
            "which rows belong together, pass ",
            *(Option("group", column.name), "."),
        )
    elif count == len(known) >= _FEW_ROWS and known.min() > 0:
        one_length = known.min() >= 1000 and len(f"{known.min():.0f}") == len(f"{known.max():.0f}")
        if one_length or known.is_monotonic_increasing:
            note(
                f"Column {name} has a different whole number in every row, and is read as a "
                "quantity. If it is an identifier, pass ",
                *(Option("ignore", column.name), "."),
            )


def _check_categories(column: pd.Series, declared: bool, insisted: bool) -> None:
    """Refuse or point out a text column that is unlikely to hold categories."""
    name, known = quoted(column.name), column.dropna()
    values = known.unique().tolist()
    if len(values) > MAX_CATEGORIES:
        advice: list[str | Option] = ["Leave it out"]
        advice += [] if insisted else [" with ", Option("ignore", column.name)]
        advice += (
            [] if declared else [", or read its words with ", Option("free_text", column.name)]
        )
        raise InputError(
            f"Column {name} has {len(values):,} different texts, such as {quoted(values[0])}. The "
            f"limit is {MAX_CATEGORIES:,} categories. ",
            *advice,
            ".",
        )
    if declared:
        return
    numeric = [value for value in values if is_number(value)]
    about = f"Column {name} is read as {len(values):,} categories"
    example = Quote(f", such as {quoted(values[0])}")
    # A word with a digit in it, such as "1%-24%", is an answer.
    words = [value for value in values if not any(map(str.isdigit, value))]
    if words and known.isin(numeric).mean() > 0.1:
        note(
            f"Column {name} mixes numbers and words",
            Quote(f" ({listed(numeric[:2] + words[:2])})"),
            ", and is read as categories. If the words mean that a value is missing, name them ",
            *("with ", Option("missing"), "."),
        )
    elif len(values) > 10 and all(re.match(r"[-+]?\d", value) for value in values):
        note(about, example, ". If these are quantities, save them as plain numbers.")
