"""Find the columns that a model should not learn from, and those that were probably misread."""

import re

import numpy as np
import pandas as pd

from lupi.cells.numbers import is_number
from lupi.cells.options import MAX_CATEGORIES
from lupi.core.text import is_prose
from lupi.messages import InputError, Option, listed, note, quoted

EMPTY, IDENTIFIER, PROSE = "empty", "looks like a row identifier", "free text"

_IDENTIFIER_NAME = re.compile(
    r"(?i)(^|[\W_])(key|index|idx|row|no|nr|code|mrn|seqn|ssn)\.?$|id\.?$|^(id[\W_]|unnamed|#$)"
)
_WORD_ENDING_IN_ID = re.compile(
    r"(?i:(^|[\W_])[ab]|pa|ac|lip|flu|val|sol|liqu|gr|cov|[lr]o|rap|hum|hybr|morb)id$"
)
_FEW_ROWS = 20
_UNLIKELY_REPEATS = 7  # With so many expected, none occurs once in a thousand times.
_MANY_CATEGORIES = 50


def reason_to_leave_out(column: pd.Series) -> str | None:
    known = column.dropna()
    if known.empty:
        return EMPTY
    if not _is_identifier(known):
        return None
    return PROSE if known.dtype == object and is_prose(known) else IDENTIFIER


def _is_named_as_identifier(column: pd.Series) -> bool:
    name = str(column.name)
    name = name.lower() if name.isupper() else name
    return bool(_IDENTIFIER_NAME.search(name)) and not _WORD_ENDING_IN_ID.search(name)


def _is_identifier(known: pd.Series) -> bool:
    named = _is_named_as_identifier(known)
    if known.dtype == object:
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


def check_numbers(column: pd.Series) -> None:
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


def check_categories(column: pd.Series, declared: bool, insisted: bool) -> None:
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
    numeric = [value for value in values if is_number(value)]
    with_unit = [value for value in values if re.match(r"[-+]?\d", value)]
    if not declared and is_prose(known):
        note(
            f"Column {name} is read as {len(values):,} categories. To learn from its words, pass ",
            *(Option("free_text", column.name), "."),
        )
    elif known.isin(numeric).mean() > 0.1 and not declared:
        words = [value for value in values if not is_number(value)]
        note(
            f"Column {name} mixes numbers and words ({listed(numeric[:2] + words[:2])}), and "
            "is read "
            "as categories. If the words mean that a value is missing, name them with ",
            Option("missing"),
            ".",
        )
    elif len(with_unit) == len(values) > 10 and not declared:
        note(
            f"Column {name} is read as {len(values):,} categories, such as {quoted(values[0])}. "
            "If these are quantities, save them as plain numbers."
        )
    elif len(values) > _MANY_CATEGORIES and not declared:
        note(
            f"Column {name} is read as {len(values):,} categories, such as {quoted(values[0])}. "
            "If it says which rows belong together, pass ",
            Option("group", column.name),
            ".",
        )
