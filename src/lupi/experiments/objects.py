"""The object experiment of Haffari et al. (2008): foreground outlines as hidden information."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.cluster import MiniBatchKMeans
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from lupi.boosting.bags import BagBoostingClassifier
from lupi.experiments.incomplete import Examples, Record, compare_models, run_seeds
from lupi.messages import quoted

_ALPHAS = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)
_TRAIN, _HELD_OUT = 0.5, 0.2  # shares of each class; the rest is the test set
_ANNOTATED = 0.3  # of the training images
_MIN_IMAGES = 5
_N_WORDS, _WORDS_A_PATCH = 400, 5
_POSITION_WEIGHT = 4.0  # of a coordinate from -1 to 1, beside standardized descriptors


def run_objects(
    bags: Sequence[Any],
    y: Any,
    foreground: Sequence[Any],
    *,
    seeds: Sequence[int],
    n_jobs: int | None = None,
    **solving: Any,
) -> pd.DataFrame:
    """Accuracy and losses on test images, for each seed, model, method and test condition.

    A bag holds the descriptors of a square grid of patches, row by row. A seed splits each class
    into 50% to train, 20% to choose settings by log-loss and 30% to test, and leaves 30% of the
    training images their `foreground` flags. Every model sees a patch as its nearest visual words,
    learned from the training images.
    """
    y = np.asarray(y)
    for name, count in Counter(y.tolist()).items():
        if count < _MIN_IMAGES:
            raise ValueError(
                f"Class {quoted(name)} has {count} images; at least {_MIN_IMAGES} are needed."
            )
    model = BagBoostingClassifier(pooling="mean", tol=1e-3, **solving)
    return run_seeds(partial(_run, model, Examples(bags, y, foreground)), seeds, n_jobs)


def split_images(
    bags: Sequence[Any], y: np.ndarray, flags: Sequence[Any], seed: int
) -> list[Examples]:
    """The training, held-out and test images, as visual words."""
    flagged, unflagged, held_out, test = _split(y, np.random.default_rng(seed))
    train = np.concatenate([flagged, unflagged])
    words = _visual_words(bags, train, seed)
    return [
        Examples(
            [words[i] for i in own], y[own], [None if i in unflagged else flags[i] for i in own]
        )
        for own in (train, held_out, test)
    ]


def _run(model: Any, images: Examples, seed: int) -> list[Record]:
    return compare_models(
        clone(model).set_params(random_state=seed),
        *split_images(*images, seed),
        alphas=_ALPHAS,
        merit=lambda model, rows: -model._held_out_losses(*rows)["log_loss"],
        score=lambda model, rows: np.mean(model.predict(rows.X, rows.hidden) == rows.y),
    )


def _split(y: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Training images with flags and without, held-out images, and test images."""
    pieces = []
    for name in np.unique(y):
        members = random.permutation(np.flatnonzero(y == name))
        n_train = round(_TRAIN * len(members))
        n_flagged = max(1, round(_ANNOTATED * n_train))
        pieces.append(
            np.split(members, [n_flagged, n_train, n_train + round(_HELD_OUT * len(members))])
        )
    return [np.concatenate(piece) for piece in zip(*pieces, strict=True)]


def _visual_words(bags: Sequence[Any], train: np.ndarray, seed: int) -> list[sparse.csr_array]:
    """Each patch as a unit of mass, shared among the words nearest in look and position."""
    sizes = [len(bag) for bag in bags]
    in_training = np.repeat(np.isin(np.arange(len(bags)), train), sizes)
    looks = np.concatenate(bags).astype(np.float64)
    looks = np.sign(looks) * np.sqrt(np.abs(looks))  # the usual damping of histograms
    looks = StandardScaler().fit(looks[in_training]).transform(looks)
    points = np.hstack([looks, _POSITION_WEIGHT * np.vstack([_grid(size) for size in sizes])])

    n_words = min(_N_WORDS, max(1, in_training.sum() // 20))
    words = MiniBatchKMeans(n_words, n_init=1, random_state=seed).fit(points[in_training])
    search = NearestNeighbors(n_neighbors=min(_WORDS_A_PATCH, n_words), algorithm="brute")
    distances, nearest = search.fit(words.cluster_centers_).kneighbors(points)
    shares = softmax(-(distances**2) / 4, axis=1)
    entries = (shares.ravel(), nearest.ravel(), np.arange(len(points) + 1) * nearest.shape[1])
    matrix = sparse.csr_array(entries, shape=(len(points), n_words))
    return [matrix[end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


def _grid(n_patches: int) -> np.ndarray:
    side = isqrt(n_patches - 1) + 1
    return (2 * np.column_stack(np.divmod(np.arange(n_patches), side)) + 1) / side - 1
