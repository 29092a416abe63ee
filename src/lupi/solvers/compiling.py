"""Numba's options for inner loops."""

from typing import Any

# For functions that allocate nothing. Counting references to the arrays that they slice and pass
# on would make a pass over the rows up to 5 times slower.
HOT: dict[str, Any] = {"cache": True, "error_model": "numpy", "_nrt": False}
