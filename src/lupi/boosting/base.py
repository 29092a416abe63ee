"""How the classifiers for tables, bags and sentences are trained, and their baselines."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from lupi.boosting import lbfgs, priors, updates
from lupi.boosting.ensemble import boost
from lupi.boosting.linear import LinearProblem
from lupi.boosting.objectives import CONVEX, RowLosses
from lupi.boosting.random_field import fit_field
from lupi.boosting.rated import boost_rated
from lupi.core import parameters as rule
from lupi.core.base import HiddenEstimator
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.task import is_for_numbers
from lupi.messages import warn
from lupi.model_selection.folds import assign_folds, row_keys
from lupi.predictors.hidden.design import Layout, PartedRows, Units
from lupi.predictors.hidden.fields import AnyParts, EdgeTables, TiedParts
from lupi.predictors.hidden.learners import LearnerScores, SiteScores, WeightScores
from lupi.predictors.hidden.model import HiddenSum, with_priors
from lupi.predictors.hidden.parts import Sampler
from lupi.predictors.hidden.prior import Prior
from lupi.predictors.hidden.sums import LOSSES
from lupi.predictors.links import Softmax
from lupi.predictors.predictor import Predictor
from lupi.registry import CLASSIFICATION
from lupi.solvers.arrays import Floats, Indices, Matrix, side_by_side

BASELINES = ("BL1", "BL2", "BL3", "stacking")
RULES = {
    "loss": rule.one_of(*LOSSES),
    "solver": rule.one_of("lbfgs", "parallel", "sequential"),
    "learner": rule.one_of("linear", "stump", "tree") | rule.Rule("a regressor", is_for_numbers),
    "baseline": rule.one_of(None, *BASELINES),
    "decision": rule.one_of("probability", "loss"),
    "alpha": rule.NON_NEGATIVE,
    "hidden_alpha": rule.NON_NEGATIVE,
    "observed_weight": rule.POSITIVE,
    "hidden_model": priors.RULE,
    "hidden_given_label": rule.BOOLEAN,
    "learning_rate": rule.NONE
    | rule.number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    "validation_fraction": rule.NONE | rule.number("a number between 0 and 1", lambda v: 0 < v < 1),
    "max_depth": rule.COUNT,
    "n_samples": rule.COUNT,
}
HiddenModel = tuple[tuple[Prior, ...], EdgeTables | None]  # q0
# A grid may vary these without reading the rows again.
_AFTER_READING = RULES.keys() - {"hidden_model"} | {"tol", "max_iter", "n_iter_no_change"}


@dataclass(frozen=True)
class TrainingUnits:
    """Training rows as units. `row` is the row of each unit, and `cache` serves a grid of fits."""

    layout: Layout
    units: Units
    variables: list[priors.Variable]
    row: Indices
    data: TrainingData
    cache: dict[Any, Any] = field(default_factory=dict)

    @property
    def complete(self) -> np.ndarray:
        """Which rows have all their hidden values."""
        missing = (self.units.codes < 0).any(axis=1)
        return np.bincount(self.row[missing], minlength=len(self.data)) == 0


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingModel(HiddenEstimator):
    """A subclass writes `_read`, which lays the checked rows out as units."""

    _task = CLASSIFICATION
    _rules: ClassVar[dict[str, rule.Rule]] = RULES
    _saved: ClassVar[tuple[str, ...]] = (
        *("classes_", "coef_", "hidden_coef_", "intercept_"),
        *("objective_history_", "validation_history_", "objective_", "n_iter_"),
    )
    _plain_advice = "baseline='BL2'"
    _takes_tables = False  # Bags and sentences are checked before the contract sees their rows.
    _prior_slack = 1.0  # how much less exactly than `tol` q0 is fitted

    loss: str = "mixture"
    alpha: float = 1.0
    observed_weight: float = 1.0
    learner: Any = "linear"
    solver: str = "lbfgs"
    hidden_structure: Any = "independent"
    hidden_model: Any = "logistic"
    hidden_alpha: float = 1.0
    hidden_given_label: bool = False
    n_samples: int = 32
    decision: str = "probability"
    baseline: str | None = None
    learning_rate: float | None = None
    max_depth: int = 3
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-4
    max_iter: int = 1000
    random_state: Any = None

    def capabilities(self) -> Capabilities:
        return Capabilities(
            hidden=self.baseline != "BL2",
            plain=clone(self).set_params(baseline="BL2", hidden_model="logistic"),
            fit_grid=self._fit_grid,
        )

    def _read(self, data: TrainingData) -> TrainingUnits:
        raise NotImplementedError

    def _predictor(self, model: HiddenSum) -> Predictor:
        return Predictor(model, Softmax())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.hidden_given_label and self.loss not in CONVEX:
            raise ValueError(
                f"hidden_given_label needs loss='expected' or 'exponential': loss={self.loss!r} "
                "already weighs the hidden values by the label, which would then count twice."
            )
        fitted = isinstance(self.hidden_model, str)
        if self.hidden_structure != "independent" and self.baseline != "BL2" and not fitted:
            raise ValueError(
                "With a hidden_structure, q0 is one random field over all the hidden values, so "
                f"hidden_model must be 'logistic' or 'frequency', not {self.hidden_model!r}."
            )
        if self.decision == "loss" and self.loss != "exponential":
            raise ValueError(f"decision='loss' needs loss='exponential', not {self.loss!r}.")

    def _check_X(self, X: Any, *, reset: bool) -> Any:
        return super()._check_X(X, reset=reset) if self._takes_tables else X

    def _warn_no_hidden(self) -> None:
        if not priors.given_values(self.hidden_model):  # A ready-made q0 needs no row to have h.
            super()._warn_no_hidden()

    def _fit(self, data: TrainingData) -> Predictor:
        return self._train(self._read(data))

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        """Fits that share the features and q0. Each starts from the last one of its kind."""
        reader = clone(self)
        training = reader._read(reader._prepare(X, y, hidden=hidden, sample_weight=None))
        for parameters in candidates:
            if parameters.keys() <= _AFTER_READING and (
                self.baseline != "BL2" or "baseline" not in parameters
            ):
                model = copy.copy(reader).set_params(**parameters)
                model._check_parameters()
                yield model._keep(model._train(training))
            else:
                yield clone(self).set_params(**parameters).fit(X, y, hidden=hidden)

    def _train(self, training: TrainingUnits) -> Predictor:
        if "seed" not in training.cache:
            training.cache["seed"] = int(check_random_state(self.random_state).randint(2**31 - 1))
        sampler = Sampler(int(self.n_samples), training.cache["seed"])
        q0 = ((), None) if self.baseline == "BL2" else self._fit_priors(training, False)
        design, weight = self._training_design(training, q0)
        data = replace(training.data, X=None, hidden=None, weight=weight)
        if not weight.all():
            rows = np.flatnonzero(weight)
            design, data = design.take(rows), data.take(rows)
        scores: WeightScores | LearnerScores
        if self.learner == "linear":
            scores, history = self._fit_weights(design, data, sampler, training.cache)
        else:
            scores, history = self._fit_learners(design, data, sampler)
        self.objective_history_ = np.array(history)
        self.objective_, self.n_iter_ = float(history[-1]), len(history) - 1
        how = self.loss, self.decision, self.baseline == "stacking", sampler
        return self._predictor(HiddenSum(training.layout, q0[0], q0[1], scores, *how))

    def _training_design(
        self, training: TrainingUnits, q0: HiddenModel
    ) -> tuple[PartedRows, Floats]:
        """The rows and their weights. This is where the baselines differ from the method."""
        units, weight = training.units, training.data.weight
        if not q0[0]:
            return units.arrange([]), weight
        blind, complete = self.baseline in ("BL3", "stacking"), training.complete
        if self.baseline == "BL1" and not complete.any():
            raise ValueError("baseline='BL1' needs rows that have all their hidden values.")
        factor = {None: np.where(complete, self.observed_weight, 1.0), "BL1": complete}
        given_label = self.hidden_given_label and self.baseline is None
        key = (self.hidden_alpha, self.tol, given_label, blind)
        if training.cache.get("design", [None])[0] != key:  # only the last is kept: it is large
            if blind:
                units = replace(units, codes=np.full_like(units.codes, -1))
            if given_label:
                units, q0 = self._with_labels(training), self._fit_priors(training, True)
            training.cache["design"] = key, with_priors(units, *q0)
        return training.cache["design"][1], weight * factor.get(self.baseline, 1.0)

    def _with_labels(self, training: TrainingUnits) -> Units:
        """The units as q0(h | x, y) reads them."""
        labels = training.data.target.matrix[training.row]
        return replace(training.units, inputs=side_by_side(training.units.inputs, labels))

    def _fit_priors(self, training: TrainingUnits, given_label: bool) -> HiddenModel:
        key = (self.hidden_alpha, self.tol, given_label)
        if key not in training.cache:
            units = self._with_labels(training) if given_label else training.units
            settings = priors.PriorSettings(
                weights=training.data.weight[training.row],
                n_labels=len(self.classes_) if given_label else 0,
                alpha=self.hidden_alpha,
                tol=min(self._prior_slack * self.tol, 1.0),
                seed=training.cache["seed"],
            )
            if units.n_kinds and training.variables:
                training.cache[key] = fit_field(training.variables, units, settings)
            else:
                pairs = zip(training.variables, units.codes.T, strict=False)
                q0 = (
                    priors.fit_prior(each, units.inputs, codes, settings) for each, codes in pairs
                )
                training.cache[key] = tuple(q0), None
        return training.cache[key]

    def _fit_weights(
        self, design: PartedRows, data: TrainingData, sampler: Sampler, cache: dict[Any, Any]
    ) -> tuple[WeightScores, list[float]]:
        objective = self._objective(design.parts, data, sampler)
        problem = LinearProblem(design, objective, data.weight, self.alpha)
        kind = (self.loss, self.baseline)
        start = np.zeros((len(problem.alpha), len(self.classes_)))
        if self.solver == "lbfgs":
            result = lbfgs.minimize(problem, cache.get(kind, start), self.tol, self.max_iter)
            cache[kind] = result[0]
        else:
            result = updates.minimize(
                problem,
                start,
                self.tol,
                self.max_iter,
                sequential=self.solver == "sequential",
                learning_rate=self.learning_rate or 1.0,
            )
        coef, history, converged = result
        if isinstance(design.parts, TiedParts):
            problem.at(coef)  # warns if the messages do not settle where the search ended
        if not converged:
            warn(
                ConvergenceWarning(
                    f"solver={self.solver!r} stopped after max_iter={self.max_iter} steps, short "
                    "of tol. Raise max_iter or alpha, or put the columns on one scale."
                )
            )
        self.intercept_ = coef[0]
        self.coef_, self.hidden_coef_ = coef[1 : problem.split].T, coef[problem.split :].T
        return WeightScores(self.coef_, self.hidden_coef_, self.intercept_), history

    def _fit_learners(
        self, design: PartedRows, data: TrainingData, sampler: Sampler
    ) -> tuple[LearnerScores, list[float]]:
        ensemble = SiteScores(design, self.loss, sampler, len(self.classes_))
        objective = self._objective(ensemble.parts, data, sampler)
        fraction = self.validation_fraction or 0.0
        held_out = data.weight * _held_out(design.inputs, data, fraction, sampler.seed)
        weights = data.weight - held_out
        depth, rate = (1, 1.0) if self.learner == "stump" else (self.max_depth, 0.3)
        rate = self.learning_rate or rate
        rounds: Iterator[tuple[Any, float, float]]
        if isinstance(self.learner, str):
            rounds = boost(ensemble, objective, weights, depth, rate)
        else:
            rounds = boost_rated(ensemble, objective, weights, self.learner, rate, sampler.seed)
        learners, history = [], [objective(ensemble.a, ensemble.b, weights).value]
        losses = [objective(ensemble.a, ensemble.b, held_out).value]
        for learner, value, _ in islice(rounds, self.max_iter):
            learners.append(learner)
            history.append(value)
            losses.append(objective(ensemble.a, ensemble.b, held_out).value)
            if held_out.any() and len(learners) - np.argmin(losses) >= self.n_iter_no_change:
                break
        kept = max(1, int(np.argmin(losses))) if held_out.any() else len(learners)
        self.validation_history_ = np.array(losses if held_out.any() else [])
        return LearnerScores(tuple(learners[:kept]), len(self.classes_)), history[: kept + 1]

    def _objective(self, parts: AnyParts, data: TrainingData, sampler: Sampler) -> RowLosses:
        averaged = self.baseline == "stacking"
        return RowLosses(self.loss, parts, data.target.values, sampler, averaged)


def mean_losses(model: HiddenSum, design: PartedRows, y: Indices) -> dict[str, float]:
    """The mean log-loss and the mean of the model's own loss, on rows of the classes `y`."""
    a, b, parts = model.scored(design)
    right = model.probabilities(a, b, parts)[np.arange(len(y)), y]
    own = RowLosses(model.loss, parts, y, model.sampler)(a, b, np.ones(len(y))).value
    return {"log_loss": -np.log(np.maximum(right, 1e-300)).mean(), "loss": own / len(y)}


def _held_out(inputs: Matrix, data: TrainingData, fraction: float, seed: int) -> np.ndarray:
    """A mask of about `fraction` of each class that is large enough to spare a row."""
    key = row_keys(inputs, data.labelled, np.random.RandomState(seed))
    fold = assign_folds(key, data.target, data.weight, len(data), data.groups)
    y = data.target.values
    chosen = np.floor((fold + 1) * fraction) > np.floor(fold * fraction)
    return chosen & (np.bincount(y)[y] * fraction >= 1)
