"""An event by a horizon, from fitting to evaluating, on rows that were followed only so long."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier

import lupi
from lupi.messages import InputError, Note
from lupi.tables.roles import Roles
from lupi.tables.training import read_training_table

ROLES = {"target": "died", "hidden": "lab", "duration": "days", "horizon": 100}


def cohort(n_rows, seed=0, longest=130):
    """Half of the rows leave at a uniform time. Also returns when each row would have died."""
    rng = np.random.default_rng(seed)
    age, lab = rng.normal(size=(2, n_rows))
    death = rng.exponential(220 * np.exp(-0.7 * age - 0.7 * lab))
    left = np.where(rng.random(n_rows) < 0.5, rng.uniform(0, longest, n_rows), 200)
    columns = {"age": age, "noise": rng.normal(size=n_rows), "lab": lab}
    outcome = {"days": np.minimum(death, left), "died": (death <= left).astype(int)}
    return pd.DataFrame(columns | outcome), death


(TABLE, DEATH), (NEW, _) = cohort(400), cohort(500, seed=1)


@pytest.fixture(scope="module")
def model():
    return lupi.TableModel(sensitivity=0.8).fit(TABLE, **ROLES)


def risk(model, table):
    return model.predict_proba(table)[:, 1]


def survival_of(table):
    from sksurv.util import Surv

    return Surv.from_arrays(table["died"] == 1, table["days"])


def kaplan_meier(table):
    from sksurv.nonparametric import kaplan_meier_estimator

    times, surviving = kaplan_meier_estimator(table["died"] == 1, table["days"])
    return 1 - surviving[times <= 100][-1]


@pytest.mark.parametrize("method", ["auto", "plain", "distillation"])
def test_the_risk_is_that_of_rows_followed_to_the_end(method, recwarn):
    table, death = cohort(1000, longest=30)
    fitted = lupi.TableModel(method).fit(table, **ROLES)
    known = (table["died"] == 1) | (table["days"] >= 100)
    assert np.mean(death[known] <= 100) > np.mean(death <= 100) + 0.04  # The bias to be avoided.
    assert risk(fitted, table).mean() == pytest.approx(np.mean(death <= 100), abs=0.025)
    assert [str(each.message) for each in recwarn] == []


def test_what_was_measured_during_follow_up_does_not_make_leavers_look_ill():
    table, death = cohort(1000, longest=30)
    table["visits"] = np.minimum(table["days"], 100) // 5
    fitted = lupi.TableModel().fit(table, **ROLES | {"hidden": "lab,visits"})
    assert risk(fitted, table).mean() == pytest.approx(np.mean(death <= 100), abs=0.025)


def test_the_halves_of_a_soft_label_are_not_taken_for_duplicates(recwarn):
    table = cohort(600, longest=30)[0].round({"age": 1, "noise": 1, "lab": 0})
    assert table.duplicated(["age", "noise"]).sum() > 20  # By chance.
    lupi.TableModel(cutoff=0.3).fit(table, **ROLES)
    assert [str(each.message) for each in recwarn] == []


def test_without_censoring_it_is_a_model_of_two_classes():
    table = TABLE.assign(days=np.minimum(DEATH, 150), died=(DEATH <= 150).astype(int))
    plain = table.drop(columns="days").assign(died=(DEATH <= 100).astype(int))
    expected = lupi.TableModel().fit(plain, target="died", hidden="lab")
    np.testing.assert_allclose(
        risk(lupi.TableModel().fit(table, **ROLES), NEW), risk(expected, NEW)
    )


class Recorder(ClassifierMixin, BaseEstimator):
    fits = []  # noqa: RUF012

    def fit(self, X, y, hidden=None, sample_weight=None):
        self.classes_ = np.unique(y)
        self.fits.append((X.shape[1], hidden is not None, np.column_stack([y, sample_weight])))
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0).astype(int)]


def soft_labels(table):
    """Of the method and of its plain counterpart, in the split that tests the first 100 rows."""
    Recorder.fits.clear()
    rows = np.arange(len(table))
    cv = [(rows[100:], rows[:100]), (rows[:300], rows[300:])]
    lupi.compare(table, **ROLES, methods=Recorder(), cv=cv)
    (_, taught, of_method), (_, plain_taught, of_plain) = Recorder.fits[:2]
    assert (taught, plain_taught) == (True, False)
    return of_method, of_plain


def test_soft_labels_see_no_test_row_and_the_plain_ones_no_hidden_column():
    of_method, of_plain = soft_labels(TABLE)
    tested = TABLE.index < 100
    changed = soft_labels(pd.concat([NEW[:100], TABLE[~tested]], ignore_index=True))
    np.testing.assert_array_equal(changed[0], of_method)
    np.testing.assert_array_equal(changed[1], of_plain)
    shuffled = soft_labels(TABLE.assign(lab=TABLE["lab"].to_numpy()[::-1]))
    assert np.abs(shuffled[0] - of_method).max() > 0.1
    np.testing.assert_array_equal(shuffled[1], of_plain)


def test_both_forms_of_compare_agree_and_say_what_they_scored(recwarn):
    table = TABLE.assign(w=np.arange(400) % 4)
    shared = {"horizon": 100, "cv": 3, "methods": "auto"}
    one = lupi.compare(table, **ROLES | shared, weight="w")
    X, y = table[["age", "noise"]], table["died"].tolist()
    other = lupi.compare(
        X, y, hidden=table[["lab"]], duration=table["days"], sample_weight=table["w"], **shared
    )
    pd.testing.assert_frame_equal(one.table, other.table)
    assert (one.test, one.notes, one.warnings, len(recwarn)) == ("row-wise", [], [], 0)
    count = ((table["died"] == 0) & (table["days"] < 100) & (table["w"] > 0)).sum()
    assert json.loads(json.dumps(one.to_dict()))["data"]["follow_up"]["censored"] == count
    assert f"{count} rows censored" in " ".join(one.to_text().split())
    assert "censored earlier" in one.to_html()


def test_scores_are_those_of_scikit_survival(model):
    metrics = pytest.importorskip("sksurv.metrics")
    result, y, risks = lupi.evaluate(model, NEW), survival_of(NEW), risk(model, NEW)
    auc = metrics.cumulative_dynamic_auc(y, y, risks, [100])[0][0]
    brier = metrics.brier_score(y, y, 1 - risks, [100])[1][0]
    assert result.scores["roc_auc"]["value"] == pytest.approx(auc)
    assert result.scores["neg_brier_score"]["value"] == pytest.approx(-brier)
    assert result.confusion.loc[1].sum() / result.rows == pytest.approx(kaplan_meier(NEW))
    assert model.score(NEW) == pytest.approx(result.scores["accuracy"]["value"])
    assert "Observed by Kaplan-Meier" in result.to_html()


def test_each_bin_of_the_calibration_is_its_own_kaplan_meier(model):
    pytest.importorskip("sksurv")
    predicted, observed, low, high = lupi.evaluate(model, NEW).outcomes.calibration(1)
    ranks = risk(model, NEW).argsort().argsort()
    bins = [NEW[ranks * len(observed) // len(NEW) == k] for k in range(len(observed))]
    np.testing.assert_allclose(observed, [kaplan_meier(rows) for rows in bins])
    np.testing.assert_allclose(predicted, [risk(model, rows).mean() for rows in bins])
    assert np.all((low <= observed) & (observed <= high))


def test_a_subgroup_is_weighted_for_its_own_censoring(model):
    brief = NEW[:50].assign(died=NEW["died"] * (NEW["days"] < 40), days=NEW["days"].clip(upper=40))
    sites = pd.concat([NEW.assign(site="long"), brief.assign(site="brief")])
    by = lupi.evaluate(model, sites, by="site").by["site"]
    for name, alone in lupi.evaluate(model, NEW).scores.items():
        assert by["long"]["scores"][name] == pytest.approx(alone)
        assert np.isnan(by["brief"]["scores"][name]["value"])


def test_new_rows_may_bring_their_outcomes_in_other_ways(model):
    expected = lupi.evaluate(model, NEW).scores
    assert lupi.evaluate(model, NEW.rename(columns={"days": "t"}), duration="t").scores == expected
    apart = lupi.evaluate(model, NEW[["age", "noise"]], NEW["died"], duration=NEW["days"])
    assert apart.scores == expected
    with pytest.raises(InputError, match="no column 'days'"):
        lupi.evaluate(model, NEW.drop(columns="days"))
    with pytest.raises(InputError, match="reach the horizon"):
        lupi.evaluate(model, NEW[:30])
    with pytest.raises(InputError, match="Competing risks"):
        lupi.evaluate(model, NEW.assign(died=NEW["died"].mask(NEW.index < 5, 2)))


def test_a_cutoff_holds_on_rows_that_are_followed_to_the_end(model):
    table, death = cohort(4000, seed=2)
    assert model.predict(table)[death <= 100].mean() == pytest.approx(0.8, abs=0.07)


def test_the_training_table_is_cross_validated_with_the_same_weights():
    pytest.importorskip("sksurv")
    result = lupi.evaluate(lupi.TableModel().fit(TABLE[:150], **ROLES), TABLE[:150])
    assert "cross-validated" in result.to_text()
    assert result.confusion.loc[1].sum() / 150 == pytest.approx(kaplan_meier(TABLE[:150]))


def test_a_saved_model_knows_its_horizon(model, tmp_path):
    lupi.save(model, path := tmp_path / "m.lupi")
    assert lupi.evaluate(lupi.load(path), NEW).scores == lupi.evaluate(model, NEW).scores
    text = lupi.describe(path).to_text()
    assert "100 in 'days'" in text
    assert "unlabelled" not in text
    assert list(model.columns_) == ["age", "noise"]
    assert "is '1' at time 100" in lupi.explain(lupi.load(path), NEW[:20]).to_text()


def test_the_event_is_never_a_guess(model):
    words = TABLE.assign(died=TABLE["died"].map({1: "dead", 0: "well"}))
    with pytest.raises(InputError, match="Name it with positive="):
        lupi.TableModel().fit(words, **ROLES)
    with pytest.raises(InputError, match="Name it with positive="):
        lupi.TableModel().fit(
            TABLE.rename(columns={"died": "alive"}), **ROLES | {"target": "alive"}
        )
    named = lupi.TableModel(positive="dead").fit(words, **ROLES)
    assert np.abs(named.predict_proba(NEW)[:, 0] - risk(model, NEW)).mean() < 0.02
    assert lupi.evaluate(named, words).follow_up["event"] == "dead"


def test_a_few_rows_may_have_no_outcome():
    table = TABLE.assign(died=TABLE["died"].mask(TABLE.index < 50))
    with pytest.warns(Note):
        fitted = lupi.TableModel().fit(table.assign(days=table["days"].drop(99)), **ROLES)
    assert sum(fitted.class_counts_) + fitted.follow_up_["censored"] == 349


def test_rows_in_time_are_weighted_within_their_period():
    table, death = cohort(3000)
    table["entry"] = np.arange(3000)
    left = 400 * (1 - table["entry"] / 3000)  # The study ends on one day for all.
    table = table.assign(days=np.minimum(death, left), died=(death <= left).astype(int))
    target = read_training_table(table, Roles(**ROLES, time="entry")).data.target
    weight = target.score_weight(np.ones(3000))
    assert weight[:2000].tolist() == [1] * 2000
    assert not weight[2500:].any()


@pytest.mark.parametrize(
    ("changes", "roles", "message"),
    [
        ({}, {"horizon": 201}, "Only 0 rows reach the horizon of 201.*That many reach 200"),
        ({}, {"horizon": 1e-9}, "No row has the event"),
        ({}, {"horizon": -1}, "a number above 0"),
        ({}, {"horizon": "a year"}, "a number above 0"),
        ({}, {"horizon": None}, "go together"),
        ({}, {"duration": None}, "go together"),
        ({}, {"duration": "died"}, "is the target"),
        ({}, {"threshold": 1}, "Leave out threshold="),
        ({}, {"task": "regression"}, "Leave out task="),
        ({"days": TABLE["days"].mask(TABLE.index == 2, -3)}, {}, "negative, but row 3 has '-3'"),
        ({"days": TABLE["days"].where(TABLE["died"] == 1)}, {}, "until it was last seen"),
        ({"days": pd.to_timedelta(TABLE["days"], "D")}, {}, "plain numbers"),
        ({"days": ["long", "short"] * 200}, {}, "row 1 has 'long'"),
        ({"died": np.arange(400) % 3}, {}, "Competing risks are not offered"),
    ],
)
@pytest.mark.parametrize("entry", [lupi.TableModel().fit, lupi.compare])
def test_refusals(entry, changes, roles, message):
    with pytest.raises(InputError, match=message):
        entry(TABLE.assign(**changes), **ROLES | roles)


@pytest.mark.parametrize("method", [KNeighborsClassifier(), "svm-plus"])
def test_a_method_that_cannot_take_soft_labels_is_refused(method):
    with pytest.raises(InputError, match="cannot learn from censored rows"):
        lupi.TableModel(method).fit(TABLE, **ROLES)
