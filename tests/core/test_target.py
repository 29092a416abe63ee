import numpy as np
import pytest
from scipy.special import softmax

from lupi.core.target import ClassTarget, NumberTarget, Target
from lupi.predictors.links import Identity, Link


def test_classes_summarize_their_labelled_rows():
    target = Target.of(["b", None, "a", "b"])
    assert (target.class_counts, target.summary) == ({"a": 1, "b": 2}, None)
    assert target.describe() == "b (2), a (1)"
    assert target.take(np.array([0])).class_counts == {"a": 0, "b": 1}
    assert Target.of(np.arange(12)).describe().endswith("9 (1), and 2 more")


def test_numbers_summarize_their_labelled_rows():
    target = Target.of([1, None, 3, 5], "regression")
    assert target.summary == {"count": 3, "mean": 3, "std": 2, "min": 1, "max": 5}
    assert (target.class_counts, target.describe()) == ({}, "numbers from 1 to 5 (3)")


def test_inverse_probability_weights_follow_their_rows_into_the_scores():
    target = NumberTarget(np.array([1, np.nan, 3]), ipw=np.array([2.0, 3.0, 4.0]))
    assert target.take(np.array([2, 1])).score_weight(np.array([10.0, 10.0])).tolist() == [40, 0]


def test_the_temperature_is_that_of_the_weighted_rows():
    rng = np.random.default_rng(0)
    scores, heavy = rng.normal(size=(8000, 3)), np.arange(8000) < 4000
    chances = softmax(scores / np.where(heavy, 0.5, 4)[:, None], axis=1)
    y = (chances.cumsum(axis=1) < rng.random((8000, 1))).sum(axis=1)
    link = ClassTarget(y, np.arange(3)).calibrated(Link(), scores, np.where(heavy, 1e6, 1.0))
    assert link.temperature == pytest.approx(0.5, rel=0.06)


def test_conformal_residuals_are_weighted_quantiles():
    target, zeros = NumberTarget(np.arange(-25.0, 0)), np.zeros((25, 1))
    equal = target.calibrated(Identity(), zeros, np.full(25, 0.3))
    assert equal.residuals.tolist() == list(range(1, 26))
    # The 5 largest errors have half the weight, and the rows are worth 16 equal ones.
    link = target.calibrated(Identity(), zeros, np.where(np.arange(25) < 5, 4.0, 1.0))
    assert (len(link.residuals), link.margin(8 / 17)) == (16, 20)
