"""Which columns of new rows are distributed otherwise than in training."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lupi.messages import listed
from lupi.predictors.schema import DATE, Column
from lupi.solvers.arrays import Floats

Profile = dict[str, Any]
"""A column's share of "missing" cells, and the "shares" of its known cells that are in each of its
categories or at most each of its "deciles"."""

# A change is listed if it is this large, and chance would give it in any column this rarely.
_LEAST_SHIFT, _LEAST_NEW, _FALSE_ALARMS = 0.1, 0.02, 0.05


@dataclass(frozen=True)
class Drift:
    """`training` and `new` are the shares of the cells that are as `what` says.

    Pages show `what`, so a cell of the new rows goes only into `examples`.
    """

    column: str
    what: str
    training: float
    new: float
    examples: tuple[str, ...] = ()


def profile(cells: pd.Series, facts: Mapping[str, Any]) -> Profile:
    known, found = cells.dropna(), Profile(missing=float(cells.isna().mean()))
    if "categories" in facts:
        return found | {"shares": _shares(known, facts["categories"])}
    if known.dtype.kind not in "fM" or known.empty:
        return found
    values = _numbers(known)
    deciles = np.unique(np.quantile(values, np.arange(1, 10) / 10))
    return found | {"deciles": deciles, "shares": _at_most(values, deciles)}


def find_drift(
    new: pd.DataFrame,
    columns: Mapping[str, Mapping[str, Any]],
    profiles: Mapping[str, Profile],
    n_training: int,
    n_units: int,
) -> list[Drift]:
    """The largest change of each kind in each column, the largest of all first.

    `columns` has the ranges and categories of training. Without a profile, only they are checked.
    """
    surprise = np.log(4 * len(columns) / _FALSE_ALARMS)
    found = [
        drift
        for name, facts in columns.items()
        for drift in _changes(new[name], facts, profiles.get(name), n_training, n_units, surprise)
    ]
    return sorted(found, key=lambda drift: -abs(drift.new - drift.training))


def _changes(
    cells: pd.Series,
    facts: Mapping[str, Any],
    old: Profile | None,
    n_old: float,
    n_new: float,
    surprise: float,
) -> Iterator[Drift]:
    def is_shift(gap: float) -> bool:  # Smirnov's bound, for samples of the sizes n_old and n_new.
        return abs(gap) >= max(_LEAST_SHIFT, np.sqrt(surprise / 2 * (1 / n_old + 1 / n_new)))

    name, known, missing = str(cells.name), cells.dropna(), float(cells.isna().mean())
    if old and (known.empty or is_shift(missing - old["missing"])):
        yield Drift(name, "missing", old["missing"], missing)
    elif known.empty:
        yield Drift(name, "missing", np.nan, missing)
    if known.empty:
        return
    n_old, n_new = max(n_old * (1 - (old["missing"] if old else 0)), 1), n_new * (1 - missing)
    if "categories" in facts:
        unseen = known[~known.isin(facts["categories"])]
        if len(unseen) >= _LEAST_NEW * len(known):
            examples = tuple(map(str, pd.Series(list(unseen)).value_counts().index[:3]))
            yield Drift(name, "in a new category", 0.0, len(unseen) / len(known), examples)
    for side, limit in zip(("below", "above"), facts.get("range", ()), strict=False):
        share = float(np.mean(known < limit if side == "below" else known > limit))
        # By chance, each of the most extreme values of both samples is a new one this often.
        if share >= _LEAST_NEW and share * n_new * np.log1p(n_old / n_new) > surprise:
            yield Drift(name, f"{side} {limit:g}, the end of training's range", 0.0, share)
    if not old or "shares" not in old:
        return
    if "deciles" in old:
        shares = _at_most(_numbers(known), old["deciles"])
    else:
        shares = _shares(known, facts["categories"])
    at = np.abs(shares - old["shares"]).argmax()
    if is_shift(shares[at] - old["shares"][at]):
        what = _condition(known, facts, old, at)
        yield Drift(name, what, float(old["shares"][at]), float(shares[at]))


def _condition(known: pd.Series, facts: Mapping[str, Any], old: Profile, at: Any) -> str:
    if "deciles" not in old:
        return f"in the category {listed([facts['categories'][at]])}"
    if known.dtype.kind == "M":
        return f"up to {np.datetime64(int(old['deciles'][at]), 'D')}"
    return f"at most {old['deciles'][at]:.4g}"


def _numbers(known: pd.Series) -> Floats:
    return Column(DATE).numbers(known) if known.dtype.kind == "M" else known.to_numpy(float)


def _at_most(values: Floats, limits: Floats) -> Floats:
    return np.searchsorted(np.sort(values), limits, "right") / len(values)


def _shares(known: pd.Series, categories: list[str]) -> Floats:
    shares = known.astype(object).value_counts(normalize=True)
    return shares.reindex(categories, fill_value=0.0).to_numpy(float)
