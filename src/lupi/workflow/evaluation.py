"""`evaluate`, and its result, which prints and draws itself."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.cohort import Cohort
from lupi.assessment.drift import find_drift
from lupi.assessment.evaluation import Performance
from lupi.assessment.intervals import Score
from lupi.assessment.performance import ClassOutcomes, NumberOutcomes, Outcomes
from lupi.assessment.statistics import CONFIDENCE
from lupi.assessment.subgroups import subgroups
from lupi.cells.options import ReadOptions
from lupi.core.data import TrainingData, pick_rows
from lupi.core.subjects import find_subjects
from lupi.core.target import Target
from lupi.messages import InputError, Option, counted, held_back, listed, note, quoted, warn
from lupi.predictors.conformal import Conformal
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.predictor import Predictor
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.report import evaluation_wording as wording
from lupi.solvers.arrays import Floats
from lupi.tables.sources import rereadable
from lupi.workflow.cutoff import chosen_classes, known_positive, with_cutoff
from lupi.workflow.fitted import WholeTable, class_ranks, fitted_predictor, positive_of
from lupi.workflow.follow_up import follow_up_of
from lupi.workflow.recipe import is_training_table, read_again
from lupi.workflow.results import Report, plain
from lupi.workflow.scored_rows import (
    named_columns,
    read_scored,
    rows_with_outcome,
    rows_with_weight,
)
from lupi.workflow.table_model import TableModel
from lupi.workflow.validation import cross_validate

_AIMS = {"sensitivity": "recall", "specificity": "specificity"}


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Report, Performance):
    """The result of `evaluate`. It prints as text in a terminal and as HTML in a notebook.

    Attributes
    ----------
    scores : dict
        For each score its "value", and the "low" and "high" ends of its 95% interval. The names are
        those of scikit-learn's scorers, so a loss is negated: "neg_log_loss". What the rows cannot
        tell is NaN.
    by : dict
        For each column and each of its values or quarters, that subgroup's "rows", "scores" and,
        with a positive class, "events": its rows of that class.
    by_class : dict
        With no positive class, the "rows" and "scores" of each against the rest.
    confusion : data frame or None
        The number of rows by true class (rows) and predicted class (columns). With weights, a row
        of the mean weight counts as one.
    positive, cutoff
        The class that the scores are about, and the probability from which on it is predicted.
        The cutoff is None if the likeliest class is predicted.
    aim : dict or None
        If the model's cutoff was chosen for a sensitivity or a specificity: that "score", the value
        that was "wanted", and whether the score's interval has "missed" it.
    level : float or None
        The level of the prediction intervals whose "coverage" was measured.
    rows, groups : int
        How many rows had an outcome, and in how many groups (None without groups).
    weighted : bool
        Whether the rows had unequal weights.
    follow_up : dict or None
        For a time to an event: the "horizon", the class that is the "event", and the number of rows
        that were "censored" before the horizon.
    cross_validation : dict or None
        If the rows were those of training: the number of "folds", and whether they went "by_time".
    drift : list or None
        For each change from training its `column`, `what` its cells are, and the share of such
        cells in `training` and in the `new` rows, with `examples` of new categories. Only a
        `TableModel` can tell.
    """

    _templates = "evaluation.html", "evaluation_notebook.html"

    def to_text(self) -> str:
        """The scores, the confusion table, the subgroups and the drift."""
        return wording.as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values that strict JSON can hold. A missing figure is None."""
        values = {
            "task": self.task,
            "source": self.source,
            "target": self.target,
            "rows": self.rows,
            "groups": self.groups,
            "weighted": self.weighted,
            "follow_up": self.follow_up,
            "cross_validation": self.cross_validation,
            "confidence": CONFIDENCE,
            "scores": self.scores,
            "classes": self.classes,
            "positive": self.positive,
            "cutoff": self.cutoff,
            "aim": self.aim,
            "confusion": None if self.confusion is None else self.confusion.to_numpy().tolist(),
            "level": self.level,
            "by": self.by,
            "by_class": self.by_class,
            "drift": None if self.drift is None else list(map(asdict, self.drift)),
        }
        return plain(values)

    def _render(self, template: str, **values: Any) -> str:
        from lupi.report.evaluation_page import render_evaluation

        return render_evaluation(self, template, **values)


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    duration: Any = None,
    groups: Any = None,
    by: Any = None,
    sample_weight: Any = None,
    cutoff: float | None = None,
    positive: Any = None,
    level: float | None = None,
    hidden_file: Any = None,
    hidden_sheet: str | None = None,
    n_jobs: int | None = None,
    **reading: Any,
) -> Evaluation:
    """Score a fitted model on new rows whose outcomes are known, with 95% intervals.

    Given a `TableModel` and the table that it was trained on, it cross-validates the whole recipe.

    Parameters
    ----------
    model : TableModel, or any fitted classifier or regressor
    X : table
        As the model's `predict` takes it. A frame may have further columns.
    y : array or column name, optional
        The outcomes. A `TableModel` finds its target column by itself. A row with None or NaN is
        left out.
    duration : array or column name, optional
        For a model with a horizon, the times until the event or the last contact. It finds its own
        column by itself. The scores are then weighted for censoring.
    groups : array, column names or False, optional
        Rows that belong together, such as one patient's. The intervals then count whole groups.
        By default, repeated subjects are looked for in X. False says that the rows are independent.
    by : array, data frame or column names, optional
        Also score each subgroup, such as each site. A measurement is cut into quarters.
    sample_weight : array or column name, optional
        Sampling weights, of which only the ratios matter. Rows of weight 0 are left out.
    cutoff : float, optional
        Predict the positive class from this probability on, in place of the model's own cutoff.
        That class is never guessed: see `positive`.
    positive : label, optional
        The class to score against the rest. By default the model's, or 1, true, "yes" or
        "positive". Without one, `by_class` scores each, and of two the later has the main scores.
    level : float, optional
        The level of a regressor's prediction intervals, whose coverage is measured: by default 0.9.
    hidden_file, hidden_sheet : optional
        To cross-validate a model that was trained with them.
    n_jobs : int, optional
        Fits the folds of a cross-validation in parallel, through joblib.
    **reading
        For a `TableModel`, the keywords of its `fit` about reading a file. Its `target` and
        `group` name columns here too, in place of `y` and `groups`.

    Returns
    -------
    Evaluation

    Raises
    ------
    ValueError
        If the outcomes are absent, are all of one class, or hold a class that the model lacks.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from lupi import AutoClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = AutoClassifier(use_hidden=False).fit(X[::2], y[::2])
    >>> evaluate(model, X[1::2], y[1::2]).scores["roc_auc"]["low"] > 0.95
    True
    """
    if ("target" in reading and y is not None) or ("group" in reading and groups is not None):
        raise TypeError("Pass only one of y and target, and only one of groups and group.")
    y, groups = reading.pop("target", y), reading.pop("group", groups)
    options = ReadOptions.of(**reading)
    predictor = fitted_predictor(model)
    position = known_positive(predictor, positive_of(model, positive))
    predictor = with_cutoff(predictor, position, cutoff)
    target = y if isinstance(y, str) else getattr(model, "target_", getattr(y, "name", None))
    independent = groups is False or named_columns(groups, None) == ["none"]
    follow_up, groups = follow_up_of(model, duration), None if independent else groups
    files = {"hidden_file": hidden_file, "hidden_sheet": hidden_sheet}
    X = rereadable(X) if isinstance(model, TableModel) else X
    with held_back() as messages:
        table = read_scored(model, X, y, options, groups, by, sample_weight, follow_up.column)
        as_read, (table.y, duration) = table.y, follow_up.outcomes(table)
        known = rows_with_outcome(table, target)
    if (level := predictor.level(level)) is not None:
        predictor.conformal(level)
    link, classes = predictor.link, np.asarray(predictor.classes).tolist()
    answer = partial(_answers, position, cutoff, level, isinstance(model, TableModel))
    if is_training_table(model, table.X, as_read):
        training = read_again(model, X, options, **files)
        held = cross_validate(model, training, answer, table.groups, n_jobs)
        table, design = held.laid_over(table, independent), held.design
        cohort, (known, weight) = Cohort.of(training.data), rows_with_weight(table, held.rows)
        outcomes = _outcomes(predictor, table, known, weight, held.answers_for(known))
        if isinstance(link, Cutoff):  # The errors of the folds' cutoffs average out. Its own stays.
            outcomes = replace(outcomes, also_predicted=link.choose(outcomes.ranks))
    else:
        for message in messages:
            warn(message)
        if hidden_file is not None:
            note(Option("hidden_file"), " is not read: these are not the rows of training.")
        design, cohort, (known, weight) = None, None, rows_with_weight(table, known)
        answers = answer(predictor, pick_rows(table.X, known))
        outcomes = _outcomes(predictor, table, known, weight, answers)
    # Training has looked for subjects already, unless its rows were split by time.
    if not independent and table.groups is None and (not design or design["by_time"]):
        outcomes = _with_subjects(outcomes, pick_rows(table.X, known), link.task)
    outcomes = follow_up.weighted(outcomes, duration[known])
    # With no positive class each is scored, and of two the later also has the main scores.
    if (each_class := position is None) and len(classes or ()) == 2:
        position = 1
        _point_out_positive(classes, outcomes.truth)
    n_units, drift = int(outcomes.units.max()) + 1, None
    if isinstance(model, TableModel) and not design:
        counts = model.n_rows_, len(table.rows) * n_units // len(known)
        drift = find_drift(table.X, model.schema_.by_name, model.columns_, model.profile_, *counts)
    return Evaluation(
        task=link.task,
        scores=(scores := outcomes.scores(position)),
        by={
            name: {
                value: outcomes.take(rows).summary(position)
                for value, rows in subgroups(name, cells[known], weight).items()
            }
            for name, cells in table.by.items()
        },
        each_class=each_class,
        classes=classes,
        positive=None if position is None else classes[position],
        confusion=outcomes.confusion(classes),
        outcomes=outcomes,
        source=table.source,
        target=None if target is None else str(target),
        groups=None if table.groups is None and n_units == len(known) else n_units,
        cutoff=_cutoff_of(link, position),
        aim=_aim(model, link, position, scores) if cutoff is None else None,
        level=level,
        drift=drift,
        has_profile=drift is not None and bool(model.profile_),
        cross_validation=design,
        cohort=cohort,
    )


def _with_subjects(outcomes: Outcomes, X: Any, task: str) -> Outcomes:
    """Repeated measurements, counted as single rows, would make every interval too narrow."""
    data = TrainingData(X, Target.of(outcomes.truth, task), outcomes.weight)
    if (subjects := find_subjects(data)) is None:
        return outcomes
    note(
        f"The rows look like repeated measurements of {subjects.groups.max() + 1:,} subjects, so "
        "the intervals count those. For independent rows, pass ",
        *(Option("groups", False), "."),
    )
    return replace(outcomes, units=subjects.groups)


def _point_out_positive(classes: Any, truth: np.ndarray) -> None:
    """The later of two words may well be the healthy one."""
    if isinstance(classes[1], str) and truth.mean() > 0.5:
        note(
            f"The main scores are about {quoted(classes[1])}, the later of the two labels. For the "
            f"rarer {quoted(classes[0])}, see its own, or pass ",
            *(Option("positive", classes[0]), "."),
        )


def _aim(model: Any, link: Any, position: int | None, scores: dict[str, Score]) -> Any:
    """What the model's own cutoff was chosen to reach, and whether these rows rule that out."""
    if isinstance(link, Cutoff) and link.positive == position:
        for rule, name in _AIMS.items():
            if (wanted := getattr(model, rule, None)) is not None:
                missed = scores[name]["high"] < wanted or wanted < scores[name]["low"]
                return {"score": name, "wanted": wanted, "missed": missed}
    return None


def _cutoff_of(link: Any, position: int | None) -> float | None:
    """The cutoff in terms of the class that is scored, which need not be the one it is about."""
    if not isinstance(link, Cutoff):
        return None
    if link.positive == position:
        return link.cutoff
    if link.n_classes == 2:
        return 1 - link.cutoff
    note("The model's own cutoff, which is about another class, decides the predictions.")
    return None


def _answers(
    positive: int | None,
    cutoff: float | None,
    level: float | None,
    likeliest: bool,
    predictor: Predictor,
    X: Any,
) -> dict[str, Any]:
    """The fields of `Outcomes` that come from a model.

    `likeliest` is whether it predicts from its probabilities, as a TableModel does.
    """
    predictor = with_cutoff(predictor, positive, cutoff)
    scores, link = predictor.scores_of(X), predictor.link
    if link.task == CLASSIFICATION:
        ranks = class_ranks(predictor, scores)
        said = chosen_classes(predictor, ranks) if likeliest else link.predict(scores)
        return {"predicted": said, "ranks": ranks}
    predicted = link.predict(scores)
    if level is None or not isinstance(link, Conformal):
        return {"predicted": predicted}
    return {"predicted": predicted, "bounds": link.bounds(predicted, level)}


def _outcomes(
    predictor: Predictor, table: WholeTable, known: np.ndarray, weight: Floats, answers: Any
) -> Outcomes:
    assert table.y is not None
    groups = np.arange(len(known)) if table.groups is None else table.groups[known]
    kind, read = _OUTCOMES[predictor.link.task]
    return kind(
        truth=read(predictor, table.y[known], table.rows[known]),
        units=pd.factorize(groups, sort=True)[0],
        weight=weight,
        probable=predictor.link.has_probabilities,
        **answers,
    )


def _numbers(predictor: Predictor, y: np.ndarray, rows: np.ndarray) -> Floats:
    truth = pd.to_numeric(y, errors="coerce").astype(float)
    if len(bad := np.flatnonzero(~np.isfinite(truth))):
        raise InputError(
            f"The model predicts a number, but row {rows[bad[0]]} has {quoted(y[bad[0]])}."
        )
    return truth


def _classes(predictor: Predictor, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    classes: Any = predictor.classes
    positions = {label: position for position, label in enumerate(classes.tolist())}
    truth = np.array([positions.get(label, -1) for label in y.tolist()])
    if (unknown := truth < 0).any():
        advice = " If the target is a quantity, fit with ", Option("task", REGRESSION), "."
        raise InputError(
            f"The outcome is {listed(pd.unique(y[unknown]), 5)} in "
            f"{counted(int(unknown.sum()), 'row')} (the first is row {rows[unknown][0]}), which is "
            f"not a class of the model. Its classes are {listed(classes, 20)}.",
            *(advice if all(type(label) in (int, float) for label in positions) else ()),
        )
    if np.ptp(truth) == 0:
        raise InputError(
            f"The rows have only one class, {quoted(y[0])}. Scores such as AUC need at least two."
        )
    return truth


_OUTCOMES = {CLASSIFICATION: (ClassOutcomes, _classes), REGRESSION: (NumberOutcomes, _numbers)}
