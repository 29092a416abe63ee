"""What an estimator can do: the one description that `compare` and `TableModel` go by."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from lupi.core.parts import is_search, takes


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What an estimator can do. To tell `compare`, return one from a method `capabilities(self)`.

    Without that method, the signatures of `fit` and `predict` decide. A `Pipeline` answers for its
    last step, and a search for what it tunes. Both a `Pipeline` and a search over one are given
    raw frames.

    Parameters
    ----------
    hidden : bool, optional
        Whether `fit` learns from `hidden`. By default, whether it takes it.
    unlabelled : bool, default=False
        Whether `fit` takes rows whose label is None or NaN. Otherwise they are left out for it.
    soft_labels : bool, default=True
        Whether a row that is listed with both labels, weighted by their chances, trains rightly.
        Censored outcomes need that, and a `fit` that takes `sample_weight`.
    groups : bool, optional
        Whether `fit` wants `groups`. By default, whether it takes them.
    raw_frames : bool, default=False
        Whether X may hold text, dates and missing cells. Otherwise it is encoded and standardized.
    hidden_at_prediction : bool, optional
        Whether `predict` can use hidden values. By default, whether it takes `hidden`.
    plain : estimator, optional
        The same kind of model without hidden information, from which a gain is measured. By
        default it is this estimator, fitted without `hidden`.
    grid : dict
        The values worth trying for each parameter, when the columns are standardized.
    fit_grid : callable, optional
        `fit_grid(X, y, hidden, candidates)` yields a fitted clone for each dict of parameters, and
        may share work between them.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> class Mine(LogisticRegression):
    ...     def capabilities(self):
    ...         return Capabilities(grid={"C": [0.1, 1, 10]})
    >>> Capabilities.of(Mine()).hidden
    False
    """

    hidden: bool | None = None
    unlabelled: bool = False
    soft_labels: bool = True
    groups: bool | None = None
    raw_frames: bool = False
    hidden_at_prediction: bool | None = None
    plain: Any = None
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    fit_grid: Callable[..., Iterable[Any]] | None = None

    @staticmethod
    def of(estimator: Any) -> "Capabilities":
        """The description of any estimator, with nothing left to a default."""
        stated = _stated(estimator)
        found = {
            name: takes(estimator, name)
            for name in ("hidden", "groups")
            if getattr(stated, name) is None
        }
        if stated.hidden_at_prediction is None:
            predict = getattr(estimator, "predict", None)
            found["hidden_at_prediction"] = bool(
                predict and "hidden" in signature(predict).parameters
            )
        return replace(stated, **found)  # type: ignore[arg-type]


def _stated(estimator: Any) -> Capabilities:
    describe = getattr(estimator, "capabilities", None)
    if callable(describe) and isinstance(stated := describe(), Capabilities):
        return stated
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        inner = _stated(last)
        plain = None if inner.plain is None else clone(estimator).set_params(**{step: inner.plain})
        grid = {f"{step}__{name}": values for name, values in inner.grid.items()}
        own: Any = {"raw_frames": True, "plain": plain, "grid": grid}
    elif is_search(estimator):  # It tunes by itself, and does so for its plain counterpart too.
        inner = _stated(estimator.estimator)
        own = {"raw_frames": inner.raw_frames}
    else:
        return Capabilities(raw_frames=holds_pipeline(estimator))
    own["hidden"] = False if inner.hidden is False else None
    return Capabilities(unlabelled=inner.unlabelled, soft_labels=inner.soft_labels, **own)


def holds_pipeline(estimator: Any) -> bool:
    """Whether this is a Pipeline or a wrapper of one. Those prepare their own columns."""
    if isinstance(estimator, Pipeline):
        return True
    return hasattr(estimator, "estimator") and holds_pipeline(estimator.estimator)


def default_value(estimator: Any, name: str) -> Any:
    """The default of a parameter, which may be that of a part, as in `step__alpha`."""
    path, _, own = name.rpartition("__")
    owner = estimator.get_params()[path] if path else estimator
    parameter = signature(type(owner)).parameters.get(own)
    if parameter is None or parameter.default is parameter.empty:
        return owner.get_params().get(own)
    return parameter.default
