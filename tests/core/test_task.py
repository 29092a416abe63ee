import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.datasets import load_digits

from lupi import compare
from lupi.core.task import infer_task, task_note
from lupi.messages import InputError
from lupi.workflow.contestants import named_methods
from lupi.workflow.training import configured


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", None, "b"], "classification"),
        ([True, False], "classification"),
        ([*range(10), np.nan] * 3, "classification"),
        ([*range(11), None] * 3, "regression"),
        (pd.Series([*range(11), None], dtype="Int64"), "regression"),
        (pd.Series(range(20), dtype="category"), "classification"),
        ([3.0, 3.5, 4.0] * 9, "regression"),
        ([None, None], "classification"),
    ],
)
def test_the_rule(y, task):
    assert infer_task(y) == task


QUANTITIES = {
    "linear": lambda x, rng: 4 * x + rng.normal(size=len(x)),
    "exact": lambda x, rng: 4 * x,
    "noise": lambda x, rng: rng.integers(15, size=len(x)),
    "U": lambda x, rng: 4 * x**2,
    "zeros and counts": lambda x, rng: (x > 0) * rng.integers(1, 15, len(x)),
    "heaped": lambda x, rng: np.where(rng.random(len(x)) < 0.5, 5 * np.round(x), 5 * x),
}


@pytest.mark.parametrize("n_rows", [60, 200, 2000])
@pytest.mark.parametrize("quantity", QUANTITIES.values(), ids=QUANTITIES)
def test_quantities_do_not_stop(quantity, n_rows):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 1 + seed % 4))
        y = np.round(quantity(X[:, 0], rng))
        assert infer_task(y, [X]) == infer_task(y)


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X).astype("category")]
)
def test_codes_stop_and_ask(form):
    X, digit = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    y = rng.permutation(20)[2 * digit + rng.integers(2, size=len(X))].astype(float)
    y[1000:] = np.nan
    with pytest.raises(InputError, match=r"20 whole numbers act as codes.*task='classification'"):
        infer_task(y, [form(X), None])
    with pytest.raises(InputError, match="act as codes"):
        compare(form(X[:, :2]), y.tolist(), hidden=X[:, 2:].tolist())


def test_the_note_names_the_other_task():
    assert "task='regression'" in str(task_note("y", [1, 2, 3, None], "classification"))
    assert "task='classification'" in str(task_note("y", [1, 2, 3.5], "regression"))
    assert task_note("y", [0, 1, 1], "classification") is None
    assert task_note("y", list("abc"), "classification") is None


def test_an_estimator_without_tags_is_checked_by_what_it_does_say():
    class Bare:
        def get_params(self, deep=True):
            return {}

        def fit(self, X, y):
            return self

    class MixinLast(BaseEstimator, RegressorMixin):
        fit = Bare.fit

    with pytest.raises(ValueError, match="Bare predicts classes, but"):
        configured(Bare(), {}, "regression")
    with pytest.raises(ValueError, match="MixinLast predicts numbers, but"):
        named_methods(MixinLast(), "classification", False)
    classifier = type("OnlyMixin", (ClassifierMixin, Bare), {})()
    assert named_methods(classifier, "classification", False) == {"OnlyMixin": classifier}
