"""A saved model of images. Its rows are embedded already, so it needs no files and no network."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import lupi
from lupi.images.backbone import Backbone
from lupi.images.pictures import ImageFile, Origin, Picture
from lupi.persistence.schema import FORMAT_VERSION

SAVED = Path(__file__).with_name("saved_models")
CURRENT = SAVED / f"format-{FORMAT_VERSION}.lupi"
BACKBONE = Backbone("some/one", "abc123", "0" * 64, 16, (0.4, 0.5, 0.6), (0.2, 0.3, 0.25), 4)


def rows():
    embeddings = np.random.RandomState(0).normal(size=(30, 4)).astype(np.float32)
    file = ImageFile(Path("a.png"), "a.png", 1, Origin("X", "photo"))
    pictures = [Picture(each.tobytes(), each, BACKBONE, file) for each in embeddings]
    return pd.DataFrame({"photo": pd.Series(pictures)}), embeddings[:, :2].sum(axis=1) > 0


def write():
    X, y = rows()
    SAVED.mkdir(exist_ok=True)
    lupi.save(model := lupi.AutoClassifier(use_hidden=False).fit(X, y), CURRENT)
    CURRENT.with_suffix(".json").write_text(json.dumps(model.predict_proba(X[:6]).tolist()) + "\n")
