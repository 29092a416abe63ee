"""Whether a target that nobody described holds classes or numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import chdtri
from sklearn.base import is_regressor

from lupi.cells.options import check_choice
from lupi.core.data import pick_rows
from lupi.core.ranks import ranked_columns
from lupi.core.validation import as_pandas, check_hidden, count_rows
from lupi.messages import InputError, Note, Option
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import Floats

# More different whole numbers than this are a quantity.
MANY_CLASSES = 10
_NOUNS = {CLASSIFICATION: "classes", REGRESSION: "numbers"}
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_ROWS_TO_SCAN, _COLUMNS_TO_SCAN, _CATEGORIES_TO_SCAN = 3000, 256, 12
# A code has at least this many rows, and such codes hold this share of the rows.
_ROWS_PER_CODE, _COVERED = 3, 0.8
# Most successive codes differ at this level of significance, and by this share of what any two do.
_P_VALUE, _UNORDERED = 0.02, 0.5


def check_task(task: str | None) -> None:
    check_choice("task", task, [CLASSIFICATION, REGRESSION])


def is_for_numbers(method: Any) -> bool:
    """Whether this is a regressor. A name or a class says nothing of the task."""
    has_tags = hasattr(method, "__sklearn_tags__") and not isinstance(method, type)
    return has_tags and is_regressor(method)


def check_suits(title: str, own: str, task: str) -> None:
    """Refuse an estimator whose `own` task is another than the target's."""
    if own != task:
        raise InputError(
            f"{title} predicts {_NOUNS[own]}, but the target is read as {_NOUNS[task]}. Choose "
            "another estimator, or pass ",
            *(Option("task", own), "."),
        )


def infer_task(y: Any, tables: Iterable[Any] = ()) -> str:
    """Regression for fractions, and for more than ten different whole numbers.

    None or NaN marks an unlabelled row. If the columns in `tables` show that such whole numbers are
    codes, the task has to be asked for.
    """
    rows, numbers = _numbers(y)
    if (numbers != np.floor(numbers)).any():
        return REGRESSION
    if (count := len(np.unique(numbers))) <= MANY_CLASSES:
        return CLASSIFICATION
    # A table of another length is refused, with its name, when the rows are put together.
    tables = [check_hidden(each, each) for each in tables if count_rows(each) == np.size(y)]
    if tables and _are_codes(numbers, rows, tables):
        raise InputError(
            f"The target's {count:,} whole numbers act as codes: the columns tell them apart, but "
            "rows with close numbers are no more alike than others. For classes, pass ",
            Option("task", CLASSIFICATION),
            ". For a quantity, pass ",
            Option("task", REGRESSION),
            ".",
        )
    return REGRESSION


def task_note(name: str, y: Any, task: str) -> Note | None:
    """What was made of the numbers in y. `name` is the target as the sentence should show it."""
    if (count := len(np.unique(_numbers(y)[1]))) <= 2:
        return None
    if task == REGRESSION:
        made, other = "it is predicted as a number (regression). For classes", CLASSIFICATION
    else:
        made, other = "each is a class. To predict it as a number", REGRESSION
    return Note(
        f"{name} holds {count:,} different numbers, so {made}, pass ", Option("task", other), "."
    )


def _numbers(y: Any) -> tuple[np.ndarray, Floats]:
    """The labelled rows and their numbers, or none of either if the labels are not numbers."""
    known = pd.Series(np.ravel(np.asarray(as_pandas(y), dtype=object))).dropna()
    declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    if declared or pd.api.types.infer_dtype(known) not in _NUMBERS:
        known = known.iloc[:0]
    return known.index.to_numpy(), known.to_numpy(dtype=float)


def _are_codes(numbers: Floats, rows: np.ndarray, tables: list[Any]) -> bool:
    """Whether the columns' means differ between successive numbers as much as between any two.

    That is von Neumann's ratio, less the sampling error. Any smooth effect makes it small. Medians
    keep a few special values, such as a zero among counts, from deciding.
    """
    some = np.random.default_rng(0).permutation(len(rows))[:_ROWS_TO_SCAN]
    _, codes, counts = np.unique(numbers[some], return_inverse=True, return_counts=True)
    recurring = counts[codes] >= _ROWS_PER_CODE
    if recurring.mean() < _COVERED or np.sum(counts >= _ROWS_PER_CODE) <= MANY_CLASSES:
        return False
    _, codes, counts = np.unique(codes[recurring], return_inverse=True, return_counts=True)
    columns = np.hstack([_scores(pick_rows(each, rows[some[recurring]])) for each in tables])
    means = sparse.csr_array((1 / counts[codes], (codes, np.arange(len(codes))))) @ columns
    residuals = columns - means[codes]
    covariance = residuals.T @ residuals / (len(codes) - len(counts))
    within = np.trace(covariance) + 1e-12
    freedom = max(within**2 / (np.sum(covariance**2) + 1e-12), 1)  # Satterthwaite's
    critical = chdtri(freedom, _P_VALUE) / freedom
    by_chance = within * np.add.outer(1 / counts, 1 / counts)
    excess = cdist(means, means, "sqeuclidean") - by_chance
    successive = np.diagonal(excess, 1)
    return bool(
        np.median(successive - (critical - 1) * np.diagonal(by_chance, 1)) > 0
        and np.median(successive) > _UNORDERED * np.median(excess[np.triu_indices(len(counts), 1)])
    )


def _scores(table: Any) -> Floats:
    """Standardized ranks of the ordered columns, and indicators of the commonest categories."""
    if sparse.issparse(table):
        fullest = np.argsort(-np.bincount(table.tocsr().indices), kind="stable")
        table = table[:, fullest[:_COLUMNS_TO_SCAN]].toarray()
    blocks = [np.empty((table.shape[0], 0))]
    for column in ranked_columns(table, _COLUMNS_TO_SCAN):
        if column.ordered:
            block = column.ranks()[:, None]
        else:
            commonest = np.argsort(-column.counts, kind="stable")[:_CATEGORIES_TO_SCAN]
            block = column.codes[:, None] == commonest
        if (variance := block.var(axis=0).sum()) > 1e-12:
            blocks.append(block / np.sqrt(variance))
    return np.hstack(blocks)
