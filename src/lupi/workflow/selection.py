"""`select`: which rows to label next."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from lupi.auto.selection import choose_rows
from lupi.cells.options import FrameOptions
from lupi.core.data import TrainingData
from lupi.core.target import Target
from lupi.core.task import check_task, infer_task
from lupi.core.validation import as_pandas, count_rows
from lupi.messages import InputError, Option, counted, note
from lupi.registry import REGRESSION
from lupi.solvers.arrays import Indices


def select(
    X: Any, y: Any = None, *, hidden: Any = None, count: int = 20, task: str | None = None
) -> Indices:
    """The unlabelled rows whose labels would help the default model most.

    Label them, and call it again or fit with `labels="chosen"`: they are no random sample.

    Parameters
    ----------
    X : data frame, array or sparse matrix of shape (n_rows, n_columns)
        The visible columns.
    y : array of shape (n_rows,), optional
        Classes or numbers. None or NaN marks an unlabelled row, and all may be unlabelled.
    hidden : data frame, series, array or sparse matrix with n_rows rows, optional
        The hidden columns. A row that is all missing has no hidden information.
    count : int
        How many rows to choose. If fewer are unlabelled, all of those are returned, with a note.
    task : "classification" or "regression", optional
        By default it follows from the labels, as in `compare`.

    Returns
    -------
    array of int
        Positions in X, from 0, with the most useful row first.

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
    n_rows = count_rows(as_pandas(X))
    labels = np.full(n_rows, None) if y is None else np.asarray(as_pandas(y), dtype=object)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"y needs one label for each of X's {n_rows:,} rows, with None or NaN where there is "
            f"none yet, but has shape {labels.shape}."
        )
    labels = labels.ravel()
    labelled = ~pd.isna(labels)
    if not (left := int(np.sum(~labelled))):
        raise InputError("No row is without a label, so there is nothing to choose from.")
    data = TrainingData.of(X, np.zeros(n_rows), hidden, task=REGRESSION).read(FrameOptions())
    target = None
    if len(pd.unique(labels[labelled])) > 1:
        target = Target.of(labels, task or infer_task(y, [data.X, data.hidden]))
    if left < count:
        note(f"That is every row without a label: {counted(left, 'row')}, and not {count:,}.")
    return choose_rows(data, labelled, target, min(int(count), left))
