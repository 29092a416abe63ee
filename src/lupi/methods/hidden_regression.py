"""The regression from the visible columns to the hidden ones, for the methods that need one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from lupi.solvers.arrays import Floats, Matrix
from lupi.solvers.products import product


@dataclass(frozen=True)
class LinearRegressor:
    """A fitted ridge regression as plain arrays, with a column for each hidden column."""

    coef: Floats
    intercept: Floats

    def predict(self, X: Matrix) -> Floats:
        return product(X, self.coef) + self.intercept


def dense(values: Matrix) -> Floats:
    """Hidden values as the targets of a regression, whose predictions are dense in any case."""
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)


def fit_regressor(regressor: Any, alpha: float, X: Matrix, H: Floats, weight: Floats) -> Any:
    """A fitted clone of `regressor`; for None, squared errors + (alpha/2) |weights|^2."""
    if regressor is None:
        ridge = Ridge(alpha / 2, tol=1e-10).fit(X.astype(np.float64, copy=False), H, weight)
        return LinearRegressor(ridge.coef_.reshape(H.shape[1], -1).T, np.ravel(ridge.intercept_))
    extra = weight_argument(regressor, weight)
    if H.shape[1] == 1:
        return clone(regressor).fit(X, H[:, 0], **extra)
    if not get_tags(regressor).target_tags.multi_output:
        regressor = MultiOutputRegressor(regressor)
    return clone(regressor).fit(X, H, **extra)


def predict_hidden(regressor: Any, X: Matrix) -> Floats:
    """A column of predictions for each hidden column."""
    return np.asarray(regressor.predict(X), dtype=np.float64).reshape(X.shape[0], -1)


def weight_argument(estimator: Any, weight: Floats) -> dict[str, Floats]:
    """What passes the weights to the `fit` of a user's estimator."""
    if (weight == 1).all():
        return {}
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"sample_weight was given, but {type(estimator).__name__} takes none.")
    return {"sample_weight": weight}
