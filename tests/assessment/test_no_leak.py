"""Nothing about a split's test rows may reach the models that are fitted for it."""

import joblib
import numpy as np
import pytest

from lupi import LIRClassifier, compare
from lupi.assessment import runner
from lupi.core.data import TrainingData
from lupi.model_selection.splits import make_splits
from tests.assessment.helpers import messy_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fitted_models(monkeypatch, X, y, hidden, **options):
    """By split: a digest of each arm's whole fitted state, with its encoder and its parameters."""
    digests = []
    tune = runner.tune

    def recording(*args, **kwargs):
        tuned = tune(*args, **kwargs)
        digests.append(joblib.hash(tuned))
        return tuned

    with monkeypatch.context() as patch:
        patch.setattr(runner, "tune", recording)
        result = compare(X, y, hidden=hidden, labelled_curve=[20], hidden_curve=[0.5], **options)
    return np.reshape(digests, (len(result.scores), -1))


def spoiled(X, y, hidden, rows):
    X, y, hidden = X.copy(), y.copy(), hidden.copy()
    X.iloc[rows, :2] = [1e3, "never seen"]
    y.iloc[rows] = y.iloc[rows].map({"a": "b", "b": "a"})
    hidden.iloc[rows] = [50.0, "never seen"]  # Not -50: codes are read once for the whole table.
    hidden.iloc[rows[::2]] = None
    return X, y, hidden


@pytest.mark.parametrize(
    ("method", "columns"),
    [
        ("auto", {"groups": np.arange(90) // 2}),
        ("rpr", {"time": np.arange(90) // 2}),
        (LIRClassifier(coupling=0.8, hidden_alpha=2.0), {}),
    ],
)
def test_changing_the_test_rows_leaves_each_splits_models_unchanged(monkeypatch, method, columns):
    table = messy_table()
    # Given as a list, since stratified folds would themselves move with the labels.
    splits = make_splits(TrainingData.of(*table, **columns), 2, 0)
    options = {"methods": method, "cv": splits, **columns}
    before = fitted_models(monkeypatch, *table, **options)
    assert before.shape == (2, 7)
    for index, (_, test) in enumerate(splits):
        after = fitted_models(monkeypatch, *spoiled(*table, test), **options)
        assert after[index].tolist() == before[index].tolist()
        if index == 0:  # the next split trains on those rows, which shows that digests can differ
            assert (after[1] != before[1]).all()
