"""`compare`, and its result, which prints and draws itself."""

import logging
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from lupi.assessment.comparison import Question, assess
from lupi.assessment.inference import check_test
from lupi.assessment.result import Findings
from lupi.assessment.statistics import CONFIDENCE
from lupi.cells.options import IMAGE_OPTIONS, FrameOptions, ReadOptions
from lupi.columns.reading import read_labels
from lupi.core.censored import check_events, check_follow_up, read_durations, with_durations
from lupi.core.data import TrainingData
from lupi.core.examining import examine
from lupi.core.task import check_task, infer_task, task_note
from lupi.core.validation import as_pandas, count_rows
from lupi.messages import InputError, Note, Option, quoted, warn
from lupi.model_selection.scoring import scorer_for
from lupi.model_selection.splits import is_own_cv
from lupi.report import comparison_wording as wording
from lupi.tables.roles import Roles
from lupi.tables.training import TrainingTable, read_training_table
from lupi.workflow.contestants import method_arms, named_methods, rival_of
from lupi.workflow.results import Printed, plain


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printed, Findings):
    """The result of `compare`. It prints as text in a terminal and as HTML in a notebook.

    Attributes
    ----------
    method : str
        The method that the verdict is about.
    task, scoring : str
        "classification" or "regression", and the name of the score. Higher is better.
    labelling : str
        "random", "chosen" or "late": how the labels were taken.
    test : str
        What made the intervals: "prediction-powered", "row-wise" or "corrected-t".
    table : data frame
        A row for each method, then "control" and "ceiling". `gain` is `score` less `plain`, with
        its interval from `low` to `high` and its `p_value`. `role` is "verdict", "further" (p-value
        corrected for the number of such methods), "reference" (uses no hidden information),
        "control" or "ceiling". The last three are set against the plain counterpart of `method`.
    scores : data frame
        A row for each split and a column for each arm, such as "auto" and "auto (plain)", with its
        score on the labelled test rows. `table` has their means, except where the test pools the
        rows: if it is prediction-powered, or row-wise for numbers.
    curves : data frame
        A row for each `curve` ("labelled rows" or "hidden share"), `value` and `method`, with the
        figures of `table`. Empty unless a curve was asked for.
    blocks : data frame
        A row for each block of hidden columns: the `gain` of `method` with that block alone, from
        `low` to `high`, and what is `lost` without it, from `lost_low` to `lost_high`. The
        intervals are corrected for the number of blocks. Empty unless blocks were asked for.
    against : Against or None
        `method` against your model: its `name` and `score`, our `method_score`, and their
        difference `gain` with an `interval`, a `p_value` and a `verdict`, in which "helps" means
        that `method` is better.
    forward : Forward or None
        With late labels and `time`, `table` comes from folds that ignore time. This has the `score`
        and `plain` of `method` in forward `splits`, and its `gain` there from `low` to `high`.
    data : DataSummary
        Rows, classes and missing shares.
    warnings : list of str
        Reasons to doubt the verdict.
    notes : list of str
        What was left out or done differently.
    random_state : int
        The seed that repeats these numbers.
    """

    _spell: Callable[[Option], str] = str
    # The source, the target and the columns that were left out, if a table was read.
    _table: dict[str, Any] = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        return [message.worded(self._spell) for message in self._warnings]

    @property
    def notes(self) -> list[str]:
        return [message.worded(self._spell) for message in self._notes]

    @property
    def sentence(self) -> str:
        """The verdict and its interval in plain words."""
        return f"{wording.headline(self)} {wording.evidence(self)}"

    @property
    def advice_reason(self) -> str:
        """The reason for `advice`, in plain words."""
        return wording.reason(self)

    def to_text(self, *, warnings: bool = True, fit_command: str | None = None) -> str:
        """The advice, with any `fit_command` that follows it, the verdict, tables and notes.

        `warnings=False` leaves out all that `compare` has raised as a warning.
        """
        notes = self.notes if warnings else self.notes[self._n_raised :]
        return wording.as_text(self, self.warnings if warnings else [], notes, fit_command)

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values that strict JSON can hold. A missing figure is None."""
        against = self.against and asdict(self.against) | {
            "verdict": self.against.verdict,
            "interval": list(self.against.interval),
            "sentence": f"{wording.against_headline(self)} {wording.against_evidence(self)}",
        }
        values = {
            "advice": self.advice,
            "advice_reason": self.advice_reason,
            "verdict": self.verdict,
            "sentence": self.sentence,
            "method": self.method,
            "task": self.task,
            "scoring": self.scoring,
            "labels": self.labelling,
            "test": self.test,
            "gain": self.gain,
            "interval": list(self.interval),
            "confidence": CONFIDENCE,
            "labelled_needed": self.labelled_needed,
            "table": self.table.reset_index().to_dict("records"),
            "against": against,
            "forward": self.forward and asdict(self.forward),
            "blocks": self.blocks.reset_index().to_dict("records"),
            "curves": self.curves.to_dict("records"),
            "scores": self.scores.to_dict("list"),
            "data": asdict(self.data),
            "warnings": self.warnings,
            "notes": self.notes,
            "random_state": self.random_state,
        }
        return plain(values | self._table)

    def to_html(
        self,
        *,
        source: str | None = None,
        target: str | None = None,
        left_out: Mapping[str, str] | None = None,
        notices: Sequence[str] = (),
        command: str | None = None,
        fit_command: str | None = None,
    ) -> str:
        """The report: one self-contained page, to be saved as UTF-8.

        Parameters
        ----------
        source, target : str, optional
            The names of the file and of its label column.
        left_out : dict, optional
            The reason for each column of the file that was not used.
        notices : list of str
            Anything else to say about how the file was read.
        command, fit_command : str, optional
            The command that repeats the comparison, and the one that follows its advice.
        """
        from lupi.report.comparison_page import PAGE

        about = {"source": source, "target": target, "left_out": left_out}
        about = {name: value or self._table.get(name) for name, value in about.items()}
        noted = [note.worded(self._spell, quotes=False) for note in self._notes]
        notices = [notice for notice in notices if notice not in noted]
        return self._render(
            PAGE, **about, notices=notices, command=command, fit_command=fit_command
        )

    def in_terms_of(self, spell: Callable[[Option], str]) -> Self:
        """With the options in the warnings and notes spelled for another caller, as flags are."""
        return replace(self, _spell=spell)

    def _repr_html_(self) -> str:
        from lupi.report.comparison_page import NOTEBOOK

        return self._render(NOTEBOOK)

    def _render(self, template: str, **values: Any) -> str:
        from lupi.report.comparison_page import render_comparison

        warnings, notes = (
            [message.worded(self._spell, quotes=False) for message in messages]
            for messages in (self._warnings, self._notes)
        )
        return render_comparison(template, self, warnings=warnings, notes=notes, **values)


def compare(
    X: Any,
    y: Any = None,
    *,
    hidden: Any = None,
    target: str | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    task: str | None = None,
    duration: Any = None,
    horizon: float | None = None,
    labels: str = "auto",
    methods: Any = None,
    fixed: str | Collection[str] | Mapping[str, Collection[str]] = (),
    scoring: Any = None,
    positive: Any = None,
    cv: Any = None,
    test: str = "auto",
    blocks: Any = False,
    against: Any = None,
    labelled_curve: bool | Sequence[int] = False,
    hidden_curve: bool | Sequence[float] = False,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    progress: bool | None = None,
    **reading: Any,
) -> Comparison:
    """Measure whether training with hidden columns gives a better model on the visible ones.

    Each method is set against its own tuned plain counterpart on the same splits, with all tuning
    and encoding inside the training rows. The first method also gets a control, trained with the
    hidden rows shuffled, and a ceiling, which sees the hidden columns at test time. The verdict is
    about that method alone, and rests on a two-sided 95% interval of its gain.

    Give it `X`, `y` and `hidden`, or one table and the name of its `target`.

    Parameters
    ----------
    X : data frame, array or sparse matrix with n_rows rows, or with `target` any table
        The visible columns. Text, categories, dates and missing cells are encoded for methods
        that need it, and dense columns are standardized. An array of more dimensions, such as
        images, keeps its shape for your own estimators that take raw frames, and is flattened for
        the others.
    y : array of shape (n_rows,)
        Labels or numbers. None or NaN marks an unlabelled row.
    hidden : data frame, series, array or sparse matrix with n_rows rows
        The hidden columns. A row that is all missing has no hidden information.
    target : str, optional
        The column to predict. X is then a path or a frame, which is read as by `TableModel.fit`.
        `hidden`, `groups`, `time`, `duration` and `against` name columns of it.
    groups : array of shape (n_rows,), optional
        Rows of one group, such as a patient, are never on both sides of a split. By default
        repeated subjects are looked for. False takes the rows as independent.
    time : array of numbers or dates, of shape (n_rows,), optional
        Every training row is then earlier than every test row. But if the unlabelled rows are the
        latest, gains come from ordinary folds, which can train on them.
    sample_weight : array of shape (n_rows,), optional
        Sampling weights, for training and for scoring. Only their ratios matter.
    task : "classification" or "regression", optional
        By default it is regression, with a note, if y holds fractions or over ten whole numbers.
    duration : array of numbers of shape (n_rows,), optional
        The time until an event or the last contact. y then says whether the event ended it.
    horizon : float, optional
        With `duration`, and in its unit: the models predict the risk of the event by this time.
    labels : {"auto", "random", "chosen", "late"}, default="auto"
        Why some rows have no label, as for `AutoClassifier`. It is decided once, for all the
        splits. With chosen labels, every figure is weighted to hold for all the rows.
    methods : name, estimator, list of them, or dict of them by label, optional
        By default "auto", "lir" and "rpr".
        The verdict is about the first that uses hidden information. One that uses none, such as
        any scikit-learn estimator, is shown for reference. A parameter that you set to other than
        its default is not tuned.
    fixed : list of str, or dict of such lists by a method's label, optional
        Parameters that are not tuned either, though they are at their defaults. The plain
        counterparts are always tuned.
    scoring : str or callable, default="roc_auc", or "r2" for numbers
        A scikit-learn scorer's name, "rmse", "mae", or `scorer(estimator, X, y)`. Higher is better,
        so errors are negated. Tuning uses it too.
    positive : label, optional
        The class that "average_precision", "f1", "precision", "recall", "jaccard" and the
        likelihood ratios are about. Of two classes it must be named, unless they are 0 and 1,
        false and true, no and yes, or negative and positive. More classes are averaged.
    cv : int, splitter or list of (train, test), optional
        By default, 4 repeats of 5 stratified folds; with `time`, up to 10 blocks of the later half
        of the rows. An int is a number of folds, not repeated, or of blocks.
    test : "auto", "prediction-powered", "row-wise" or "corrected-t", default="auto"
        "auto" takes the first of the others that is valid for the data, the score and the splits.
    blocks : bool, list of hidden columns, or dict of such lists by name, default=False
        Also measure what each block of hidden columns gains alone, and what is lost without it.
        True makes each column a block. The columns of an array are named by their positions.
    against : estimator or predictions, optional
        The model that you have, to be set against the verdict's method. An estimator is cloned and
        fitted in each split, on X as you gave it. Predictions are those of a model that has not
        trained on these rows: numbers, labels, scores of the `positive` class, or a column of
        probabilities for each class.
    labelled_curve : bool or list of int, default=False
        Also measure the gain with these numbers of labelled training rows. True halves them
        up to three times.
    hidden_curve : bool or list of float, default=False
        Also measure the gain when only these shares of the hidden rows are kept. True means
        0.25, 0.5, 0.75 and 1.
    n_jobs : int, optional
        Parallel fits, through joblib. The numbers do not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the splits, the shuffle and every estimator without a seed of its own.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs in a terminal or notebook do.
    **reading
        With `target`, the other keywords of `TableModel.fit`, such as `threshold` and `weight`.
        Without it, `valid`, `image_root`, `image_cache` and `backbone`.

    Returns
    -------
    Comparison
        The `advice`, the `verdict`, a `table` of gains and the `scores` of every split.

    Warns
    -----
    Doubt
        For each reason to doubt the verdict, such as a visible column that gives the label away,
        too few rows to tell, or a control that gains too.
    """
    check_task(task)
    test = check_test(test)
    notes: list[Note] = []
    about, unread = {}, None
    if target is None:
        y, options = _labels(y, reading)
        check_follow_up(duration, horizon, task)
        if horizon:
            check_events(y, "y")
        unread, notes = _unread(X, y, hidden, groups, time, sample_weight, task)
        if horizon:
            unread = _followed(unread, y, duration, horizon, sample_weight, positive)
        if len(unread) < count_rows(X) and (is_own_cv(cv) or np.ndim(against)):
            raise InputError(
                *("Leave out the rows of weight 0: ", Option("cv"), " and ", Option("against")),
                " go by the rows' positions.",
            )
        examined = examine(unread.read(options), find_groups=groups is not False)
    else:
        if y is not None or sample_weight is not None:
            raise TypeError("With target, the table has the outcomes, and weight names a column.")
        named = {"target": target, "hidden": hidden, "time": time, "task": task}
        named |= {"duration": duration, "horizon": horizon}
        named |= {} if groups is None else {"group": groups}
        named |= {"against": against} if isinstance(against, str) else {}
        table = _read_table(X, named | reading, random_state := _seed(random_state), positive)
        examined, X, positive = table.examined, table.data.X, table.positive_class(positive)
        against = against if table.against is None else table.against
        blocks = table.blocks if blocks is True else blocks
        about = {"source": table.source, "target": table.target, "left_out": table.left_out}
    data = examined.data
    if not data.has_hidden.any():
        raise ValueError("No row has hidden information, so there is nothing to compare.")
    scorer = scorer_for(data.target, scoring, positive)
    rival, rival_name = rival_of(against, X, data.target, scorer, positive)
    question = Question(
        methods=method_arms(named_methods(methods, data.target.task, against is not None), fixed),
        scorer=scorer,
        labels=labels,
        test=test,
        cv=cv,
        labelled_curve=labelled_curve,
        hidden_curve=hidden_curve,
        blocks=blocks,
        against=rival,
        against_name=rival_name,
        seed=_seed(random_state),
    )
    findings = assess(examined, question, notes, unread=unread, n_jobs=n_jobs, progress=progress)
    return Comparison(**vars(findings), _table=about)


def _labels(y: Any, reading: dict[str, Any]) -> tuple[Any, ReadOptions]:
    if y is None:
        raise TypeError("compare takes X and y, or a table and the name of its target.")
    options = FrameOptions.offering(("valid", *IMAGE_OPTIONS), reading)
    return read_labels(as_pandas(y), options), options


def _unread(
    X: Any, y: Any, hidden: Any, groups: Any, time: Any, weight: Any, task: str | None
) -> tuple[TrainingData, list[Note]]:
    kind, groups = task or infer_task(y, [X, hidden]), None if groups is False else groups
    data = TrainingData.of(X, y, hidden, groups, time, sample_weight=weight, task=kind)
    if inferred := None if task else task_note("y", y, kind):
        warn(inferred)
    return data, [inferred] if inferred else []


def _followed(
    data: TrainingData, y: Any, duration: Any, horizon: float, weight: Any, positive: Any
) -> TrainingData:
    durations = read_durations(as_pandas(duration), y, np.arange(1, len(y) + 1))
    kept = slice(None) if weight is None else np.flatnonzero(weight)
    name = quoted(y.name) if getattr(y, "name", None) else "y"
    return with_durations(data, durations[kept], horizon, positive, name)


def _read_table(table: Any, keywords: dict[str, Any], seed: int, positive: Any) -> TrainingTable:
    roles, options = Roles.among(**keywords)
    if not roles.hidden and roles.hidden_file is None:
        raise InputError(
            *("Name the hidden columns with ", Option("hidden"), ", or their file with "),
            *(Option("hidden_file"), "."),
        )
    read = read_training_table(table, roles, options, seed, positive)
    logging.getLogger("lupi").info(read.summary())
    return read


def _seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(f"random_state must be a whole number from 0 up; got {random_state!r}.")
    return int(random_state)
