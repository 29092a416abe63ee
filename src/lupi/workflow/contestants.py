"""The methods that `compare` is asked to try, and the model that they are to beat."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from lupi import registry
from lupi.assessment.against import GivenPredictions
from lupi.assessment.experiment import AGAINST, CEILING, CONTROL
from lupi.assessment.runner import Arm
from lupi.core.target import Target
from lupi.core.task import check_suits
from lupi.messages import InputError, Option, listed, quoted
from lupi.model_selection.scoring import Scorer
from lupi.registry import CLASSIFICATION, REGRESSION

DEFAULT_METHODS = ("auto", "lir", "rpr")


def named_methods(methods: Any, task: str, with_against: bool) -> dict[str, Any]:
    if methods is None:
        methods = DEFAULT_METHODS
    if isinstance(methods, str) or hasattr(methods, "fit"):
        methods = [methods]
    pairs = methods.items() if isinstance(methods, Mapping) else [(None, each) for each in methods]
    reserved = [CONTROL, CEILING, *[AGAINST] * with_against]
    named: dict[str, Any] = {}
    for label, method in pairs:
        if isinstance(method, str):
            method = registry.make_estimator(method, task)
        _check_estimator(method, task, "A method must be a name or an estimator instance")
        name = stem = registry.method_name(method) if label is None else str(label)
        copies = 1
        while name in named or name in reserved:
            copies += 1
            name = f"{stem} {copies}"
        named[name] = method
    return named


def _check_estimator(estimator: Any, task: str, *wanted: str | Option) -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, n) for n in ("fit", "get_params")):
        raise InputError(*wanted, f"; got {estimator!r}.")
    for mixin, own in (ClassifierMixin, CLASSIFICATION), (RegressorMixin, REGRESSION):
        if isinstance(estimator, mixin):
            check_suits(type(estimator).__name__, own, task)


def method_arms(methods: Mapping[str, Any], fixed: Any) -> dict[str, Arm]:
    """Each method, with those of its parameters that `fixed` names."""
    held: dict[str, list[str]] = {label: [] for label in methods}
    asked = fixed.items() if isinstance(fixed, Mapping) else [(None, fixed or ())]
    for label, names in asked:
        if label is not None and label not in methods:
            raise InputError(
                Option("fixed"),
                " takes the names of parameters, or lists of them by the label of a method, but "
                f"{quoted(label)} is not among {listed(methods)}.",
            )
        owners = list(methods) if label is None else [label]
        for name in [names] if isinstance(names, str) else names:
            # In a Pipeline, "alpha" also stands for "step__alpha".
            found = [
                (owner, parameter)
                for owner in owners
                for parameter in methods[owner].get_params()
                if f"__{parameter}".endswith(f"__{name}")
            ]
            if not found:
                raise InputError(
                    Option("fixed"), f" names {quoted(name)}, no parameter of {listed(owners)}."
                )
            for owner, parameter in found:
                held[owner].append(parameter)
    return {label: Arm(method, fixed=tuple(held[label])) for label, method in methods.items()}


def rival_of(
    against: Any, X: Any, target: Target, scorer: Scorer, positive: Any
) -> tuple[Any, str]:
    """The model that the user has, and what to call it."""
    if against is None:
        return None, ""
    if not isinstance(against, pd.DataFrame | pd.Series) and hasattr(against, "predict"):
        wanted = " takes predictions, or an estimator instance that can be cloned"
        _check_estimator(against, target.task, Option("against"), wanted)
        return against, type(against).__name__
    name = against.name if isinstance(against, pd.Series) else None
    given = GivenPredictions.of(against, X, target, scorer, positive)
    return given, "your predictions" if name is None else str(name)
