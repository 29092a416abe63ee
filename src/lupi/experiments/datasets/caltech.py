"""Caltech-101 with its outlines (Fei-Fei, Fergus and Perona), in its official layout."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from lupi.experiments.datasets.bags import Bags, check_classes, describe_patches, flag_patches
from lupi.experiments.datasets.corpus import find_parts, listed
from lupi.messages import note

_ANNOTATION_FOLDERS = {
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
    "airplanes": "Airplanes_Side_2",
}
_PARTS = ("101_ObjectCategories", "Annotations")
_EXPECTED = (
    "Caltech-101 with its outlines: 101_ObjectCategories/<class>/image_0001.jpg and "
    "Annotations/<class>/annotation_0001.mat."
)


def caltech_classes(path: str | os.PathLike[str]) -> list[str]:
    """The classes that have images in this copy."""
    images, _ = find_parts(path, _PARTS, _EXPECTED)
    classes = {image.parent.name for image in listed(images, "*/image_*.jpg")}
    classes.discard("BACKGROUND_Google")
    if not classes:
        raise ValueError(f"{images} holds no images. Expected {_EXPECTED}")
    return sorted(classes)


def read_caltech(path: str | os.PathLike[str], classes: Sequence[str] | None = None) -> Bags:
    """A bag of patches for each outlined image of these classes, or of all."""
    images, annotations = find_parts(path, _PARTS, _EXPECTED)
    known = caltech_classes(path)
    check_classes(classes or (), known, images)
    bags = [
        (*_read_bag(image, outline), name)
        for name in dict.fromkeys(classes or known)
        for image, outline in _outlined_images(images / name, annotations)
    ]
    return Bags(*(np.array(part) for part in zip(*bags, strict=True)))


def _outlined_images(folder: Path, annotations: Path) -> list[tuple[Path, Path]]:
    outlines = annotations / _ANNOTATION_FOLDERS.get(folder.name, folder.name)
    if not outlines.is_dir() and (annotations / folder.name).is_dir():
        outlines = annotations / folder.name
    images = listed(folder, "image_*.jpg")
    pairs = [(i, outlines / f"{i.stem.replace('image', 'annotation')}.mat") for i in images]
    pairs = [(image, outline) for image, outline in pairs if outline.is_file()]
    if not pairs:
        raise ValueError(f"{outlines} holds no outlines of {folder.name}. Expected {_EXPECTED}")
    if len(pairs) < len(images):
        count = f"{len(images) - len(pairs)} of the {len(images)}"
        note(f"Left out {count} images of {folder.name}: no outline.")
    return pairs


def _read_bag(image_path: Path, outline_path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with Image.open(image_path) as image:
            patches, size = describe_patches(image), image.size
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{image_path} cannot be read as an image: {error}") from None
    return patches, flag_patches(size, read_outline(outline_path))


def read_outline(path: Path) -> np.ndarray:
    """The corners of the outline in the image, as rows of x and y that count from 0."""
    fault = ValueError(
        f"{path} should be a MATLAB file with box_coord (4 numbers) and obj_contour (2 x n)."
    )
    try:
        content = loadmat(path, variable_names=("box_coord", "obj_contour"))
        top, _, left, _ = content["box_coord"].astype(float).ravel()
        contour = content["obj_contour"].astype(float)
    except (MatReadError, zlib.error, OSError, LookupError, TypeError, ValueError):
        raise fault from None
    if contour.ndim != 2 or len(contour) != 2 or contour.size < 6 or not np.isfinite(contour).all():
        raise fault
    # The contour counts from 1 within the box, and the box from 1 within the image.
    return contour.T + np.array([left, top]) - 2
