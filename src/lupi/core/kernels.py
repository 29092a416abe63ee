"""The parameters of kernels, the kernel that they ask for, and whether it fits in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from lupi.memory import TooLargeError, available_memory
from lupi.predictors.kernels import Kernel, squared_norms
from lupi.solvers.arrays import Floats, Matrix


@dataclass(kw_only=True, eq=False, repr=False)
class VisibleKernel:
    kernel: str | Callable[..., Any] = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0


@dataclass(kw_only=True, eq=False, repr=False)
class HiddenKernel:
    hidden_kernel: str | Callable[..., Any] = "linear"
    hidden_gamma: float | str = "scale"
    hidden_degree: int = 3
    hidden_coef0: float = 0.0
    hidden_transformer: Any = "auto"


@dataclass(kw_only=True, eq=False, repr=False)
class RelationshipKernel:
    relationship_kernel: str | Callable[..., Any] = "linear"
    relationship_gamma: float | str = "scale"
    relationship_degree: int = 3
    relationship_coef0: float = 0.0
    hidden_transformer: Any = "auto"


def make_kernel(estimator: Any, prefix: str, X: Matrix, weight: Floats) -> Kernel | None:
    """The kernel that an estimator's parameters ask for, or None for the linear one.

    `prefix` is "", "hidden_" or "relationship_". The width "scale" is
    1 / (columns x variance of all cells).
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
        return float(share @ squared_norms(X)) - mean**2
    variance = float(share @ squared_norms(X - mean))
    return variance if variance > 1e-24 * mean**2 else 0.0


def check_kernel_memory(sizes: list[int]) -> None:
    """Refuse kernel matrices with these numbers of rows if they cannot be held and factorized."""
    needed = 8 * (sum(size**2 for size in sizes) + 2 * max(sizes, default=0) ** 2)
    if needed > 2**26 and needed > (available := available_memory()):
        raise TooLargeError(
            f"A kernel fit on {max(sizes):,} rows needs about {needed / 2**30:,.1f} GB for its "
            f"{max(sizes):,} x {max(sizes):,} kernel matrix and its factor, and "
            f"{available / 2**30:,.1f} GB is available. Use the linear kernel on features from "
            "sklearn.kernel_approximation.Nystroem, or train on fewer rows."
        )
