"""A reader who has only the printed equation gets the model's predictions."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import lupi
from lupi.core.encoding import fit_robust_encoder
from lupi.predictors.links import Identity
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Linear
from lupi.report.equation import equation

FUNCTIONS = {"exp": np.exp, "asinh": np.arcsinh}


def cell_of(row, text):
    name, _, unit = text.partition(" in days")
    cell = row[name[1:-1]]
    if pd.isna(cell) or not isinstance(cell, pd.Timestamp | pd.Timedelta):
        return cell
    return (cell - pd.Timestamp(unit.split()[-1]) if unit else cell) / pd.Timedelta(days=1)


def feature(row, definition):
    first, *rules = definition.split("; ")
    indicator = re.fullmatch(r"1 if (.+) is (.+), else 0", first)
    cell = cell_of(row, indicator[1] if indicator else first)

    def holds(condition):
        word, *rest = condition.split()
        if word == "missing":
            return pd.isna(cell) or cell in map(float, rest[1::2])
        if word in ("below", "above"):
            return cell < float(rest[0]) if word == "below" else cell > float(rest[0])
        return cell == condition[1:-1]

    for value, condition in (rule.split(" if ") for rule in rules):
        if holds(condition):
            return float(value)
    return float(holds(indicator[2]) if indicator else cell)


def by_hand(text, row):
    """The value of each name in the text, and the probabilities."""
    known = dict(FUNCTIONS)
    for line in text.replace("\n  ", " ").splitlines():
        name, _, formula = line.partition(" = ")
        if re.fullmatch(r"x\d+", name):
            known[name] = feature(row, formula)
        elif formula.startswith("the broken line"):
            points = np.array(re.findall(r"(\S+) at a prediction of (\S+)", formula), float)
            known[name] = np.interp(known["prediction"], points[:, 1], points[:, 0])
        elif formula.startswith("the numbers that sum to 1"):
            known |= least(name.split(", "), formula.partition("minimize")[2], known)
        elif formula:
            known[name] = eval(formula, known)
    chances = np.array([value for name, value in known.items() if name.startswith("P(")])
    if "for as long as the next is above that average" in text:
        shared = [np.argmax([known[f"d{k + 1}"] for k in range(len(chances))])]
        for k in np.argsort(-chances):
            shared += [k] * bool(chances[k] > chances[shared].mean())
        chances[shared] = chances[shared].mean()
    return known, chances


def least(names, formula, known):
    def named(free):
        return dict(zip(names, [*free, 1 - sum(free)], strict=True))

    code, start = compile(formula.strip(), "", "eval"), np.zeros(len(names) - 1)
    return named(minimize(lambda free: eval(code, known | named(free)), start, tol=1e-12).x)


def patients(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n),
            "dose (mg)": rng.uniform(1, 5, n),
            "serial": 1e9 + rng.normal(size=n),
            "smokes": rng.random(n) < 0.4,
            "ward": rng.choice(["north", "it's east", "south"], n).astype(object),
            "seen": pd.Timestamp("2021") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "wait": pd.to_timedelta(rng.integers(0, 90, n), "h"),
        }
    )
    signal = (table.age - 60) / 10 + (table.serial - 1e9) + (table.ward == "north") - table.smokes
    table["lab"] = signal + rng.normal(size=n)
    table.loc[1::7, ["age", "ward", "seen"]] = None
    table.loc[2::9, "age"], table.loc[3, "dose (mg)"], table.loc[4, "ward"] = -999, 5e4, "annex"
    table.loc[5, "seen"] = pd.Timestamp("2200")
    return table, (table.lab + signal).to_numpy()


def fitted(method, y, params=None, **settings):
    table, score = patients(150, 0)
    model = lupi.TableModel(method, params=params, **settings)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(table.assign(y=y(score)), target="y", hidden="lab")


def classes(count):
    return lambda score: pd.qcut(score, count, list("abcd"[:count])).astype(str)


@pytest.mark.filterwarnings("ignore::lupi.Note")
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("strategy", ["ovo", "ovr"])
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_probabilities(count, strategy, loss):
    model = fitted("plain", classes(count), {"alpha": 3.0, "loss": loss, "multi_class": strategy})
    text, new = equation(model.predictor_), patients(25, 1)[0]
    assert "if missing or -999" in text
    found = [by_hand(text, row)[1] for row in new.to_dict("records")]
    np.testing.assert_allclose(found, model.predict_proba(new), atol=2e-5)


@pytest.mark.filterwarnings("ignore::lupi.Note")
def test_a_cutoff():
    model = fitted("rpr", classes(2), positive="a", sensitivity=0.95)
    text, new = equation(model.predictor_), patients(40, 1)[0]
    cutoff = re.search(r"is 'a' if its probability is at least (\S+), and else 'b'", text)[1]
    chances = np.array([by_hand(text, row)[0]["P('a')"] for row in new.to_dict("records")])
    assert np.where(chances >= float(cutoff), "a", "b").tolist() == model.predict(new).tolist()


@pytest.mark.filterwarnings("ignore::lupi.Note")
@pytest.mark.parametrize("y", [lambda s: s, lambda s: np.exp(s / 2), lambda s: s.clip(-2, 2)])
def test_a_number_within_its_limits_and_its_interval(y):
    model = fitted("plain", y, {"alpha": 3.0})
    text, new = equation(model.predictor_), patients(25, 1)[0]
    found = pd.DataFrame(by_hand(text, row)[0] for row in new.to_dict("records"))
    np.testing.assert_allclose(found["prediction"], model.predict(new), atol=1e-5)
    np.testing.assert_allclose(found[["lower", "upper"]], model.predict_interval(new), atol=1e-5)


def test_the_asinh_transform_and_indicators_of_missing_cells():
    table = patients(60, 0)[0][["age", "dose (mg)", "ward"]].assign(none=np.nan)
    encoder, values = fit_robust_encoder(table, np.ones(60), tail=3.0, step=1.5)
    linear = Linear(np.random.default_rng(0).normal(size=(1, values.shape[1])), np.ones(1))
    predictor = Predictor(linear, Identity()).after(encoder)
    text = equation(predictor)
    assert "asinh" in text
    assert "is missing, else 0" in text
    found = [by_hand(text, row)[0]["prediction"] for row in table.to_dict("records")]
    np.testing.assert_allclose(found, predictor.predict(table), atol=1e-5)
    assert equation(replace(predictor, scores=np.tanh)) is None


def test_a_model_of_words_has_none_rather_than_a_part_of_one():
    words = np.random.default_rng(0).choice(["fever", "pain", "well", "calm"], (40, 6))
    table = pd.DataFrame({"note": map(" ".join, words), "y": np.arange(40) % 2})
    model = lupi.TableModel("plain").fit(table, target="y", free_text="note")
    assert equation(model.predictor_) is None
