"""Boosting with incomplete information, for tables."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from lupi.boosting import edges, priors
from lupi.boosting.base import RULES, BoostingModel, TrainingUnits
from lupi.boosting.columns import learn_column
from lupi.core import validation
from lupi.core.base import HiddenClassifier
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.parameters import COUNT, Rule
from lupi.predictors.hidden.model import HiddenSum, simplest
from lupi.predictors.hidden.table import TableLayout, cells, distinct_names, naming
from lupi.predictors.links import Softmax
from lupi.predictors.predictor import Predictor


@dataclass(kw_only=True, eq=False, repr=False)
class IncompleteBoostingClassifier(BoostingModel, HiddenClassifier):
    """A classifier that has the hidden columns inside it, and sums over those that are missing.

    After Haffari, Wang, Wang, Mori and Jiao, "Boosting with incomplete information" (ICML 2008).
    The score of class y is s(x, h, y) = F1(x, y) + F2(x, h, y). Where a cell of h is missing, in
    training or in prediction, it is distributed as q0(h | x), a model that is fitted first on the
    rows that have it. With Q that distribution and p = softmax(s), a row's loss is

    - "mixture": -ln E_Q p(y | x, h), the paper's normalized model;
    - "joint": -ln [E_Q exp s(x, h, y) / sum_c E_Q exp s(x, h, c)], its factorizing form;
    - "expected": -E_Q ln p(y | x, h), a convex bound on the mixture;
    - "exponential": E_Q sum_(c != y) exp[s(x, h, c) - s(x, h, y)], the unnormalized model.

    The objective is the weighted sum of the losses, plus (alpha / 2) |coef|^2 for linear scores.

    Parameters
    ----------
    loss : {"mixture", "joint", "expected", "exponential"}, default="mixture"
    alpha : float, default=1
        The L2 penalty of linear scores; the intercept has none. The exponential loss tends to
        want ten times more.
    observed_weight : float, default=1
        The weight of a row that has all its hidden values (the paper's gamma).
    learner : {"linear", "stump", "tree"} or regressor, default="linear"
        Weights on the columns of x and the values of h, or weak learners that are added one at a
        time: built-in trees, or clones of any regressor, whose outputs are taken as confidences.
    solver : {"lbfgs", "parallel", "sequential"}, default="lbfgs"
        For linear scores. The last two are the paper's updates, of all weights or the best one.
    hidden_structure : {"independent", "chain", "tree"} or list of pairs, default="independent"
        Which hidden columns depend on each other, given x: none, each on the one before, those
        of Chow and Liu's tree, or these pairs of names or positions. q0 is then a random field,
        and F2 also scores each pair of values. Sums are exact unless the pairs form a cycle.
    hidden_model : str, classifier, dict or list, default="logistic"
        q0: "logistic", "frequency", a classifier with `predict_proba` (in a `FrozenEstimator` if
        it is fitted already), a dict from values to probabilities, or a list with one of these
        for each hidden column.
    hidden_alpha : float, default=1
        The L2 penalty of the logistic q0.
    hidden_given_label : bool, default=False
        In training, use q0(h | x, y). It stops the two convex losses from shrinking F2 as
        incomplete rows are added, which matters if h will be given at prediction.
    n_bins : int, default=10
        The number of quantile bins for a numeric hidden column, and of clusters for free text.
    n_samples : int, default=32
        The number of draws for a row whose missing cells have more than 256 combinations, where
        the sum does not factorize.
    decision : {"probability", "loss"}, default="probability"
        For the exponential loss: average softmax(2s) over h, or pick the class of least loss.
    baseline : {None, "BL1", "BL2", "BL3", "stacking"}, default=None
        Fit a rival instead: on the complete rows only; without h; with h missing in every
        training row; or with the mean of F2 under q0 as an ordinary input.
    learning_rate : float or None, default=None
        The share of each tree or of each update that is taken: by default 0.3 for
        `learner="tree"` and for a regressor, else 1. L-BFGS does not use it.
    max_depth : int, default=3
        For `learner="tree"`.
    validation_fraction : float or None, default=0.1
        The share of each class that is held out to stop adding trees. None holds out nothing.
    n_iter_no_change : int, default=10
        Stop after this many trees without a lower held-out loss, and keep the best round.
    tol : float, default=1e-4
        The relative distance from a minimum at which linear solvers stop.
    max_iter : int, default=1000
        The most steps or trees.
    random_state : int, RandomState or None, default=None
        Fixes the draws of h and the held-out rows.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_, intercept_ : arrays of shapes (n_classes, n_columns) and (n_classes,)
        Linear F1.
    hidden_coef_ : array of shape (n_classes, n_hidden_features)
        Linear F2. Each hidden column has a weight for each value, in sorted order, and a binned
        one then a weight for its standardized value. Each edge follows, with a weight for each
        pair of values, the second column's changing fastest.
    hidden_edges_ : list of pairs
        The hidden columns that are tied, by name if they have names.
    objective_history_ : array of shape (n_iter_ + 1,)
        The objective at the start and after each step or tree.
    validation_history_ : array
        For trees, the held-out loss at the start and after each round that was tried.
    objective_ : float
    n_iter_ : int
    """

    _takes_tables = True
    _saved = ("hidden_edges_",)
    _rules: ClassVar[dict[str, Rule]] = RULES | {
        "n_bins": COUNT,
        "hidden_structure": edges.RULE,
        "hidden_model": priors.RULE
        | Rule(
            "a list of these",
            lambda value: isinstance(value, list) and all(map(priors.RULE.accepts, value)),
        ),
    }

    n_bins: int = 10

    def predict_proba(self, X: Any, hidden: Any = None) -> np.ndarray:
        """The probability of each class, given X and whatever part of `hidden` is there.

        A data frame may leave out whole columns. A category that training never saw counts as
        missing, and a number beyond the training range falls in the nearest bin.
        """
        return self._answer("probabilities", X, **self._given(X, hidden))

    def predict(self, X: Any, hidden: Any = None) -> np.ndarray:
        """The most probable class. See `predict_proba`."""
        return self._answer("predict", X, **self._given(X, hidden))

    def capabilities(self) -> Capabilities:
        grid: dict[str, list[Any]] = {"max_depth": [2, 4]} if self.learner == "tree" else {}
        if self.learner == "linear":
            factor = 10 if self.loss == "exponential" else 1
            grid["alpha"] = [factor * alpha for alpha in (1000.0, 100.0, 10.0, 1.0, 0.1)]
            if self.baseline != "BL2" and self.hidden_model == "logistic":
                grid["hidden_alpha"] = [30.0, 1.0]
        return replace(super().capabilities(), grid=grid)

    def _given(self, X: Any, hidden: Any) -> dict[str, Any]:
        """The keywords for the predictor. One without a hidden variable takes none."""
        hidden = validation.check_hidden(X, hidden)
        sums = self.__sklearn_is_fitted__() and isinstance(self.predictor_.scores, HiddenSum)
        return {"hidden": hidden} if sums else {}

    def _read(self, data: TrainingData) -> TrainingUnits:
        hidden, models = data.hidden, self.hidden_model
        if hidden is None:
            ready = self.baseline != "BL2" and priors.given_values(models)
            width = len(models) if isinstance(models, list) else 1
            hidden = np.full((len(data), width if ready else 0), np.nan)
        n_hidden, names = hidden.shape[1], distinct_names(hidden)
        if not isinstance(models, list):
            models = [models] * n_hidden
        elif data.hidden is not None and len(models) != n_hidden:
            raise ValueError(
                f"hidden_model lists {len(models)} models, but hidden has {n_hidden} columns."
            )
        columns = []
        for j in range(n_hidden):
            with naming(names, j):
                given = priors.given_values(models[j])
                if column := learn_column(j, cells(hidden, j), data, self.n_bins, given):
                    columns.append(column)
        layout = TableLayout(tuple(columns), n_hidden, names, np.empty((0, 2), dtype=np.intp))
        units = layout.units(data.X, hidden)
        ends = edges.choose_edges(self.hidden_structure, layout, units.codes, data.weight)
        if len(ends):
            layout = replace(layout, ends=ends)
            units = layout.units(data.X, hidden)
        labels = [names[c.position] if names else c.position for c in columns]
        self.hidden_edges_ = [(labels[parent], labels[child]) for parent, child in ends]
        variables = [priors.Variable(models[c.position], c.n_values, c.encode) for c in columns]
        rows = np.arange(len(data))
        return TrainingUnits(layout, units, variables, rows, data)

    def _predictor(self, model: HiddenSum) -> Predictor:
        return Predictor(simplest(model), Softmax())
