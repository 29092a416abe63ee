"""`evaluate` on the table that a model was trained on."""

import html
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import lupi
from lupi.tables import digest as digests
from lupi.workflow import validation
from tests.persistence.make_saved_models import CASES, synthetic

SAVED = Path(__file__).parents[1] / "persistence" / "saved_models"

pytestmark = pytest.mark.filterwarnings("ignore::lupi.Note")


def patients(n=90, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 4)), columns=["a", "b", "c", "lab"])
    table["ill"] = np.where(table.a + table.lab + rng.normal(size=n) > 0, "yes", "no")
    table["ward"] = pd.Categorical(rng.choice([1, 2, 10], n))
    table["seen"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**7, n), "s")
    table.loc[::9, "b"], table.loc[::10, "ill"] = np.nan, None
    return table.assign(id=[f"ZZ{k}" for k in range(n)])


def digest(columns):
    return digests.digest(list(map(digests.ranked, columns)))


def quick(**settings):
    return lupi.TableModel("plain", params={"alpha": 1.0}, **settings)


def memorizer():
    return lupi.TableModel(KNeighborsClassifier(1))


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings(action="ignore"):
        return quick().fit(patients(), target="ill", hidden="lab", ignore="id")


@pytest.fixture
def folds(monkeypatch):
    """The model of each fold, and the rows that it was trained on."""
    seen, fit = [], lupi.TableModel._fit_table

    def spy(self, table, fold=False):
        seen.extend([(self, table.data)] * fold)
        return fit(self, table, fold=fold)

    monkeypatch.setattr(lupi.TableModel, "_fit_table", spy)
    return seen


def test_every_form_and_order_of_the_table_gives_the_same_validation(model, tmp_path):
    table = patients()
    expected = lupi.evaluate(model, table)
    assert expected.to_dict()["cross_validation"] == {"folds": 10, "by_time": False}
    assert "cross-validated" in expected.to_text()
    assert "cross-validated" in expected.to_html()
    other = table.sample(frac=1, random_state=1).iloc[:, ::-1].drop(columns="id").assign(new=1.5)
    other.to_csv(tmp_path / "t.csv", index=False, float_format="%.14g")
    other.to_parquet(tmp_path / "t.parquet", index=False)
    other.assign(**{"": None, "more": 2}).to_excel(tmp_path / "t.xlsx", index=False)
    lupi.save(model, tmp_path / "m.lupi")
    for path in tmp_path.glob("t.*"):
        found = lupi.evaluate(lupi.load(tmp_path / "m.lupi"), path)
        for name, score in expected.scores.items():
            assert found.scores[name] == pytest.approx(score, abs=1e-6), (path.name, name)


@pytest.mark.parametrize("seed", range(5))
def test_a_digest_ignores_last_digits_and_order_but_not_which_cells_share_a_row(seed):
    rng = np.random.default_rng(seed)
    numbers = [(10.0**k * rng.normal(size=2000)).round(d) for k, d in [(0, 2), (9, 0), (0, 16)]]
    columns = [*numbers, rng.choice(np.array(["007", "Yes", None]), 2000)]
    order = rng.permutation(2000)
    blurred = [each * (1 + 5e-15 * rng.uniform(-1, 1, 2000)) for each in numbers]
    respelt = pd.Series(columns[3]).map({"007": "7", "Yes": "YES"}).to_numpy(object)
    assert digest(each[order] for each in [*blurred, respelt]) == digest(columns)
    assert digest([columns[0][order], *columns[1:]]) != digest(columns)
    assert digest([2 * columns[0], *columns[1:]]) != digest(columns)


def test_samples_of_one_column_share_their_ranks_but_not_their_digest():
    samples = np.random.default_rng(0).normal(100, 1, size=(30, 500))
    assert len({digest([each]) for each in samples}) == 30


def test_with_a_fold_for_each_group_the_errors_are_those_of_weighted_least_squares():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=60), "w": rng.uniform(1, 4, 60)})
    table = table.assign(site=np.arange(60) % 6, y=table.x + rng.normal(size=60))
    model = lupi.TableModel(LinearRegression()).fit(table, target="y", group="site", weight="w")
    errors = np.empty(60)
    for site in range(6):
        rest, own = table[table.site != site], table[table.site == site]
        errors[own.index] = np.polyval(np.polyfit(rest.x, rest.y, 1, w=rest.w**0.5), own.x) - own.y
    found = lupi.evaluate(model, table, by="site")
    assert (found.groups, found.weighted, found.drift) == (6, True, None)
    assert found.scores["bias"]["value"] == pytest.approx(np.average(errors, weights=table.w))
    mae = np.average(abs(errors[::6]), weights=table.w[::6])
    assert found.by["site"]["0"]["scores"]["neg_mean_absolute_error"]["value"] == pytest.approx(
        -mae
    )


@pytest.mark.parametrize("repeats", ["none", "duplicates", "subjects"])
def test_a_model_that_only_remembers_scores_as_guessing(repeats):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 5))).add_prefix("x").assign(y=np.arange(100) % 2)
    table = table.iloc[np.arange(100).repeat(1 if repeats == "none" else 3)].copy()
    if repeats == "subjects":
        table.iloc[:, :5] += 0.02 * rng.normal(size=(300, 5))
        table["patient"] = [f"P{k}" for k in table.index]
    model = memorizer().fit(table, target="y")
    assert model.score(table) == 1
    found = lupi.evaluate(model, table.sample(frac=1, random_state=0))
    assert found.scores["accuracy"]["low"] < 0.5 < found.scores["accuracy"]["high"]
    assert found.groups == (None if repeats == "none" else 100)


def test_the_default_model_of_a_wide_table_gets_its_score_on_new_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3150, 60))).add_prefix("x")
    table["h"] = table.iloc[:, :10].sum(axis=1) / 3 + rng.normal(size=3150) / 2
    table["y"] = table.h + rng.normal(size=3150) / 2 > 0
    train, new = table[:150], table[150:]
    model = lupi.TableModel().fit(train, target="y", hidden="h")
    seen, truth = (roc_auc_score(t.y, model.predict_proba(t)[:, 1]) for t in (train, new))
    found = lupi.evaluate(model, train).scores["roc_auc"]
    assert found["low"] < truth < found["high"]
    assert abs(found["value"] - truth) < (seen - truth) / 2


def test_each_fold_tunes_chooses_its_cutoff_and_trains_on_the_unlabelled_rows(folds):
    table = patients(60)
    model = lupi.TableModel("plain", sensitivity=0.9)
    with warnings.catch_warnings(action="ignore"):
        found = lupi.evaluate(model.fit(table, target="ill"), table)
    assert (found.rows, found.cutoff) == (54, model.cutoff_)
    assert len({fold.cutoff_ for fold, _ in folds}) == 10
    assert all(fold.best_params_ and (~data.labelled).sum() == 6 for fold, data in folds)
    assert found.scores["recall"]["value"] > 0.8
    with warnings.catch_warnings(action="ignore"):
        shipped = lupi.evaluate(model, table, cutoff=model.cutoff_).scores
    for name in "recall", "specificity":
        assert found.scores[name]["low"] <= shipped[name]["low"]
        assert found.scores[name]["high"] >= shipped[name]["high"]


def test_a_cutoff_that_is_passed_decides_in_every_fold(model):
    assert lupi.evaluate(model, patients(), cutoff=0).scores["recall"]["value"] == 1


def test_with_a_time_only_later_rows_are_scored_and_only_by_their_past(folds):
    table = patients().dropna(subset="ill").assign(a=np.arange(81) + 0.5, day=np.arange(81))
    found = lupi.evaluate(quick().fit(table, target="ill", time="day"), table)
    assert (found.rows, found.cross_validation["by_time"]) == (41, True)
    assert all(data.X["a"].max() < len(data) for _, data in folds)


def test_chosen_labels_are_scored_for_all_the_rows(folds):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 2)), columns=["x", "h"])
    ill = table.x + table.h + rng.normal(size=900) > 1
    table["y"] = ill.astype(float).where(rng.random(900) < expit(1.5 * table.x))
    found = lupi.evaluate(quick().fit(table, target="y", hidden="h"), table)
    share = found.confusion.to_numpy()[1].sum() / found.rows
    assert abs(share - ill.mean()) < 0.05 < 0.1 < table.y.mean() - ill.mean()
    assert {fold.labels for fold, _ in folds} == {"chosen"}


def test_censored_rows_are_weighted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    death, last_seen = rng.exponential(np.exp(-x)), rng.exponential(1.5, 500)
    table = pd.DataFrame({"x": x, "days": np.minimum(death, last_seen), "died": death < last_seen})
    found = lupi.evaluate(quick().fit(table, target="died", duration="days", horizon=1), table)
    assert found.cross_validation
    assert found.follow_up["censored"] == ((table.days < 1) & ~table.died).sum()
    assert found.confusion.to_numpy()[1].sum() / 500 == pytest.approx(np.mean(death < 1), abs=0.04)


def test_a_table_that_was_thinned_is_known_whole():
    table = patients()
    model = quick().fit(table.dropna(subset="ill"), target="ill", max_rows=50)
    found = lupi.evaluate(model, table.dropna(subset="ill")[::-1])
    assert (found.rows, found.cross_validation["folds"]) == (50, 10)


def test_the_intervals_have_twice_the_variance_of_new_rows(model, monkeypatch):
    wide = lupi.evaluate(model, patients()).scores["calibration_slope"]
    monkeypatch.setattr(validation, "VARIANCE_FACTOR", 1.0)
    plain = lupi.evaluate(model, patients()).scores["calibration_slope"]
    assert wide["high"] - wide["low"] == pytest.approx(2**0.5 * (plain["high"] - plain["low"]))


def test_training_rows_without_all_that_training_had_are_refused(model):
    table = patients()
    with pytest.raises(ValueError, match=r"trained on.*hidden column that this table lacks: 'lab'"):
        lupi.evaluate(model, table.drop(columns="lab"))
    with pytest.raises(ValueError, match="not as in training"):
        lupi.evaluate(model, table.assign(lab=table.lab[::-1].to_numpy()))


def test_what_would_hold_a_path_or_a_cell_is_not_saved_and_is_asked_for(tmp_path):
    table, second = patients(), tmp_path / "ZZlab.csv"
    table.loc[3, "lab"] = 31337.5
    table[["id", "lab"]].to_csv(second, index=False)
    given = {"hidden_file": second, "valid": 31337.5}
    model = quick().fit(main := table.drop(columns="lab"), target="ill", key="id", **given)
    lupi.save(model, tmp_path / "m.lupi")
    with zipfile.ZipFile(tmp_path / "m.lupi") as file:
        held = b"".join(map(file.read, file.namelist()))
    assert b"digests" in held
    assert b"ZZ" not in held
    assert "31337" not in repr(model.recipe_)
    for name in given:
        with pytest.raises(ValueError, match=f"needs {name}= again"):
            lupi.evaluate(model, main, **{n: value for n, value in given.items() if n != name})
    assert lupi.evaluate(model, main, **given).cross_validation


def test_some_of_the_training_rows_or_other_outcomes_raise_a_doubt(model):
    table = patients()
    for rows in table[:70], pd.concat([table, patients(seed=1)]), table.fillna({"ill": "no"}):
        with pytest.warns(lupi.Doubt, match="training"):
            assert lupi.evaluate(model, rows).cross_validation is None


@pytest.mark.filterwarnings("error::lupi.Doubt")
@pytest.mark.parametrize("decimals", [0, 1, 2, 3])
def test_new_rows_raise_none_however_coarse(decimals):
    def table(seed, n):
        X = np.random.default_rng(seed).normal(size=(n, 30)).round(decimals)
        return pd.DataFrame(X).add_prefix("x").assign(y=np.arange(n) % 2)

    model = quick().fit(table(0, 60), target="y")
    assert not any(lupi.evaluate(model, table(n, n)).cross_validation for n in (4, 10, 60, 400))


def test_too_few_rows_are_an_error():
    table = pd.DataFrame({"x": [0.1, 0.7, 0.2, 0.9], "y": [0, 0, 0, 1]})
    with pytest.raises(ValueError, match="too few labelled rows"):
        lupi.evaluate(quick().fit(table, target="y"), table)


def test_a_saved_model_still_knows_its_table():
    model = lupi.load(SAVED / "format-3" / "table-numbers.lupi")
    X, y, hidden = synthetic(CASES["table-numbers"][0])
    with warnings.catch_warnings(action="ignore"):
        assert lupi.evaluate(model, X.join(hidden).assign(y=y)).cross_validation


def test_a_model_without_a_recipe_is_scored_as_it_is():
    old = lupi.load(SAVED / "format-2" / "table-lir.lupi")
    X, y, hidden = synthetic("frame")
    found = lupi.evaluate(old, X.join(hidden).assign(y=y))
    assert found.to_dict()["cross_validation"] is None


def test_a_card_says_which_rows_trained_and_how():
    table = patients(240).assign(home=np.arange(240) // 3)
    roles = {"hidden": "lab", "ignore": "id", "group": "home", "max_rows": 200}
    fitted = lupi.TableModel("distillation", params={"alpha": 1.0, "imitation": 0.5})
    page = lupi.model_card(fitted.fit(table, target="ill", **roles), table).to_html()
    page = " ".join(html.unescape(page).split())
    assert "They were drawn at random from the table's 240." in page
    assert "as named. Each is held out whole." in page
    assert f"They train too, {200 - sum(fitted.class_counts_)} of them with hidden" in page
    assert "Those of 200 rows help to train." in page
