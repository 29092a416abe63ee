"""A model together with the way in which its table was read."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from lupi import registry
from lupi.assessment.drift import profile
from lupi.auto import correction
from lupi.auto.labels import examine_labels
from lupi.cells.options import ReadOptions
from lupi.columns.column import Column
from lupi.columns.schema import Schema
from lupi.core.base import all_or_nothing
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.duplicates import with_duplicates_grouped
from lupi.core.positive import positive_position
from lupi.core.task import is_for_numbers
from lupi.core.validation import as_pandas
from lupi.messages import InputError, Option, counted, note
from lupi.model_selection.tuning import tune
from lupi.predictors.predictor import Predictor
from lupi.tables.new_rows import NewRows
from lupi.tables.roles import Roles
from lupi.tables.training import TrainingTable, read_training_table
from lupi.workflow import cutoff as cutoffs
from lupi.workflow.follow_up import follow_up_of
from lupi.workflow.prediction import TablePredictor
from lupi.workflow.recipe import recipe_of
from lupi.workflow.training import Trained, configured, thread_limit

AnyTable: TypeAlias = Any
"""A path, a pandas or polars data frame, an Arrow table, a list of dicts, or one row as a dict."""
ColumnNames: TypeAlias = str | Sequence[str]


@dataclass(eq=False, repr=False)
class TableModel(BaseEstimator):
    """A tuned model that predicts classes or numbers from a raw table, as ``lupi fit`` makes it.

    It keeps each column's name and type, so that new rows are read as the training rows were. A
    table is a path, a pandas or polars data frame, an Arrow table or a list of dicts. All are read
    by the rules of the command line, whose notes come as warnings.

    Parameters
    ----------
    method : str or estimator, default="auto"
        The name of a method, such as "lir" or "svm-plus", or an estimator.
    params : dict, optional
        Parameters of the method to hold fixed. The rest of its grid is tuned by cross-validation.
    labels : {"auto", "random", "chosen", "late"}, default="auto"
        Why some rows have no label, as for `AutoClassifier`. "auto" finds late ones by `time`.
        Other methods correct for chosen ones by inverse-probability weights.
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
    labelling_ : str
        "random", "chosen" or "late": how the fit took the labels.
    cutoff_ : float or None
        The probability from which on the positive class is predicted.
    held_out_ : dict or None
        What the cutoff did on held-out rows: how many were "found", "missed", "false_alarms" and
        "cleared".
    profile_ : dict
        For each visible column, its share of missing cells and its deciles or its categories'
        shares, by which `evaluate` finds drift.
    columns_, hidden_columns_ : dict
        For each column its "kind", and its "range" in training or the "categories" that more than
        one row or subject had. A hidden column has those only if the model reads it.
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
    follow_up_ : dict or None
        For a time to an event: the "duration" column, the "horizon", the class that is the "event",
        and the number of rows that were "censored" before the horizon.
    recipe_ : dict
        The keywords of `fit`, and digests by which `evaluate` knows the training table.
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
        *("cutoff_", "held_out_", "profile_", "schema_", "follow_up_", "labelling_", "recipe_"),
    )

    method: Any = "auto"
    _: KW_ONLY
    params: dict[str, Any] | None = None
    labels: str = "auto"
    scoring: str | None = None
    positive: Any = None
    sensitivity: float | None = None
    specificity: float | None = None
    cost: str | tuple[float, float] | None = None
    cutoff: float | None = None
    n_jobs: int | None = None
    random_state: int = 0

    def fit(
        self,
        table: AnyTable,
        *,
        target: str,
        hidden: ColumnNames = (),
        threshold: float | None = None,
        task: str | None = None,
        duration: str | None = None,
        horizon: float | None = None,
        group: ColumnNames | bool | None = None,
        time: str | None = None,
        weight: str | None = None,
        ignore: ColumnNames = (),
        use: ColumnNames = (),
        text: ColumnNames = (),
        free_text: ColumnNames = (),
        image: ColumnNames = (),
        hidden_file: AnyTable = None,
        hidden_sheet: str | None = None,
        key: str | None = None,
        max_rows: int | None = None,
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
            By default fractions, and more than ten different whole numbers, are a regression.
        duration, horizon : optional
            Predict the risk of an event by the horizon. `duration` is the column of times until the
            event or the last contact, in the horizon's unit, and the target says which it was.
        group : list of str, optional
            Tuning keeps together the rows that agree in these columns. By default repeated subjects
            are looked for. False takes the rows as independent.
        time : str, optional
            A column by which tuning tests on later rows only.
        weight : str, optional
            A column of sampling weights.
        ignore : list of str
            Columns to leave out.
        use : list of str
            Columns to keep although they look like row identifiers.
        text : list of str
            Columns of categories, to be taken as they are written.
        free_text : list of str
            Columns of prose to learn from. Hidden prose is recognized without this.
        image : list of str
            Columns of paths of image files. Those with the usual endings are recognized.
        hidden_file, hidden_sheet, key : optional
            A second table with hidden columns, its sheet, and the column that joins the two.
        max_rows : int, optional
            Use at most so many rows, drawn at random.
        missing : list of str
            Further spellings of a missing value, such as "-999".
        **reading
            What a file leaves open: `separator`, `decimal`, `dates`, `encoding`, `sheet`,
            `no_header`, `header_row`, `skip_rows`, `pad_rows` and `valid`, as on the command line.
            For images: `image_root`, where relative paths start; `image_cache`, a folder that keeps
            embeddings; and `backbone`, a network's name on the Hugging Face hub or its folder.
        """
        task = task or (registry.REGRESSION if is_for_numbers(self.method) else None)
        keywords = {n: v for n, v in locals().items() if n not in ("self", "table", "reading")}
        for name in reading.keys() & {*cutoffs.RULES, "positive", "labels"}:
            raise TypeError(f"{name} is a keyword of TableModel(...), not of fit.")
        roles, options = Roles.among(**keywords, **reading)
        with all_or_nothing(self):
            read = read_training_table(table, roles, options, self.random_state, self.positive)
            self.recipe_ = recipe_of(read, roles, options)
            return self._fit_table(replace(read, read={}))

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
        served = self._served().with_cutoff(cutoff, positive)
        batches = served.read(table, ReadOptions.of(**reading), use_hidden=use_hidden)
        return np.concatenate([served.answers(batch, use_hidden)[0] for batch in batches])

    @available_if(lambda self: not self._predicts_numbers())
    def predict_proba(
        self, table: AnyTable, *, use_hidden: bool = False, **reading: Any
    ) -> np.ndarray:
        """The probability of each of `classes_` in each row.

        A method that has only scores gets them from a softmax, scaled on held-out training rows.
        """
        served = self._served()
        batches = served.read(table, ReadOptions.of(**reading), use_hidden=use_hidden)
        return np.concatenate([served.probabilities(batch, use_hidden) for batch in batches])

    def predict_interval(self, table: AnyTable, level: float = 0.9, **reading: Any) -> np.ndarray:
        """For a model of numbers, a lower and an upper bound for each row.

        They hold the true number in about a share `level` of new rows. They are conformal, from
        the errors on held-out training rows, and wider at predictions where those were larger.
        """
        served = self._served()
        batches = served.read(table, ReadOptions.of(**reading))
        return np.concatenate([served.interval(batch, level) for batch in batches])

    def score(self, table: AnyTable, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, or for numbers R2, on the rows that have an outcome.

        Without `y`, the outcomes are in the table's target column.
        """
        served, scoring = self._served(), follow_up_of(self)
        target = self.target_ if y is None else None
        batches = list(served.read(table, ReadOptions(), target=target, duration=scoring.column))
        predicted = np.concatenate([served.answers(batch)[0] for batch in batches])
        new = NewRows.joined(batches)
        new.y = new.y if y is None else served.outcomes(as_pandas(y), len(predicted))
        truth, duration = scoring.outcomes(new)
        if not (known := ~pd.isna(truth)).any():
            raise ValueError("No row has an outcome to score against.")
        weight = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        weight = scoring.weight(truth[known], duration[known], weight[known])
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

    def _served(self) -> TablePredictor:
        if not hasattr(self, "schema_"):
            check_is_fitted(self, "schema_")
        return TablePredictor.of(self)

    def _fit_table(self, table: TrainingTable, *, fold: bool = False) -> Self:
        """The model of a `fold` only has to predict."""
        data = table.data
        estimator = configured(self.method, self.params or {}, data.target.task)
        rule = cutoffs.CutoffRule.of(**{name: getattr(self, name) for name in cutoffs.RULES})
        if Capabilities.of(estimator).hidden and data.hidden is None:
            if "use_hidden" not in estimator.get_params():
                raise InputError(
                    *("This method needs hidden columns. Name them with ", Option("hidden")),
                    ", or choose the method auto or plain, which also work without.",
                )
            estimator.set_params(use_hidden=False)
        if not Capabilities.of(estimator).hidden:
            data = replace(data, hidden=None)
        asking = Option(rule.name) if rule else None
        positive = positive_position(data.target.classes, self.positive, asking, table.threshold)
        estimator, data = self._for_labels(estimator, data)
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
            elif not fold:
                trained.check_rare_classes(predictor, positive)
        self.predictor_: Predictor = predictor
        if tuned.n_left_out:
            note(
                f"This method leaves out the {counted(tuned.n_left_out, 'unlabelled row')}. "
                "The methods auto and distillation learn from them."
            )
        self.estimator_ = tuned.estimator
        self.encoder_, self.best_params_ = tuned.encoder, tuned.params
        if not fold:
            self._record(table, grouped)
        return self

    def _for_labels(self, estimator: Any, data: TrainingData) -> tuple[Any, TrainingData]:
        """Decide why labels are missing, and correct for it."""
        labelling = examine_labels(data, correction.stated_labels(estimator, self.labels))
        self.labelling_, data = labelling.kind, labelling.data
        if correction.needs_weights(estimator, labelling.kind):
            correction.check_takes_weights(estimator, registry.method_name(estimator))
            data = correction.reweighted(data)
        return correction.told(estimator, labelling.kind), data

    def _record(self, table: TrainingTable, data: TrainingData) -> None:
        """Keep what the training table was like."""
        self.class_counts_ = list(data.target.class_counts.values())
        self.target_summary_ = data.target.summary
        if self.class_counts_:
            self.classes_ = self.estimator_.classes_
        self.n_rows_, self.n_hidden_rows_ = len(data), int(data.has_hidden.sum())
        self.target_, self.threshold_ = table.target, table.threshold
        follow_up = data.target.follow_up
        self.follow_up_ = follow_up and {"duration": table.duration} | follow_up
        self.table_columns_, self.left_out_ = table.names, table.left_out
        self.missing_ = list(table.missing)
        X, H = data.X, table.data.hidden
        visible = _shareable(X, data.schema, data.groups)
        hidden = _shareable(H, table.data.hidden_schema, data.groups)
        is_read = Capabilities.of(self.estimator_).hidden_at_prediction
        hidden = hidden if is_read else {n: column.anonymous() for n, column in hidden.items()}
        self.columns_ = {n: column.describe(X[n].dropna()) for n, column in visible.items()}
        self.hidden_columns_ = {n: column.describe(H[n].dropna()) for n, column in hidden.items()}
        self.profile_ = {name: profile(X[name], column) for name, column in visible.items()}
        columns = visible | (hidden if is_read else {}) | {table.target: table.outcome}
        self.schema_ = Schema.of(list(columns.values()), list(columns))


def _shareable(frame: Any, schema: Schema | None, subjects: Any) -> dict[str, Column]:
    columns = schema.by_name if schema else {}
    return {name: column.shareable(frame[name], subjects) for name, column in columns.items()}
