"""A small table of patients, for the tests of tables and of the command line."""

import numpy as np
import pandas as pd

from lupi.cells.options import ReadOptions
from lupi.columns.column import read_together
from lupi.tables.frames import to_frame
from lupi.tables.table import Table


def patients(n_rows=80, seed=0):
    rng = np.random.default_rng(seed)
    dose = rng.normal(size=n_rows)
    town = rng.choice(["Köln", "Graz", "Le Mans, Sarthe"], n_rows)
    risk = 2 * dose + (town == "Graz") + rng.normal(size=n_rows)
    return pd.DataFrame(
        {
            "id": np.arange(1, n_rows + 1),
            "age": rng.integers(20, 80, n_rows),
            "dose": dose.round(2),
            "town": town,
            "seen": pd.Timestamp("2024-01-13")
            + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
            "lab_a": (risk + rng.normal(size=n_rows) / 4).round(2),
            "lab_b": rng.normal(size=n_rows).round(2),
            "outcome": np.where(risk > 0, "ill", "well"),
        }
    )


def cells(frame):
    """A frame as a dict of lists, with None for what is missing and durations in seconds."""

    def plain(cell):
        return None if pd.isna(cell) else getattr(cell, "total_seconds", lambda: cell)()

    return {name: list(map(plain, column)) for name, column in frame.items()}


def read_table(path, options=None):
    """A table of any form, with columns of floats, dates, durations, or str and None."""
    table = Table.open(path, options or ReadOptions())
    columns = table.columns(table.names)
    values = read_together([(column, table.cells(name)) for name, column in columns.items()])
    table.reader.give_notes()
    return to_frame(dict(zip(columns, values, strict=True)), len(table.rows))
