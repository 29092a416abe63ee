"""Boosting with incomplete information, for bags of patches."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from lupi.boosting import priors
from lupi.boosting.base import RULES, BoostingModel, TrainingUnits, mean_losses
from lupi.boosting.items import aligned, as_list
from lupi.core.base import HiddenClassifier
from lupi.core.data import TrainingData
from lupi.core.parameters import COUNT, NONE, Rule, one_of
from lupi.predictors.hidden.bags import N_KINDS, BagLayout
from lupi.predictors.predictor import Predictor


@dataclass(kw_only=True, eq=False, repr=False)
class BagBoostingClassifier(BoostingModel, HiddenClassifier):
    """Classifies bags of patches, learning from foreground flags on some of them.

    After Haffari, Wang, Wang, Mori and Jiao, "Boosting with incomplete information" (ICML 2008).
    F1 pools the scores of all the patches of a bag, and F2 those of its foreground. Where a flag
    is missing it is distributed as q0(flag | patch), fitted first on the flagged patches. The
    joint and exponential losses sum over all flags exactly, in time linear in the patches. The
    other two draw `n_samples` sets of flags for a bag with more than eight missing.

    Parameters
    ----------
    loss : {"joint", "exponential", "mixture", "expected"}, default="joint"
        See `IncompleteBoostingClassifier` for the objectives.
    pooling : {"sum", "mean"}, default="sum"
        "mean" divides F1 and F2 by the number of patches. It suits bags of very different sizes,
        and needs an `alpha` that is smaller by about the square of a typical size.
    hidden_structure : {"independent", "chain", "tree", "grid"}, default="independent"
        Ties the flags of neighbouring patches: in their order, or as an image that is read line by
        line. "tree" joins each line, and the lines by their first patches. "grid" joins all
        neighbours, and its sums are approximate and slow.
    grid_width : int or None, default=None
        The patches in a line, for "tree" and "grid". By default each bag is a square.
    alpha, observed_weight, learner, solver, hidden_model, hidden_alpha, hidden_given_label
        As in `IncompleteBoostingClassifier`. q0 and the trees read one patch at a time.
    n_samples, decision, baseline, learning_rate, max_depth, validation_fraction, n_iter_no_change
        As in `IncompleteBoostingClassifier`.
    tol, max_iter, random_state
        As in `IncompleteBoostingClassifier`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_, hidden_coef_ : arrays of shape (n_classes, n_columns)
        The linear weights of every patch, and those added for a foreground patch. With a
        structure, `hidden_coef_` goes on with the pairs 00, 01, 10 and 11 along a line, then down.
    intercept_, objective_history_, validation_history_, objective_, n_iter_
        As in `IncompleteBoostingClassifier`.
    """

    _rules: ClassVar[dict[str, Rule]] = RULES | {
        "pooling": one_of("sum", "mean"),
        "hidden_structure": one_of(*N_KINDS),
        "grid_width": NONE | COUNT,
    }

    loss: str = "joint"
    pooling: str = "sum"
    grid_width: int | None = None

    def fit(self, X: Any, y: Any, *, hidden: Any = None, sample_weight: Any = None) -> Self:
        """Train on all bags, flagged or not.

        Parameters
        ----------
        X : list of arrays or sparse matrices, each of shape (n_patches, n_columns)
            The bags, of any lengths above zero.
        y : array of shape (n_bags,)
        hidden : list, optional
            For each bag None, or a flag for each patch: 1 (foreground), 0, or NaN (unknown).
        sample_weight : array of shape (n_bags,), optional
        """
        return self._fit_input(X, y, hidden=hidden, sample_weight=sample_weight)

    def predict_proba(self, X: Any, hidden: Any = None) -> np.ndarray:
        """The probability of each class, given the bags and whatever flags are there."""
        bags, flags = self._new_bags(X, hidden)
        return self.predictor_.probabilities(bags, hidden=flags)

    def predict(self, X: Any, hidden: Any = None) -> np.ndarray:
        """The most probable class of each bag."""
        best = self.predict_proba(X, hidden).argmax(axis=1)
        return self.classes_[best]

    def predict_foreground(self, X: Any, hidden: Any = None) -> list[np.ndarray]:
        """For each bag, the probability that each of its patches is foreground.

        Under the joint loss, that is q0 revised by what the patch says for the likely classes.
        The other losses keep q0 as the distribution of the flags. A given flag stays as it is.
        """
        bags, flags = self._new_bags(X, hidden)
        model: Any = self.predictor_.scores
        if not model.priors:
            raise ValueError("This model was fitted without flags, so it knows no foreground.")
        design, sizes = model.design(model.layout.units(bags, flags)), list(map(len, flags))
        revised = model.loss == "joint" and not model.averaged
        parts, classes = design.parts, np.ones((len(bags), 1))
        b = np.zeros((parts.n_options, 1))
        if revised:
            a, b, parts = model.scored(design)
            classes = model.probabilities(a, b, parts)
        if model.ties:
            foreground = parts.marginals(b, classes)[1 : 1 + sum(sizes)]
        else:
            logits = logit(1 - parts.probs[:, [0]].toarray()) + b[1:]
            foreground = np.einsum("tk,tk->t", np.repeat(classes, sizes, axis=0), expit(logits))
        given = np.concatenate(flags)
        foreground = np.where(np.isnan(given), foreground.clip(0, 1), given)
        return np.split(foreground, np.cumsum(sizes)[:-1])

    def _prepare(self, X: Any, y: Any, **rows: Any) -> TrainingData:
        """The contract sees a table of the bags' positions, with a hidden value where flagged."""
        bags = _check_bags(X, None)
        flags = _check_flags(rows["hidden"], X, bags)
        rows["hidden"] = np.array([np.fmax.reduce(each) for each in flags])
        data = super()._prepare(np.arange(len(bags))[:, None], y, **rows)
        self.n_features_in_, kept = bags[0].shape[1], data.X[:, 0]
        return replace(data, X=[bags[i] for i in kept], hidden=[flags[i] for i in kept])

    def _read(self, data: TrainingData) -> TrainingUnits:
        given = priors.given_values(self.hidden_model)
        if not set(given) <= {0, 1}:
            raise ValueError(f"hidden_model must be about the flags 0 and 1, not {given}.")
        structure = "independent" if self.baseline == "BL2" else self.hidden_structure
        width = self.grid_width and int(self.grid_width)
        layout = BagLayout(self.n_features_in_, self.pooling == "mean", structure, width)
        units = layout.units(data.X, data.hidden)
        flag = priors.Variable(self.hidden_model, 2, lambda values: np.array(values, dtype=int))
        variables = [flag] if given or (units.codes >= 0).any() else []
        row = np.repeat(np.arange(len(data)), list(map(len, data.hidden)))
        return TrainingUnits(layout, units, variables, row, data)

    def _keep(self, predictor: Predictor) -> Self:
        self.predictor_ = replace(predictor, classes=self.classes_)  # X is no table.
        return self

    def _new_bags(self, X: Any, hidden: Any) -> tuple[list[Any], list[np.ndarray]]:
        check_is_fitted(self)
        bags = _check_bags(X, self.n_features_in_)
        return bags, _check_flags(hidden, X, bags)

    def _held_out_losses(self, X: Any, y: Any, hidden: Any) -> dict[str, float]:
        model: Any = self.predictor_.scores
        design = model.design(model.layout.units(*self._new_bags(X, hidden)))
        return mean_losses(model, design, np.searchsorted(self.classes_, y))


def _check_bags(X: Any, n_columns: int | None) -> list[Any]:
    bags = as_list(X, "X", "bag")
    if not bags:
        raise ValueError("X holds no bag.")
    for i, bag in enumerate(bags):
        try:
            bag = bags[i] = bag if sparse.issparse(bag) else np.asarray(bag, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Bag {i} is not an array of numbers: {error}") from None
        if bag.ndim and not bag.shape[0]:
            raise ValueError(f"Bag {i} is empty: a bag needs at least one patch.")
        if bag.ndim != 2 or not bag.shape[1]:
            raise ValueError(f"Bag {i} has the shape {bag.shape}, not (patches, columns).")
        n_columns = n_columns or bag.shape[1]
        if bag.shape[1] != n_columns:
            raise ValueError(f"Bag {i} has patches of {bag.shape[1]} columns, not {n_columns}.")
        if not np.isfinite(sparse.csr_array(bag).data if sparse.issparse(bag) else bag).all():
            raise ValueError(f"Bag {i} holds NaN or infinity.")
    return bags


def _check_flags(hidden: Any, X: Any, bags: list[Any]) -> list[np.ndarray]:
    """For each bag, 0, 1 or NaN for each patch."""
    result = []
    for i, (bag, flags) in enumerate(zip(bags, aligned(hidden, X, "hidden", "bag"), strict=True)):
        codes = np.full(bag.shape[0], np.nan)
        if flags is not None:
            flags = np.asarray(flags, dtype=object)
            if flags.shape != codes.shape:
                found = (
                    f"{len(flags)} flags" if flags.ndim == 1 else f"flags of shape {flags.shape}"
                )
                raise ValueError(f"Bag {i} has {len(codes)} patches but {found}.")
            known = ~pd.isna(flags)
            if wrong := [
                flag for flag in flags[known] if not np.isscalar(flag) or flag not in (0, 1)
            ]:
                raise ValueError(f"Bag {i} has the flag {wrong[0]!r}: use 0, 1 or NaN.")
            codes[known] = flags[known]
        result.append(codes)
    return result
