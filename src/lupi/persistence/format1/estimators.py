"""Each class of format 1: its parameters, the attributes that are kept, and its predictor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lupi.persistence.format1 import boosting
from lupi.persistence.format1.records import State, encoder, predictor, record
from lupi.persistence.values import Record, UnknownName, with_records
from lupi.predictors import trees

# The width of AutoClassifier's Gaussian kernels.
_AUTO_GAMMA = 0.4


def upgrade(value: Any) -> Any:
    """The value with format 2's records in place of format 1's objects."""
    return with_records(value, _upgraded)


def _upgraded(value: Record) -> Any:
    if value.name != "object":
        raise UnknownName(value.name)
    name, state = value.fields["class"], upgrade(value.fields["state"])
    if name == "FrameEncoder":
        return record("transformer", encoder=encoder(state), max_categories=state["max_categories"])
    if name == "LinearRegressor":
        return record("linear", coef=state["coef"].T, intercept=state["intercept"])
    if name in _PLAIN_PARTS:
        return state
    if name not in _ESTIMATORS:
        raise UnknownName(name)
    known = _ESTIMATORS[name]
    parameters = {each: state[each] for each in known.parameters.split()}
    fitted = len(state) > len(parameters)
    attributes = {}
    for each in ("classes_", *known.attributes.split()) if fitted else ():
        old, _, new = each.rstrip("?").partition(">")
        if old in state or not each.endswith("?"):
            attributes[new or old] = state[old]
    fields = {"class": name, "parameters": parameters, "attributes": attributes}
    return Record("estimator", fields | {"predictor": known.predictor(state) if fitted else None})


def _binary_scores(state: State, strategy: str, log_odds: bool) -> Record:
    n_classes = len(state["classes_"])
    return record("binary_scores", n_classes=n_classes, strategy=strategy, log_odds=log_odds)


def _binary(state: State) -> Record:
    if state["kernel_"] is None:
        scores = record("linear", coef=state["coef_"], intercept=state["intercept_"])
    else:
        term = record(
            "kernel_term",
            kernel=Record("kernel", state["kernel_"]),
            support=state["support_vectors_"],
            dual_coef=state["dual_coef_"],
            scales=None,
        )
        scores = record("sum", terms=(term, record("constant", values=state["intercept_"])))
    link = _binary_scores(state, state["multi_class"], state.get("loss") == "logistic")
    return predictor(scores, link, state)


def _auto(state: State) -> Record:
    smooth, columns = state["ensemble_"]["kernel"], state["columns_"]
    terms: list[Any] = [record("linear", coef=smooth["linear"].T, intercept=smooth["intercept"])]
    kernel = record("kernel", function="rbf", gamma=_AUTO_GAMMA, degree=3, coef0=0.0)
    for metric, dual_coef in zip(smooth["metrics"], smooth["heights"], strict=True):
        fields = {"support": smooth["landmarks"], "dual_coef": dual_coef.T}
        terms.append(record("kernel_term", kernel=kernel, scales=np.sqrt(metric), **fields))
    n_classes, boosted = len(state["classes_"]), []
    outputs = np.array([[-0.5, 0.5]]) if n_classes == 2 else np.eye(n_classes)
    ensemble = state["ensemble_"]
    for each, weight in zip(ensemble["trees"], ensemble["tree_weights"], strict=True):
        terms.append(record("constant", values=weight * each["start"]))
        if each["text"]:
            boosted.append(trees.from_lightgbm(each["text"], weight * outputs))
    if boosted:
        terms.append(trees.joined(boosted))
    robust = columns["encoder"].fields["encoder"].fields | {
        "tails": columns["tails"],
        "weights": columns["scale"],
        "flagged": columns["gaps"],
        "flag": columns["step"],
    }
    scores = record("sum", terms=tuple(terms))
    return predictor(scores, record("softmax"), state, Record("encoder", robust))


def _adaboost(state: State) -> Record:
    n_classes, weights = len(state["classes_"]), state["estimator_weights_"]
    codes = (n_classes * np.eye(n_classes) - 1) / (n_classes - 1)
    codes = np.array([[-2.0], [2.0]]) if n_classes == 2 else codes
    below, above = ((weights / weights.sum())[:, None] * codes[side] for side in state["votes_"].T)
    stumps = trees.stumps(state["columns_"], state["thresholds_"], above - below)
    scores = record("sum", terms=(stumps, record("constant", values=below.sum(axis=0))))
    if state["columns_"].max() >= state["n_features_in_"]:
        scores = record("chain", steps=(record("beside", term=state["regressor_"]), scores))
    return predictor(scores, _binary_scores(state, "ovr", False), state)


def _around(state: State, estimator: Record, *before: Record, encoder: Any = None) -> Record:
    """The predictor of an estimator that hands its rows, after some steps, to another."""
    inner = estimator.fields["predictor"].fields
    if encoder is None and not before:
        encoder, scores = inner["encoder"], inner["scores"]
    else:
        steps = (*before, *filter(None, [inner["encoder"]]), inner["scores"])
        scores = record("chain", steps=steps) if len(steps) > 1 else steps[0]
    link, classes = inner["link"], state["classes_"]
    if len(inner["classes"]) < len(classes):
        positions = np.searchsorted(classes, inner["classes"])
        link = record("some_classes", link=link, positions=positions, n_classes=len(classes))
    return predictor(scores, link, state, encoder)


def _distillation(state: State) -> Record:
    return _around(state, state["student_"])


def _two_stage(state: State) -> Record:
    if (first := state["regressor_"]) is None:
        return _around(state, state["classifier_"])
    first = record("beside", term=first) if state["include_primary"] else first
    return _around(state, state["classifier_"], first)


def _table_model(state: State) -> Record:
    names = list(state["columns_"])
    columns = state | {"n_features_in_": len(names), "feature_names_in_": names}
    first = state["encoder_"] and state["encoder_"].fields["encoder"]
    fields = _around(columns, state["estimator_"], encoder=first).fields
    if state["sharpness_"] is not None:
        fields["link"] = record(
            "tempered", link=fields["link"], temperature=1 / state["sharpness_"]
        )
    return Record("predictor", fields)


class _Estimator(NamedTuple):
    """Names apart by spaces. An attribute may be optional (`name?`) or renamed (`old>new`)."""

    parameters: str
    attributes: str
    predictor: Callable[[State], Record]


_COLUMNS = "n_features_in_ feature_names_in_?"
_HIDDEN = f"{_COLUMNS} hidden_transformer_?"
_BINARY = f"{_HIDDEN} coef_? support_vectors_? dual_coef_? intercept_ objective_ n_iter_"
_TWO_MODELS = f"{_BINARY} hidden_coef_? hidden_intercept_"
_SOLVER = "multi_class tol max_iter random_state"
_KERNEL = f"kernel gamma degree coef0 {_SOLVER}"
_KERNELS = f"{_KERNEL} hidden_kernel hidden_gamma hidden_degree hidden_coef0 hidden_transformer"
_SECONDARY = f"loss alpha hidden_alpha hidden_weight include_primary {_KERNELS}"
_BOOSTING = (
    "loss alpha observed_weight solver hidden_model hidden_alpha hidden_given_label n_samples "
    "decision baseline learning_rate tol max_iter random_state"
)
_LEARNERS = f"{_BOOSTING} learner max_depth validation_fraction n_iter_no_change"
_BOOSTED = (
    "coef_? hidden_coef_? intercept_? validation_history_? objective_history_ objective_ n_iter_"
)

_ESTIMATORS = {
    "PlainClassifier": _Estimator(f"loss alpha {_KERNEL}", _BINARY, _binary),
    "LIRClassifier": _Estimator(f"coupling {_SECONDARY}", _TWO_MODELS, _binary),
    "RPRClassifier": _Estimator(
        f"loss alpha coupling hidden_transformer {_KERNEL}", _BINARY, _binary
    ),
    "LIRRPRClassifier": _Estimator(
        f"lir_coupling rpr_coupling feature_columns label_columns {_SECONDARY}",
        _TWO_MODELS,
        _binary,
    ),
    "MultiViewClassifier": _Estimator(f"coupling {_SECONDARY}", _TWO_MODELS, _binary),
    "MultiTaskClassifier": _Estimator(
        f"alpha coupling hidden_transformer {_SOLVER}", f"{_BINARY} task_covariance_", _binary
    ),
    "MarginTransferClassifier": _Estimator(f"C hidden_C {_KERNELS}", _TWO_MODELS, _binary),
    "RankTransferClassifier": _Estimator(f"C hidden_C max_pairs {_KERNELS}", _TWO_MODELS, _binary),
    "SVM2KClassifier": _Estimator(
        f"C hidden_C coupling epsilon cache_size {_KERNELS}", _TWO_MODELS, _binary
    ),
    "SVMPlusClassifier": _Estimator(
        f"loss C hidden_alpha slack_penalty cache_size {_KERNELS}", _TWO_MODELS, _binary
    ),
    "AdaBoostPlusClassifier": _Estimator(
        "n_estimators learning_rate hidden_alpha regressor hidden_transformer random_state",
        f"{_HIDDEN} columns_ thresholds_ votes_ estimator_weights_ estimator_errors_ regressor_",
        _adaboost,
    ),
    "TwoStageClassifier": _Estimator(
        "regressor classifier include_primary hidden_alpha loss alpha n_folds hidden_transformer "
        + _SOLVER,
        f"{_HIDDEN} regressor_ classifier_ n_iter_",
        _two_stage,
    ),
    "DistillationClassifier": _Estimator(
        "teacher student imitation temperature include_primary n_folds use_hidden alpha "
        "hidden_alpha hidden_transformer random_state",
        f"{_HIDDEN} teacher_ student_",
        _distillation,
    ),
    "AutoClassifier": _Estimator("use_hidden random_state", f"{_COLUMNS} ways_>students_", _auto),
    "IncompleteBoostingClassifier": _Estimator(
        f"n_bins {_LEARNERS}", f"{_COLUMNS} {_BOOSTED}", boosting.table
    ),
    "BagBoostingClassifier": _Estimator(
        f"pooling {_LEARNERS}", f"n_features_in_ {_BOOSTED}", boosting.bags
    ),
    "SequenceTagger": _Estimator(
        f"tag_window {_BOOSTING}", f"tags_ vocabulary_ {_BOOSTED}", boosting.tagger
    ),
    "TableModel": _Estimator(
        "method params scoring positive n_jobs random_state",
        "estimator_ encoder_ best_params_ class_counts_ n_rows_ n_hidden_rows_ target_ threshold_ "
        "columns_ hidden_columns_ table_columns_ left_out_ missing_",
        _table_model,
    ),
}
# These become their state, for the reader of the estimator that holds them.
_PLAIN_PARTS = {"AutoColumns", "AutoEnsemble", "AutoKernelScores", "AutoTrees", "Kernel"}
_PLAIN_PARTS |= {"BoostingColumn", "BoostingPrior", "BoostingTree"}
