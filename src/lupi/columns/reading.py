"""From the cells of a training table to its values and its schema, for every entry point."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.arrays import series_array
from lupi.cells.options import FrameOptions, ReadOptions
from lupi.cells.reader import CellReader, Cells
from lupi.columns.category import Category
from lupi.columns.column import Column, kinds, read_together, recognize
from lupi.columns.image import Image
from lupi.columns.number import Number
from lupi.columns.outliers import outlying_labels, without_outliers
from lupi.columns.schema import Schema, as_columns, column_names, is_frame, not_numbers
from lupi.columns.text import Text
from lupi.solvers.arrays import is_sparse

_NUMBERS = ("integer", "floating", "mixed-integer-float")


def column_of(
    cells: Cells,
    text: Collection[str] = (),
    free_text: Collection[str] = (),
    image: Collection[str] = (),
) -> Column:
    """What the user says that the column holds, or else its table, or else its cells."""
    if cells.name in text:
        return Category.recognize(cells, verbatim=True)
    if cells.name in free_text:
        return Text()
    if cells.name in image:
        return Image()
    if Category.is_declared(cells):
        return Category.recognize(cells, verbatim=cells.is_categorical)
    return recognize(cells)


def read_columns(columns: Sequence[tuple[Column, Cells]]) -> list[tuple[Column, pd.Series]]:
    """Each column of a whole table as reading leaves it, and its values."""
    return [
        (column.with_conventions(cells), column.in_frame(values))
        for (column, cells), values in zip(columns, read_together(list(columns)), strict=True)
    ]


def schema_of(table: Any) -> Schema:
    """The kinds of the columns of a frame, an array or a sparse matrix, with nothing said."""
    read = _already_read(table)
    found = _recognized(table, CellReader("The table", FrameOptions()), read)
    return _schema(table, read | {j: found[j][0] for j in found})


def load_columns(table: Any, schema: Schema) -> tuple[Any, Schema]:
    """Both after `Column.loaded`. This comes before any split, so that no fold repeats it."""
    for j, column in schema.special.items() if is_frame(table) else ():
        loaded, values = column.loaded(given := table.iloc[:, j])
        if values is not given:
            table = table.copy(deep=False)
            table.isetitem(j, values)
            schema = replace(schema, special=schema.special | {j: loaded})
    return table, schema


def read_frame(table: Any, name: str, options: ReadOptions) -> tuple[Any, Schema]:
    """The values of a table that is given to an estimator, and its schema. It gives the notes."""
    if is_sparse(table := as_columns(table)):
        return table, Schema(table.shape[1])
    reader, special = CellReader(name, options), _already_read(table)
    if found := _recognized(table, reader, special):
        table = table.copy(deep=False)
        for j, (column, values) in zip(found, read_columns(list(found.values())), strict=True):
            table.isetitem(j, values.set_axis(table.index))
            special[j] = column
            if isinstance(column, Text) and found[j][1].name not in _declared_text(table):
                text, example = "learning from the words of {columns}", "free text"
                reader.remark(text, found[j][1].name, example, "For categories", "text")
        table = table.copy()  # That joins the columns of each dtype: rows are then quick to take.
    rows = np.arange(1, len(table) + 1)
    table, schema = without_outliers(table, _schema(table, special), reader, rows)
    reader.give_notes()
    return load_columns(table, schema)


def read_labels(y: Any, options: ReadOptions) -> Any:
    """y with NaN in place of the numbers that are no labels, such as a code of -999."""
    y = np.asarray(y) if hasattr(y, "__array__") and not hasattr(y, "ndim") else y
    if np.ndim(y) != 1 or pd.api.types.infer_dtype(y) not in _NUMBERS:
        return y
    labels, reader = pd.Series(y), CellReader("y", options)
    numbers = labels.to_numpy(float, na_value=np.nan)
    name, rows = str(labels.name or "y"), np.arange(1, len(labels) + 1)
    unread = np.isin(numbers, reader.missing_numbers)
    unread |= outlying_labels(np.where(unread, np.nan, numbers), name, reader, rows)[0]
    return labels.astype(object).mask(unread) if unread.any() else y


def _already_read(table: Any) -> dict[int, Column]:
    objects = ((j, table.iloc[:, j]) for j in not_numbers(table))
    return {
        j: column
        for j, values in objects
        if values.dtype == object
        for kind in kinds().values()
        if (column := kind.of_values(values))
    }


def _recognized(
    table: Any, reader: CellReader, read: Collection[int]
) -> dict[int, tuple[Column, Cells]]:
    """By position, the other columns that their dtype does not show to be numbers."""
    found, rows = {}, np.arange(1, table.shape[0] + 1)
    for j in range(table.shape[1]) if reader.missing and is_frame(table) else not_numbers(table):
        if j in read:
            continue
        cells = Cells(reader, str(table.columns[j]), series_array(table.iloc[:, j]), rows)
        found[j] = column_of(cells, free_text=_declared_text(table)), cells
    return found


def _schema(table: Any, columns: dict[int, Column]) -> Schema:
    special = {j: column for j, column in columns.items() if column != Number()}
    return Schema(table.shape[1], column_names(table), special)


def _declared_text(table: Any) -> list[str]:
    return list(map(str, table.attrs.get("free_text", ()))) if is_frame(table) else []
