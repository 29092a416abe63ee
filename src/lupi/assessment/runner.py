"""Fitting and scoring named arms on the same splits."""

import pickle
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from lupi.assessment.against import GivenPredictions
from lupi.assessment.ceiling import GivenHidden, with_hidden_visible
from lupi.assessment.surrogate import surrogate_response
from lupi.auto.correction import reweighted
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.messages import HiddenInformationWarning, InputError, Message, Note, Quote
from lupi.model_selection.cross_fitting import CalibratedModel, CrossFitted, LimitedModel
from lupi.model_selection.metrics import RANKS
from lupi.model_selection.parallel import run_tasks
from lupi.model_selection.scoring import Scorer, make_scorer
from lupi.model_selection.splits import Split
from lupi.model_selection.tuning import TUNING_FOLDS, Grid, tune
from lupi.registry import is_table_method


@dataclass(frozen=True)
class Arm:
    """One way to make a model from a split's training rows.

    `alter(training, rng)` changes those rows first; all the arms of a split get equal generators.
    Only an arm that `sees_hidden` gets the test rows' hidden values: as `predict(X, hidden=)` if
    it also has `use_hidden`, otherwise as more columns of X. The parameters in `fixed` are not
    tuned. A `raw` arm gets X as it is, whatever its estimator says of itself.
    """

    estimator: Any
    grid: Grid | None = None
    use_hidden: bool = True
    sees_hidden: bool = False
    alter: Callable[[TrainingData, np.random.Generator], TrainingData] | None = None
    fixed: tuple[str, ...] = ()
    raw: bool = False
    labels_only: bool = False  # It is scored by its predicted classes, whatever else it gives.
    reweighted: bool = False  # It corrects for chosen labels by weights, from the columns it sees.


@dataclass(frozen=True)
class Run:
    """By arm: each split's score and chosen parameters, and how often each warning was given.

    `messages` has each of those warnings as it was raised. `responses` and `surrogates` hold each
    split's predictions for its test rows, if they were asked for.
    """

    scores: pd.DataFrame
    params: dict[str, list[dict[str, Any]]]
    warnings: dict[str, Counter[str]]
    messages: dict[str, Message]
    responses: dict[str, list[Any]]
    surrogates: dict[str, list[Any]]

    def refused_rows(self, arm: str) -> bool:
        return any(each is not None and np.isnan(each).any() for each in self.responses[arm])


class _ArmOptions(NamedTuple):
    scorer: Scorer
    folds: int
    encode: bool
    keep_response: bool
    surrogate: bool


class _Outcome(NamedTuple):
    score: float
    params: dict[str, Any]
    response: np.ndarray | None
    surrogate: np.ndarray | None
    warnings: tuple[Message, ...] = ()


def run_arms(
    data: TrainingData,
    arms: Mapping[str, Arm],
    splits: Sequence[Split],
    *,
    unread: TrainingData | None = None,
    scoring: Any = "roc_auc",
    folds: int = TUNING_FOLDS,
    encode: bool = True,
    keep_responses: bool = False,
    surrogates: Collection[str] = (),
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: bool | None = None,
) -> Run:
    """Tune and fit each arm inside each split's training rows, and score its labelled test rows.

    Equal arms are fitted once. A split's seed depends only on `random_state` and its position,
    so neither the other arms nor the number of jobs can change a number. The arms in `surrogates`
    also give their best estimate of each test row's label. `unread` has the columns as the user
    gave them, for the user's own estimators.
    """
    scorer = make_scorer(scoring, task=data.target.task)
    first_alike: dict[Any, str] = {}
    stand_in = {name: first_alike.setdefault(_identity(arm), name) for name, arm in arms.items()}
    seeds = np.random.SeedSequence(random_state).generate_state(len(splits)) >> 1
    estimating = {stand_in[name] for name in surrogates}
    settings = {
        name: _ArmOptions(scorer, folds, encode, keep_responses, name in estimating)
        for name in first_alike.values()
    }
    given = {name: _as_taken_by(arms[name], data, unread or data) for name in settings}
    tasks = {
        (name, index): partial(
            _run_one, name, arms[name], given[name], split, settings[name], int(seeds[index])
        )
        for index, split in enumerate(splits)
        for name in first_alike.values()
    }
    done = dict(zip(tasks, run_tasks(list(tasks.values()), n_jobs, progress), strict=True))
    outcomes = {name: [done[stand_in[name], k] for k in range(len(splits))] for name in arms}
    scores = {name: [one.score for one in each] for name, each in outcomes.items()}
    return Run(
        pd.DataFrame(scores).rename_axis("split"),
        {name: [one.params for one in each] for name, each in outcomes.items()},
        {
            name: Counter(str(message) for one in each for message in one.warnings)
            for name, each in outcomes.items()
        },
        {str(message): message for one in done.values() for message in one.warnings},
        {name: [one.response for one in each] for name, each in outcomes.items()},
        {name: [one.surrogate for one in outcomes[name]] for name in surrogates},
    )


def _as_taken_by(arm: Arm, data: TrainingData, unread: TrainingData) -> TrainingData:
    """An estimator or a transformer of the user's may go by the columns' dtypes."""
    estimator = arm.estimator
    parts = estimator.get_params().values() if is_table_method(estimator) else [estimator]
    is_ours = not any(hasattr(part, "predict") or hasattr(part, "fit") for part in parts)
    transformer = getattr(estimator, "hidden_transformer", "auto")
    if arm.use_hidden and (transformer is None or not is_ours):
        data = replace(data, hidden=unread.hidden, hidden_schema=unread.hidden_schema)
    if not is_ours and hasattr(estimator, "fit") and _keeps_shape(arm):
        data = replace(data, X=unread.X, schema=unread.schema)
    return data


def _identity(arm: Arm) -> Any:
    try:
        return joblib.hash(arm)
    except (pickle.PicklingError, AttributeError, TypeError):  # it holds a lambda or a local class
        return id(arm)


def _run_one(
    name: str, arm: Arm, data: TrainingData, split: Split, settings: _ArmOptions, seed: int
) -> _Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        if not arm.use_hidden:
            warnings.simplefilter("ignore", HiddenInformationWarning)
        try:
            outcome = _score_what_it_can(arm, data, split, settings, seed)
        except ValueError as error:
            raise InputError(f"{name} failed: ", *_as_message(error).args) from error
    messages = {str(each.message): _as_message(each.message) for each in caught}
    return outcome._replace(warnings=tuple(messages[text] for text in sorted(messages)))


def _as_message(raised: object) -> Message:
    """Without its class and traceback, which might not survive the way back from a worker."""
    if not isinstance(raised, Message):
        # Another library's words may hold any cell.
        return Message(Quote(str(raised), f"{type(raised).__name__} (its text is not shown here)."))
    return (Note if isinstance(raised, Note) else Message)(*raised.args)


def _score_what_it_can(
    arm: Arm, data: TrainingData, split: Split, settings: _ArmOptions, seed: int
) -> _Outcome:
    """Unlabelled test rows only sharpen the test, so a model may refuse them: they get NaN."""
    labelled = data.labelled[split[1]]
    try:
        return _fit_and_score(arm, data, split, settings, seed)
    except ValueError:
        if labelled.all():
            raise
    outcome = _fit_and_score(arm, data, (split[0], split[1][labelled]), settings, seed)
    assert outcome.response is not None
    response = np.full((len(labelled), outcome.response.shape[1]), np.nan)
    response[labelled] = outcome.response
    return outcome._replace(response=response, surrogate=None)


def _fit_and_score(
    arm: Arm, data: TrainingData, split: Split, settings: _ArmOptions, seed: int
) -> _Outcome:
    scorer, rows = settings.scorer, split[1]
    params: dict[str, Any] = {}
    model: Any
    if isinstance(arm.estimator, GivenPredictions):
        model, X = arm.estimator, rows
    else:
        train, test = _sides(arm, data, split, seed)
        train = reweighted(train) if arm.reweighted else train
        tuned = tune(
            arm.estimator,
            train,
            grid=arm.grid,
            fixed=arm.fixed,
            scoring=scorer,
            folds=settings.folds,
            encode=settings.encode and not arm.raw,
            random_state=seed,
        )
        model, X, params = tuned.estimator, tuned.transform(test.X), tuned.params
        if test.hidden is not None:
            model = GivenHidden(model, test.hidden)
        elif arm.labels_only:
            model = SimpleNamespace(classes_=model.classes_, predict=model.predict)
        elif _needs_calibration(arm, model, scorer):
            predictor = CrossFitted(tuned, train, seed).predictor()
            model, X = CalibratedModel(predictor, model.classes_), test.X
        if not arm.raw and (limits := train.target.limits):
            model = LimitedModel(model, limits)
    labelled = data.labelled[rows]
    target = data.target.take(rows[labelled])
    truth = target.labels, target.score_weight(data.weight[rows[labelled]])
    if not settings.keep_response:
        return _Outcome(scorer.measure(model, X, *truth), params, None, None)
    response = scorer.respond(model, X)
    surrogate = surrogate_response(model, X, response) if settings.surrogate else None
    score = scorer.of_response(model, response[labelled], *truth)
    return _Outcome(score, params, response, surrogate)


def _needs_calibration(arm: Arm, model: Any, scorer: Scorer) -> bool:
    """Whether the probabilities that `fit` would add to this model can change its score."""
    if hasattr(model, "predict_proba"):
        return False
    # Of several classes, they rank the rows otherwise than each class's own decisions do.
    reranks = scorer.reads == RANKS and len(model.classes_) > 2 and not arm.raw
    return not scorer.suits(model) or (reranks and hasattr(model, "decision_function"))


def _keeps_shape(arm: Arm) -> bool:
    as_given = arm.raw or Capabilities.of(arm.estimator).raw_frames
    return as_given and not is_table_method(arm.estimator)


def _sides(
    arm: Arm, data: TrainingData, split: Split, seed: int
) -> tuple[TrainingData, TrainingData]:
    """The training rows and the test rows, each holding only what the arm may see of them."""
    if max(data.X.ndim, getattr(data.hidden, "ndim", 0)) > 2 and not _keeps_shape(arm):
        data = data.as_tables()
    train, test = data.take(split[0]), data.take(split[1])
    if arm.alter is not None:
        train = arm.alter(train, np.random.default_rng(seed))
    if arm.sees_hidden:
        return (train, test) if arm.use_hidden else with_hidden_visible(train, test)
    return train if arm.use_hidden else replace(train, hidden=None), replace(test, hidden=None)
