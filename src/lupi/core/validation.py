"""Checks of X, weights and hidden information, shared by every estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from lupi.messages import quoted
from lupi.solvers.arrays import Floats, Indices, Matrix

_LARGEST = 1e100


def count_rows(table: Any) -> int:
    """The number of rows of an array, a sparse matrix, a frame or a list."""
    if hasattr(table, "shape") and len(table.shape):
        return int(table.shape[0])
    return len(table) if hasattr(table, "__len__") else len(np.atleast_1d(table))


def take_rows(table: Any, rows: Indices) -> Any:
    """The given rows, by position. `rows` is ascending; all of them cost no copy."""
    if len(rows) == table.shape[0]:
        return table
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def as_pandas(table: Any) -> Any:
    """A polars or Arrow table or column as pandas has it, and anything else as it is."""
    if isinstance(table, pd.DataFrame | pd.Series | pd.Index) or not any(
        hasattr(table, name) for name in ("__arrow_c_stream__", "__arrow_c_array__")
    ):
        return table
    import pyarrow as pa

    is_table = len(getattr(table, "shape", ())) == 2 or hasattr(table, "schema")
    return pa.table(table).to_pandas() if is_table else pa.chunked_array(table).to_pandas()


def as_frame(table: Any) -> Any:
    """As `as_pandas`, and also a frame of a list of dicts, a dict of columns, or one row."""
    table = as_pandas(table)
    if isinstance(table, pd.Series):
        table = table.to_dict()
    if isinstance(table, Mapping):
        table = table if all(map(pd.api.types.is_list_like, table.values())) else [table]
        return pd.DataFrame(table)
    of_dicts = isinstance(table, list | tuple) and len(table) and isinstance(table[0], Mapping)
    return pd.DataFrame(table) if of_dicts else table


def by_name(X: Any, names: Sequence[str] | None) -> Any:
    """New rows with the columns of training in its order, if they have them all among others."""
    if names is None or type(X) is np.ndarray:
        return X
    X = as_frame(X)
    if not isinstance(X, pd.DataFrame) or X.columns.tolist() == list(names):
        return X
    return X[[name for name in names if name in X]] if X.columns.isin(names).any() else X


def check_table(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X with its cells as they are, and with its columns recorded or checked."""
    X = as_frame(X) if isinstance(X, list | tuple) else as_pandas(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # NumPy would turn the numbers beside text into text.
    if not isinstance(X, pd.DataFrame):
        return validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
    if 0 in X.shape:
        raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}.")
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def check_features(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """X as a finite dense or CSR matrix of floats, with its columns recorded or checked."""
    if _needs_no_conversion(estimator, X, reset):
        check_magnitude(X, "X")
        if reset:
            estimator.n_features_in_ = X.shape[1]
        return X
    try:
        dtypes = [np.float64, np.float32]
        features = validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=dtypes, ensure_all_finite=False
        )
    except (ValueError, TypeError) as error:
        words = X.select_dtypes(exclude=["number", "bool"]) if isinstance(X, pd.DataFrame) else None
        if words is None or words.empty or "feature names" in str(error):
            raise
        raise ValueError(
            f"{type(estimator).__name__} needs numbers in X, but the columns "
            f"{list(words.columns[:5])} hold something else. Encode them in a Pipeline, or use "
            f"Auto{'Regressor' if is_regressor(estimator) else 'Classifier'}, which takes raw "
            "data frames."
        ) from error
    check_magnitude(features, "X")
    return features


def _needs_no_conversion(estimator: Any, X: Any, reset: bool) -> bool:
    """Whether scikit-learn, which takes longer than a small prediction, would leave X as it is."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.ndim != 2 or not X.size:
        return False
    fits = reset or X.shape[1] == getattr(estimator, "n_features_in_", None)
    return fits and not hasattr(estimator, "feature_names_in_")


def check_magnitude(values: Matrix, name: str, *, allow_nan: bool = False) -> None:
    """Refuse NaN, infinity, and numbers so large that sums of their squares would overflow."""
    cells = values.data if sparse.issparse(values) else values
    with np.errstate(all="ignore"):
        if cells.flags.forc and np.linalg.norm(cells.ravel(order="K")) < _LARGEST:
            return
    assert_all_finite(cells, allow_nan=allow_nan, input_name=name)
    extremes = (ufunc.reduce(cells, axis=None, initial=0) for ufunc in (np.fmin, np.fmax))
    if (largest := float(max(map(abs, extremes)))) > _LARGEST:
        raise ValueError(f"{name} holds a number of size {largest:.0e}. Standardize its columns.")


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One finite weight for each row, none negative and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {n_rows} rows.")
    if weight.min() < 0:
        raise ValueError(f"sample_weight must not be negative, but holds {weight.min():g}.")
    if not weight.any():
        raise ValueError("Every sample_weight is zero: there is no row to train on.")
    return weight


def check_hidden(X: Any, hidden: Any) -> Any:
    """`hidden` as a frame, a float array or a CSR matrix whose rows are those of X.

    X is taken as the user gave it, so that a pandas index can be compared.
    """
    if hidden is None:
        return None
    if np.isscalar(hidden):
        raise ValueError(
            f"hidden must hold the values themselves, one row for each row of X, not {hidden!r}."
        )
    table = _as_table(as_pandas(hidden))
    if table.shape[0] != count_rows(X):
        raise ValueError(
            f"hidden has {table.shape[0]} rows but X has {count_rows(X)}. Give one row of hidden "
            "for each row of X, all NaN where there is no hidden information."
        )
    indexed = (pd.DataFrame, pd.Series)
    if isinstance(X, indexed) and isinstance(hidden, indexed) and not X.index.equals(hidden.index):
        raise ValueError(
            f"The indexes of X and hidden differ{_first_difference(X.index, hidden.index)}. Rows "
            "are never realigned silently: pass hidden.reindex(X.index) to match them by index, "
            "or hidden.to_numpy() to match them by position."
        )
    return table


def observed_rows(hidden: Any) -> NDArray[np.bool_]:
    """Which rows of a checked `hidden` hold at least one value."""
    if sparse.issparse(hidden):
        missing = np.concatenate([[0], np.cumsum(np.isnan(hidden.data))])
        return np.diff(missing[hidden.indptr]) < hidden.shape[1]
    missing = np.asarray(pd.isna(hidden), dtype=bool)
    missing = missing.reshape(len(missing), -1) if missing.ndim > 2 else missing
    if missing.size and not missing.any():
        return np.ones(len(missing), dtype=bool)
    return np.asarray(~missing.all(axis=1))


def _as_table(hidden: Any) -> Any:
    if isinstance(hidden, pd.Series):
        return hidden.to_frame()
    if isinstance(hidden, pd.DataFrame):
        return hidden
    if sparse.issparse(hidden):
        return sparse.csr_array(hidden.reshape(hidden.shape[0], -1), dtype=np.float64)
    if isinstance(hidden, list | tuple):
        hidden = _from_list(hidden)
    elif isinstance(hidden, np.ma.MaskedArray):
        hidden = np.where(np.ma.getmaskarray(hidden), np.array(None), hidden.data)
    array = np.asarray(hidden)
    if array.ndim == 0 or (array.ndim > 2 and array.dtype.kind not in "biuf"):
        raise ValueError(f"hidden must have one or two dimensions, but has shape {array.shape}.")
    if array.ndim == 1:
        array = array[:, None]
    if array.dtype.kind in "biuf":
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    return pd.DataFrame(array).infer_objects()


def _from_list(rows: Any) -> NDArray[Any]:
    """A list of rows as an array. A bare None or NaN among longer rows is a missing row."""
    widths = {len(row) for row in rows if pd.api.types.is_list_like(row)}
    if len(widths) > 1:
        raise ValueError(f"The rows of hidden differ in length: {sorted(widths)}.")
    table = np.full((len(rows), max(widths, default=1)), None, dtype=object)
    for position, row in enumerate(rows):
        if widths and not pd.api.types.is_list_like(row) and not pd.isna(row):
            raise ValueError(
                f"Row {position} of hidden is the single value {quoted(row)}, not a row."
            )
        table[position] = row
    return table


def _first_difference(visible: pd.Index, hidden: pd.Index) -> str:
    for position, (ours, theirs) in enumerate(zip(visible, hidden, strict=True)):
        if repr(ours) != repr(theirs):
            return (
                f", first at position {position}: X has {visible[position : position + 5].tolist()}"
                f" where hidden has {hidden[position : position + 5].tolist()}"
            )
    return f" in type: X has {visible.dtype} and hidden has {hidden.dtype}"
