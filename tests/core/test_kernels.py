import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from lupi import PlainClassifier
from lupi.core.kernels import Kernel, make_kernel

A, B = np.random.default_rng(0).normal(size=(2, 9, 4))


@pytest.mark.parametrize("name", ["rbf", "poly"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_kernels_equal_scikit_learns(name, container):
    expected = pairwise_kernels(A, B, name, filter_params=True, gamma=0.3, degree=2, coef0=1.5)
    assert_allclose(Kernel(name, 0.3, 2, 1.5)(container(A), B), expected)


def test_rbf_keeps_its_digits_far_from_the_origin():
    assert_allclose(Kernel("rbf", 0.3)(A + 1e8, B + 1e8), Kernel("rbf", 0.3)(A, B), atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_width_scale_honours_weights(container):
    weight = np.arange(1, 10)
    kernel = make_kernel(PlainClassifier(kernel="rbf"), "", container(A), weight)
    assert kernel.gamma == pytest.approx(1 / (4 * np.repeat(A, weight, axis=0).var()))


def test_a_callable_of_the_wrong_shape_is_explained():
    with pytest.raises(ValueError, match="two matrices"):
        Kernel(lambda a, b: (a * b).sum(), 1.0)(A, B)
