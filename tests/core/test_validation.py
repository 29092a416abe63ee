import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from lupi import LIRClassifier, PlainClassifier, RPRClassifier
from lupi.core.validation import check_hidden, observed_rows
from tests.reference import make_problem

X, Y, H = make_problem(40, 3, 3)
WHICH = (Y > 0).astype(int)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True])[WHICH],
        np.array([b"a", b"b"])[WHICH],
        np.array([3, 10], dtype=object)[WHICH],
        np.array([-1.0, 4.0])[WHICH],
        np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[D]")[WHICH],
        pd.Series(WHICH, dtype="Int64"),
        pd.Series(np.array(["no", "yes"])[WHICH], dtype="category"),
        np.array(["no", "yes"])[WHICH].tolist(),
    ],
)
def test_labels_of_any_type(labels):
    expected = PlainClassifier().fit(X, WHICH).predict(X)
    assert_array_equal(PlainClassifier().fit(X, labels).predict(X), np.unique(labels)[expected])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a", 1] * 20}, "text or numbers"),
        ({"y": ["a"] * 40}, "only one class, 'a'"),
        ({"y": Y[1:]}, "39 rows but X has 40"),
        ({"sample_weight": -np.ones(40)}, "negative"),
        ({"sample_weight": Y > 0}, "only one class"),
        ({"hidden": "biopsy"}, "the values themselves"),
        ({"hidden": np.ones((40, 2, 2))}, "one or two dimensions"),
        ({"hidden": [[1, 2], [1]] * 20}, "differ in length"),
        ({"hidden": [[1, 2], 3] * 20}, "Row 1 of hidden"),
        ({"hidden": H * 1e200}, "Standardize"),
        ({"X": pd.DataFrame({"age": X[:, 0], "town": "Ely"})}, r"\['town'\].*AutoClassifier"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        LIRClassifier().fit(**{"X": X, "y": Y, "hidden": H} | arguments)


def test_the_plain_model_still_notices_misaligned_rows():
    with pytest.raises(ValueError, match="39 rows"):
        PlainClassifier().fit(X, Y, hidden=H[1:])


@pytest.mark.parametrize(
    "hidden",
    [
        [[1, None], [None, None], [0, 0]],
        np.ma.masked_invalid([[1, np.nan], [np.nan, np.nan], [0, 0]]),
        sparse.coo_array([[1, np.nan], [np.nan, np.nan], [0, 0]]),
        pd.DataFrame({"a": pd.array([1, None, 0]), "b": pd.to_datetime([None, None, "2020"])}),
        ["high", np.nan, "low"],
    ],
)
def test_only_rows_that_are_all_missing_are_unobserved(hidden):
    assert observed_rows(check_hidden(np.ones((3, 1)), hidden)).tolist() == [True, False, True]


@pytest.mark.parametrize("transformer", [StandardScaler(), PCA(2)])
def test_a_transformer_is_fitted_on_the_observed_rows_alone(transformer):
    hidden, encoded = (
        H.copy(),
        np.full((40, transformer.get_params().get("n_components", 3)), np.nan),
    )
    hidden[25:] = np.nan
    model = RPRClassifier(hidden_transformer=transformer).fit(X, Y, hidden=hidden)
    assert not hasattr(transformer, "mean_")
    encoded[:25] = transformer.fit_transform(H[:25])
    assert_allclose(
        model.coef_, RPRClassifier(hidden_transformer=None).fit(X, Y, hidden=encoded).coef_
    )


@pytest.mark.parametrize("hidden", [np.where(np.eye(40, 3), np.nan, H), ["a", "b"] * 20])
def test_without_a_transformer_hidden_must_be_complete_numbers(hidden):
    with pytest.raises(ValueError, match='hidden_transformer="auto"'):
        LIRClassifier(hidden_transformer=None).fit(X, Y, hidden=hidden)
