from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from lupi import RPRClassifier, compare
from tests.assessment.helpers import Projection, margin_problem

MARKUP = '<b id="{}">&amp; $\\oops$ 名'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.lasttag not in ("style", "title") and data.strip():
            self.text.append(data.strip())


@pytest.fixture(scope="module")
def result():
    X, y, margin = margin_problem()
    X = pd.DataFrame(X).rename(columns={0: MARKUP.format("column")})
    X.iloc[:30, 0] = np.nan
    return compare(
        X,
        np.where(y, "yes", MARKUP.format("label")),
        hidden=pd.Series(margin[:, 0], name=MARKUP.format("hidden")),
        methods={MARKUP.format("m"): Projection()},
        labelled_curve=[30, 96],
        hidden_curve=[0.5, 1],
    )


@pytest.fixture(scope="module")
def page(result):
    named = {name: MARKUP.format(name) for name in ("source", "target", "command")}
    left_out = {MARKUP.format("left out"): MARKUP.format("reason")}
    return Page(result.to_html(**named, left_out=left_out, notices=[MARKUP.format("notice")]))


def test_the_advice_comes_first_and_then_the_verdict(result, page):
    target = f"'{MARKUP.format('target')}'."
    assert page.text[:2] == [
        f"Train with the hidden columns to predict {target}",
        result.advice_reason,
    ]
    assert page.text[2] == f"The hidden columns help in predicting {target}"
    assert f"The hidden columns help. {page.text[3]}" == result.sentence


def test_every_name_is_shown_as_text(page):
    assert "b" not in page.tags
    for name in (
        "column",
        "label",
        "hidden",
        "m",
        "source",
        "target",
        "command",
        "left out",
        "reason",
        "notice",
    ):
        assert MARKUP.format(name) in page.text


def test_the_page_says_what_was_read(page):
    assert "120, of which 120 have a label and 120 have hidden information" in page.text
    assert page.text[page.text.index(MARKUP.format("column")) + 1] == "25% missing"


def test_the_page_is_self_contained_with_a_chart_of_the_gains_and_two_of_each_curve(page):
    assert not {"script", "link", "iframe"} & set(page.tags)
    assert page.addresses == []
    assert page.tags.count("figure") == 5
    assert {"control (shuffled)", "Labelled rows", "Hidden rows kept"} <= set(page.text)


@pytest.mark.filterwarnings("ignore::lupi.messages.Doubt")
def test_a_distant_ceiling_gets_its_own_scale():
    X, y, _ = margin_problem(400, 3)
    result = compare(X, y, hidden=y, methods=RPRClassifier(alpha=10.0, coupling=0.1), cv=5)
    assert "The ceiling, on its own scale" in Page(result.to_html()).text


def test_a_notebook_gets_a_fragment(result):
    fragment = Page(result._repr_html_())
    assert " ".join(fragment.text[2:4]) == result.sentence
    assert "table" in fragment.tags
    assert not {"html", "b"} & set(fragment.tags)


@pytest.mark.filterwarnings("ignore::lupi.messages.Doubt")
def test_whole_classes_have_no_point_and_the_heading_explains_auto_and_its_colour():
    X, _, margin = margin_problem(100)
    y = np.where(np.arange(100) < 8, 3.0, 7.0)
    result = compare(X, y, hidden=margin, methods={"auto": Projection()}, cv=2)
    text = Page(result.to_html()).text
    assert text[text.index("Classes") + 1 :][:4] == ["3", "8 (8%)", "7", "92 (92%)"]
    assert "8 rows of class '3'. " in " ".join(text)
    assert "auto is lupi's default method" in text[4]
    assert {"helps": "Green", "hurts": "Red", "no evidence": "Grey"}[result.verdict] in text[4]
