"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
# A dense 2-D array or a CSR matrix, float32 or float64. SciPy's sparse classes carry no types.
Matrix: TypeAlias = Any
