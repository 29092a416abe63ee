"""Intervals and p-values for differences of scores over splits that share rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtr, stdtrit

from lupi.solvers.arrays import Floats

CONFIDENCE = 0.95
POWER = 0.8
# Two equal models can score a rounding error apart, with no spread: that must not be a finding.
ROUNDING = 1e-12


class Gain(NamedTuple):
    """A mean difference, its two-sided interval, and the p-value of "there is none"."""

    mean: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Measured:
    """The scores of an arm and of its baseline, and the gain with its interval."""

    score: float
    plain: float
    gain: float
    low: float
    high: float
    p_value: float


def verdict_of(low: float, high: float) -> str:
    if low > 0:
        return "helps"
    return "hurts" if high < 0 else "no evidence"


def corrected_test(
    differences: ArrayLike,
    test_over_train: float,
    confidence: float = CONFIDENCE,
    scale: float = 1.0,
) -> Gain:
    """The corrected resampled t-test (Nadeau and Bengio, 2003) on one difference a split.

    Splits share training rows, so their differences are correlated, and more repeats cannot
    shrink the error to nothing. The variance of the mean of J differences is therefore taken as
    (1/J + test rows / training rows) times their variance, not 1/J times. `scale` is the size of
    the scores themselves.
    """
    values = np.asarray(differences, dtype=float)
    values = np.where(np.abs(values) < ROUNDING * scale, 0.0, values)
    count = len(values)
    if count < 2:
        raise ValueError(f"An interval needs at least 2 splits; got {count}.")
    error = np.sqrt((1 / count + test_over_train) * values.var(ddof=1))
    return _t_test(float(values.mean()), float(error), count - 1, confidence)


def influence_test(
    gain: float,
    influence: Floats,
    freedom: float,
    trained_share: float,
    confidence: float = CONFIDENCE,
) -> Gain:
    """A test from each unit's influence on `gain`, with a row for each repeat of the folds.

    The sum of the squared influences would be the variance if the models were fixed. But every
    unit also trains the models that score the others, so the influences are correlated. Their
    covariances sum to nothing if units act on each other one way only, and to the whole variance
    that training gives them if they act both ways alike. Half of that is added. The repeats show
    it, since each leaves out other training rows. It cannot exceed the influences' own variance,
    which stands in for it if there is a single repeat.

    The models saw `trained_share` of the labels. A gain that comes from less variance falls as fast
    as labels grow, and one that comes from less bias stays. So with all the labels, the gain is the
    measured one times a factor between that share and 1, and the interval is that of the product.
    """
    of_units = covariance = (influence.mean(axis=0) ** 2).sum()
    if len(influence) > 1:
        # As in the jackknife: leaving out a share of the rows shows only a share of their effect.
        of_training = influence.var(axis=0, ddof=1).sum() * trained_share / (1 - trained_share)
        covariance = min(of_training / 2, of_units)
    error = np.sqrt((of_units + covariance) * (freedom + 1) / freedom)
    test = _t_test(gain, float(error), freedom, confidence)
    low, high = _times_factor(gain, test.high - gain, trained_share)
    return test._replace(low=low, high=high)


def _times_factor(mean: float, reach: float, least: float) -> tuple[float, float]:
    """Fieller's interval for `mean` ± `reach` times an independent factor from `least` to 1.

    It holds `mean`, and holds zero exactly if `mean` ± `reach` does. A positive upper end keeps
    the whole `reach`: a gain can also grow, as when a teacher needs all the labels to be of use.
    """
    centre = (1 + least) / 2 * mean
    shrunk, whole = np.hypot(mean - centre, [np.sqrt(least) * reach, reach]).tolist()
    return min(centre - shrunk, mean), max(centre + (whole if centre > -shrunk else shrunk), mean)


def rows_to_settle(rows: int, p_value: float) -> float:
    """The rows at which a gain that now has this p-value is found with the chance POWER."""
    needed = ndtri((1 + CONFIDENCE) / 2) + ndtri(POWER)
    return float(rows * (needed / ndtri(p_value / 2)) ** 2)


def holm(p_values: ArrayLike) -> np.ndarray:
    """P-values corrected for their number (Holm, 1979). It assumes nothing about dependence."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values)
    corrected = np.empty_like(values)
    corrected[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(corrected, 1.0)


def _t_test(mean: float, error: float, freedom: float, confidence: float) -> Gain:
    if error == 0:
        return Gain(mean, mean, mean, float(mean == 0))
    reach = error * float(stdtrit(freedom, (1 + confidence) / 2))
    return Gain(mean, mean - reach, mean + reach, 2 * float(stdtr(freedom, -abs(mean) / error)))
