"""What a saved model would give away of the rows that it was trained on."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from lupi.columns.column import Column
from lupi.predictors.terms import KernelTerm


def training_rows(predictor: Any) -> int:
    """How many rows it holds as support vectors. Its kernels share theirs."""
    kernels = (part for part in _parts(predictor) if type(part) is KernelTerm)
    return max((kernel.support.shape[0] for kernel in kernels), default=0)


def holds_hidden_values(name: str, value: Any) -> bool:
    """Whether an attribute that prediction does not need has values of the hidden columns."""
    if name == "hidden_classifiers_":  # Their classes are such values.
        return bool(value)
    if name not in ("hidden_transformer_", "teacher_"):
        return False
    model = getattr(value, "predictor_", value)
    columns = (part for part in _parts(model) if isinstance(part, Column))
    return bool(training_rows(model)) or any(each != each.anonymous() for each in columns)


def _parts(value: Any) -> Iterator[Any]:
    yield value
    inner: Any = ()
    if is_dataclass(value) and not isinstance(value, Column):
        inner = (getattr(value, field.name) for field in fields(value))
    elif isinstance(value, tuple | dict):
        inner = value.values() if isinstance(value, dict) else value
    for each in inner:
        yield from _parts(each)
