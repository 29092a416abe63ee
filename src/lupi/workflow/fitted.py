"""Any fitted model and its new rows in one form, for `evaluate`, `explain` and `to_onnx`."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from lupi.cells.options import ReadOptions
from lupi.core.base import HiddenEstimator
from lupi.core.data import pick_rows
from lupi.core.parts import predictor_of
from lupi.core.validation import as_frame, by_name
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, is_sparse
from lupi.tables.new_rows import NewRows
from lupi.workflow.cutoff import positive_position
from lupi.workflow.prediction import TablePredictor
from lupi.workflow.table_model import TableModel


@dataclass
class WholeTable(NewRows):
    """New rows, all at once, with `X` as the predictor takes it in place of their `values`."""

    X: Any = None

    def take(self, rows: np.ndarray) -> "WholeTable":
        kept = {name: cells.take(rows) for name, cells in self.kept.items()}
        return WholeTable(self.source, self.rows[rows], {}, kept, X=pick_rows(self.X, rows))


def fitted_predictor(model: Any) -> Predictor:
    if not hasattr(model, "fit"):
        hint = " Open a file with lupi.load." if isinstance(model, str | os.PathLike) else ""
        raise TypeError(f"Expected a fitted model, but got a {type(model).__name__}.{hint}")
    check_is_fitted(model)
    return predictor_of(model, getattr(model, "classes_", None))


def positive_of(model: Any, wanted: Any) -> int | None:
    if isinstance(model, TableModel):
        return TablePredictor.of(model).positive(wanted)
    return positive_position(getattr(model, "classes_", None), wanted)


def class_ranks(predictor: Predictor, scores: Any) -> Floats:
    """A column for each class: its probability, or for a model without any its decision score."""
    if predictor.link.has_probabilities:
        return predictor.link.probabilities(scores)
    decision = predictor.link.decision(scores)
    return np.column_stack([-decision, decision]) if decision.ndim == 1 else decision


def reads_cells(model: Any, table: Any) -> bool:
    """Whether the table is read as a file is. Otherwise the model takes it as it does in `fit`."""
    return isinstance(model, TableModel) or isinstance(table, str | os.PathLike)


def read_whole(model: Any, table: Any, options: ReadOptions, **columns: Any) -> WholeTable:
    """`columns` are those that are read besides the visible ones."""
    if not reads_cells(model, table):
        if options != ReadOptions():
            raise TypeError(f"Give a {type(model).__name__} a path, or its X as in fit.")
        if isinstance(model, HiddenEstimator) and model.predictor_.n_columns is None:
            raise ValueError(f"This is for models of a table, which {type(model).__name__} is not.")
        X = _as_in_fit(model, as_table(table))
        return WholeTable(None, np.arange(1, X.shape[0] + 1), {}, X=X)
    served = TablePredictor.of(model)
    whole = WholeTable.joined(served.read(table, options, **columns))
    source = whole.source if isinstance(table, str | os.PathLike) else None
    return replace(whole, source=source, values={}, X=served.table(whole))


def as_table(table: Any) -> Any:
    """A pandas frame, an array or a sparse matrix."""
    table = as_frame(table)
    if isinstance(table, list | tuple):
        return pd.DataFrame(table).to_numpy()
    return table.tocsr() if is_sparse(table) else table


def _as_in_fit(model: Any, X: Any) -> Any:
    """A frame may have further columns, such as the outcomes or the sites."""
    X = by_name(X, getattr(model, "feature_names_in_", None))
    if isinstance(model, HiddenEstimator):
        return model._check_X(X, reset=False)
    if len(getattr(X, "shape", ())) != 2:
        raise ValueError("X must be a table, with rows and columns.")
    return X
