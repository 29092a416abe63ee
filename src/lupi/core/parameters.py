"""What each parameter may be. A name means the same in every estimator, so one table serves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """A test of a value, and how to describe the values that pass. Combine with `|`."""

    description: str
    accepts: Callable[[Any], Any]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def one_of(*options: str | None) -> Rule:
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: (value is None or isinstance(value, str)) and value in options,
    )


def number(description: str, test: Callable[[Any], bool], kind: type = Real) -> Rule:
    return Rule(
        description,
        lambda value: (
            isinstance(value, kind)
            and not isinstance(value, bool)
            and math.isfinite(value)  # type: ignore[arg-type]
            and test(value)
        ),
    )


def having(method: str, description: str) -> Rule:
    return Rule(description, lambda value: hasattr(value, method) and not isinstance(value, type))


POSITIVE = number("a number above 0", lambda value: value > 0)
NON_NEGATIVE = number("a number of at least 0", lambda value: value >= 0)
FRACTION = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
COUNT = number("an integer of at least 1", lambda value: value >= 1, Integral)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
NONE = one_of(None)

KERNEL_RULES = {
    "kernel": one_of("linear", "rbf", "poly") | Rule("a callable", callable),
    "gamma": one_of("scale", "auto") | POSITIVE,
    "degree": COUNT,
    "coef0": NON_NEGATIVE,
}
_IN_BOTH_SPACES = {"alpha": POSITIVE, "C": POSITIVE, **KERNEL_RULES}
RULES = {
    **_IN_BOTH_SPACES,
    **{f"hidden_{name}": rule for name, rule in _IN_BOTH_SPACES.items()},
    **{f"relationship_{name}": rule for name, rule in KERNEL_RULES.items()},
    "loss": one_of("squared", "hinge", "squared_hinge", "logistic"),
    "hidden_weight": NON_NEGATIVE,
    "coupling": NON_NEGATIVE,
    "imitation": FRACTION,
    "temperature": POSITIVE,
    "cache_size": POSITIVE,
    "n_iter_no_change": COUNT,
    "regressor": NONE | having("predict", "a regressor"),
    "include_primary": BOOLEAN,
    "use_hidden": BOOLEAN,
    "multi_class": one_of("ovo", "ovr"),
    "hidden_transformer": one_of("auto", None) | having("fit_transform", "a transformer"),
    "tol": POSITIVE,
    "max_iter": COUNT,
    "random_state": NONE
    | number("an integer from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32, Integral)
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState)),
}


def check_parameters(estimator: Any, rules: dict[str, Rule]) -> None:
    """Raise ValueError for the first parameter that breaks its rule."""
    for name, value in vars(estimator).items():
        if name in rules and not rules[name].accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{rules[name].description}, not {value!r}."
            )


def position_of(column: Any, names: list[Any], positions: range, parameter: str) -> int:
    """Of the hidden column that a parameter gives by its name or by one of `positions`."""
    if isinstance(column, str) and column in names:
        return names.index(column)
    if isinstance(column, Integral) and int(column) in positions:
        return int(column) % positions.stop
    known = names or f"0 to {positions.stop - 1}"
    raise ValueError(f"{parameter} names {column!r}, but the hidden columns are {known}.")
