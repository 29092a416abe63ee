import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.neighbors import KNeighborsClassifier

import lupi
from lupi import TableModel
from lupi.assessment import cutoffs
from lupi.messages import Doubt, Note
from tests.persistence.make_saved_models import FOLDER, synthetic


def cohort(n_rows, seed, strength=1.2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    risk = expit(strength * (X["a"] - 1.5))
    return X.assign(y=np.where(rng.random(n_rows) < risk, "relapse", "none at all"))


TRAIN, NEW = cohort(2000, 0), cohort(8000, 1)


def fitted(table=TRAIN, method="plain", loss="logistic", **keywords):
    params = {"alpha": 1, "loss": loss} if method == "plain" else None
    return TableModel(method, params=params, **keywords).fit(table, target="y")


def test_the_chosen_cutoff_is_the_best_that_reaches_the_share():
    rng = np.random.default_rng(0)
    for wanted in (0.05, 0.5, 0.7, 0.9, 1.0):
        p, happened = rng.integers(1, 20, 40) / 20, np.arange(40) < 10
        every = [p >= cutoff for cutoff in (*p, 1)]
        said = p >= cutoffs.for_sensitivity(happened, p, wanted)
        assert said.sum() == min(s.sum() for s in every if s[happened].mean() >= wanted)
        said = p >= cutoffs.for_specificity(happened, p, wanted)
        assert said.sum() == max(s.sum() for s in every if (~s[~happened]).mean() >= wanted)


def test_a_cost_corrects_for_probabilities_that_are_too_sure():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(size=20_000))
    found = cutoffs.for_cost(rng.random(20_000) < risk, expit(2 * logit(risk)), 4, 1)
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
    assert right[(NEW["y"] == "relapse") == (score == "recall")].mean() == pytest.approx(
        0.9, abs=0.04
    )
    assert sum(model.held_out_.values()) == len(TRAIN)


def test_a_cutoff_is_saved_and_can_be_overridden(tmp_path):
    lupi.save(fitted(cost="4:1"), tmp_path / "m.lupi")
    model = lupi.load(tmp_path / "m.lupi")
    p = model.predict_proba(NEW)[:, 1]
    assert model.cutoff_ == pytest.approx(0.2, abs=0.02)
    assert ((model.predict(NEW) == "relapse") == (p >= model.cutoff_)).all()
    assert ((model.predict(NEW, cutoff=0.6) == "relapse") == (p >= 0.6)).all()


def test_with_several_classes_the_likeliest_other_is_predicted():
    model, X = lupi.load(FOLDER / "format-1/table-auto.lupi"), synthetic("frame")[0]
    high, low, mid = model.predict_proba(X).T
    expected = np.where(mid >= 0.2, "mid", np.where(high > low, "high", "low"))
    assert model.predict(X, cutoff=0.2, positive="mid").tolist() == expected.tolist()
    with pytest.raises(ValueError, match=r"one of the 3 classes. Name it with positive="):
        model.predict(X, cutoff=0.2)


def test_missing_most_of_a_rare_class_is_pointed_out():
    with pytest.warns(Note, match=r"training rows of the rare class 'relapse'.*sensitivity=0.9"):
        assert fitted().cutoff_ is None
    with pytest.warns(Note, match="held-out rows of the rare class"):
        fitted(method=KNeighborsClassifier(1))
    with warnings.catch_warnings(action="error"):
        fitted(cohort(600, 0, strength=8))
        fitted(cutoff=0.5)


def test_a_doubtful_choice_is_pointed_out():
    with pytest.warns(Note, match="For the rarer 'ill', pass positive='ill'"):
        fitted(TRAIN.replace({"relapse": "ill"}), sensitivity=0.9)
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
