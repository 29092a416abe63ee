"""Numbers that are no measurements: codes for a missing value, and wild cells."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.numbers import numbers_among
from lupi.cells.options import MOST_ADVISED
from lupi.cells.reader import CellReader, without_codes
from lupi.columns.number import Number
from lupi.columns.schema import Schema, is_frame, pick_columns
from lupi.messages import InputError, Quote, counted, listed, note, quoted
from lupi.solvers.arrays import Floats

# Surveys use 97 and 98 beside 99, and -7 and -8 beside -9.
_NINES, _NEAR_NINES = re.compile(r"-?9+(\.9+)?"), re.compile(r"-?9*[6-9](\.9+)?")
_MOST_CODES, _MANY_VALUES = 4, 10
# At most so many cells are wild, and they lie this many times the others' range beyond them.
_MOST_WILD, _WILD, _WILD_TARGET, _FEWEST_ROWS = 3, 5, 50, 20


def without_outliers(
    table: Any, schema: Schema, reader: CellReader, rows: np.ndarray
) -> tuple[Any, Schema]:
    """The table with its codes missing and its wild cells winsorized, and a schema that does so."""
    positions = np.arange(schema.n_columns)
    if others := [j for j, column in schema.special.items() if not isinstance(column, Number)]:
        positions = np.delete(positions, others)
    block = pick_columns(table, positions.tolist()) if others else table
    block = block.to_numpy(float, na_value=np.nan) if is_frame(block) else block
    special, changed = dict(schema.special), {}
    coded: dict[str, tuple[tuple[float, ...], int]] = {}
    wild_cells: list[tuple[str, int, float]] = []
    for at in np.flatnonzero(_are_suspect(block)):
        j, numbers = int(positions[at]), block[:, at].astype(float)
        column, name = schema.column(j), str(table.columns[j] if is_frame(table) else j)
        assert isinstance(column, Number)
        if codes := _codes(numbers, reader):
            coded[name] = codes, int(np.isin(numbers, codes).sum())
            column = replace(column, codes=column.codes + codes)
            numbers = without_codes(numbers, codes)
        if (wild := _wild(numbers, _WILD, reader)).any():
            low, high = np.nanmin(numbers[~wild]).item(), np.nanmax(numbers[~wild]).item()
            window = low - _WILD * (high - low), high + _WILD * (high - low)
            column = replace(column, window=window, stand_ins=(low, high))
            wild_cells += [(name, *cell) for cell in zip(rows[wild], numbers[wild], strict=True)]
        if codes or wild.any():
            special[j], changed[j] = column, column.winsorized(numbers)
    if not changed:
        return table, schema
    _note_codes(coded, reader)
    _note_wild(wild_cells, reader, "as the nearest of them")
    frame = pd.DataFrame(table, copy=True)
    for j, numbers in changed.items():
        frame.isetitem(j, numbers)
    return frame if is_frame(table) else frame.to_numpy(float), replace(schema, special=special)


def outlying_labels(
    y: Floats, name: str, reader: CellReader, rows: np.ndarray
) -> tuple[np.ndarray, tuple[float, ...]]:
    """Which of a target's numbers are no labels, and the codes among them."""
    if not _are_suspect(y[:, None])[0]:
        return np.zeros(len(y), dtype=bool), ()
    coded = np.isin(y, codes := _codes(y, reader))
    if codes and max(codes) > 0:
        shown = [f"{code:.15g}" for code in codes]
        raise InputError(
            f"The target {quoted(name)} is {' or '.join(shown)} in {counted(coded.sum(), 'row')}, "
            "far outside its other values. That may be a code or a limit.",
            *reader.options.advice("For rows without a label", "missing", shown),
            *reader.options.advice("For a real value", "valid", shown),
        )
    _note_codes({name: (codes, int(coded.sum()))} if codes else {}, reader)
    wild = _wild(np.where(coded, np.nan, y), _WILD_TARGET, reader)
    cells = [(name, *cell) for cell in zip(rows[wild], y[wild], strict=True)]
    _note_wild(cells, reader, "as unlabelled")
    return coded | wild, codes


def _are_suspect(block: Floats) -> np.ndarray:
    """A quick look at all the columns, which passes every one with a code or a wild cell."""
    if len(block) < 4 or block.dtype.kind == "b":
        return np.zeros(block.shape[1], dtype=bool)
    if block.shape[1] < 32:  # NumPy is slow to reduce over many short rows.
        block = np.asfortranarray(block)
    with np.errstate(all="ignore"):
        low, high = np.fmin.reduce(block), np.fmax.reduce(block)
        margin = (high - low) / (_WILD + 1)
        # A wild cell is nearly alone in the far part of its column's range.
        alone = np.minimum((block > low + margin).sum(axis=0), (block < high - margin).sum(axis=0))
        coded = (low < 0) & (low % 1 == 0) | (high >= 97) & ((block == high).sum(axis=0) > 1)
    return (high > low) & np.isfinite(high - low) & (coded | (alone <= _MOST_WILD) | (low <= -99))


def _codes(numbers: Floats, reader: CellReader) -> tuple[float, ...]:
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    most = range(min(_MOST_CODES, len(values) - 2), 0, -1)
    n_high = next((n for n in most if _are_nines(values, counts, n)), 0)
    rest = values[: len(values) - n_high]
    n_low = next((n for n in most if _are_negative_codes(rest, counts, n)), 0)
    found = [*rest[:n_low].tolist(), *values[len(rest) :].tolist()]
    return tuple(code for code in found if code not in numbers_among(reader.options.valid))


def _are_nines(values: Floats, counts: np.ndarray, n: int) -> bool:
    """Whether the n highest values are codes. A value in most rows, such as "never", is none."""
    texts = [f"{value:.15g}" for value in values[-n:]]
    if values[-n] < 96 or not all(map(_NEAR_NINES.fullmatch, texts)):
        return False
    recurs = any(_NINES.fullmatch(t) and c > 1 for t, c in zip(texts, counts[-n:], strict=True))
    far = values[-n] - values[-n - 1] > values[-n - 1] - values[0]
    return bool(recurs and far and 2 * counts[-n:].sum() < counts.sum())


def _are_negative_codes(values: Floats, counts: np.ndarray, n: int) -> bool:
    codes, rest = values[:n], values[n:]
    nines = [c <= -7 and bool(_NEAR_NINES.fullmatch(f"{c:.15g}")) for c in codes]
    recur = counts[:n] >= np.where(nines, 2, 3)
    if len(rest) < 2 or codes[-1] >= 0 or not (recur & (nines | (codes % 1 == 0))).all():
        return False
    gap, spread, many = rest[0] - codes[-1], np.ptp(rest), len(rest) >= _MANY_VALUES
    step = np.median(np.diff(rest[:_MANY_VALUES]))
    if all(nines):
        apart = rest[0] >= 0 and (codes[-1] <= -99 or gap > 5 * step)
        return bool(apart or gap > spread / (2 if many else 1))
    if not many:
        return bool(gap > 10 * spread and codes[-1] < -1)
    # Below values that are never negative, it need only stand well apart from the lowest of them.
    apart = gap > 10 * step and gap > spread / 10
    return bool(gap > 2 * spread or (rest[0] >= 0 and apart and n == 1))


def _wild(numbers: Floats, times: float, reader: CellReader) -> np.ndarray:
    known = np.sort(numbers[~np.isnan(numbers)])
    most = min(_MOST_WILD, len(known) // _FEWEST_ROWS)
    for n_low, n_high in sorted(np.ndindex(most + 1, most + 1), key=sum, reverse=True):
        if not 0 < n_low + n_high <= most:
            continue
        low, high = known[n_low], known[-1 - n_high]
        reach = times * (high - low)
        wild = (numbers < low - reach) | (numbers > high + reach)
        if reach and wild.sum() == n_low + n_high:
            return wild & ~np.isin(numbers, numbers_among(reader.options.valid))
    return np.zeros(len(numbers), dtype=bool)


def _note_codes(coded: dict[str, tuple[tuple[float, ...], int]], reader: CellReader) -> None:
    """`coded` has each column's codes, and the number of its cells that hold one."""
    if shown := [f"{code:.15g}" for code in sorted({c for of, _ in coded.values() for c in of})]:
        cells = counted(sum(count for _, count in coded.values()), "cell")
        note(
            f"{reader.name}: read {' and '.join(shown)} as missing, in {cells} of {listed(coded)}: "
            "it recurs far outside the other values, as a code does.",
            *reader.options.advice("For a real value", "valid", shown),
        )


def _note_wild(cells: list[tuple[str, int, float]], reader: CellReader, how: str) -> None:
    """Each cell is its column, its row and its number."""
    if not cells:
        return
    (name, row, number), *others = cells
    places = [f"row {row} of {quoted(name)}" for name, row, _ in others[:_MOST_WILD]]
    places += [f"{len(others) - _MOST_WILD:,} more"] * (len(others) > _MOST_WILD)
    shown = list(dict.fromkeys(f"{number:.15g}" for *_, number in cells))[:MOST_ADVISED]
    advice = reader.options.advice("To take it as it is", "valid", shown)
    note(
        f"{reader.name}, row {row}, column {quoted(name)}: ",
        Quote(f"{number:.15g}", "a cell"),
        f" lies far beyond all the other values, and is read {how}.",
        f" So it is in {', '.join(places)}." if others else "",
        *(Quote(part) for part in advice if not isinstance(part, Quote)),
    )
