"""Cross-validating the whole recipe of a `TableModel` on the table that it was trained on."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from lupi.auto.correction import stated_labels
from lupi.auto.labels import examine_labels
from lupi.core.data import TrainingData, pick_rows
from lupi.core.duplicates import grouped_by, with_duplicates_grouped
from lupi.messages import InputError, note
from lupi.model_selection.parallel import run_tasks
from lupi.model_selection.splits import Split, make_splits, units_of
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Indices
from lupi.tables.digest import row_keys
from lupi.tables.training import TrainingTable
from lupi.version import __version__
from lupi.workflow.fitted import WholeTable
from lupi.workflow.recipe import columns_in_use
from lupi.workflow.training import configured

# A fold's model lacks a part of the rows, which costs a small table the most.
_FOLDS, _FOLDS_OF_MANY, _MANY_LABELS = 10, 5, 2000

VARIANCE_FACTOR = 2.0
"""Each row also trains the models that score the others, so that their errors are correlated.

The covariances add between nothing and as much again to the variance of independent rows. The
shipped model is a further draw besides, so the intervals take the upper end.
"""

Answers = dict[str, np.ndarray]


@dataclass(frozen=True)
class HeldOut:
    """What models that never saw them say of the `rows` at these positions of the whole table."""

    rows: Indices
    answers: Answers
    weight: Floats
    units: Indices | None
    design: dict[str, Any]

    def laid_over(self, table: WholeTable, independent: bool) -> WholeTable:
        """With training's weights and groups, where the user has named no others."""

        def spread(values: np.ndarray) -> np.ndarray:
            whole = np.zeros(len(table.rows), values.dtype)
            whole[self.rows] = values
            return whole

        if table.weight is None:
            table = replace(table, weight=spread(self.weight))
        if table.groups is None and self.units is not None and not independent:
            table = replace(table, groups=spread(self.units))
        return table

    def answers_for(self, rows: Indices) -> dict[str, Any]:
        """Of some of the `rows`, in their order."""
        chosen = np.isin(self.rows, rows)
        answers = {name: values[chosen] for name, values in self.answers.items()}
        return answers | {"variance_factor": VARIANCE_FACTOR}


def cross_validate(
    model: Any,
    table: TrainingTable,
    answer: Callable[[Predictor, Any], Answers],
    groups: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> HeldOut:
    """Fit anew in each fold, as `fit` does. `groups` are held out whole, beside training's own."""
    if (version := model.recipe_["lupi_version"]) != __version__:
        note(f"The model is from lupi {version}. Its recipe is validated as {__version__} runs it.")
    # The folds are then the same in whatever order the rows come.
    keys = row_keys(list(columns_in_use(table).values()))
    order = np.argsort(keys[table.kept], kind="stable")
    data, rows = table.data.take(order), table.kept[order]
    if data.groups is not None:
        data = replace(data, groups=pd.factorize(data.groups)[0])
    apart = with_duplicates_grouped(data)[0]
    if groups is not None and data.time is None:
        apart = grouped_by(pd.factorize(groups[rows])[0], apart)[0]
    splits = _splits(apart, model.random_state)
    # Why labels are missing is decided once for a table, and chosen rows have to stand for all.
    stated = stated_labels(configured(model.method, model.params or {}, data.target.task), "auto")
    labels = model.labelling_ if stated == "auto" else stated
    ipw = examine_labels(data, labels).data.target.ipw
    weight = data.weight * (1.0 if ipw is None else ipw)
    blank = clone(model).set_params(labels=labels, n_jobs=1)
    table = replace(table, read={}).with_data(data)
    tasks = [partial(_fold, blank, table, split, answer) for split in splits]
    folds = run_tasks(tasks, n_jobs, None, description="Cross-validating")
    tested = np.concatenate([test for _, test in splits])
    return HeldOut(
        rows=rows[tested],
        answers={name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]},
        weight=weight[tested],
        units=None if apart.groups is None else apart.groups[tested],
        design={"folds": len(splits), "by_time": data.time is not None},
    )


def _splits(data: TrainingData, seed: int) -> list[Split]:
    wanted = _FOLDS if data.labelled.sum() < _MANY_LABELS else _FOLDS_OF_MANY
    count = min(wanted, data.target.most_folds(units_of(data)))
    splits = make_splits(data, count if data.time is None else None, seed) if count > 1 else []
    if usable := [(a, b) for a, b in splits if len(b) and data.target.can_score(a, a)]:
        return usable
    unit = "labelled rows" if data.groups is None else "groups"
    raise InputError(
        f"These are the rows that the model was trained on, and there are too few {unit} to "
        f"cross-validate it: a fold needs two {data.target.nouns[1]} to train on."
    )


def _fold(
    model: Any, table: TrainingTable, split: Split, answer: Callable[[Predictor, Any], Answers]
) -> Answers:
    train, test = split
    # The fit on all the rows has given the warnings.
    with warnings.catch_warnings(action="ignore"):
        try:
            model = clone(model)._fit_table(table.with_data(table.data.take(train)), fold=True)
        except InputError as error:
            raise InputError("A fold of the cross-validation failed. ", *error.args) from None
        return answer(model.predictor_, pick_rows(table.data.X, test))
