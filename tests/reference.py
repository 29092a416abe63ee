"""The objectives of the plain model, LIR and RPR, written out independently of the solvers."""

import cvxpy as cp
import numpy as np

LOSSES = ["squared", "hinge", "squared_hinge", "logistic"]


def make_problem(n_rows, n_columns, n_hidden, seed=0, missing=0.0):
    """Labels in {-1, 1} from a noisy projection of x, and hidden columns that see the noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    z = X @ rng.normal(size=n_columns) / np.sqrt(n_columns) + 0.3 + 0.5 * rng.normal(size=n_rows)
    H = np.outer(z, rng.normal(size=n_hidden)) + rng.normal(size=(n_rows, n_hidden))
    H[rng.random(n_rows) < missing] = np.nan
    return X, np.where(z > 0, 1, -1), H


def row_losses(loss, margins):
    return {
        "squared": (1 - margins) ** 2,
        "hinge": np.maximum(1 - margins, 0),
        "squared_hinge": np.maximum(1 - margins, 0) ** 2,
        "logistic": np.logaddexp(0, -margins),
    }[loss]


def settings(model):
    """loss, alpha, the LIR coupling (None without a secondary model) and the RPR coupling."""
    p, name = model.get_params(), type(model).__name__
    lir = p["coupling"] if name == "LIRClassifier" else p.get("lir_coupling")
    rpr = p["coupling"] if name == "RPRClassifier" else p.get("rpr_coupling", 0)
    return p["loss"], p["alpha"], lir, rpr


def coefficients(model):
    """(w, b, v, c) of a fitted linear model for two classes, as one vector."""
    names = ["coef_", "intercept_", "hidden_coef_", "hidden_intercept_"]
    return np.concatenate(
        [getattr(model, name)[0:1].ravel() for name in names if hasattr(model, name)]
    )


def objective(model, theta, X, y, H):
    """The objective with the model's parameters, at the coefficients theta."""
    loss, alpha, lir, rpr = settings(model)
    seen, d = ~np.isnan(H).all(axis=1), X.shape[1]
    f = X @ theta[:d] + theta[d]
    A = row_losses(loss, y * f)
    value = A.sum() + alpha / 2 * theta[:d] @ theta[:d]
    if lir is not None:
        v = theta[d + 1 : -1]
        B = row_losses(loss, y[seen] * (H[seen] @ v + theta[-1]))
        value += model.hidden_alpha / 2 * v @ v + model.hidden_weight * B.sum()
        value += lir * np.maximum(B - A[seen], 0).sum()
    expected = np.tanh(f / 2) if loss == "logistic" else f
    sums = (expected - y)[seen] @ (H[seen] - H[seen].mean(axis=0))
    return value + rpr / (2 * seen.sum()) * sums @ sums


def convex_losses(loss, margins):
    if loss == "logistic":
        return cp.logistic(-margins)
    short = 1 - margins if loss == "squared" else cp.pos(1 - margins)
    return short if loss == "hinge" else cp.square(short)


def optimum(model, X, y, H):
    """CVXPY's minimum of a convex objective."""
    loss, alpha, lir, rpr = settings(model)
    seen = ~np.isnan(H).all(axis=1)
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    f = X @ w + b
    A = convex_losses(loss, cp.multiply(y, f))
    value = alpha / 2 * cp.sum_squares(w)
    if lir is None:
        value += cp.sum(A)
    else:
        v, c, eta = cp.Variable(H.shape[1]), cp.Variable(), model.hidden_weight
        B = convex_losses(loss, cp.multiply(y[seen], H[seen] @ v + c))
        value += model.hidden_alpha / 2 * cp.sum_squares(v) + cp.sum(cp.multiply(1 - lir * seen, A))
        value += eta * cp.sum(B) + lir * cp.sum(cp.maximum(A[seen], B))
    if rpr:
        centred = H[seen] - H[seen].mean(axis=0)
        value += rpr / (2 * seen.sum()) * cp.sum_squares(centred.T @ (f - y)[seen])
    return cp.Problem(cp.Minimize(value)).solve(solver=cp.CLARABEL)
