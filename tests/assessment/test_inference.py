"""Which test `compare` takes, and what its intervals are."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from lupi import compare
from lupi.assessment.sampling import differing_columns
from lupi.assessment.statistics import corrected_test, influence_test, rows_to_settle
from lupi.assessment.surrogate import from_hidden_alone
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
        ({"scoring": "average_precision"}, "corrected-t", "cannot be shared out"),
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


def test_the_variance_is_that_of_the_rows_plus_that_between_the_repeats():
    influence = np.array([[0.03, -0.01, -0.02], [0.01, -0.03, 0.02]])
    error = np.sqrt((0.02**2 + 0.02**2 + 0.0002 + 0.0002 + 0.0008) * 50 / 49)
    low, high = stats.t.interval(0.95, 49, 0.2, error)
    p_value = 2 * stats.t.sf(0.2 / error, 49)
    assert influence_test(0.2, influence, 49, 1) == pytest.approx((0.2, low, high, p_value))
    once = stats.t.interval(0.95, 49, 0, np.sqrt(2 * 0.0014 * 50 / 49))
    assert influence_test(0, influence[:1], 49, 1)[1:3] == pytest.approx(once)


@pytest.mark.parametrize("measured", [-3.0, 0.0, 4.0, 30.0])
def test_the_interval_holds_a_gain_that_shrinks_by_any_factor_down_to_the_trained_share(measured):
    rng = np.random.default_rng(0)
    influence = np.tile([[0.5, -0.5, 0.5, -0.5]], (2, 1))  # A standard error of 1.
    estimates = measured + rng.normal(size=2000)
    whole, shrunk = (
        np.array([influence_test(each, influence, 1e6, share) for each in estimates]).T
        for share in (1, 0.8)
    )
    truth = measured * rng.uniform(0.8, 1, len(estimates))
    assert np.mean((shrunk[1] <= truth) & (truth <= shrunk[2])) > 0.935
    assert np.all((shrunk[1] <= estimates) & (estimates <= shrunk[2]))
    assert np.array_equal(np.sign(shrunk[1:3]), np.sign(whole[1:3]))
    assert np.array_equal(shrunk[3], whole[3])


def test_without_error_the_interval_runs_from_the_trained_share_of_the_gain_to_all_of_it():
    assert influence_test(0.5, np.zeros((2, 3)), 49, 0.8)[1:3] == pytest.approx((0.4, 0.5))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_the_guess_from_the_hidden_columns_finds_the_label_but_never_sees_a_rows_own(form):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(200, 3))
    y = np.where(np.arange(200) < 100, hidden[:, 0] > 0, np.nan)
    splits = [(np.arange(20, 150), np.r_[:20, 150:200])]
    guess, flipped = (
        from_hidden_alone(TrainingData.of(hidden[:, 1:], labels, form(hidden)), splits)[0]
        for labels in (y, np.where(np.arange(200) < 20, 1 - y, y))
    )
    assert np.corrcoef(guess[:, 1], hidden[splits[0][1], 0])[0, 1] > 0.95
    assert np.array_equal(guess, flipped)


def test_no_evidence_says_how_many_labelled_rows_would_settle_it():
    # A gain of one standard error on 100 rows is found four times in five on this many.
    rows = rows_to_settle(100, 1 - 1.959964, 1 + 1.959964)
    assert stats.norm.sf(1.959964 - np.sqrt(rows / 100)) == pytest.approx(0.8, abs=1e-6)
    result = run(X=X[:100], y=Y[:100], hidden=H[:100], cv=3)
    assert result.verdict == "no evidence"
    assert result.labelled_needed == pytest.approx(rows_to_settle(100, *result.interval), rel=0.05)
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
