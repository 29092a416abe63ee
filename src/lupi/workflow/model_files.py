"""Saving and loading a model."""

import os
from importlib import import_module
from typing import Any

from lupi import registry
from lupi.persistence import archive
from lupi.persistence.schema import Records


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which holds no code and no pickle.

    A file already at `path` is replaced only once the new one is complete.

    Parameters
    ----------
    model : fitted lupi estimator or TableModel
        It must be made of built-in parts.
    path : str or path
        The file to write, by convention with the extension ``.lupi``.

    Raises
    ------
    ValueError
        If the model is not fitted, is too large to be loaded again, or holds an estimator or a
        function from outside lupi. The message names it; `joblib.dump` can save such a model.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes the model first and the path second.")
    archive.write(model, path, Records(_find_class))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``lupi fit`` wrote, in this release or an earlier one.

    Only lupi's own classes are built, and nothing in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    model
        It predicts exactly as the saved model did.

    Raises
    ------
    ValueError
        If the file is not a model file, is truncated or damaged, lacks a field or has an unknown
        one, unpacks to more than 4 GiB, or has a format newer than this release.
    """
    return archive.read(path, Records(_find_class))


def load_for_prediction(path: str | os.PathLike[str]) -> Any:
    """What `TablePredictor` needs of a model, which is quicker to get than the estimator."""
    return archive.read(path, Records(_find_class), for_prediction=True)


def _find_class(name: str) -> Any:
    if name == "TableModel":
        return import_module("lupi.workflow.table_model").TableModel
    return registry.estimator_class(name) if name in registry.ESTIMATORS else None
