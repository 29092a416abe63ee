"""The names of the methods for tables, as `compare` and the command line know them."""

from difflib import get_close_matches
from typing import Any

import lupi

METHODS = {
    "auto": "AutoClassifier",
    "plain": "PlainClassifier",
    "lir": "LIRClassifier",
    "rpr": "RPRClassifier",
    "lir-rpr": "LIRRPRClassifier",
    "svm-plus": "SVMPlusClassifier",
    "margin-transfer": "MarginTransferClassifier",
    "rank-transfer": "RankTransferClassifier",
    "svm-2k": "SVM2KClassifier",
    "multi-view": "MultiViewClassifier",
    "multi-task": "MultiTaskClassifier",
    "two-stage": "TwoStageClassifier",
    "adaboost-plus": "AdaBoostPlusClassifier",
    "incomplete-boosting": "IncompleteBoostingClassifier",
    "distillation": "DistillationClassifier",
}
_OTHER_SPELLINGS = {"svm2k": "svm-2k", "boosting": "incomplete-boosting"}


def canonical_name(name: str) -> str:
    """The key of `METHODS` that a user means by `name`."""
    key = name.strip().lower().replace("_", "-")
    key = _OTHER_SPELLINGS.get(key, key)
    if key not in METHODS:
        close = get_close_matches(key, METHODS, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"Unknown method {name!r}.{hint} The methods are: {', '.join(METHODS)}.")
    return key


def make_estimator(name: str) -> Any:
    """A new estimator with default parameters."""
    return getattr(lupi, METHODS[canonical_name(name)])()
