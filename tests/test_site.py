"""The manual builds, and can be read and searched from its files with no network."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lupi
from tests.browser import browser_tab

ROOT = Path(__file__).parents[1]
OVERFLOWING = """() => [...document.querySelectorAll("article table")].filter(table => {
    const frame = table.closest(".md-typeset__scrollwrap") ?? table;
    return [table, frame].some(each => each.scrollWidth > each.clientWidth + 1);
}).map(table => table.rows[0].innerText)"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for name in ("docs", "src"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "mkdocs.yml", folder)
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=folder, check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def tab():
    with browser_tab() as tab:
        tab.set_viewport_size({"width": 1280, "height": 800})
        yield tab


def test_the_reference_has_every_public_name(site):
    reference = (site / "api.html").read_text(encoding="utf-8")
    assert [name for name in lupi.__all__ if f'id="lupi.{name}"' not in reference] == []


def test_the_reference_shows_no_private_parameter(site):
    reference = (site / "api.html").read_text(encoding="utf-8")
    signatures = re.findall(r'<div class="[^"]*doc-signature.*?</div>', reference, flags=re.S)
    words = re.findall(r"\w+", re.sub("<.*?>", " ", " ".join(signatures)))
    assert "hidden_alpha" in words
    assert [word for word in words if word.startswith("_")] == []


@pytest.mark.parametrize(
    ("query", "shown"),
    [("--hidden", "--hidden"), ("Error: no column", "Common errors"), ("SVM+", "SVM+")],
)
def test_a_search_from_the_foot_of_a_page_finds_the_words(tab, site, query, shown):
    tab.goto((site / "architecture.html").as_uri())
    tab.evaluate("scrollTo(0, document.body.scrollHeight)")
    button = tab.locator(".md-search__button")
    assert 0 <= button.bounding_box()["y"] < 100
    button.click()
    box = tab.get_by_role("combobox")
    box.fill(query[:-1])
    tab.get_by_role("option").first.wait_for()
    box.press(query[-1])  # What was typed must outlast its results.
    assert box.input_value() == query
    tab.get_by_role("option").filter(has_text=shown).first.click()
    tab.wait_for_url(lambda url: not url.endswith("architecture.html"))
    assert shown in tab.inner_text("article")


def test_no_table_is_wider_than_its_column(tab, site):
    texts = (page.read_text(encoding="utf-8") for page in site.rglob("*.html"))
    tables = re.findall("<table>.*?</table>", "".join(texts), re.DOTALL)
    assert len(tables) > 20
    too_wide = f"<table><thead><tr><th>wide<tbody><tr><td>{'w' * 300}</table>"
    # One page with all of them loads much faster than each page in turn.
    frame, page = (site / "architecture.html").read_text(encoding="utf-8"), site / "all.html"
    ending = "".join([*tables, too_wide, "</article>"])
    page.write_text(frame.replace("</article>", ending), encoding="utf-8")
    tab.goto(page.as_uri())
    assert tab.evaluate(OVERFLOWING) == ["wide"]
