"""One table gives one model and one verdict, in whatever form it comes and whoever is called."""

import json
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import lupi

pytestmark = pytest.mark.filterwarnings("ignore::lupi.Note", "ignore::lupi.Doubt")


def trial(n_rows, seed):
    """Every kind of column, typed and as text."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n_rows, 10))
    days = pd.Timestamp("2020-01-13") + pd.to_timedelta((100 * z[:, 1]).round(), "D")
    words = np.array([f"{a}{b}" for a in "bdgkp" for b in ("ap", "ot", "im", "ul")])
    phrases = [" ".join(row) for row in np.random.default_rng(0).choice(words, (45, 5))]
    return pd.DataFrame(
        {
            "dose": np.where(rng.random(n_rows) < 0.1, np.nan, z[:, 0].round(3)),
            "seen": days,
            "born": (days - pd.to_timedelta(rng.integers(9000, size=n_rows), "D")).strftime(
                "%d/%m/%Y"
            ),
            "share": [f"{value:.2f}" for value in z[:, 2]],
            "price": [f"${value:,.0f}" for value in 5000 + 900 * z[:, 3]],
            "age": np.where(np.arange(n_rows) % 17 == 0, -999, (50 + 9 * z[:, 4]).round()),
            "smokes": z[:, 5] > 0,
            "town": rng.choice(["Graz", "Graz", "graz", "Linz", "NA", f"only {seed}"], n_rows),
            "stay": pd.to_timedelta((3000 * abs(z[:, 6])).round(), "min"),
            "band": pd.cut(z[:, 7], [-9, -0.5, 0.5, 9]),
            "month": pd.PeriodIndex(days + pd.Timedelta(days=400), freq="M"),
            "clinic": [uuid.UUID(int=int(n)) for n in rng.integers(3, size=n_rows)],
            "blank": np.nan,
            "remark": rng.choice(phrases, n_rows),
            "lab": (z[:, :8].sum(axis=1) + z[:, 8]).round(3),
            "grade": np.where(z[:, 0] > 0, "high", "low"),
            "y": np.where(z[:, :8].sum(axis=1) + z[:, 9] > 0, "yes", "no"),
        }
    )


TRAIN, NEW = trial(100, 0), trial(30, 1)
HIDDEN = ["lab", "grade"]
VISIBLE = [name for name in TRAIN if name not in (*HIDDEN, "y")]
ROLES = "--target", "y", "--hidden", ",".join(HIDDEN), "--jobs", "1"


def as_arrow(frame):
    """Polars has no periods, intervals or UUIDs: there they are text."""
    return pa.Table.from_pandas(frame.astype(dict.fromkeys(("band", "month", "clinic"), str)))


def as_polars(frame):
    return pytest.importorskip("polars").from_arrow(as_arrow(frame))


def as_file(ending):
    def write(frame):
        path = f"{len(frame)}.{ending}"
        if ending == "parquet":
            as_arrow(frame).to_pandas().to_parquet(path)
        else:
            frame.to_csv(path, index=False, sep=";" if ending == "txt" else ",")
        return path

    return write


IN_MEMORY = {"pandas": lambda frame: frame, "arrow": as_arrow, "polars": as_polars}
FILES = {ending: as_file(ending) for ending in ("csv", "txt", "parquet")}


@pytest.fixture(scope="module")
def estimator():
    return lupi.AutoClassifier().fit(TRAIN[VISIBLE], TRAIN["y"], hidden=TRAIN[HIDDEN])


def test_each_kind_is_in_the_trial(estimator):
    kinds = [column.kind for column in estimator.predictor_.encoder.schema.columns]
    assert dict(zip(VISIBLE, kinds, strict=True)) == {
        **dict.fromkeys(["dose", "share", "price", "age", "smokes"], "number"),
        **dict.fromkeys(["seen", "born", "month"], "date"),
        **dict.fromkeys(["town", "band", "clinic"], "category"),
        **{"stay": "duration", "blank": "empty", "remark": "free text"},
    }


@pytest.mark.parametrize("form", IN_MEMORY.values(), ids=IN_MEMORY)
def test_an_estimator_takes_any_frame(estimator, form):
    table = form(TRAIN)
    X, H = (table[n] if form is not as_arrow else table.select(n) for n in (VISIBLE, HIDDEN))
    model = lupi.AutoClassifier().fit(X, table["y"], hidden=H)
    found = model.predict_proba(form(NEW[NEW.columns[::-1]]))
    assert_allclose(found, estimator.predict_proba(NEW[VISIBLE]), atol=1e-9)


@pytest.mark.parametrize("form", (IN_MEMORY | FILES).values(), ids=IN_MEMORY | FILES)
def test_a_table_model_is_the_estimator(run, estimator, form):
    model = lupi.TableModel().fit(form(TRAIN), target="y", hidden=HIDDEN)
    assert_allclose(model.predict_proba(form(NEW)), estimator.predict_proba(NEW), atol=1e-9)


def test_the_commands_give_that_model_and_take_the_estimator(run, estimator):
    train, new = FILES["csv"](TRAIN), FILES["csv"](NEW)
    run("fit", train, *ROLES, "-o", "table.lupi")
    lupi.save(estimator, "estimator.lupi")
    found = []
    for model in "table.lupi", "estimator.lupi":
        run("predict", model, new, "-o", "out.csv")
        assert_allclose(pd.read_csv("out.csv").iloc[:, 1:], estimator.predict_proba(NEW), atol=1e-9)
        scores = json.loads(run("evaluate", model, new, "--json").out)["scores"]
        baseline = json.loads(run("explain", model, new, "--json").out)["baseline"]
        found.append([scores["roc_auc"]["value"], scores["neg_log_loss"]["low"], baseline])
    assert_allclose(*found)


def test_the_commands_take_an_estimator_of_numbers(run):
    table = TRAIN[["lab", "age", "y"]].assign(dose=TRAIN["dose"].fillna(0))
    model = lupi.LIRClassifier(loss="hinge").fit(
        table[["dose", "age"]], table["y"], hidden=table["lab"]
    )
    lupi.save(model, "m.lupi")
    path = FILES["csv"](table)
    assert run("predict", "m.lupi", path).out.split()[1:] == model.predict(table).tolist()
    for command in ("evaluate", path), ("explain", path), ("export", "-o", "m.onnx"):
        assert run(command[0], "m.lupi", *command[1:]).code == 0
    assert "no value in 'dose'" in run("predict", "m.lupi", FILES["csv"](NEW)).error


def test_one_row_in_any_form(estimator):
    table_model = lupi.TableModel().fit(TRAIN, target="y", hidden=HIDDEN)
    expected = estimator.predict_proba(NEW)[3:4]
    for model in estimator, table_model:
        for row in NEW.iloc[3], NEW.iloc[3].to_dict(), [NEW.iloc[3].to_dict()], NEW.iloc[[3]]:
            assert_allclose(model.predict_proba(row), expected, atol=1e-9)


def test_one_verdict(run):
    table = TRAIN.drop(columns="blank")
    X, settings = table.drop(columns=[*HIDDEN, "y"]), {"methods": ["auto", "rpr"], "cv": 2}
    expected = lupi.compare(X, table["y"], hidden=table[HIDDEN], **settings).to_dict()
    found = [lupi.compare(as_polars(table), target="y", hidden=HIDDEN, **settings).to_dict()]
    flags = "--methods", "auto,rpr", "--folds", "2", "--json"
    found.append(json.loads(run("compare", FILES["csv"](table), *ROLES, *flags).out))
    for each in found:
        assert each["verdict"] == expected["verdict"]
        assert_allclose(pd.DataFrame(each["scores"]), pd.DataFrame(expected["scores"]), atol=1e-9)


def test_a_column_of_weights_is_sample_weight(run, estimator):
    table = TRAIN.assign(w=np.arange(100) % 4)
    model = lupi.AutoClassifier().fit(
        TRAIN[VISIBLE], TRAIN["y"], hidden=TRAIN[HIDDEN], sample_weight=table["w"]
    )
    run("fit", FILES["csv"](table), *ROLES, "--weight", "w", "-o", "m.lupi")
    assert_allclose(lupi.load("m.lupi").predict_proba(NEW), model.predict_proba(NEW), atol=1e-9)
    assert abs(model.predict_proba(NEW) - estimator.predict_proba(NEW)).max() > 0.01
