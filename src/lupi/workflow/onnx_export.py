"""Exporting a model to ONNX."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lupi import registry
from lupi.cells.options import ReadOptions
from lupi.cells.spelling import MISSING_IN_TEXT
from lupi.extras import require
from lupi.tables.new_rows import read_new_rows
from lupi.workflow.fitted import fitted_predictor
from lupi.workflow.table_model import TableModel

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any, *, level: float | None = None) -> "onnx.ModelProto":
    """The model as an ONNX graph, from raw columns to predictions. It needs the `onnx` extra.

    A model that was fitted on a frame has an input of shape [N, 1] for each visible column, under
    its name: double for numbers (NaN is missing), string for categories ("" is missing), and
    double days since 1970 for dates. One that was fitted on an array has the one input `X`.

    Parameters
    ----------
    model : fitted lupi estimator or TableModel
    level : float, optional
        For a model with prediction intervals, that of the outputs `lower` and `upper`: by default
        0.9.

    Returns
    -------
    onnx.ModelProto
        Its outputs are `prediction` and, if the model has them, `probabilities` and `classes`. A
        row that `predict` refuses gets NaN and no class. `SerializeToString()` gives its bytes.

    Raises
    ------
    ValueError
        If a part cannot be exported faithfully: free text, a sum over hidden variables, or an
        estimator or a kernel from outside lupi. The message names it.
    """
    require("onnx", extra="onnx", purpose="Export")
    from lupi.persistence.onnx import as_onnx

    predictor = fitted_predictor(model)
    level = predictor.level(level)
    if not isinstance(model, TableModel):
        return as_onnx(predictor, type(model).__name__, {}, level=level)
    numbers = []
    for word in model.missing_:
        with suppress(ValueError):
            numbers.append(float(word.replace(",", ".")))
    spellings = {n: _spellings(model, n) for n, c in model.columns_.items() if "categories" in c}
    name = f"This {registry.method_name(model.estimator_)} model"
    return as_onnx(predictor, name, spellings, numbers, level)


def _spellings(model: TableModel, name: str) -> dict[str, str | None]:
    """How the model reads the usual spellings of a column's categories, and of a missing cell."""
    words = [*model.columns_[name]["categories"], *MISSING_IN_TEXT, *model.missing_]
    spelt = sorted({f(word) for word in words for f in (str, str.lower, str.upper, str.title)})
    trained = replace(model._trained_columns(), visible={name: model.columns_[name]})
    with warnings.catch_warnings(action="ignore"):
        batches = read_new_rows({name: spelt}, trained, ReadOptions())
        return dict(zip(spelt, (cell for b in batches for cell in b.values[name]), strict=True))
