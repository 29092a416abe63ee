"""Format 3: the records that a model file may hold, each with the fields of its dataclass.

Loading builds nothing that is not listed here. The names are written into files, so once a format
is released they are kept for ever, and a change needs a new format with a reader of the old one.
"""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from inspect import signature
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from lupi.columns.column import kinds
from lupi.columns.schema import Schema
from lupi.images.backbone import Backbone
from lupi.persistence.contents import holds_hidden_values
from lupi.persistence.values import ForeignValue, Record, UnknownName, with_records
from lupi.predictors import links, terms
from lupi.predictors.conformal import Conformal
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.encoder import Encoder
from lupi.predictors.hidden.bags import BagLayout
from lupi.predictors.hidden.fields import EdgeTables
from lupi.predictors.hidden.graphs import Loopy
from lupi.predictors.hidden.learners import LearnerScores, RatedLearner, SiteTree, WeightScores
from lupi.predictors.hidden.model import HiddenSum
from lupi.predictors.hidden.parts import Sampler
from lupi.predictors.hidden.prior import Prior
from lupi.predictors.hidden.sentences import TokenLayout
from lupi.predictors.hidden.table import HiddenColumn, TableLayout
from lupi.predictors.hidden.tagging import Decoded, Tagging
from lupi.predictors.kernels import Kernel
from lupi.predictors.predictor import Predictor
from lupi.predictors.trees import Trees

FORMAT_VERSION = 3

# The value of an attribute that a model does not have, as a kernel model has no `coef_`.
ABSENT = Record("absent", {})

PARTS: dict[str, Any] = {
    "predictor": Predictor,
    "schema": Schema,
    "encoder": Encoder,
    "backbone": Backbone,
    "linear": terms.Linear,
    "constant": terms.Constant,
    "kernel": Kernel,
    "kernel_term": terms.KernelTerm,
    "landmark_term": terms.LandmarkTerm,
    "trees": Trees,
    "sum": terms.Sum,
    "chain": terms.Chain,
    "beside": terms.Beside,
    "probabilities": terms.Probabilities,
    "identity": links.Identity,
    "conformal": Conformal,
    "softmax": links.Softmax,
    "binary_scores": links.BinaryScores,
    "tempered": links.Tempered,
    "cutoff": Cutoff,
    "some_classes": links.SomeClasses,
    # The models that sum over a hidden variable.
    "hidden_sum": HiddenSum,
    "ties": EdgeTables,
    "loopy": Loopy,
    "sampler": Sampler,
    "prior": Prior,
    "weight_scores": WeightScores,
    "learner_scores": LearnerScores,
    "site_tree": SiteTree,
    "rated_learner": RatedLearner,
    "table_layout": TableLayout,
    "hidden_column": HiddenColumn,
    "bag_layout": BagLayout,
    "token_layout": TokenLayout,
    "tagging": Tagging,
    "decoded": Decoded,
}


@cache
def _field_types(part: Any) -> dict[str, Any]:
    annotations = get_type_hints(part)
    return {field.name: _classes(annotations[field.name]) for field in dataclasses.fields(part)}


def _classes(annotation: Any) -> Any:
    """An annotation as `isinstance` takes it. `_try_out` shows a wrong value where that is Any."""
    if (origin := get_origin(annotation)) in (Union, UnionType):
        return tuple(map(_classes, get_args(annotation)))
    if inner := origin or getattr(annotation, "__value__", None):  # An alias, such as NDArray.
        return _classes(inner)
    return {Any: object, float: (float, int)}.get(annotation, annotation)


class FieldError(ValueError):
    """A record lacks a field, has one too many, or has one of the wrong type."""


def saved_attributes(cls: type) -> list[str]:
    """The documented fitted attributes that an estimator's class and its bases list."""
    lists = (vars(base).get("_saved", ()) for base in reversed(cls.__mro__))
    return list(dict.fromkeys(name for names in lists for name in names))


@dataclass(frozen=True)
class Records:
    """Turns objects into records and back. `find_class` gives the estimator of a name, or None."""

    find_class: Callable[[str], Any]

    @cached_property
    def _parts(self) -> dict[str, Any]:
        """With a record for each kind of column."""
        return PARTS | {f"{name} column": kind for name, kind in kinds().items()}

    def is_estimator(self, value: Any) -> bool:
        """Of exactly one of our classes. The code of a subclass would be lost."""
        return self.find_class(type(value).__name__) is type(value)

    def describe(self, value: Any) -> Record:
        for name, part in self._parts.items():
            if type(value) is part:
                saved = _field_types(self._parts[name])
                return Record(name, {field: getattr(value, field) for field in saved})
        if not self.is_estimator(value):
            raise ForeignValue(value)
        fitted = hasattr(value, "predictor_")
        names = saved_attributes(type(value)) if fitted else []
        held = {name: getattr(value, name, ABSENT) for name in names}
        fields = {
            "class": type(value).__name__,
            "parameters": value.get_params(deep=False),
            "attributes": {n: ABSENT if holds_hidden_values(n, v) else v for n, v in held.items()},
            "predictor": value.predictor_ if fitted else None,
        }
        return Record("estimator", fields)

    def build(self, value: Any, *, earlier_format: bool = False) -> Any:
        """The value with an object for each record in it.

        A parameter that is later than the file takes its default, which is what the model did.
        """

        def built(value: Record) -> Any:
            if value.name == ABSENT.name and not value.fields:
                return ABSENT
            if value.name == "estimator":
                return self._estimator(with_records(value.fields, built), earlier_format)
            if value.name not in self._parts:
                raise UnknownName(value.name)
            part, fields = self._parts[value.name], with_records(value.fields, built)
            _check_fields(value.name, fields, _field_types(part))
            return part(**fields)

        return with_records(value, built)

    def build_for_prediction(self, estimator: Record) -> Any:
        """An object with the estimator's plain values and its `predictor_`, but none of its code.

        That spares importing scikit-learn, which takes longer than most predictions.
        """
        values = estimator.fields["parameters"] | estimator.fields["attributes"]
        model = type(estimator.fields["class"], (), {})()
        vars(model).update(
            (name, self.build(value))
            for name, value in (values | {"predictor_": estimator.fields["predictor"]}).items()
            if not _holds_estimator(value) and getattr(value, "name", None) != ABSENT.name
        )
        _try_out(model.predictor_)
        return model

    def _estimator(self, fields: dict[str, Any], earlier_format: bool) -> Any:
        types = {"parameters": dict, "attributes": dict, "predictor": Predictor | None}
        _check_fields("estimator", fields, {"class": str} | types)
        name, parameters, attributes = fields["class"], fields["parameters"], fields["attributes"]
        if (cls := self.find_class(name)) is None:
            raise UnknownName(name)
        known = list(signature(cls).parameters)
        saved = [] if fields["predictor"] is None else saved_attributes(cls)
        for what, found, expected in (
            ("parameters", parameters, known),
            ("attributes", attributes, saved),
        ):
            wanted = [each for each in expected if each in found or not earlier_format]
            _check_fields(f"{name} {what}", found, dict.fromkeys(wanted, object))
        estimator = cls(**parameters)
        vars(estimator).update({n: value for n, value in attributes.items() if value is not ABSENT})
        if fields["predictor"] is not None:
            _try_out(fields["predictor"])
            estimator.predictor_ = fields["predictor"]
        return estimator


def _holds_estimator(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return any(map(_holds_estimator, value.values() if type(value) is dict else value))
    return isinstance(value, Record) and value.name == "estimator"


def _check_fields(record: str, fields: Mapping[str, Any], types: Mapping[str, Any]) -> None:
    if missing := [name for name in types if name not in fields]:
        raise FieldError(f"the field {missing[0]!r} of its {record} is missing")
    for name, value in fields.items():
        if name not in types:
            raise FieldError(f"its {record} has the unknown field {name[:80]!r}")
        if not isinstance(value, types[name]):
            raise FieldError(f"the field {name!r} of its {record} has the wrong type")


def _try_out(predictor: Predictor) -> None:
    """Predict one empty row, which shows at load whether the arrays fit together."""
    if predictor.n_columns is not None:
        row = np.full((1, predictor.n_columns), 0.0 if predictor.encoder is None else np.nan)
    elif hasattr(predictor.scores, "example"):  # a bag or a sentence
        row = predictor.scores.example()
    else:
        return
    with np.errstate(all="ignore"):
        predictor.predict(row)
        if predictor.link.has_probabilities and (
            predictor.classes is None or predictor.probabilities(row).size != len(predictor.classes)
        ):
            raise FieldError("its scores do not match its classes")
