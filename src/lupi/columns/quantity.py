"""What numbers, dates and durations share: each is one feature."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lupi.columns.column import Column, Facts, Profile
from lupi.solvers.arrays import Floats


@dataclass(frozen=True)
class Quantity(Column):
    """A value below or above the `window` counts as the first or the second of `stand_ins`."""

    window: tuple | None = None
    stand_ins: tuple | None = None

    about: ClassVar[str] = "A number. NaN is missing."  # What its input in an ONNX graph takes.

    def measure(self, cells: Any) -> Floats:
        """Values or raw cells as numbers in the kind's `unit`."""
        raise NotImplementedError

    def show(self, number: float) -> str:
        """A condition on what `measure` gives."""
        return f"at most {number:.4g}" + (f" {self.unit}s" if self.unit else "")

    def output_names(self, name: str) -> list[str]:
        return [name]

    def expand(self, cells: Any, out: Floats) -> None:
        out[:, 0] = self.winsorized(self.measure(cells))

    def winsorized(self, numbers: Floats) -> Floats:
        if not (self.window and self.stand_ins):
            return numbers
        beyond = numbers < self.window[0], numbers > self.window[1]
        # An infinity stays, to be refused.
        return np.select([np.isinf(numbers), *beyond], [numbers, *self.stand_ins], numbers)

    def export(self, graph: Any, name: str) -> Any:
        return self.export_numbers(graph.input(name, float, 1, self.about))

    def export_numbers(self, numbers: Any) -> Any:
        if not (self.window and self.stand_ins):
            return numbers
        (first, last), (low, high) = map(float, self.window), map(float, self.stand_ins)
        within = (numbers > last).where(high, (numbers < first).where(low, numbers))
        return numbers.op("Abs").op("Equal", np.inf).where(numbers, within)

    def describe(self, known: pd.Series) -> Facts:
        """The range, and the 5%, 50% and 95% quantiles of the sizes of the values other than 0."""
        numbers = self.measure(known) if len(known) else np.zeros(1)
        facts = super().describe(known) | {"range": [float(numbers.min()), float(numbers.max())]}
        if len(sizes := np.abs(numbers[numbers != 0])):
            facts["magnitudes"] = np.quantile(sizes, [0.05, 0.5, 0.95], method="nearest").tolist()
        return facts

    def profile(self, known: pd.Series) -> Profile:
        deciles = np.unique(np.quantile(self.measure(known), np.arange(1, 10) / 10))
        return {"deciles": deciles, "shares": self._at_most(known, deciles)}

    def shares(self, known: pd.Series, profile: Profile) -> Iterator[tuple[str, float]]:
        deciles = profile["deciles"]
        return zip(map(self.show, deciles), self._at_most(known, deciles), strict=True)

    def _at_most(self, known: pd.Series, limits: Floats) -> Floats:
        return np.searchsorted(np.sort(self.measure(known)), limits, "right") / len(known)
