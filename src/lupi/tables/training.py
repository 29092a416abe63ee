"""Give a table's columns their roles, and make training data of them."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.options import ReadOptions
from lupi.columns.category import Category
from lupi.columns.column import Column
from lupi.columns.number import Number
from lupi.columns.outliers import without_outliers
from lupi.columns.quantity import Quantity
from lupi.columns.schema import Schema
from lupi.core.censored import check_events, read_durations, with_durations
from lupi.core.data import TrainingData, pick_rows
from lupi.core.examining import Examined, examine
from lupi.core.positive import positive_position, threshold_labels
from lupi.core.subjects import VISIBLE
from lupi.messages import InputError, Option, counted, listed, note, quoted
from lupi.registry import REGRESSION
from lupi.tables.joining import HiddenFile
from lupi.tables.roles import Assignment, Roles
from lupi.tables.screening import point_out_misreadings, screen
from lupi.tables.table import Read, Table, check_complete, group_keys
from lupi.tables.target import read_target, target_column

_UNUSED_TO_SCAN = 64


@dataclass
class TrainingTable:
    """A table that is ready to learn from, and how it was read."""

    source: str
    examined: Examined
    target: str
    outcome: Column  # What reads the target in new rows.
    threshold: float | None
    duration: str | None
    names: list[str]  # All the columns of the main table, in its order.
    missing: tuple[str, ...]
    left_out: dict[str, str]
    blocks: dict[str, list[str]]
    against: pd.Series | None
    read: Read  # The columns in use, in all the rows of the file.
    kept: np.ndarray  # The positions among those of the rows in `data`.

    @property
    def data(self) -> TrainingData:
        return self.examined.data

    def with_data(self, data: TrainingData) -> "TrainingTable":
        return replace(self, examined=replace(self.examined, data=data))

    def summary(self) -> str:
        """What was read, for a last look before the long work."""
        data = self.data
        hidden = () if data.hidden is None else data.hidden
        assert data.schema is not None
        kinds = Counter(column.kind for column in data.schema.columns)
        return (
            f"{self.source}: {counted(len(data), 'row')}\n"
            f"  Target:  {self.target}: {data.target.describe()}\n"
            f"  Visible: {counted(data.X.shape[1], 'column')} "
            f"({', '.join(f'{kind}: {count}' for kind, count in kinds.items())})\n"
            f"  Hidden:  {listed(hidden, 5)}, in {counted(data.has_hidden.sum(), 'row')}"
        )

    def positive_class(self, wanted: object) -> object:
        """The class that a user means. With a threshold, that is the upper one unless they say."""
        if wanted is None:
            return None if self.threshold is None else threshold_labels(self.threshold)[0]
        classes = list(self.data.target.class_counts)
        return classes[positive_position(classes, wanted) or 0]


def read_training_table(
    table: Any,
    roles: Roles,
    options: ReadOptions | None = None,
    seed: int = 0,
    positive: Any = None,
) -> TrainingTable:
    """`table` is a path, a frame, an Arrow table or a list of dicts. `positive` names an event."""
    options = options or ReadOptions()
    main, plan, read = _open(table, roles, options)
    X, schema = _side(main, read, plan.visible)
    hidden, hidden_schema = _side(main, read, plan.hidden)
    if duration := plan.single.get("duration"):
        check_events(read[plan.target][1], quoted(plan.target))
    y, task, outcome = read_target(
        main.cells(plan.target), *read[plan.target], roles.task, roles.threshold, [X, hidden]
    )
    keys = {name: main.keys(name) for name in plan.group}
    groups = group_keys(keys, main.rows, main.name) if keys else None
    time, weight = (_quantity(main, read, plan, role) for role in ("time", "weight"))
    kept = _rows_to_use(main, weight, roles.max_rows, seed)
    parts = [X, y, hidden if plan.hidden else None, groups, time, weight]
    *parts, weight = parts if len(kept) == len(y) else [pick_rows(part, kept) for part in parts]
    data = TrainingData.of(*parts, sample_weight=weight, task=task)
    data = data.loaded(schema, hidden_schema)
    if duration and roles.horizon:
        durations = read_durations(read[duration][1], y, main.rows)[kept]
        data = with_durations(data, durations, roles.horizon, positive, quoted(plan.target))
    examined = _examined(data, main, plan, kept)
    declared = {n for n in read if n in main.arrays and Category.is_declared(main.cells(n))}
    point_out_misreadings(read, plan, declared | plan.text)
    against = plan.single.get("against")
    used = [*plan.visible, *plan.hidden, plan.target, *plan.single.values()]
    in_use = {name: read[name] for name in used if name in read}
    if groups is not None:  # Each form spells its keys differently, so their counts stand for them.
        in_use[""] = Number(), pd.Series(groups).groupby(groups).transform("size")
    return TrainingTable(
        source=main.name,
        examined=examined,
        target=plan.target,
        outcome=outcome,
        threshold=roles.threshold,
        duration=duration,
        names=main.all_names,
        missing=options.missing,
        left_out=plan.left_out,
        blocks=plan.hidden_blocks(),
        against=pick_rows(read[against][1].rename(against), kept) if against else None,
        read=in_use,
        kept=kept,
    )


def read_table_to_label(
    table: Any, roles: Roles, options: ReadOptions
) -> tuple[Table, np.ndarray, TrainingData, pd.Series, str | None]:
    """For a target that may still be empty, or all alike, and so is not in the training data.

    Returns the table, the positions of the rows in use, those rows, their labels and the task.
    """
    main, plan, read = _open(table, roles, options)
    (X, schema), (hidden, of_hidden) = (_side(main, read, n) for n in (plan.visible, plan.hidden))
    y, task = read[plan.target][1], roles.task
    if roles.threshold is not None and y.dtype.kind == "f":
        y = (y >= roles.threshold).where(y.notna())
    if y.nunique() > 1:
        cells = main.cells(plan.target)
        y, task, _ = read_target(cells, *read[plan.target], task, roles.threshold, [X, hidden])
    weight = _quantity(main, read, plan, "weight")
    kept = _rows_to_use(main, weight, roles.max_rows, 0)
    parts = [X, np.zeros(len(X)), hidden if plan.hidden else None, weight]
    *parts, weight = (pick_rows(part, kept) for part in parts)
    data = TrainingData.of(*parts, sample_weight=weight, task=REGRESSION)
    return main, kept, data.loaded(schema, of_hidden), y.iloc[kept], task


def _open(table: Any, roles: Roles, options: ReadOptions) -> tuple[Table, Assignment, Read]:
    main = Table.open(table, options, [roles.target])
    second = HiddenFile(main, roles, options) if roles.key else None
    if second and second.keeps_time:
        roles = replace(roles, time=None)
    plan = Assignment.of(roles, main, second)
    read = _read(main, plan, roles) | (second.read(plan) if second else {})
    screen(read, plan)
    return main, plan, read | (second.join(read, plan) if second else {})


def _read(main: Table, plan: Assignment, roles: Roles) -> Read:
    others = [name for role, name in plan.single.items() if role != "key"]
    wanted = list(dict.fromkeys([*plan.visible, *plan.hidden, *others]))
    main.reader.target = plan.target
    main.reader.quantities = {plan.single.get(role, "") for role in ("time", "weight", "duration")}
    if roles.task == REGRESSION or roles.threshold is not None:
        main.reader.quantities.add(plan.target)
    columns = {plan.target: target_column(main.cells(plan.target), plan.text)}
    declared = plan.text, plan.free_text, plan.image
    columns |= main.columns(filter(main.arrays.__contains__, wanted), *declared)
    for name in plan.insisted.intersection(plan.group):
        if isinstance(column := columns[name], Category):
            columns[name] = replace(column, public=True)
    read = main.read(columns)
    main.reader.give_notes()
    return read


def _side(table: Table, read: Read, names: list[str]) -> tuple[pd.DataFrame, Schema]:
    frame = pd.DataFrame({name: read[name][1] for name in names}, pd.RangeIndex(len(table.rows)))
    schema = Schema.of([read[name][0] for name in names], names)
    return without_outliers(frame, schema, table.reader, table.rows)


def _quantity(table: Table, read: Read, plan: Assignment, role: str) -> np.ndarray | None:
    if (name := plan.single.get(role)) is None:
        return None
    column, values = read[name]
    check_complete(values.to_numpy(), name, role, table.rows, table.name)
    if not isinstance(column, Quantity if role == "time" else Number):
        wanted = "numbers or dates" if role == "time" else "numbers"
        found = listed(values.unique(), 3)
        raise InputError(Option(role), f" needs {wanted}, but {quoted(name)} holds {found}.")
    return values.to_numpy()


def _rows_to_use(table: Table, weight: Any, most: int | None, seed: int) -> np.ndarray:
    """Those with a weight, and at most so many."""
    kept = np.arange(len(table.rows))
    if weight is not None:
        for at in np.flatnonzero(weight < 0)[:1]:
            raise InputError(f"{table.name}, row {table.rows[at]}: a weight of {weight[at]:g}.")
        if not len(kept := np.flatnonzero(weight)):
            raise InputError(f"{table.name}: every row has the weight 0.")
    return kept[drawn_rows(len(kept), most, seed)]


def drawn_rows(n_rows: int, most: int | None, seed: int) -> np.ndarray:
    """The positions of at most so many. They are drawn, since files are often sorted."""
    if most is None or most >= n_rows:
        return np.arange(n_rows)
    note(f"Using {most:,} of the {n_rows:,} rows, drawn at random.")
    return np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False))


def _examined(data: TrainingData, table: Table, plan: Assignment, kept: np.ndarray) -> Examined:
    """A visible column that names the subjects is left out, so that new rows need not have it."""
    unused = {}
    for name in [name for name in plan.left_out if name in table.arrays][:_UNUSED_TO_SCAN]:
        with suppress(InputError):  # A column that is left out need not make sense.
            unused[name] = table.identifiers(name)[kept]
    examined = examine(data, find_groups=plan.find_groups, unused=unused, insisted=plan.insisted)
    subjects, data = examined.subjects, examined.data
    if not subjects or subjects.side != VISIBLE or subjects.column in plan.insisted:
        return examined
    plan.left_out[subjects.column] = "the groups"
    others = [j for j, name in enumerate(plan.visible) if name != subjects.column]
    plan.leave_out()
    assert data.schema is not None
    data = replace(data, X=data.X.iloc[:, others], schema=data.schema.pick(others))
    return replace(examined, data=data)
