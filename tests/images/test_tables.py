"""Images through the public functions and the commands."""

import pickle
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

import lupi
from lupi.columns.reading import schema_of
from lupi.core.duplicates import find_duplicates, with_duplicates_grouped
from lupi.core.encoding import fit_encoder
from lupi.images import backbone as backbones
from lupi.images import cache, network
from lupi.messages import InputError, Note
from lupi.tables.roles import Roles
from lupi.tables.training import read_training_table
from tests.images.conftest import WIDTH, write_backbone

ROLES = {"target": "ripe", "hidden": "sugar"}
REAL_NETWORK = network.ImageNetwork


def edited(path, change):
    table = pd.read_csv(path, dtype=object)
    change(table)
    table.to_csv(path, index=False)
    return path


def set_cells(path, rows, cells):
    def change(table):
        table.loc[rows, "photo"] = cells

    return edited(path, change)


@pytest.fixture
def fit(fruit, backbone):
    def fit(method="lir", table=fruit, params=None, **keywords):
        return lupi.TableModel(method, params=params).fit(
            table, **ROLES | {"backbone": backbone} | keywords
        )

    return fit


@pytest.fixture
def read(fruit, backbone):
    def read(**keywords):
        roles, options = Roles.among(**ROLES | {"backbone": backbone} | keywords)
        return read_training_table(fruit, roles, options).data

    return read


@pytest.fixture
def no_extra(monkeypatch):
    def remove():
        monkeypatch.setattr(network, "ImageNetwork", REAL_NETWORK)
        monkeypatch.setitem(sys.modules, "timm", None)
        backbones._network.cache_clear()
        backbones._download.cache_clear()
        cache._memory.clear()

    return remove


@pytest.mark.filterwarnings("ignore::lupi.Note")
def test_the_training_table_is_known_by_its_pictures(fit, fruit, tmp_path):
    model = fit("plain", params={"alpha": 1.0}, ignore="weight")
    moved = shutil.move(fruit.parent, tmp_path / "moved") / fruit.name
    card = lupi.model_card(model, moved)
    assert card.evaluation.scores["roc_auc"]["value"] > 0.9
    assert card.equation is None
    assert "embedded by the network" in (page := card.to_html())
    assert "ZZ" not in page
    assert str(tmp_path.parent) not in repr(model.recipe_)
    shutil.copy(moved.parent / "photos/ZZ0.png", moved.parent / "photos/ZZ2.png")
    assert lupi.evaluate(model, moved).cross_validation is None


def test_the_three_commands_and_a_moved_folder(run, fruit, backbone, tmp_path):
    flags = "--target", "ripe", "--hidden", "sugar", "--backbone", backbone
    compared = run(
        "compare",
        fruit,
        *flags,
        "--methods",
        "lir",
        "--jobs",
        1,
        "--folds",
        3,
        "--report",
        "r.html",
    )
    assert compared.code == 0, compared
    assert "image: 1" in compared.err
    assert run("fit", fruit, *flags, "-o", "m.lupi").code == 0
    assert backbone in run("inspect", "m.lupi").out
    before = run("predict", "m.lupi", fruit).out
    predicted = [line.split(",")[0] for line in before.splitlines()[1:]]
    assert np.mean(predicted == pd.read_csv(fruit).ripe) > 0.9
    moved = fruit.parent.rename(tmp_path / "moved")
    assert run("predict", "m.lupi", moved / "table.csv").out == before
    shutil.copy(moved / "table.csv", "alone.csv")
    assert "--image-root" in run("predict", "m.lupi", "alone.csv").error
    assert run("predict", "m.lupi", "alone.csv", "--image-root", moved).out == before
    for command in "evaluate", "explain":
        result = run(command, "m.lupi", moved / "table.csv", "--report", f"{command}.html")
        assert result.code == 0, result
    for page in "r.html", "evaluate.html", "explain.html":
        text = (tmp_path / page).read_text(encoding="utf-8")
        assert "photos/" not in text
        assert "ZZ1" not in text


@pytest.mark.parametrize("method", ["auto", "rpr", "svm-plus", "distillation", "two-stage"])
def test_methods_learn_from_the_picture_and_keep_nothing_of_it(fit, read, fruit, tmp_path, method):
    model = fit(method, params={"C": 1.0} if method == "svm-plus" else None)
    assert model.score(fruit) > 0.85
    lupi.save(model, path := tmp_path / "m.lupi")
    np.testing.assert_array_equal(lupi.load(path).predict_proba(fruit), model.predict_proba(fruit))
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"photos" not in content
    for picture in read().X.photo:
        assert picture.embedding.tobytes() not in content
        assert picture.embedding.astype(float).tobytes() not in content


def test_each_file_is_embedded_once_in_a_process(fit, fruit, backbone, embedded):
    reading = ROLES | {"backbone": backbone}
    # The workers know no embedding, and without timm they have no network either.
    results = [lupi.compare(fruit, **reading, methods="lir", cv=3, n_jobs=n) for n in (2, 1)]
    pd.testing.assert_frame_equal(results[0].scores, results[1].scores)
    model = fit()
    lupi.evaluate(model, fruit)
    explained = lupi.explain(model, fruit)
    assert explained.importance.index.tolist() == ["photo", "weight"]
    total = explained.baseline + explained.contributions.sum(axis=1)
    np.testing.assert_allclose(total, model.predict_proba(fruit)[:, 1])
    assert (sum(embedded), max(embedded)) == (60, 16)


def test_only_the_rows_in_use_are_embedded(fit, embedded):
    with pytest.warns(Note, match="Using 30"):
        fit(max_rows=30)
    assert sum(embedded) == 30


def test_only_a_named_folder_keeps_embeddings(read, fruit, embedded, tmp_path):
    def new_run(**keywords):
        cache._memory.clear()
        embedded.clear()
        return np.stack([p.embedding for p in read(**keywords).X.photo]), sum(embedded)

    folder = tmp_path / "kept" / "here"
    first, count = new_run(image_cache=folder)
    again, none = new_run(image_cache=folder)
    np.testing.assert_array_equal(first, again)
    assert (count, none, new_run()[1]) == (60, 0, 60)
    assert b"ZZ1.PNG" not in (folder / cache.FILE_NAME).read_bytes()
    Image.new("RGB", (9, 9)).save(fruit.parent / "photos/ZZ0.png")
    assert new_run(image_cache=folder)[1] == 1
    assert new_run(image_cache=folder, backbone=write_backbone(tmp_path / "other", 1))[1] == 60
    (folder / cache.FILE_NAME).write_text("no database " * 20)
    for unusable in folder, fruit:
        with pytest.raises(InputError, match=r"cannot be used.*image_cache="):
            read(image_cache=unusable)


def test_the_estimators_take_a_frame_of_paths(fit, fruit, backbone, monkeypatch, embedded):
    monkeypatch.chdir(fruit.parent)
    table = pd.read_csv(fruit)
    X, y, hidden = table[["photo", "weight"]], table.ripe, table[["sugar"]]
    model = lupi.AutoClassifier(backbone=backbone).fit(X, y, hidden=hidden)
    expected = fit("auto").predict_proba(table)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    one = {"photo": fruit.parent / table.photo[3], "weight": table.weight[3]}
    np.testing.assert_allclose(model.predict_proba(one), expected[3:4], atol=1e-9)
    assert lupi.explain(model, X).importance.index[0] == "photo"
    assert (
        lupi.AutoRegressor(use_hidden=False, backbone=backbone)
        .fit(X, table.sugar)
        .score(X, table.sugar)
        > 0.7
    )
    result = lupi.compare(X, y, hidden=hidden, methods="rpr", cv=3, backbone=backbone)
    assert result.table.score.min() > 0.9
    chosen = lupi.select(X, hidden=hidden, count=5, backbone=backbone)
    rows = lupi.select(table.assign(ripe=None), **ROLES, count=5, backbone=backbone)
    assert rows["photo"].to_pylist() == table.photo[chosen].tolist()
    assert sum(embedded) == 60


def test_a_hidden_image_needs_no_extra_to_predict(fit, fruit, backbone, tmp_path, no_extra):
    table = pd.read_csv(fruit)
    models = [fit(method, hidden="photo") for method in ("auto", "lir", "distillation")]
    paths = table.photo.map(fruit.parent.joinpath)
    lupi.save(fit(), visible := tmp_path / "visible.lupi")
    no_extra()
    for model in models:
        lupi.save(model, path := tmp_path / "m.lupi")
        assert lupi.load(path).score(table.drop(columns="photo")) > 0.8
        with zipfile.ZipFile(path) as archive:
            assert not any(b'"digest"' in archive.read(name) for name in archive.namelist())
    assert lupi.describe(visible).to_dict()["columns"]["photo"]["backbone"]["width"] == WIDTH
    with pytest.raises(ValueError, match="extra 'images'"):
        lupi.load(visible).predict(table.assign(photo=paths))
    for name in backbone, None:
        with pytest.raises(InputError, match=r"extra 'images'.*pip install.*ignore='photo'"):
            fit(backbone=name)


def test_a_timm_that_does_not_load_gets_one_message(fit, no_extra, tmp_path, monkeypatch):
    no_extra()
    (tmp_path / "timm.py").write_text("raise RuntimeError('no operator nms')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "timm")
    with pytest.raises(InputError, match=r"does not load \(no operator nms\). Install"):
        fit()


def test_hidden_images_in_a_second_file_start_from_its_folder(fit, fruit, tmp_path):
    table = pd.read_csv(fruit).assign(id=range(60))
    table[["id", "photo"]][::2].to_csv(fruit, index=False)
    model = fit(table=table.drop(columns="photo"), hidden=(), hidden_file=fruit, key="id")
    assert (model.hidden_columns_, model.n_hidden_rows_) == ({"photo": {"kind": "image"}}, 30)
    table[["photo"]].assign(id=table.id // 2, day=table.id).to_csv(fruit, index=False)
    visits = {"table": table.drop(columns="photo"), "hidden": (), "hidden_file": fruit, "key": "id"}
    with pytest.raises(InputError, match="more than one image for a key"):
        fit(**visits)
    assert fit(**visits, time="day").hidden_columns_["photo_last"] == {"kind": "image"}


def test_an_embedding_is_standardized_and_then_scaled_as_a_block(read):
    data = read()
    variances = fit_encoder(data.X, schema=data.schema)[1].var(axis=0)
    assert (variances[:WIDTH].sum(), variances[WIDTH]) == pytest.approx((3, 1))
    assert np.median(variances[:WIDTH]) == pytest.approx(variances[:WIDTH].max())


def test_an_empty_cell_is_a_missing_image(fit, read, fruit):
    set_cells(fruit, [0, 1, 2], [None, "NA", " "])
    assert read().X.photo.isna().tolist() == [True] * 3 + [False] * 57
    model = fit("auto")
    rows = [{"photo": cell, "weight": 150.0} for cell in (None, "", np.nan)]
    with pytest.warns(Note, match="no values in 'photo'"):
        assert np.ptp(model.predict_proba(rows), axis=0).max() < 1e-12


def test_values_that_were_read_are_known_again_in_a_worker(read):
    data = read()
    X = pickle.loads(pickle.dumps(data.X.reindex([-1, 0, 1])))
    assert schema_of(X) == data.schema


def test_the_only_picture_is_not_kept_as_a_mean(read, fruit):
    set_cells(fruit, slice(1, None), None)
    data = read()
    assert fit_encoder(data.X, schema=data.schema)[0].mean[:-1].tolist() == [0]


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        ("photos/none.png", "is not there"),
        ("table.csv", "is no JPEG"),
        ("cut.png", "is damaged"),
        ("https://example.invalid/a.png", "is an address"),
    ],
)
def test_one_bad_file_stops_the_run_with_its_row_and_name(fit, fruit, cell, fault):
    model = fit()
    (fruit.parent / "cut.png").write_bytes((fruit.parent / "photos/ZZ0.png").read_bytes()[:200])
    set_cells(fruit, [40], cell)
    for call in fit, lambda: model.predict(fruit):
        with pytest.raises(InputError, match=f"column 'photo', row 42: '{cell}' {fault}"):
            call()


def test_a_column_without_its_files_is_left_out_unless_it_is_named(fit, fruit, embedded):
    shutil.rmtree(fruit.parent / "photos")
    with pytest.warns(Note) as notes:
        assert list(fit().left_out_) == ["photo"]
    (said,) = [each.message for each in notes if "image_root=" in str(each.message)]
    assert "ZZ" not in said.worded(str, quotes=False)
    with pytest.raises(InputError, match=r"none of its files.*image_root="):
        fit(image="photo")
    with pytest.raises(InputError, match="image_root= takes a folder"):
        fit(image_root=fruit)
    with pytest.raises(InputError, match="both in image= and in ignore="):
        fit(image="photo", ignore="photo")
    assert not embedded


def test_named_columns_need_no_endings_and_may_be_several(fit, fruit):
    def add_copies(table):
        table["side"] = [str(7000 + row) for row in range(60)]
        for name, copy in zip(table.photo[::-1], table.side, strict=True):
            shutil.copy(fruit.parent / name, fruit.parent / copy)

    model = fit(table=edited(fruit, add_copies), image="side")
    assert [facts["kind"] for facts in model.columns_.values()] == ["image", "number", "image"]
    assert lupi.explain(model, fruit).importance.index[0] == "photo"


def test_the_same_picture_under_any_name_is_a_duplicate(read, fruit):
    assert find_duplicates(read()) is None
    with Image.open(fruit.parent / "photos/ZZ0.png") as image:
        image.save(fruit.parent / "copy.tif")
    set_cells(fruit, [5, 7, 8, 9], ["copy.tif", "photos/ZZ6.png", None, None])
    set_cells(fruit, slice(40, None), "photos/ZZ2.png")  # A placeholder.
    for data in read(), read(group="weight"):
        groups = with_duplicates_grouped(data)[0].groups
        assert (groups[0], groups[6]) == (groups[5], groups[7])
        assert groups[8] != groups[9]
        assert len(set(groups[40:])) > 15


def test_copies_make_no_score_of_labels_that_are_noise(fruit, backbone):
    table = pd.read_csv(fruit).assign(ripe=np.random.default_rng(1).integers(2, size=60))
    table = pd.concat([table] * 3).assign(weight=np.random.default_rng(2).normal(size=180))
    reading = {"backbone": backbone, "image_root": fruit.parent}
    methods = {"lir": "lir", "nearest": KNeighborsClassifier(1)}
    result = lupi.compare(table, **ROLES, **reading, methods=methods, cv=3, ignore="weight")
    assert result.scores["nearest"].mean() < 0.7


def test_other_weights_are_refused_and_a_moved_backbone_can_be_named(fit, fruit, tmp_path):
    model = fit(backbone=write_backbone(tmp_path / "first"))
    expected = model.predict_proba(fruit)
    cache._memory.clear()
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"first is not there. backbone="):
        model.predict(fruit)
    write_backbone(tmp_path / "first", seed=1)
    with pytest.raises(InputError, match="other weights"):
        model.predict(fruit)
    np.testing.assert_array_equal(model.predict_proba(fruit, backbone=moved), expected)
    with pytest.raises(InputError, match="other weights"):
        model.predict(fruit, backbone=tmp_path / "first")


def test_the_hub_is_asked_for_the_revision_of_training(fit, fruit, tmp_path, monkeypatch):
    folder, asked = tmp_path / "abc123", []
    write_backbone(folder)

    class Hub:
        def hf_hub_download(self, name, file, revision):
            if name != "some/one":
                raise ConnectionError
            asked.append((file, revision))
            return str(folder / file)

    monkeypatch.setattr(network, "hub", Hub)
    backbones._download.cache_clear()
    model = fit(backbone="some/one")
    facts = model.columns_["photo"]["backbone"]
    assert (facts["name"], facts["revision"]) == ("some/one", "abc123")
    assert {file for file, _ in asked} == {"config.json", "model.safetensors"}
    assert {revision for _, revision in asked[1:]} == {"abc123"}
    with pytest.raises(InputError, match=r"Check the name and the connection.*backbone="):
        fit(backbone="some/other")


def test_a_folder_that_is_no_backbone_of_timm_is_refused(fit, tmp_path):
    with pytest.raises(InputError, match=r"has no config\.json"):
        fit(backbone=tmp_path)
    write_backbone(tmp_path)
    (tmp_path / "config.json").write_text('{"architectures": ["Dinov2Model"]}')
    with pytest.raises(InputError, match="not one of timm's"):
        fit(backbone=tmp_path)


def test_boosting_keeps_no_cluster_of_one_picture(fit, read, fruit):
    Image.new("RGB", (9, 9), "blue").save(fruit.parent / "photos/ZZ0.png")
    params = {"alpha": 1.0, "hidden_alpha": 1.0}
    model = fit("incomplete-boosting", params=params, hidden="photo", ignore="sugar")
    (column,) = model.predictor_.scores.layout.columns
    assert abs(column.centres - read().X.photo[0].embedding).max(axis=1).min() > 1e-3
    print(
        model.estimator_,
        model.best_params_,
        len(column.centres),
        model.predict_proba(fruit, use_hidden=True)[:6],
        column.encode(read().X.photo),
    )
    assert np.mean(model.predict(fruit, use_hidden=True) == pd.read_csv(fruit).ripe) > 0.75
