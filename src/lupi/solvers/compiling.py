"""Compiling inner loops with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def njit(**options: Any) -> Callable[[F], F]:
    """`numba.njit` with NumPy's division by zero, cached on disk if a folder is writable."""

    def decorate(function: Any) -> Any:
        try:
            return numba.njit(function, cache=True, error_model="numpy", **options)
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return numba.njit(function, error_model="numpy", **options)

    return decorate
