"""Splits that respect labels, groups and time, with unlabelled rows on the training side."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit, check_cv
from sklearn.utils import _safe_indexing  # public, despite its name

from lupi.core.data import TrainingData
from lupi.core.task import infer_task
from lupi.core.validation import count_rows
from lupi.model_selection.folds import assign_folds
from lupi.solvers.arrays import relative_weights

Split = tuple[np.ndarray, np.ndarray]

REPEATS, FOLDS = 4, 5
TIME_BLOCKS = 10
# Fewer rows of a class than this in a block of time make its score little more than noise.
_CLASS_ROWS_PER_BLOCK = 5


class LabelledSplit(BaseCrossValidator):
    """Cross-validation that tests on labelled rows only, and trains on the unlabelled ones too.

    scikit-learn's splitters fail on missing labels, or put them in the test rows. This one lets
    `cv` split the labelled rows, then adds the unlabelled rows (None or NaN in `y`) to each
    training side. If `groups` is given, those in a test row's group are left out of that split.

    Parameters
    ----------
    cv : int, splitter or list of (train, test), default=5
        An int is that many folds: stratified if y holds classes, and of whole groups if `groups` is
        given. A splitter sees the labelled rows alone. A list, like `PredefinedSplit`, counts all
        the rows.

    Examples
    --------
    >>> y = ["a", "b", None, "a", "b"]
    >>> [(train.tolist(), test.tolist()) for train, test in LabelledSplit(2).split(y, y)]
    [([2, 3, 4], [0, 1]), ([0, 1, 2], [3, 4])]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, cv: Any = 5) -> None:
        self.cv = list(cv) if isinstance(cv, Iterator) else cv  # A search asks more than once.

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the positions of the training rows and of the test rows of each split."""
        if y is None:
            raise ValueError("LabelledSplit needs y, to tell which rows have a label.")
        _check_cv(self.cv)
        # Only the number of X's rows matters, and it may be texts or bags as well as a table.
        data = TrainingData.of(np.zeros((count_rows(X), 1)), y, groups=groups, task=infer_task(y))
        yield from labelled_splits(data, self.cv, X, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        if X is None or y is None:
            return check_cv(self.cv).get_n_splits(X, y, groups)
        return sum(1 for _ in self.split(X, y, groups))


def labelled_splits(data: TrainingData, cv: Any, X: Any, groups: Any) -> list[Split]:
    """What `LabelledSplit(cv)` gives. A splitter sees X and `groups` as they are passed here."""
    if isinstance(cv, Integral | None) and groups is not None:
        splits = _folds(data, int(cv or FOLDS), np.random.default_rng(0))
    else:
        splits = list(_given_splits(data, cv, X, groups))
    return [_with_unlabelled(data, train, test) for train, test in splits]


def is_own_cv(cv: Any) -> bool:
    """Whether the user gave the splits, and not just their number."""
    return cv is not None and not isinstance(cv, Integral)


def make_splits(
    data: TrainingData, cv: Any, random_state: int, unlabelled: np.ndarray | None = None
) -> list[Split]:
    """The splits of a comparison. Those that are not usable are among them.

    In folds that are neither the user's nor of time, the rows in `unlabelled` are held out too.
    That moves no labelled row.
    """
    _check_cv(cv)
    rng = np.random.default_rng(random_state)
    if is_own_cv(cv):
        splits = list(_given_splits(data, cv, data.X, data.groups))
        for train, test in splits:
            _check_separation(data, train, test)
    elif data.time is not None:
        splits = _past_and_future(data, _time_blocks(data) if cv is None else int(cv))
    elif cv is not None:
        splits = _folds(data, int(cv), rng, unlabelled)
    else:
        count = _most_folds(data, FOLDS)
        splits = [split for _ in range(REPEATS) for split in _folds(data, count, rng, unlabelled)]
    # With few groups the repeats make the same folds again, which would pass for more evidence.
    distinct = {(a.tobytes(), b[data.labelled[b]].tobytes()): (a, b) for a, b in splits}
    return [_with_unlabelled(data, train, test) for train, test in distinct.values()]


def tuning_splits(data: TrainingData, folds: int, random_state: int) -> list[Split]:
    """Splits inside training rows, all of them usable. Tiny data may have none."""
    if data.time is not None:
        splits = _past_and_future(data, folds)
    elif (count := min(folds, data.target.most_folds(units_of(data)))) >= 2:
        splits = _folds(data, count, np.random.default_rng(random_state))
    else:
        return []
    return [_with_unlabelled(data, *split) for split in splits if data.target.can_score(*split)]


def overlap(data: TrainingData, splits: Sequence[Split]) -> float:
    """Test rows over labelled training rows: what the corrected interval needs."""
    return sum(len(test) for _, test in splits) / sum(
        int(data.labelled[train].sum()) for train, _ in splits
    )


def units_of(data: TrainingData) -> np.ndarray:
    """A number for each independent unit: a group, or else a row."""
    return np.arange(len(data)) if data.groups is None else data.groups


def _check_cv(cv: Any) -> None:
    if isinstance(cv, Integral):
        if int(cv) < 2:
            raise ValueError(f"cv must be at least 2 folds; got {cv}.")
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable | None)):
        raise ValueError(f"cv must be a number of folds, a splitter or a list of splits: {cv!r}.")


def _most_folds(data: TrainingData, wanted: int) -> int:
    count = data.target.most_folds(units_of(data))
    if count < 2:
        unit = "labelled rows" if data.groups is None else "groups"
        raise ValueError(
            f"There are too few {unit} to compare: it takes two {data.target.nouns[1]} to train "
            f"on, and two in other {unit} to test."
        )
    return min(wanted, count)


def _folds(
    data: TrainingData, count: int, rng: np.random.Generator, unlabelled: np.ndarray | None = None
) -> list[Split]:
    """Stratified folds of rows or of whole groups. Only the test sides hold `unlabelled` rows."""
    rows, units = np.flatnonzero(data.labelled), units_of(data)
    with_label = np.unique(units[rows])
    if len(with_label) < count:
        what = "labelled rows" if data.groups is None else "groups with a labelled row"
        raise ValueError(
            f"{count} folds need at least {count} {what}; there are {len(with_label)}."
        )
    key = np.zeros(units.max() + 1)
    if unlabelled is not None:
        rows, key = np.union1d(rows, unlabelled), rng.spawn(1)[0].random(len(key))
    key[with_label] = rng.random(len(with_label))
    units, labelled = units[rows], data.labelled[rows]
    weight = relative_weights(data.weight[rows])
    fold = assign_folds(key[units], data.target.take(rows), weight, count, units)
    return [(rows[labelled & (fold != k)], rows[fold == k]) for k in range(count)]


def _time_blocks(data: TrainingData) -> int:
    later_half = data.target.most_folds(units_of(data)) // 2
    return int(np.clip(later_half // _CLASS_ROWS_PER_BLOCK, 3, TIME_BLOCKS))


def _past_and_future(data: TrainingData, count: int) -> list[Split]:
    """The later half of the labelled rows in blocks, each tested after training on its past."""
    assert data.time is not None
    rows = np.flatnonzero(data.labelled)
    time = data.time[rows]
    # Blocks start at a value of time, so rows of one moment are never parted.
    positions = np.linspace(len(rows) / 2, len(rows), count, endpoint=False).astype(int)
    starts = np.unique(np.sort(time)[positions])
    splits = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        test = rows[(time >= start) & (time < end)]
        splits.append((rows[_may_train(data, test)[rows]], test))
    return splits


def _given_splits(data: TrainingData, cv: Any, X: Any, groups: Any) -> Iterator[Split]:
    """The labelled rows of the splits that a user's `cv` makes."""
    if isinstance(cv, PredefinedSplit | Iterable):
        for train, test in cv.split() if isinstance(cv, PredefinedSplit) else cv:
            yield _labelled_among(data, train), _labelled_among(data, test)
        return
    rows = np.flatnonzero(data.labelled)
    if data.time is not None:  # TimeSeriesSplit takes the order of the rows for time
        rows = rows[np.argsort(data.time[rows], kind="stable")]
    target = data.target.take(rows)
    splitter = target.splitter(cv or FOLDS) if isinstance(cv, Integral | None) else cv
    groups = None if groups is None else np.asarray(groups)[rows]
    for train, test in splitter.split(_safe_indexing(X, rows), target.labels, groups):
        if data.time is not None:  # and it may cut through the rows of one moment
            train = train[data.time[rows[train]] != data.time[rows[test]].min()]
        yield rows[train], rows[test]


def _labelled_among(data: TrainingData, positions: Any) -> np.ndarray:
    try:
        rows = np.arange(len(data))[np.asarray(positions)]
    except IndexError as error:
        raise ValueError(f"The splits in cv must hold row positions: {error}.") from error
    return rows[data.labelled[rows]]


def _may_train(data: TrainingData, test: np.ndarray) -> np.ndarray:
    """Which rows are outside these test rows, outside their groups, and before them."""
    allowed = np.ones(len(data), dtype=bool)
    allowed[test] = False
    if data.groups is not None:
        allowed &= ~np.isin(data.groups, data.groups[test])
    if data.time is not None and len(test):
        allowed &= data.time < data.time[test].min()
    return allowed


def _check_separation(data: TrainingData, train: np.ndarray, test: np.ndarray) -> None:
    if _may_train(data, test)[train].all():
        return
    if np.isin(train, test).any():
        raise ValueError("cv puts a row on both sides of a split.")
    if data.groups is not None and np.isin(data.groups[train], data.groups[test]).any():
        raise ValueError(
            "cv puts rows of one group on both sides of a split. Leave cv out, or use a splitter "
            "that knows groups, such as GroupKFold."
        )
    raise ValueError(
        "cv trains on rows that are not earlier than its test rows. Leave cv out, or use a "
        "splitter that knows time, such as TimeSeriesSplit."
    )


def _with_unlabelled(data: TrainingData, train: np.ndarray, test: np.ndarray) -> Split:
    unlabelled = np.flatnonzero(~data.labelled & _may_train(data, test))
    return np.sort(np.concatenate([train, unlabelled])), test
