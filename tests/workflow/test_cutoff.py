import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.neighbors import KNeighborsClassifier

import lupi
from lupi import TableModel
from lupi.assessment import cutoffs
from lupi.core.data import TrainingData
from lupi.messages import Doubt, Note
from lupi.model_selection.tuning import tune
from lupi.workflow.cutoff import CutoffRule
from lupi.workflow.training import Trained
from tests.persistence.make_saved_models import FOLDER, synthetic


def cohort(n_rows, seed, strength=1.2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    risk = expit(strength * (X["a"] - 1.5))
    return X.assign(y=np.where(rng.random(n_rows) < risk, "yes", "no"))


TRAIN, NEW = cohort(2000, 0), cohort(8000, 1)


def fitted(table=TRAIN, method="plain", loss="logistic", **keywords):
    params = {"alpha": 1, "loss": loss} if method == "plain" else None
    return TableModel(method, params=params, **keywords).fit(table, target="y")


def test_the_chosen_cutoff_is_the_best_that_reaches_the_share():
    rng = np.random.default_rng(0)
    for wanted in (0.05, 0.5, 0.7, 0.9, 1.0):
        p, happened = rng.integers(1, 20, 40) / 20, np.arange(40) < 10
        every = [p >= cutoff for cutoff in (*p, 1)]
        said = p >= cutoffs.for_sensitivity(happened, p, np.ones(40), wanted)
        assert said.sum() == min(s.sum() for s in every if s[happened].mean() >= wanted)
        said = p >= cutoffs.for_specificity(happened, p, np.ones(40), wanted)
        assert said.sum() == max(s.sum() for s in every if (~s[~happened]).mean() >= wanted)


def test_a_cost_corrects_for_probabilities_that_are_too_sure():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(size=20_000))
    found = cutoffs.for_cost(
        rng.random(20_000) < risk, expit(2 * logit(risk)), np.ones(20_000), 4, 1
    )
    assert found == pytest.approx(expit(2 * logit(0.2)), abs=0.01)


@pytest.mark.parametrize(
    ("keywords", "score"),
    [
        ({"sensitivity": 0.9}, "recall"),
        ({"sensitivity": 0.9, "loss": "squared"}, "recall"),
        ({"specificity": 0.9}, "specificity"),
        # It is right about every training row, so only held-out rows can tell.
        ({"sensitivity": 0.9, "method": KNeighborsClassifier(40, weights="distance")}, "recall"),
    ],
)
def test_the_share_is_reached_on_new_rows(keywords, score):
    model = fitted(**keywords)
    right = model.predict(NEW) == NEW["y"]
    assert right[(NEW["y"] == "yes") == (score == "recall")].mean() == pytest.approx(0.9, abs=0.04)
    assert sum(model.held_out_.values()) == len(TRAIN)


def test_a_cutoff_is_saved_and_can_be_overridden(tmp_path):
    lupi.save(fitted(cost="4:1"), tmp_path / "m.lupi")
    model = lupi.load(tmp_path / "m.lupi")
    p = model.predict_proba(NEW)[:, 1]
    assert model.cutoff_ == pytest.approx(0.2, abs=0.02)
    assert ((model.predict(NEW) == "yes") == (p >= model.cutoff_)).all()
    assert ((model.predict(NEW, cutoff=0.6) == "yes") == (p >= 0.6)).all()


def test_with_several_classes_the_likeliest_other_is_predicted():
    model, X = lupi.load(FOLDER / "format-1/table-auto.lupi"), synthetic("frame")[0]
    high, low, mid = model.predict_proba(X).T
    expected = np.where(mid >= 0.2, "mid", np.where(high > low, "high", "low"))
    assert model.predict(X, cutoff=0.2, positive="mid").tolist() == expected.tolist()
    with pytest.raises(ValueError, match=r"one of the 3 classes. Name it with positive="):
        model.predict(X, cutoff=0.2)


def test_missing_most_of_a_rare_class_is_pointed_out():
    with pytest.warns(Note, match=r"training rows of the rare class 'yes'.*sensitivity=0.9"):
        assert fitted().cutoff_ is None
    with pytest.warns(Note, match="held-out rows of the rare class"):
        fitted(method=KNeighborsClassifier(1))
    with warnings.catch_warnings(action="error"):
        fitted(cohort(600, 0, strength=8))
        fitted(cutoff=0.5)


def test_a_cutoff_from_few_rows_is_doubted():
    with pytest.warns(Doubt, match=r"rests on \d+ held-out rows"):
        fitted(TRAIN[:60], sensitivity=0.9)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sensitivity": 90}, "between 0 and 1"),
        ({"specificity": 0}, "between 0 and 1"),
        ({"cutoff": np.nan}, "between 0 and 1"),
        ({"cost": "5"}, "cost='5:1'"),
        ({"cost": (1, -1)}, "both above 0"),
        ({"cost": "5:1", "cutoff": 0.2}, "Pass only one"),
        ({"cutoff": 0.2, "table": TRAIN.assign(y=TRAIN["b"])[:50], "loss": "squared"}, "a number"),
        ({"sensitivity": 0.9, "table": TRAIN[:4].assign(y=[0, 0, 0, 1])}, "too few"),
    ],
)
@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
def test_a_wish_that_cannot_be_met_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        fitted(**keywords)


def test_a_copy_of_a_training_row_is_not_held_out():
    model = fitted(pd.concat([TRAIN[:300]] * 2), method=KNeighborsClassifier(1), cutoff=0.5)
    assert model.held_out_["found"] < model.held_out_["missed"]


def relabelled(yes, no, rows=300):
    return TRAIN[:rows].assign(y=TRAIN["y"].map({"yes": yes, "no": no}))


@pytest.mark.parametrize("labels", [("ill", "well"), (1, 2)])
@pytest.mark.parametrize(
    "keywords",
    [
        {"sensitivity": 0.9},
        {"specificity": 0.9},
        {"cost": "5:1"},
        {"cutoff": 0.2},
        {"scoring": "f1"},
    ],
)
@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
def test_nothing_is_tuned_for_a_guessed_class(labels, keywords):
    with pytest.raises(ValueError, match=r"is about one of the 2 classes\. Name it with positive="):
        fitted(relabelled(*labels), **keywords)


@pytest.mark.parametrize(
    "labels", [(1, 0), (True, False), ("Yes", "no"), ("POSITIVE", "negative"), ("yes", "NO")]
)
@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
def test_conventional_labels_name_the_positive_class_in_any_case(labels):
    table = relabelled(*labels)
    model = fitted(table, sensitivity=0.9)
    assert np.mean(model.predict(table[table["y"] == labels[0]]) == labels[0]) > 0.85


@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
def test_a_later_cutoff_is_about_the_class_that_the_model_knows():
    table = relabelled("ill", "well")
    with pytest.raises(ValueError, match="Name it with positive=: 'ill', 'well'"):
        fitted(table).predict(table, cutoff=0.2)
    # A file from before the class had to be named has only its cutoff to tell.
    for model in fitted(table, positive="ill"), fitted(table, positive="ill", cutoff=0.5):
        model.positive = None if model.cutoff_ else model.positive
        ill = model.predict_proba(table)[:, 0] >= 0.2
        assert np.array_equal(model.predict(table, cutoff=0.2) == "ill", ill)
        assert lupi.evaluate(model, table[:60], cutoff=0.2).positive == "ill"


@pytest.mark.parametrize("rule", [("sensitivity", 0.7), ("specificity", 0.7), ("cost", (3, 1))])
def test_whole_weights_choose_the_cutoff_of_repeated_rows(rule):
    rng, rule = np.random.default_rng(0), CutoffRule(*rule)
    p, weight = rng.random(2000), rng.integers(1, 4, 2000)
    happened = rng.random(2000) < p**weight
    weight *= np.where(p > 0.5, 3, 1)
    rows = np.repeat(np.arange(2000), weight)
    expected = rule.choose(happened[rows], p[rows], np.ones(len(rows)))
    assert rule.choose(happened, p, weight / 7) == pytest.approx(expected, abs=2e-3)
    assert rule.choose(happened, p, np.ones(2000)) != pytest.approx(expected, abs=0.02)


def test_inverse_probability_weights_move_the_cutoff_and_not_the_model():
    # The rows of low risk were labelled a fifth as often.
    chance = np.where(NEW["a"] > 0.5, 1, 0.2)
    seen = np.random.default_rng(0).random(len(NEW)) < chance
    X, ill = NEW[["a", "b", "c"]], NEW["y"] == "yes"
    data = TrainingData.of(X[seen], ill[seen])
    weighted = replace(data, target=replace(data.target, ipw=1 / chance[seen]))
    found = []
    for each in data, weighted:
        trained = Trained(tune(lupi.PlainClassifier(), each, grid={}), each, 0)
        model = trained.with_rule(trained.predictor(), CutoffRule("sensitivity", 0.8), 1)[0]
        found.append((model.probabilities(X), model.predict(X)[ill].mean()))
    np.testing.assert_array_equal(found[0][0], found[1][0])
    assert (found[0][1] < 0.65, found[1][1]) == (True, pytest.approx(0.8, abs=0.03))
