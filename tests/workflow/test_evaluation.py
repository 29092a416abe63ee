import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import lupi
from lupi.assessment.curves import net_benefit
from lupi.assessment.performance import ClassOutcomes, NumberOutcomes
from lupi.messages import Note
from tests.persistence.make_saved_models import FOLDER, synthetic
from tests.tables.samples import patients

pytestmark = pytest.mark.filterwarnings("ignore::lupi.messages.Note")

TRAIN, NEW = patients(300), patients(200, seed=1)


@pytest.fixture(scope="module")
def model():
    plain = lupi.TableModel("plain", params={"alpha": 10}, positive="ill")
    return plain.fit(TRAIN, target="outcome", ignore=["id", "lab_*"])


@pytest.fixture(scope="module")
def regressor():
    plain = lupi.TableModel("plain", params={"alpha": 1})
    return plain.fit(TRAIN, target="lab_a", ignore=["id", "lab_b", "outcome"])


def values(scores):
    return {name: score["value"] for name, score in scores.items()}


def test_two_classes_have_scikit_learns_scores(model):
    result = lupi.evaluate(model, NEW, cutoff=0.3)
    y, p = NEW["outcome"] == "ill", model.predict_proba(NEW)[:, 0]
    slope = LogisticRegression(C=1e12, tol=1e-10).fit(logit(p)[:, None], y).coef_.item()
    found = values(result.scores)
    # The intercept is the shift of the log-odds that makes the mean probability the true share.
    assert expit(logit(p) + found.pop("calibration_intercept")).mean() == pytest.approx(y.mean())
    assert found == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(y, p),
            "average_precision": metrics.average_precision_score(y, p),
            "neg_log_loss": -metrics.log_loss(y, p),
            "neg_brier_score": -metrics.brier_score_loss(y, p),
            "calibration_slope": slope,
            "recall": metrics.recall_score(y, p >= 0.3),
            "specificity": metrics.recall_score(~y, p < 0.3),
            "precision": metrics.precision_score(y, p >= 0.3),
            "negative_predictive_value": metrics.precision_score(~y, p < 0.3),
            "accuracy": metrics.accuracy_score(y, p >= 0.3),
        },
        rel=1e-5,
    )
    said = model.predict(NEW, cutoff=0.3)
    assert (result.confusion == metrics.confusion_matrix(NEW["outcome"], said)).all(axis=None)
    wilson = binomtest(int(np.sum(y & (p >= 0.3))), int(y.sum())).proportion_ci(method="wilson")
    assert list(result.scores["recall"].values())[1:] == pytest.approx(list(wilson))
    assert all(s["low"] < s["value"] < s["high"] for s in result.scores.values())


def test_several_classes_of_a_format_1_model():
    model, (X, y, _) = lupi.load(FOLDER / "format-1/table-adaboost.lupi"), synthetic("frame")
    result, p = lupi.evaluate(model, X, y), model.predict_proba(X)
    indicators = y[:, None] == model.classes_
    assert values(result.scores) == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(y, p, multi_class="ovr"),
            "average_precision": metrics.average_precision_score(indicators, p),
            "neg_log_loss": -metrics.log_loss(y, p),
            "neg_brier_score": -np.sum((p - indicators) ** 2, axis=1).mean(),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, model.predict(X)),
            "accuracy": model.score(X, y),
        }
    )
    one = lupi.evaluate(model, X, y, positive="mid")
    assert one.to_dict()["scores"] == result.to_dict()["by_class"]["mid"]["scores"]
    assert result.drift == []
    moved = lupi.evaluate(model, X.assign(size=X["size"] + 4, colour="green"), y)
    assert [drift.column for drift in moved.drift] == ["colour", "size"]
    assert moved.to_html().count("<figure>") == 5


def test_numbers_have_scikit_learns_scores(regressor):
    result = lupi.evaluate(regressor, NEW, level=0.8)
    y, said, bounds = NEW["lab_a"], regressor.predict(NEW), regressor.predict_interval(NEW, 0.8)
    names = ("r2", "neg_root_mean_squared_error", "neg_mean_absolute_error")
    assert values(result.scores) == pytest.approx(
        {name: metrics.get_scorer(name)(regressor, NEW, y) for name in names}
        | {"bias": np.mean(said - y), "coverage": y.between(*bounds.T).mean()}
    )
    # Chance in the training rows and in the new ones gives a standard error of 0.036.
    assert result.scores["coverage"]["value"] == pytest.approx(0.8, abs=0.08)
    assert "Predicted against observed" in result._repr_html_()


def simulated(rng, n_units, size, task, sampled=False):
    """Rows of one group share most of their signal and of their noise."""
    units = np.repeat(np.arange(n_units), size)
    signal, noise = (
        0.8 * rng.normal(size=n_units)[units] + 0.6 * rng.normal(size=len(units)) for _ in "ab"
    )
    # A sample leans to the rows of high noise, and its weights undo that.
    chance = np.where(noise > 0, 1, 0.25) if sampled else np.ones(len(units))
    kept = rng.random(len(units)) < chance if sampled else slice(None)
    signal, noise, units, weight = signal[kept], noise[kept], units[kept], 1 / chance[kept]
    units = pd.factorize(units)[0]
    if task == "numbers":
        return NumberOutcomes(
            signal + noise, signal, units, weight, bounds=signal[:, None] + [-1.5, 1.5]
        )
    p = expit(1.5 * signal - 0.5)
    truth = (signal + noise > 0.4).astype(int)
    return ClassOutcomes(
        truth, (p > 0.4).astype(int), units, weight, np.column_stack([1 - p, p]), True
    )


@pytest.mark.parametrize(
    ("task", "n_units", "size", "sampled"),
    [
        ("classes", 30, 5, False),
        ("numbers", 60, 1, False),
        ("classes", 300, 1, True),
        ("numbers", 60, 3, True),
    ],
)
def test_intervals_cover_the_truth(task, n_units, size, sampled):
    rng = np.random.default_rng(0)
    truth = values(simulated(rng, 40_000, 1, task).scores(1))
    runs = [simulated(rng, n_units, size, task, sampled).scores(1) for _ in range(200)]
    for name, value in truth.items():
        assert 0.9 <= np.mean([run[name]["low"] <= value <= run[name]["high"] for run in runs]) < 1


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_the_intervals_are_those_of_leaving_out_each_group(task):
    outcomes = simulated(np.random.default_rng(0), 150, 2, task)
    scores = outcomes.scores(1)
    without = pd.DataFrame(values(outcomes.take(outcomes.units != k).scores(1)) for k in range(150))
    for name, error in (without.std(ddof=0) * np.sqrt(149)).items():
        assert scores[name]["high"] - scores[name]["low"] == pytest.approx(4 * error, rel=0.1)


def test_subgroups_give_their_events_or_their_coverage(model, regressor):
    result, graz = lupi.evaluate(model, NEW, by="town", positive="ill"), NEW[NEW["town"] == "Graz"]
    counts = len(graz), sum(graz["outcome"] == "ill")
    assert (result.by["town"]["Graz"]["rows"], result.by["town"]["Graz"]["events"]) == counts
    assert re.search(r"Rows +Events.*\nGraz +{} +{} ".format(*counts), result.to_text())
    inside = graz["lab_a"].between(*regressor.predict_interval(graz).T).mean()
    text = lupi.evaluate(regressor, NEW, by="town").to_text()
    assert re.search(rf"Coverage\nGraz .* {inside:.2f} \(\S+ to \S+\)\n", text)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (np.arange(200) // 5 + 20, {"up to 29": 50, "over 29, up to 39": 50, "over 49": 50}),
        (np.arange(200) / 7 + 0.1, {"up to 7.1": 50, "over 21.4": 50}),
        (np.r_[np.zeros(160), np.arange(39) + 0.5, np.nan], {"up to 0": 160, "(missing)": 1}),
        (np.arange(200) % 40 + 1, {"1": 5, "40": 5}),
        (np.arange(200) % 20 * 7, {"0": 10, "133": 10}),
    ],
)
def test_a_measurement_is_cut_into_quarters_and_codes_are_not(model, cells, expected, tmp_path):
    NEW.assign(x=cells).to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    for table, by in (tmp_path / "new.csv", "x"), (NEW, {"x": cells}):
        parts = lupi.evaluate(model, table, by=by).by["x"]
        assert {label: parts[label]["rows"] for label in expected} == expected
        assert sum(part["rows"] for part in parts.values()) == 200


def test_a_cutoff_that_misses_its_aim_is_pointed_out():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": np.arange(1200) % 2})
    table["x"] = 2 * table["y"] + rng.normal(size=1200)
    model = lupi.TableModel("plain", sensitivity=0.9).fit(table[:1000], target="y")
    same, lower = (lupi.evaluate(model, table[1000:].eval(f"x = x - {n}")) for n in (0, 1))
    assert (same.aim["missed"], "its aim" in same.to_text()) == (False, False)
    assert lower.to_dict()["aim"] == {"score": "recall", "wanted": 0.9, "missed": True}
    assert "misses its aim of a sensitivity of 0.9: here that is lower" in lower.to_html()
    assert lupi.evaluate(model, table[1000:], cutoff=0.9).aim is None


def test_copies_of_a_row_in_one_group_add_no_certainty(model):
    def width(table, **keywords):
        score = lupi.evaluate(model, table, **keywords).scores["roc_auc"]
        return score["high"] - score["low"]

    copies = pd.concat([NEW[:60]] * 4)
    assert width(copies, groups="id") == pytest.approx(width(NEW[:60]))
    assert width(copies, groups=False) < 0.6 * width(NEW[:60])


def test_repeated_subjects_count_once_unasked():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    X = rng.normal(size=(60, 6))[patient] + 0.1 * rng.normal(size=(360, 6))
    y = X[:, 0] + rng.normal(size=60)[patient] > 0
    model = LogisticRegression().fit(X, y)
    with pytest.warns(Note, match="repeated measurements of [4-6][0-9] subjects"):
        result = lupi.evaluate(model, X, y)
    expected = lupi.evaluate(model, X, y, groups=patient).scores["roc_auc"]
    assert result.scores["roc_auc"] == pytest.approx(expected, abs=0.03)
    assert (
        lupi.evaluate(model, X, y, groups=False).scores["roc_auc"]["low"] > expected["low"] + 0.05
    )
    assert lupi.evaluate(model, X[::6], y[::6]).groups is None


def test_a_perfect_score_still_has_an_interval():
    X, y = np.arange(20.0)[:, None], np.arange(20) >= 10
    scores = lupi.evaluate(LinearSVC().fit(X, y), X, y).scores
    assert scores["roc_auc"]["value"] == 1
    assert 0.6 < scores["roc_auc"]["low"] < 0.9
    assert "neg_log_loss" not in scores


def test_every_way_to_give_the_columns_agrees(model, tmp_path):
    polars = pytest.importorskip("polars")
    new = NEW[:40].assign(family=np.arange(40) // 2)
    new.to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    expected = lupi.evaluate(model, new, groups="family", by="town").to_dict()
    graz = lupi.evaluate(model, new[new["town"] == "Graz"], groups="family").to_dict()
    assert expected["by"]["town"]["Graz"]["scores"]["roc_auc"] == pytest.approx(
        graz["scores"]["roc_auc"]
    )
    frame, visible = polars.from_pandas(new), new.drop(columns="outcome")
    for X, y, keywords in [
        (tmp_path / "new.csv", None, {"groups": ["family"], "by": ["town"]}),
        (frame, frame["outcome"], {"groups": frame["family"], "by": frame[["town"]]}),
        (
            visible.to_dict("records"),
            list(new["outcome"].str.upper()),
            {"groups": list(new["family"]), "by": new["town"]},
        ),
        (
            visible.assign(truth=new["outcome"]),
            None,
            {"target": "truth", "group": "family", "by": "town"},
        ),
    ]:
        found = lupi.evaluate(model, X, y, **keywords).to_dict()
        assert found["confusion"] == expected["confusion"]
        assert found["scores"]["roc_auc"] == pytest.approx(expected["scores"]["roc_auc"])
        assert list(found["by"]["town"]) == list(expected["by"]["town"])


def test_an_estimator_takes_a_frame_with_further_columns():
    estimator = lupi.PlainClassifier().fit(TRAIN[["dose"]], TRAIN["outcome"])
    result = lupi.evaluate(estimator, NEW[:50], "outcome", by="outcome")
    alone = json.loads(json.dumps(result.to_dict(), allow_nan=False))["by"]["outcome"]["ill"]
    assert alone["scores"]["roc_auc"] == {"value": None, "low": None, "high": None}
    assert result.scores["accuracy"]["value"] == estimator.score(
        NEW[["dose"]][:50], NEW["outcome"][:50]
    )
    assert result.drift is None


def test_rows_without_an_outcome_are_left_out(model):
    with pytest.warns(Note, match=r"empty in 150 rows \(the first is row 51\)"):
        result = lupi.evaluate(model, NEW.assign(outcome=NEW["outcome"][:50]))
    backwards = lupi.evaluate(model, NEW[:50][::-1])
    assert result.scores["roc_auc"] == pytest.approx(backwards.scores["roc_auc"])


@pytest.mark.parametrize(
    ("change", "column", "what"),
    [
        ({"dose": NEW["dose"] + 0.8}, "dose", "at most"),
        ({"age": NEW["age"].mask(NEW.index < 80)}, "age", "missing"),
        ({"town": NEW["town"].mask(NEW.index < 120, "Graz")}, "town", "in the category 'Graz'"),
        ({"town": NEW["town"].mask(NEW.index < 9, "Paris")}, "town", "in a rare or new category"),
        ({"seen": NEW["seen"] + pd.Timedelta(days=365)}, "seen", "up to 2024"),
    ],
)
def test_drift_names_the_column_that_changed(model, change, column, what):
    drift = lupi.evaluate(model, NEW.assign(**change)).drift
    assert {each.column for each in drift} == {column}
    assert drift[0].what.startswith(what)


def test_net_benefit_by_hand():
    happened, p = np.array([True, True, False, False]), np.array([0.9, 0.1, 0.2, 0.6])
    cutoffs = np.array([0.2, 0.5])
    assert net_benefit(happened, p, cutoffs, np.ones(4)) == pytest.approx([(1 - 2 / 4) / 4, 0])
    weight = np.array([3.0, 1, 2, 2])
    assert net_benefit(happened, p, cutoffs, weight) == pytest.approx([(3 - 4 / 4) / 8, 1 / 8])


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (NEW.drop(columns="outcome"), {}, "outcome"),
        (NEW.assign(outcome="ill"), {}, "only one class, 'ill'"),
        (NEW.assign(outcome=None), {}, "empty in every row"),
        (NEW.replace({"well": "fine"}), {}, "'fine' in .* not a class of the model"),
        (NEW, {"y": NEW["outcome"][:9]}, "one value for each of 200 rows"),
        (NEW, {"by": [f"p{n}" for n in range(200)]}, "200 different values"),
        (NEW, {"groups": [1, 2]}, "groups has 2 rows"),
        (NEW, {"cutoff": 20}, "between 0 and 1"),
        (NEW, {"positive": "sick"}, "is not a class"),
        (NEW, {"sample_weight": [1, 2]}, "sample_weight has 2 rows"),
        (NEW, {"sample_weight": 1.0 - np.arange(200)}, "row 3 has '-1'"),
        (NEW, {"sample_weight": np.zeros(200)}, "the weight 0"),
        (NEW.assign(w=[1, None] * 100), {"sample_weight": "w"}, "row 2 has none"),
        (NEW, {"sample_weight": "absent"}, "absent"),
        (NEW, {"level": 0.9}, "no prediction intervals"),
    ],
)
def test_rows_that_cannot_be_scored_are_refused(model, table, keywords, message):
    with pytest.raises(ValueError, match=message):
        lupi.evaluate(model, table, **keywords)


@pytest.mark.parametrize("fitted", ["model", "regressor"])
def test_whole_weights_are_repeated_rows_and_their_scale_changes_nothing(fitted, request, tmp_path):
    model, new = request.getfixturevalue(fitted), NEW[:40].assign(w=np.arange(40) % 4)
    result = lupi.evaluate(model, new, sample_weight="w")
    repeated = lupi.evaluate(model, new.loc[new.index.repeat(new["w"])])
    assert values(result.scores) == pytest.approx(values(repeated.scores))
    assert (result.rows, result.weighted, repeated.weighted) == (30, True, False)
    if result.confusion is not None:
        np.testing.assert_allclose(result.confusion, repeated.confusion / 2)
    assert "all figures are weighted" in result.to_html()
    new.assign(w=new["w"] / 8).to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    for table, weight in (tmp_path / "new.csv", "w"), (new, 1e9 * new["w"].to_numpy()):
        scaled = lupi.evaluate(model, table, sample_weight=weight).scores
        assert all(scaled[name] == pytest.approx(each) for name, each in result.scores.items())


def test_of_two_words_each_is_scored_and_a_cutoff_asks_which_is_meant():
    estimator = lupi.PlainClassifier().fit(TRAIN[["dose"]], TRAIN["outcome"])
    rows = NEW[:40].assign(weight=np.arange(40) % 3)
    result = lupi.evaluate(estimator, rows, "outcome", sample_weight="weight")
    ill = lupi.evaluate(estimator, rows, "outcome", sample_weight="weight", positive="ill")
    assert (result.by_class["ill"]["scores"], ill.by_class) == (ill.scores, {})
    with pytest.raises(ValueError, match="cutoff= is about one of the 2 classes"):
        lupi.evaluate(estimator, NEW, "outcome", cutoff=0.3)


def test_an_unseen_whole_number_names_the_other_task():
    table = pd.DataFrame({"x": np.arange(60.0) % 7, "days": np.arange(60) % 3})
    model = lupi.TableModel("plain", params={"alpha": 1}).fit(table, target="days")
    with pytest.raises(ValueError, match=r"'3' in 20 rows.*fit with task='regression'"):
        lupi.evaluate(model, table.assign(days=table["days"] + 1))


def test_a_cutoff_about_one_class_of_two_is_turned_for_the_other():
    decided = lupi.TableModel("plain", params={"alpha": 10}, positive="ill", cutoff=0.3)
    decided.fit(TRAIN, target="outcome", ignore=["id", "lab_*"])
    other = decided.classes_[1]
    ill, well = lupi.evaluate(decided, NEW), lupi.evaluate(decided, NEW, positive=other)
    assert (ill.cutoff, well.cutoff) == pytest.approx((0.3, 0.7))
    assert well.scores["recall"] == pytest.approx(ill.scores["specificity"])


def test_a_later_label_that_is_the_commoner_is_pointed_out():
    X, y = NEW[["lab_a"]].fillna(0), np.where(np.arange(200) % 4, "well", "ill")
    with pytest.warns(Note, match="about 'well'.*rarer 'ill'"):
        lupi.evaluate(LogisticRegression().fit(X, y), X, y)


def test_results_print_as_their_text(model, tmp_path):
    lupi.save(model, tmp_path / "m.lupi")
    results = lupi.evaluate(model, NEW), lupi.explain(model, NEW), lupi.model_card(model, TRAIN)
    for result in (*results, lupi.describe(tmp_path / "m.lupi")):
        assert repr(result) == result.to_text() != ""
    assert results[2].equation in repr(results[2])
    assert [bool(result._repr_html_()) for result in results] == [True, True, False]
