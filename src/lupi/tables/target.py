"""From the target column to class labels, or to numbers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.options import MAX_CLASSES
from lupi.cells.reader import Cells
from lupi.cells.spelling import MISSING_IN_NUMBERS
from lupi.columns.category import Category
from lupi.columns.column import Column
from lupi.columns.duration import Duration
from lupi.columns.number import Number
from lupi.columns.outliers import outlying_labels
from lupi.columns.quantity import Quantity
from lupi.columns.reading import column_of
from lupi.core.positive import threshold_labels
from lupi.core.task import infer_task, task_note
from lupi.messages import InputError, Option, counted, listed, note, quoted, warn
from lupi.registry import CLASSIFICATION, REGRESSION


def target_column(cells: Cells, text: set[str]) -> Column:
    """A target that is declared to hold categories keeps its numbers, which then name classes."""
    undeclared = Cells(cells.reader, cells.name, cells.array, cells.rows)
    column = column_of(undeclared, text)
    return column if isinstance(column, Quantity | Category) else Category.recognize(undeclared)


def read_target(
    cells: Cells,
    kind: Column,
    values: pd.Series,
    task: str | None,
    threshold: float | None,
    tables: list[Any],
) -> tuple[pd.Series, str, Column]:
    """The target, its task, and what reads it in new rows. `tables` are the other columns.

    Labels are all str, all int or all bool, with None for an unlabelled row. Numbers have NaN.
    """
    name, column = quoted(cells.name), values.set_axis(cells.rows).rename(cells.name)
    unlabelled = column.index[column.isna()]
    if isinstance(kind, Duration):
        kind, column = Number(), column / np.timedelta64(1, "s")
    if isinstance(kind, Number):
        unread, codes = outlying_labels(column.to_numpy(), cells.name, cells.reader, cells.rows)
        kind, column = replace(kind, codes=kind.codes + codes), column.mask(unread)
    if (known := column.dropna()).empty:
        raise InputError(f"The target {name} is empty in every row.")
    if known.dtype.kind == "M":
        raise InputError(f"The target {name} holds dates. It must hold classes or numbers.")
    if task is None and threshold is None and not cells.is_categorical:
        task = infer_task(column, tables)
        if message := task_note(f"The target {name}", column, task):
            warn(message)
    labels: list = []
    if task == REGRESSION:
        _check_numbers(known)
    elif threshold is not None:
        labels = _split(known, threshold)
    elif known.dtype.kind == "f":
        labels = _numbered(known, cells.are_true_or_false)
    else:
        labels = _named(known, cells.is_categorical or getattr(kind, "verbatim", False))
    if len(unlabelled):
        note(
            f"{name} is empty in {counted(len(unlabelled), 'row')} (the first is row "
            f"{unlabelled[0]}): read as unlabelled."
        )
    if task == REGRESSION:
        return column.reset_index(drop=True), task, kind
    alone = pd.Series(labels, index=known.index).drop_duplicates(keep=False)
    if len(alone):
        note(
            f"Only one row has the class {listed(alone, 4)} (row {alone.index[0]}). "
            "Check that it is no slip of the keyboard, and no total."
        )
    y = np.full(len(column), None, dtype=object)
    y[column.notna().to_numpy()] = labels
    return pd.Series(y, name=column.name, dtype=object), CLASSIFICATION, kind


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


def _numbered(known: pd.Series, are_true_or_false: bool) -> list:
    name, count = quoted(known.name), known.nunique()
    if count > MAX_CLASSES:
        raise InputError(
            f"The target {name} has {count:,} different numbers. The limit is {MAX_CLASSES} "
            "classes. ",
            *("To predict it as a number, pass ", Option("task", REGRESSION), ". "),
            *_two_classes(known),
        )
    _refuse_one_class(name, [f"{value:g}" for value in known.unique()])
    if (known % 1).any():
        return [f"{value:.15g}" for value in known]
    return list(map(bool if are_true_or_false else int, known))


def _named(known: pd.Series, is_declared: bool) -> list[str] | list[bool]:
    name, classes = quoted(known.name), known.unique().tolist()
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The target {name} has {len(classes):,} classes. The limit is {MAX_CLASSES}."
        )
    _refuse_one_class(name, classes)
    for label in classes:
        # "None" of the symptoms and a "-" beside a "+" are answers.
        is_answer = label.lower() in ("none", "nil") or "+" in classes
        if label.lower() in MISSING_IN_NUMBERS and not (is_answer or is_declared):
            raise InputError(
                f"The target {name} holds {quoted(label)}. If that means no label, pass ",
                *(Option("missing", label), ". If it is a class, pass "),
                *(Option("text", known.name), "."),
            )
        if label.lower() in ("none", "nil") and not is_declared:
            advice = "If it marks rows without a label, pass ", Option("missing", label), "."
            note(f"{quoted(label)} is read as a class of {name}. ", *advice)
    return (known == "true").tolist() if set(classes) == {"true", "false"} else known.tolist()


def _refuse_one_class(name: str, classes: list[str]) -> None:
    if len(classes) == 1:
        raise InputError(
            f"The target {name} has only one class, {listed(classes)}. It needs two or more."
        )
