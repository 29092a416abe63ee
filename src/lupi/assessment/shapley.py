"""Shapley values of a table's columns, against a background (Strumbelj and Kononenko, 2014).

The worth of a coalition of columns is the mean prediction over the background rows, once those
columns have been given the values of the row that is explained.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import comb

import numpy as np

from lupi.assessment.coalitions import Mask, Pairing
from lupi.model_selection.parallel import run_tasks
from lupi.solvers.arrays import Floats, Indices

BACKGROUND_ROWS = 100

_ROWS_AT_ONCE = 512
_FEW_COLUMNS = 8  # Of so few, every coalition is tried.
# Each order of the columns meets one part of the background. Few columns get further rounds.
_PARTS, _COLUMNS_FOR_ONE_ROUND = 8, 25
# Orders are chosen among so many random ones, for how they arrange so many leading columns.
_CANDIDATES, _LEADING = 300, 12


@dataclass(frozen=True)
class Game:
    """`answer` turns scores into the number to explain. `sources` has each feature's column."""

    pairing: Pairing
    answer: Callable[[Floats], Floats]
    sources: Indices
    n_columns: int

    @property
    def is_exact(self) -> bool:
        """Whether every coalition is tried. It must not depend on the rows that are explained."""
        return self.n_columns <= _FEW_COLUMNS

    def worth(self, X: Floats, background: Floats) -> Callable[[Mask], Floats]:
        """From a coalition to its worth for each row."""
        pair_scores = self.pairing(X, background)

        def worth(columns: Mask) -> Floats:
            scores = pair_scores(columns[self.sources])
            answers = self.answer(scores.reshape(-1, scores.shape[2]))
            return answers.reshape(scores.shape[:2]).mean(axis=0)

        return worth


def shapley_values(
    game: Game,
    X: Floats,
    background: Floats,
    rng: np.random.Generator,
    *,
    n_jobs: int | None = 1,
    progress: bool | None = False,
) -> Floats:
    """Rows by columns. Each row adds up to its answer less the background's mean answer."""
    run = partial(run_tasks, n_jobs=n_jobs, progress=progress, description="Explaining")
    blocks = [X[start : start + _ROWS_AT_ONCE] for start in range(0, len(X), _ROWS_AT_ONCE)]
    if game.is_exact:
        tasks = [partial(_of_all_coalitions, game, block, background) for block in blocks]
        return np.vstack(run(tasks))
    n_parts = min(_PARTS, len(background))
    parts = [background[k::n_parts] for k in range(n_parts)]
    rounds = max(round(_COLUMNS_FOR_ONE_ROUND / game.n_columns), 1)
    each = rounds * -(-_PARTS // n_parts)
    rough = _along_orders(game, background, parts[0], np.arange(game.n_columns)[None])
    orders = np.split(_balanced_orders(np.abs(rough).mean(axis=0), each * n_parts, rng), n_parts)
    tasks = [
        partial(_along_orders, game, block, part, own)
        for block in blocks
        for part, own in zip(parts, orders, strict=True)
    ]
    found, shares = run(tasks), [len(part) for part in parts]
    by_block = (found[start : start + n_parts] for start in range(0, len(found), n_parts))
    return np.vstack([np.average(values, axis=0, weights=shares) for values in by_block])


def representative(answers: Floats) -> Indices:
    """Rows at evenly spaced ranks of the prediction, whose mean is near that of all the rows."""
    if len(answers) <= BACKGROUND_ROWS:
        return np.arange(len(answers))
    ranks = ((np.arange(BACKGROUND_ROWS) + 0.5) * len(answers) / BACKGROUND_ROWS).astype(np.intp)
    return np.argsort(answers, kind="stable")[ranks]


def _of_all_coalitions(game: Game, X: Floats, background: Floats) -> Floats:
    worth, d = game.worth(X, background), game.n_columns
    # The weight of adding a column to a set of each size. Size -1 and size d never count.
    weights = [*(1 / (d * comb(d - 1, size)) for size in range(d)), 0.0]
    columns, values = np.zeros(d, dtype=bool), np.zeros((len(X), d))
    nothing = worth(columns)
    for step in range(1, 2**d):  # In Gray's order, each set differs from the last in one column.
        columns[(step & -step).bit_length() - 1] ^= True
        size = columns.sum()
        signed = np.where(columns, weights[size - 1], -weights[size])
        values += np.outer(worth(columns) - nothing, signed)
    return values


def _balanced_orders(importance: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Orders in which each of any three leading columns is about as often between the other two.

    The middle one gets no credit for their interaction, and the outer ones half each, so this
    balance is what makes three-way interactions exact. It halves the orders that an error needs.
    """
    places = rng.random((_CANDIDATES, len(importance)))
    leading = np.argsort(-importance, kind="stable")[:_LEADING]
    triples = leading[np.array(list(combinations(range(len(leading)), 3)))]
    weight = np.sqrt(importance[triples] / (importance.max() or 1.0)).prod(axis=1)
    is_middle = places[:, triples].argsort(axis=2)[:, :, 1:2] == np.arange(3)
    excess = ((is_middle - 1 / 3) * weight[:, None]).reshape(_CANDIDATES, -1)
    overlap, chosen = excess @ excess.T, np.arange(count)
    for turn in np.tile(np.arange(count), 4):  # Each gives way to the best, given the others.
        chosen[turn] = np.argmin(2 * overlap[np.delete(chosen, turn)].sum(0) + overlap.diagonal())
    return places[chosen].argsort(axis=1)


def _along_orders(game: Game, X: Floats, background: Floats, orders: Indices) -> Floats:
    """Put the columns in, one by one, and then take them out in the same order.

    The two passes together are exact for the effects of single columns and of pairs (Mitchell,
    Cooper, Frank and Holmes, 2022), so only the interactions of three or more are sampled.
    """
    worth = game.worth(X, background)
    columns, values = np.zeros(game.n_columns, dtype=bool), np.zeros((game.n_columns, len(X)))
    last = worth(columns)
    for column in np.concatenate([np.tile(order, 2) for order in orders]):
        columns[column] ^= True
        now = worth(columns)
        values[column] += now - last if columns[column] else last - now
        last = now
    return values.T / (2 * len(orders))
