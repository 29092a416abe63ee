"""The arms that stand around a method: its plain counterpart, the control, the ceiling, curves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from lupi import registry
from lupi.assessment.runner import Arm
from lupi.core.capabilities import Capabilities, default_value
from lupi.core.data import TrainingData, blank_rows, pick_rows


def plain_arm(estimator: Any) -> Arm:
    """The same kind of model without hidden information, tuned over its whole grid.

    A user's own estimator has no such relative, and is simply fitted without `hidden`.
    """
    plain = Capabilities.of(estimator).plain
    plain = clone(estimator if plain is None else plain)
    # A penalty that was chosen for the method must not handicap its baseline.
    plain.set_params(**{name: default_value(plain, name) for name in Capabilities.of(plain).grid})
    return Arm(plain, use_hidden=False)


def ceiling_arm(method: Arm, task: str) -> Arm:
    """What the method's kind of model scores when the hidden columns are there at test time."""
    estimator = method.estimator
    can = Capabilities.of(estimator)
    if can.hidden_at_prediction:
        return replace(method, sees_hidden=True)
    # One that prepares its own columns may pick them by name or count on their shape.
    if can.raw_frames and not registry.is_table_method(estimator):
        estimator = registry.make_estimator("auto", task)
    return replace(plain_arm(estimator), sees_hidden=True)


def block_arm(method: Arm, positions: Sequence[int], n_hidden: int) -> Arm:
    """The method with only these of its hidden columns."""
    if not positions:
        return plain_arm(method.estimator)
    if len(positions) == n_hidden:
        return method
    return replace(method, alter=partial(keep_block, positions=tuple(positions)))


def keep_block(
    data: TrainingData, rng: np.random.Generator, positions: Sequence[int]
) -> TrainingData:
    return data.with_hidden_columns(positions)


def shuffle_hidden(data: TrainingData, rng: np.random.Generator) -> TrainingData:
    """For the control: hidden values that belong to other rows, and so can teach nothing."""
    rows, have = np.arange(len(data)), np.flatnonzero(data.has_hidden)
    rows[have] = rng.permutation(have)
    return replace(data, hidden=pick_rows(data.hidden, rows))


def keep_hidden_rows(data: TrainingData, rng: np.random.Generator, share: float) -> TrainingData:
    """Blank all but `share` of the hidden rows. A larger share keeps those of a smaller one."""
    have = rng.permutation(np.flatnonzero(data.has_hidden))
    return replace(data, hidden=blank_rows(data.hidden, have[round(share * len(have)) :]))


def keep_labelled_rows(data: TrainingData, rng: np.random.Generator, count: int) -> TrainingData:
    """Drop all but `count` labelled rows, keeping the strata's shares and the unlabelled rows.

    A larger count keeps the rows of a smaller one.
    """
    rows = rng.permutation(np.flatnonzero(data.labelled))
    # A row's turn is its place within its stratum as a share of it, so the first row of every
    # class comes before any second row.
    turn, strata = np.empty(len(rows)), data.target.strata(data.weight)[rows]
    for stratum in np.unique(strata):
        members = strata == stratum
        turn[members] = np.linspace(0, 1, members.sum(), endpoint=False)
    keep = ~data.labelled
    keep[rows[np.argsort(turn, kind="stable")[:count]]] = True
    return data.take(np.flatnonzero(keep))
