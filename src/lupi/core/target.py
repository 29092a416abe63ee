"""What is to be predicted, in rows that may have no label. Each kind of target is one class."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.stats import chi2_contingency, mannwhitneyu, rankdata
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from lupi.core.likelihoods import Gaussian, Likelihood, Multinomial, log_loss
from lupi.core.validation import as_pandas, check_magnitude
from lupi.messages import quoted, whole
from lupi.predictors.conformal import Conformal
from lupi.predictors.links import Identity, Link, Softmax, Tempered
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import Floats, Indices, effective_count

UNLABELLED, ALL = -1, slice(None)

_MOST_STRATA, _ROWS_PER_STRATUM = 10, 10
_CLASSES_SHOWN = 10
# A rating has at most this many values. So many rows, and this share, pile up only at a limit.
_MOST_GRADES, _PILED_ROWS, _PILED_SHARE = 21, 5, 0.01


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """The outcome of each row, and all that depends on its kind.

    `ipw` holds inverse-probability weights, if labels are not missing by pure chance: one over the
    chance that a row's label is known. They count in scores, cutoffs and calibration, not in fits.
    """

    values: np.ndarray
    classes: Any = None  # An array, or None.
    ipw: Floats | None = field(default=None, kw_only=True)

    task: ClassVar[str]
    likelihood: ClassVar[Likelihood]
    link: ClassVar[Link]  # From the likelihood's scores to predictions.
    default_score: ClassVar[str]
    tuning_scores: ClassVar[tuple[str, ...]]  # By default, the first that a model can answer.
    splitter: ClassVar[type]  # What scikit-learn makes of a number of folds.
    calibration_folds: ClassVar[int]
    nouns: ClassVar[tuple[str, str]]  # For one value, and for several that differ.

    @staticmethod
    def of(y: Any, task: str = CLASSIFICATION, weight: Floats | None = None) -> "Target":
        """Check y, in which None or NaN marks an unlabelled row. Rows of weight 0 are left out."""
        labels, labelled = _split_labels(y)
        if weight is not None:
            if len(labelled) != len(weight):
                raise ValueError(f"y has {len(labelled)} rows but X has {len(weight)}.")
            if not weight.all():
                labels, labelled = labels[weight[labelled] > 0], labelled[weight > 0]
        return _KINDS[task].from_labels(labels, labelled)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        ipw = None if self.ipw is None else self.ipw[rows]
        return replace(self, values=self.values[rows], ipw=ipw)

    def score_weight(self, weight: Floats) -> Floats:
        """The weight with which each row is scored, from that with which it trains."""
        return weight * self.labelled * (1.0 if self.ipw is None else self.ipw)

    def trainable(self, data: Any, soft: bool = True) -> Any:
        """Its `TrainingData` as an estimator takes it. `soft` is whether that takes soft labels."""
        return data

    @property
    def follow_up(self) -> dict[str, Any] | None:
        """The "horizon", the "event" and the number of "censored" rows, of a time to an event."""
        return None

    @property
    def class_counts(self) -> dict[Any, int]:
        """The labelled rows of each class, in the order of `classes`."""
        return {}

    @property
    def summary(self) -> dict[str, float] | None:
        """The "count", "mean", "std", "min" and "max" of values that have them."""
        return None

    @property
    def limits(self) -> tuple[float, float] | None:
        """The least and the most that may be predicted, of values that have an order."""
        return None

    def units_by_class(self, units: Indices) -> Indices:
        """How many of the `units`, which are rows or groups, hold each class."""
        return np.empty(0, dtype=np.intp)

    @classmethod
    @abstractmethod
    def from_labels(cls, labels: NDArray[Any], labelled: NDArray[np.bool_]) -> Self:
        """From the labels of the rows in the mask `labelled`."""

    @cached_property
    @abstractmethod
    def labelled(self) -> NDArray[np.bool_]: ...

    @cached_property
    @abstractmethod
    def labels(self) -> np.ndarray:
        """y as an estimator takes it, with None or NaN in unlabelled rows."""

    @cached_property
    @abstractmethod
    def matrix(self) -> Floats:
        """What the likelihood judges a model's scores against. Unlabelled rows are all 0."""

    @cached_property
    @abstractmethod
    def ranks(self) -> Floats:
        """`matrix`, with nothing left of a long tail."""

    @abstractmethod
    def describe(self) -> str:
        """The labelled rows in one line."""

    @abstractmethod
    def strata(self, weight: Floats) -> Indices:
        """What folds should share out evenly."""

    @abstractmethod
    def most_folds(self, units: Indices) -> int:
        """How many folds of whole `units` can each be given two different values."""

    @abstractmethod
    def can_score(self, train: Indices, test: Indices) -> bool:
        """Whether a model of these training rows can be judged by these test rows."""

    @abstractmethod
    def calibrated(self, link: Link, decisions: Floats, weight: Floats, rows: Any = ALL) -> Link:
        """The link with probabilities or intervals, from the held-out decisions of `rows`."""

    @abstractmethod
    def steps(self, order: Indices) -> np.ndarray:
        """How far the label moves from each row to the next. All rows must have one."""

    @abstractmethod
    def contrast(self, chosen: NDArray[np.bool_]) -> tuple[float, float, str]:
        """How the label differs in the `chosen` rows: a size up to 1, a p-value, and words."""

    def _distinct(self, rows: Indices) -> np.ndarray:
        return np.unique(self.values[rows[self.labelled[rows]]])


class ClassTarget(Target):
    """`values` are positions in the sorted `classes`, or UNLABELLED."""

    task, likelihood, link = CLASSIFICATION, Multinomial(), Softmax()
    default_score, tuning_scores = "roc_auc", ("neg_log_loss", "accuracy")
    splitter, calibration_folds = StratifiedKFold, 3
    nouns = "class", "classes"

    @classmethod
    def from_labels(cls, labels: NDArray[Any], labelled: NDArray[np.bool_]) -> Self:
        # Hashing finds the classes in one pass, where np.unique would sort every row.
        classes = np.sort(np.asarray(pd.unique(labels), dtype=labels.dtype))
        if labels.dtype.kind in "fc" and not all(type(whole(c)) is int for c in classes.tolist()):
            check_classification_targets(labels)
        if len(classes) < 2:
            found = f"only one class, {quoted(classes[0])}" if len(classes) else "no class"
            raise ValueError(f"Training needs at least two classes, but the rows hold {found}.")
        codes = np.full(len(labelled), UNLABELLED)
        codes[labelled] = np.searchsorted(classes, labels)
        return cls(codes, classes)

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return self.values != UNLABELLED

    @cached_property
    def labels(self) -> np.ndarray:
        labels = self.classes[self.values]
        return labels if self.labelled.all() else np.where(self.labelled, labels, np.array(None))

    @cached_property
    def matrix(self) -> Floats:
        return (self.values[:, None] == np.arange(len(self.classes))).astype(float)

    @cached_property
    def ranks(self) -> Floats:
        return self.matrix

    @property
    def class_counts(self) -> dict[Any, int]:
        counts = np.bincount(self.values[self.labelled], minlength=len(self.classes))
        return dict(zip(self.classes.tolist(), counts.tolist(), strict=True))

    def describe(self) -> str:
        counts = sorted(self.class_counts.items(), key=lambda each: -each[1])
        more = len(counts) - _CLASSES_SHOWN
        shown = [f"{whole(label)} ({count:,})" for label, count in counts[:_CLASSES_SHOWN]]
        return ", ".join(shown + [f"and {more} more"] * (more > 0))

    def strata(self, weight: Floats) -> Indices:
        return self.values

    def units_by_class(self, units: Indices) -> Indices:
        count = len(self.classes)
        pairs = np.unique((units * count + self.values)[self.labelled])
        return np.bincount(pairs % count, minlength=count)

    def most_folds(self, units: Indices) -> int:
        return int(np.sort(self.units_by_class(units))[-2])

    def can_score(self, train: Indices, test: Indices) -> bool:
        return len(np.intersect1d(self._distinct(train), self._distinct(test))) >= 2

    def calibrated(self, link: Link, decisions: Floats, weight: Floats, rows: Any = ALL) -> Link:
        """The temperature of least log loss. Having no offset, it never changes a prediction."""
        if not len(decisions):
            return Tempered(link, 1.0)
        # A class that a fold's model has not met is as unlikely as any.
        least = np.where(np.isfinite(decisions), decisions, np.inf).min(axis=1, keepdims=True)
        scores, count = np.maximum(decisions, least), effective_count(weight)
        # As in Platt's method, softened targets keep it above 0 when no row is wrong.
        softened = (count * self.matrix[rows] + 1) / (count + len(self.classes))
        unit = np.ptp(scores, axis=1).mean() or 1.0

        def loss(log_scale: float) -> float:
            return log_loss(np.exp(log_scale) / unit * scores, softened, weight)

        best = minimize_scalar(loss, bounds=(-8, 8), method="bounded").x
        return Tempered(link, float(unit / np.exp(best)))

    def steps(self, order: Indices) -> np.ndarray:
        return np.diff(self.values[order]) != 0

    def contrast(self, chosen: NDArray[np.bool_]) -> tuple[float, float, str]:
        present, which, totals = np.unique(self.values, return_inverse=True, return_counts=True)
        counts = np.bincount(which, chosen)
        shares = counts / totals
        most, least = self.classes[present[[shares.argmax(), shares.argmin()]]].tolist()
        facts = (
            f"{shares.max():.0%} of the rows of class {quoted(most)} have it, and "
            f"{shares.min():.0%} of class {quoted(least)}"
        )
        return np.ptp(shares), chi2_contingency([counts, totals - counts]).pvalue, facts


class NumberTarget(Target):
    """`values` are numbers, or NaN."""

    task, likelihood, link = REGRESSION, Gaussian(), Identity()
    default_score, tuning_scores = "r2", ("neg_mean_squared_error",)
    splitter, calibration_folds = KFold, 5
    nouns = "number", "different numbers"

    @classmethod
    def from_labels(cls, labels: NDArray[Any], labelled: NDArray[np.bool_]) -> Self:
        if not len(labels):
            raise ValueError("Training needs labelled rows, but y is None or NaN in all of them.")
        if labels.dtype.kind not in "biuf" and pd.api.types.infer_dtype(labels) != "decimal":
            raise ValueError(f"Regression needs numbers in y, but it holds {quoted(labels[0])}.")
        numbers = np.full(len(labelled), np.nan)
        numbers[labelled] = labels.astype(np.float64)
        check_magnitude(numbers[labelled], "y")
        return cls(numbers)

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.values

    @cached_property
    def matrix(self) -> Floats:
        return np.where(self.labelled, self.values, 0.0)[:, None]

    @cached_property
    def ranks(self) -> Floats:
        ranks = np.zeros((len(self), 1))
        ranks[self.labelled, 0] = rankdata(self.values[self.labelled]) / self.labelled.sum()
        return ranks

    @property
    def summary(self) -> dict[str, float]:
        return pd.Series(self.values).agg(["count", "mean", "std", "min", "max"]).to_dict()

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of a rating's scale, an end at which rows pile up, or 0 if none is below."""
        known = self.values[self.labelled]
        values, counts = np.unique(known, return_counts=True)
        (low, high), n_rows = values[[0, -1]].tolist(), len(known)
        is_rating = len(values) <= min(_MOST_GRADES, n_rows / 2)
        piled = counts[[0, -1]] >= max(_PILED_ROWS, _PILED_SHARE * n_rows)
        # A count has few values too, but its largest is only the end of a thin tail.
        thin = counts[-1] <= max(1, _PILED_SHARE * n_rows) and 2 * np.median(known) < low + high
        return (
            low if is_rating or piled[0] else 0.0 if low >= 0 else -np.inf,
            high if (is_rating and not thin) or piled[1] else np.inf,
        )

    def describe(self) -> str:
        return "numbers from {min:g} to {max:g} ({count:,.0f})".format(**self.summary)

    def strata(self, weight: Floats) -> Indices:
        """Ranges of equal weight."""
        distinct, which = np.unique(self.values[self.labelled], return_inverse=True)
        mass = np.bincount(which, weight[self.labelled])
        count = np.clip(len(distinct) // _ROWS_PER_STRATUM, 2, _MOST_STRATA)
        # Rounded, so that the order of summation cannot decide on which side of a limit it falls.
        bins = (count * (np.cumsum(mass) - mass / 2) / mass.sum()).round(6).astype(np.intp)
        strata = np.full(len(self), UNLABELLED)
        strata[self.labelled] = bins[which]
        return strata

    def most_folds(self, units: Indices) -> int:
        return min(int(self.labelled.sum()) // 2, len(np.unique(units[self.labelled])))

    def can_score(self, train: Indices, test: Indices) -> bool:
        return min(len(self._distinct(train)), len(self._distinct(test))) >= 2

    def calibrated(self, link: Link, decisions: Floats, weight: Floats, rows: Any = ALL) -> Link:
        count = effective_count(weight)
        return Conformal.fit(self.values[rows], decisions[:, 0], weight, count, self.limits)

    def steps(self, order: Indices) -> np.ndarray:
        return np.abs(np.diff(self.ranks[order, 0]))

    def contrast(self, chosen: NDArray[np.bool_]) -> tuple[float, float, str]:
        having, others = self.values[chosen], self.values[~chosen]
        above, p_value = mannwhitneyu(having, others, method="asymptotic")
        medians = np.median(having), np.median(others)
        facts = "its median is {:g} in those rows, and {:g} in the rest".format(*medians)
        return abs(above / (len(having) * len(others)) - 0.5), p_value, facts


_KINDS: dict[str, type[Target]] = {CLASSIFICATION: ClassTarget, REGRESSION: NumberTarget}


def _split_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels that are present, and a mask of the rows that have one (not None or NaN)."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = as_pandas(y)
    # NumPy would turn NaN among strings into the word "nan", and integers beside NaN into floats.
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)
    elif isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.to_numpy(dtype=object)
    y = np.asarray(y)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    labelled = ~pd.isna(y)
    labels = y if labelled.all() else y[labelled]
    if labels.dtype == object and len(labels):
        kind = pd.api.types.infer_dtype(labels)
        if kind in ("integer", "floating", "mixed-integer-float", "boolean"):
            labels = np.array(labels.tolist())
        elif kind.startswith("mixed"):
            kinds = sorted({type(label).__name__ for label in labels})
            raise ValueError(f"Unknown label type: y holds {kinds}. Use text or numbers, not both.")
    return labels, labelled
