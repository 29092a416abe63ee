"""The default model, which needs no tuning."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from lupi.auto.columns import Columns
from lupi.auto.ensemble import fit_ensemble
from lupi.auto.rows import Rows
from lupi.core import validation
from lupi.core.base import Hidden
from lupi.methods.unlabelled import PartlyLabelledClassifier
from lupi.solvers.arrays import Floats, Indices


class AutoClassifier(PartlyLabelledClassifier):
    """An average over ways of using hidden information, the plain model among them.

    The plain ways are kernel ridge regressions on the label, with penalties from the marginal
    likelihood. The hidden ways fit the same students to a teacher that sees the hidden columns
    (Lopez-Paz et al., "Unifying distillation and privileged information", 2016), on labelled and
    unlabelled rows alike. Logistic and LightGBM students join each side that has 300 rows to
    train on. Held-out rows calibrate the probabilities, and move the weights from their defaults
    as far as their number allows. Hidden columns that show no relation to the label are left out.

    X and `hidden` may be raw data frames, with text, categories, dates and missing cells.
    A labelled row without hidden information trains on its label.

    Parameters
    ----------
    use_hidden : bool, default=True
        False switches the hidden ways off and changes nothing else: the baseline for a gain.
    random_state : int, RandomState or None, default=0
        Decides the folds, the kernels' landmark rows and the trees' columns. The number of
        threads never changes the model.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hidden": True, "groups": True}

    _takes_raw_frames = True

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
            Labels of any type, in two or more classes. None or NaN marks an unlabelled row.
        hidden : data frame, series, array or sparse matrix with n_rows rows, optional
            The hidden columns. A row that is all missing has no hidden information.
        sample_weight : array of shape (n_rows,), optional
            Only the ratios between the weights matter.
        groups : array of shape (n_rows,), optional
            Rows that belong together, such as one patient's. They are held out together, so that
            the penalties, weights and probabilities suit new groups.
        """
        self._check_parameters()
        self._forget()
        table = self._check_table(X, reset=True)
        hidden = validation.check_hidden(X, hidden)
        kept, classes, weight = self._weighted_rows(y, sample_weight, table.shape[0])
        groups = None if groups is None else _group_codes(groups, table.shape[0])[kept]
        rng = check_random_state(self.random_state)

        with _one_blas_thread():
            columns, values = Columns.fit(
                validation.take_rows(table, kept), weight, tail=1.0, step=1.4
            )
            encoded = _encode_hidden(hidden, kept, weight) if self.use_hidden else None
            if self.use_hidden and encoded is None:
                self._warn_no_hidden()
            rows = Rows.arrange(values, classes, weight, encoded, groups, rng)
            self.ensemble_, self.ways_ = fit_ensemble(rows, int(rng.randint(2**30)))
        self.columns_ = columns
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Calibrated probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        table = self._check_table(X, reset=False)
        with _one_blas_thread():
            return self.ensemble_.probabilities(self.columns_.transform(table))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row. No hidden information is needed."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def summary(self) -> pd.DataFrame:
        """What the model is made of, with a row for each way of learning that it fitted.

        Returns
        -------
        data frame
            `student` and `uses_hidden` name the way. `weight` is its share of the average, and
            `log_loss` its own loss on held-out rows. A weight is not a test of whether the hidden
            columns help: `lupi.compare` is.
        """
        check_is_fitted(self)
        return pd.DataFrame(self.ways_)

    def _check_table(self, X: Any, *, reset: bool) -> Any:
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, dtype=object)  # NumPy would turn the numbers beside text into text.
        if not isinstance(X, pd.DataFrame):
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
            )
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _plain_counterpart(self) -> "AutoClassifier":
        return clone(self).set_params(use_hidden=False)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _encode_hidden(hidden: Any, kept: Indices, weight: Floats) -> Hidden | None:
    if hidden is None:
        return None
    hidden = validation.take_rows(hidden, kept)
    rows = np.flatnonzero(validation.observed_rows(hidden))
    if not len(rows):
        return None
    # A teacher has less to fear from extreme or rare values: they are often the finding itself.
    _, values = Columns.fit(validation.take_rows(hidden, rows), weight[rows], tail=2.0, step=2.0)
    return Hidden(values, rows)


def _group_codes(groups: Any, n_rows: int) -> Indices:
    values = np.asarray(groups, dtype=object)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {values.shape}, but X has {n_rows} rows.")
    codes, _ = pd.factorize(values.ravel())
    if (codes < 0).any():
        raise ValueError(f"groups is missing in {(codes < 0).sum()} of {n_rows} rows.")
    return codes


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # Finding the libraries takes as long as a small fit.


def _one_blas_thread() -> AbstractContextManager[Any]:
    """Threads would change the order of sums, and with it the last digits of the model."""
    return _thread_pools().limit(limits=1, user_api="blas")
