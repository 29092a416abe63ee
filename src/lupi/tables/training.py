"""Give a table's columns their roles: target, visible, hidden, group and time."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.options import ReadOptions
from lupi.cells.spelling import cell_text
from lupi.core.text import is_prose
from lupi.messages import InputError, Option, counted, listed, note, quoted
from lupi.tables.columns import FREE_TEXT, TEXT, VERBATIM
from lupi.tables.joining import join_rows, open_hidden_file
from lupi.tables.roles import REGRESSION, Assignment, Roles
from lupi.tables.screening import (
    EMPTY,
    IDENTIFIER,
    PROSE,
    check_categories,
    check_numbers,
    reason_to_leave_out,
)
from lupi.tables.table import Table, check_complete, group_keys
from lupi.tables.target import class_position, read_target, threshold_labels


@dataclass
class TrainingTable:
    """A table that is ready to learn from, and how it was read.

    Categories have the dtype "category". `X.attrs["free_text"]` lists the columns of free text,
    and so does `hidden.attrs`. In a regression `y` holds floats, with NaN in unlabelled rows.
    """

    source: str
    X: pd.DataFrame
    y: pd.Series
    hidden: pd.DataFrame
    groups: np.ndarray | None
    time: np.ndarray | None
    task: str
    threshold: float | None
    names: list[str]  # All the columns of the main table, in its order.
    kinds: dict[str, str]
    missing: tuple[str, ...]
    left_out: dict[str, str]

    def summary(self) -> str:
        """What was read, for a last look before the long work."""
        with_hidden = int(self.hidden.notna().any(axis=1).sum())
        kinds = Counter(self.kinds[name].replace(VERBATIM, TEXT) for name in self.X)
        return (
            f"{self.source}: {counted(len(self.y), 'row')}\n"
            f"  Target:  {self.y.name}: {self._target_summary()}\n"
            f"  Visible: {counted(self.X.shape[1], 'column')} "
            f"({', '.join(f'{kind}: {count}' for kind, count in kinds.items())})\n"
            f"  Hidden:  {listed(self.hidden, 5)}, in {counted(with_hidden, 'row')}"
        )

    def _target_summary(self) -> str:
        if self.task == REGRESSION:
            return f"numbers from {self.y.min():g} to {self.y.max():g} ({self.y.count():,})"
        counts = self.y.value_counts()
        more = [f"and {len(counts) - 10} more"] if len(counts) > 10 else []
        return ", ".join([f"{label} ({n:,})" for label, n in counts.head(10).items()] + more)

    def positive_class(self, wanted: object) -> object:
        """The class that a user means. With a threshold, that is the upper one unless they say."""
        if wanted is None:
            return None if self.threshold is None else threshold_labels(self.threshold)[0]
        classes = self.y.dropna().unique().tolist()
        return classes[class_position(None if self.task == REGRESSION else classes, wanted)]

    def sample(self, n_rows: int | None, seed: int) -> "TrainingTable":
        """At most `n_rows` rows, drawn at random, since files are often sorted."""
        if n_rows is None or n_rows >= len(self.y):
            return self
        rows = np.sort(np.random.default_rng(seed).choice(len(self.y), n_rows, replace=False))
        note(f"Using {n_rows:,} of the {len(self.y):,} rows, drawn at random.")
        return replace(
            self,
            **{n: getattr(self, n).iloc[rows].reset_index(drop=True) for n in ("X", "y", "hidden")},
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
        )


def read_training_table(
    table: Any, roles: Roles, options: ReadOptions | None = None
) -> TrainingTable:
    """`table` is a path, a data frame, an Arrow table or a list of dicts."""
    options = options or ReadOptions()
    main = Table.open(table, options, [roles.target])
    second = open_hidden_file(roles.hidden_file, roles.hidden_sheet, options) if roles.key else None
    plan = Assignment.of(roles, main, second)
    wanted = [plan.target, *plan.visible, *plan.hidden, *filter(None, [plan.time])]
    is_quantity = roles.task == REGRESSION or roles.threshold is not None
    main.reader.expect(plan.target, quantities=[plan.time, plan.target if is_quantity else None])
    kinds = _kinds(main, [name for name in wanted if name in main.arrays], plan)
    frame = main.read(kinds)
    main.reader.give_notices()
    if second and roles.key:
        added = _kinds(second, [name for name in plan.hidden if name not in main.arrays], plan)
        frame = pd.concat([frame, join_rows(main, second, roles.key, added)], axis=1)
        kinds |= added

    y, task = read_target(frame[plan.target].set_axis(main.rows), roles.task, roles.threshold)
    _screen(frame, plan, kinds)
    keys = {name: main.keys(name) for name in plan.group}
    return TrainingTable(
        source=main.name,
        X=_for_estimators(frame[plan.visible], kinds),
        y=y,
        hidden=_for_estimators(frame[plan.hidden], kinds),
        groups=group_keys(keys, main.rows, main.name) if keys else None,
        time=_times(main, frame[plan.time]) if plan.time else None,
        task=task,
        threshold=roles.threshold,
        names=main.all_names,
        kinds={name: kinds[name] for name in plan.visible + plan.hidden},
        missing=options.missing,
        left_out=plan.left_out,
    )


def _kinds(table: Table, names: list[str], plan: Assignment) -> dict[str, str]:
    kinds = table.kinds(names, plan.text) | {n: FREE_TEXT for n in names if n in plan.free_text}
    texts = [name for name in plan.hidden if kinds.get(name) == TEXT]
    if prose := [n for n in texts if is_prose(table.reader.free_text(n, table.arrays[n]))]:
        note(
            f"Read the hidden {listed(prose)} as free text. For categories, pass ",
            *(Option("text", prose), "."),
        )
    return kinds | dict.fromkeys(prose, FREE_TEXT)


def _for_estimators(frame: pd.DataFrame, kinds: dict[str, str]) -> pd.DataFrame:
    """Say what text is, lest an estimator take a category for a date or for prose."""
    frame = frame.astype({name: "category" for name in frame if kinds[name] in (TEXT, VERBATIM)})
    frame.attrs["free_text"] = [name for name in frame if kinds[name] == FREE_TEXT]
    return frame


def _screen(frame: pd.DataFrame, plan: Assignment, kinds: dict[str, str]) -> None:
    """Take empty columns, identifiers and prose that nobody asked for out of the plan."""
    found: dict[str, list[str]] = {EMPTY: [], IDENTIFIER: [], PROSE: []}
    for name in plan.visible + plan.hidden:
        reason = reason_to_leave_out(frame[name])
        if reason == EMPTY or (reason and name not in plan.insisted and kinds[name] != FREE_TEXT):
            found[reason].append(name)
            plan.left_out[name] = reason
        elif kinds[name] in (TEXT, VERBATIM):
            check_categories(frame[name], name in plan.text, name in plan.insisted)
        elif frame[name].dtype == float and name not in plan.insisted:
            check_numbers(frame[name])
    for name in found[PROSE]:
        note(
            f"Left out {quoted(name)}: it holds free text. To learn from its words, pass ",
            *(Option("free_text", name), "."),
        )
    if found[EMPTY]:
        note(f"Left out {listed(found[EMPTY])}: no values.")
    for name in found[IDENTIFIER]:
        example = frame[name].dropna().iloc[0]
        note(
            f"Left out {quoted(name)}: it {IDENTIFIER}, with a new value in nearly every row "
            f"(such as {quoted(cell_text(example))}). To keep it, pass ",
            Option("use", name),
            ".",
        )
    had_hidden = plan.hidden
    plan.visible = [name for name in plan.visible if name not in plan.left_out]
    plan.hidden = [name for name in plan.hidden if name not in plan.left_out]
    if not plan.visible:
        raise InputError(
            "No column is left to predict from: each is the target, hidden or left out."
        )
    if had_hidden and not plan.hidden:
        raise InputError(f"No hidden column is left: {listed(had_hidden)} cannot be used.")


def _times(table: Table, column: pd.Series) -> np.ndarray:
    check_complete(column.to_numpy(), str(column.name), "time", table.rows, table.name)
    if column.dtype == object:
        raise InputError(
            Option("time"),
            f" needs numbers or dates, but {quoted(column.name)} holds "
            f"{listed(column.unique(), 3)}.",
        )
    return column.to_numpy()
