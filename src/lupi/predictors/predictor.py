"""A whole model: an encoder, scores and a link."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from lupi.messages import Doubt, InputError, counted, warn
from lupi.predictors.conformal import Conformal
from lupi.predictors.encoder import Encoder
from lupi.predictors.links import Link
from lupi.predictors.terms import Chain, Term
from lupi.solvers.arrays import Floats, Matrix

_LEVEL = 0.9


@dataclass(frozen=True, eq=False)
class Predictor:
    """`link(scores(encoder(X)))`. Without an encoder, X is finite numbers already.

    `classes` is None for a model of numbers. `n_columns` and `names` describe X, and are None if
    it is no table or has no names. Keywords of a prediction, such as `hidden`, go to `scores`.
    """

    scores: Term
    link: Link
    encoder: Encoder | None = None
    classes: np.ndarray | None = None
    n_columns: int | None = None
    names: tuple[str, ...] | None = None

    def predict(self, X: Any, **given: Any) -> np.ndarray:
        predicted = self.link.predict(self.scores_of(X, **given))
        return predicted if self.classes is None else self.classes[predicted]

    def probabilities(self, X: Any, **given: Any) -> Floats:
        return self.link.probabilities(self.scores_of(X, **given))

    def decision(self, X: Any, **given: Any) -> Floats:
        return self.link.decision(self.scores_of(X, **given))

    def interval(self, X: Any, level: float) -> Floats:
        """For each row, two bounds that hold the true number with probability `level`."""
        return self.conformal(level).bounds(self.predict(X), level)

    def level(self, wanted: float | None) -> float | None:
        """The level that is asked for, or else the usual one if the model has intervals."""
        if wanted is not None and not self.link.has_intervals:
            raise InputError("This model gives no prediction intervals, so they have no level.")
        return _LEVEL if wanted is None and self.link.has_intervals else wanted

    def conformal(self, level: float) -> Conformal:
        """The link, once it is known to give intervals at this level."""
        if not isinstance(link := self.link, Conformal):
            raise InputError(
                "This model gives no intervals. They come from held-out errors in predicting a "
                "number, which AutoRegressor and a TableModel of numbers keep."
            )
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(
                f"An interval's level must be above 0 and below 1, such as 0.9, not {level!r}."
            )
        if np.isinf(link.margin(level)):
            count = len(link.residuals)
            doubt = Doubt(
                f"The intervals are infinite: {counted(count, 'held-out error')} can bound a level "
                f"of at most {count}/{count + 1}, and {level} was asked for."
            )
            warn(doubt)
        return link

    def after(self, step: Term) -> "Predictor":
        """The model that applies this one to the output of `step`."""
        own = (self.scores,) if self.encoder is None else (self.encoder, self.scores)
        if not isinstance(step, Encoder):
            return Predictor(Chain((step, *own)), self.link, classes=self.classes)
        scores, schema = own[0] if len(own) == 1 else Chain(own), step.schema
        return replace(
            self, scores=scores, encoder=step, n_columns=schema.n_columns, names=schema.names
        )

    def scores_of(self, X: Any, **given: Any) -> Matrix:
        """What the link is applied to."""
        return self.scores(X if self.encoder is None else self.encoder(X), **given)
