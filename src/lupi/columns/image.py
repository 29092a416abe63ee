"""Cells that name image files, which a pretrained network turns into numbers."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lupi.cells.reader import Cells
from lupi.cells.spelling import MISSING_IN_TEXT
from lupi.columns.column import Column, Facts
from lupi.extras import MissingExtraError
from lupi.images.backbone import Backbone
from lupi.images.pictures import ImageFile, Origin, Picture, embed, find_file, is_address
from lupi.images.pixels import ENDING
from lupi.messages import InputError, Option, Quote, note, quoted
from lupi.solvers.arrays import Floats, Indices


@dataclass(frozen=True)
class Image(Column):
    """The embedding of each picture by `backbone`, which `loaded` finds."""

    backbone: Backbone | None = None

    # With a variance of 1 for each of hundreds of features, it would drown the table's columns.
    kind, rank, block_variance = "image", 0.5, 3.0
    standardized_in_block = marks_duplicates = True

    @classmethod
    def recognize(cls, cells: Cells) -> Self | None:
        if not cells.is_text or not cells.mostly(lambda cell: bool(ENDING.search(cell))):
            return None
        names, folder = list(filter(None, _names(cells))), _folder(cells)
        if any(find_file(name, folder) for name in names):
            return cls()
        if names:
            note(*_none_found(cells, names[0], "is not read as images"))
        return None

    @classmethod
    def of_values(cls, values: pd.Series) -> Self | None:
        known = next((v for v in values.array if pd.isna(v) is not True), None)
        if isinstance(known, Picture):
            return cls(known.backbone)
        return cls() if isinstance(known, ImageFile) else None

    def read(self, cells: Cells) -> np.ndarray:
        """The files, which are all there."""
        names, places, options = _names(cells), cells.words[1], cells.reader.options
        origin = Origin(cells.reader.name, cells.name, options.backbone, options.image_cache)
        folder, values = _folder(cells), np.full(len(places), None, dtype=object)
        paths, absent = [name and find_file(name, folder) for name in names], []
        for at, (place, row) in enumerate(zip(places.tolist(), cells.rows.tolist(), strict=True)):
            if isinstance(path := paths[place], Path):
                values[at] = ImageFile(path, names[place], row, origin)
            elif path is None:
                absent.append((row, names[place]))
        if len(absent) > 1 and not any(paths):
            raise InputError(*_none_found(cells, absent[0][1], "must name image files"))
        for row, name in absent[:1]:
            fault = "is an address, and only files are read" if is_address(name) else "is not there"
            more = f", like the files of {len(absent) - 1:,} more rows" * (len(absent) > 1)
            advice = [] if any(paths) else options.advice("If it is elsewhere", "image_root")
            raise InputError(
                origin.refusal(row, name, f"{fault}{more}. An empty cell is a missing image."),
                *advice,
            )
        return values

    def loaded(self, values: pd.Series) -> tuple[Self, pd.Series]:
        known = values.dropna().tolist()
        if not known:
            return self, values
        origin = getattr(known[0], "file", known[0]).origin
        try:
            column = self if self.backbone else type(self)(Backbone.named(origin.backbone))
        except MissingExtraError as error:
            raise InputError(
                f"Column {quoted(origin.column)} names image files. {error}. Or leave the column "
                "out, in a table with ",
                *(Option("ignore", origin.column), "."),
            ) from None
        return column, pd.Series(column._pictures(values), values.index, object, values.name)

    def fit(self, values: pd.Series, weight: Floats, subjects: Indices | None) -> Self | None:
        """The mean of one picture, or of one subject's, would be that person's embedding."""
        column, values = self.loaded(values)
        several = subjects is None or len(np.unique(subjects[values.notna().to_numpy()])) > 1
        return column if several and values.nunique() > 1 else None

    def anonymous(self) -> Self:
        return type(self)()

    @property
    def width(self) -> int:
        return self.backbone.width if self.backbone else 0

    def expand(self, cells: Any, out: Floats) -> None:
        for row, picture in zip(out, self._pictures(cells), strict=True):
            row[:] = np.nan if picture is None else picture.embedding

    def export(self, graph: Any, name: str) -> Any:
        assert self.backbone is not None
        size = self.backbone.size
        about = "RGB from 0 to 255, resized by Pillow's bicubic filter. NaN is a missing image."
        pixels = graph.input(name, np.float32, (size, size, 3), about)
        missing = pixels.op("Flatten").as_double().sum().op("IsNaN")
        # A network fails on an empty batch, so such a one is given a black picture.
        n_rows = pixels.op("Shape", end=1)
        shape = graph.node("Concat", ([1] - n_rows).op("Max", [0]), [size, size, 3], axis=0)
        padded = pixels.op("Concat", shape.op("ConstantOfShape"), axis=0)
        embeddings = graph.splice(self.backbone.open(graph.backbone), padded)
        return missing.where(np.nan, embeddings.op("Slice", [0], n_rows).as_double())

    def describe(self, known: pd.Series) -> Facts:
        return {"kind": self.kind} | ({"backbone": asdict(self.backbone)} if self.backbone else {})

    def _pictures(self, cells: Any) -> np.ndarray:
        """A `Picture` or None for each of some values or raw cells."""
        values = np.array(cells, dtype=object)
        values[missing := pd.isna(values)] = None
        if not all(isinstance(value, ImageFile | Picture) for value in values[~missing]):
            values = self.values_of(cells)
        todo = [
            at
            for at, value in enumerate(values)
            if value is not None and getattr(value, "backbone", None) != self.backbone
        ]
        if todo and self.backbone:
            files: list[Any] = [getattr(value, "file", value) for value in values[todo]]
            values[todo] = embed(files, self.backbone)
        return values


def _names(cells: Cells) -> list[str]:
    """The distinct cells, with "" for a missing one and after the last."""
    missing = MISSING_IN_TEXT | cells.reader.missing
    names = map(str.strip, [*cells.words[0], ""])
    return ["" if name.lower() in missing else name for name in names]


def _folder(cells: Cells) -> Path:
    given = cells.reader.options.image_root
    if given is not None and not os.path.isdir(given := os.path.expanduser(given)):
        raise InputError(Option("image_root"), f" takes a folder, and {given} is none.")
    return Path(given or cells.reader.folder).absolute()


def _none_found(cells: Cells, example: str, outcome: str) -> list[Any]:
    fault = "none of its files is there"
    if is_address(example):
        fault = "it holds addresses, and only local files are read"
    return [
        f"{cells.reader.name}: column {quoted(cells.name)} {outcome}: {fault}",
        Quote(f" (such as {quoted(example)}, from the folder {_folder(cells)})"),
        ".",
        *cells.reader.options.advice("If the files are elsewhere", "image_root"),
    ]
