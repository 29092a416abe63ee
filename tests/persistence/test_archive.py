import datetime as dt
import errno
import json
import os
import pickle
import zipfile
from decimal import Decimal
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lupi
from lupi.persistence import archive as model_file
from lupi.persistence.archive import ModelFileError, read_header

X = np.random.default_rng(0).normal(size=(30, 3))
y = (X[:, 0] > 0).astype(int)
H = X[:, :1] + 0.1 * X[:, 1:2]


@pytest.fixture
def model():
    return lupi.LIRClassifier().fit(X, y, hidden=H)


@pytest.fixture
def path(model, tmp_path):
    lupi.save(model, tmp_path / "model.lupi")
    return tmp_path / "model.lupi"


def replace_entry(path, name, content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w", method) as archive:
        for entry, data in entries.items():
            archive.writestr(entry, data)


def edit_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
    change(manifest)
    replace_entry(path, "manifest.json", json.dumps(manifest))


def put(node):
    return lambda manifest: manifest["model"]["attributes"].update(coef_=node)


DAYS = pd.to_datetime(["2024-01-01", "2024-06-01"])
LABELS = {
    "text": np.array(["nö", "=yes"]),
    "objects": np.array(["no", "yes"], dtype=object),
    "bytes": np.array([b"no", b"\xff"]),
    "bool": np.array([False, True]),
    "uint64": np.array([1, 2**64 - 1], dtype=np.uint64),
    "float32": np.array([-1, 1], dtype=np.float32),
    "datetime64": DAYS.to_numpy(),
    "timedelta64": (DAYS - DAYS[0]).to_numpy(),
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
    "dates": np.array([dt.date(2024, 1, 1), dt.date(2025, 1, 1)]),
    "periods": DAYS.to_period("M"),
    "bins": pd.cut([1, 9], 2),
    "categories": pd.Categorical(["low", "high"]),
    "nullable": pd.array([3, 4], dtype="Int64"),
    "decimals": np.array([Decimal("0.5"), Decimal("1.5")]),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_keep_their_values_and_types(labels, tmp_path):
    model = lupi.PlainClassifier().fit(X, pd.Series(labels[y]))
    lupi.save(model, tmp_path / "model.lupi")
    before, after = model.predict(X), lupi.load(tmp_path / "model.lupi").predict(X)
    assert after.dtype == before.dtype
    assert [(type(label), label) for label in after] == [(type(label), label) for label in before]


def test_the_file_is_json_and_arrays_that_numpy_opens(model, path):
    with np.load(path, allow_pickle=False) as archive:
        saved = json.loads(archive["manifest.json"])["model"]
        state = saved["attributes"]
        assert_array_equal(archive[f"arrays/{state['coef_']['number']}"], model.coef_)
    assert saved["parameters"]["coupling"] == 0.5
    assert read_header(path) == {
        "file": str(path),
        "bytes": path.stat().st_size,
        "format_version": 3,
        "lupi_version": lupi.__version__,
        "model": "LIRClassifier",
    }


def test_a_loaded_model_saves_to_the_same_bytes_and_can_be_fitted_again(model, path):
    loaded = lupi.load(path)
    lupi.save(loaded, path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()
    assert_array_equal(loaded.fit(X, y, hidden=H).coef_, model.coef_)


def test_a_request_for_metadata_does_not_stop_saving(model, path):
    with sklearn.config_context(enable_metadata_routing=True):
        lupi.save(model.set_fit_request(sample_weight=True), path)
    assert_array_equal(lupi.load(path).predict_proba(X), model.predict_proba(X))


class Mine(lupi.PlainClassifier):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: lupi.LIRClassifier(hidden_transformer=StandardScaler()),
            r"its `hidden_transformer` holds sklearn\..*StandardScaler",
        ),
        (lambda: lupi.LIRClassifier(kernel=laplacian_kernel), r"`kernel` holds .*laplacian_kernel"),
        (lambda: lupi.LIRClassifier(kernel=lambda a, b: a @ b.T), "<lambda>"),
        (lambda: lupi.DistillationClassifier(student=LogisticRegression()), "LogisticRegression"),
        (Mine, r"it is a .*\.Mine"),
        (lambda: GridSearchCV(lupi.LIRClassifier(), {}, cv=2), "save its `best_estimator_`"),
    ],
)
def test_a_foreign_part_is_refused_by_name_and_nothing_is_written(make, message, path):
    earlier = path.read_bytes()
    with pytest.raises(ModelFileError, match=message) as refusal:
        lupi.save(make().fit(X, y, hidden=H), path)
    assert "joblib.dump" in str(refusal.value)
    assert path.read_bytes() == earlier


def test_other_mistakes_in_saving(model, path):
    with pytest.raises(NotFittedError):
        lupi.save(lupi.LIRClassifier(), path)
    with pytest.raises(ModelFileError, match="Pipeline"):
        lupi.save(make_pipeline(model), path)
    with pytest.raises(TypeError, match="model first"):
        lupi.save(path, model)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_earlier_file_whole(model, path, error, monkeypatch):
    def fail(file, *_, **__):
        file.write(b"half an array")
        raise error

    earlier = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(error)):
        lupi.save(model, path)
    assert path.read_bytes() == earlier
    assert os.listdir(path.parent) == [path.name]


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for size in range(1, len(whole), 13):
        path.write_bytes(whole[:size])
        with pytest.raises(ModelFileError, match=r"model\.lupi is truncated"):
            lupi.load(path)


def test_a_changed_byte_is_refused_or_harmless(model, path):
    whole, refused = path.read_bytes(), 0
    positions = range(0, len(whole), 7)
    for position in positions:
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :])
        try:
            assert_array_equal(lupi.load(path).predict_proba(X), model.predict_proba(X))
        except ModelFileError:
            refused += 1
    assert refused > len(positions) / 2


def test_foreign_files_are_refused(model, path):
    arrays = BytesIO()
    np.savez(arrays, X=X)
    for content, message in [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a lupi model file"),
        (arrays.getvalue(), "not a lupi model file"),
        (pickle.dumps(model), r"looks like a pickle.*joblib\.load"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match=message):
            lupi.load(path)
    with pytest.raises(FileNotFoundError):
        lupi.load(path.with_name("absent"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format="other"), "not a lupi model file"),
        (lambda m: m.update(format_version=99, lupi_version="7.0"), r"lupi 7\.0 .*Upgrade"),
        (lambda m: m.update(format_version="1"), "damaged"),
        (lambda m: m.pop("model"), "damaged"),
        (lambda m: m["model"]["predictor"].update(n_columns=4), "damaged"),
        (lambda m: m["model"]["predictor"].update(link=1), "'link' of its predictor"),
        (lambda m: m["model"]["predictor"]["link"].update(n_classes=3), "damaged"),
        (lambda m: m["model"].update({"class": "collections.Counter"}), "holds 'collections"),
        (lambda m: m["model"].update({"class": "compare"}), "holds 'compare'"),
        (lambda m: m["model"].update({"class": "Kernel"}), "holds 'Kernel'"),
        (lambda m: m["model"]["attributes"].update(__dict__=None), "unknown field '__dict__'"),
        (lambda m: m["model"]["attributes"]["coef_"].update(type="tensor"), "holds 'tensor'"),
        (lambda m: m["model"]["attributes"]["coef_"].update(number=99), "damaged"),
        (lambda m: m["model"].update(attributes={}), "damaged"),
        (put({"type": "tuple", "items": {"type": "range", "value": [0, 9, 1]}}), "damaged"),
        (put({"type": "numpy.scalar", "dtype": "S1", "value": 9}), "damaged"),
    ],
)
def test_a_manifest_that_we_did_not_write_is_refused(path, change, message):
    edit_manifest(path, change)
    with pytest.raises(ModelFileError, match=message):
        lupi.load(path)


@pytest.mark.parametrize(("descr", "shape"), [("|O", (1,)), ("<f8", (10**12,))])
def test_an_array_of_objects_or_of_a_false_size_is_refused(path, descr, shape):
    content = BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_2_0(content, header)
    replace_entry(path, "arrays/0.npy", content.getvalue() + bytes(8))
    with pytest.raises(ModelFileError, match="damaged"):
        lupi.load(path)


def test_an_array_whose_header_does_not_parse_is_refused(path):
    replace_entry(path, "arrays/0.npy", b"\x93NUMPY\2\0\4\0\0\0{'a(")
    with pytest.raises(ModelFileError, match="damaged"):
        lupi.load(path)


def test_compression_that_the_limit_cannot_bound_is_refused(path):
    replace_entry(path, "note.txt", b"", zipfile.ZIP_BZIP2)
    with pytest.raises(ModelFileError, match="not a lupi model file"):
        lupi.load(path)


def test_an_oversized_file_is_refused_from_its_directory_alone(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("arrays/99.npy", b"")
        archive.getinfo("arrays/99.npy").file_size = 5 * 2**30
    with pytest.raises(ModelFileError, match=r"unpacks to 5,368,.* limit .* 4,294,967,296"):
        lupi.load(path)


def test_whatever_can_be_saved_can_be_loaded(model, path, monkeypatch):
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", size)
    lupi.save(model, path)
    lupi.load(path)
    for limit, value in (("MAX_MANIFEST_BYTES", 100), ("MAX_UNPACKED_BYTES", size - 1)):
        monkeypatch.setattr(model_file, limit, value)
        for action in (lambda: lupi.save(model, path), lambda: lupi.load(path)):
            with pytest.raises(ModelFileError, match=f"limit for a model file is {value:,}"):
                action()
