"""`select`: which rows to label next."""

import os
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lupi.auto.selection import choose_rows
from lupi.cells.options import IMAGE_OPTIONS, FrameOptions
from lupi.core.data import TrainingData
from lupi.core.target import Target
from lupi.core.task import check_task, infer_task
from lupi.core.validation import as_pandas, count_rows
from lupi.messages import InputError, Option, counted, note, quoted
from lupi.registry import REGRESSION
from lupi.solvers.arrays import Indices
from lupi.tables.roles import Roles
from lupi.tables.table import Table
from lupi.tables.training import read_table_to_label


def select(
    X: Any,
    y: Any = None,
    *,
    hidden: Any = None,
    target: str | None = None,
    count: int = 20,
    task: str | None = None,
    **reading: Any,
) -> Any:
    """The unlabelled rows whose labels would help the default model most.

    Label them, and call it again or fit with `labels="chosen"`: they are no random sample.

    Parameters
    ----------
    X : data frame, array or sparse matrix of shape (n_rows, n_columns)
        The visible columns. With `target`, the whole table, or its path.
    y : array of shape (n_rows,), optional
        Classes or numbers. None or NaN marks an unlabelled row, and all may be unlabelled.
    hidden : data frame, series, array or sparse matrix with n_rows rows, optional
        The hidden columns, or with `target` their names.
    target : str, optional
        In place of y, the table's column of labels, which may be empty.
    count : int
        How many rows to choose. If fewer are unlabelled, all of those are returned, with a note.
    task : "classification" or "regression", optional
        By default it follows from the labels, as in `compare`.
    **reading
        With `target`, the other keywords of `TableModel.fit`. Without it, those about images.

    Returns
    -------
    array of int, or pyarrow.Table
        Positions in X, from 0, with the most useful row first. With `target`, those rows as they
        were read, after a column "row" that numbers them as a spreadsheet does.

    Examples
    --------
    >>> import numpy as np, lupi
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> lupi.select(X[:, :3], hidden=X[:, 3:], count=10).shape
    (10,)
    """
    check_task(task)
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError(Option("count"), f" takes a whole number of rows, 1 or more: {count!r}.")
    if target is not None:
        if y is not None:
            raise TypeError("With target, the table has the labels: leave out y.")
        roles, options = Roles.among(target=target, hidden=hidden, task=task, **reading)
        table, kept, data, y, task = read_table_to_label(X, roles, options)
        return _rows_of(table, kept[_choose(data, y, task, count)])
    if (others := reading.keys() - set(IMAGE_OPTIONS)) or isinstance(X, str | os.PathLike):
        given = repr(min(others)) if others else "A path"
        raise TypeError(f"{given} needs target, the name of the table's column of labels.")
    n_rows = count_rows(as_pandas(X))
    y = np.full(n_rows, None) if y is None else as_pandas(y)
    if np.shape(y) not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"y needs one label for each of X's {n_rows:,} rows, with None or NaN where there is "
            f"none yet, but has shape {np.shape(y)}."
        )
    data = TrainingData.of(X, np.zeros(n_rows), hidden, task=REGRESSION)
    return _choose(data.read(FrameOptions.offering(IMAGE_OPTIONS, reading)), y, task, count)


def _choose(data: TrainingData, y: Any, task: str | None, count: int) -> Indices:
    labels = np.asarray(y, dtype=object).ravel()
    labelled = ~pd.isna(labels)
    if not (left := int(np.sum(~labelled))):
        raise InputError("No row is without a label, so there is nothing to choose from.")
    target = None
    if len(pd.unique(labels[labelled])) > 1:
        target = Target.of(labels, task or infer_task(y, [data.X, data.hidden]))
    if left < count:
        note(f"That is every row without a label: {counted(left, 'row')}, and not {count:,}.")
    return choose_rows(data, labelled, target, min(int(count), left))


def _rows_of(table: Table, positions: Indices) -> pa.Table:
    number, columns = "row", {}
    while number in table.all_names:
        number += "_"
    for name in table.all_names:
        try:
            columns[name] = table.cells(name).for_output().take(positions)
        except InputError:  # An ignored column need not make sense.
            note(f"The rows come without {quoted(name)}, which cannot be read.")
    return pa.table({number: table.rows[positions]} | columns)
