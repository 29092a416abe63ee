"""What `compare` hands to users' own estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lupi import AutoClassifier, Capabilities, LIRClassifier, RPRClassifier, compare
from lupi.assessment import runner
from lupi.messages import Doubt, Note, Option, note
from tests.assessment.helpers import (
    Projection,
    TaughtClassifier,
    late_problem,
    margin_problem,
    signs,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y, MARGIN = margin_problem()


def test_a_pipeline_gets_the_unlabelled_rows_that_its_last_step_takes():
    X, y, hidden = late_problem(200)
    methods = {"bare": "auto", "piped": make_pipeline(StandardScaler(), AutoClassifier())}
    result = compare(X[:, :8], signs(y), hidden=hidden, methods=methods, cv=2)
    np.testing.assert_allclose(result.scores["piped"], result.scores["bare"], atol=0.01)
    assert result.notes == []


def test_a_search_over_an_estimator_of_ones_own_is_given_hidden():
    methods = {"search": GridSearchCV(Projection(), {"alpha": [1.0]}, cv=2), "it": Projection()}
    result = compare(X, Y, hidden=MARGIN, methods=methods, cv=2)
    assert result.method == "search"
    assert result.gain == result.table.loc["it", "gain"] != 0


def test_calibration_withholds_neither_hidden_nor_unlabelled_rows():
    X, y, hidden = late_problem()
    result = compare(X, signs(y), hidden=hidden, methods=TaughtClassifier(), scoring="brier", cv=3)
    assert result.gain > 0.005
    assert "come from calibration" in result.notes[0]


def test_an_estimator_that_refuses_the_unlabelled_rows_is_tested_on_the_others():
    X, y, hidden = late_problem(200)
    X[150, 0] = np.nan
    strict = make_pipeline(StandardScaler(), LogisticRegression())
    options = {"hidden": hidden, "cv": 2}
    result = compare(X, signs(y), methods=[TaughtClassifier(), strict], **options)
    assert result.test == "row-wise"
    assert result.notes[0].startswith("Pipeline cannot predict some unlabelled rows")
    beside = compare(X, signs(y), methods=TaughtClassifier(), against=strict, **options)
    assert (beside.test, beside.against.score) == (
        "prediction-powered",
        result.table["score"].iloc[1],
    )


def test_xgboost_takes_text_labels():
    trees = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1)
    options = {"hidden": MARGIN, "methods": [Projection(), trees], "against": trees, "cv": 2}
    by_code = compare(X, Y, scoring="f1", **options)
    by_word = compare(X, np.array(["no", "yes"])[Y], scoring="f1", **options)
    pd.testing.assert_frame_equal(by_word.scores, by_code.scores)


@pytest.mark.parametrize(
    ("method", "fixed"),
    [
        (RPRClassifier(coupling=2.0), "alpha"),
        (RPRClassifier(), {"it": ["alpha", "coupling"]}),
        (make_pipeline(StandardScaler(), RPRClassifier(coupling=2.0)), ["alpha"]),
    ],
)
def test_fixed_holds_a_default_in_every_arm_but_the_plain_ones(monkeypatch, method, fixed):
    tuned, tune = [], runner.tune

    def recording(estimator, data, **options):
        result = tune(estimator, data, **options)
        tuned.append((data.hidden is not None, bool(result.params)))
        return result

    monkeypatch.setattr(runner, "tune", recording)
    options = {"methods": {"it": method}, "fixed": fixed, "cv": 2, "hidden_curve": [0.5]}
    compare(X[:, :3], Y, hidden=MARGIN, **options)
    assert {(True, False), (False, True)} <= set(tuned)
    assert (True, True) not in tuned


@pytest.mark.parametrize(
    ("fixed", "message"), [(["alpah"], "'alpah', no parameter of 'lir'"), ({"alpha": 1}, "label")]
)
def test_fixed_must_name_something(fixed, message):
    with pytest.raises(ValueError, match=message):
        compare(X, Y, hidden=MARGIN, methods=LIRClassifier(), fixed=fixed)


class OfImages(Projection):
    def capabilities(self):
        return Capabilities(raw_frames=True)

    def fit(self, X, y, hidden=None):
        assert X.shape[1:] == (2, 3, 5)
        assert hidden is None or hidden.shape[1:] == (2, 2)
        return super().fit(X.reshape(-1, 30), y, None if hidden is None else hidden[:, 0])

    def decision_function(self, X):
        return super().decision_function(X.reshape(-1, 30))


def test_images_keep_their_shape_for_who_takes_them_and_are_flattened_for_the_rest():
    y = np.where(np.arange(120) % 4, Y, np.nan)
    images, hidden = X.reshape(-1, 2, 3, 5), np.tile(MARGIN, 4).reshape(-1, 2, 2)
    methods = {"net": OfImages(), "flat": Projection(), "logistic": LogisticRegression()}
    curves = {"labelled_curve": [30], "hidden_curve": [0.5], "cv": 2}
    result = compare(images, y, hidden=hidden, methods=methods, against=OfImages(), **curves)
    assert result.test == "prediction-powered"
    assert result.table.loc["control", "gain"] < 0 < result.gain < result.table["gain"].max()
    assert result.table.loc["ceiling", "score"] > 0.85
    assert (len(result.curves), result.data.visible.count, result.data.hidden.count) == (4, 30, 4)
    assert "The gain by labelled rows" in result.to_html()


@pytest.mark.filterwarnings("ignore::lupi.Note", "ignore::lupi.Doubt")
def test_declared_free_text_stays_so_in_the_ceiling_and_in_a_block():
    label = np.arange(80) % 2
    words = [f"{'bad' if each else 'good'} {n}" for n, each in enumerate(label)]
    hidden = pd.DataFrame({"note": words, "lab": np.random.default_rng(0).normal(size=80)})
    hidden.attrs["free_text"] = ["note"]
    result = compare(X[:80, :2], label, hidden=hidden, methods="rpr", cv=2, blocks=True)
    assert result.table.loc["ceiling", "score"] > 0.99
    assert result.blocks.loc["note", "gain"] != 0


class Talker(Projection):
    def fit(self, X, y, hidden=None):
        if hidden is not None and self.alpha == 1:
            note("Pass ", Option("task", "regression"), ".")
        return super().fit(X, y, hidden)


def test_a_fits_note_stays_a_note_and_is_worded_for_the_caller(recwarn):
    result = compare(X, Y, hidden=MARGIN, methods=Talker(), cv=2)
    assert result.notes[0] == "Talker, in 2 of 2 splits: Pass task='regression'."
    assert not [each for each in recwarn if each.category in (Doubt, Note)]
    spelled = result.in_terms_of(lambda option: option.name.upper())
    assert all("Pass TASK." in text for text in (spelled.to_dict()["notes"][0], spelled.to_html()))
