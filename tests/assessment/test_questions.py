"""Which hidden columns are worth collecting, and does the method beat the user's model?"""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score

from lupi import Capabilities, compare
from lupi.core.data import TrainingData
from lupi.model_selection.splits import make_splits
from tests.assessment.helpers import Spy, TaughtClassifier, late_problem, messy_table, signs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, NUMBER, STATE = late_problem()
Y = signs(NUMBER)
NOISE = 0.1 * np.random.default_rng(1).normal(size=(len(Y), 2))
HIDDEN = pd.DataFrame(np.hstack([NOISE, STATE]), columns=["pulse", "<i>stay</i>", "lab"])


def run(**options):
    return compare(**{"X": X, "y": Y, "hidden": HIDDEN, "methods": TaughtClassifier()} | options)


def test_blocks_tell_the_useful_column_from_noise_in_every_output():
    result = run(blocks=True)
    blocks = result.blocks
    assert list(blocks.index) == list(HIDDEN)
    assert (blocks["low"] > 0).tolist() == (blocks["lost_low"] > 0).tolist() == [False, False, True]
    assert blocks["lost"].drop("lab").abs().max() < 0.01
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain["blocks"][2] == {"block": "lab", **blocks.loc["lab"]}
    assert f"lab          {blocks.loc['lab', 'gain']:+.4f}" in str(result)
    page = result.to_html()
    assert page.count(">&lt;i&gt;stay") == 4  # In two charts, the table and the columns.


def test_a_block_is_the_comparison_with_its_columns_alone_at_a_higher_confidence():
    options = {"cv": 4, "test": "corrected-t"}
    result = run(blocks={"ward": ["pulse", "<i>stay</i>"], "blood": "lab"}, **options)
    alone = run(hidden=HIDDEN[["lab"]], **options)
    blood, ward = result.blocks.loc["blood"], result.blocks.loc["ward"]
    assert blood["gain"] == pytest.approx(alone.gain)
    wider = stats.t.ppf(1 - 0.025 / 2, 3) / stats.t.ppf(0.975, 3)
    assert blood["high"] - blood["low"] == pytest.approx(wider * np.ptp(alone.interval))
    assert blood["lost"] == pytest.approx(result.gain - ward["gain"])


def test_one_block_of_everything_is_the_verdict():
    result = run(hidden=HIDDEN.to_numpy(), blocks={"all": [0, 1, 2]}, cv=2)
    assert result.blocks.loc["all"].tolist() == [result.gain, *result.interval] * 2


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss", "f1", "matthews_corrcoef"])
def test_predictions_get_the_score_that_scikit_learn_gives_their_model(scoring):
    new_X, new_y, _ = late_problem(300, 300, seed=1)
    model = LogisticRegression().fit(new_X, signs(new_y))
    splits = make_splits(TrainingData.of(X, Y), 2, 0)
    expected = [get_scorer(scoring)(model, X[test], Y[test]) for _, test in splits]
    chances = model.predict_proba(X)
    named = pd.DataFrame({"1": chances[:, 1], "0": chances[:, 0]})
    for given in chances, chances[:, 1].tolist(), named:
        result = run(against=given, scoring=scoring, cv=2)
        np.testing.assert_allclose(result.scores["against"], expected)


def test_the_three_verdicts_against_predictions_and_what_one_column_is_about():
    perfect = pd.Series(STATE[:, 0], name="oracle")
    worse = run(against=perfect, cv=3)
    assert (worse.against.verdict, worse.against.name) == ("hurts", "oracle")
    assert worse.against.gain == pytest.approx(worse.table["score"].iloc[0] - worse.against.score)
    assert worse.against.score == pytest.approx(roc_auc_score(Y[:100], perfect[:100]), abs=0.02)
    assert "TaughtClassifier is worse than oracle." in str(worse)
    assert "TaughtClassifier is worse than oracle." in worse.to_html()
    assert worse.to_dict()["against"]["interval"] == list(worse.against.interval)
    assert run(against=expit(perfect), positive=0, cv=3).against.verdict == "helps"
    # Rows without a prediction cannot take part, so the labelled ones decide.
    similar = run(against=np.where(np.isnan(Y), Y, X[:, :14].sum(axis=1)), cv=3)
    assert similar.against.verdict == "no evidence"
    assert similar.against.score == pytest.approx(similar.scores["against"].mean())


def test_a_models_labels_are_not_beaten_by_its_own_probabilities():
    X, number, H = late_problem(600, 600)
    y = signs(number)
    splits, labels = make_splits(TrainingData.of(X, y), 3, 0), np.empty(600)
    for train, test in splits:
        labels[test] = TaughtClassifier().fit(X[train], y[train], H[train]).predict(X[test])
    result = run(X=X, y=y, hidden=H, against=labels, cv=3)
    assert result.table["score"].iloc[0] > result.against.score + 0.05
    assert result.against.verdict == "no evidence"
    assert abs(result.against.gain) < 0.01
    assert "scored by its predicted classes" in " ".join(result.notes)


def test_labels_are_matched_as_text():
    y = pd.Series(Y).map({0: False, 1: True})
    result = run(y=y, against=np.where(STATE[:, 0] > 0, "TRUE", "false"), scoring="accuracy", cv=2)
    assert result.scores["against"].mean() == pytest.approx(((STATE[:, 0] > 0) == Y)[:100].mean())


def test_an_estimator_gets_the_raw_frame_and_only_labelled_rows(monkeypatch):
    class Mine(Spy):
        def capabilities(self):
            return Capabilities(hidden=False)

    monkeypatch.setattr(Spy, "fits", [])
    frame, y, hidden = messy_table()
    result = compare(frame, y, hidden=hidden, methods="auto", against=Mine(), cv=2)
    assert (result.against.name, len(Spy.fits)) == ("Mine", 2)
    for fit in Spy.fits:
        assert fit["X"].dtypes.equals(frame.dtypes)
        assert fit["X"]["size"].isna().any()
        assert (fit["hidden"], pd.isna(fit["y"]).any()) == (None, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": {"a": ["labs"]}}, "no hidden column. Did you mean 'lab'"),
        ({"blocks": {"a": []}}, "has no columns"),
        ({"blocks": True, "hidden": np.ones((600, 2, 2))}, "shape"),
        ({"against": "old"}, "a prediction for each row; got 'old'"),
        ({"against": LogisticRegression}, "estimator instance"),
        ({"against": Y[:50]}, "has 50 rows"),
        ({"against": Y[::-1]}, "no prediction for 100 of the labelled"),
        ({"against": X[:, :3]}, "3 columns for 2 classes"),
        ({"against": ["yes"] * 600}, "'yes' is not among the classes"),
        ({"against": X[:, 0], "scoring": "accuracy"}, "not probabilities"),
        ({"against": Y, "scoring": "log_loss"}, "holds labels"),
        ({"against": HIDDEN["lab"][::-1], "X": pd.DataFrame(X)}, "indexes of X and against"),
        ({"test": "corected-t"}, "Did you mean 'corrected-t'"),
    ],
)
def test_bad_input_gets_a_clear_error(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)


WORDS = pd.Series(Y).map({1: "ill", 0: "well"})


@pytest.mark.parametrize("options", [{"against": STATE[:, 0]}, {"scoring": "recall"}])
def test_what_is_about_one_of_two_words_asks_which(options):
    with pytest.raises(ValueError, match=r"one of the 2 classes\. Name it with positive="):
        run(y=WORDS, **options)


def test_columns_of_predictions_are_about_the_class_that_they_name():
    chances = pd.DataFrame({"p_well": expit(-STATE[:, 0]), "p_ill": expit(STATE[:, 0])})
    yes = WORDS.map({"ill": "Yes", "well": "no"})
    for options in (
        {"y": WORDS, "against": chances},
        {"y": WORDS, "against": chances["p_ill"], "positive": "ill"},
        {"y": yes, "against": chances["p_ill"]},
    ):
        assert run(cv=2, test="row-wise", **options).against.score > 0.95
