"""LIR by the paper's way, conjugate gradients on the objective, beside our solver."""

import numpy as np
from core_speed import ALPHA, SIZES, make_problem
from measure import seconds
from scipy import optimize
from scipy.special import expit

from lupi import LIRClassifier


def loss_and_slope(loss, margins):
    if loss == "logistic":
        return np.logaddexp(0, -margins), -expit(-margins)
    if loss == "hinge":
        return np.maximum(1 - margins, 0), -1.0 * (margins < 1)
    return (1 - margins) ** 2, 2 * (margins - 1)


def conjugate_gradients(loss, coupling, X, y, H):
    """The objective at which SciPy's Polak-Ribiere method stops, with its default settings."""
    d = X.shape[1]

    def value_and_gradient(theta):
        w, v = theta[:d], theta[d + 1 : -1]
        A, dA = loss_and_slope(loss, y * (X @ w + theta[d]))
        B, dB = loss_and_slope(loss, y * (H @ v + theta[-1]))
        worse = coupling * (B > A)
        on_f, on_g = y * dA * (1 - worse), y * dB * (1 + worse)
        value = A.sum() + B.sum() + worse @ (B - A) + ALPHA / 2 * (w @ w + v @ v)
        parts = X.T @ on_f + ALPHA * w, [on_f.sum()], H.T @ on_g + ALPHA * v, [on_g.sum()]
        return value, np.concatenate(parts)

    start = np.zeros(d + H.shape[1] + 2)
    return optimize.minimize(value_and_gradient, start, jac=True, method="CG").fun


def report(size, loss, coupling):
    X, y, H = make_problem(*size)
    H = (H - H.mean(axis=0)) / H.std(axis=0)
    ours = LIRClassifier(loss=loss, alpha=ALPHA, hidden_alpha=ALPHA, coupling=coupling)
    reached = []
    theirs, own = seconds(
        lambda: reached.append(conjugate_gradients(loss, coupling, X, y, H)),
        lambda: ours.fit(X, y, hidden=H),
        repeats=1 if len(y) > 10_000 else 5,
    )
    cells = [" x ".join(f"{n:,}" for n in size), loss, f"{coupling:g}", f"{theirs / own:.1f}"]
    print("|", " | ".join([*cells, f"{reached[0]:.6g}", f"{ours.objective_:.6g}"]), "|", flush=True)


if __name__ == "__main__":
    print("| Size | Loss | Coupling | Its time over ours | Its objective | Ours |")
    print("|---|---|--:|--:|--:|--:|")
    for size in SIZES:
        for loss in ("hinge", "logistic", "squared"):
            for coupling in (0.5, 1.0):
                report(size, loss, coupling)
