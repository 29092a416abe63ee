"""What needs timm itself."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import lupi
from lupi.images.backbone import DEFAULT, Backbone
from lupi.messages import InputError
from tests.images.conftest import SIZE, needs_timm, write_backbone

pytestmark = needs_timm


def by_timm(name, pixels, backbone, **settings):
    import timm
    import torch
    from torchvision.transforms.functional import normalize

    model = timm.create_model(name, pretrained=True, **settings).eval()
    x = normalize(torch.tensor(pixels).permute(0, 3, 1, 2) / 255, backbone.mean, backbone.std)
    with torch.no_grad():
        return model(x)


def noise(size):
    return np.random.default_rng(0).uniform(0, 255, (3, size, size, 3)).astype(np.float32)


def test_the_embedding_is_that_of_timm(backbone):
    found = Backbone.named(backbone)
    assert (found.size, found.mean) == (SIZE, (0.4, 0.5, 0.6))
    expected = by_timm(f"local-dir:{backbone}", noise(SIZE), found)
    np.testing.assert_allclose(found.open()(noise(SIZE)), expected, atol=1e-5)


def test_a_resnet_gives_its_last_two_stages(tmp_path):
    found = Backbone.named(write_backbone(tmp_path, architecture="resnet10t"))
    stages = by_timm(f"local-dir:{tmp_path}", noise(SIZE), found, features_only=True)
    expected = np.hstack([stage.mean((2, 3)) for stage in stages[-2:]])
    np.testing.assert_allclose(found.open()(noise(SIZE)), expected, atol=1e-5)


@pytest.mark.slow
def test_the_default_backbone_from_the_hub():
    found = Backbone.named(None)
    assert (found.size, found.width, len(found.revision)) == (168, 384, 40)
    expected = by_timm(f"hf-hub:{DEFAULT}", noise(168), found, img_size=168)
    np.testing.assert_allclose(found.open()(noise(168)), expected, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"architecture": "no_such_net"},
        {"architecture": "resnet18", "model_args": {}},
        {"model_args": {"checkpoint_path": "other.pth"}},
    ],
)
def test_settings_that_do_not_fit_the_weights_are_refused(tmp_path, change):
    write_backbone(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match="timm cannot use the backbone"):
        Backbone.named(tmp_path)


@pytest.mark.parametrize("architecture", ["vit_tiny_patch16_224", "resnet10t"])
def test_one_graph_goes_from_pixels_to_prediction(run, fruit, tmp_path, architecture):
    runtime = pytest.importorskip("onnxruntime")
    table = pd.read_csv(fruit)
    table["side"] = table.photo.shift(3)
    table.to_csv(fruit, index=False)
    folder = write_backbone(tmp_path / "net", architecture=architecture)
    model = lupi.TableModel().fit(fruit, target="ripe", hidden="sugar", backbone=folder)
    lupi.save(model, "m.lupi")
    expected = model.predict_proba(fruit)
    (tmp_path / "net").rename("moved")
    exported = run("export", "m.lupi", "-o", "m.onnx", "--backbone", "moved")
    assert (exported.code, exported.out, len(exported.err.splitlines())) == (0, "", 1), exported
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()

    def pixels(name):
        if pd.isna(name):
            return np.full((SIZE, SIZE, 3), np.nan)
        with Image.open(fruit.parent / name) as image:
            return np.asarray(image.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC))

    inputs = {n: np.array([*map(pixels, table[n])], np.float32) for n in ("photo", "side")}
    inputs["weight"] = table[["weight"]].to_numpy()
    session = runtime.InferenceSession("m.onnx")
    for rows in slice(None), slice(1), slice(0):
        (found,) = session.run(["probabilities"], {n: cells[rows] for n, cells in inputs.items()})
        np.testing.assert_allclose(found, expected[rows], atol=1e-4)
