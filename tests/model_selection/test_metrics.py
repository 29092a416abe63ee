import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from lupi.assessment.surrogate import estimated_labels
from lupi.core.target import Target
from lupi.model_selection.metrics import METRICS, Labels
from lupi.model_selection.scoring import make_scorer

ROWS = 60


def of_labels(metric, **options):
    return lambda y, said, w: metric(y, said.argmax(axis=1), sample_weight=w, **options)


def negated(metric, **options):
    return lambda y, said, w: -metric(y, said, sample_weight=w, **options)


def macro_auc(y, said, w):
    return metrics.roc_auc_score(np.eye(3)[y], said, sample_weight=w)


def likelihood_ratio(which):
    def of(y, said, w):
        both = [
            metrics.class_likelihood_ratios(y == k, said[:, k], sample_weight=w) for k in range(3)
        ]
        return np.mean(both, axis=0)[which] * (-1) ** which

    return of


REFERENCES = {
    "roc_auc": macro_auc,
    "average_precision": lambda y, said, w: metrics.average_precision_score(
        np.eye(3)[y], said, sample_weight=w
    ),
    "positive_likelihood_ratio": likelihood_ratio(0),
    "neg_negative_likelihood_ratio": likelihood_ratio(1),
    "accuracy": of_labels(metrics.accuracy_score),
    "balanced_accuracy": of_labels(metrics.balanced_accuracy_score),
    "f1": of_labels(metrics.f1_score, average="macro"),
    "precision": of_labels(metrics.precision_score, average="macro"),
    "recall": of_labels(metrics.recall_score, average="macro"),
    "jaccard": of_labels(metrics.jaccard_score, average="macro"),
    "neg_log_loss": negated(metrics.log_loss),
    "neg_brier_score": lambda y, said, w: (
        -3 * metrics.mean_squared_error(np.eye(3)[y], said, sample_weight=w)
    ),
    "r2": lambda y, said, w: metrics.r2_score(y, said, sample_weight=w),
    "mse": negated(metrics.mean_squared_error),
    "rmse": negated(metrics.root_mean_squared_error),
    "mae": negated(metrics.mean_absolute_error),
}


def problem(name, rows, rng):
    """The task, the labels, a response with ties, and a good surrogate's response."""
    if name in ("r2", "mse", "rmse", "mae"):
        y = rng.normal(size=rows)
        response, surrogate = (y[:, None] + s * rng.normal(size=(rows, 1)) for s in (1, 0.3))
        return "regression", y, response, surrogate
    y = rng.integers(3, size=rows)
    scores = (np.eye(3)[y] + rng.normal(size=(rows, 3))).round()
    said = np.eye(3, dtype=bool)[scores.argmax(axis=1)]
    responses = {"ranks": scores, "probabilities": softmax(scores, axis=1), "labels": said}
    response = responses[METRICS[name].reads]
    return "classification", y, response, 4 * np.eye(3)[y] + rng.normal(size=(rows, 3))


def test_every_score_has_a_reference():
    assert {make_scorer(name).name for name in REFERENCES} == set(METRICS)


@pytest.mark.parametrize("name", REFERENCES)
def test_the_value_is_scikit_learns_and_the_influence_its_derivative_by_a_weight(name):
    rng, scorer = np.random.default_rng(0), make_scorer(name)
    task, y, response, _ = problem(name, ROWS, rng)
    weight = rng.exponential(50, size=ROWS) * (np.arange(ROWS) % 9 > 0)
    found = scorer.estimate(Labels(Target.of(y, task).matrix, weight), response)
    value = REFERENCES[name](y, response, weight)
    assert found.value == pytest.approx(value)
    if "likelihood_ratio" not in name:
        moved = [REFERENCES[name](y, response, weight * (1 + h)) for h in 1e-6 * np.eye(ROWS)[:6]]
        np.testing.assert_allclose(found.influence[:6], (np.array(moved) - value) / 1e-6, atol=1e-7)
        assert found.influence.sum() == pytest.approx(0, abs=1e-12)


def test_auc_counts_only_the_pairs_within_a_fold():
    rng = np.random.default_rng(0)
    y, fold = np.arange(ROWS) % 2, np.arange(ROWS) // 20
    scores = y + rng.normal(size=ROWS) + 100 * fold
    labels = Labels(Target.of(y).matrix, np.ones(ROWS), fold)
    found = make_scorer("auc").estimate(labels, np.column_stack([-scores, scores]))
    by_fold = [metrics.roc_auc_score(y[fold == k], scores[fold == k]) for k in range(3)]
    assert found.value == pytest.approx(np.mean(by_fold))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["roc_auc", "f1", "neg_log_loss", "r2", "mae"])
def test_a_surrogate_sharpens_the_score_and_a_misleading_one_costs_nothing(name, weighted):
    rng, scorer = np.random.default_rng(0), make_scorer(name)
    task, y, response, good = problem(name, 1500, rng)
    weight = 1 + 2.0 * weighted * (response[:, 0] > 0.3)
    truth = scorer.estimate(Labels(Target.of(y, task).matrix, weight), response).value
    target = Target.of(np.where(np.arange(1500) < 200, y, np.nan), task)
    few = Labels(target.matrix[:200], weight[:200])
    alone = np.linalg.norm(scorer.estimate(few, response[:200]).influence)

    found = scorer.estimate(estimated_labels(target, weight, [good]), response)
    error = np.linalg.norm(found.influence)
    assert abs(found.value - truth) < 2.5 * error < 2.5 * 0.75 * alone
    # The models under test are surrogates too, so the useless one stands beside their response.
    useless = 50 + 10 * rng.normal(size=good.shape)
    found = scorer.estimate(estimated_labels(target, weight, [useless, 1.0 * response]), response)
    assert np.linalg.norm(found.influence) < 1.05 * alone
    assert abs(found.value - truth) < 2.5 * alone
