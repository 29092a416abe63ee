"""The one look at all the training rows that every fit and every comparison begins with."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lupi.columns.empty import Empty
from lupi.columns.quantity import Quantity
from lupi.core.data import TrainingData
from lupi.core.doubts import data_doubts
from lupi.core.subjects import VISIBLE, Subjects, find_subjects
from lupi.messages import Doubt, Note, warn


@dataclass(frozen=True, eq=False)
class Examined:
    """The rows as they are to be learnt from, the subjects found in them, and what was said.

    Of rows in time, `find_subjects` gives the subjects that splits which ignore time have to keep.
    """

    data: TrainingData
    subjects: Subjects | None
    notes: list[Note]
    doubts: list[Doubt]
    find_subjects: Callable[[], Subjects | None] | None = None


def examine(
    data: TrainingData,
    *,
    find_groups: bool = True,
    unused: Mapping[str, np.ndarray] | None = None,
    insisted: Collection[str] = (),
) -> Examined:
    """Group repeated subjects, and raise the doubts.

    `unused` are the table's other columns, which may name the subjects. Their identifier is not
    learnt from, unless it is among `insisted`. Rows that are split by time are meant to meet their
    subjects again, and so are not grouped.
    """
    wanted, notes = find_groups and data.groups is None, []
    later = partial(find_subjects, data, unused) if wanted and data.time is not None else None
    if subjects := find_subjects(data, unused) if wanted and not later else None:
        notes.append(subjects.note())
        data = replace(data, groups=subjects.groups)
        if subjects.side == VISIBLE and subjects.column not in insisted:
            data = _without_identifier(data, subjects.column)
    doubts = data_doubts(data.as_tables())
    for message in (*notes, *doubts):
        warn(message)
    return Examined(data, subjects, notes, doubts, later)


def _without_identifier(data: TrainingData, name: Any) -> TrainingData:
    """One of text needs nothing: no encoder names a category that only one subject has."""
    assert data.schema is not None
    position = list(getattr(data.X, "columns", range(data.X.shape[1]))).index(name)
    if not isinstance(data.schema.column(position), Quantity):
        return data
    special = data.schema.special | {position: Empty(dropped=True)}
    return replace(data, schema=replace(data.schema, special=special))
