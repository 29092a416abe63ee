"""An event by a horizon, in rows that were not all followed for that long."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lupi.core.data import TrainingData
from lupi.core.positive import positive_position
from lupi.core.soft_labels import chance_of_event
from lupi.core.target import UNLABELLED, ClassTarget, Target
from lupi.messages import InputError, Option, counted, listed, note, quoted, whole
from lupi.registry import CLASSIFICATION
from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.survival import censoring_weights

FEWEST_AT_HORIZON = 20

# Rows that lack a duration are unlabelled, up to this share of those with or without the event.
_MOST_UNTIMED = 0.05
# Rows in time are weighted in periods, one for so many rows that reach the horizon. A period in
# which fewer than the last number do is not scored.
_MOST_PERIODS, _REACHING_PER_PERIOD, _FEWEST_IN_PERIOD = 10, 50, 5
_NAMES_NO_EVENT = re.compile(r"(?i)censored|alive|survived|survivor")


@dataclass(frozen=True, eq=False, kw_only=True)
class CensoredTarget(ClassTarget):
    """Two classes, of which that at the position `event` means an event by the `horizon`.

    A row that was censored earlier is labelled, and so is held out and thinned like any other. Its
    value is the other class, for no event was seen. That is never scored, since its `ipcw` is 0,
    and never trained on, since `trainable` makes a soft label of it.
    """

    duration: Floats
    ended: NDArray[np.bool_]  # Whether the event ended the duration, at any time.
    ipcw: Floats  # Inverse-probability-of-censoring weights.
    horizon: float
    event: int

    def take(self, rows: np.ndarray) -> Self:
        own = {name: getattr(self, name)[rows] for name in ("duration", "ended", "ipcw")}
        return replace(super().take(rows), **own)

    @cached_property
    def censored(self) -> NDArray[np.bool_]:
        return self.labelled & ~self.ended & (self.duration < self.horizon)

    def score_weight(self, weight: Floats) -> Floats:
        return super().score_weight(weight) * self.ipcw

    def trainable(self, data: TrainingData, soft: bool = True) -> TrainingData:
        """Each censored row twice, in one group: with the event and without, by its chance."""
        if not len(twice := np.flatnonzero(self.censored)):
            return replace(data, target=ClassTarget(self.values, self.classes, ipw=self.ipw))
        if not soft:
            raise InputError(
                "This method cannot learn from censored rows, which train as soft labels through "
                "sample_weight. Choose another, such as auto."
            )
        known = np.flatnonzero(self.labelled)
        chance = np.zeros(len(self))
        chance[known] = self.censored[known] * chance_of_event(
            data.take(known), self.duration[known], self.ended[known], self.horizon
        )
        share = np.append(1 - chance, chance[twice])
        rows = np.append(np.arange(len(self)), twice)[share > 0]
        values = np.append(self.values, np.full(len(twice), self.event))[share > 0]
        return replace(
            data.take(rows),
            target=ClassTarget(values, self.classes, ipw=self.take(rows).ipw),
            weight=data.weight[rows] * share[share > 0],
            groups=rows if data.groups is None else data.groups[rows],
        )

    @property
    def follow_up(self) -> dict[str, Any]:
        event = self.classes.tolist()[self.event]
        return {"horizon": self.horizon, "event": event, "censored": int(self.censored.sum())}

    @property
    def class_counts(self) -> dict[Any, int]:
        return self._only(~self.censored).class_counts

    def describe(self) -> str:
        return "{}, and {censored:,} censored, at a horizon of {horizon:g}".format(
            super().describe(), **self.follow_up
        )

    def strata(self, weight: Floats) -> Indices:
        return np.where(self.censored, len(self.classes), self.values)

    def units_by_class(self, units: Indices) -> Indices:
        return self._only(self.ipcw > 0).units_by_class(units)

    def can_score(self, train: Indices, test: Indices) -> bool:
        return self._only(~self.censored).can_score(train, test[self.ipcw[test] > 0])

    def _only(self, rows: NDArray[np.bool_]) -> Target:
        return ClassTarget(np.where(rows, self.values, UNLABELLED), self.classes)


def check_follow_up(duration: Any, horizon: Any, task: Any, threshold: Any = None) -> None:
    if (duration is None) != (horizon is None):
        raise InputError(
            *(Option("duration"), " and ", Option("horizon"), " go together: the model predicts "),
            "whether the event comes by the horizon, which is in the unit of the durations.",
        )
    if horizon is None:
        return
    if (
        isinstance(horizon, bool)
        or not isinstance(horizon, Real)
        or not 0 < float(horizon) < np.inf
    ):
        raise InputError(
            Option("horizon"),
            f" takes a number above 0, in the unit of the durations, not {horizon!r}.",
        )
    for name, value in ("task", task), ("threshold", threshold):
        if value not in (None, CLASSIFICATION):
            raise InputError(
                *("With ", Option("duration"), ", the target says whether the event ended the "),
                "duration, and the model predicts its risk. Leave out ",
                *(Option(name, value), "."),
            )


def check_events(values: Any, name: str) -> None:
    if len(found := pd.Series(np.ravel(values)).dropna().unique()) > 2:
        raise InputError(
            *("With ", Option("duration"), f", {name} must say whether the event ended the "),
            f"duration, but it has {len(found):,} values: {listed(found, 5)}. Competing risks are "
            "not offered: make one column of two values, for any of the events that count.",
        )


def read_durations(values: Any, events: Any, rows: np.ndarray) -> Floats:
    """Checked durations, with NaN where the row has no outcome. `rows` are numbers for messages."""
    if np.shape(values) != np.shape(rows):
        raise InputError(Option("duration"), f" needs one value for each of {len(rows):,} rows.")
    given, events = pd.Series(values).reset_index(drop=True), pd.Series(np.ravel(events))
    if given.dtype.kind in "mM":
        raise InputError(Option("duration"), " needs plain numbers, such as of days.")
    numbers = pd.to_numeric(given.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    for at in np.flatnonzero(given.notna() & ~(np.isfinite(numbers) & (numbers >= 0)))[:1]:
        raise InputError(
            f"A duration is a number from 0 up, and cannot be negative, but row {rows[at]} has "
            f"{quoted(given[at])}."
        )
    if (untimed := given.isna() & events.notna()).any():
        where = f"{counted(untimed.sum(), 'row')} (the first is row {rows[untimed.argmax()]})"
        if untimed.sum() > 1 and untimed.groupby(events).mean().max() > _MOST_UNTIMED:
            raise InputError(
                f"The duration is empty in {where} whose target is not. Leaving so many out could "
                "bias the risk. A row without the event needs the time until it was last seen. "
                "If nothing is known of a row, empty its target too."
            )
        note(f"The duration is empty in {where}: read as having no outcome.")
    return np.where(events.isna(), np.nan, numbers)


def check_horizon(duration: Floats, horizon: float) -> None:
    if (count := int(np.sum(duration >= horizon))) < FEWEST_AT_HORIZON:
        longest = np.sort(duration[~np.isnan(duration)])[::-1][FEWEST_AT_HORIZON - 1 :]
        raise InputError(
            f"Only {counted(count, 'row')} reach{'es' * (count == 1)} the horizon of {horizon:g}, "
            f"and a risk needs at least {FEWEST_AT_HORIZON}.",
            *(f" That many reach {each:g}." for each in longest[:1]),
        )


def with_durations(
    data: TrainingData, duration: Floats, horizon: float, positive: Any, name: str
) -> TrainingData:
    """From rows whose target, called `name`, says whether the event ended the duration."""
    classes, labelled = data.target.classes, ~np.isnan(duration)
    event = positive_position(classes, positive)
    if event is None or (positive is None and _NAMES_NO_EVENT.search(name)):
        raise InputError(
            f"Which value of {name} means that the event happened? Name it with ",
            *(Option("positive"), f": {listed(classes)}."),
        )
    check_horizon(duration, horizon)
    ended = labelled & (data.target.values == event)
    if not (happened := ended & (duration <= horizon)).any():
        raise InputError(f"No row has the event by the horizon of {horizon:g}.")
    if happened[labelled].all():
        raise InputError(f"Every row has the event by the horizon of {horizon:g}.")
    ipcw = np.zeros(len(data))
    for rows in _periods(data.time, duration, horizon):
        reaching = duration[rows] >= horizon
        if reaching.sum() >= _FEWEST_IN_PERIOD or (reaching | ended[rows]).all():
            ipcw[rows] = censoring_weights(duration[rows], ended[rows], horizon, data.weight[rows])
    target = CensoredTarget(
        np.select([happened, labelled], [event, 1 - event], UNLABELLED),
        classes,
        duration=duration,
        ended=ended,
        ipcw=ipcw,
        horizon=whole(float(horizon)),
        event=event,
    )
    return replace(data, target=target)


def _periods(time: Indices | None, duration: Floats, horizon: float) -> list[Indices]:
    """Later rows are followed for less long, and are tested apart from the earlier ones."""
    rows = np.flatnonzero(~np.isnan(duration))
    if time is None:
        return [rows]
    count = np.clip(np.sum(duration >= horizon) // _REACHING_PER_PERIOD, 1, _MOST_PERIODS)
    period = np.searchsorted(np.quantile(time[rows], np.arange(1, count) / count), time[rows])
    return [rows[period == k] for k in np.unique(period)]
