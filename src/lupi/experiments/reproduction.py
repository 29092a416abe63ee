"""What a protocol gives back: tables and notes, as text, JSON, CSV files and plots."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import fill
from typing import Any

import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

from lupi.atomic import atomic_write, check_writable
from lupi.tables.writing import write_table

_WIDTH = 100
_ENDINGS = (".txt", "-summary.csv", "-splits.csv", "-shares.csv", "-pairs.csv")
NOT_ORIGINAL = "This is not the original data set, so the published figures are not shown."


@dataclass(frozen=True)
class Reproduction:
    """`tables` are complete, and `shown` are their parts for the text, each under its heading."""

    protocol: str
    description: str
    tables: dict[str, pd.DataFrame]
    shown: dict[str, pd.DataFrame]
    notes: list[str]
    plots: Mapping[str, Callable[[], Figure]] = field(default_factory=dict)

    def __str__(self) -> str:
        tables = [f"{heading}\n{_as_text(table)}" for heading, table in self.shown.items()]
        notes = "\n".join(fill(note, _WIDTH) for note in self.notes)
        return "\n\n".join([fill(self.description, _WIDTH), *tables, notes])

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with None for what is undefined."""
        tables = {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in self.tables.items()
        }
        about = {"protocol": self.protocol, "description": self.description, "notes": self.notes}
        return about | {"tables": tables}

    def write(self, folder: Path) -> None:
        """Write the text, a CSV file for each table and a picture for each plot."""
        folder.mkdir(exist_ok=True)
        with atomic_write(folder / f"{self.protocol}.txt") as file:
            file.write(f"{self}\n".encode())
        for name, table in self.tables.items():
            cells = table.astype(object).where(table.notna(), "").astype(str)
            write_table([pa.table(cells.to_dict("list"))], folder / f"{self.protocol}-{name}.csv")
        for name, draw in self.plots.items():
            with atomic_write(folder / f"{self.protocol}-{name}.png") as file:
                draw().savefig(file, format="png", dpi=150)


def check_folder(folder: Path, protocol: str, source: Path) -> None:
    """Refuse, before the long work, a folder where the results could not be written safely."""
    if not folder.exists():
        check_writable(folder)
        return
    if not folder.is_dir():
        raise ValueError(f"{folder} is a file. The results need a folder.")
    for path in (folder / f"{protocol}{ending}" for ending in _ENDINGS):
        check_writable(path)
        if path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"The results would replace the input, {source}.")


def warning_notes(warnings: Mapping[str, Counter[str]]) -> list[str]:
    """For each method whose final fits warned: how often, and the commonest warning."""
    return [
        f"{method}: {counts.total()} warning(s), most often: {counts.most_common(1)[0][0]}"
        for method, counts in warnings.items()
        if counts
    ]


def _as_text(table: pd.DataFrame) -> str:
    """Text to the left and numbers to the right."""
    columns = []
    for name, values in table.items():
        cells = [str(name).replace("_", " "), *(_cell(str(name), value) for value in values)]
        pad = str.rjust if values.dtype.kind in "if" else str.ljust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    words = column.split("_")
    if "p" in words:
        return f"{value:.3f}" if value >= 0.001 else f"{value:.0e}"
    if words[-1] == "gain":
        return f"{value:+.2f}"
    return f"{value:.4f}" if "loss" in words else f"{value:.2f}"
