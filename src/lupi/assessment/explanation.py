"""The figures of an explanation, and the game that a predictor makes of a table's columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.coalitions import pairing_of
from lupi.assessment.shapley import Game
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, dense


@dataclass(frozen=True, eq=False)
class Contributions:
    """The fields of `Explanation`, which documents them."""

    baseline: float
    contributions: pd.DataFrame
    predictions: pd.Series
    values: pd.DataFrame
    row_labels: list[Any]
    scale: str
    positive: Any
    exact: bool
    background_rows: int
    own_background: bool
    source: str | None
    target: str | None
    horizon: float | None
    random_state: int

    @property
    def importance(self) -> pd.Series:
        sizes = self.contributions.abs().mean().rename("importance")
        return sizes.sort_values(ascending=False, kind="stable")


def game_of(
    predictor: Predictor, answer: Callable[[Floats], Floats], X: Any, background: Any
) -> tuple[Game, Floats, Floats]:
    """The game, and both tables as its features. `answer` works on the predictor's scores."""
    sources, encoder = np.arange(n_columns := X.shape[1]), predictor.encoder
    if encoder is not None:
        # Each feature comes from one column, so rows can be mixed after they are encoded.
        flagged = sources[:0] if encoder.flagged is None else encoder.flagged
        sources = np.concatenate([encoder.schema.sources, flagged])
        X, background = encoder(X), encoder(background)
    if not isinstance(X, pd.DataFrame) and X.dtype.kind in "biuf":
        game = Game(pairing_of(predictor.scores), answer, sources, n_columns)
        return game, dense(X), dense(background)

    # A user's own model takes raw cells. Its features are the rows that the cells come from.
    both = pd.concat([pd.DataFrame(X), pd.DataFrame(background)], ignore_index=True)
    is_frame = isinstance(X, pd.DataFrame)

    def answer_of_cells(rows: Floats) -> Floats:
        taken = zip(both.items(), rows.T.astype(np.intp), strict=True)
        frame = pd.DataFrame({name: cells.array.take(own) for (name, cells), own in taken})
        frame = frame.astype(both.dtypes)
        return answer(predictor.scores(frame if is_frame else frame.to_numpy()))[:, None]

    rows = np.tile(np.arange(len(both), dtype=float)[:, None], n_columns)
    game = Game(pairing_of(answer_of_cells), np.ravel, sources, n_columns)
    return game, rows[: len(X)], rows[len(X) :]
