"""Repeated rows and repeated subjects do not pass for a gain."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold

from lupi import compare
from tests.assessment.helpers import Spy

pytestmark = pytest.mark.filterwarnings("ignore")


def listed_twice():
    """Visible noise, and each row again without its label."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 20)), rng.integers(2, size=100)
    hidden = y + 0.4 * rng.normal(size=100)
    return np.r_[X, X], np.r_[y, np.full(100, np.nan)], np.r_[hidden, hidden]


def test_unlabelled_twins_give_no_evidence_and_a_note():
    X, y, hidden = listed_twice()
    result = compare(X, y, hidden=hidden, methods="auto", cv=4)
    assert result.verdict == "no evidence"
    assert result.table.loc["auto", "score"] < 0.65
    assert any("200 of the 200 rows repeat" in note for note in result.notes)
    assert (result.data.groups, result.warnings) == (None, [])


@pytest.mark.parametrize(
    "how",
    [
        {"cv": 2},
        {"cv": StratifiedKFold(2)},
        {"cv": 2, "groups": np.arange(200) // 4},
        {"cv": 2, "time": np.r_[100:200, :100]},
    ],
    ids=["folds", "own splits", "groups", "time"],
)
def test_no_twin_of_a_test_row_trains(how):
    X, y, hidden = listed_twice()
    Spy.fits, shared = [], []

    def scorer(model, X, y):
        if isinstance(model, Spy):
            shared.append(np.isin(X[:, 0], Spy.fits[-1]["X"][:, 0]).sum())
        return 0.0

    compare(X, y, hidden=hidden, methods=Spy(), scoring=scorer, **how)
    assert len(shared) >= 4
    assert not any(shared)


def subjects(rng, spread, sizes):
    """Measurements and labels of subjects, and each row's subject."""
    subject = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(sizes), 8))[subject] + spread * rng.normal(size=(len(subject), 8))
    return pd.DataFrame(X).add_prefix("x"), rng.integers(2, size=len(sizes))[subject], subject


def test_subjects_are_grouped_as_if_their_column_were_given():
    X, y, subject = subjects(np.random.default_rng(0), 0.3, [4] * 40)
    how = {"hidden": X.pop("x0"), "methods": "auto", "cv": 2}
    result = compare(X.assign(subject=subject), y, **how)
    assert "40 subjects in 'subject'" in result.notes[0]
    assert "40 subjects in" in result.to_html()
    pd.testing.assert_frame_equal(result.scores, compare(X, y, groups=subject, **how).scores)
    assert compare(X, y, groups=subject, **how).warnings == []
