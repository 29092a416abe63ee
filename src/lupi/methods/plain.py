"""The baseline, with the losses, kernels and solvers of the other methods."""

from dataclasses import dataclass, replace
from typing import Any

from lupi.core.base import HiddenRegressor
from lupi.core.binary import BinaryScoreClassifier
from lupi.core.capabilities import Capabilities
from lupi.core.numeric import ScoreRegressor
from lupi.methods.regularized import RegularizedEstimator


class _Plain(RegularizedEstimator):
    _has_secondary = False

    def capabilities(self) -> Capabilities:
        # With one parameter to tune, the baseline can afford finer steps than any other method.
        alphas = [1e4, 3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.01]
        return replace(super().capabilities(), hidden=False, grid={"alpha": alphas})


@dataclass(kw_only=True, eq=False, repr=False)
class PlainClassifier(_Plain, BinaryScoreClassifier):
    """Regularized least squares, an SVM or logistic regression, without hidden information.

    With f = w.x + b, it minimizes `sum_i L(y_i, f_i) + alpha/2 |w|^2`. For two classes this is
    scikit-learn's `RidgeClassifier(alpha / 2)`, `SVC(C=1 / alpha)` or
    `LogisticRegression(C=1 / alpha)`. `fit` accepts `hidden` and ignores its values.

    Parameters
    ----------
    loss : {"squared", "hinge", "squared_hinge", "logistic"}
        The loss L. Only the logistic loss gives `predict_proba`.
    alpha : float
        The ridge penalty on w.
    kernel : {"linear", "rbf", "poly"} or callable
        As in scikit-learn's SVC. A kernel fit holds the whole kernel matrix.
    gamma, degree, coef0
        The kernel's width, degree and constant, as in SVC.
    multi_class : {"ovo", "ovr"}
        One binary problem for each pair of classes, or for each class against the rest.
    tol : float
        The largest relative distance of the objective from its optimum.
    max_iter : int
        The limit on iterations for each binary problem.
    random_state : int, RandomState or None
        Accepted so that the estimators are interchangeable. The solver is deterministic.

    Attributes
    ----------
    coef_, intercept_ : array
        w and b, one row for each binary problem. With a kernel, `support_vectors_` and
        `dual_coef_` take the place of `coef_`.
    objective_ : float
        The objective's value, summed over the binary problems.
    n_iter_ : array
        The iterations that each binary problem took.
    """

    loss: str = "logistic"


@dataclass(kw_only=True, eq=False, repr=False)
class PlainRegressor(_Plain, ScoreRegressor):
    """Ridge or Huber regression, linear or with a kernel, without hidden information.

    With f = w.x + b, it minimizes `sum_i L(y_i, f_i) + alpha/2 |w|^2`. With the squared loss this
    is scikit-learn's `Ridge(alpha / 2)`. The same parameters suit y in any unit. `fit` accepts
    `hidden` and ignores its values.

    Parameters
    ----------
    loss : {"squared", "huber"}
        The loss L. For r = y - f, Huber's is r^2 up to |r| = t and 2 t |r| - t^2 beyond, so that
        no outlier in y can decide the model.
    threshold : float
        Huber's t, in robust standard deviations of y: 1.4826 times the median distance from y's
        median, among the rows that are not on it.
    alpha, kernel, gamma, degree, coef0, tol, max_iter, random_state
        As in `PlainClassifier`.

    Attributes
    ----------
    coef_ : array of shape (n_columns,)
        w, in y's units. With a kernel, `support_vectors_` and `dual_coef_` take its place.
    intercept_ : float
        b, in y's units.
    threshold_ : float
        With Huber's loss, t in y's units.
    objective_ : float
        The objective's value.
    n_iter_ : int
        The iterations taken.
    """


def plain_like(estimator: Any, **others: Any) -> PlainClassifier | PlainRegressor:
    """The plain model with the estimator's values of the parameters that both have."""
    plain = PlainRegressor() if isinstance(estimator, HiddenRegressor) else PlainClassifier()
    shared = {name: getattr(estimator, name) for name in vars(plain) if hasattr(estimator, name)}
    return type(plain)(**shared | others)
