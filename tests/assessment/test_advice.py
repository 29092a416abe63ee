"""The advice beside the verdict, and what is said of blocks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lupi import compare
from lupi.assessment.advice import Reason, advise
from lupi.assessment.statistics import corrected_test
from lupi.messages import Doubt, warn
from lupi.report.comparison_wording import block_advice
from tests.assessment.helpers import Projection, TaughtRegressor, late_problem, margin_problem

NOISE = np.tile([-0.02, 0.02], 10)  # A standard error of 0.011.


@pytest.mark.parametrize(
    ("gains", "facts", "reason"),
    [
        (NOISE + 0.05, {}, Reason.PROVEN),
        (NOISE + 0.01, {}, Reason.LIKELY),
        (NOISE - 0.005, {}, Reason.USUAL),
        (NOISE - 0.015, {}, Reason.LOSS),
        (NOISE - 0.05, {"chosen_by_hidden": True}, Reason.HARMFUL),
        (NOISE - 0.015, {"chosen_by_hidden": True}, Reason.CHOICE),
        (NOISE - 0.015, {"drifts": True}, Reason.DRIFT),
        (0.01 * (np.arange(20) < 3), {}, Reason.UNUSED),
        (NOISE - 0.005, {"is_auto": False}, Reason.LOSS),
        (NOISE + 0.01, {"is_auto": False, "ceiling": -0.01}, Reason.UNINFORMATIVE),
    ],
)
def test_the_rule(gains, facts, reason):
    facts = {"is_auto": True, "drifts": False, "chosen_by_hidden": False, "ceiling": 0.1} | facts
    rows = [corrected_test(gains, 0.25), (facts.pop("ceiling"), 0, 0, 1)]
    table = pd.DataFrame(rows, ["it", "ceiling"], ["gain", "low", "high", "p_value"])
    scores = pd.DataFrame({"it": 0.7 + gains, "it (plain)": 0.7})
    assert advise("it", table, scores, **facts) is reason


def test_telling_columns_are_used_and_noise_is_skipped():
    X, y, state = late_problem(300)
    told, noise = (compare(X, y, hidden=H, methods="auto", cv=3) for H in (state, state[::-1]))
    assert (told.advice, noise.advice) == ("use", "skip")
    assert noise.to_text().startswith(
        f"Advice: skip\nTrain without the hidden columns. {noise.advice_reason}"[:70]
    )
    assert "\nVerdict: no evidence\n" in noise.to_text()
    assert noise.to_dict()["advice"] == "skip"
    assert "<h1>Train without the hidden columns.</h1>" in noise.to_html()


@pytest.fixture(scope="module")
def result():
    X, y, state = late_problem()
    return compare(X, y, hidden=state, methods=TaughtRegressor(), cv=3)


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ({"a": (5, 0), "b": (6, 0), "c": (0, 0)}, "'b' and 'a' each help alone, but repeat"),
        ({"a": (5, 5), "b": (3, 0)}, "Worth collecting: 'a'. 'b' helps alone, but adds little"),
        ({"a": (5, 1), "b": (1, 0)}, "Worth collecting: 'a'. No gain is proven for 'b'."),
        ({"a": (1, 0), "b": (1, 0)}, "No block is proven to be worth collecting. 'a' and 'b' are"),
        ({"a": (0, 3), "b": (0, 3)}, "Worth collecting: 'a' and 'b'."),
        (
            {"a": (-1, 0), "b": (1, 0)},
            "No block is proven to be worth collecting. The likeliest is 'b'",
        ),
    ],
)
def test_which_blocks_are_worth_collecting(result, blocks, words):
    frame = pd.DataFrame(blocks, ["gain", "lost"]).T
    frame = frame.assign(low=frame["gain"] - 2, lost_low=frame["lost"] - 2)
    assert block_advice(replace(result, blocks=frame)).startswith(words)


def test_a_number_of_labels_that_is_out_of_reach_is_not_printed(result):
    def with_p_value(value):
        return replace(result, table=result.table.assign(low=-0.1, p_value=value))

    assert "Settling" in with_p_value(0.1).sentence
    assert with_p_value(0.99).labelled_needed > 1e6
    assert "Settling" not in with_p_value(0.99).sentence


class Worrier(Projection):
    def fit(self, X, y, hidden=None):
        warn(Doubt(f"Some {X[:, 0].argmax()} rows of 'x{X[:, 1].argmax()}' look odd."))
        return super().fit(X, y, hidden)


def test_a_warning_is_given_once_whatever_its_figures():
    X, y, margin = margin_problem()
    with pytest.warns(Doubt) as raised:
        found = compare(X, y, hidden=margin, methods=Worrier(), cv=4).warnings
    assert len(found) == len(raised) == 1
    assert found[0].startswith("Worrier, Worrier (plain), ceiling, in 4 of 4 splits: Some")
