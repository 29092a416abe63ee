import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from lupi import AutoClassifier
from lupi.cells.options import FrameOptions
from lupi.columns.reading import schema_of
from lupi.columns.text import is_prose
from lupi.core.data import TrainingData
from lupi.core.encoding import fit_encoder

FRAME = pd.DataFrame(
    {
        "age": [20, 30, None, 70],
        "town": ["Ely", "Rye", "Ely", "Rye"],
        "seen": pd.to_datetime(["2020-01-01", "2020-01-03", None, "2020-01-11"]),
        "smokes": [True, False, True, None],
    }
)


def test_a_frame_equals_scikit_learns_scaling_of_its_numbers():
    nan = np.nan
    numbers = [[20, 1, 0, 0, 1], [30, 0, 1, 2, 0], [nan, 1, 0, nan, 1], [70, 0, 1, 10, nan]]
    encoder, values = fit_encoder(FRAME)
    expected = np.nan_to_num(StandardScaler().fit_transform(numbers))
    assert_allclose(values, expected, atol=1e-9)
    assert list(encoder.get_feature_names_out()) == [
        "age",
        "town=Ely",
        "town=Rye",
        "seen",
        "smokes",
    ]
    assert_allclose(encoder.transform(FRAME[FRAME.columns[::-1]]), expected, atol=1e-9)


def test_unseen_and_rare_categories_set_no_indicator():
    encoder = fit_encoder(pd.DataFrame({"c": list("aabbz")}))[0]
    encoded = encoder.transform(pd.DataFrame({"c": ["z", "new"]}))
    assert_allclose(encoded * encoder.scale + encoder.mean, 0, atol=1e-12)


def test_category_codes_survive_becoming_floats():
    encoder = fit_encoder(pd.DataFrame({"c": pd.Categorical([1, 2, 2])}))[0]
    as_floats = encoder.transform(pd.DataFrame({"c": [1.0, np.nan]}))
    assert_allclose(as_floats[0], encoder.transform(pd.DataFrame({"c": [1]}))[0])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns="town"), "missing.*town"),
        (FRAME.assign(age="old"), "column 'age': 'old' is not a number"),
        (FRAME.assign(age=np.inf), "infinity in column 'age'"),
    ],
)
def test_columns_that_changed_are_named(frame, message):
    with pytest.raises(ValueError, match=message):
        fit_encoder(FRAME)[0].transform(frame)


@given(st.integers(0, 1000))
def test_weights_equal_repeats_and_sparse_equals_dense(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(12, 4)) * (rng.random((12, 4)) < 0.6)
    values[rng.random(values.shape) < 0.1] = np.nan
    values[:, 3] = 0.1
    weight = rng.integers(1, 4, 12)
    repeated = fit_encoder(np.repeat(values, weight, axis=0))[0].transform(values)
    assert_allclose(fit_encoder(values, weight)[1], repeated, atol=1e-9)
    encoder, scaled = fit_encoder(sparse.csr_array(values), weight)
    assert_allclose(scaled.toarray() - encoder.mean / encoder.scale, repeated, atol=1e-9)


@pytest.mark.parametrize("empty", [np.nan, None, pd.NaT, pd.Categorical([None] * 4)], ids=repr)
@pytest.mark.parametrize("later", ["text", 7.5, pd.Timestamp("2024-01-01")])
def test_a_column_that_was_empty_in_training_contributes_nothing(empty, later):
    encoder = fit_encoder(FRAME.assign(rare=empty))[0]
    found = encoder.transform(FRAME.assign(rare=later))
    assert_allclose(found[:, :5], fit_encoder(FRAME)[1])
    assert not found[:, 5:].any()


def test_a_fold_agrees_with_the_whole_table_on_a_columns_kind():
    frame = pd.DataFrame({"c": ["1", "1", "2", "2", *"aaabbb"]})
    data = TrainingData.of(frame, np.arange(10) % 2).read(FrameOptions()).take(np.arange(4))
    encoder = fit_encoder(data.X, schema=data.schema)[0]
    assert encoder.get_feature_names_out().tolist() == ["c=1", "c=2"]
    assert np.isfinite(encoder.transform(frame)).all()


DAYS = pd.date_range("2020-01-01", periods=30, freq="7D")
FORMS = {
    "text": lambda dates: [str(date) for date in dates],
    "objects": list,
    "datetime64": lambda dates: np.array(dates, dtype="datetime64[s]"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("count", [1, 90])
@pytest.mark.parametrize("far", [dt.date(9999, 12, 31), dt.date(1, 1, 1), dt.date(1900, 1, 1)])
def test_a_placeholder_date_does_not_swamp_the_others(form, count, far):
    frame = pd.DataFrame({"until": form([*DAYS.date, *[far] * count])})
    values = fit_encoder(frame)[1][:, 0]
    assert_allclose(np.diff(values[:30]), values[1] - values[0])
    assert np.ptp(values[:30]) > np.ptp(values) / 2
    assert (values[-1] > values[29]) if far.year > 2020 else (values[-1] < values[0])


def test_iso_text_is_dates_unless_it_is_declared_a_category():
    as_text = pd.DataFrame({"day": DAYS.strftime("%Y-%m-%d"), "at": DAYS.strftime("%FT%T+00:00")})
    as_dates, y = pd.DataFrame({"day": DAYS, "at": DAYS}), np.arange(30) > 14
    expected = AutoClassifier(use_hidden=False).fit(as_dates, y).predict_proba(as_dates)
    assert_allclose(
        AutoClassifier(use_hidden=False).fit(as_text, y).predict_proba(as_text), expected
    )
    for codes in as_text.astype("category"), pd.DataFrame({"code": ["1234-56-78"] * 2}):
        assert schema_of(codes).column(0).kind == "category"


@pytest.mark.parametrize(
    ("pattern", "prose"),
    [
        ("Seen again after {} days, no pain", True),
        ("患者は{}日後に再診し痛みはなかった", True),
        ("P-{}", False),
        ("Ada Lovelace {}", False),
        ("I strongly agree with this", False),
    ],
)
def test_prose_has_many_words_and_many_different_cells(pattern, prose):
    assert is_prose(pattern.format(n) for n in range(50)) is prose


def test_dicts_are_matched_by_key_and_an_absent_column_is_named():
    model = AutoClassifier(use_hidden=False).fit(FRAME, [0, 1, 0, 1])
    rows = FRAME[FRAME.columns[::-1]].assign(note="extra").to_dict("records")
    assert_allclose(model.predict_proba(rows), model.predict_proba(FRAME))
    with pytest.raises(ValueError, match="missing:\n- town"):
        model.predict(FRAME.drop(columns="town").to_dict("records"))
