"""The frozen reader of format 2, whose columns read their cells by narrower rules.

It turns that format's records into those of format 3. The kinds here keep the old rules.
"""

import re
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.numbers import numbers_among
from lupi.cells.spelling import category
from lupi.columns.category import MISSING, RARE_OR_NEW, Category
from lupi.columns.column import Column, holds
from lupi.columns.date import Date
from lupi.columns.duration import Duration
from lupi.columns.empty import Empty
from lupi.columns.number import Number
from lupi.columns.text import Text
from lupi.persistence.values import Record, with_records
from lupi.solvers.arrays import Floats, Indices

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?")
_EPOCH, _DAY = np.datetime64("1970-01-01"), np.timedelta64(1, "D")
# What a table model had none of, in this format or the one before.
_LATER_IN_TABLE_MODEL = {"labelling_": "random", "profile_": {}} | dict.fromkeys(
    ("target_summary_", "cutoff_", "held_out_", "follow_up_", "recipe_")
)


@dataclass(frozen=True)
class ExactCategory(Category):
    """A cell is a level only as `str` writes it."""

    kind = "exact category"

    def codes(self, cells: Any) -> Indices:
        places, values = pd.factorize(cells)
        words = (str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values)
        found = (self._positions.get(word, RARE_OR_NEW) for word in words)
        return np.array([*found, MISSING])[places]

    def spellings(self) -> dict[str, int]:
        return {"": MISSING} | self._positions


@dataclass(frozen=True, eq=False)
class ExactText(Text):
    """No word stands for a missing text."""

    kind = "exact free text"

    def _tidied(self, text: str) -> str:
        return text if text.strip() else ""


@dataclass(frozen=True)
class PandasDate(Date):
    """Text is read as pandas reads it."""

    kind = "pandas date"

    def measure(self, cells: Any) -> Floats:
        if holds(cells, "M"):
            return super().measure(cells)
        places, values = pd.factorize(cells)
        if values.dtype.kind == "M" or any(
            isinstance(value, str) and not _ISO_DATE.fullmatch(value) for value in values
        ):
            days = super().measure(pd.to_datetime(values, utc=True).tz_localize(None))
        else:  # One at a time, since a whole column may be held to the years 1677 to 2262.
            days = np.array([(pd.Timestamp(v).to_datetime64() - _EPOCH) / _DAY for v in values])
        return np.append(days, np.nan)[places]


def upgrade(value: Any) -> Any:
    """The value with format 3's records in place of format 2's."""
    return with_records(value, _upgraded)


def _upgraded(value: Record) -> Any:
    if value.name == "column":
        return _record(_column(**value.fields))
    new = Record(value.name, upgrade(value.fields))
    if new.name == "identity":
        return _of_one_width(**new.fields)
    if new.name == "transformer":
        return new.fields["encoder"]
    if new.name == "estimator" and "table_columns_" in new.fields["attributes"]:
        new.fields["attributes"] = _LATER_IN_TABLE_MODEL | new.fields["attributes"]
        _add_schema(new.fields["attributes"], new.fields["predictor"].fields["encoder"])
    return new


def _of_one_width(residuals: Any) -> Record:
    """Every row had the same interval, without limits."""
    if residuals is None:
        return Record("identity", {})
    mean = float(residuals.mean()) if len(residuals) else np.nan
    flat = {"knots": np.zeros(1), "spreads": np.ones(1), "low": -np.inf, "high": np.inf}
    return Record("conformal", {"residuals": residuals, "mean_error": mean} | flat)


def _column(kind: str, levels: tuple, window: Any, stand_ins: Any, text: Any) -> Column:
    if kind == "text":
        return ExactText(**text.fields)
    if kind == "category":
        return ExactCategory(levels, verbatim=True)
    if kind == "date":
        return PandasDate(window, stand_ins)
    return {"number": Number, "duration": Duration, "empty": Empty}[kind]()


def _add_schema(attributes: dict[str, Any], encoder: Record | None) -> None:
    """A `TableModel` read new rows by what it said of each column.

    Its encoder is given the same rules, so that an exported graph has them.
    """
    words = attributes["missing_"]
    missing = tuple(sorted({tidy(w).lower() for w in words for tidy in (category, str.strip)}))
    columns: dict[str, Column] = {}
    for name, facts in (attributes["columns_"] | attributes["hidden_columns_"]).items():
        if "categories" in facts:
            named, verbatim = tuple(facts["categories"]), facts["kind"] == "verbatim"
            columns[name] = Category(named, (), verbatim, missing)
        elif facts["kind"] == "number":
            columns[name] = Number(codes=numbers_among(words))
        else:
            columns[name] = {"date": Date, "free text": Text}[facts["kind"]]()
    special = {j: _record(column) for j, column in enumerate(columns.values())}
    attributes["schema_"] = Record(
        "schema", {"n_columns": len(columns), "names": tuple(columns), "special": special}
    )
    encoded = encoder.fields["schema"].fields["special"] if encoder else {}
    for j, name in enumerate(attributes["columns_"]):
        column, old = columns[name], encoded.get(j)
        if old is None and isinstance(column, Number) and column.codes:
            encoded[j] = _record(column)
        elif old and isinstance(column, Category) and (levels := old.fields.get("levels")):
            others = tuple(level for level in column.levels if level not in levels)
            encoded[j] = _record(Category(levels, others, column.verbatim, missing))


def _record(column: Column) -> Record:
    values = {field.name: getattr(column, field.name) for field in fields(column)}
    return Record(f"{column.kind} column", values)
