"""A kind of column is one class, which every entry point then knows."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lupi
from lupi.columns import column
from lupi.columns.category import factorize

pytestmark = pytest.mark.filterwarnings("ignore::lupi.Note")


@pytest.fixture
def with_pressures(monkeypatch):
    monkeypatch.setattr(column, "_KINDS", dict(column.kinds()))

    @dataclass(frozen=True)
    class Pressure(column.Column):
        """A blood pressure, such as 120/80."""

        kind, rank, width = "pressure", 1, 2

        @classmethod
        def recognize(cls, cells):
            return cls() if cells.mostly(re.compile(r"\d+/\d+").fullmatch) else None

        def read(self, cells):
            words, places = cells.words
            return np.array([*words, None], dtype=object)[places]

        def expand(self, cells, out):
            places, words = factorize(cells)
            out[:] = np.array([*(w.split("/") for w in words), ["nan"] * 2], dtype=float)[places]


def test_a_new_kind_needs_nothing_but_its_class(with_pressures, tmp_path):
    high, low, noise = np.random.default_rng(0).integers(60, 180, (3, 80))
    numbers = pd.DataFrame({"high": high, "low": low, "y": high + noise > low + 120})
    table = pd.DataFrame({"bp": [f"{a}/{b}" for a, b in zip(high, low, strict=True)]})
    table["y"] = numbers["y"]
    lupi.save(lupi.TableModel("plain").fit(table, target="y"), tmp_path / "m.lupi")
    model = lupi.load(tmp_path / "m.lupi")
    expected = lupi.TableModel("plain").fit(numbers, target="y").predict_proba(numbers)
    assert_allclose(model.predict_proba(table), expected, atol=1e-6)
    assert lupi.explain(model, table).contributions.columns.tolist() == ["bp"]
    assert lupi.evaluate(model, table.head(60)).drift == []
    assert "bp  pressure" in lupi.describe(tmp_path / "m.lupi").to_text()
    with pytest.raises(ValueError, match="its column 'bp' holds pressure"):
        lupi.to_onnx(model)
