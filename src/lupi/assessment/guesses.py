"""Two quick guesses of held-out labels, which see what the fitted arms tend to miss.

Each has an array for each split, with a row for each of its test rows, and uses only the labels of
that split's training rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from lupi.auto.basis import variances
from lupi.columns.schema import Schema
from lupi.core.data import TrainingData, flattened
from lupi.core.encoding import fit_robust_encoder
from lupi.core.target import Target
from lupi.model_selection.splits import Split
from lupi.solvers.arrays import Floats, Indices, Matrix, side_by_side

_MOST_RIDGE_ROWS, _MOST_GRAPH_ROWS = 2000, 20_000
_NEIGHBOURS, _STEPS = 8, 30


def quick_guesses(data: TrainingData, splits: Sequence[Split]) -> list[list[Floats]]:
    hidden = _encoded(data.hidden, data.hidden_schema)
    splits = [(train[data.labelled[train]], test) for train, test in splits]
    guesses = [_by_ridge(hidden, data.target, splits)]
    tested = np.unique(np.concatenate([test for _, test in splits]))
    if len(tested) <= _MOST_GRAPH_ROWS:
        both = side_by_side(_encoded(data.X, data.schema), hidden)
        guesses.append(_by_neighbours(both, tested, data.target, splits))
    return guesses


def _encoded(table: Any, schema: Schema | None) -> Matrix:
    """With variances that sum to 1, so that each table has an equal say in a distance."""
    weight = np.ones(table.shape[0])
    values = fit_robust_encoder(flattened(table), weight, schema)[1]
    spread = np.sqrt(variances(values, weight).sum())
    return values / spread if spread else weight[:, None]


def _by_ridge(hidden: Matrix, target: Target, splits: Sequence[Split]) -> list[Floats]:
    """On few labels, the ceiling finds a telling hidden column only in part among all the rest."""
    guesses = []
    for train, test in splits:
        train = train[:: len(train) // _MOST_RIDGE_ROWS + 1]
        ridge = Ridge().fit(hidden[train], target.matrix[train])
        guesses.append(ridge.predict(hidden[test]).reshape(len(test), -1))
    return guesses


def _by_neighbours(
    values: Matrix, rows: Indices, target: Target, splits: Sequence[Split]
) -> list[Floats]:
    """Label propagation (Zhu and Ghahramani, 2002), which follows the clusters of all the rows."""
    # Ties go by position, which must not tell labelled from unlabelled rows.
    rows = np.random.default_rng(0).permutation(rows)
    place = np.empty(len(target), dtype=np.intp)
    place[rows] = np.arange(len(rows))
    graph = kneighbors_graph(values[rows], _NEIGHBOURS)
    step, guesses = normalize(graph + graph.T, "l1"), []
    for train, test in splits:
        known = target.matrix[train]
        guess = np.tile(known.mean(axis=0), (len(rows), 1))
        for _ in range(_STEPS):
            guess[place[train]] = known
            guess = step @ guess
        guesses.append(guess[place[test]])
    return guesses
