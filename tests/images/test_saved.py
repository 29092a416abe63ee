import json

import numpy as np
import pytest

import lupi
from tests.images.saved import BACKBONE, SAVED, rows


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.lupi")), ids=lambda path: path.stem)
def test_a_saved_model_keeps_its_backbone_and_its_predictions(path):
    model, expected = lupi.load(path), json.loads(path.with_suffix(".json").read_text())
    assert model.predictor_.encoder.schema.column(0).backbone == BACKBONE
    np.testing.assert_allclose(model.predict_proba(rows()[0][:6]), expected, rtol=1e-9)
