"""Generalized distillation: a student on X learns from a teacher that sees the hidden columns."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import check_random_state

from lupi.columns.schema import not_numbers
from lupi.core import validation
from lupi.core.base import HiddenClassifier, HiddenEstimator, HiddenRegressor, fitted_attributes
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData, pick_rows
from lupi.core.encoding import fit_encoder
from lupi.core.parameters import NONE, having, number
from lupi.core.parts import fit_classifier, fit_with, predictor_of, seeded, takes
from lupi.messages import Doubt, HiddenInformationWarning, warn
from lupi.methods.plain import PlainClassifier, PlainRegressor
from lupi.model_selection.folds import assign_folds, row_keys
from lupi.predictors.links import for_each_class
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Indices, Matrix, side_by_side

# The parameters that leave the teacher as it is.
_STUDENT_SIDE = ("alpha", "imitation", "temperature")
# A class with less of a row's weight than this gets no copy of the row.
_NEGLIGIBLE = 1e-6


@dataclass(eq=False, repr=False)
class _Distillation(HiddenEstimator):
    """Who sees what, and in which fold. A subclass says what the teacher hands to the student."""

    teacher: Any = None
    student: Any = None
    _: KW_ONLY
    imitation: float = 0.5
    include_primary: bool = True
    n_folds: int | None = 5
    use_hidden: bool = True
    alpha: float = 1.0
    hidden_alpha: float = 1.0
    hidden_transformer: Any = "auto"
    random_state: Any = 0

    _saved: ClassVar[tuple[str, ...]] = ("teacher_", "student_", "hidden_transformer_")
    _rules: ClassVar[dict] = {
        "teacher": NONE | having("fit", "an estimator"),
        "student": NONE | having("fit", "an estimator"),
        "n_folds": NONE | number("an integer of at least 2", lambda value: value >= 2, Integral),
    }
    _plain: ClassVar[type]
    # How to say that rows cannot train a teacher.
    _too_few: ClassVar[str]

    def _fit_part(self, model: Any, X: Any, values: np.ndarray, weight: Floats) -> Any:
        """A teacher or a student, fitted to these values of a `Target`."""
        raise NotImplementedError

    def _teacher_outputs(self, teacher: Any, seen: Matrix) -> Floats:
        """A teacher's logits or numbers for these rows, with the columns of `Target.matrix`."""
        raise NotImplementedError

    def _fit_student(self, data: TrainingData, taught: Indices, outputs: Floats) -> Predictor:
        raise NotImplementedError

    def capabilities(self) -> Capabilities:
        # A baseline must be free to ignore its teacher.
        grid: dict[str, Any] = {"imitation": [0.5, 1.0] if self.use_hidden else [0, 0.5, 1.0]}
        if self.student is None:
            grid["alpha"] = [100.0, 10.0, 1.0, 0.1]
        if self.teacher is None:
            grid["hidden_alpha"] = [30.0, 1.0]
        built_in = self.teacher is None and self.student is None
        return Capabilities(
            hidden=bool(self.use_hidden),
            unlabelled=True,
            plain=self._plain() if built_in else clone(self).set_params(use_hidden=False),
            grid=grid,
            fit_grid=self._fit_grid,
        )

    def _check_X(self, X: Any, *, reset: bool) -> Any:
        X = validation.as_pandas(X)
        if self.student is None:
            return super()._check_X(X, reset=reset)
        if isinstance(self.student, HiddenEstimator):
            raw = self.student.capabilities().raw_frames and _is_raw(X)
        else:  # A student that was fitted on a frame goes on getting frames.
            raw = _is_raw(X) or (not reset and getattr(self, "raw_frames_", False))
        if reset:
            self.raw_frames_ = raw
        check = validation.check_table if raw else validation.check_features
        return check(self, X, reset=reset)

    def _fit(self, data: TrainingData) -> Predictor:
        return self._fit_student(data, *self._teach(data))

    def _teach(self, data: TrainingData) -> tuple[Indices, Floats]:
        """Set `teacher_`. Return the rows that it can see, and its outputs for them."""
        self.teacher_, hidden = None, self._encode_hidden(data)
        nothing = np.arange(0), np.empty((0, data.target.matrix.shape[1]))
        X = fit_encoder(data.X, data.weight, data.schema)[1] if _is_raw(data.X) else data.X
        if not self.use_hidden:
            rows, seen = np.arange(len(data)), X
        elif hidden is None:
            return nothing
        else:
            rows, seen = hidden.rows, hidden.values
            if self.include_primary:
                seen = side_by_side(validation.take_rows(X, rows), seen)
            if self.teacher is not None:
                seen = seen.astype(X.dtype, copy=False)
        target, weight = data.target.take(rows), data.weight[rows]
        y, labelled = target.values, target.labelled
        if len(np.unique(y[labelled])) < 2:
            warn(
                HiddenInformationWarning(
                    f"The rows that have both a label and hidden information hold {self._too_few}, "
                    "so there is no teacher and the student fits the labels alone."
                )
            )
            return nothing

        def trained(train: NDArray[np.bool_]) -> Any:
            teacher = seeded(self._model(self.teacher, self.hidden_alpha), self.random_state)
            return self._fit_part(teacher, seen[train], y[train], weight[train])

        self.teacher_ = trained(labelled)
        outputs = self._teacher_outputs(self.teacher_, seen)
        if self.n_folds is not None:
            key = row_keys(X, data.labelled, check_random_state(self.random_state))[rows]
            folds = assign_folds(key, target, weight, self.n_folds)
            for fold in range(folds.max() + 1):
                out, train = labelled & (folds == fold), labelled & (folds != fold)
                if len(np.unique(y[train])) > 1:
                    outputs[out] = self._teacher_outputs(trained(train), seen[out])
        return rows, outputs

    def _soft_targets(self, data: TrainingData, taught: Indices, predicted: Floats) -> Floats:
        """The labels, moved towards what the teacher predicts."""
        soft = data.target.matrix.copy()
        share = np.where(data.labelled[taught], self.imitation, 1.0)[:, None]
        soft[taught] += share * (predicted - soft[taught])
        return soft

    def _model(self, given: Any, alpha: float) -> Any:
        # Soft labels pass the teacher's error on, so the defaults are solved closely.
        return self._plain(alpha=alpha, tol=1e-10) if given is None else given

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        teachers: dict[str, tuple[dict[str, Any], tuple[Any, ...]]] = {}
        for parameters in candidates:
            model = clone(self).set_params(**parameters)
            model._check_parameters()
            key = repr({name: v for name, v in parameters.items() if name not in _STUDENT_SIDE})
            if key not in teachers:
                data = model._prepare(X, y, hidden=hidden)
                taught = (data, *model._teach(data))
                teachers[key] = fitted_attributes(model), taught
            fitted, arguments = teachers[key]
            vars(model).update(fitted)
            yield model._keep(model._fit_student(*arguments))


@dataclass(kw_only=True, eq=False, repr=False)
class DistillationClassifier(HiddenClassifier, _Distillation):
    """Any classifier as the student of any other, which sees the hidden columns.

    From Lopez-Paz, Bottou, Schoelkopf and Vapnik, "Unifying distillation and privileged
    information" (2016). The student fits the soft label
    `(1 - imitation) * label + imitation * teacher's probabilities`, as one weighted copy of the
    row for each class.

    An unlabelled row (None or NaN) gets the teacher's probabilities alone. A row without hidden
    information keeps its label, and is left out if it has none.

    Parameters
    ----------
    teacher : scikit-learn classifier, optional
        Without `predict_proba`, its `decision_function` is read as logits. The default is a
        logistic `PlainClassifier`.
    student : scikit-learn classifier, optional
        It, or the last step of a pipeline, should take `sample_weight`. Otherwise it gets each
        row's most probable class, with a warning. The default is a logistic `PlainClassifier`. A
        student of your own gets a frame with categories or missing cells as it is.
    imitation : float, default=0.5
        The teacher's share of a labelled row's soft label, from 0 to 1.
    temperature : float, default=1.0
        Divides the teacher's logits. Above 1, the probabilities are softer.
    include_primary : bool, default=True
        Whether the teacher sees X beside the hidden columns.
    n_folds : int or None, default=5
        Labelled rows get their probabilities from a teacher trained on the other folds, since a
        flexible teacher only repeats the labels that it has seen. None uses one teacher for all.
    use_hidden : bool, default=True
        With False the teacher sees X alone. Soft labels help some students by themselves, so
        this is the baseline for what the hidden columns add.
    alpha, hidden_alpha : float, default=1.0
        The ridge penalties of the default student and the default teacher.
    hidden_transformer : "auto", None or transformer, default="auto"
        "auto" encodes text, fills single missing cells and standardizes; None takes `hidden` as is.
    random_state : int, RandomState or None, default=0
        Decides the folds, and seeds a teacher or student whose own `random_state` is None.

    Attributes
    ----------
    teacher_ : classifier or None
        Fitted on all rows that have a label and hidden information.
    student_ : classifier
        The model that predicts.
    """

    _plain = PlainClassifier
    _too_few = "fewer than two classes"

    temperature: float = 1.0

    def _offers(self, method: str) -> bool:
        return hasattr(self._model(self.student, self.alpha), method)

    def _fit_part(self, model: Any, X: Any, values: np.ndarray, weight: Floats) -> Any:
        return fit_classifier(model, X, self.classes_[values], weight)

    def _teacher_outputs(self, teacher: Any, seen: Matrix) -> Floats:
        """The logits."""
        predictor = predictor_of(teacher, self.classes_)
        if hasattr(teacher, "predict_proba"):
            proba = predictor.probabilities(seen)
        elif hasattr(teacher, "decision_function"):
            return np.array(for_each_class(predictor.decision(seen)), dtype=float)
        else:
            proba = predictor.predict(seen)[:, None] == self.classes_
        with np.errstate(divide="ignore"):
            return np.log(proba, dtype=float)

    def _fit_student(self, data: TrainingData, taught: Indices, outputs: Floats) -> Predictor:
        soft = self._soft_targets(data, taught, softmax(outputs / self.temperature, axis=1))
        student = seeded(self._model(self.student, self.alpha), self.random_state)
        if len(taught) and not takes(student, "sample_weight"):
            warn(
                Doubt(
                    f"The student, {type(student).__name__}, takes no sample_weight, so it learns "
                    "each row's most probable class instead of the teacher's probabilities."
                )
            )
            soft = np.eye(soft.shape[1])[soft.argmax(axis=1)] * soft.any(axis=1, keepdims=True)
        rows, classes = np.nonzero(soft > _NEGLIGIBLE)
        weight = data.weight[rows] * soft[rows, classes]
        self.student_ = self._fit_part(student, pick_rows(data.X, rows), classes, weight)
        return predictor_of(self.student_, self.classes_)


class DistillationRegressor(HiddenRegressor, _Distillation):
    """Any regressor as the student of any other, which sees the hidden columns.

    The student fits `(1 - imitation) * y + imitation * teacher's prediction`, as in Lopez-Paz,
    Bottou, Schoelkopf and Vapnik, "Unifying distillation and privileged information" (2016).

    An unlabelled row (None or NaN) gets the teacher's prediction alone. A row without hidden
    information keeps its y, and is left out if it has none.

    Parameters
    ----------
    teacher, student : scikit-learn regressor, optional
        The default is a `PlainRegressor`, which suits y in any unit. Your own get y in its own
        units, and your own student gets a frame with categories or missing cells as it is.
    imitation : float, default=0.5
        The teacher's share of a labelled row's target, from 0 to 1.
    include_primary, n_folds, use_hidden, alpha, hidden_alpha, hidden_transformer, random_state
        As in `DistillationClassifier`.

    Attributes
    ----------
    teacher_ : regressor or None
        Fitted on all rows that have a label and hidden information.
    student_ : regressor
        The model that predicts.
    """

    _plain = PlainRegressor
    _too_few = "fewer than two values of y"

    def _fit_part(self, model: Any, X: Any, values: np.ndarray, weight: Floats) -> Any:
        return fit_with(model, X, values, weight)

    def _teacher_outputs(self, teacher: Any, seen: Matrix) -> Floats:
        return np.array(predictor_of(teacher, None).predict(seen))[:, None]

    def _fit_student(self, data: TrainingData, taught: Indices, outputs: Floats) -> Predictor:
        rows = np.union1d(np.flatnonzero(data.labelled), taught)
        y = self._soft_targets(data, taught, outputs)[rows, 0]
        student = seeded(self._model(self.student, self.alpha), self.random_state)
        self.student_ = self._fit_part(student, pick_rows(data.X, rows), y, data.weight[rows])
        return predictor_of(self.student_, None)


def _is_raw(X: Any) -> bool:
    """Whether X is a frame with something other than numbers, or has missing cells."""
    if isinstance(X, pd.DataFrame):
        return bool(not_numbers(X) or X.isna().any(axis=None))
    return isinstance(X, np.ndarray) and (X.dtype.kind not in "biuf" or bool(np.isnan(X).any()))
