"""What the classifiers for tables, bags and sentences share: training, baselines, prediction."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from lupi.boosting import lbfgs, priors, updates
from lupi.boosting.design import Design
from lupi.boosting.ensemble import Ensemble
from lupi.boosting.linear import LinearProblem
from lupi.boosting.objectives import CONVEX, LOSSES, Objective, log_candidate_losses, probabilities
from lupi.boosting.parts import Parts, Sampler, distribution
from lupi.core import parameters as rule
from lupi.core.exceptions import HiddenInformationWarning
from lupi.core.validation import take_rows

BASELINES = ("BL1", "BL2", "BL3", "stacking")
RULES = rule.RULES | {
    "loss": rule.one_of(*LOSSES),
    "solver": rule.one_of("lbfgs", "parallel", "sequential"),
    "learner": rule.one_of("linear", "stump", "tree"),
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
    "n_iter_no_change": rule.COUNT,
    "n_samples": rule.COUNT,
}
# A grid may vary these without reading the rows again.
_AFTER_READING = RULES.keys() - {"hidden_model", "random_state"}


@dataclass(frozen=True)
class Units:
    """The things that have hidden values: rows of a table, patches or tokens.

    q0 reads `inputs`. `codes` has a column for each hidden variable, with -1 where it is missing.
    `arrange` takes a distribution (units by values) for each variable, or an empty list.
    """

    inputs: Any
    codes: np.ndarray
    arrange: Callable[[list[sparse.csr_array]], Design]


@dataclass(frozen=True)
class Variable:
    """A hidden variable: the `hidden_model` for it, and how to turn its values into codes."""

    model: Any
    n_values: int
    encode: Callable[[list[Any]], np.ndarray]


@dataclass(frozen=True)
class Training:
    """Checked training rows. `row` is the row of each unit, and `cache` serves a grid of fits."""

    units: Units
    variables: list[Variable]
    row: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    cache: dict[Any, Any] = field(default_factory=dict)

    @property
    def complete(self) -> np.ndarray:
        """Which rows have all their hidden values."""
        missing = (self.units.codes < 0).any(axis=1)
        return np.bincount(self.row[missing], minlength=len(self.y)) == 0


class BoostingModel(BaseEstimator):
    """A subclass writes `_read`, which checks the training rows and sets `classes_`."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hidden": True}
    _rules: ClassVar[dict[str, rule.Rule]] = {}
    _prior_slack = 1.0  # how much less exactly than `tol` q0 is fitted

    loss: str
    solver: str
    learner: str
    baseline: str | None
    decision: str
    alpha: float
    observed_weight: float
    hidden_model: Any
    hidden_alpha: float
    hidden_given_label: bool
    learning_rate: float | None
    max_depth: int
    validation_fraction: float | None
    n_iter_no_change: int
    n_samples: int
    tol: float
    max_iter: int
    random_state: Any
    classes_: np.ndarray

    def _read(self, X: Any, y: Any, hidden: Any, sample_weight: Any) -> Training:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        rule.check_parameters(self, RULES | self._rules)
        if self.hidden_given_label and self.loss not in CONVEX:
            raise ValueError(
                f"hidden_given_label needs loss='expected' or 'exponential': loss={self.loss!r} "
                "already weighs the hidden values by the label, which would then count twice."
            )
        if self.decision == "loss" and self.loss != "exponential":
            raise ValueError(f"decision='loss' needs loss='exponential', not {self.loss!r}.")

    def _start_fit(self, X: Any, y: Any, hidden: Any, sample_weight: Any) -> Training:
        self._check_parameters()
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        training = self._read(X, y, hidden, sample_weight)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        return training

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        """Fits that share the features and q0. Each starts from the last one of its kind."""
        reader = clone(self)
        training = reader._start_fit(X, y, hidden, None)
        for parameters in candidates:
            if parameters.keys() <= _AFTER_READING and (
                self.baseline != "BL2" or "baseline" not in parameters
            ):
                model, rows = copy.copy(reader).set_params(**parameters), training
                model._check_parameters()
            else:
                model = clone(self).set_params(**parameters)
                rows = model._start_fit(X, y, hidden, None)
            yield model._train(rows)

    def _warn_no_hidden(self) -> None:
        if self.baseline != "BL2":
            warnings.warn(
                f"{type(self).__name__} got no hidden information, so it fits the plain model. "
                "Pass hidden=... to fit (in a Pipeline without metadata routing, "
                "stepname__hidden=...), or ask for the plain model with baseline='BL2'.",
                HiddenInformationWarning,
                stacklevel=5,
            )

    # Training

    def _train(self, training: Training) -> Self:
        self.priors_ = [] if self.baseline == "BL2" else self._fit_priors(training, False)
        design, weights = self._training_design(training)
        y = training.y
        if not weights.all():
            rows = np.flatnonzero(weights)
            design, y, weights = design.take(rows), y[rows], weights[rows]
        if self.learner == "linear":
            history = self._fit_weights(design, y, weights, training.cache)
        else:
            history = self._fit_trees(design, y, weights)
        self.objective_history_ = np.array(history)
        self.objective_, self.n_iter_ = float(history[-1]), len(history) - 1
        return self

    def _training_design(self, training: Training) -> tuple[Design, np.ndarray]:
        """The rows and their weights. This is where the baselines differ from the method."""
        if not self.priors_:
            return training.units.arrange([]), training.weight
        blind, complete = self.baseline in ("BL3", "stacking"), training.complete
        if self.baseline == "BL1" and not complete.any():
            raise ValueError("baseline='BL1' needs rows that have all their hidden values.")
        factor = {None: np.where(complete, self.observed_weight, 1.0), "BL1": complete}
        given_label = self.hidden_given_label and self.baseline is None
        key = (self.hidden_alpha, self.tol, given_label, blind)
        if training.cache.get("design", [None])[0] != key:  # only the last is kept: it is large
            training.cache["design"] = key, self._arrange(training, given_label, blind)
        return training.cache["design"][1], training.weight * factor.get(self.baseline, 1.0)

    def _arrange(self, training: Training, given_label: bool, blind: bool) -> Design:
        units = training.units
        if blind:
            units = replace(units, codes=np.full_like(units.codes, -1))
        if not given_label:
            return self._design(units)
        inputs = (self._with_labels(training, variable) for variable in training.variables)
        labelled = zip(self._fit_priors(training, True), inputs, units.codes.T, strict=True)
        return units.arrange([_distribution(*arguments) for arguments in labelled])

    def _fit_priors(self, training: Training, given_label: bool) -> list[priors.Prior]:
        key = (self.hidden_alpha, self.tol, given_label)
        if key not in training.cache:
            training.cache[key] = [
                self._fit_prior(training, variable, training.units.codes[:, j], given_label)
                for j, variable in enumerate(training.variables)
            ]
        return training.cache[key]

    def _fit_prior(
        self, training: Training, variable: Variable, codes: np.ndarray, given_label: bool
    ) -> priors.Prior:
        model, n_values = variable.model, variable.n_values
        if priors.given_values(model):
            if given_label:
                raise ValueError("hidden_given_label needs a hidden_model that can be fitted.")
            return priors.given_prior(model, n_values, variable.encode)
        known = np.flatnonzero(codes >= 0)
        rows = training.row[known]
        observed = codes[known], training.weight[rows], n_values
        if given_label and model == "frequency":
            return priors.frequencies_by_label(training.y[rows], *observed, len(self.classes_))
        inputs = self._with_labels(training, variable) if given_label else training.units.inputs
        tol = min(self._prior_slack * self.tol, 1.0)
        return priors.fit_prior(
            model, inputs[known], *observed, alpha=self.hidden_alpha, tol=tol, seed=self.seed_
        )

    def _with_labels(self, training: Training, variable: Variable) -> Any:
        inputs, labels = training.units.inputs, training.y[training.row]
        return priors.with_labels(variable.model, inputs, labels, len(self.classes_))

    def _fit_weights(
        self, design: Design, y: np.ndarray, weights: np.ndarray, cache: dict[Any, Any]
    ) -> list[float]:
        problem = LinearProblem(design, self._objective(design.parts, y), weights, self.alpha)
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
        if not converged:
            warnings.warn(
                f"solver={self.solver!r} stopped after max_iter={self.max_iter} steps, short of "
                "tol. Raise max_iter or alpha, or put the columns on one scale.",
                ConvergenceWarning,
                stacklevel=4,
            )
        self.intercept_ = coef[0]
        self.coef_, self.hidden_coef_ = coef[1 : problem.split].T, coef[problem.split :].T
        return history

    def _fit_trees(self, design: Design, y: np.ndarray, weights: np.ndarray) -> list[float]:
        ensemble = Ensemble(design, self.loss, self._sampler, len(self.classes_))
        objective = self._objective(ensemble.parts, y)
        held_out = weights * _hold_out(y, self.validation_fraction or 0.0, self.seed_)
        weights = weights - held_out
        depth, rate = (1, 1.0) if self.learner == "stump" else (self.max_depth, 0.3)
        rounds = ensemble.boost(objective, weights, depth, self.learning_rate or rate)
        trees, history = [], [objective(ensemble.a, ensemble.b, weights).value]
        losses = [objective(ensemble.a, ensemble.b, held_out).value]
        for tree, value, _ in islice(rounds, self.max_iter):
            trees.append(tree)
            history.append(value)
            losses.append(objective(ensemble.a, ensemble.b, held_out).value)
            if held_out.any() and len(trees) - np.argmin(losses) >= self.n_iter_no_change:
                break
        kept = max(1, int(np.argmin(losses))) if held_out.any() else len(trees)
        self.trees_ = trees[:kept]
        self.validation_history_ = np.array(losses if held_out.any() else [])
        return history[: kept + 1]

    def _objective(self, parts: Parts, y: np.ndarray) -> Objective:
        return Objective(self.loss, parts, y, self._sampler, averaged=self.baseline == "stacking")

    @property
    def _sampler(self) -> Sampler:
        return Sampler(self.n_samples, self.seed_)

    # Prediction

    def _design(self, units: Units) -> Design:
        """The rows, with q0 in place of each missing value."""
        pairs = zip(self.priors_, units.codes.T, strict=False)  # BL2 has no priors
        return units.arrange([_distribution(prior, units.inputs, codes) for prior, codes in pairs])

    def _scores(self, design: Design) -> tuple[np.ndarray, np.ndarray, Parts]:
        """The scores of the rows and of the options, and the parts to sum them over."""
        if hasattr(self, "trees_"):
            ensemble = Ensemble(design, self.loss, self._sampler, len(self.classes_))
            for tree in self.trees_:
                ensemble.add(tree)
            a, b, parts = ensemble.a, ensemble.b, ensemble.parts
        else:
            a = design.inputs @ self.coef_.T + self.intercept_
            b, parts = design.features @ self.hidden_coef_.T, design.parts
        if self.baseline == "stacking":
            return a + parts.expectation() @ b, b[:0], Parts.none(len(a))
        return a, b, parts

    def _probabilities(self, a: np.ndarray, b: np.ndarray, parts: Parts) -> np.ndarray:
        if self.decision == "loss":
            # 1 / T(c)^2 ranks the classes as T does, and is softmax(2s) once h is known.
            return softmax(-2 * log_candidate_losses(a, b, parts), axis=1)
        return probabilities(self.loss, a, b, parts, self._sampler)

    def _losses(self, design: Design, y: np.ndarray) -> dict[str, float]:
        """The mean log-loss and the mean of the model's own loss, on rows of the classes `y`."""
        a, b, parts = self._scores(design)
        right = self._probabilities(a, b, parts)[np.arange(len(y)), y]
        own = Objective(self.loss, parts, y, self._sampler)(a, b, np.ones(len(y))).value
        return {"log_loss": -np.log(np.maximum(right, 1e-300)).mean(), "loss": own / len(y)}


def _distribution(prior: priors.Prior, inputs: Any, codes: np.ndarray) -> sparse.csr_array:
    missing = np.flatnonzero(codes < 0)
    return distribution(prior.predict(take_rows(inputs, missing)), codes)


def _hold_out(y: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """A mask of about `fraction` of each class. Rounding down leaves every class a row."""
    order = np.random.RandomState(seed).permutation(len(y))
    mask = np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        members = order[y[order] == label]
        mask[members[: int(fraction * len(members))]] = True
    return mask
