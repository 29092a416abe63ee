import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from lupi import LIRClassifier, RPRClassifier, compare
from tests.assessment.helpers import Projection, Spy, margin_problem, messy_table

X, Y, MARGIN = margin_problem()
QUICK_RPR = RPRClassifier(alpha=10.0, coupling=2.0)


def test_the_three_verdicts():
    assert compare(X, Y, hidden=MARGIN, methods=Projection()).verdict == "helps"
    assert compare(X, Y, hidden=-MARGIN, methods=Projection()).verdict == "hurts"
    result = compare(X, Y, hidden=2.0 * Y - 1 + 0.3 * np.sin(np.arange(120)), methods=Projection())
    assert result.verdict == "no evidence"
    assert f"95% interval {result.interval[0]:+.4f} to {result.interval[1]:+.4f}" in result.sentence
    assert "is not ruled out" in result.sentence


def test_a_method_that_changes_no_score_says_so():
    result = compare(X, Y, hidden=2.0 * Y - 1, methods=Projection(), cv=3)
    assert (result.verdict, result.interval) == ("no evidence", (0, 0))
    assert "changed the score in no split" in result.sentence


def test_the_table_follows_from_the_scores():
    methods = {"first": Projection(), "b": Projection(alpha=30), "c": Projection(alpha=300)}
    result = compare(X, Y, hidden=MARGIN, methods=methods, test="corrected-t")
    assert list(result.table.index) == ["first", "b", "c", "control", "ceiling"]
    assert (result.method, len(result.scores)) == ("first", 20)

    p_values = {}
    for name in methods:
        gains = result.scores[name] - result.scores[f"{name} (plain)"]
        error = np.sqrt((1 / 20 + 1 / 4) * gains.var())
        row = result.table.loc[name]
        assert row["gain"] == pytest.approx(row["score"] - row["plain"])
        assert (row["low"], row["high"]) == pytest.approx(
            stats.t.interval(0.95, 19, gains.mean(), error)
        )
        p_values[name] = 2 * stats.t.sf(abs(gains.mean()) / error, 19)
    assert result.table.loc["first", "p_value"] == pytest.approx(p_values["first"])
    smaller = min("b", "c", key=p_values.get)
    assert result.table.loc[smaller, "p_value"] == pytest.approx(2 * p_values[smaller])


def test_the_verdict_is_about_the_first_method_not_the_best():
    methods = [LogisticRegression(), Projection(sign=-1), Projection()]
    result = compare(X, Y, hidden=MARGIN, methods=methods)
    assert (result.method, result.verdict) == ("Projection", "hurts")
    assert result.table.loc["Projection 2", "low"] > 0
    assert result.table.loc["LogisticRegression", "role"] == "reference"


def test_the_seed_alone_decides_a_methods_numbers():
    def scores(methods, **seed):
        return compare(X, Y, hidden=MARGIN, methods=methods, cv=3, **seed)

    forest = RandomForestClassifier(3)
    alone = scores([Projection(), forest], random_state=None)
    beside = scores([Projection(), QUICK_RPR, forest], random_state=alone.random_state)
    pd.testing.assert_frame_equal(beside.scores[alone.scores.columns], alone.scores)
    assert not scores([Projection(), forest]).scores.equals(alone.scores)
    assert forest.random_state is None


def test_every_arm_trains_on_the_same_rows_with_the_unlabelled_ones(monkeypatch):
    monkeypatch.setattr(Spy, "fits", [])
    frame, y, hidden = messy_table()
    frame["row"] = np.arange(90)
    with warnings.catch_warnings(action="ignore"):
        compare(frame, y, hidden=hidden, methods=Spy(), cv=3, test="row-wise")
    assert len(Spy.fits) == 9
    for method, plain, control in zip(*[iter(Spy.fits)] * 3, strict=True):
        rows = method["X"]["row"]
        assert set(np.flatnonzero(y.isna())) < set(rows)
        assert all(other.equals(rows) for other in (plain["X"]["row"], control["X"]["row"]))
        assert method["hidden"].equals(hidden.iloc[rows].reset_index(drop=True))
        assert not control["hidden"].equals(method["hidden"])
        assert plain["hidden"] is None


@pytest.mark.parametrize(
    ("n_classes", "scoring"), [(2, "roc_auc"), (3, "roc_auc"), (3, "log_loss")]
)
def test_the_default_methods_on_a_raw_table(n_classes, scoring):
    frame, y, hidden = messy_table(150, n_classes)
    copies = frame.copy(), y.copy(), hidden.copy()
    result = compare(frame, y, hidden=hidden, scoring=scoring, cv=2)
    assert list(result.table.index) == ["auto", "lir", "rpr", "control", "ceiling"]
    assert np.isfinite(result.scores).all(axis=None)
    assert result.table.loc["ceiling", "gain"] > 0.05
    assert "The 22 unlabelled rows are left out for lir, rpr." in result.notes
    assert all(a.equals(b) for a, b in zip(copies, (frame, y, hidden), strict=True))


@pytest.mark.parametrize("sparse_X", [False, True])
@pytest.mark.parametrize("sparse_hidden", [False, True])
def test_the_ceiling_sees_dense_and_sparse_hidden_columns(sparse_X, sparse_hidden):
    noise = np.random.default_rng(0).normal(size=(120, 3))
    result = compare(
        sparse.csr_matrix(noise) if sparse_X else noise.tolist(),
        Y,
        hidden=sparse.csc_matrix(Y[:, None]) if sparse_hidden else Y,
        methods=QUICK_RPR,
        cv=2,
    )
    assert result.table.loc["ceiling", "score"] == 1
    assert result.table["score"].drop("ceiling").max() < 0.7


def test_a_users_search_over_a_pipeline_gets_raw_columns_and_hidden_ones():
    frame, y, hidden = messy_table(150)
    by_name = make_column_transformer((SimpleImputer(), ["size"]))
    pipeline = make_pipeline(by_name, LIRClassifier())
    search = GridSearchCV(pipeline, {"lirclassifier__alpha": [1.0, 10.0]}, cv=2)
    result = compare(frame, y, hidden=hidden, methods=search, scoring="neg_log_loss", cv=2)
    assert (result.scores["GridSearchCV"] != result.scores["GridSearchCV (plain)"]).all()
    assert result.table.loc["ceiling", "gain"] > 0.05
    assert result.warnings == []


def test_curves():
    result = compare(
        X, Y, hidden=MARGIN, methods=Projection(), labelled_curve=True, hidden_curve=[1, 0, 0.5]
    )
    labelled, shares = (part for _, part in result.curves.groupby("curve", sort=False))
    assert (list(labelled["value"]), list(shares["value"])) == ([24, 48, 96], [0, 0.5, 1])
    assert labelled["plain"].is_monotonic_increasing
    assert labelled["gain"].iloc[0] > labelled["gain"].iloc[-1] == result.gain
    assert shares["gain"].iloc[0] == 0 < shares["gain"].iloc[1] < shares["gain"].iloc[2]


def test_warnings_are_raised_kept_and_printed():
    with pytest.warns(UserWarning, match="gives the label away") as caught:
        result = compare(np.column_stack([X, Y]), Y, hidden=MARGIN, methods=Projection(), cv=2)
    assert [str(warning.message) for warning in caught] == result.warnings
    assert caught[0].filename == __file__
    assert "Warning: A visible column" in str(result)
    assert "Warning" not in result.to_text(warnings=False)


class Grumbler(Projection):
    """Warns, and does better whenever it is given hidden values, whatever they are."""

    def fit(self, X, y, hidden=None):
        if hidden is None:
            return super().fit(X[:12], y[:12])
        warnings.warn("something is odd", stacklevel=1)
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_gain_that_the_control_shares_and_the_fits_warnings_are_reported_once():
    result = compare(X, Y, hidden=MARGIN, methods=Grumbler())
    assert "shuffled, beats the plain model too" in result.warnings[0]
    assert result.warnings.count("Grumbler, in 20 of 20 splits: something is odd") == 1


def test_splits_with_one_class_are_left_out_with_a_note():
    y = np.where(np.arange(120) < 30, 1, Y)
    result = compare(X, y, hidden=MARGIN, methods=Projection(), cv=KFold(4))
    assert len(result.scores) == 3
    assert result.notes == ["1 of 4 splits are left out, because one side holds a single class."]


def test_the_result_goes_into_strict_json_and_through_pickle():
    result = compare(X, Y, hidden=MARGIN, methods=Projection(), cv=3, hidden_curve=True)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain["interval"] == list(result.interval)
    assert plain["scores"]["control"] == result.scores["control"].tolist()
    assert (plain["table"][-1]["method"], plain["table"][-1]["p_value"]) == ("ceiling", None)
    assert plain["data"]["classes"] == {"0": (Y == 0).sum(), "1": Y.sum()}
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert max(map(len, str(result).splitlines())) <= 80


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": None}, "No row has hidden information"),
        ({"hidden": MARGIN * np.nan}, "No row has hidden information"),
        ({"hidden": MARGIN[:7]}, "hidden has 7 rows but X has 120"),
        ({"X": pd.DataFrame(X), "hidden": pd.DataFrame(MARGIN)[::-1]}, "indexes of X and hidden"),
        ({"X": X[:, :0]}, "no columns"),
        ({"X": X[:, 0]}, "rows and columns"),
        ({"y": Y[:7]}, "y has 7 rows"),
        ({"y": np.ones(120)}, "two classes"),
        ({"y": np.arange(120) == 0}, "too few labelled rows"),
        ({"y": MARGIN[:, 0], "task": "classification"}, "continuous"),
        ({"methods": "lri"}, "Did you mean 'lir'"),
        ({"methods": [LIRClassifier]}, "estimator instance"),
        ({"methods": ["plain"]}, "None of the methods uses hidden"),
        ({"methods": [Ridge()]}, "Ridge predicts numbers, but"),
        (
            {"y": [2, *Y[1:]], "scoring": "f1", "positive": 2, "cv": 2},
            "has a score in only 0 of 2 splits",
        ),
        ({"methods": []}, "None of the methods uses hidden"),
        ({"scoring": ["f1", "recall"]}, "one name"),
        ({"positive": "yes"}, "is not a class"),
        ({"cv": [(np.arange(60), np.arange(60, 120))]}, "at least 2 splits"),
        ({"labelled_curve": [500]}, "from 4 to 96"),
        ({"hidden_curve": [50]}, "shares from 0 to 1"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_input_gets_a_clear_error(options, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"X": X, "y": Y, "hidden": MARGIN, "methods": Projection()} | options)
