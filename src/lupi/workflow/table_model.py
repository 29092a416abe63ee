"""A model together with the way in which its table was read."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from lupi import registry
from lupi.assessment.drift import profile
from lupi.cells.options import ReadOptions, strings
from lupi.core.base import all_or_nothing
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.duplicates import with_duplicates_grouped
from lupi.core.encoding import FrameEncoder
from lupi.core.validation import as_pandas
from lupi.messages import InputError, Option, counted, listed, note
from lupi.model_selection.tuning import tune
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Linear
from lupi.tables.matching import describe_columns
from lupi.tables.new_rows import NewRows, TrainedColumns, read_new_rows
from lupi.tables.roles import Roles
from lupi.tables.training import TrainingTable, read_training_table
from lupi.workflow import cutoff as cutoffs
from lupi.workflow.training import Trained, configured, is_for_numbers, thread_limit

AnyTable: TypeAlias = Any
"""A path, a pandas or polars data frame, an Arrow table, a list of dicts, or one row as a dict."""
ColumnNames: TypeAlias = str | Sequence[str]


class TableModel(BaseEstimator):
    """A tuned model that predicts classes or numbers from a raw table, as ``lupi fit`` makes it.

    It keeps each column's name and type, so that new rows are read as the training rows were. A
    table is a path, a pandas or polars data frame, an Arrow table or a list of dicts. All are read
    by the rules of the command line, whose notices come as warnings.

    Parameters
    ----------
    method : str or estimator, default="auto"
        The name of a method, such as "lir" or "svm-plus", or an estimator.
    params : dict, optional
        Parameters of the method to hold fixed. The rest of its grid is tuned by cross-validation.
    scoring : str, optional
        What tuning maximizes. By default log loss, accuracy for a method that has only scores, and
        R2 for numbers.
    positive : label, optional
        The class that a cutoff, and scores such as "f1", are about. By default it is "at least N"
        with a threshold, or 1, true, "yes" or "positive". Of other labels it must be named.
    sensitivity, specificity : float, optional
        Choose the cutoff that reaches this on held-out rows. Without one of these four keywords,
        the prediction is the likeliest class.
    cost : str or pair, optional
        Choose the cutoff of least cost: "5:1" or (5, 1) if a miss costs five false alarms.
    cutoff : float, optional
        Predict the positive class from this probability on.
    n_jobs : int, optional
        Tunes the folds in parallel, through joblib, and limits the threads of the last fit.
    random_state : int, default=0
        Seeds the folds and the method.

    Attributes
    ----------
    classes_ : array
        The labels: str, int or bool. With a threshold N, "at least N" and "below N". A model of
        numbers has none.
    cutoff_ : float or None
        The probability from which on the positive class is predicted.
    held_out_ : dict or None
        What the cutoff did on held-out rows: how many were "found", "missed", "false_alarms" and
        "cleared".
    profile_ : dict
        For each visible column, its share of missing cells and its deciles or its categories'
        shares, by which `evaluate` finds drift.
    columns_, hidden_columns_ : dict
        For each column its "kind", and its "range" or "categories" in training.
    left_out_ : dict
        The reason for each column that was not used.
    estimator_ : estimator
        The fitted method.
    encoder_ : transformer or None
        What turns the columns into numbers, unless the method takes them raw.
    best_params_ : dict
        What tuning chose.
    target_, threshold_, table_columns_, missing_
        The target's name and threshold, the names of all the training table's columns, and the
        further spellings of a missing value.
    n_rows_, n_hidden_rows_, class_counts_
        How many rows training had: in all, with hidden information, and in each class.
    target_summary_ : dict or None
        For numbers, the "count", "mean", "std", "min" and "max" of the target.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> table = load_breast_cancer(as_frame=True).frame
    >>> model = TableModel("lir").fit(table, target="target", hidden="worst *")
    >>> model.predict(table.head(2)).tolist()
    [0, 0]
    """

    _saved: ClassVar[tuple[str, ...]] = (
        *("classes_", "columns_", "hidden_columns_", "left_out_", "estimator_", "encoder_"),
        *("best_params_", "target_", "threshold_", "table_columns_", "missing_"),
        *("n_rows_", "n_hidden_rows_", "class_counts_", "target_summary_"),
        *("cutoff_", "held_out_", "profile_"),
    )

    def __init__(
        self,
        method: Any = "auto",
        *,
        params: dict[str, Any] | None = None,
        scoring: str | None = None,
        positive: Any = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        cost: str | tuple[float, float] | None = None,
        cutoff: float | None = None,
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.params = params
        self.scoring = scoring
        self.positive = positive
        self.sensitivity = sensitivity
        self.specificity = specificity
        self.cost = cost
        self.cutoff = cutoff
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        table: AnyTable,
        *,
        target: str,
        hidden: ColumnNames = (),
        threshold: float | None = None,
        task: str | None = None,
        group: ColumnNames | None = None,
        time: str | None = None,
        ignore: ColumnNames = (),
        use: ColumnNames = (),
        text: ColumnNames = (),
        free_text: ColumnNames = (),
        hidden_file: AnyTable = None,
        hidden_sheet: str | None = None,
        key: str | None = None,
        missing: ColumnNames = (),
        **reading: Any,
    ) -> Self:
        """Tune and train on a table. Every column without another role is a visible one.

        Parameters
        ----------
        table : data frame or path
        target : str
            The column of labels or numbers. A row where it is empty is unlabelled; methods that
            cannot use such rows leave them out.
        hidden : list of str
            The columns that prediction will not have. Patterns such as "lab_*" are allowed, here
            and in `ignore`, `use` and `text`. A row where all are empty has no hidden information.
        threshold : float, optional
            Turns a numeric target into two classes.
        task : {"classification", "regression"}, optional
            By default a target that looks like a measurement is a regression.
        group : list of str, optional
            Tuning keeps together the rows that agree in these columns.
        time : str, optional
            A column by which tuning tests on later rows only.
        ignore : list of str
            Columns to leave out.
        use : list of str
            Columns to keep although they look like row identifiers.
        text : list of str
            Columns of categories, to be taken as they are written.
        free_text : list of str
            Columns of prose to learn from. Hidden prose is recognized without this.
        hidden_file, hidden_sheet, key : optional
            A second table with hidden columns, its sheet, and the column that joins the two.
        missing : list of str
            Further spellings of a missing value, such as "-999".
        **reading
            What a file leaves open: `separator`, `decimal`, `dates`, `encoding`, `sheet`,
            `no_header`, `header_row`, `skip_rows` and `pad_rows`, as on the command line.
        """
        for name in reading.keys() & {*cutoffs.RULES, "positive"}:
            raise TypeError(f"{name} is a keyword of TableModel(...), not of fit.")
        roles = Roles(
            target=str(target),
            hidden=strings(hidden),
            threshold=threshold,
            task=task or (registry.REGRESSION if is_for_numbers(self.method) else None),
            group=strings(group),
            time=time,
            ignore=strings(ignore),
            use=strings(use),
            text=strings(text),
            free_text=strings(free_text),
            hidden_file=hidden_file,
            hidden_sheet=hidden_sheet,
            key=key,
        )
        options = ReadOptions.of(missing=missing, **reading)
        with all_or_nothing(self):
            return self._fit_dataset(read_training_table(table, roles, options))

    def predict(
        self,
        table: AnyTable,
        *,
        use_hidden: bool = False,
        cutoff: float | None = None,
        positive: Any = None,
        **reading: Any,
    ) -> np.ndarray:
        """The label or the number of each row. Columns are found by name, and others are ignored.

        With `use_hidden`, a boosting model also reads whatever hidden values the table has.
        `cutoff` overrides the model's own, and `positive` the class that it is about. `reading`
        takes `missing` and the other keywords of `fit` about reading a file.
        """
        batches = self._read(table, ReadOptions.of(**reading), use_hidden=use_hidden)
        predictor = self._deciding(cutoff, positive)
        return np.concatenate([self._answers(predictor, b, use_hidden)[0] for b in batches])

    @available_if(lambda self: not self._predicts_numbers())
    def predict_proba(
        self, table: AnyTable, *, use_hidden: bool = False, **reading: Any
    ) -> np.ndarray:
        """The probability of each of `classes_` in each row.

        A method that has only scores gets them from a softmax, scaled on held-out training rows.
        """
        batches = self._read(table, ReadOptions.of(**reading), use_hidden=use_hidden)
        return np.concatenate([self._probabilities(batch, use_hidden) for batch in batches])

    def predict_interval(self, table: AnyTable, level: float = 0.9, **reading: Any) -> np.ndarray:
        """For a model of numbers, a lower and an upper bound for each row.

        They hold the true number in about a share `level` of new rows. They are conformal, from
        the errors on held-out training rows, and wider at predictions where those were larger.
        """
        batches = self._read(table, ReadOptions.of(**reading))
        return np.concatenate([self._interval(batch, level) for batch in batches])

    def score(self, table: AnyTable, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, or for numbers R2, on the rows that have an outcome.

        Without `y`, the outcomes are in the table's target column.
        """
        batches = list(self._read(table, ReadOptions(), target=self.target_ if y is None else None))
        predicted = np.concatenate([self._answers(self.predictor_, b)[0] for b in batches])
        truth = _joined_outcomes(batches) if y is None else self._outcomes(y, len(predicted))
        if not (known := ~pd.isna(truth)).any():
            raise ValueError("No row has an outcome to score against.")
        weight = None if sample_weight is None else np.asarray(sample_weight)[known]
        if self._predicts_numbers():
            return float(r2_score(truth[known], predicted[known], sample_weight=weight))
        return float(np.average(truth[known] == predicted[known], weights=weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        if self._predicts_numbers():
            return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())
        return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())

    def _predicts_numbers(self) -> bool:
        if hasattr(self, "predictor_"):
            return self.predictor_.classes is None
        return is_for_numbers(self.method)

    def _fit_dataset(self, table: TrainingTable) -> Self:
        estimator = configured(self.method, self.params or {}, table.task)
        rule = cutoffs.CutoffRule.of(**{name: getattr(self, name) for name in cutoffs.RULES})
        if Capabilities.of(estimator).hidden and not table.hidden.shape[1]:
            if "use_hidden" not in estimator.get_params():
                raise InputError(
                    *("This method needs hidden columns. Name them with ", Option("hidden")),
                    ", or choose the method auto or plain, which also work without.",
                )
            estimator.set_params(use_hidden=False)
        hidden = table.hidden if Capabilities.of(estimator).hidden else None
        data = TrainingData.of(table.X, table.y, hidden, table.groups, table.time, task=table.task)
        classes = data.target.classes
        positive = cutoffs.positive_position(classes, self.positive, table.threshold)
        if rule:
            cutoffs.need_positive(classes, positive, rule.name)
        grouped = with_duplicates_grouped(data)[0]  # A copy of a training row is not held out.
        with thread_limit(self.n_jobs):
            tuned = tune(
                estimator,
                data if Capabilities.of(estimator).groups else grouped,
                fixed=list(self.params or {}),
                scoring=self.scoring,
                positive=table.positive_class(self.positive),
                random_state=self.random_state,
                n_jobs=self.n_jobs,
            )
            trained = Trained(tuned, grouped, self.random_state)
            predictor, self.cutoff_, self.held_out_ = trained.predictor(), None, None
            if rule and positive is not None:
                predictor, self.held_out_ = trained.with_rule(predictor, rule, positive)
                self.cutoff_ = predictor.link.cutoff  # type: ignore[attr-defined]
            else:
                trained.check_rare_classes(predictor, positive)
        self.predictor_: Predictor = predictor
        if tuned.n_left_out:
            note(
                f"This method leaves out the {counted(tuned.n_left_out, 'unlabelled row')}. "
                "The methods auto and distillation learn from them."
            )
        self.estimator_ = tuned.estimator
        self.encoder_ = None if tuned.encoder is None else FrameEncoder.of(tuned.encoder)
        self.best_params_ = tuned.params
        self._record(table, data)
        return self

    def _record(self, table: TrainingTable, data: TrainingData) -> None:
        """Keep what the training table was like."""
        self.class_counts_, self.target_summary_ = [], None
        if data.target.classes is None:
            self.target_summary_ = table.y.agg(["count", "mean", "std", "min", "max"]).to_dict()
        else:
            self.classes_ = self.estimator_.classes_
            self.class_counts_ = np.bincount(data.target.values[data.labelled]).tolist()
        self.n_rows_, self.n_hidden_rows_ = len(data), int(data.has_hidden.sum())
        self.target_, self.threshold_ = str(table.y.name), table.threshold
        self.columns_ = describe_columns(table.X, table.kinds)
        self.hidden_columns_ = describe_columns(table.hidden, table.kinds)
        self.table_columns_, self.left_out_ = table.names, table.left_out
        self.missing_ = list(table.missing)
        self.profile_ = {n: profile(table.X[n], facts) for n, facts in self.columns_.items()}

    def _positive(self, wanted: Any = None) -> int | None:
        """The position of the class that is named, or else of the model's positive class."""
        wanted = self.positive if wanted is None else wanted
        return cutoffs.positive_position(self.predictor_.classes, wanted, self.threshold_)

    def _deciding(self, cutoff: float | None, positive: Any) -> Predictor:
        if cutoff is None and positive is not None:
            raise InputError(Option("positive"), " changes nothing without ", Option("cutoff"), ".")
        if cutoff is None:
            return self.predictor_
        return cutoffs.with_cutoff(self.predictor_, self._positive(positive), cutoff)

    def _predictions(
        self,
        table: AnyTable,
        options: ReadOptions,
        keep: Sequence[str] = (),
        *,
        use_hidden: bool = False,
        cutoff: float | None = None,
        positive: Any = None,
        interval: float | None = None,
    ) -> Iterator[pa.Table]:
        """Batches of the kept columns, the prediction, and its probabilities or its interval."""
        predictor = self._deciding(cutoff, positive)
        for batch in self._read(table, options, use_hidden=use_hidden, keep=keep):
            predicted, probabilities = self._answers(predictor, batch, use_hidden)
            outputs = {"prediction": predicted.tolist()}
            if probabilities is not None:
                names = (f"probability_{_label_text(label)}" for label in self.classes_)
                outputs |= zip(names, probabilities.T, strict=True)
            if interval is not None:
                bounds = self._interval(batch, interval)
                outputs["lower"], outputs["upper"] = (
                    pa.array(b, mask=np.isinf(b)) for b in bounds.T
                )
            yield beside_kept(batch.kept, outputs)

    def _read(
        self, table: AnyTable, options: ReadOptions, *, use_hidden: bool = False, **columns: Any
    ) -> Iterator[NewRows]:
        """New rows in batches. `columns` are those that `read_new_rows` reads besides."""
        if not hasattr(self, "columns_"):
            check_is_fitted(self, "columns_")
        if use_hidden and not Capabilities.of(self.estimator_).hidden_at_prediction:
            raise InputError(
                Option("use_hidden", True),
                " needs a model of the method incomplete-boosting. This one uses hidden columns "
                "in training only.",
            )
        trained = self._trained_columns()
        batches = read_new_rows(table, trained, options, use_hidden=use_hidden, **columns)
        if isinstance(self.predictor_.scores, Linear) and isinstance(table, str | os.PathLike):
            return _without_blas_threads(batches)
        return batches

    def _trained_columns(self) -> TrainedColumns:
        return TrainedColumns(
            visible=self.columns_,
            hidden=self.hidden_columns_,
            names=self.table_columns_,
            target=self.target_,
            classes=self.classes_.tolist() if hasattr(self, "classes_") else None,
            threshold=self.threshold_,
            missing=self.missing_,
        )

    def _outcomes(self, y: Any, n_rows: int) -> np.ndarray:
        """Outcomes that come apart from their table, read as its target column would be."""
        y = pd.DataFrame(as_pandas(y))
        if y.shape != (n_rows, 1):
            raise ValueError(f"y must have one value for each of {n_rows} rows, not {y.shape}.")
        trained = replace(self._trained_columns(), visible={}, hidden={})
        if self.threshold_ is not None and y.iloc[:, 0].isin(self.classes_).any():
            trained = replace(trained, threshold=None)
        batches = read_new_rows(y.set_axis(["y"], axis=1), trained, ReadOptions(), target="y")
        return _joined_outcomes(batches)

    def _answers(
        self, predictor: Predictor, rows: NewRows, use_hidden: bool = False
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The predictions, and for classes their probabilities."""
        if predictor.classes is None:
            return predictor.predict(self._visible(rows)), None
        probabilities = self._probabilities(rows, use_hidden)
        return self.classes_[cutoffs.chosen_classes(predictor, probabilities)], probabilities

    def _probabilities(self, rows: NewRows, use_hidden: bool) -> np.ndarray:
        if not use_hidden:
            return self.predictor_.probabilities(self._visible(rows))
        X = rows.frame[list(self.columns_)]
        X = X if self.encoder_ is None else self.encoder_.encoder_(X)
        hidden = rows.frame.reindex(columns=list(self.hidden_columns_))
        return self.estimator_.predict_proba(X, hidden=hidden)

    def _interval(self, rows: NewRows, level: float) -> np.ndarray:
        if not self._predicts_numbers():
            raise InputError("An interval is for a number, but this model predicts classes.")
        return self.predictor_.interval(self._visible(rows), level)

    def _visible(self, rows: NewRows) -> Any:
        """Our encoder takes the bare columns, which saves building a frame."""
        encoder = self.predictor_.encoder
        return rows.values if encoder and encoder.schema.names else rows.frame


def _without_blas_threads(batches: Iterator[NewRows]) -> Iterator[NewRows]:
    """After each brief product they would spin, and take the cores that reading needs."""
    with threadpool_limits(1, "blas"):
        yield from batches


def beside_kept(kept: dict[str, Any], outputs: dict[str, Any]) -> pa.Table:
    if clash := [name for name in kept if name in outputs]:
        raise InputError(
            Option("keep"), f" cannot carry {listed(clash)}: the output has such a column."
        )
    return pa.table(kept | outputs)


def _joined_outcomes(batches: Iterable[NewRows]) -> np.ndarray:
    return np.concatenate([batch.y for batch in batches if batch.y is not None])


def _label_text(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)
