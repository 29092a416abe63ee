"""From a user's wish, such as a sensitivity, to a model that predicts with a cutoff."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from lupi.core.positive import positive_position
from lupi.messages import Doubt, InputError, Option, counted, note, quoted, warn
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Indices, effective_count

RULES = ("sensitivity", "specificity", "cost", "cutoff")

# With fewer held-out rows of a class, a share of them is known to about 10 points at best.
_FEW_ROWS = 30


@dataclass(frozen=True)
class CutoffRule:
    """One of `RULES` and its value. That of "cost" is the costs of a miss and of a false alarm."""

    name: str
    value: Any

    @classmethod
    def of(cls, **given: Any) -> Self | None:
        """The one rule among these keywords that has a value, checked."""
        names = [name for name, value in given.items() if value is not None]
        if len(names) > 1:
            raise InputError(
                Option(names[0]), " and ", Option(names[1]), " each set the cutoff. Pass only one."
            )
        if not names:
            return None
        name, value = names[0], given[names[0]]
        return cls(name, _costs(value) if name == "cost" else _share(name, value))

    def choose(self, happened: np.ndarray, probabilities: Floats, weight: Floats) -> float:
        """The cutoff, from held-out rows."""
        from lupi.assessment import cutoffs  # Prediction need not wait for scipy.stats.

        if self.name == "cutoff":
            return self.value
        if happened.all() or not happened.any():
            raise InputError(
                Option(self.name),
                " needs held-out rows of the positive class and of another, and there are too few "
                "rows to hold them out. Pass ",
                *(Option("cutoff"), " instead."),
            )
        if self.name == "cost":
            return cutoffs.for_cost(happened, probabilities, weight, *self.value)
        rows = round(effective_count(weight[happened == (self.name == "sensitivity")]))
        if rows < _FEW_ROWS:
            warn(
                Doubt(
                    f"The cutoff rests on {counted(rows, 'held-out row')}, so the {self.name} on "
                    f"new rows may be well away from {self.value:g}."
                )
            )
        find = cutoffs.for_sensitivity if self.name == "sensitivity" else cutoffs.for_specificity
        return find(happened, probabilities, weight, self.value)


def known_positive(predictor: Predictor, positive: int | None) -> int | None:
    """This class, or else the one that the model's own cutoff is about."""
    link = predictor.link
    return link.positive if positive is None and isinstance(link, Cutoff) else positive


def with_cutoff(predictor: Predictor, positive: int | None, cutoff: Any) -> Predictor:
    """The model with this cutoff in place of its own. None changes nothing."""
    if cutoff is None:
        return predictor
    classes: Any = predictor.classes
    if (known := known_positive(predictor, positive)) is None:
        known = positive_position(classes, None, Option("cutoff")) or 0
    if not predictor.link.has_probabilities:
        raise InputError(Option("cutoff"), " is a probability, but this model has only scores.")
    link = predictor.link.link if isinstance(predictor.link, Cutoff) else predictor.link
    return replace(predictor, link=Cutoff(link, len(classes), known, _share("cutoff", cutoff)))


def chosen_classes(predictor: Predictor, probabilities: Floats) -> Indices:
    link = predictor.link
    return link.choose(probabilities) if isinstance(link, Cutoff) else probabilities.argmax(axis=1)


def achieved(happened: np.ndarray, said: np.ndarray, weight: Floats) -> dict[str, int]:
    """The confusion table of one class against the rest, with a mean weight as one row."""
    table = np.bincount(2 * ~happened + ~said, weight, 4) * len(weight) / (weight.sum() or 1)
    names = "found", "missed", "false_alarms", "cleared"
    return dict(zip(names, map(round, table.tolist()), strict=True))


def point_out_misses(
    classes: np.ndarray, rare: int, found: int, total: int, rows: str, positive: int | None
) -> None:
    label = classes.tolist()[rare]
    advice: list[str | Option] = [] if rare == positive else [", with ", Option("positive", label)]
    note(
        f"Predicting the likeliest class misses {total - found:,} of the {total:,} {rows} rows of "
        f"the rare class {quoted(label)}. To find more, pass ",
        *(Option("sensitivity", 0.9), ", ", Option("specificity"), ", ", Option("cost")),
        *(" or ", Option("cutoff")),
        *advice,
        ".",
    )


def _share(name: str, value: Any) -> float:
    zero_is_allowed = name == "cutoff"
    if not isinstance(value, Real) or not 0 <= float(value) <= 1 or not (value or zero_is_allowed):
        example = 0.2 if zero_is_allowed else 0.9
        raise InputError(
            Option(name), f" takes a number between 0 and 1, such as {example}, not {value!r}."
        )
    return float(value)


def _costs(value: Any) -> tuple[float, float]:
    try:
        miss, false_alarm = map(float, value.split(":") if isinstance(value, str) else value)
        if 0 < miss < np.inf and 0 < false_alarm < np.inf:
            return miss, false_alarm
    except (TypeError, ValueError):
        pass
    raise InputError(
        Option("cost"),
        " takes the cost of a miss and that of a false alarm, both above 0, as in ",
        *(Option("cost", "5:1"), f", not {quoted(value)}."),
    )
