"""Bags of image patches with foreground flags: made from an image, or read from an .npz file."""

import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from lupi.messages import quoted, suggestion

_GRID = 8  # patches along each side of the image
_CELLS = 2  # cells along each side of a patch
_CELL = 8  # pixels along each side of a cell
_ORIENTATIONS = 8
_SIDE = _GRID * _CELLS * _CELL
# Added to a patch's total gradient, so that the noise of a flat patch is not blown up to an edge.
_FLAT = 50.0

_EXPECTED = (
    "an .npz file with the arrays patches (bags x patches x descriptor), foreground (bags x "
    "patches, 0 or 1) and y (a class for each bag)."
)


@dataclass(frozen=True)
class Bags:
    """Patches are in the row-major order of a square grid."""

    patches: np.ndarray
    foreground: np.ndarray
    y: np.ndarray


def describe_patches(image: Image.Image) -> np.ndarray:
    """64 patches x 34 bytes: 2 x 2 histograms of 8 edge directions, brightness and contrast."""
    grey = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), float)
    down, right = np.gradient(grey)
    direction = (np.arctan2(down, right) % np.pi / np.pi * _ORIENTATIONS).astype(int)
    votes = np.hypot(down, right)[..., None] * np.eye(_ORIENTATIONS)[direction % _ORIENTATIONS]
    cells = votes.reshape(_GRID, _CELLS, _CELL, _GRID, _CELLS, _CELL, -1).sum(axis=(2, 5))
    edges = cells.swapaxes(1, 2).reshape(_GRID**2, -1)
    edges = 255 * np.sqrt(edges / (edges.sum(axis=1, keepdims=True) + _FLAT))
    pixels = _by_patch(grey)
    descriptors = np.column_stack([edges, pixels.mean(axis=1), 2 * pixels.std(axis=1)])
    return descriptors.round().astype(np.uint8)


def flag_patches(size: tuple[int, int], outline: np.ndarray) -> np.ndarray:
    """1 for each patch that lies more than half inside `outline`: rows of x and y, from 0."""
    mask = Image.new("F", size)
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=1.0)
    inside = np.asarray(mask.resize((_SIDE, _SIDE), Image.Resampling.BOX))
    return (_by_patch(inside).mean(axis=1) > 0.5).astype(np.uint8)


def _by_patch(pixels: np.ndarray) -> np.ndarray:
    return pixels.reshape(_GRID, _SIDE // _GRID, _GRID, -1).swapaxes(1, 2).reshape(_GRID**2, -1)


def read_bags(path: str | os.PathLike[str], classes: Sequence[str] | None = None) -> Bags:
    """Read the bags of these classes, or of all."""
    patches, foreground, y = _read_arrays(path, ("patches", "foreground", "y"))
    if patches.ndim != 3 or foreground.shape != patches.shape[:2] or y.shape != patches.shape[:1]:
        raise ValueError(
            f"In {path}, patches has the shape {patches.shape}, foreground {foreground.shape} and "
            f"y {y.shape}. Expected {_EXPECTED}"
        )
    if not patches.size or patches.dtype.kind not in "biuf" or not np.isfinite(patches).all():
        raise ValueError(f"In {path}, patches must hold finite numbers.")
    if foreground.dtype.kind not in "biuf" or not np.isin(foreground, (0, 1)).all():
        raise ValueError(f"In {path}, foreground must hold only 0 and 1.")
    y = y.astype(str)
    if classes is None:
        return Bags(patches, foreground, y)
    check_classes(classes, np.unique(y).tolist(), path)
    kept = np.isin(y, classes)
    return Bags(patches[kept], foreground[kept], y[kept])


def check_classes(wanted: Sequence[str], known: list[str], source: object) -> None:
    """Refuse a class that `source` does not have."""
    for name in wanted:
        if name not in known:
            hint = suggestion(name, known) or f" It has: {', '.join(known)}."
            raise ValueError(f"{source} has no class {quoted(name)}.{hint}")


def _read_arrays(path: str | os.PathLike[str], names: Sequence[str]) -> list[np.ndarray]:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: archive[name] for name in names if name in archive}
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError):
            raise ValueError(
                f"{path} is not an .npz file of plain numbers and text. Expected {_EXPECTED}"
            ) from None
    if missing := [name for name in names if not isinstance(arrays.get(name), np.ndarray)]:
        raise ValueError(f"{path} has no array {' or '.join(missing)}. Expected {_EXPECTED}")
    return [arrays[name] for name in names]
