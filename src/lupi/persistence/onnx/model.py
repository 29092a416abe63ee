"""A whole predictor: inputs, scores, link and outputs."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from lupi.columns.schema import Schema
from lupi.messages import note, quoted
from lupi.persistence.onnx.answers import answers_of, bounds_of
from lupi.persistence.onnx.columns import expanded_inputs, input_names
from lupi.persistence.onnx.graph import Graph, NotExportable, Tensor
from lupi.persistence.onnx.scores import encoded, scores_of
from lupi.predictors.predictor import Predictor
from lupi.registry import REGRESSION

# The prediction of a refused row, by the dtype of the classes. True and false become 1 and 0.
_NO_CLASS: dict[str, Any] = {"O": "", "f": np.nan, "b": -(2**63), "i": -(2**63)}


def as_onnx(predictor: Predictor, name: str, level: float | None, backbone: Any) -> onnx.ModelProto:
    """The graph, or a `ValueError` that says which part of the model `name` cannot be in one."""
    try:
        return _converted(predictor, level, backbone)
    except NotExportable as reason:
        raise ValueError(f"{name} cannot be exported to ONNX: {reason}.") from None


def _converted(predictor: Predictor, level: float | None, backbone: Any) -> onnx.ModelProto:
    if predictor.n_columns is None:
        raise NotExportable("it is not one of lupi's models of a table")
    encoder = predictor.encoder
    schema = Schema(predictor.n_columns, predictor.names, encoder.schema.special if encoder else {})
    inputs = input_names(schema)
    graph = Graph(inputs, backbone)
    X = expanded_inputs(graph, schema)
    n_rows = X.op("Shape", end=1)
    # ONNX Runtime 1.21 crashes on some empty tensors, so an empty batch is given one row.
    spare = graph.node("Slice", np.zeros((1, schema.starts[-1])), [0], [1] - n_rows)
    X = graph.node("Concat", X, spare, axis=0)
    scores = scores_of(predictor.scores, encoded(encoder, X) if encoder else X)
    # `predict` refuses an infinity, and NaN unless there is an encoder to fill it in.
    known = X.op("IsNaN").where(0.0, X) if encoder else X
    checked = graph.beside([known, scores])
    refused = (checked - checked).sum().op("IsNaN")

    def output(name: str, values: Tensor, dtype: Any, *shape: int) -> None:
        graph.output(_unlike(name, inputs), values.op("Slice", [0], n_rows), dtype, ["N", *shape])

    answers = answers_of(predictor.link, refused.where(0.0, scores))
    if predictor.link.task == REGRESSION:
        output("prediction", refused.take(0).where(np.nan, answers.predicted), float)
        if level is None:
            return graph.model({})
        bounds = bounds_of(predictor.conformal(level), answers.predicted, level)
        for side, name in enumerate(("lower", "upper")):
            output(name, refused.where(np.nan, bounds).take(side), float)
        return graph.model({"level": str(level)})
    classes = _as_tensor_type(predictor.classes)
    labels = np.append(classes, _NO_CLASS[classes.dtype.kind])
    positions = refused.take(0).where(len(classes), answers.predicted)
    output("prediction", graph.node("Gather", labels, positions), labels.dtype)
    if answers.probabilities is not None:
        output("probabilities", refused.where(np.nan, answers.probabilities), float, len(classes))
    listed = graph.node("Identity", classes)
    graph.output(_unlike("classes", inputs), listed, classes.dtype, [len(classes)])
    return graph.model({"classes": json.dumps(classes.tolist())})


def _as_tensor_type(classes: Any) -> np.ndarray:
    labels = np.array(classes.tolist())
    if labels.dtype.kind in "bif":
        return labels.astype({"b": np.bool_, "i": np.int64, "f": np.float64}[labels.dtype.kind])
    return np.array([str(label) for label in classes], dtype=object)


def _unlike(output: str, inputs: Sequence[str]) -> str:
    """No two values in a graph share a name, and the user's column keeps its own."""
    name = output
    while name in inputs:
        name += "_"
    if name != output:
        note(f"A column is named {quoted(output)}, so the output of that name is {quoted(name)}.")
    return name
