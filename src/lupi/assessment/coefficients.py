"""A linear model's coefficients in the units of the table's own columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from lupi.columns.category import Category
from lupi.columns.column import Column
from lupi.columns.empty import Empty
from lupi.columns.quantity import Quantity
from lupi.columns.schema import Schema
from lupi.predictors import links, terms
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.encoder import Encoder
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, dense

# Hundreds of pairs of classes, or of thousands of words, are nothing to read.
_MOST_VALUES = 100_000
_DIGITS = 7


@dataclass(frozen=True)
class Feature:
    """What a coefficient multiplies: a column's value, or the indicator of a `level`.

    It is `fill` where the cell is missing. With `asinh`, which is a centre and a width, it is
    asinh((value - centre) / width). A `flag` is instead the indicator of a missing cell.
    """

    name: str
    column: Column
    level: str | None = None
    fill: float | None = None
    asinh: tuple[float, float] | None = None
    flag: bool = False

    @property
    def is_readable(self) -> bool:
        """Those of a text or an image are not."""
        return self.flag or isinstance(self.column, Quantity | Category)


@dataclass(frozen=True)
class AffineScores:
    """The scores are [features, 1] @ `affine`. It takes `digits` for them to come out right."""

    features: list[Feature]
    affine: Floats
    digits: int


def linear_scores(predictor: Predictor) -> AffineScores | None:
    """What the link is applied to, in the columns' own units. None if that is not linear."""
    if predictor.n_columns is None:
        return None
    schema = predictor.encoder.schema if predictor.encoder else None
    schema = schema or Schema(predictor.n_columns, predictor.names)
    width = int(schema.starts[-1])
    encoder = predictor.encoder or Encoder(schema, np.zeros(width), np.ones(width), centred=False)
    flagged = [] if encoder.flagged is None else encoder.flagged.tolist()
    affine = _affine(predictor.scores, width + len(flagged))
    if affine is None or affine.size > _MOST_VALUES:
        return None
    tails = np.zeros(width) if encoder.tails is None else encoder.tails
    weights = 1.0 if encoder.weights is None else encoder.weights
    centres = encoder.centred * encoder.mean
    slopes = affine[:width] * (weights / np.where(tails, 1.0, encoder.scale))[:, None]
    empty = np.array([isinstance(column, Empty) for column in schema.columns])[schema.sources]
    intercept = affine[-1] + (empty * encoder.mean - (tails == 0) * centres) @ slopes
    names, features = schema.names or [f"x{j}" for j in range(schema.n_columns)], []
    for at, j in enumerate(schema.sources.tolist()):
        column = schema.column(j)
        level = column.levels[at - schema.starts[j]] if isinstance(column, Category) else None
        asinh = (centres[at], tails[at] * encoder.scale[at]) if tails[at] else None
        if not empty[at]:
            fill = encoder.mean[at] if predictor.encoder else None
            features.append(Feature(names[j], column, level, fill, asinh))
    features += [Feature(names[j], schema.column(j), flag=True) for j in flagged]
    # A column far from 0, such as a date, cancels against the intercept.
    lost = np.log10(np.max(np.abs(centres) / encoder.scale, initial=1.0))
    affine = np.vstack([slopes[~empty], encoder.flag * affine[width:-1], intercept])
    return AffineScores(features, affine, min(_DIGITS + round(lost), 17))


def linear_coefficients(predictor: Predictor) -> dict[str, Any] | None:
    """The "scale", "outputs", "intercept" and "terms" of a model that is linear, and else None.

    A term is a "column", a "level" or a "unit", and its "values": one for each output.
    """
    linear = linear_scores(predictor)
    if linear is None or any(each.asinh or each.flag for each in linear.features):
        return None
    scale, outputs, affine = _on_its_scale(predictor.link, predictor.classes, linear.affine)
    found = [
        {"column": each.name, "level": each.level, "unit": each.column.unit, "values": row}
        for each, row in zip(linear.features, affine.tolist(), strict=False)
        if each.is_readable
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
