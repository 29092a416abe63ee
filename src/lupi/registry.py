"""The one list of what lupi offers, by name. Nothing is imported until it is asked for."""

from importlib import import_module
from typing import Any, NamedTuple

from lupi.messages import suggestion

CLASSIFICATION, REGRESSION = "classification", "regression"


class Method(NamedTuple):
    """The estimators of one method for tables, each as "module:class"."""

    classifier: str
    regressor: str | None = None


# A line here puts a method in `lupi`, `compare`, the command line, model files and the tests.
METHODS = {
    "auto": Method("auto.classifier:AutoClassifier", "auto.regressor:AutoRegressor"),
    "plain": Method("methods.plain:PlainClassifier", "methods.plain:PlainRegressor"),
    "lir": Method("methods.lir:LIRClassifier", "methods.lir:LIRRegressor"),
    "rpr": Method("methods.rpr:RPRClassifier", "methods.rpr:RPRRegressor"),
    "lir-rpr": Method("methods.lir_rpr:LIRRPRClassifier"),
    "svm-plus": Method("methods.svm_plus:SVMPlusClassifier"),
    "margin-transfer": Method("methods.margin_transfer:MarginTransferClassifier"),
    "rank-transfer": Method("methods.rank_transfer:RankTransferClassifier"),
    "svm-2k": Method("methods.svm2k:SVM2KClassifier"),
    "multi-view": Method("methods.multi_view:MultiViewClassifier"),
    "multi-task": Method("methods.multi_task:MultiTaskClassifier"),
    "two-stage": Method("methods.two_stage:TwoStageClassifier"),
    "adaboost-plus": Method("methods.adaboost_plus:AdaBoostPlusClassifier"),
    "incomplete-boosting": Method("boosting.table:IncompleteBoostingClassifier"),
    "distillation": Method(
        "methods.distillation:DistillationClassifier", "methods.distillation:DistillationRegressor"
    ),
}
# The estimators whose X is not a table.
_OTHER_ESTIMATORS = ("boosting.bags:BagBoostingClassifier", "boosting.tagger:SequenceTagger")


def by_name(*paths: str | None) -> dict[str, str]:
    """The module of each name, from paths such as "methods.lir:LIRClassifier"."""
    return {path.partition(":")[2]: f"lupi.{path.partition(':')[0]}" for path in paths if path}


ESTIMATORS = by_name(*(path for method in METHODS.values() for path in method), *_OTHER_ESTIMATORS)


def estimator_class(name: str) -> Any:
    return getattr(import_module(ESTIMATORS[name]), name)


def method_name(estimator: Any) -> str:
    """The key in `METHODS` of an estimator's class, or else the name of the class."""
    name = type(estimator).__name__
    return next((key for key, method in METHODS.items() if name in by_name(*method)), name)


def is_table_method(estimator: Any) -> bool:
    """Whether this is one of the methods that have a name, all of which take any table."""
    return type(estimator).__module__.startswith("lupi.") and method_name(estimator) in METHODS


def make_estimator(name: str, task: str = CLASSIFICATION) -> Any:
    """A new estimator with default parameters."""
    key = name.strip().lower().replace("_", "-")
    if key not in METHODS:
        hint = suggestion(key, METHODS)
        raise ValueError(f"Unknown method {name!r}.{hint} The methods are: {', '.join(METHODS)}.")
    path = METHODS[key].classifier if task == CLASSIFICATION else METHODS[key].regressor
    if path is None:
        others = ", ".join(other for other, method in METHODS.items() if method.regressor)
        raise ValueError(
            f"The method {key} predicts classes only. These predict numbers: {others}."
        )
    return estimator_class(path.partition(":")[2])()
