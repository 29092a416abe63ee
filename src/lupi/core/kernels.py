"""Kernels, with scikit-learn's names and meanings."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from lupi.core.exceptions import TooLargeError
from lupi.solvers.arrays import Floats, Matrix


@dataclass(frozen=True)
class Kernel:
    """exp(-gamma |a - b|^2), (gamma a.b + coef0)^degree, or a function of two matrices."""

    function: str | Callable[[Matrix, Matrix], Matrix]
    gamma: float
    degree: int = 3
    coef0: float = 0.0

    def __call__(self, A: Matrix, B: Matrix) -> Floats:
        """A new float64 matrix with a row for each row of A and a column for each row of B."""
        if callable(self.function):
            values = self.function(A, B)
            values = np.array(values.toarray() if sparse.issparse(values) else values, dtype=float)
            if values.shape != (A.shape[0], B.shape[0]):
                raise ValueError(
                    f"A callable kernel takes two matrices and returns one value for each pair of "
                    f"rows: expected shape {(A.shape[0], B.shape[0])}, got {values.shape}."
                )
        else:
            A, B = A.astype(np.float64, copy=False), B.astype(np.float64, copy=False)
            values = self._rbf(A, B) if self.function == "rbf" else self._poly(A, B)
        if not np.isfinite(values.sum()):
            raise ValueError("The kernel has values that are not finite. Standardize the columns.")
        return values

    def _rbf(self, A: Matrix, B: Matrix) -> Floats:
        if sparse.issparse(A) or sparse.issparse(B):
            values = safe_sparse_dot(2 * self.gamma * A, B.T, dense_output=True)
            values -= self.gamma * row_norms(A, squared=True)[:, None]
            values -= self.gamma * row_norms(B, squared=True)
        else:
            # Distances come from inner products, which lose their digits far from the origin.
            centre = B.mean(axis=0)
            A, B = A - centre, B - centre
            # With the norms as two more columns, one product gives the whole exponent.
            left = np.column_stack([2 * A, -row_norms(A, squared=True), np.ones(len(A))])
            right = np.column_stack([B, np.ones(len(B)), -row_norms(B, squared=True)])
            values = (self.gamma * left) @ right.T
        np.minimum(values, 0, out=values)
        return np.exp(values, out=values)

    def _poly(self, A: Matrix, B: Matrix) -> Floats:
        values = safe_sparse_dot(A, B.T, dense_output=True)
        values *= self.gamma
        values += self.coef0
        with np.errstate(over="ignore"):
            values **= self.degree
        return values

    def scores(self, X: Matrix, support: Matrix, dual_coef: Floats) -> Floats:
        """K(X, support) @ dual_coef.T, a block of rows at a time."""
        scores = np.zeros((X.shape[0], len(dual_coef)))
        if support.shape[0]:
            step = max(1, 2**22 // support.shape[0])
            for start in range(0, X.shape[0], step):
                scores[start : start + step] = self(X[start : start + step], support) @ dual_coef.T
        return scores


def make_kernel(estimator: Any, prefix: str, X: Matrix, weight: Floats) -> Kernel | None:
    """The kernel that an estimator's parameters ask for, or None for the linear one.

    `prefix` is "" or "hidden_". The width "scale" is 1 / (columns x variance of all cells).
    """
    function = getattr(estimator, f"{prefix}kernel", "linear")
    if function == "linear":
        return None
    gamma = getattr(estimator, f"{prefix}gamma", "scale")
    if isinstance(gamma, str):
        variance = _variance(X, weight) if gamma == "scale" else 1.0
        gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
    degree = getattr(estimator, f"{prefix}degree", 3)
    return Kernel(
        function, float(gamma), int(degree), float(getattr(estimator, f"{prefix}coef0", 0))
    )


def _variance(X: Matrix, weight: Floats) -> float:
    share = weight / (weight.sum() * X.shape[1])
    X = X.astype(np.float64, copy=False)
    mean = float((X.T @ share).sum())
    if sparse.issparse(X):
        return float(share @ row_norms(X, squared=True)) - mean**2
    variance = float(share @ row_norms(X - mean, squared=True))
    return variance if variance > 1e-24 * mean**2 else 0.0


def check_kernel_memory(sizes: list[int]) -> None:
    """Refuse kernel matrices with these numbers of rows if they cannot be held and factorized."""
    needed = 8 * (sum(size**2 for size in sizes) + 2 * max(sizes, default=0) ** 2)
    if needed > 2**26 and needed > (available := _available_memory()):
        raise TooLargeError(
            f"A kernel fit on {max(sizes):,} rows needs about {needed / 2**30:,.1f} GB for its "
            f"{max(sizes):,} x {max(sizes):,} kernel matrix and its factor, and "
            f"{available / 2**30:,.1f} GB is available. Use the linear kernel on features from "
            "sklearn.kernel_approximation.Nystroem, or train on fewer rows."
        )


def _available_memory() -> int:
    available = psutil.virtual_memory().available
    # Inside a container psutil reports the host's memory.
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            available = min(available, int(Path("/sys/fs/cgroup", limit).read_text()))
    return available
