"""Which columns of new rows are distributed otherwise than in training."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lupi.columns.column import Column, Facts, Profile
from lupi.columns.quantity import Quantity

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


def profile(cells: pd.Series, column: Column) -> Profile:
    """With the share of "missing" cells."""
    known = cells.dropna()
    return {"missing": float(cells.isna().mean())} | (column.profile(known) if len(known) else {})


def find_drift(
    new: pd.DataFrame,
    columns: Mapping[str, Column],
    facts: Mapping[str, Facts],
    profiles: Mapping[str, Profile],
    n_training: int,
    n_units: int,
) -> list[Drift]:
    """The largest change of each kind in each column, the largest of all first.

    `facts` has the ranges and categories of training. Without a profile, only they are checked.
    """
    surprise = np.log(4 * len(facts) / _FALSE_ALARMS)
    found = [
        drift
        for name in facts
        for drift in _changes(
            new[name], columns[name], facts[name], profiles.get(name), n_training, n_units, surprise
        )
    ]
    return sorted(found, key=lambda drift: -abs(drift.new - drift.training))


def _changes(
    cells: pd.Series,
    column: Column,
    facts: Facts,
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
        # Training's rare categories have no name, but they have their share.
        rare = max(1 - old["shares"].sum(), 0.0) if old and "shares" in old else 0.0
        unnamed = known[~known.isin(facts["categories"])].astype(object)
        share, examples = len(unnamed) / len(known), tuple(unnamed.value_counts().index[:3])
        if share >= _LEAST_NEW if rare < 1e-9 else is_shift(max(share - rare, 0)):
            yield Drift(name, "in a rare or new category", float(rare), share, examples)
    if isinstance(column, Quantity) and "range" in facts:
        numbers, (low, high) = column.measure(known), facts["range"]
        for side, beyond in (f"below {low:g}", numbers < low), (f"above {high:g}", numbers > high):
            share = float(beyond.mean())
            # By chance, each of the most extreme values of both samples is a new one this often.
            if share >= _LEAST_NEW and share * n_new * np.log1p(n_old / n_new) > surprise:
                yield Drift(name, f"{side}, the end of training's range", 0.0, share)
    if old and len(old.get("shares", ())):
        found = zip(column.shares(known, old), old["shares"], strict=True)
        (what, share), before = max(found, key=lambda pair: abs(pair[0][1] - pair[1]))
        if is_shift(share - before):
            yield Drift(name, what, float(before), float(share))
