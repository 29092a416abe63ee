"""The scale of a chart: where a value falls, and ticks whose labels have room on a phone."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from lupi.solvers.arrays import Floats

_LETTERS_ACROSS = 32
"""How many digits of a tick's label the narrowest chart holds side by side."""
_MOST_STEPS, _MARGIN = 6, 0.03
_SECONDS_IN = {"Y": 365.2425 * 86400, "M": 365.2425 * 7200, "D": 86400, "m": 60, "s": 1}


@dataclass(frozen=True)
class Axis:
    """`ticks` are pairs of a value and its label."""

    title: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    @classmethod
    def over(cls, title: str, *values: Any) -> Self:
        """Round ticks, and room for every finite value in these numbers and arrays."""
        low, high = _limits(values)
        return cls(title, low, high, _round_ticks(low, high, _number_label))

    @classmethod
    def of_times(cls, title: str, seconds: Floats) -> Self:
        """For seconds since 1970, with ticks at whole years, months, days, minutes or seconds."""
        low, high = _limits([seconds])
        unit: Any = next((u for u, size in _SECONDS_IN.items() if high - low > 2 * size), "s")

        def label(count: float, step: float) -> str:
            return str(np.datetime64(round(count), unit)).replace("T", " ")

        size = _SECONDS_IN[unit]
        ticks = _round_ticks(low / size, high / size, label, least_step=1)
        return cls(title, low, high, tuple((count * size, text) for count, text in ticks))

    @classmethod
    def labelled(cls, title: str, values: Floats, labels: Iterable[str]) -> Self:
        """Ticks at these rising values, but for those that would run into the one before."""
        low, high = _limits([values])
        ticks: list[tuple[float, str]] = []
        for tick in zip(values, labels, strict=True):
            if not ticks or _are_apart(ticks[-1], tick, low, high):
                ticks.append(tick)
        return cls(title, low, high, tuple(ticks))

    def percent(self, values: Any) -> Any:
        return 100 * ((np.asarray(values, float) - self.low) / (self.high - self.low))

    @property
    def letters(self) -> int:
        return max((len(label) for _, label in self.ticks), default=0)


def _limits(values: Iterable[Any]) -> tuple[float, float]:
    joined = np.concatenate([np.ravel(np.asarray(each, float)) for each in values])
    finite = joined[np.isfinite(joined)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    margin = _MARGIN * (high - low)
    if margin <= 1e-13 * abs(high):
        margin = abs(high) / 10 or 1.0
    return low - margin, high + margin


def _round_ticks(
    low: float, high: float, label: Callable[[float, float], str], least_step: float = 0
) -> tuple[tuple[float, str], ...]:
    """The multiples of the finest step, of 1, 2 or 5 times a power of ten, whose labels fit."""
    finest = max((high - low) / _MOST_STEPS, least_step)
    power = 10.0 ** math.floor(math.log10(finest))
    for step in (power * k for k in (1, 2, 5, 10, 20, 50, 100) if power * k >= finest):
        counts = range(math.ceil(low / step), math.floor(high / step) + 1)
        ticks = tuple((k * step, label(k * step, step)) for k in counts)
        if all(_are_apart(*pair, low, high) for pair in pairwise(ticks)):
            break
    return ticks


def _are_apart(left: tuple[float, str], right: tuple[float, str], low: float, high: float) -> bool:
    def centre(value: float, label: str) -> float:  # A label at an end is pushed inside.
        place, half = _LETTERS_ACROSS * ((value - low) / (high - low)), len(label) / 2
        return min(max(place, half), _LETTERS_ACROSS - half)

    return centre(*right) - centre(*left) >= (len(left[1]) + len(right[1])) / 2 + 0.5


def _number_label(value: float, step: float) -> str:
    exponent = math.floor(math.log10(step) + 1e-9)
    if value == 0:
        return "0"
    if -5 <= exponent <= 5:
        return f"{value:,.{max(-exponent, 0)}f}"
    return np.format_float_scientific(value, 13, trim="-", exp_digits=1).replace("+", "")
