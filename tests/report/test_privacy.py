"""A page gets forwarded, so it holds no cell but classes, subgroups and the model's categories."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import lupi
from lupi.cli import main
from tests.assessment.helpers import Projection, margin_problem

ROLES = ("--target", "ill", "--hidden", "pathology,remark,lab")


def patients(n, first=0):
    """Every private word starts with ZZ."""
    rng, ids = np.random.default_rng(first), np.arange(first, first + n)
    x = rng.normal(size=n).round(2)

    def prose(word):
        words = ["fever", "sleep", "poor", "meals", "pain", "alone", "denies", "daughter"]
        return [f"{word}{i} " + " ".join(rng.choice(words, 7)) for i in ids]

    return pd.DataFrame(
        {
            "name": [f"ZZJane Doe{i}" for i in ids],
            "x": x,
            "town": [
                f"ZZhamlet{i}" if i % 40 == 0 or i > 130 else ("Graz", "Linz")[i % 2] for i in ids
            ],
            "comment": prose("ZZvisible"),
            "pathology": prose("ZZhidden"),
            "remark": [f"ZZremark on Mr Smith{i}" if i % 4 == 0 else "no remark" for i in ids],
            "lab": x + rng.normal(size=n),
            "ill": np.where(x + rng.normal(size=n) > 0, "yes", "no"),
        }
    )


def page_of(*arguments):
    with pytest.raises(SystemExit) as exit:
        main([*arguments, "--report", "page.html"])
    assert not exit.value.code
    return Path("page.html").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients(80).to_csv("train.csv", index=False)
    patients(60, first=100).to_csv("new.csv", index=False)


def test_a_model_card_quotes_no_cell():
    method = "--method", "plain", "--param", "alpha=1", "--jobs", "1"
    page = page_of("fit", "train.csv", *ROLES, *method, "-o", "m.lupi")
    assert "row identifier" in page
    assert "Graz" in page
    assert "ZZ" not in page


def test_a_comparison_quotes_no_cell():
    page = page_of("compare", "train.csv", *ROLES, "--methods", "rpr", "--folds", "2")
    assert "row identifier" in page
    assert "ZZ" not in page


@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
def test_an_evaluation_leaves_new_categories_to_the_terminal(capsys):
    model = lupi.TableModel("plain").fit("train.csv", target="ill", hidden=ROLES[3].split(","))
    lupi.save(model, "m.lupi")
    page = page_of("evaluate", "m.lupi", "new.csv")
    assert "in a rare or new category: 'ZZhamlet" in capsys.readouterr().out
    assert "in a rare or new category" in page
    assert "ZZ" not in page


def test_what_is_skipped_around_the_table_stays_off_the_page():
    rows = patients(60)[["x", "lab", "ill"]].to_csv(index=False, lineterminator="\n")
    text = f"ZZWard of Dr Doe,,\n,,\n{rows},,\nZZMr Smith withdrew his consent.,,\n"
    Path("ward.csv").write_text(text, encoding="utf-8")
    flags = ("--target", "ill", "--hidden", "lab", "--methods", "rpr", "--folds", "2")
    page = page_of("compare", "ward.csv", *flags)
    assert all(words in page for words in ("title row", "notes below the table"))
    assert "ZZ" not in page


class Indiscreet(LogisticRegression):
    def fit(self, X, y):
        warnings.warn("Found ZZJane Doe.", stacklevel=1)
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore::lupi.messages.Doubt")
def test_the_words_of_another_librarys_warning_stay_off_the_page():
    X, y, margin = margin_problem()
    result = lupi.compare(X, y, hidden=margin, methods=[Projection(), Indiscreet()], cv=2)
    assert "ZZJane" in result.to_text()
    assert "UserWarning" in result.to_html()
    assert "ZZ" not in result.to_html() + result._repr_html_()


def test_a_placeholder_among_the_hidden_cells_is_a_quote():
    X, y, margin = margin_problem(200)
    hidden = pd.DataFrame({"grade": np.where(margin[:, 0] > 0, "high", "low")})
    hidden[100:], y = "ZZpending", np.where(np.arange(200) < 100, y, np.nan)
    with pytest.warns(lupi.HiddenInformationWarning, match="'ZZpending' are far more") as caught:
        lupi.AutoClassifier().fit(X, y, hidden=hidden)
    assert ": some values are far more" in caught[0].message.worded(str, quotes=False)
