"""A hidden file with several rows for a key, or with names that the table has too."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import lupi
from lupi.messages import InputError
from lupi.tables.roles import Roles
from lupi.tables.training import read_training_table
from tests.tables.samples import cells

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
PATIENTS = pd.DataFrame({"id": range(60), "bili": RNG.normal(size=60), "ill": [0, 1] * 30})
VISITS = pd.DataFrame(
    {
        "id": RNG.integers(0, 55, 200),
        "day": RNG.permutation(200) / 2,
        "bili": np.where(RNG.random(200) < 0.2, np.nan, RNG.normal(size=200)),
        "stage": RNG.choice(["early", "late", "middle"], 200),
    }
)


def read(second, table=PATIENTS, **roles):
    return read_training_table(table, Roles("ill", hidden_file=second, key="id", **roles))


def test_summaries_are_those_of_a_plain_loop():
    found = read(VISITS, time="day")
    assert found.data.time is None  # Only the visits have a day.
    assert list(found.data.X) == ["bili"]
    for key, row in found.data.hidden.iterrows():
        own = VISITS[VISITS["id"] == key].sort_values("day")
        if own.empty:
            assert row.isna().all()
            continue
        bili, stages = own["bili"].dropna().tolist() or [np.nan], Counter(own["stage"])
        numbers = {"mean": np.mean(bili), "min": min(bili), "max": max(bili), "last": bili[-1]}
        expected = {f"hidden_bili_{what}": value for what, value in numbers.items()} | {
            "stage_mode": max(sorted(stages), key=stages.get),
            "stage_last": own["stage"].iloc[-1],
            "hidden_rows": len(own),
        }
        assert row.to_dict() == pytest.approx(expected, nan_ok=True)


def test_the_order_of_the_visits_does_not_matter():
    one, other = (read(rows).data.hidden for rows in (VISITS, VISITS[::-1]))
    assert not [name for name in one if name.endswith("_last")]
    pd.testing.assert_frame_equal(one, other, check_categorical=False)


def test_a_time_in_both_files_also_orders_the_rows():
    found = read(VISITS, PATIENTS.assign(day=np.arange(60.0)), time="day")
    assert found.data.time.tolist() == list(range(60))
    assert [name for name in found.data.hidden if "day" in name] == []
    assert "stage_last" in found.data.hidden


@pytest.mark.parametrize("second", [VISITS, VISITS.drop_duplicates("id")])
def test_the_key_the_target_and_the_other_roles_never_become_hidden(second):
    table = PATIENTS.assign(site=[1, 2, 3] * 20)
    second = second.assign(ILL=second["id"] % 2, site=1.5).rename(columns={"id": "ID"})
    names = " ".join(read(second, table, group="site").data.hidden).lower()
    assert "hidden_bili" in names
    assert not {"id", "ill", "site"} & set(names.replace("_", " ").split())


def test_a_bare_name_means_the_columns_of_both_files():
    table, second = PATIENTS.assign(age=PATIENTS["bili"] ** 2), VISITS.drop_duplicates("id")
    both = read(second, table, hidden="bili").data
    assert list(both.hidden) == ["bili", "day", "hidden_bili", "stage"]
    assert list(read(second, table, ignore="bili").data.hidden) == ["day", "stage"]
    one = read(second, table, hidden="hidden_bili").data
    assert (list(one.X), list(one.hidden)) == (["bili", "age"], ["hidden_bili"])


def test_codes_and_identifiers_are_found_before_they_are_averaged():
    visits = VISITS.assign(visit_id=np.arange(200), bili=VISITS["bili"].fillna(-999))
    found = read(visits)
    pd.testing.assert_frame_equal(found.data.hidden, read(VISITS).data.hidden)
    assert "visit_id" in found.left_out


def test_dates_prose_and_what_never_changes():
    notes = [f"The patient came in on day {n} and said that the pain was worse." for n in range(30)]
    visits = pd.DataFrame({"id": np.arange(30) // 2, "note": notes})
    visits["sex"] = np.where(visits["id"] % 2, "m", "f")
    visits["seen"] = pd.date_range("2024-01-01", periods=30, freq="2D")
    found = read(visits)
    assert cells(found.data.hidden[["note", "sex"]].head(1)) == {
        "note": [" ".join(notes[:2])],
        "sex": ["f"],
    }
    assert found.data.hidden["seen_mean"][0] == pd.Timestamp("2024-01-02")
    assert found.blocks["seen"] == ["seen_mean", "seen_min", "seen_max"]


def test_the_number_of_rows_may_be_all_that_a_file_has():
    counts = read(VISITS[["id"]]).data.hidden["hidden_rows"]
    assert counts.dropna().to_dict() == VISITS["id"].value_counts().to_dict()


def test_what_several_rows_cannot_give():
    with pytest.raises(InputError, match="needs one prediction for a row"):
        read(VISITS, against="day")
    with pytest.raises(InputError, match="time= needs numbers or dates"):
        read(VISITS, time="stage")


def test_patients_count_once_however_many_visits_they_have():
    visits = VISITS[(VISITS["id"] % 2 == 0) | ~VISITS["id"].duplicated()]  # The well come back.
    model = lupi.TableModel().fit(PATIENTS, target="ill", hidden_file=visits, key="id")
    assert model.predict_proba(PATIENTS)[:, 1].mean() == pytest.approx(0.5, abs=0.03)


def test_the_training_table_is_cross_validated_with_its_visits_in_any_order():
    roles = {"target": "ill", "key": "id", "time": "day"}
    model = lupi.TableModel("lir").fit(PATIENTS, hidden_file=VISITS, **roles)
    assert "cross-validated" in lupi.evaluate(model, PATIENTS, hidden_file=VISITS[::-1]).to_text()
