"""What the default models for classes and for numbers share: all but the link."""

import os
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import pandas as pd
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from lupi.auto.encoding import encode_visible
from lupi.auto.ensemble import Ensemble, fit_ensemble
from lupi.auto.labels import LABELS, screened
from lupi.cells.options import FrameOptions, strings
from lupi.columns.reading import read_labels
from lupi.core import validation
from lupi.core.base import HiddenEstimator
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.duplicates import with_duplicates_grouped
from lupi.core.examining import examine
from lupi.core.parameters import NONE, Rule
from lupi.messages import note
from lupi.model_selection.parallel import one_blas_thread
from lupi.predictors.encoder import Encoder


@dataclass(kw_only=True, eq=False, repr=False)
class AutoEstimator(HiddenEstimator):
    """Base of `AutoClassifier` and `AutoRegressor`."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hidden": True, "groups": True}

    _saved: ClassVar[tuple[str, ...]] = ("students_", "labelling_")
    _rules: ClassVar[dict] = {
        "labels": LABELS,
        "backbone": NONE | Rule("a name or a folder", lambda v: isinstance(v, str | os.PathLike)),
    }

    use_hidden: bool = True
    labels: str = "auto"
    valid: Any = ()
    backbone: str | None = None
    random_state: Any = 0

    def fit(
        self, X: Any, y: Any, *, hidden: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Train on X, with the help of columns that prediction will not have.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_columns)
            The visible columns.
        y : array of shape (n_rows,)
            For the classifier, labels of any type, in two or more classes. For the regressor,
            numbers. None or NaN marks an unlabelled row.
        hidden : data frame, series, array or sparse matrix with n_rows rows, optional
            The hidden columns. A row that is all missing has no hidden information.
        sample_weight : array of shape (n_rows,), optional
            Only the ratios between the weights matter.
        groups : array of shape (n_rows,), optional
            Rows that belong together, such as one patient's. They are held out together, so that
            the penalties, weights, probabilities and intervals suit new groups. By default
            repeated subjects are looked for. False takes the rows as independent.
        """
        return self._fit_input(X, y, hidden=hidden, sample_weight=sample_weight, groups=groups)

    def capabilities(self) -> Capabilities:
        """What this estimator can do, for `compare` and `TableModel`."""
        plain = type(self)(**self.get_params(deep=False) | {"use_hidden": False})
        return Capabilities(
            hidden=bool(self.use_hidden), unlabelled=True, raw_frames=True, plain=plain
        )

    def summary(self) -> pd.DataFrame:
        """What the model is made of, with a row for each student that it fitted.

        Returns
        -------
        data frame
            `student` and `uses_hidden` name the student. `weight` is its share of the average, and
            `log_loss` (for numbers, `rmse`) its own loss on held-out rows. A weight is not a test
            of whether the hidden columns help: `lupi.compare` is.
        """
        check_is_fitted(self)
        return pd.DataFrame(self.students_)

    def _check_X(self, X: Any, *, reset: bool) -> Any:
        return validation.check_table(self, X, reset=reset)

    def _read_input(self, X: Any, y: Any, *, groups: Any = None, **rest: Any) -> TrainingData:
        options = FrameOptions(
            valid=strings(self.valid), backbone=self.backbone, offered=("valid",)
        )
        given = None if groups is False else groups
        data = TrainingData.of(
            X, read_labels(validation.as_pandas(y), options), groups=given, **rest
        )
        data = data if self.use_hidden else replace(data, hidden=None)
        return examine(data.read(options), find_groups=groups is not False).data

    def _fit_ensemble(self, data: TrainingData) -> tuple[Encoder, Ensemble]:
        rng = check_random_state(self.random_state)
        grouped, n_duplicates = with_duplicates_grouped(data)
        if n_duplicates:
            note(
                f"{n_duplicates:,} of {len(data):,} rows repeat another row. Copies are held out "
                "together, and count as one row with more weight."
            )
        with one_blas_thread():
            encoder, rows = encode_visible(data, grouped.groups, rng)
            rows, self.labelling_ = screened(rows, data, self.labels)
            return encoder, fit_ensemble(rows, int(rng.randint(2**30)))

    def _answer(self, question: str, X: Any, **given: Any) -> Any:
        with one_blas_thread():
            return super()._answer(question, X, **given)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
