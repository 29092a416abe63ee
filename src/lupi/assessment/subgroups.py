"""From a column to its subgroups: one for each value, or a measurement's quarters."""

from itertools import pairwise

import numpy as np
import pandas as pd

from lupi.cells.numbers import parse_number
from lupi.cells.spelling import cell_text
from lupi.messages import InputError, Option
from lupi.solvers.arrays import Floats, weighted_quantiles

_MOST_SUBGROUPS = 100
# More different numbers than these are a measurement: fractions, and whole ones.
_MOST_DOSES, _MOST_CODES = 10, 20


def subgroups(name: str, cells: np.ndarray, weight: Floats) -> dict[str, np.ndarray]:
    """A mask of the rows for each label, in order."""
    codes, values = pd.factorize(cells)
    texts, missing = list(map(cell_text, values)), codes < 0
    numbers = _numbers(texts)
    if _is_measurement(numbers):
        found = _quarters(np.where(missing, np.nan, numbers[codes]), weight)
    elif len(values) > _MOST_SUBGROUPS:
        raise InputError(
            Option("by", name),
            f" has {len(values):,} different values, and the limit is {_MOST_SUBGROUPS}. It takes "
            "a column of sites or other subgroups, or a measurement.",
        )
    else:
        order = np.argsort(np.array(texts) if np.isnan(numbers).any() else numbers)
        found = {texts[k]: codes == k for k in order}
    return {label: rows for label, rows in (found | {"(missing)": missing}).items() if rows.any()}


def _numbers(texts: list[str]) -> Floats:
    """Under a decimal mark that suits them all, and otherwise NaN."""
    readings = [number.readings if (number := parse_number(text)) else {} for text in texts]
    mark = "." if all("." in each for each in readings) else ","
    return np.array([each.get(mark, np.nan) for each in readings])


def _is_measurement(distinct: Floats) -> bool:
    if len(distinct) <= _MOST_DOSES or not np.isfinite(distinct).all():
        return False
    is_numbering = distinct.min() in (0, 1) and np.ptp(distinct) < len(distinct) <= _MOST_SUBGROUPS
    return bool((distinct % 1).any() or (len(distinct) > _MOST_CODES and not is_numbering))


def _quarters(values: Floats, weight: Floats) -> dict[str, np.ndarray]:
    known = ~np.isnan(values)
    quartiles = weighted_quantiles(values[known], np.arange(1, 4) / 4 - 1e-9, weight[known])
    edges = [_shortest(edge, values) for edge in np.unique(quartiles)]
    texts, which = list(map(cell_text, edges)), np.searchsorted(edges, values)
    between = (f"over {low}, up to {high}" for low, high in pairwise(texts))
    labels = [f"up to {texts[0]}", *between, f"over {texts[-1]}"]
    return {label: known & (which == k) for k, label in enumerate(labels)}


def _shortest(edge: float, values: Floats) -> float:
    """The edge in the fewest digits, from three on, that leave each row on its side."""
    above = values[values > edge].min(initial=np.inf)
    inside = edge, edge if np.isinf(above) else edge / 2 + above / 2
    rounded = (float(f"{each:.{digits}g}") for digits in range(3, 18) for each in inside)
    return next(each for each in rounded if edge <= each < above)
