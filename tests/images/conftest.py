"""With timm, the backbone is a tiny random ViT. Without it, a projection stands in for that."""

import json
from collections import OrderedDict
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lupi.images import network
from tests.cli.conftest import run  # noqa: F401

HAS_TIMM = find_spec("timm") is not None
SIZE, WIDTH = 16, 12
needs_timm = pytest.mark.skipif(not HAS_TIMM, reason="needs timm, from the extra 'images'")


class Projection:
    width = WIDTH

    def __init__(self, config, weights, size, mean, std):
        self._matrix = np.random.default_rng(list(weights.read_bytes())).normal(size=(3, WIDTH))

    def __call__(self, pixels):
        return np.tanh(pixels.mean(axis=(1, 2)) / 255 @ self._matrix).astype(np.float32)


def write_backbone(folder, seed=0, architecture="vit_tiny_patch16_224"):
    is_vit = architecture.startswith("vit")
    arguments = {"patch_size": 8, "embed_dim": WIDTH, "depth": 1, "global_pool": "avg"}
    arguments = arguments if is_vit else {"channels": [4, 4, 8, 8]}
    settings = {"input_size": [3, SIZE, SIZE], "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}
    config = {"architecture": architecture, "num_classes": 0, "model_args": arguments}
    config["pretrained_cfg"] = settings | {"fixed_input_size": is_vit}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_bytes(bytes([seed]))
    if HAS_TIMM:
        import timm
        import torch
        from safetensors.torch import save_file

        torch.manual_seed(seed)
        sized = {"img_size": SIZE} if is_vit else {}
        model = timm.create_model(architecture, num_classes=0, **sized, **arguments)
        save_file(model.state_dict(), folder / "model.safetensors")
    return str(folder)


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(autouse=True)
def embedded(monkeypatch):
    """How many pictures each call of the network was given, in a process that knows none."""
    if not HAS_TIMM:
        monkeypatch.setattr(network, "ImageNetwork", Projection)
    monkeypatch.setattr("lupi.images.cache._memory", OrderedDict())
    counts, embed = [], network.ImageNetwork.__call__

    def counting(self, pixels):
        counts.append(len(pixels))
        return embed(self, pixels)

    monkeypatch.setattr(network.ImageNetwork, "__call__", counting)
    return counts


@pytest.fixture
def fruit(tmp_path):
    """The path of a table of 60 pictures, which are redder the riper the fruit is."""
    rng, folder = np.random.default_rng(0), tmp_path / "fruit"
    (folder / "photos").mkdir(parents=True)
    redness = rng.uniform(size=60)
    names = [f"photos/ZZ{row}.{'PNG' if row % 2 else 'png'}" for row in range(60)]
    for name, red in zip(names, redness, strict=True):
        pixels = rng.normal([40 + 170 * red, 210 - 170 * red, 60], 10, (20, 24, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name)
    table = {
        "photo": names,
        "weight": rng.normal(150, 20, 60).round(1),
        "sugar": (10 * redness + rng.normal(size=60)).round(2),
        "ripe": np.where(redness > 0.5, "yes", "no"),
    }
    pd.DataFrame(table).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"
