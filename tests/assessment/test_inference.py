"""Which test `compare` takes, and what its intervals are."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from lupi import compare
from lupi.assessment.guesses import quick_guesses
from lupi.assessment.sampling import differing_columns
from lupi.assessment.statistics import corrected_test, influence_test, rows_to_settle
from lupi.core.data import TrainingData
from tests.assessment.helpers import TaughtClassifier, late_problem, signs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, NUMBER, H = late_problem()
Y = signs(NUMBER)
ROWS = np.arange(len(Y))


def run(**options):
    return compare(**{"X": X, "y": Y, "hidden": H, "methods": TaughtClassifier()} | options)


def test_unlabelled_rows_narrow_the_interval_and_it_still_holds_the_true_gain():
    new_X, new_y, _ = late_problem(10_000, 10_000, seed=99)
    covered, widths = 0, []
    for seed in range(8):
        X, y, H = late_problem(seed=seed)
        models = (TaughtClassifier().fit(X, signs(y), hidden) for hidden in (H, None))
        taught, plain = (roc_auc_score(new_y > 0, m.decision_function(new_X)) for m in models)
        result = run(X=X, y=signs(y), hidden=H)
        covered += result.interval[0] < taught - plain < result.interval[1]
        gains = result.scores["TaughtClassifier"] - result.scores["TaughtClassifier (plain)"]
        widths.append([np.ptp(result.interval), np.ptp(corrected_test(gains, 1 / 4)[1:3])])
    assert covered >= 6
    assert np.divide(*np.mean(widths, axis=0)) < 0.8
    assert result.gain == pytest.approx(-np.diff(result.table.iloc[0][["score", "plain"]])[0])
    assert "Test: prediction-powered" in str(result)
    assert "<strong>Test</strong>: prediction-powered" in result._repr_html_()


def test_the_row_wise_test_keeps_the_means_of_the_splits():
    by_rows, by_splits = run(test="row-wise", cv=4), run(test="corrected_t", cv=4)
    pd.testing.assert_frame_equal(by_rows.scores, by_splits.scores)
    np.testing.assert_allclose(by_rows.table["gain"], by_splits.table["gain"])
    assert by_rows.interval != by_splits.interval


@pytest.mark.parametrize(
    ("options", "test", "obstacle"),
    [
        ({"groups": ROWS // 2}, "prediction-powered", None),
        ({"X": X[:100], "y": Y[:100], "hidden": H[:100]}, "row-wise", "no unlabelled row has"),
        ({"hidden": H + 3 * np.isnan(Y)[:, None]}, "row-wise", "differ from the unlabelled"),
        ({"time": ROWS % 50}, "corrected-t", "rows in time"),
        ({"cv": KFold(2)}, "corrected-t", "your own splits"),
        ({"scoring": "average_precision"}, "corrected-t", "no influence function"),
        ({"groups": ROWS // 10}, "corrected-t", "fewer than 20 groups"),
        ({"groups": np.maximum(ROWS, 50)}, "corrected-t", "groups of like size"),
        ({"y": np.where(np.isnan(Y), Y, ROWS < 4)}, "corrected-t", "a class is in fewer than 5"),
        ({"y": np.where(np.isnan(Y), Y, ROWS < 9)}, "corrected-t", "a class is in fewer than 10"),
    ],
)
def test_the_strongest_valid_test_is_taken_and_an_invalid_one_refused(options, test, obstacle):
    assert run(**{"cv": 2} | options).test == test
    if obstacle:
        with pytest.raises(ValueError, match=f"test='prediction-powered' is not .*{obstacle}"):
            run(**{"cv": 2, "test": "prediction-powered"} | options)


def test_no_row_is_tested_by_a_model_that_trained_on_it():
    class Forgetful(TaughtClassifier):
        def fit(self, X, y, hidden=None):
            self.seen_ = set(X[:, 0].round(9))
            return super().fit(X, y, hidden)

        def decision_function(self, X):
            tested.append(len(X))
            assert not self.seen_ & set(X[:, 0].round(9))
            return super().decision_function(X)

    tested = []
    assert run(methods=Forgetful(), cv=3).test == "prediction-powered"
    assert set(tested) == {200}


@pytest.mark.parametrize(
    ("moved", "variance"),
    [([0.005, -0.005], 0.0008 + 4 / 2 * 0.0001), ([0.02, -0.02], 2 * 0.0008), ([0], 2 * 0.0008)],
)
def test_the_variance_is_that_of_the_rows_plus_half_that_from_training_and_at_most_double(
    moved, variance
):
    influence = np.outer(0.02 + np.array(moved), [1, -1])
    error = np.sqrt(variance * 50 / 49)
    assert influence_test(0.1, influence, 49, 0.8).p_value == pytest.approx(
        2 * stats.t.sf(0.1 / error, 49)
    )
    low, high = stats.t.interval(0.95, 49, 0, error)
    assert influence_test(0, influence, 49, 0.8)[1:3] == pytest.approx((np.sqrt(0.8) * low, high))


def test_the_repeats_show_the_covariance_of_rows_that_train_each_others_models():
    # Each row is scored by a linear model of the others' noise, which acts both ways alike.
    rng, covered = np.random.default_rng(0), 0
    totals, of_training, of_rows = [], [], []
    for _ in range(1000):
        features, noise = rng.normal(size=(60, 30)), rng.normal(size=60)
        folds = rng.permuted(np.tile(np.arange(60) % 5, (4, 1)), axis=1)
        parts = noise * ((features @ features.T * (folds[:, None] != folds[..., None])) @ noise)
        totals.append(parts.sum(axis=1).mean())
        of_rows.append(np.sum(parts.mean(axis=0) ** 2))
        of_training.append(4 * parts.var(axis=0, ddof=1).sum())
        low, high = influence_test(totals[-1], parts, 59, 0.8)[1:3]
        covered += low <= 0 <= high
    assert np.var(totals) == pytest.approx(np.mean(of_rows) + np.mean(of_training), rel=0.15)
    assert covered / 1000 > 0.92


@pytest.mark.parametrize("measured", [-3.0, 0.0, 4.0, 30.0])
def test_the_interval_holds_a_gain_that_shrinks_by_any_factor_down_to_the_trained_share(measured):
    rng = np.random.default_rng(0)
    influence = np.tile([[0.5, -0.5, 0.5, -0.5]], (2, 1))  # A standard error of 1.
    estimates = measured + rng.normal(size=2000)
    _, low, high, p_value = np.transpose(
        [influence_test(e, influence, 1e6, 0.8) for e in estimates]
    )
    truth = measured * rng.uniform(0.8, 1, len(estimates))
    assert np.mean((low <= truth) & (truth <= high)) > 0.935
    assert np.all((low <= estimates) & (estimates <= high))
    assert np.array_equal((low > 0) | (high < 0), p_value < 0.05)


def test_without_error_the_interval_runs_from_the_trained_share_of_the_gain_to_all_of_it():
    assert influence_test(0.5, np.zeros((2, 3)), 49, 0.8)[1:3] == pytest.approx((0.4, 0.5))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_the_quick_guesses_find_a_line_and_clusters_but_never_see_a_rows_own_label(form):
    rng = np.random.default_rng(0)
    corners = rng.choice([-1, 1], (200, 2))
    visible, hidden = (corners + 0.2 * rng.normal(size=(200, 2)) for _ in range(2))
    test = np.r_[:20, 150:200]
    splits = [(np.arange(20, 150), test), (test, np.arange(20, 150))]

    def guesses(truth, flipped=0):
        y = np.select([np.arange(200) < flipped, np.arange(200) < 60], [~truth, truth], np.nan)
        found = quick_guesses(TrainingData.of(form(visible), y, form(hidden)), splits)
        return [each[0][:, 1] for each in found]

    line, chequers = corners[:, 0] > 0, corners.prod(axis=1) > 0
    assert np.array_equal(guesses(line)[0] > 0.5, line[test])
    assert np.array_equal(guesses(chequers)[1] > 0.5, chequers[test])
    assert np.array_equal(guesses(line), guesses(line, flipped=20))


def test_no_evidence_says_how_many_labelled_rows_would_settle_it():
    # A gain of one standard error on 100 rows is found four times in five on this many.
    rows = rows_to_settle(100, 2 * stats.norm.sf(1))
    assert stats.norm.sf(1.959964 - np.sqrt(rows / 100)) == pytest.approx(0.8, abs=1e-6)
    result = run(X=X[:100], y=Y[:100], hidden=H[:100], cv=3)
    assert result.verdict == "no evidence"
    assert result.labelled_needed == pytest.approx(
        rows_to_settle(100, result.table["p_value"].iloc[0]), rel=0.05
    )
    assert f"about {result.labelled_needed:,} labelled rows, where there are 100" in result.sentence


def frames(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(500, 4)), columns=["age", "dose", "mass", "rate"])
    X["ward"] = rng.choice(list("abcdef"), 500, p=[0.5, 0.3, 0.1, 0.08, 0.01, 0.01])
    hidden = pd.DataFrame({"lab": X["dose"] + 0.5 * rng.normal(size=500), "stay": rng.random(500)})
    return X, np.where(np.arange(500) < 100, np.arange(500) % 2, np.nan), hidden


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("age", lambda values: values + 0.8),
        ("mass", lambda values: values * 3),
        ("rate", lambda values: values.where(values.index % 2 == 0)),
        ("ward", lambda values: values.replace("c", "b").replace("a", "b")),
        ("stay", lambda values: values * 0),
        ("lab", lambda values: -values),  # Only its relation to X changes.
    ],
)
def test_the_column_that_sets_the_unlabelled_rows_apart_is_named(column, change):
    X, y, hidden = frames()
    table = X if column in X else hidden
    table.loc[100:, column] = change(table.loc[100:, column])
    assert differing_columns(TrainingData.of(X, y, hidden), 0)[0] == column


def test_a_random_sample_raises_no_alarm_nor_do_whole_groups():
    assert not any(differing_columns(TrainingData.of(*frames(seed)), seed) for seed in range(8))
    X, y, hidden = frames()
    groups = np.arange(500) // 10
    X["age"] += 3 * np.random.default_rng(1).normal(size=50)[groups]
    assert differing_columns(TrainingData.of(X, y, hidden), 0)
    assert not differing_columns(TrainingData.of(X, y, hidden, groups), 0)


def test_a_shift_in_a_sparse_table_is_noted_by_position():
    shifted = X * (X > 0)
    shifted[100:, 7] = 0
    assert differing_columns(TrainingData.of(sparse.csr_array(shifted), Y, H), 0) == [
        "visible column 7"
    ]
    assert "differ from the unlabelled ones in 'visible column 7'" in run(X=shifted, cv=2).notes[0]
