"""A linear model as text, from which a reader can compute its predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lupi.assessment.coefficients import AffineScores, Feature, linear_scores
from lupi.columns.number import Number
from lupi.columns.quantity import Quantity
from lupi.predictors import links
from lupi.predictors.conformal import Conformal
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.predictor import Predictor
from lupi.report.text import named

_MOST_TERMS, _LEVEL = 20_000, 0.9
_UNITS = {"date": " in days since 1970-01-01", "duration": " in days"}
_SHARING = (
    "If the class of the largest d does not have the largest probability, average its probability "
    "with the largest others, one by one for as long as the next is above that average. Those "
    "classes each get the average, and the tie goes to the class of the largest d."
)


def equation(predictor: Predictor) -> str | None:
    """None unless the model is linear in numbers and categories, and short enough to print."""
    linear = linear_scores(predictor)
    if linear is None or linear.affine.size > _MOST_TERMS:
        return None
    if not all(feature.is_readable for feature in linear.features):
        return None
    return "\n\n".join(
        "\n".join(lines) for lines in _Printer(linear, predictor.classes).parts(predictor.link)
    )


class _Printer:
    def __init__(self, linear: AffineScores, classes: Any) -> None:
        self.linear, self.scores = linear, _numbered("z", linear.affine.shape[1])
        self.classes = [] if classes is None else list(map(named, classes.tolist()))

    def parts(self, link: links.Link) -> Iterator[Iterator[str]]:
        features = enumerate(self.linear.features, 1)
        yield (f"x{at} = {self._definition(feature)}" for at, feature in features)
        yield from map(self._sum, self.scores, self.linear.affine.T)
        yield self._classes(link) if self.classes else self._number(link)

    def _figure(self, value: float) -> str:
        return f"{value:z.{self.linear.digits}g}"

    def _signed(self, value: float) -> str:
        return f"{'-' if value < 0 else '+'} {self._figure(abs(value))}"

    def _definition(self, feature: Feature) -> str:
        column, name = feature.column, named(feature.name)
        codes = column.codes if isinstance(column, Number) else ()
        missing = "missing" + "".join(f" or {code:.15g}" for code in codes)
        if feature.flag:
            return f"1 if {name} is {missing}, else 0"
        parts = [name + _UNITS.get(column.kind, "")]
        if feature.level is not None:
            parts = [f"1 if {name} is {named(feature.level)}, else 0"]
        if feature.fill is not None:
            parts.append(f"{self._figure(feature.fill)} if {missing}")
        if isinstance(column, Quantity) and column.window and column.stand_ins:
            for side, end, value in zip(
                ("below", "above"), column.window, column.stand_ins, strict=True
            ):
                parts.append(f"{self._figure(value)} if {side} {self._figure(end)}")
        return "; ".join(parts)

    def _sum(self, name: str, coefficients: np.ndarray) -> Iterator[str]:
        yield f"{name} = {self._figure(coefficients[-1])}"
        terms = zip(self.linear.features, coefficients[:-1], strict=True)
        for at, (feature, value) in enumerate(terms, 1):
            term = f"x{at}"
            if feature.asinh:
                centre, width = feature.asinh
                term = f"asinh(({term} {self._signed(-centre)}) / {self._figure(width)})"
            if value:
                yield f"  {self._signed(value)} * {term}"

    def _number(self, link: links.Link) -> Iterator[str]:
        if not isinstance(link, Conformal):
            yield "prediction = z"
            return
        limited = "{}"
        for limit, value in ("max", link.low), ("min", link.high):
            limited = (
                f"{limit}({limited}, {self._figure(value)})" if np.isfinite(value) else limited
            )
        yield f"prediction = {limited.format('z')}"
        if not np.isfinite(margins := link.margin(_LEVEL) * link.spreads).all():
            return
        if np.ptp(margins):
            yield "margin = the broken line through these points, level beyond its ends:"
            for knot, margin in zip(link.knots, margins, strict=True):
                yield f"  {self._figure(margin)} at a prediction of {self._figure(knot)}"
        else:
            yield f"margin = {self._figure(margins[0])}"
        for name, sign in ("lower", "-"), ("upper", "+"):
            yield f"{name} = {limited.format(f'prediction {sign} margin')}"
        yield f"The {_LEVEL:.0%} prediction interval runs from lower to upper."

    def _classes(self, link: links.Link) -> Iterator[str]:
        yield from self._probabilities(link.link if isinstance(link, Cutoff) else link)
        if not isinstance(link, Cutoff):
            yield "The prediction is the class of the largest probability."
            return
        others = [name for k, name in enumerate(self.classes) if k != link.positive]
        yield (
            f"The prediction is {self.classes[link.positive]} if its probability is at least "
            f"{self._figure(link.cutoff)}, and else "
            f"{others[0] if len(others) == 1 else 'the likeliest other class'}."
        )

    def _probabilities(self, link: links.Link) -> Iterator[str]:
        over = f" / {self._figure(link.temperature)}" if isinstance(link, links.Tempered) else ""
        inner, scores = link.link if isinstance(link, links.Tempered) else link, self.scores
        strategy = inner.strategy if isinstance(inner, links.BinaryScores) else None
        if len(scores) == 1:
            for name, sign in zip(self.classes, ("", "-"), strict=True):
                yield f"P({name}) = 1 / (1 + exp({sign}z{over}))"
            return
        if strategy == "ovo":
            yield from self._votes()
            scores = _numbered("d", len(self.classes))
            if not over:
                yield from self._coupling()
                return
        odds = _numbered("e", len(scores))
        for name, score in zip(odds, scores, strict=True):
            one_against_rest = strategy and not over
            yield f"{name} = " + (
                f"1 / (1 + exp(-{score}))" if one_against_rest else f"exp({score}{over})"
            )
        yield f"total = {' + '.join(odds)}"
        yield from (f"P({c}) = {e} / total" for c, e in zip(self.classes, odds, strict=True))

    def _pairs(self) -> list[tuple[str, Any, int]]:
        tasks = links.binary_tasks(len(self.classes), "ovo")
        return [(score, *task) for score, task in zip(self.scores, tasks, strict=True)]

    def _votes(self) -> Iterator[str]:
        yield "Each z sets two classes against each other. A comparison counts 1 if it is true."
        for k in range(len(self.classes)):
            own = [(z, second == k) for z, first, second in self._pairs() if k in (first, second)]
            summed = " ".join(f"{'+' if is_second else '-'} {z}" for z, is_second in own)
            votes = " + ".join(f"({z} {'>' if is_second else '<='} 0)" for z, is_second in own)
            yield f"s{k + 1} = {summed.removeprefix('+ ')}"
            yield f"d{k + 1} = {votes} + s{k + 1} / (3 * abs(s{k + 1}) + 3)"

    def _coupling(self) -> Iterator[str]:
        shares = _numbered("q", len(self.classes))
        yield from (f"r{z[1:]} = 1 / (1 + exp(-{z}))" for z in self.scores)
        yield f"{', '.join(shares)} = the numbers that sum to 1 and minimize"
        for z, first, second in self._pairs():
            yield f"  + (r{z[1:]} * {shares[first]} - (1 - r{z[1:]}) * {shares[second]}) ** 2"
        yield from (f"P({c}) = {q}" for c, q in zip(self.classes, shares, strict=True))
        yield _SHARING


def _numbered(letter: str, count: int) -> list[str]:
    return [letter] if count == 1 else [f"{letter}{k}" for k in range(1, count + 1)]
