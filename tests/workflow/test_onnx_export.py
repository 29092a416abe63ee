import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import lupi
from lupi.columns.schema import Schema
from lupi.messages import Note
from lupi.predictors import links, trees
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.encoder import Encoder
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Chain
from tests.persistence.make_saved_models import CASES, FOLDER, synthetic
from tests.tables.samples import patients

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")

pytestmark = pytest.mark.filterwarnings("ignore::lupi.messages.Note")

SUMS_OVER_HIDDEN = ("bags", "boosting", "tagger", "table-boosting")


def served(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(exported.SerializeToString(), options)
    feed = {}
    for each in session.get_inputs():
        if not isinstance(X, pd.DataFrame):
            feed[each.name] = X.toarray() if sparse.issparse(X) else X
            continue
        cells = X[each.name]
        assert each.shape == ["N", 1]
        if cells.dtype.kind == "M":
            cells = cells - np.datetime64("1970-01-01")
        if cells.dtype.kind == "m":
            cells = cells / np.timedelta64(1, "D")
        if each.type == "tensor(string)":
            words = ["" if pd.isna(cell) else str(cell) for cell in cells]
            feed[each.name] = np.array(words, object)[:, None]
        else:
            feed[each.name] = cells.to_numpy(float, na_value=np.nan)[:, None]
    return dict(zip([o.name for o in session.get_outputs()], session.run(None, feed), strict=True))


def assert_agrees(model, X):
    found = served(lupi.to_onnx(model), X)
    if not hasattr(model, "classes_"):
        assert_allclose(found.pop("prediction"), model.predict(X), rtol=1e-9, atol=1e-12)
        if hasattr(model, "predict_interval"):
            bounds = np.column_stack([found.pop("lower"), found.pop("upper")])
            assert_allclose(bounds, model.predict_interval(X), rtol=1e-9, atol=1e-9)
    else:
        assert found.pop("prediction").tolist() == model.predict(X).tolist()
        assert found.pop("classes").tolist() == model.classes_.tolist()
    if hasattr(model, "predict_proba"):
        assert_allclose(found.pop("probabilities"), model.predict_proba(X), atol=1e-9)
    assert not found


def spoilt(table, **cells):
    """With every tenth cell missing, and the given cells in the second row."""
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    return table.assign(**{n: table[n].mask(table.index == 1, cell) for n, cell in cells.items()})


@pytest.mark.parametrize("path", sorted(FOLDER.glob("format-1/*.lupi")), ids=lambda p: p.stem)
def test_every_model_of_format_1_agrees_or_is_refused(path):
    model, X = lupi.load(path), synthetic(CASES[path.stem][0])[0]
    if path.stem.startswith(SUMS_OVER_HIDDEN):
        with pytest.raises(ValueError, match=r"cannot be exported.*(hidden variables|of a table)"):
            lupi.to_onnx(model)
    else:
        assert_agrees(model, spoilt(X, colour="green") if isinstance(X, pd.DataFrame) else X)


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("outcome", {"method": "auto", "cutoff": 0.2, "positive": "ill"}),
        ("outcome", {"method": "incomplete-boosting", "params": {"baseline": "BL2", "alpha": 1}}),
        ("lab_a", {"method": "auto"}),
        ("lab_a", {"method": "rpr", "params": {"kernel": "rbf", "alpha": 1, "coupling": 1}}),
        ("lab_a", {"method": "distillation", "params": {"alpha": 1, "imitation": 0.5}}),
    ],
)
def test_a_table_model_agrees_with_gaps_new_categories_and_placeholders(target, settings):
    def table(n_rows, seed):
        rows = patients(n_rows, seed).drop(columns="id")
        return rows.assign(
            smokes=rows["dose"] > 0.5, lab_a=1e9 * rows["lab_a"], lab_b=rows["lab_a"]
        )

    train = spoilt(table(400, 0)).assign(**{target: table(400, 0)[target]})
    ignore = {"outcome", "lab_a"} - {target}
    model = lupi.TableModel(**settings)
    model.fit(train, target=target, hidden="lab_b", ignore=ignore, missing=["-999", "unbekannt"])
    new = spoilt(table(300, 1), town="Paris", seen=pd.Timestamp("2200-01-01"), age=-999)
    new.loc[2:5, "town"] = ["GRAZ", "köln", "NA", "unbekannt"]
    assert_agrees(model, new)


def awkward_table(rng, n_rows):
    """Every kind of column that can be exported, with gaps, long tails and near ties."""
    before = rng.uniform(0, 50, n_rows).round(1)
    table = pd.DataFrame(
        {
            "change": (before + rng.choice([0.1, 0.1, 0.3, 0.3, 0.7, 40], n_rows)) - before,
            "cost": rng.lognormal(0, 2.5, n_rows) * 10.0 ** rng.integers(-9, 9),
            "count": rng.poisson(2, n_rows) * 2.0,
            "town": rng.choice(["Graz", "Köln", "東京", "7"], n_rows),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n_rows), "h"),
            "stay": pd.to_timedelta(rng.exponential(9e5, n_rows).round(), "s"),
            "smokes": pd.array(rng.random(n_rows) < 0.3, "boolean"),
            "coded": np.where(rng.random(n_rows) < 0.1, -999, rng.integers(20, 80, n_rows)),
            "wild": np.r_[2e4, rng.random(n_rows - 1)],
        }
    )
    # The last bits of `change` tell the outcome, so that trees split between them.
    signal = 3.0 * (table["change"] > table["change"].round(1)) + (table["town"] == "Graz")
    signal += np.sin(table["count"]) + (table["stay"].dt.days > 7) + (table["seen"].dt.day > 9)
    missing = rng.random(table.shape) < 0.05 * (table.index > 0)[:, None]
    return table.mask(missing), signal + table["wild"].clip(0, 1) + rng.normal(size=n_rows) / 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(6))
def test_any_table_agrees_on_ties_and_on_extreme_values(seed):
    rng = np.random.default_rng(seed)
    X, signal = awkward_table(rng, 300)
    y = [signal > 4, signal, pd.cut(signal, 3, labels=["a", "b", "c"]).astype(str)][seed % 3]
    if seed < 2:
        model = (lupi.AutoClassifier, lupi.AutoRegressor)[seed](use_hidden=False).fit(X, y)
    else:
        model = lupi.TableModel(["auto", "adaboost-plus", "plain", "lir"][seed - 2], n_jobs=1)
        model.fit(X.assign(y=y, h=signal.round()), target="y", hidden="h")
    new = pd.concat([X, awkward_table(rng, 200)[0]], ignore_index=True)
    extremes = [0.0, 5e-324, -1e-300, 1e12, -1e30, 1e90]
    new.loc[300:305, "cost"], new.loc[306:311, "change"] = extremes, extremes
    new.loc[312:400, "count"] += 1  # Halfway between the values of training.
    new.loc[401, ["town", "seen", "stay"]] = "Paris", pd.Timestamp("2200"), pd.Timedelta(-9e4, "D")
    assert_agrees(model, new)
    exported = lupi.to_onnx(model)
    assert len(served(exported, new[:0])["prediction"]) == 0
    for name in "cost", "wild":
        with pytest.raises(ValueError, match=r"(?i)inf"):
            model.predict(row := new[:1].assign(**{name: np.inf}))
        (predicted,) = served(exported, row)["prediction"].tolist()
        assert predicted in ("", -(2**63)) or np.isnan(predicted)


@pytest.mark.parametrize("centred", [True, False])
def test_splits_between_neighbouring_doubles_agree_after_encoding(centred):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 2)) * 10.0 ** rng.integers(-3, [3, 200], (40, 2))
    X = (values.view(np.int64) + np.arange(-20, 21)[:, None, None]).view(float).reshape(-1, 2)
    mean, scale, tails, weights = rng.uniform(0.5, 2, (4, 2))
    encoder = Encoder(Schema(2), mean, scale, centred, tails, weights)
    stumps = trees.stumps(np.tile([0, 1], 40), encoder(values).ravel(), np.ones((80, 1)))
    model = lupi.PlainRegressor()
    model.predictor_ = Predictor(stumps, links.Identity(), encoder, None, 2)
    model.n_features_in_ = 2
    assert (
        served(lupi.to_onnx(model), X)["prediction"].tolist() == stumps(encoder(X))[:, 0].tolist()
    )


@pytest.mark.parametrize(
    ("model", "labels", "no_class"),
    [
        (lupi.PlainClassifier(), ["ill", "well", "worse"], ""),
        (lupi.PlainClassifier(loss="hinge", kernel="rbf"), [-1, 0], -(2**63)),
        (lupi.AdaBoostPlusClassifier(), [False, True], -(2**63)),
        (lupi.PlainRegressor(), [0.5, 1.5], np.nan),
        (lupi.AutoClassifier(use_hidden=False), [1.0, 2.0], np.nan),
    ],
)
def test_a_row_that_predict_refuses_gets_nan_and_no_class(model, labels, no_class):
    X = np.random.default_rng(0).normal(size=(60, 3))
    model.fit(X, np.resize(labels, 60), hidden=X[:, :1])
    rows = X[:4].copy()
    rows[1:, 0] = np.inf, -np.inf, np.nan
    found = served(lupi.to_onnx(model), rows)
    for row, predicted in enumerate(found["prediction"].tolist()):
        try:
            expected, refused = model.predict(rows[[row]]).tolist()[0], False
        except ValueError:
            expected, refused = no_class, True
        assert refused == (row in (1, 2) or (row == 3 and model.predictor_.encoder is None))
        assert predicted == expected or predicted == pytest.approx(expected, nan_ok=True)
        if "probabilities" in found:
            assert np.isnan(found["probabilities"][row]).tolist() == [refused] * len(labels)
    empty = served(lupi.to_onnx(model), X[:0])
    assert [len(empty[name]) for name in found] == [len(labels) * (n == "classes") for n in found]


def of_scores(link, n_scores, n_classes):
    model = lupi.PlainClassifier()
    model.classes_ = np.arange(n_classes)
    model.predictor_ = Predictor(Chain(()), link, None, model.classes_, n_scores)
    return model


PAIRS = links.BinaryScores(5, "ovo", True)


@pytest.mark.parametrize(
    ("link", "n_scores", "n_classes"),
    [
        (PAIRS, 10, 5),
        (links.BinaryScores(4, "ovr", True), 4, 4),
        (links.Tempered(replace(PAIRS, log_odds=False), 0.7), 10, 5),
        (links.Tempered(links.BinaryScores(2, "ovo", False), 3.0), 1, 2),
        (links.SomeClasses(PAIRS, np.array([0, 2, 3, 4, 6]), 7), 10, 7),
        (links.Tempered(links.SomeClasses(links.Softmax(), np.array([0, 2]), 3), 2.0), 2, 3),
        (Cutoff(PAIRS, 5, 3, 0.1), 10, 5),
    ],
)
def test_every_link_agrees_on_close_calls_and_on_certainties(link, n_scores, n_classes):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(600, n_scores)) * rng.choice([0.1, 1, 5], (600, 1))
    scores[0], scores[1] = 0, 800 * np.arange(1, n_scores + 1)
    found = served(lupi.to_onnx(of_scores(link, n_scores, n_classes)), scores)
    assert_allclose(found["probabilities"], link.probabilities(scores), atol=1e-8)
    assert found["prediction"].tolist() == link.predict(scores).tolist()


def test_a_value_just_above_a_threshold_goes_right_and_a_bare_leaf_counts():
    stump = trees.stumps(np.array([0]), np.array([0.1]), np.array([[0.0, 3.0]]))
    none, two = np.empty(0, np.intp), np.empty((0, 2), np.intp)
    leaf = trees.Trees(np.array([-1]), none, np.empty(0), two, np.ones(1), np.array([[1.0, 0.0]]))
    model = of_scores(links.Softmax(), 1, 2)
    model.predictor_ = replace(model.predictor_, scores=trees.joined([leaf, stump]))
    X = np.array([[0.1], [np.nextafter(0.1, 1)]])
    assert served(lupi.to_onnx(model), X)["prediction"].tolist() == [0, 1]


def test_inputs_keep_awkward_names_and_outputs_give_way():
    names = ["prediction", "lupi_0", "weight (kg) / m²", "<b>:0"]
    X = pd.DataFrame(synthetic("array")[0], columns=names)
    model = lupi.PlainClassifier().fit(X, X["prediction"] > 0)
    with pytest.warns(Note, match="the output of that name is 'prediction_'"):
        exported = lupi.to_onnx(model)
    assert [each.name for each in exported.graph.input] == names
    assert served(exported, X)["prediction_"].tolist() == model.predict(X).tolist()
    assert json.loads(exported.metadata_props[0].value) == [False, True]


def test_what_cannot_be_exported_is_named():
    X, y, hidden = synthetic("array")
    foreign = lupi.DistillationClassifier(student=LogisticRegression()).fit(X, y, hidden=hidden)
    with pytest.raises(ValueError, match="holds a LogisticRegression"):
        lupi.to_onnx(foreign)
    with pytest.raises(ValueError, match="kernel is a Python function"):
        lupi.to_onnx(lupi.PlainClassifier(kernel=lambda a, b: a @ b.T).fit(X, y))
    notes = [f"Came in on day {n} and said that the pain was {y[n]} again" for n in range(len(y))]
    with pytest.raises(ValueError, match="column 'note' holds free text"):
        lupi.to_onnx(lupi.AutoClassifier(use_hidden=False).fit(pd.DataFrame({"note": notes}), y))
    with pytest.raises(TypeError, match=r"lupi\.load"):
        lupi.to_onnx("model.lupi")


def test_an_absent_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ValueError, match="pip install onnx"):
        lupi.to_onnx(lupi.load(FOLDER / "format-1/plain.lupi"))


def test_the_example_serves_a_model_where_lupi_cannot_be_imported(tmp_path):
    model, X = lupi.load(FOLDER / "format-1/table-auto.lupi"), synthetic("frame")[0][:4]
    onnx.save(lupi.to_onnx(model), tmp_path / "model.onnx")
    for name in ("lupi", "pandas", "sklearn", "onnx"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    script = shutil.copy(Path(__file__).parents[2] / "examples/serving/serve.py", tmp_path)
    rows = X.to_json(orient="records", lines=True, date_format="iso", double_precision=15)
    command = [sys.executable, script, tmp_path / "model.onnx"]
    lines = subprocess.check_output(command, input=rows, text=True).splitlines()
    found = [pd.Series(json.loads(line)["probabilities"])[model.classes_] for line in lines]
    assert_allclose(found, model.predict_proba(X), atol=1e-9)


def test_bounds_are_exported_at_the_level_that_is_asked_for():
    X = pd.DataFrame({"x": np.linspace(-3, 3, 200)})
    stars = np.clip(3 + X["x"] + np.sin(np.arange(200)) * (X["x"] + 3) / 3, 1, 5).round()
    model = lupi.TableModel("plain").fit(X.assign(y=stars), target="y", task="regression")
    found = served(lupi.to_onnx(model, level=0.7), 2 * X)
    assert_allclose(np.c_[found["lower"], found["upper"]], model.predict_interval(2 * X, 0.7))
    assert (found["lower"].min(), found["upper"].max()) == (1, 5)
    with pytest.raises(ValueError, match="no prediction intervals"):
        lupi.to_onnx(lupi.PlainRegressor().fit(X, stars), level=0.7)


def test_an_array_with_codes_and_an_empty_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5))
    y = X[:, 0] + X[:, 3] > 0
    X[:, 1], X[::7, 3] = np.nan, -999
    model = lupi.AutoClassifier(use_hidden=False).fit(X, y)
    assert model.predictor_.encoder.schema.special.keys() == {1, 3}
    assert_agrees(model, X)
