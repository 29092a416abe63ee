"""The files of every format keep opening, whole and with the same predictions."""

import json
import zipfile
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import sparse
from sklearn.base import clone

import lupi
from lupi import registry
from lupi.persistence.archive import read_header
from lupi.persistence.schema import FORMAT_VERSION, PARTS, saved_attributes
from tests.images import saved as images
from tests.persistence.make_saved_models import CASES, FOLDER, fit, predictions, synthetic
from tests.persistence.test_archive import replace_entry
from tests.released.interface import documented_attributes

SAVED = sorted(FOLDER.glob("*/*.lupi"))
CURRENT = FOLDER / f"format-{FORMAT_VERSION}"
CLASSES = [*registry.ESTIMATORS, "TableModel"]
ADVICE = "see 'Changing what a model stores' in CONTRIBUTING.md"

each_file = pytest.mark.parametrize("path", SAVED, ids=lambda p: f"{p.parent.name}/{p.stem}")
each_of_format_1 = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("format-1/*.lupi")), ids=lambda path: path.stem
)


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def objects(node, place=()):
    """The place of every JSON object in a manifest."""
    if isinstance(node, dict):
        yield place
    if isinstance(node, dict | list):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from objects(item, (*place, key))


def at(node, place):
    return at(node[place[0]], place[1:]) if place else node


@each_file
def test_a_saved_model_predicts_the_same_and_can_be_saved_again(path, tmp_path):
    model = lupi.load(path)
    found = predictions(path.stem, model)
    for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
        exact = not isinstance(expected[0], float)
        close = expected if exact else pytest.approx(expected, rel=1e-6, abs=1e-9)
        assert found[method] == close, method
    assert type(clone(model)) is type(model)
    assert "Method:" in lupi.describe(path).to_text()
    lupi.save(model, tmp_path / "again.lupi")
    assert read_header(tmp_path / "again.lupi")["format_version"] == FORMAT_VERSION
    assert predictions(path.stem, lupi.load(tmp_path / "again.lupi")) == found


@each_of_format_1
def test_format_1_keeps_its_documented_attributes(path):
    model, state = lupi.load(path), manifest_of(path)["model"]["state"]
    extra = ["classes_", "support_vectors_", "dual_coef_", "hidden_transformer_", "n_iter_"]
    with np.load(path) as archive:
        for name in {*documented_attributes(type(model)), *extra} & state.keys():
            value, node = getattr(model, name), state[name]
            if not isinstance(node, dict | list):
                assert value == node, name
            elif isinstance(node, dict) and node["type"] == "array":
                assert_equal(value, archive[f"arrays/{node['number']}"], name)


def test_the_parts_of_format_1_models_still_work():
    X, _, hidden = synthetic("array")
    two_stage = lupi.load(FOLDER / "format-1/two-stage.lupi")
    predicted = two_stage.regressor_.predict(X)
    assert_allclose(two_stage.classifier_.predict_proba(predicted), two_stage.predict_proba(X))
    encoded = two_stage.hidden_transformer_.transform(hidden[~np.isnan(hidden[:, 0])])
    assert_allclose(encoded.std(axis=0), 1)
    table = lupi.load(FOLDER / "format-1/table-rpr.lupi")
    assert table.encoder_.get_feature_names_out()[1] == "colour=blå"
    assert lupi.load(FOLDER / "format-1/auto.lupi").summary()["weight"].sum() == pytest.approx(1)
    assert sparse.issparse(lupi.load(FOLDER / "format-1/plain-sparse-kernel.lupi").support_vectors_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::lupi.HiddenInformationWarning")
@pytest.mark.parametrize("case", CASES)
def test_predictions_are_identical_after_loading(case, tmp_path):
    model = fit(case)
    lupi.save(model, tmp_path / "model.lupi")
    assert predictions(case, lupi.load(tmp_path / "model.lupi")) == predictions(case, model)


@pytest.mark.parametrize("case", ["auto", "table-lir", "adaboost-plus", "boosting"])
def test_any_missing_or_unknown_field_is_refused_at_load(case, tmp_path):
    source, path = CURRENT / f"{case}.lupi", tmp_path / "model.lupi"
    manifest, tried = manifest_of(source), set()
    path.write_bytes(source.read_bytes())
    for place in objects(manifest):
        keys = tuple(at(manifest, place))
        for key in () if keys in tried else (*keys, "surplus"):
            changed = deepcopy(manifest)
            if at(changed, place).pop(key, "none") == "none":
                at(changed, place)[key] = 1
            replace_entry(path, "manifest.json", json.dumps(changed))
            with pytest.raises(ValueError, match=r"model\.lupi"):
                lupi.load(path)
        tried.add(keys)


@pytest.mark.parametrize("key", ["coef_", "kernel_", "alpha", "classes_", "hidden_intercept_"])
def test_a_format_1_file_that_lacks_a_key_is_refused_at_load(key, tmp_path):
    source, path = FOLDER / "format-1/lir.lupi", tmp_path / "model.lupi"
    path.write_bytes(source.read_bytes())
    manifest = manifest_of(source)
    del manifest["model"]["state"][key]
    replace_entry(path, "manifest.json", json.dumps(manifest))
    with pytest.raises(ValueError, match="damaged"):
        lupi.load(path)


def test_no_constant_in_the_code_moves_a_saved_model(monkeypatch):
    paths = sorted(FOLDER.glob("*/auto.lupi"))
    before = [predictions("auto", lupi.load(path)) for path in paths]
    monkeypatch.setattr("lupi.auto.basis._GAMMA", 4.0)
    assert [predictions("auto", lupi.load(path)) for path in paths] == before


def test_every_estimator_and_part_is_in_a_saved_model():
    manifests = [manifest_of(path) for path in [*CURRENT.glob("*.lupi"), images.CURRENT]]
    nodes = [at(manifest, place) for manifest in manifests for place in objects(manifest)]
    assert {node.get("class") for node in nodes} >= set(CLASSES), ADVICE
    assert set(PARTS) - {node.get("type") for node in nodes} <= {"some_classes"}, ADVICE


@pytest.mark.parametrize("name", CLASSES)
def test_files_hold_every_documented_attribute(name):
    cls = getattr(lupi, name)
    assert set(documented_attributes(cls)) <= set(saved_attributes(cls)), ADVICE
