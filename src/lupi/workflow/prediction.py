"""Predicting the rows of a raw table, for a `TableModel` or an estimator of a frame."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from lupi.cells.options import ReadOptions, strings
from lupi.columns.schema import Schema
from lupi.core.positive import positive_position
from lupi.messages import InputError, Option, listed, quoted
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Linear
from lupi.tables.new_rows import NewRows, TrainedColumns, read_new_rows
from lupi.workflow import cutoff as cutoffs
from lupi.workflow.model_files import load, load_for_prediction


def predict(
    model: Any,
    table: Any,
    *,
    keep: str | Sequence[str] | None = (),
    cutoff: float | None = None,
    positive: Any = None,
    interval: float | None = None,
    use_hidden: bool = False,
    **reading: Any,
) -> Iterator[pa.Table]:
    """The predictions for a table of any length, in batches, as ``lupi predict`` writes them.

    Parameters
    ----------
    model : TableModel, lupi estimator that was fitted on a frame, or the path of a model file
    table : path, data frame, Arrow table or list of dicts
        Columns are found by name, and others are ignored.
    keep : list of str
        Columns to copy to the output. "*" is all.
    cutoff, positive, use_hidden
        As in `TableModel.predict`.
    interval : float, optional
        For numbers, the level of the bounds "lower" and "upper", such as 0.9.
    **reading
        The keywords of `TableModel.fit` about reading a file.

    Yields
    ------
    pyarrow.Table
        The kept columns, the "prediction", and a "probability_" for each class.
    """
    if isinstance(model, str | os.PathLike):
        model = load(model) if use_hidden else load_for_prediction(model)
    served = TablePredictor.of(model).with_cutoff(cutoff, positive)
    options = ReadOptions.of(**reading)
    for batch in served.read(table, options, use_hidden=use_hidden, keep=strings(keep)):
        predicted, probabilities = served.answers(batch, use_hidden)
        outputs = {"prediction": predicted.tolist()}
        if probabilities is not None:
            labels = (str(c).lower() if type(c) is bool else c for c in served.trained.classes)
            outputs |= zip((f"probability_{c}" for c in labels), probabilities.T, strict=True)
        if interval is not None:
            bounds = served.interval(batch, interval).T
            outputs["lower"], outputs["upper"] = (pa.array(b, mask=np.isinf(b)) for b in bounds)
        yield beside_kept(batch.kept, outputs)


@dataclass(frozen=True)
class TablePredictor:
    """A fitted model's predictor, and how it reads new rows."""

    model: Any
    predictor: Predictor
    trained: TrainedColumns

    @classmethod
    def of(cls, model: Any) -> Self:
        predictor = getattr(model, "predictor_", None)
        if not isinstance(predictor, Predictor) or not predictor.names:
            raise InputError(
                f"This {type(model).__name__} knows no table's columns. Only a TableModel reads "
                "files, or one of lupi's estimators that was fitted on a data frame."
            )
        classes = [] if predictor.classes is None else predictor.classes.tolist()
        if hasattr(model, "schema_"):
            trained = TrainedColumns(
                model.schema_.by_name,
                model.columns_,
                model.hidden_columns_,
                model.table_columns_,
                model.target_,
                classes,
                model.threshold_,
                model.missing_,
            )
            return cls(model, predictor, trained)
        names = predictor.names
        schema = predictor.encoder.schema if predictor.encoder else Schema(len(names))
        columns = dict(zip(names, schema.columns, strict=True))
        visible: dict[str, Any] = {name: {} for name in names}
        target = getattr(model, "target_", None)
        return cls(model, predictor, TrainedColumns(columns, visible, {}, names, target, classes))

    def positive(self, wanted: Any = None) -> int | None:
        """The position of the class that is named, or else of the model's positive class."""
        wanted = getattr(self.model, "positive", None) if wanted is None else wanted
        return positive_position(self.predictor.classes, wanted, None, self.trained.threshold)

    def with_cutoff(self, cutoff: float | None, positive: Any) -> Self:
        if cutoff is None and positive is not None:
            raise InputError(Option("positive"), " changes nothing without ", Option("cutoff"), ".")
        if cutoff is None:
            return self
        predictor = cutoffs.with_cutoff(self.predictor, self.positive(positive), cutoff)
        return replace(self, predictor=predictor)

    def read(
        self, table: Any, options: ReadOptions, *, use_hidden: bool = False, **columns: Any
    ) -> Iterator[NewRows]:
        """New rows in batches. `columns` are those that `read_new_rows` reads besides."""
        if use_hidden and not self.trained.columns.keys() & self.trained.hidden:
            raise InputError(
                Option("use_hidden", True),
                " needs a table model of the method incomplete-boosting. This one uses hidden "
                "columns in training only.",
            )
        batches = read_new_rows(table, self.trained, options, use_hidden=use_hidden, **columns)
        if isinstance(self.predictor.scores, Linear) and isinstance(table, str | os.PathLike):
            return _without_blas_threads(batches)
        return batches

    def answers(self, rows: NewRows, use_hidden: bool = False) -> tuple[np.ndarray, Any]:
        """The predictions, and their probabilities if the model has any."""
        if not self.predictor.link.has_probabilities:
            return self.predictor.predict(self._inputs(rows)), None
        probabilities = self.probabilities(rows, use_hidden)
        classes: Any = self.predictor.classes
        return classes[cutoffs.chosen_classes(self.predictor, probabilities)], probabilities

    def probabilities(self, rows: NewRows, use_hidden: bool) -> np.ndarray:
        if not use_hidden:
            return self.predictor.probabilities(self._inputs(rows))
        X, encoder = rows.frame[list(self.trained.visible)], self.model.encoder_
        hidden = rows.frame.reindex(columns=list(self.trained.hidden))
        return self.model.estimator_.predict_proba(encoder(X) if encoder else X, hidden=hidden)

    def interval(self, rows: NewRows, level: float) -> np.ndarray:
        if self.trained.classes:
            raise InputError("An interval is for a number, but this model predicts classes.")
        return self.predictor.interval(self._inputs(rows), level)

    def outcomes(self, y: Any, n_rows: int) -> Any:
        """Outcomes that come apart from their table, read as its target column would be."""
        if (y := pd.DataFrame(y)).shape != (n_rows, 1):
            raise ValueError(f"y must have one value for each of {n_rows} rows, not {y.shape}.")
        trained = replace(self.trained, visible={}, hidden={})
        if trained.threshold is not None and y.iloc[:, 0].isin(trained.classes).any():
            trained = replace(trained, columns={}, threshold=None)
        batches = read_new_rows(y.set_axis(["y"], axis=1), trained, ReadOptions(), target="y")
        return NewRows.joined(batches).y

    def table(self, new: NewRows) -> Any:
        """The visible columns as the predictor takes them."""
        if self.predictor.encoder or hasattr(self.model, "schema_"):
            return new.frame
        X = np.column_stack(list(new.values.values()))
        for row, column in np.argwhere(np.isnan(X))[:1]:
            raise InputError(
                f"Row {new.rows[row]} has no value in {quoted(list(new.values)[column])}, and "
                f"{type(self.model).__name__} needs a number in every cell."
            )
        return X

    def _inputs(self, rows: NewRows) -> Any:
        """Our encoder takes the bare columns, which saves building a frame."""
        encoder = self.predictor.encoder
        return rows.values if encoder and encoder.schema.names else self.table(rows)


def beside_kept(kept: dict[str, Any], outputs: dict[str, Any]) -> pa.Table:
    if clash := [name for name in kept if name in outputs]:
        raise InputError(
            Option("keep"), f" cannot carry {listed(clash)}: the output has such a column."
        )
    return pa.table(kept | outputs)


def _without_blas_threads(batches: Iterator[NewRows]) -> Iterator[NewRows]:
    """After each brief product they would spin, and take the cores that reading needs."""
    with threadpool_limits(1, "blas"):
        yield from batches
