"""A graph's inputs, and what `Schema.expand` makes of them."""

import numpy as np

from lupi.columns.quantity import Quantity
from lupi.columns.schema import Schema
from lupi.messages import quoted
from lupi.persistence.onnx.graph import Graph, NotExportable, Tensor


def input_names(schema: Schema) -> list[str]:
    """Numbers without names come as one matrix."""
    if schema.names is not None:
        return list(schema.names)
    return ["X"] if _only_numbers(schema) else [f"x{j}" for j in range(schema.n_columns)]


def expanded_inputs(graph: Graph, schema: Schema) -> Tensor:
    names, parts = input_names(schema), []
    if len(names) < schema.n_columns:
        return expanded(graph.input("X", float, schema.n_columns, Quantity.about), schema)
    for name, column in zip(names, schema.columns, strict=True):
        if not name or names.count(name) > 1:
            raise NotExportable(f"an input needs a name of its own, which {quoted(name)} is not")
        if (features := column.export(graph, name)) is None:
            raise NotExportable(f"its column {quoted(name)} holds {column.kind}")
        parts += [features] * bool(column.width)
    return graph.beside(parts)


def expanded(X: Tensor, schema: Schema) -> Tensor:
    """For a matrix of numbers."""
    if not _only_numbers(schema):
        raise NotExportable("it encodes categories after another step")
    parts, done = [], 0
    for j, column in sorted(schema.special.items()):
        parts += [X.take(np.arange(done, j))] if j > done else []
        parts += [column.export_numbers(X.take([j]))] if column.width else []
        done = j + 1
    if 0 < done < schema.n_columns:
        parts.append(X.take(np.arange(done, schema.n_columns)))
    return X.graph.beside(parts or [X])


def _only_numbers(schema: Schema) -> bool:
    return all(column.kind in ("number", "empty") for column in schema.special.values())
