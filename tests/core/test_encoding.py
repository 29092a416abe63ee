import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from lupi.core.encoding import FrameEncoder

FRAME = pd.DataFrame(
    {
        "age": [20, 30, None, 70],
        "town": ["Ely", "Rye", "Ely", None],
        "seen": pd.to_datetime(["2020-01-01", "2020-01-03", None, "2020-01-11"]),
        "smokes": [True, False, True, None],
    }
)


def test_a_frame_equals_scikit_learns_scaling_of_its_numbers():
    nan = np.nan
    numbers = [[20, 1, 0, 0, 1], [30, 0, 1, 2, 0], [nan, 1, 0, nan, 1], [70, nan, nan, 10, nan]]
    encoder = FrameEncoder()
    expected = np.nan_to_num(StandardScaler().fit_transform(numbers))
    assert_allclose(encoder.fit_transform(FRAME), expected, atol=1e-9)
    assert list(encoder.get_feature_names_out()) == [
        "age",
        "town=Ely",
        "town=Rye",
        "seen",
        "smokes",
    ]
    assert_allclose(encoder.transform(FRAME[FRAME.columns[::-1]]), expected, atol=1e-9)


def test_unseen_and_rare_categories_set_no_indicator():
    encoder = FrameEncoder(max_categories=2).fit(pd.DataFrame({"c": list("aabbz")}))
    encoded = encoder.transform(pd.DataFrame({"c": ["z", "new"]}))
    assert_allclose(encoded * encoder.scale_ + encoder.mean_, 0, atol=1e-12)


def test_category_codes_survive_becoming_floats():
    encoder = FrameEncoder().fit(pd.DataFrame({"c": pd.Categorical([1, 2, 2])}))
    as_floats = encoder.transform(pd.DataFrame({"c": [1.0, np.nan]}))
    assert_allclose(as_floats[0], encoder.transform(pd.DataFrame({"c": [1]}))[0])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns="town"), "missing.*town"),
        (FRAME.assign(age="old"), "'age' held numbers"),
        (FRAME.assign(age=np.inf), "infinity in column 'age'"),
    ],
)
def test_columns_that_changed_are_named(frame, message):
    with pytest.raises(ValueError, match=message):
        FrameEncoder().fit(FRAME).transform(frame)


@given(st.integers(0, 1000))
def test_weights_equal_repeats_and_sparse_equals_dense(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(12, 4)) * (rng.random((12, 4)) < 0.6)
    values[rng.random(values.shape) < 0.1] = np.nan
    values[:, 3] = 0.1
    weight = rng.integers(1, 4, 12)
    repeated = FrameEncoder().fit(np.repeat(values, weight, axis=0)).transform(values)
    assert_allclose(FrameEncoder().fit_transform(values, sample_weight=weight), repeated, atol=1e-9)
    encoder = FrameEncoder()
    scaled = encoder.fit_transform(sparse.csr_array(values), sample_weight=weight)
    assert_allclose(scaled.toarray() - encoder.mean_ / encoder.scale_, repeated, atol=1e-9)
