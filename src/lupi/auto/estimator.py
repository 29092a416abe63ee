"""What the default models for classes and for numbers share: all but the link."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from lupi.auto.basis import NARROW, scaled
from lupi.auto.ensemble import Ensemble, fit_ensemble
from lupi.auto.rows import FoldedRows
from lupi.auto.screening import Screen
from lupi.core import validation
from lupi.core.base import HiddenEstimator
from lupi.core.capabilities import Capabilities
from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.duplicates import with_duplicates_grouped
from lupi.core.encoding import fit_robust_encoder
from lupi.messages import note
from lupi.predictors.encoder import Encoder
from lupi.predictors.schema import is_frame

# A teacher has less to fear from extreme or rare values: they are often the finding itself.
_VISIBLE, _HIDDEN = {"tail": 1.0, "step": 1.4}, {"tail": 2.0, "step": 2.0}


class AutoEstimator(HiddenEstimator):
    """Base of `AutoClassifier` and `AutoRegressor`."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hidden": True, "groups": True}

    _saved: ClassVar[tuple[str, ...]] = ("students_",)

    def __init__(self, *, use_hidden: bool = True, random_state: Any = 0) -> None:
        self.use_hidden = use_hidden
        self.random_state = random_state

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
            the penalties, weights, probabilities and intervals suit new groups.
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

    def _fit_ensemble(self, data: TrainingData) -> tuple[Encoder, Ensemble]:
        rng = check_random_state(self.random_state)
        grouped, n_twins = with_duplicates_grouped(data)
        if n_twins:
            note(
                f"{n_twins:,} of {len(data):,} rows repeat another row. Copies are held out "
                "together, and count as one row with more weight."
            )
        with _one_blas_thread():
            encoder, X = fit_robust_encoder(_dense_if_narrow(data.X), data.weight, **_VISIBLE)
            rows = FoldedRows.arrange(X, data, grouped.groups, rng)
            encoder, rows = _without_lone_columns(encoder, rows)
            return encoder, fit_ensemble(_with_hidden(rows, data), int(rng.randint(2**30)))

    def _answer(self, question: str, X: Any, **given: Any) -> Any:
        with _one_blas_thread():
            return super()._answer(question, X, **given)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _without_lone_columns(encoder: Encoder, rows: FoldedRows) -> tuple[Encoder, FoldedRows]:
    """Blank the columns that only one row has, whose means and scales would spell out that row."""
    lone, _ = rows.lone_columns(np.ones(len(rows.key), dtype=bool))
    lone[len(encoder.mean) :] = False  # The indicators of missing cells have neither.
    if not lone.any():
        return encoder, rows
    kept = ~lone[: len(encoder.mean)]
    encoder = replace(
        encoder,
        mean=np.where(kept, encoder.mean, 0.0),
        scale=np.where(kept, encoder.scale, 1.0),
        weights=np.where(kept, 1.0 if encoder.weights is None else encoder.weights, 0.0),
    )
    return encoder, replace(rows, X=scaled(rows.X, ~lone))


def _with_hidden(rows: FoldedRows, data: TrainingData) -> FoldedRows:
    """The rows with their encoded hidden values, less those that would mislead a teacher."""
    observed = np.flatnonzero(data.has_hidden)
    if not len(observed):
        return rows
    table = _dense_if_narrow(validation.take_rows(data.hidden, observed))
    encoder, values = fit_robust_encoder(table, data.weight[observed], **_HIDDEN)
    rows = replace(rows, hidden=EncodedHidden(values, observed))
    screen = Screen(rows, table, encoder.schema)
    if not (screen.rows.any() or screen.columns.any()):
        return rows
    table = (table.iloc if is_frame(table) else table)[:, np.flatnonzero(~screen.columns)]
    kept = np.flatnonzero(~screen.rows & validation.observed_rows(table))
    if not len(kept):
        return replace(rows, hidden=None)
    table, observed = validation.take_rows(table, kept), observed[kept]
    values = fit_robust_encoder(table, data.weight[observed], **_HIDDEN)[1]
    return replace(rows, hidden=EncodedHidden(values, observed))


def _dense_if_narrow(table: Any) -> Any:
    return table.toarray() if sparse.issparse(table) and table.shape[1] <= NARROW else table


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # Finding the libraries takes as long as a small fit.


def _one_blas_thread() -> AbstractContextManager[Any]:
    """Threads would change the order of sums, and with it the last digits of the model."""
    return _thread_pools().limit(limits=1, user_api="blas")
