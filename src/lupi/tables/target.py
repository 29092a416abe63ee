"""From the target column to class labels, or to numbers."""

import math

import numpy as np
import pandas as pd

from lupi.cells.options import MAX_CLASSES
from lupi.cells.spelling import MISSING_IN_NUMBERS, category, cell_text, folded
from lupi.messages import InputError, Option, counted, listed, note, quoted
from lupi.tables.roles import CLASSIFICATION, REGRESSION

_MANY_NUMERIC_CLASSES = 10


def threshold_labels(threshold: float) -> tuple[str, str]:
    return f"at least {threshold:.15g}", f"below {threshold:.15g}"


def class_position(classes: list | None, wanted: object) -> int:
    """Which of the classes a user names as the positive one. A number to predict has none."""
    if classes is None:
        raise InputError(Option("positive"), " names a class, but the target is a number.")
    labels, text = [category(cell_text(label)) for label in classes], category(cell_text(wanted))
    for spelling in (str, folded):
        if spelling(text) in (spelt := list(map(spelling, labels))):
            return spelt.index(spelling(text))
    raise InputError(
        Option("positive", wanted), f" is not a class. The classes are {listed(classes, 20)}."
    )


def read_target(
    column: pd.Series, task: str | None, threshold: float | None
) -> tuple[pd.Series, str]:
    """The target, and the task that it sets. The index of `column` has the rows' numbers.

    Labels are all str, all int or all bool, with None for an unlabelled row. Numbers have NaN.
    """
    name, known = quoted(column.name), column.dropna()
    if known.empty:
        raise InputError(f"The target {name} is empty in every row.")
    if known.dtype.kind == "M":
        raise InputError(f"The target {name} holds dates. It must hold classes or numbers.")
    if task is None and threshold is None and _is_measurement(known):
        task = REGRESSION
        note(
            f"The target {name} has {known.nunique():,} different numbers, so it is predicted as "
            "a number (regression). ",
            *_two_classes(known),
        )
    labels: list = []
    if task == REGRESSION:
        _check_numbers(known)
    elif threshold is not None:
        labels = _split(known, threshold)
    elif known.dtype.kind == "f":
        labels = _numbered(known, asked=task is not None)
    else:
        labels = _named(known)
    if len(unlabelled := column.index[column.isna()]):
        note(
            f"{name} is empty in {counted(len(unlabelled), 'row')} (the first is row "
            f"{unlabelled[0]}): read as unlabelled."
        )
    if task == REGRESSION:
        return column.reset_index(drop=True), task
    alone = pd.Series(labels, index=known.index).drop_duplicates(keep=False)
    if len(alone):
        note(
            f"Only one row has the class {listed(alone, 4)} (row {alone.index[0]}). "
            "Check that it is no slip of the keyboard, and no total."
        )
    y = np.full(len(column), None, dtype=object)
    y[column.notna().to_numpy()] = labels
    return pd.Series(y, name=column.name, dtype=object), CLASSIFICATION


def _is_measurement(known: pd.Series) -> bool:
    """Classes recur. A measurement takes a new value in most rows, or any of many fractions."""
    if known.dtype.kind != "f" or (count := known.nunique()) <= _MANY_NUMERIC_CLASSES:
        return False
    return bool(count > min(MAX_CLASSES, len(known) / 2) or (known % 1).any())


def _two_classes(known: pd.Series) -> tuple[str | Option, ...]:
    return "For two classes, pass ", Option("threshold"), f" (its median is {known.median():g})."


def _need_numbers(known: pd.Series, option: Option) -> None:
    if known.dtype.kind != "f":
        raise InputError(
            option,
            f" needs a numeric target, but {quoted(known.name)} holds {listed(known.unique(), 4)}.",
        )


def _check_numbers(known: pd.Series) -> None:
    _need_numbers(known, Option("task", REGRESSION))
    if known.nunique() == 1:
        raise InputError(
            f"The target {quoted(known.name)} is {known.iloc[0]:g} in every labelled row, so there "
            "is nothing to predict."
        )


def _split(known: pd.Series, threshold: float) -> list[str]:
    name = quoted(known.name)
    _need_numbers(known, Option("threshold"))
    if not math.isfinite(threshold) or not known.min() < threshold <= known.max():
        raise InputError(
            Option("threshold", threshold),
            f" leaves only one class: {name} runs from {known.min():g} to {known.max():g}.",
        )
    return np.where(known >= threshold, *threshold_labels(threshold)).tolist()


def _numbered(known: pd.Series, asked: bool) -> list[int] | list[str]:
    name, count = quoted(known.name), known.nunique()
    whole = (known % 1 == 0).all()
    as_number = "To predict it as a number, pass ", Option("task", REGRESSION), ". "
    if count > MAX_CLASSES:
        raise InputError(
            f"The target {name} has {count:,} different numbers. The limit is {MAX_CLASSES} "
            "classes. ",
            *as_number,
            *_two_classes(known),
        )
    if count > _MANY_NUMERIC_CLASSES and not asked:
        each = f"Each of the {count} numbers in {name} is a class of its own. "
        note(each, *as_number, *_two_classes(known))
    _refuse_one_class(name, [f"{value:g}" for value in known.unique()])
    return [int(value) for value in known] if whole else [f"{value:.15g}" for value in known]


def _named(known: pd.Series) -> list[str] | list[bool]:
    name, classes = quoted(known.name), known.unique().tolist()
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The target {name} has {len(classes):,} classes. The limit is {MAX_CLASSES}."
        )
    _refuse_one_class(name, classes)
    for label in classes:
        if label.lower() in MISSING_IN_NUMBERS:
            note(
                f"{quoted(label)} is read as a class of {name}. "
                "If it marks rows without a label, pass ",
                Option("missing", label),
                ".",
            )
    return (known == "true").tolist() if set(classes) == {"true", "false"} else known.tolist()


def _refuse_one_class(name: str, classes: list[str]) -> None:
    if len(classes) == 1:
        raise InputError(
            f"The target {name} has only one class, {listed(classes)}. It needs two or more."
        )
