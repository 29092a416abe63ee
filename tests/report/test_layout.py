"""In a browser, nothing on a page overflows, overlaps or is cut."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lupi
from tests.assessment.helpers import Projection
from tests.browser import browser_tab

FAULTS = (Path(__file__).parent / "faults.js").read_text(encoding="utf-8")
VIEWS = [("screen", 1280), ("screen", 390), ("print", 680)]  # A4, less the margins.

PERSIAN, ARABIC = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645", "نتيجة الخزعة 2"
QUESTION = "How satisfied were you with the service that you received at the branch: "
COLUMNS = [
    QUESTION + "staff",
    QUESTION + "waiting",
    "退院後三十日以内に測定された血清クレアチニン値の最大値と最小値",
    "ضغط الدم (مم زئبق)",
    "a_name_without_any_space_" * 4,
    PERSIAN,
]
CLASSES = [ARABIC, PERSIAN, "再入院なし・外来で経過観察を継続", "<b>$x$", "W" * 40, "Повторная"]
SITES = ["Department of Internal Medicine", "Department of Internal Audit", ARABIC, "東京大学"]

pytestmark = pytest.mark.slow


def patients(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, len(COLUMNS))), columns=COLUMNS)
    score = table @ np.linspace(2, 1, len(COLUMNS)) + rng.normal(size=n)
    table[ARABIC] = rng.choice(SITES, n)
    table["seen"] = pd.Timestamp("2020") + pd.to_timedelta(
        rng.integers(0, 400, n) + 200 * seed, "D"
    )
    return table, score


@pytest.fixture(scope="module")
def pages():
    (X, score), (new, new_score) = patients(150, 0), patients(120, 1)
    outcomes = {
        "classes": lambda score: pd.qcut(score, len(CLASSES), CLASSES).astype(str),
        "two": lambda score: np.where(score > 0, ARABIC, PERSIAN),
        "numbers": lambda score: 1e7 * score,
    }
    about, found = {"command": f"lupi --by '{ARABIC}' {COLUMNS[4]}"}, {}
    with warnings.catch_warnings(action="ignore"):
        for kind, outcome in outcomes.items():
            model = lupi.TableModel("plain", params={"alpha": 1.0})
            model.fit(X.assign(結果=outcome(score)), target="結果")
            rows = new.assign(結果=outcome(new_score))
            found[kind] = lupi.evaluate(model, rows, by=ARABIC).to_html(**about)
            card = lupi.model_card(model, X.assign(結果=outcome(score)), by=ARABIC)
            found[f"card of {kind}"] = card.to_html(model=COLUMNS[4], **about)
            positive = None if kind == "numbers" else ARABIC
            for name, n in [("one row", 1), ("rows", 12)] * (kind != "classes"):
                explained = lupi.explain(model, new[:n], background=X[:4], positive=positive)
                found[f"{name} of {kind}"] = explained.to_html(**about)
        compared = lupi.compare(
            X[COLUMNS[:3]],
            outcomes["two"](score),
            hidden=X[COLUMNS[3:]],
            methods={QUESTION: Projection()},
            blocks=True,
            cv=2,
            labelled_curve=[20, 60, 70],
        )
    left_out = dict.fromkeys(SITES, "ignored")
    about["fit_command"] = about["command"]
    return found | {"comparison": compared.to_html(target=PERSIAN, left_out=left_out, **about)}


@pytest.fixture(scope="module")
def tab():
    with browser_tab() as tab:
        yield tab


def show(tab, html, media="screen", width=1280):
    tab.emulate_media(media=media)
    tab.set_viewport_size({"width": width, "height": 800})
    tab.set_content(html)


@pytest.mark.parametrize(("media", "width"), VIEWS)
def test_every_page_is_legible(tab, pages, media, width):
    found = {}
    for name, html in pages.items():
        show(tab, html, media, width)
        if media == "screen":
            tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        if faults := tab.evaluate(FAULTS, media == "print"):
            found[name] = faults[:5]
    assert found == {}


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ("<p style='width: 900px'>a", "wider than the screen"),
        ("<details><summary>a</summary>b<p>c</details>", "not printed"),
        ("<p style='font-size: 6px'>a", "too small"),
        (f"<p>{ARABIC} (25%)", "not isolated"),
        ("<table width=9><td style='word-break: break-all'>1,234</table>", "broken number"),
        ("<p style='width: 9px'>abcdef", "outside its box"),
        ("<p style='line-height: 2px'>a<br>b", "overlaps"),
        ("<div style='width: 9px; overflow: auto'>abcdef", "cut"),
        ("<div class=track style='width: 30px'>", "squeezed"),
    ],
)
def test_each_kind_of_fault_would_be_seen(tab, html, fault):
    show(tab, "<!DOCTYPE html>" + html, "print", 390)
    assert fault in [each.split(":")[0] for each in tab.evaluate(FAULTS, True)]


@pytest.mark.parametrize(("media", "width"), VIEWS)
def test_names_are_whole_and_the_confusion_matrix_has_every_class(tab, pages, media, width):
    show(tab, pages["classes"], media, width)
    matrix = tab.locator("table", has_text="True \\ predicted")
    assert matrix.locator("thead th:visible").count() == 1 + len(CLASSES)
    assert sum(map(int, matrix.locator("td").all_inner_texts())) == 120
    assert all(name in tab.inner_text("body") for name in CLASSES + SITES)
    show(tab, pages["rows of two"], media, width)
    assert all(name in tab.locator("figure").first.inner_text() for name in COLUMNS)


def test_a_count_stays_after_its_right_to_left_name(tab, pages):
    show(tab, pages["comparison"])
    entry = tab.locator(".facts > div", has_text="Classes").locator("li", has_text=ARABIC)
    name, whole = entry.locator("bdi").bounding_box(), entry.bounding_box()
    assert name["x"] < whole["x"] + 8
    assert name["x"] + name["width"] < whole["x"] + whole["width"] - 40


def test_steps_run_from_the_baseline_to_the_prediction_in_the_direction_of_their_sign(tab, pages):
    show(tab, pages["one row of numbers"])
    (first, _), *steps, (last, _) = (
        (row.locator("polyline, circle").bounding_box(), row.locator(".figure").inner_text())
        for row in tab.locator(".row:not(.scale)").all()
    )
    assert {figure[0] for _, figure in steps} == {"+", "-"}
    at = first["x"] + first["width"] / 2
    for box, figure in steps:
        ends = box["x"], box["x"] + box["width"]
        start, end = ends if figure[0] == "+" else ends[::-1]
        assert start == pytest.approx(at, abs=5)
        at = end
    assert at == pytest.approx(last["x"] + last["width"] / 2, abs=5)


def test_a_notebooks_view_restyles_nothing_around_it(tab):
    X, score = patients(40, 0)
    result = lupi.evaluate(lupi.PlainRegressor().fit(X[COLUMNS], score), X[COLUMNS], score)
    around = "<main><h2>a</h2><ul><li>b</ul><table><td class=figure>c</table><svg></svg></main>"
    styles = """[...document.querySelectorAll("main *")].map(getComputedStyle)
        .map(style => [...style].map(name => style.getPropertyValue(name)).join())"""
    show(tab, around)
    alone = tab.evaluate(styles)
    show(tab, around + result._repr_html_())
    assert tab.evaluate(styles) == alone
