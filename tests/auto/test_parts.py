"""The numerical parts of AutoClassifier, each against something independent."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from scipy.linalg import null_space
from sklearn import linear_model
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from lupi.auto import ridge
from lupi.auto.basis import Basis, weighted_sum
from lupi.auto.rows import FoldedRows
from lupi.core.data import TrainingData
from lupi.core.encoding import fit_robust_encoder
from lupi.core.likelihoods import Gaussian, Multinomial, log_loss
from lupi.core.target import ClassTarget
from lupi.model_selection.calibration import AffineCalibration, fit_weights
from lupi.predictors.links import softmax
from lupi.solvers.glm import solve_glm


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_targets(rng, logits):
    return np.eye(logits.shape[1])[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]


@pytest.mark.parametrize("width", [4, 60])
def test_ridge_equals_scikit_learn(rng, width):
    X, Y, weight = rng.normal(size=(30, width)), rng.normal(size=(30, 3)), rng.uniform(1, 3, 30)
    expected = linear_model.Ridge(0.7).fit(X, Y, weight)
    coef, intercept = ridge.Ridge(X, weight).solve(Y, 0.7)
    assert_allclose(coef, expected.coef_.T)
    assert_allclose(intercept, expected.intercept_)


@pytest.mark.parametrize("width", [4, 60])
def test_evidence_equals_the_gaussian_integral(rng, width):
    X = rng.normal(size=(30, width)) / np.sqrt(width)
    y = X @ rng.normal(size=width) + rng.normal(size=30)
    contrasts = null_space(np.ones((1, 30)))
    A, b = contrasts.T @ X, contrasts.T @ y
    covariances = [np.eye(29) + A @ A.T / penalty for penalty in ridge._PENALTIES]
    logs = [
        -np.linalg.slogdet(C)[1] / 2 - 29 / 2 * np.log(b @ np.linalg.solve(C, b) / (b @ b))
        for C in covariances
    ]
    penalty, evidence = ridge.Ridge(X, np.ones(30)).evidence(y[:, None], 1)
    assert evidence == pytest.approx(special.logsumexp(logs) - np.log(len(logs)))
    assert np.log(penalty) == pytest.approx(special.softmax(logs) @ np.log(ridge._PENALTIES))


@pytest.mark.parametrize(
    ("container", "span"), [(np.array, False), (np.array, True), (sparse.csr_array, True)]
)
def test_features_reproduce_the_kernel_and_the_model(rng, container, span):
    landmarks, X = rng.normal(size=(20, 6)), rng.normal(size=(9, 6))
    emphasis = rng.uniform(size=6)
    span = container(rng.normal(size=(8, 6))) if span else None
    basis = Basis(container(landmarks), emphasis, np.ones(6), span)
    A, B = (rows * np.sqrt(emphasis / emphasis.sum()) for rows in (X, landmarks))
    features = basis.features(container(X))
    expected = 0.3 * A @ B.T + rbf_kernel(A, B, gamma=0.4)
    assert_allclose(features @ basis.features(container(landmarks)).T, expected, atol=1e-4)
    coef, intercept = rng.normal(size=(features.shape[1], 3)), rng.normal(size=3)
    model = basis.model(coef, intercept)
    assert_allclose(model(container(X)), features @ coef + intercept)
    assert_allclose(sum(term(container(X)) for term in model.terms()), model(container(X)))


def test_merged_models_equal_their_sum(rng):
    landmarks, X = rng.normal(size=(20, 6)), rng.normal(size=(2100, 6))
    bases = [Basis(landmarks, rng.uniform(size=6), np.ones(6)) for _ in "abc"]
    parts = [
        (bases[index].model(rng.normal(size=(26, 3)), rng.normal(size=3)), weight)
        for index, weight in [(0, 0.5), (1, 0.2), (0, 0.3), (2, 0.0)]
    ]
    matrix, shift = rng.normal(size=(3, 3)), rng.normal(size=3)
    merged = weighted_sum(parts).mapped(matrix, shift)
    assert len(merged.metrics) == 2
    assert_allclose(merged(X), sum(weight * model(X) for model, weight in parts) @ matrix + shift)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_loss_survives_huge_logits(rng, n_classes):
    logits = np.logspace(-1, 3, 8)[:, None] * rng.normal(size=(8, n_classes))
    targets = rng.dirichlet(np.ones(n_classes), 8)
    expected = -np.sum(targets * special.log_softmax(logits, axis=1))
    assert log_loss(logits, targets, np.ones(8)) == pytest.approx(expected)
    assert_allclose(softmax(logits), special.softmax(logits, axis=1))


def test_many_rows_decide_the_weights_and_few_do_not(rng):
    logits = rng.normal(size=(3, 20_000, 3))
    targets = draw_targets(rng, 1.5 * logits[0] + 0.5 * logits[1] - logits[2] / 10 + [1, 0, 0])
    prior = np.array([0.2, 0.4, 0.4])
    weights, offset = fit_weights(logits, targets, np.ones(20_000), prior)
    assert_allclose(weights, [1.5, 0.5, 0], atol=0.06)
    assert weights[2] == 0
    assert_allclose(offset - offset[2], [1, 0, 0], atol=0.07)
    weights, _ = fit_weights(logits[:, :10], targets[:10], np.ones(10), prior)
    assert_allclose(weights / weights.sum(), prior, atol=0.2)


def test_calibration_never_turns_the_ranking_round(rng):
    y = np.arange(200) % 2
    misleading = np.eye(2)[1 - y] + rng.normal(size=(200, 1)) * [1, -1]
    logits = AffineCalibration.fit(misleading, np.eye(2)[y], np.ones(200))(misleading)
    assert_array_equal(np.argsort(softmax(logits)[:, 1]), np.argsort(misleading @ [-1, 1]))
    assert_allclose(softmax(logits), 0.5, atol=0.05)


def test_calibration_keeps_weak_scores_when_held_out_rows_show_no_skill(rng):
    y = np.arange(90) % 3
    held_out = 1 / 3 + 0.02 * (rng.normal(size=(90, 3)) - np.eye(3)[y])
    matrix = AffineCalibration.fit(held_out, np.eye(3)[y], np.ones(90)).matrix
    assert matrix[0, 0] > 0
    assert_allclose(matrix, matrix[0, 0] * np.eye(3))


def test_calibration_unmasks_a_middle_class(rng):
    y = np.arange(600) % 3
    x = np.column_stack([4.0 * y + rng.normal(size=600), rng.normal(size=600)])
    scores = linear_model.LinearRegression().fit(x, np.eye(3)[y]).predict(x)
    proba = softmax(AffineCalibration.fit(scores, np.eye(3)[y], np.ones(600))(scores))
    assert roc_auc_score(y == 1, scores[:, 1]) < 0.6
    assert roc_auc_score(y == 1, proba[:, 1]) > 0.97


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_logistic_equals_scikit_learn(rng, container):
    X, weight = rng.normal(size=(300, 5)) + 3, rng.uniform(0.5, 2, 300)
    targets = draw_targets(rng, (X - 3) @ rng.normal(size=(5, 3)))
    start = np.zeros((5, 3)), np.zeros(3)
    coef, intercept = solve_glm(container(X), targets, weight, Multinomial(), 8.0, start)
    expected = linear_model.LogisticRegression(C=1 / 8, tol=1e-9, max_iter=1000)
    expected.fit(X, targets.argmax(axis=1), weight)
    assert_allclose(softmax(X @ coef + intercept), expected.predict_proba(X), atol=5e-3)


def test_the_same_solver_gives_ridge_regression(rng):
    X, weight = rng.normal(size=(300, 5)) + 3, rng.uniform(0.5, 2, 300)
    y = X @ rng.normal(size=(5, 1)) + rng.normal(size=(300, 1))
    coef, intercept = solve_glm(X, y, weight, Gaussian(), 80.0, (np.zeros((5, 1)), np.zeros(1)))
    expected = linear_model.Ridge(80.0).fit(X, y[:, 0], weight)
    assert_allclose(X @ coef[:, 0] + intercept, expected.predict(X), atol=1e-2)


def test_columns_tame_outliers_and_rare_values_and_mark_gaps(rng):
    frame = pd.DataFrame({"size": rng.normal(size=100), "rare": np.arange(100) == 0})
    frame.loc[1, "size"] = 1e4
    frame["first"] = frame["second"] = np.where(np.arange(100) < 30, np.nan, rng.normal(size=100))
    columns, values = fit_robust_encoder(frame, np.ones(100), tail=1.0, step=1.4)
    assert_allclose(columns(frame), values)
    assert np.ptp(values[:, 1]) == pytest.approx(1.4)
    assert_array_equal(values[:, 4:], 1.4 * frame[["first"]].isna())
    assert columns(frame.assign(size=1e9))[0, 0] < 60


def test_thinning_keeps_rare_classes_and_the_class_shares(rng):
    y = np.repeat([0, 1, -1], [5000, 40, 3000])
    X = rng.normal(size=(len(y), 3))
    data = TrainingData(X, ClassTarget(y, np.arange(2)), np.ones(len(y)))
    thin = FoldedRows.arrange(X, data, None, np.random.RandomState(0)).thinned(1000)
    assert len(thin.target.values) == pytest.approx(1000, rel=0.1)
    assert np.sum(thin.target.values == 1) == 40
    assert thin.labelled.all()
    assert np.average(thin.target.values, weights=thin.weight) == pytest.approx(40 / 5040, rel=0.1)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_misleading_models_lose_their_weight_whatever_the_prior(rng, n_outputs):
    truth = rng.normal(size=(80, n_outputs))
    targets = draw_targets(rng, 2 * truth) if n_outputs > 1 else truth + rng.normal(size=(80, 1))
    scores = np.array([truth, -truth, -truth]) + 0.3 * rng.normal(size=(3, 80, n_outputs))
    weights, _ = fit_weights(scores, targets, np.ones(80), np.array([0.02, 0.49, 0.49]))
    assert weights[0] > 0.5
    assert weights[1:].sum() < 0.05


@pytest.mark.parametrize(("bias", "corrected"), [(0.05, 0.0), (1.0, 1.0)])
def test_the_mean_of_numbers_moves_only_if_the_labels_clearly_disagree(rng, bias, corrected):
    truth, noise = rng.normal(size=(2, 100, 1))
    targets = truth + noise - noise.mean()
    _, offset = fit_weights((truth - bias)[None], targets, np.ones(100), np.ones(1))
    assert offset[0] == pytest.approx(corrected, abs=0.02)


def test_a_wide_table_of_categories_is_sparse_and_predicts_as_it_trained(rng):
    frame = pd.DataFrame(rng.integers(60, size=(900, 9))).map("level {}".format).add_prefix("c")
    frame.insert(3, "number", rng.lognormal(size=900))
    frame = frame.mask(rng.random(frame.shape) < 0.05).assign(empty=np.nan)
    encoder, values = fit_robust_encoder(frame, np.ones(900), tail=1.0, step=1.4, narrow=400)
    assert values.nnz < 11 * 900
    assert_allclose(values.toarray(), encoder(frame), atol=1e-12)
    whole = fit_robust_encoder(frame, np.ones(900), tail=1.0, step=1.4)[1]
    complete = frame.drop(columns="empty").notna().all(axis=1).to_numpy()
    assert_allclose(np.ptp((values.toarray() - whole)[complete], axis=0), 0, atol=1e-9)
