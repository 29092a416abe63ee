"""Are the labelled rows a random sample of all the rows?

This is the score test of a model that would tell labelled from unlabelled rows: by the level, the
spread and the missing cells of each column, by what X leaves unexplained of each hidden one, and
by the weights. It needs no fit, so permuting the labelled rows gives its exact distribution.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from sklearn.linear_model import Ridge

from lupi.columns.schema import Schema
from lupi.core.data import TrainingData, flattened
from lupi.core.encoding import fit_encoder
from lupi.solvers.arrays import Floats

_FALSE_ALARMS, _SHUFFLES = 0.01, 999
_MOST_ROWS_OF_A_KIND, _MOST_COLUMNS = 2000, 200
# A feature that sets fewer rows apart has a long tail, which would hide all the others.
_FEWEST_ROWS_APART = 10
_NAMED_WITHOUT_PROOF = 3


def differing_columns(data: TrainingData, random_state: int) -> list[str]:
    """The columns that tell labelled from unlabelled rows, the clearest first. Often none."""
    rng = np.random.default_rng(random_state)
    data = data.take(_independent_rows(data, rng))
    features, names = _features(data)
    if not len(names):
        return []
    labelled = data.labelled.astype(np.float32)
    shuffled = rng.permuted(np.tile(labelled, (_SHUFFLES, 1)), axis=1)
    squares = (np.vstack([labelled, shuffled]) @ features) ** 2
    # The largest finds one column that differs, and the sum finds many that differ a little.
    largest, total = squares.max(axis=1), squares.sum(axis=1)
    if min((largest >= largest[0]).mean(), (total >= total[0]).mean()) > _FALSE_ALARMS / 2:
        return []
    order = np.argsort(-squares[0], kind="stable")
    clear = np.count_nonzero(squares[0] > np.quantile(largest, 1 - _FALSE_ALARMS))
    return list(dict.fromkeys(names[order[: clear or _NAMED_WITHOUT_PROOF]].tolist()))


def _independent_rows(data: TrainingData, rng: np.random.Generator) -> np.ndarray:
    rows, labelled, groups = rng.permutation(len(data)), data.labelled, data.groups
    if groups is not None and not np.isin(groups[labelled], groups[~labelled]).any():
        # Whole groups were chosen for labelling, so each counts once.
        rows = rng.permutation(rows[np.unique(groups[rows], return_index=True)[1]])
    kinds = rows[labelled[rows]], rows[~labelled[rows]]
    return np.concatenate([kind[:_MOST_ROWS_OF_A_KIND] for kind in kinds])


def _features(data: TrainingData) -> tuple[Floats, np.ndarray]:
    """Standardized features, and the name of the column that each comes from."""
    x, x_names = _ranks(data.X, data.schema, "visible")
    h, h_names = _ranks(data.hidden, data.hidden_schema, "hidden")
    parts = [(x, x_names), (h, h_names)]
    if x.size and h.size:
        explained = Ridge(alpha=x.shape[1]).fit(x, h).predict(x).reshape(h.shape)
        parts.append((h - explained, h_names))
    parts.append(_telling(rankdata(data.weight)[:, None], np.array(["the weights"])))
    parts += [(np.abs(values), names) for values, names in parts]
    values, names = _telling(*map(np.hstack, zip(*parts, strict=True)))
    return values.astype(np.float32), names


def _ranks(table: Any, schema: Schema | None, kind: str) -> tuple[Floats, np.ndarray]:
    """The ranks in each encoded column, and the indicators of missing cells."""
    table = flattened(table)
    names = np.array(
        list(map(str, table.columns))
        if isinstance(table, pd.DataFrame)
        else [f"{kind} column {j}" for j in range(table.shape[1])]
    )
    encoder, values = fit_encoder(table, schema=schema)
    if sparse.issparse(values):
        kept = np.argsort(-np.diff(values.tocsc().indptr), kind="stable")[:_MOST_COLUMNS]
        values = values[:, kept].toarray()
    else:
        kept = _spread_over(np.arange(values.shape[1]))
        values = values[:, kept]
    parts = [(rankdata(values, axis=0), names[encoder.schema.sources[kept]])]
    if not sparse.issparse(table):
        missing = np.asarray(pd.isna(table), dtype=bool)
        kept = _spread_over(np.flatnonzero(missing.any(axis=0)))
        parts.append((missing[:, kept], names[kept]))
    return _telling(*map(np.hstack, zip(*parts, strict=True)))


def _spread_over(columns: np.ndarray) -> np.ndarray:
    return columns[:: len(columns) // _MOST_COLUMNS + 1]


def _telling(values: Floats, names: np.ndarray) -> tuple[Floats, np.ndarray]:
    apart = np.count_nonzero(np.abs(values - np.median(values, axis=0)) > 1e-9, axis=0)
    values, names = values[:, apart >= _FEWEST_ROWS_APART], names[apart >= _FEWEST_ROWS_APART]
    return (values - values.mean(axis=0)) / values.std(axis=0), names
