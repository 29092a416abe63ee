"""Compiling inner loops with Numba."""

from collections.abc import Callable
from contextlib import suppress
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numba

F = TypeVar("F", bound=Callable[..., Any])


def njit(**options: Any) -> Callable[[F], F]:
    """`numba.njit` with NumPy's division by zero, cached on disk if a folder is writable."""

    def decorate(function: Any) -> Any:
        # The cache's files go by this name. Numba unpickles one before it sees that it is stale,
        # and would fail for ever on an earlier release's that names a class now gone.
        with suppress(OSError):
            function.__qualname__ += f"_{crc32(Path(getfile(function)).read_bytes()):08x}"
        try:
            return numba.njit(function, cache=True, error_model="numpy", **options)
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return numba.njit(function, error_model="numpy", **options)

    return decorate
