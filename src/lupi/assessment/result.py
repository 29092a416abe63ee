"""The numbers that a comparison finds."""

from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from lupi.assessment.advice import Reason
from lupi.assessment.statistics import Measured, rows_to_settle, verdict_of
from lupi.core.data import TrainingData
from lupi.messages import Message


@dataclass(frozen=True)
class ColumnSummary:
    """How many columns a table has, and the missing share of each, if it is dense and flat."""

    count: int
    missing: dict[str, float]

    @classmethod
    def of(cls, table: Any) -> Self:
        named = table.ndim == 2 and not sparse.issparse(table)
        shares = pd.DataFrame(table).isna().mean() if named else {}
        return cls(prod(table.shape[1:]), {str(name): float(s) for name, s in shares.items()})


@dataclass(frozen=True)
class DataSummary:
    """Counts of what was compared. It holds no row.

    A numeric target has no `classes`, and its mean and standard deviation in `numbers`.
    """

    rows: int
    labelled: int
    with_hidden: int
    classes: dict[str, int]
    numbers: dict[str, float]
    groups: int | None
    by_time: bool
    visible: ColumnSummary
    hidden: ColumnSummary
    follow_up: dict[str, Any] | None = None

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        values, summary = data.target.values[data.labelled], data.target.summary
        return cls(
            rows=len(data),
            labelled=len(values),
            with_hidden=int(data.has_hidden.sum()),
            classes={str(label): count for label, count in data.target.class_counts.items()},
            numbers={"mean": summary["mean"], "deviation": float(values.std())} if summary else {},
            groups=None if data.groups is None else len(np.unique(data.groups)),
            by_time=data.time is not None,
            visible=ColumnSummary.of(data.X),
            hidden=ColumnSummary.of(data.hidden),
            follow_up=data.target.follow_up,
        )


@dataclass(frozen=True)
class Against:
    """The verdict's method against the model that the user has, which is called `name`.

    `gain` is `method_score` less that model's `score`, so `"helps"` means that the method wins.
    """

    name: str
    method_score: float
    score: float
    gain: float
    low: float
    high: float
    p_value: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def verdict(self) -> str:
        return verdict_of(self.low, self.high)


@dataclass(frozen=True)
class Forward(Measured):
    """The verdict's method on later rows than it trained on, and so without the late rows."""

    splits: int


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """The public `Comparison` describes these. Its messages are not yet worded for a caller."""

    method: str
    task: str
    scoring: str
    labelling: str
    test: str
    table: pd.DataFrame
    scores: pd.DataFrame
    curves: pd.DataFrame
    blocks: pd.DataFrame
    against: Against | None
    forward: Forward | None
    data: DataSummary
    random_state: int
    _warnings: tuple[Message, ...]
    _notes: tuple[Message, ...]
    _n_raised: int  # So many of the notes, the first, were also raised as warnings.
    _reason: Reason

    @property
    def advice(self) -> str:
        """`"use"` or `"skip"`: whether to train with the hidden columns, if they are at hand."""
        return self._reason.advice

    @property
    def verdict(self) -> str:
        """`"helps"` if the interval is above zero, `"hurts"` if below, else `"no evidence"`."""
        return verdict_of(*self.interval)

    @property
    def gain(self) -> float:
        """The score of `method` less that of its plain counterpart."""
        return float(self.table.loc[self.method, "gain"])

    @property
    def interval(self) -> tuple[float, float]:
        """The two-sided 95% interval of `gain`."""
        low, high = self.table.loc[self.method, ["low", "high"]]
        return float(low), float(high)

    @property
    def follow_up(self) -> dict[str, Any] | None:
        """For a time to an event: the "horizon", the "event" and the number of "censored" rows."""
        return self.data.follow_up

    @property
    def labelled_needed(self) -> int | None:
        """With no evidence, about how many labelled rows would settle a gain of the size seen."""
        p_value = self.table.loc[self.method, "p_value"]
        if self.verdict != "no evidence" or not p_value < 1:
            return None
        rows = rows_to_settle(self.data.labelled, p_value)
        return round(float(f"{rows:.2g}"))
