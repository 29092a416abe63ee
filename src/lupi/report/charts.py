"""Charts as plain data, which the macros of `charts.html` draw.

Only marks are SVG. Every word is HTML, so the browser wraps it and keeps its size on any screen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lupi.report.axes import Axis

INK, GREY, BLUE, ORANGE = "#1c2430", "#6b7482", "#0b5fa5", "#d55e00"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#555555")


class Mark(NamedTuple):
    """`look` is "line", "thick", "thin", "dashed", "dots", "cloud", "band" or "solid".

    The last two fill the outline that the points make.
    """

    look: str
    x: Any
    y: Any
    colour: str = BLUE

    def points(self, x: Axis, y: Axis) -> list[list[float]]:
        """In percent from the top left, without those that are unknown or add nothing to a line."""
        pairs = np.column_stack(np.broadcast_arrays(x.percent(self.x), 100 - y.percent(self.y)))
        pairs = pairs[np.isfinite(pairs).all(axis=1)].clip(-1e4, 1e4).round(1)
        if self.look != "cloud":
            pairs = pairs[np.diff(pairs, axis=0, prepend=np.nan).any(axis=1)]
        return pairs.tolist()


def band(x: Any, low: Any, high: Any, colour: str = BLUE) -> Mark:
    return Mark("band", np.r_[x, np.flip(x)], np.r_[low, np.flip(high)], colour)


def level(axis: Axis, height: float, look: str = "thin", colour: str = INK) -> Mark:
    """A line across the whole of this horizontal axis."""
    return Mark(look, [axis.low, axis.high], height, colour)


@dataclass(frozen=True)
class Plot:
    """Marks between two axes."""

    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    caption: str = ""


class ChartRow(NamedTuple):
    """A name with its `value`, then marks whose heights are from -1 to 1, then a figure."""

    name: str
    marks: Sequence[Mark]
    figure: str = ""
    value: str = ""
    strong: bool = False


@dataclass(frozen=True)
class RowChart:
    """Named rows along one axis. A line runs through all of them at `guide`."""

    x: Axis
    rows: Sequence[ChartRow]
    guide: float = 0.0
    title: str = ""
    caption: str = ""
    y: Axis = field(default=Axis("", -1, 1, ()), init=False)

    @classmethod
    def along(
        cls, axis: str, rows: Iterable[ChartRow], guide: float = 0.0, **texts: str
    ) -> "RowChart":
        """With an axis of this title that holds every mark."""
        rows = list(rows)
        places = (mark.x for row in rows for mark in row.marks)
        return cls(Axis.over(axis, guide, *places), rows, guide, **texts)


def bar(value: float, colour: str = BLUE) -> list[Mark]:
    return [Mark("solid", [0, value, value, 0], [-0.55, -0.55, 0.55, 0.55], colour)]


def interval(value: float, low: float, high: float, colour: str = BLUE) -> list[Mark]:
    return [Mark("thick", [low, high], 0, colour), Mark("dots", [value], 0, colour)]


def arrow(start: float, end: float, head: float, colour: str) -> list[Mark]:
    """A bar that points from `start` to `end`. `head` is the most that its tip may take."""
    neck = end - np.clip(end - start, -head, head)
    outline = [start, neck, end, neck, start], [-0.6, -0.6, 0, 0.6, 0.6]
    return [Mark("solid", *outline, colour)]
