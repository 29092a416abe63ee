"""Attempts to read training rows back out of a default model."""

import io
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import orth

import lupi
from lupi.auto.landmarks import draw_landmarks
from lupi.auto.rows import FoldedRows
from lupi.core.data import TrainingData
from lupi.predictors.terms import KernelTerm, LandmarkTerm
from lupi.solvers.arrays import dense


def table(kind, rng, n_rows=90):
    if kind == "sparse":
        return sparse.csr_array(rng.random((n_rows, 600)) * (rng.random((n_rows, 600)) < 0.1))
    return rng.normal(size=(n_rows, {"dense": 40, "wide": 600}[kind]))


def landmarks_of(X):
    data = TrainingData.of(X, np.arange(X.shape[0]) % 2)
    return draw_landmarks(FoldedRows.arrange(X, data, None, np.random.RandomState(0)), 256)


def saved_arrays(model, folder):
    lupi.save(model, folder / "model.lupi")
    with zipfile.ZipFile(folder / "model.lupi") as archive:
        names = [name for name in archive.namelist() if name.startswith("arrays/")]
        return [np.load(io.BytesIO(archive.read(name))) for name in names]


def exported_arrays(model, _):
    helper = pytest.importorskip("onnx.numpy_helper")
    return [helper.to_array(each) for each in lupi.to_onnx(model).graph.initializer]


def likeness(candidates, rows):
    """The largest correlation of a candidate with a row, whatever the columns' units are."""
    units = [(each - each.mean(0)) / (each.std(0) + 1e-12) for each in (candidates, rows)]
    return np.abs(np.corrcoef(*units)[: len(candidates), len(candidates) :]).max()


@pytest.mark.parametrize("arrays_of", [saved_arrays, exported_arrays])
@pytest.mark.parametrize("kind", ["dense", "wide", "sparse"])
def test_no_array_holds_a_row(kind, arrays_of, tmp_path):
    rng = np.random.default_rng(0)
    X = table(kind, rng)
    signal = X @ rng.normal(size=X.shape[1])
    y = np.where(np.arange(90) < 60, signal > np.median(signal), np.nan)
    model = lupi.AutoClassifier().fit(X, y, hidden=signal)
    assert model.summary()["uses_hidden"].any()
    arrays = [each for array in arrays_of(model, tmp_path) for each in (array, array.T)]
    if arrays_of is saved_arrays:
        terms = lupi.load(tmp_path / "model.lupi").predictor_.scores.terms
        kernels = [term for term in terms if isinstance(term, KernelTerm)]
        assert {type(term) for term in kernels} == {LandmarkTerm}
        arrays += [dense(term.support) for term in kernels]
    candidates = [a for a in arrays if a.shape[1:] == X.shape[1:] and len(a) > 2]
    assert candidates
    assert max(likeness(each, dense(X)) for each in candidates) < 0.75


@pytest.mark.parametrize("copies", [1, 10])
def test_landmarks_do_not_give_the_span_of_fewer_rows_than_columns(copies):
    X = np.random.default_rng(0).normal(size=(40, 2000))
    X -= X.mean(axis=0)
    leading = np.linalg.svd(landmarks_of(np.tile(X, (copies, 1))), full_matrices=False)[2][:40]
    assert np.sum((leading @ orth(X.T)) ** 2) / 40 < 0.2


@pytest.mark.parametrize("n_rows", [3, 8])
def test_the_landmarks_of_a_few_rows_do_not_link_their_columns(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 30))
    assert np.abs(np.corrcoef(landmarks_of(X).T) - np.eye(30)).max() < 0.3


def test_landmarks_keep_common_correlations_and_not_those_of_a_rare_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6))
    X[:, 1] = X[:, 0] + X[:, 1] / 3
    X[:, 4:] = 0
    X[:2, 4:] = 12
    drawn = landmarks_of(X)
    assert_allclose(drawn.std(axis=0), X.std(axis=0), rtol=0.15)
    correlations = np.corrcoef(drawn.T)
    assert correlations[0, 1] > 0.75
    assert abs(correlations[4, 5]) < 0.2


def test_the_seed_alone_does_not_repeat_the_draws():
    first, second = (landmarks_of(X) for X in np.random.default_rng(0).normal(size=(2, 50, 8)))
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("also_unlabelled", [False, True])
def test_the_columns_that_one_row_has_cannot_be_linked(container, also_unlabelled):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.random((80, 450)) < 0.2, np.zeros((80, 6))])
    X[0, -6:-3] = X[1, -3:] = 1
    X[-5:, -6:] = also_unlabelled
    y = np.where(np.arange(80) < 60, X[:, :20].sum(axis=1) + rng.normal(size=80), np.nan)
    predictor = lupi.AutoRegressor(use_hidden=False).fit(container(X), y).predictor_
    linear, *kernels = predictor.scores.terms
    assert linear.coef[:, :-6].any()
    assert not linear.coef[:, -6:].any()
    for kernel in kernels:
        assert np.ptp(kernel.scales[-6:]) == 0
    assert also_unlabelled or not predictor.encoder.mean[-6:].any()
