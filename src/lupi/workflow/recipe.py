"""How a model was made from its table, and knowing that table when it comes again."""

from collections.abc import Iterable
from dataclasses import fields, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import poisson

from lupi.cells.options import ReadOptions
from lupi.columns.category import Category
from lupi.columns.column import Facts
from lupi.columns.image import Image
from lupi.columns.schema import Schema
from lupi.messages import Doubt, InputError, Option, counted, held_back, listed, warn
from lupi.tables.digest import RankedColumn, comparable, digest, ranked
from lupi.tables.names import Names
from lupi.tables.new_rows import TrainedColumns
from lupi.tables.roles import Roles
from lupi.tables.table import Table
from lupi.tables.training import TrainingTable, read_training_table
from lupi.version import __version__

_OF_FILES = ("hidden_file", "hidden_sheet")
# Values can give training's rows away in a column in which a smaller share of the cells repeat.
_FEW_REPEATS, _BY_CHANCE = 0.25, 1e-6
# How much likelier a value in the thick of a column is to recur than the average one.
_DENSER = 3


def recipe_of(table: TrainingTable, roles: Roles, options: ReadOptions) -> dict[str, Any]:
    """Plain values, with no path and no cell. The keywords that would hold one are in "needs"."""
    given = {f.name: v for f in fields(roles) if (v := getattr(roles, f.name)) is not f.default}
    needs = {"hidden_file": roles.hidden_file is not None, "valid": bool(options.valid)}
    assert table.data.schema is not None
    is_seen = any(column.kind == Image.kind for column in table.data.schema.columns)
    needs["backbone"] = options.backbone is not None and not is_seen
    columns = columns_in_use(table)
    visible = [columns[name] for name in table.data.schema.by_name]
    classes = list(table.data.target.class_counts)
    labels = TrainedColumns({}, {}, {}, (), table.target, classes, table.threshold).labels
    y = labels(comparable(table.outcome, table.read[table.target][1]))
    return {
        "roles": {
            name: np.asarray(value).item() if isinstance(value, Real) else value
            for name, value in given.items()
            if name not in _OF_FILES
        },
        "needs": [name for name, needed in needs.items() if needed],
        "rows": len(y),
        "grouped": table.data.groups is not None,
        "digests": {
            "visible": digest(visible),
            "outcomes": digest([*visible, ranked(y)]),
            "whole": digest(list(columns.values())),
        },
        "lupi_version": __version__,
    }


def columns_in_use(table: TrainingTable) -> dict[str, RankedColumn]:
    """A visible column's codes are missing, as they are in new rows."""
    kinds = table.data.schema.by_name if table.data.schema else {}
    columns = sorted(table.read.items(), key=lambda each: each[0].casefold())
    return {n: ranked(comparable(kinds.get(n, kind), values)) for n, (kind, values) in columns}


def is_training_table(model: Any, X: Any, y: Any) -> bool:
    """Of rows that were read as new ones. It warns of others that training seems to have had."""
    if not (recipe := getattr(model, "recipe_", None)):
        return False

    def columns(names: Iterable[str]) -> list[np.ndarray]:
        return [comparable(model.schema_.by_name[name], X[name]) for name in names]

    numbers = {name: facts for name, facts in model.columns_.items() if "magnitudes" in facts}
    visible = list(map(ranked, columns(model.columns_))) if len(y) == recipe["rows"] else []
    if visible and digest(visible) == recipe["digests"]["visible"]:
        if digest([*visible, ranked(y)]) == recipe["digests"]["outcomes"]:
            return True
        sign = "are those of training, with other outcomes"
    elif _shares_values(numbers.values(), columns(numbers)):
        sign = "seem to include rows of training, whose very numbers recur in them"
    else:
        return False
    warn(
        Doubt(
            f"These rows {sign}. Scores on rows that a model has learnt from are too good. Pass "
            "only new rows, or the training table as it was, which is cross-validated."
        )
    )
    return False


def _shares_values(kept_facts: Iterable[Facts], columns: list[np.ndarray]) -> bool:
    """Whether more of the few numbers that a model keeps of its columns recur than by chance."""
    found, expected = 0, 0.0
    for facts, values in zip(kept_facts, columns, strict=True):
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        distinct, counts = np.unique(sizes, return_counts=True)
        # Good and Turing: a further value is among these as often as one of these is repeated.
        chance = (counts[counts > 1].sum() + 1) / (len(sizes) + 1)
        if chance < _FEW_REPEATS:
            kept = np.setdiff1d(np.abs([*facts["range"], *facts["magnitudes"]]), 0)
            near = np.isclose(kept[:, None], distinct[counts == 1], rtol=1e-13, atol=0)
            found += int(near.any(axis=1).sum())
            expected += _DENSER * chance * len(kept)
    return bool(found and poisson.sf(found - 1, expected) < _BY_CHANCE)


def read_again(model: Any, table: Any, options: ReadOptions, **files: Any) -> TrainingTable:
    """The training table as `fit` read it. `files` are the roles that no recipe holds."""
    recipe = model.recipe_
    for name in recipe["needs"]:
        if files.get(name, getattr(options, name, None) or None) is None:
            raise _refusal("That needs ", Option(name), " again, as it was given in training.")
    roles, options = _roles_for(model, table, options, files), _options_for(model, options)
    facts = model.columns_ | model.hidden_columns_
    for _ in range(2):
        with held_back() as messages:
            try:
                read = read_training_table(
                    table, roles, options, model.random_state, model.positive
                )
            except InputError as error:
                raise _refusal("That needs all the columns of training. ", *error.args) from None
        # A file of text does not say which of its numbers are categories, as a frame did.
        coded = [
            name
            for name, (column, _) in read.read.items()
            if facts.get(name, {}).get("kind") == Category.kind != column.kind
        ]
        if not coded:
            break
        roles = replace(roles, text=(*roles.text, *coded))
    if digest(list(columns_in_use(read).values())) != recipe["digests"]["whole"]:
        raise _refusal(
            "But its other columns are not as in training: a hidden one, the groups, the times or "
            "the weights have changed, or are read differently. Pass the table as it was."
        )
    if recipe["grouped"] and read.data.groups is None:
        raise _refusal(
            "But the repeated subjects that training found do not show in it. Pass the table in "
            "its own order, and with all its columns."
        )
    for message in messages:
        warn(message)
    return _in_order_of(model, read)


def _refusal(*parts: Any) -> InputError:
    return InputError(
        "These are the rows that the model was trained on. Its own scores on them would be too "
        "good, so it has to be cross-validated. ",
        *parts,
    )


def _roles_for(model: Any, table: Any, options: ReadOptions, files: dict[str, Any]) -> Roles:
    """Columns may have been added to the table since, and those that were ignored removed."""
    with held_back():
        names = Table.open(table, options, [model.target_]).names
    then, now = Names(model.table_columns_, ""), Names(names, "")
    used = [name for name in model.table_columns_ if name in model.hidden_columns_]
    if absent := [name for name in used if not now.find(name)]:
        lacking = f"{counted(len(absent), 'hidden column')} that this table lacks"
        raise _refusal(f"That needs the {lacking}: {listed(absent)}.")
    ignored = [name for name, why in model.left_out_.items() if why == "ignored"]
    ignore = [name for name in ignored if now.find(name) or not then.find(name)]
    roles = model.recipe_["roles"] | files | {"task": model.predictor_.link.task}
    return Roles(**roles | {"ignore": ignore + [name for name in names if not then.find(name)]})


def _options_for(model: Any, options: ReadOptions) -> ReadOptions:
    named = (facts["backbone"]["name"] for facts in model.columns_.values() if "backbone" in facts)
    backbone = options.backbone or next(named, None)
    return replace(options, missing=(*model.missing_, *options.missing), backbone=backbone)


def _in_order_of(model: Any, table: TrainingTable) -> TrainingTable:
    """With the columns in training's order."""

    def ordered(frame: Any, schema: Schema | None, wanted: Any) -> tuple[Any, Any]:
        if frame is None or schema is None:
            return frame, schema
        names, places = Names(list(wanted), ""), {name: j for j, name in enumerate(wanted)}
        order = np.argsort([places.get(names.find(n), -1) for n in frame], kind="stable").tolist()
        return pd.DataFrame(frame).iloc[:, order], schema.pick(order)

    data = table.data
    X, schema = ordered(data.X, data.schema, model.columns_)
    hidden, of_hidden = ordered(data.hidden, data.hidden_schema, model.hidden_columns_)
    return table.with_data(
        replace(data, X=X, schema=schema, hidden=hidden, hidden_schema=of_hidden)
    )
