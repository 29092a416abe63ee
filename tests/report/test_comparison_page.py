import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from lupi import RPRClassifier, compare
from tests.assessment.helpers import Projection, margin_problem

MARKUP = '<b id="{}">&amp; $\\oops$ 名'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.images, self.text = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.images += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.lasttag not in ("style", "title") and data.strip():
            self.text.append(data.strip())


def words_in(image):
    kind, content = image.split(",")
    assert kind == "data:image/svg+xml;base64"
    return " ".join(ElementTree.fromstring(base64.b64decode(content)).itertext())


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


def test_the_verdict_comes_first(result, page):
    assert page.text[0] == "The hidden columns help."
    assert " ".join(page.text[:2]) == result.sentence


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


def test_the_page_is_self_contained_with_a_plot_of_the_gains_and_of_each_curve(page):
    assert not {"script", "link", "iframe"} & set(page.tags)
    gains, labelled, shares = map(words_in, page.images)
    assert all(name in gains for name in (MARKUP.format("m"), "control", "ceiling"))
    assert "Labelled rows" in labelled
    assert "Hidden rows kept" in shares


def test_a_distant_ceiling_gets_its_own_scale_and_rendering_changes_no_setting():
    X, y, _ = margin_problem(400, 3)
    result = compare(X, y, hidden=y, methods=RPRClassifier(alpha=10.0, coupling=0.1), cv=5)
    settings = matplotlib.rcParams.copy()
    html = result.to_html()
    assert "own scale" in words_in(Page(html).images[0])
    assert html == result.to_html()
    assert matplotlib.rcParams.copy() == settings


def test_a_notebook_gets_a_fragment_that_restyles_nothing(result):
    fragment = Page(result._repr_html_())
    assert " ".join(fragment.text[:2]) == result.sentence
    assert "table" in fragment.tags
    assert not {"html", "style", "b"} & set(fragment.tags)
