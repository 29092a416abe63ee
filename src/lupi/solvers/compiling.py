"""Compiling inner loops with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

# For functions that allocate nothing. Counting references to the arrays that they slice and pass
# on would make a pass over the rows up to 5 times slower. No public option turns that off.
HOT: dict[str, Any] = {"cache": True, "error_model": "numpy", "_nrt": False}


def njit(*, cache: bool = False, **options: Any) -> Callable[[F], F]:
    """`numba.njit`, except that a cache that cannot be written only costs time."""

    def decorate(function: F) -> F:
        compiled: Any = numba.njit(**options)(function)
        if cache:
            with suppress(RuntimeError):  # Neither the package's folder nor home is writable.
                compiled._cache = _OptionalCache(function)
        return compiled

    return decorate


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    """In compiled code, ask for a cell of a contiguous array without waiting for it.

    It is only a hint to the processor, so a position outside the array does no harm.
    """

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        cells = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(cells, [values[1]]), ir.IntType(8).as_pointer())
        # To be read, to be kept in every cache, and data rather than code.
        arguments = [address, *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, arguments)

    return numba.void(array, numba.intp), generate


prefetch: Any = intrinsic(_prefetch)


class _OptionalCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):  # Another user's files.
            try:
                found = super().load_overload(signature, context)
            except (AttributeError, ImportError):  # An earlier release's, naming a class now gone.
                self.flush()
            else:
                # Two processes that compile for different types at once can take the same file.
                return found if found and found.signature.args == tuple(signature) else None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError, AttributeError, ImportError):  # A full disk, or a quota.
            super().save_overload(*arguments)
