"""Exporting a model to ONNX."""

from typing import TYPE_CHECKING, Any

from lupi import registry
from lupi.extras import require
from lupi.messages import counted, note
from lupi.persistence.contents import training_rows
from lupi.workflow.fitted import fitted_predictor

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any, *, level: float | None = None, backbone: Any = None) -> "onnx.ModelProto":
    """The model as an ONNX graph, from raw columns to predictions. It needs the `onnx` extra.

    A model that was fitted on a frame has an input of shape [N, 1] for each visible column, under
    its name: double for numbers (NaN is missing), string for categories ("" is missing), and
    double days for durations and for dates (since 1970). One fitted on an array has the input `X`.
    An image is float RGB of shape [N, size, size, 3], from 0 to 255.

    Parameters
    ----------
    model : fitted lupi estimator or TableModel
    level : float, optional
        For a model with prediction intervals, that of the outputs `lower` and `upper`: by default
        0.9.
    backbone : str, optional
        For a model of images, a folder with a copy of its backbone, if that has moved.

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

    method = registry.method_name(getattr(model, "estimator_", model))
    predictor = fitted_predictor(model)
    graph = as_onnx(predictor, f"This {method} model", predictor.level(level), backbone)
    if count := training_rows(predictor):
        note(f"The graph holds {counted(count, 'training row')}, which anyone with it can read.")
    return graph
