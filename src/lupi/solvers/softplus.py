"""exp(-|f|) and log(1 + exp(-|f|)), of which the logistic loss is made.

They take a third of a logistic fit when NumPy computes them without AVX-512. Over these narrow
ranges two series do as well, to a few units in the last place, in loops that vectorize.
"""

import math

import numpy as np

from lupi.solvers.arrays import Floats
from lupi.solvers.compiling import njit

_LARGEST = 700.0  # Beyond it, both are as good as 0.
_HALVINGS = 0.5 ** np.arange(1024)
# ln 2 in two parts, the first so short that its multiples are exact.
_LN2_HIGH = round(math.log(2) * 2**32) / 2**32
_LN2_LOW = -4.2009150726810846e-11
_EXP = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH = 2 / np.arange(35, 0, -2)


@njit(fastmath={"contract"})
def softplus_parts(scores: Floats, small: Floats, tail: Floats) -> None:
    """Set `small` and `tail`, which are at least as long as `scores`."""
    for i in range(len(scores)):
        size = abs(scores[i]) if abs(scores[i]) < _LARGEST else _LARGEST
        tail[i] = count = np.rint(size * (1 / _LN2_HIGH))
        small[i] = _series(_EXP, (count * _LN2_HIGH - size) + count * _LN2_LOW)
    for i in range(len(scores)):
        small[i] *= _HALVINGS[np.uint32(tail[i])]
    for i in range(len(scores)):
        ratio = small[i] / (2.0 + small[i])  # log(1 + s) is 2 atanh(s / (2 + s)).
        tail[i] = ratio * _series(_ATANH, ratio * ratio)


@njit()
def expected_labels(scores: Floats, expected: Floats, slope: Floats) -> None:
    """Set tanh(f / 2) and its derivative."""
    softplus_parts(scores, expected, slope)
    for i in range(len(scores)):
        expected[i] = math.copysign((1 - expected[i]) / (1 + expected[i]), scores[i])
        slope[i] = 0.5 - 0.5 * expected[i] * expected[i]


@njit(fastmath={"contract"}, inline="always")
def _series(coefficients: Floats, x: float) -> float:
    """Horner's rule, on the odd and the even powers side by side."""
    odd, even, square = 0.0, 0.0, x * x
    for j in range(len(coefficients) // 2):
        odd, even = odd * square + coefficients[2 * j], even * square + coefficients[2 * j + 1]
    return odd * x + even
