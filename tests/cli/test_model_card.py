"""`lupi fit --report`, and the function behind it."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lupi
from lupi.report.model_card import ANSWERED, FOR_AUTHORS
from tests.report.test_equation import by_hand

QUICK = "--method", "plain", "--param", "alpha=1", "--jobs", "1", "-o", "m.lupi"


def patients(n=100):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 2)), columns=["age", "lab"])
    table["ill"] = np.where(table.age + table.lab + rng.normal(size=n) > 0, "yes", "no")
    table["site"] = rng.choice(["<b>Graz", "Linz"], n)
    table.loc[::10, "ill"], table.loc[1::20, "age"] = None, np.nan
    return table.assign(id=[f"P{k}" for k in range(n)], w=rng.uniform(1, 2, n))


def text_of(page):
    return " ".join(
        html.unescape(re.sub(r"<style>.*?</style>|<.*?>", " ", page, flags=re.S)).split()
    )


def test_the_card_of_a_table_from_standard_input(run):
    table = patients()
    roles = "--target", "ill", "--hidden", "lab", "--weight", "w", "--sensitivity", "0.8"
    flags = *roles, *QUICK, "--report", "card.html", "--by", "site", "--json"
    result = run("fit", "-", *flags, stdin=table.to_csv(index=False).encode())
    page, found = Path("card.html").read_text("utf-8"), json.loads(result.out)["evaluation"]
    assert not re.search("<script|<link|<img|<b>|src=|href=", page)
    text = text_of(page)
    for fact in (
        f"AUC {found['scores']['roc_auc']['value']:.3f}",
        "100, of which 90 have an outcome",
        "10. This method does not train on them",
        f"Mean {table.age.mean():.3f}, SD {table.age.std():.3f} 5 (5%)",
        f"'<b>Graz' ({(table.site != 'Linz').sum()})",
        "id looks like a row identifier",
        "weighted by 'w'",
        "chosen for sensitivity 0.8",
        "Calibration slope",
        "By site",
        f"numpy {np.__version__}",
    ):
        assert fact in text
    printed = html.unescape(re.search("<pre>(x1.*?)</pre>", page, re.S)[1])
    chances = [by_hand(printed, row)[1] for row in table[:5].to_dict("records")]
    np.testing.assert_allclose(chances, lupi.load("m.lupi").predict_proba(table[:5]), atol=1e-5)
    table.to_csv("t.csv", index=False)
    again = json.loads(run("evaluate", "m.lupi", "t.csv", "--json", "--jobs", "1").out)
    assert again["scores"] == found["scores"]


def test_a_hidden_file_is_read_again(run):
    patients().drop(columns="lab").to_csv("t.csv", index=False)
    patients()[["id", "lab"]].to_csv("lab.csv", index=False)
    roles = "--target", "ill", "--hidden-file", "lab.csv", "--key", "id"
    assert "cross-validated" in run("fit", "t.csv", *roles, *QUICK, "--report", "c.html").out
    assert "needs --hidden-file again" in run("evaluate", "m.lupi", "t.csv").error
    assert "cross-validated" in run("evaluate", "m.lupi", "t.csv", *roles[2:4], "--jobs", "1").out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--report", "m.lupi"), "two names"),
        (("--report", "t.csv"), "also an input"),
        (("--by", "site"), "--report"),
    ],
)
def test_a_report_that_would_lose_a_file_is_refused_before_the_fit(run, flags, words):
    patients().to_csv("t.csv", index=False)
    assert words in run("fit", "t.csv", "--target", "ill", *QUICK, *flags).error
    assert not Path("m.lupi").exists()


@pytest.mark.filterwarnings("ignore::lupi.Note", "ignore::lupi.Doubt")
def test_it_tells_of_chosen_labels_censoring_and_doubts():
    rng = np.random.default_rng(0)
    x, h = rng.normal(size=(2, 600))
    death, last_seen = rng.exponential(np.exp(-x - h)), rng.exponential(2, 600)
    table = pd.DataFrame({"x": x, "h": h, "days": np.minimum(death, last_seen)})
    model = lupi.TableModel("plain", params={"alpha": 1.0})

    def card(table, **roles):
        return text_of(lupi.model_card(model.fit(table, target="y", **roles), table).to_html())

    censored = card(table.assign(y=death < last_seen), duration="days", horizon=1)
    assert "Horizon 1 in 'days'" in censored
    assert "Kaplan-Meier" in censored
    y = pd.Series(death < 1, dtype=float).where(rng.random(600) < expit(2 * x))
    assert "Labels are chosen" in card(table[["x", "h"]].assign(y=y), hidden="h")
    assert "Warning. A visible column gives the label away" in card(table.assign(y=x > 0))


@pytest.mark.filterwarnings("ignore::lupi.Note")
def test_a_card_needs_the_training_table_and_a_recipe():
    table = patients()
    model = lupi.TableModel("plain").fit(table, target="ill")
    with pytest.raises(ValueError, match="other rows"):
        lupi.model_card(model, table[:80])
    del model.recipe_
    with pytest.raises(ValueError, match="recipe"):
        lupi.model_card(model, table)


def test_every_item_of_the_checklist_has_its_place():
    text = " ".join([*ANSWERED.values(), *FOR_AUTHORS, "16 24"])  # Those two do not apply.
    spans = re.findall(r"(\d+)[a-z]?(?: to (\d+))?", text)
    assert {n for a, b in spans for n in range(int(a), int(b or a) + 1)} == set(range(1, 28))
