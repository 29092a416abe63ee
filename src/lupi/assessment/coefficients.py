"""A linear model's coefficients in the units of the table's own columns."""

from typing import Any

import numpy as np
from scipy import sparse

from lupi.columns.category import Category
from lupi.columns.quantity import Quantity
from lupi.columns.schema import Schema
from lupi.predictors import links, terms
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, dense

# Hundreds of pairs of classes, or of thousands of words, are nothing to read.
_MOST_VALUES = 100_000


def linear_coefficients(predictor: Predictor) -> dict[str, Any] | None:
    """The "scale", "outputs", "intercept" and "terms" of a model that is linear, and else None.

    A term is a "column", a "level" or a "unit", and its "values": one for each output.
    """
    encoder, n_columns = predictor.encoder, predictor.n_columns
    if n_columns is None or (
        encoder and (encoder.tails is not None or encoder.flagged is not None)
    ):
        return None
    schema = encoder.schema if encoder else Schema(n_columns, predictor.names)
    affine = _affine(predictor.scores, int(schema.starts[-1]))
    if affine is None or affine.size > _MOST_VALUES:
        return None
    if encoder:
        slopes = (
            affine[:-1]
            * ((1.0 if encoder.weights is None else encoder.weights) / encoder.scale)[:, None]
        )
        affine = np.vstack([slopes, affine[-1] - encoder.centred * encoder.mean @ slopes])
    scale, outputs, affine = _on_its_scale(predictor.link, predictor.classes, affine)
    found = []
    for j, column in enumerate(schema.columns):
        name, rows = schema.names[j] if schema.names else f"x{j}", affine[schema.starts[j] :]
        levels = [None] if isinstance(column, Quantity) else []
        found += [
            {"column": name, "level": level, "unit": column.unit, "values": row.tolist()}
            for level, row in zip(
                column.levels if isinstance(column, Category) else levels, rows, strict=False
            )
        ]
    return {"scale": scale, "outputs": outputs, "intercept": affine[-1].tolist(), "terms": found}


def _affine(term: Any, width: int) -> Floats | None:
    """The matrix A for which `term(X)` is [X, 1] @ A, if there is one."""
    if isinstance(term, terms.Linear):
        return np.vstack([term.coef.T, term.intercept])
    if not _is_affine(term):
        return None
    values = dense(term(sparse.eye_array(width + 1, width, format="csr")))
    return np.vstack([values[:-1] - values[-1], values[-1]])


def _is_affine(term: Any) -> bool:
    if isinstance(term, terms.Sum | terms.Chain):
        parts = term.terms if isinstance(term, terms.Sum) else term.steps
        return bool(parts) and all(map(_is_affine, parts))
    if isinstance(term, terms.Beside):
        return _is_affine(term.term)
    return isinstance(term, terms.Linear | terms.Constant)


def _on_its_scale(link: links.Link, classes: Any, affine: Floats) -> tuple[str, list[str], Floats]:
    if isinstance(link, Cutoff):
        return _on_its_scale(link.link, classes, affine)
    if isinstance(link, links.SomeClasses):
        return _on_its_scale(link.link, classes[link.positions], affine)
    if classes is None:
        return "number", ["prediction"], affine
    if isinstance(link, links.Tempered):
        scale, outputs, affine = _on_its_scale(link.link, classes, affine)
        return (
            ("log-odds", outputs, affine / link.temperature)
            if len(classes) == 2
            else (scale, outputs, affine)
        )
    if not isinstance(link, links.BinaryScores):
        if len(classes) > 2:
            return "logit", list(map(str, classes)), affine
        link, affine = links.BinaryScores(2, "ovo", True), np.diff(affine, axis=1)
    outputs = [
        f"{classes[positive]} against {'the rest' if negative is None else classes[negative]}"
        for negative, positive in links.binary_tasks(len(classes), link.strategy)
    ]
    return "log-odds" if link.log_odds else "score", outputs, affine
