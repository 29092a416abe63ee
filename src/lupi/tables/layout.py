"""Find the table among the rows of a text file or a sheet: its body, its width and its end."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lupi.cells.numbers import is_number
from lupi.cells.options import MOST_ADVISED, ReadOptions
from lupi.cells.spelling import extent, filled
from lupi.messages import InputError, counted, note
from lupi.tables.batches import Batch, Row, joined
from lupi.tables.header import find_header, first_cell, is_value

Block = list[Batch]
"""Rows of text that follow each other, in a batch for each number of cells."""

HEAD_ROWS = 101
_TAIL_ROWS = 120
_TOTAL = re.compile(r"((grand )?totals?|totale|totaal|sum|summe|gesamt|average|mean):?", re.I)
_STATISTIC = re.compile(
    r"(min|max)(imum)?|mean|median|average|count|sum|totals?|s\.?d|std|st\w*\.? ?dev\w*", re.I
)
_MOST_SUMMARY_ROWS = 10
_NOTE_MARK = re.compile(r"((foot)?notes?|sources?)(:|$)|[*†©]\s*\w|[-_=]{3}", re.I)


def find_table(
    blocks: Iterator[Block], name: str, options: ReadOptions, *, in_sheet: bool = False
) -> tuple[list[str], Iterator[Batch]]:
    """The column names ("" where there is none) and the rows of data, all of that width."""
    blocks = ([_wanted_rows(batch, options) for batch in block] for block in blocks)
    top: Block = []
    while sum(map(len, top)) < HEAD_ROWS and (block := next(blocks, None)):
        top += block
    if not (head := _in_order(batch[:HEAD_ROWS] for batch in top)[:HEAD_ROWS]):
        after = f" from row {options.header_row} on" if options.header_row else ""
        raise InputError(f"{name} is empty{after}.")
    names, first, start = find_header(head, name, options)
    top = [batch[np.searchsorted(batch.rows, start) :] for batch in top]
    if in_sheet:  # In a text file, a further cell may mean that a stray separator moved the others.
        top = [_without_side_notes(batch, name, len(names), options) for batch in top]
    blocks = _without_footer(chain([top], blocks), name, len(names))
    return names, (_of_width(block, name, first, len(names), options) for block in blocks)


def _in_order(batches: Iterable[Batch]) -> list[Row]:
    return sorted(row for batch in batches for row in batch.cells())


def _wanted_rows(batch: Batch, options: ReadOptions) -> Batch:
    """Without the rows that are blank, skipped or above the header."""
    wanted = (batch.rows >= (options.header_row or 0)) & options.keeps(batch.rows)
    return batch.where(wanted & ~_rows_equal(batch.columns, repeat("")))


def _rows_equal(columns: list[pa.Array], cells: Iterable[str]) -> np.ndarray:
    same = np.array(True)
    for column, cell in zip(columns, cells, strict=False):
        same = same & np.asarray(pc.equal(pc.utf8_trim_whitespace(column), cell))
        if not same.any():
            break
    return same


def _without_side_notes(batch: Batch, name: str, width: int, options: ReadOptions) -> Batch:
    """Remarks to the right of the last name fill few rows. A column without a name fills most."""
    beside = Batch(batch.rows, batch.columns[width:])
    noted = np.flatnonzero(~_rows_equal(beside.columns, repeat("")))
    if not 0 < len(noted) <= len(batch) / 2:
        return batch
    [(number, cells)] = beside[noted[0] : noted[0] + 1].cells()
    note(
        f"{name}: skipped the cells to the right of the table, from row {number}",
        first_cell(cells),
        ". To read them, give their column a name.",
    )
    return _wanted_rows(Batch(batch.rows, batch.columns[:width]), options)


def _without_footer(blocks: Iterator[Block], name: str, width: int) -> Iterator[Block]:
    held: deque[Block] = deque()
    for block in blocks:
        held.append(block)
        while sum(len(batch) for later in list(held)[1:] for batch in later) >= _TAIL_ROWS:
            yield held.popleft()
    tail = _in_order(batch[-_TAIL_ROWS:] for block in held for batch in block)[-_TAIL_ROWS:]
    footer = list({row[0] for row in tail} - {row[0] for row in _data_rows(tail, name, width)})
    for block in held:
        yield [batch.where(~np.isin(batch.rows, footer)) for batch in block]


def _data_rows(tail: list[Row], name: str, width: int) -> list[Row]:
    """The last rows, without the notes below the table and the rows of totals."""
    # A table may have been pasted with its code fence.
    tail = [row for row in tail if extent(row[1]) > 1 or row[1][0] != "```"]
    if width > 1 and (start := _start_of_notes(tail, width)) < len(tail):
        number, cells = tail[start]
        note(
            f"{name}: skipped the notes below the table, from row {number}", first_cell(cells), "."
        )
        del tail[start:]
    while len(tail) > 1 and _is_total(tail[-1][1], tail[-10:-1]):
        number, cells = tail.pop()
        note(f"{name}: skipped row {number}", first_cell(cells), ", which sums up the rest.")
    if (start := _start_of_summary(tail)) < len(tail):
        note(f"{name}: skipped the summary below the table, from row {tail[start][0]}.")
    return tail[:start]


def _start_of_summary(tail: list[Row]) -> int:
    """A few rows of numbers below the only gap, of which one is named as a statistic or is one."""
    gaps = [n for n in range(1, len(tail)) if tail[n][0] > tail[n - 1][0] + 1]
    start = next((n for n in gaps if n >= len(tail) - _MOST_SUMMARY_ROWS), 0)
    if start < _MOST_SUMMARY_ROWS or start != gaps[0]:
        return len(tail)
    above, below = [cells for _, cells in tail[:start]], [cells for _, cells in tail[start:]]
    words = [cell for cells in below for cell in filled(cells) if not is_number(cell)]
    labels = [word for word in words if _STATISTIC.fullmatch(word.rstrip(":."))]
    if labels:
        is_summary = len(words) <= len(below) and not any(w in c for w in words for c in above)
    else:
        is_summary = not words and any(_is_statistic(cells, above) for cells in below)
    return start if is_summary else len(tail)


def _is_statistic(cells: list[str], above: list[list[str]]) -> bool:
    """Whether the cells are all at the bottom of their columns, all at the top or all the mean."""
    texts = pd.DataFrame([cells, *above]).replace(",", ".", regex=True)
    numbers = texts.apply(pd.to_numeric, errors="coerce").astype(float)
    own, columns = numbers.iloc[0].dropna(), numbers.iloc[1:]
    columns = columns[own.index]
    is_mean = (own - columns.mean()).abs() <= columns.std() / 100
    tests = (own <= columns.min(), own >= columns.max(), is_mean)
    # On a short scale, such as 1 to 5, an ordinary row may well be at one end.
    return (columns.nunique() >= _MOST_SUMMARY_ROWS).any() and any(test.all() for test in tests)


def _start_of_notes(tail: list[Row], width: int) -> int:
    """Notes are rows of one text. They stand apart, say what they are, or outgrow their column."""
    start = len(tail)
    while start > 1 and _could_be_note(filled(tail[start - 1][1])):
        start -= 1
    for position in range(start, len(tail)):
        number, cells = tail[position]
        at = cells.index(text := filled(cells)[0])
        above = [other[at] for _, other in tail[:start] if at < len(other)]
        is_apart = number > tail[position - 1][0] + 1 and text not in above
        most_words = max(len(other.split()) for other in ["one", *above])
        if width == 2:  # Here one text may well be data, so it has to say that it is not.
            if _NOTE_MARK.match(text) and ":" in text:
                return position
        elif is_apart or _NOTE_MARK.match(text) or len(text.split()) > most_words:
            return position
    return len(tail)


def _could_be_note(texts: list[str]) -> bool:
    if _NOTE_MARK.match(texts[0]):
        return len(texts) == 1 or (len(texts) == 2 and texts[0].endswith(":"))
    return len(texts) == 1 and not is_value(texts[0]) and not re.fullmatch(r"[\w-]+", texts[0])


def _is_total(cells: list[str], above: list[Row]) -> bool:
    label, *rest = filled(cells)
    return (
        bool(_TOTAL.fullmatch(label))
        and all(map(is_number, rest))
        and not any(label in filled(other) for _, other in above)
        # "average" is also a rating, so a row with every cell filled needs a plainer word.
        and (len(rest) + 1 < len(cells) or label.lower() not in ("average", "mean"))
    )


def _of_width(block: Block, name: str, first: Row, width: int, options: ReadOptions) -> Batch:
    header = None if options.no_header else first[1]
    batches = []
    misfits: dict[int, int] = {}  # The number of cells in each such row.
    for batch in block:
        length = len(batch.columns)
        if (
            header
            and length in (width, len(header))
            and (same := _rows_equal(batch.columns, header)).any()
        ):
            note(f"{name}: skipped rows that repeat the header.")
            batch = batch.where(~same)
        if length < width and not options.pad_rows:
            misfits |= dict.fromkeys(batch.rows.tolist(), length)
        for place in range(width, length):
            overflowing = batch.rows[~_rows_equal([batch.columns[place]], [""])]
            misfits |= dict.fromkeys(overflowing.tolist(), place + 1)
        padding = pa.repeat(pa.scalar("", pa.large_string()), len(batch))
        batches.append(Batch(batch.rows, batch.columns[:width] + [padding] * (width - length)))
    if not misfits:
        return joined(batches)
    number, length = min(misfits.items())
    advice = []
    if length < width:
        advice += options.advice("If rows omit their last empty cells", "pad_rows", True)
    if len(misfits) <= min(MOST_ADVISED, max(sum(map(len, block)) - len(misfits), 1)):
        which = "it" if len(misfits) == 1 else "such rows"
        advice += options.advice(f"To leave {which} out", "skip_rows", sorted(misfits))
    elif length == width + 1 and header:
        advice += [" If one column, such as that of R's row names, has no name, give it one."]
    else:
        advice += options.advice("If the cells are split at the wrong character", "separator")
        advice += options.advice(f"If row {first[0]} is not the header", "header_row")
    raise InputError(
        f"{name}, row {number}: it has {counted(length, 'cell')}, but "
        f"{'the header in ' if header else ''}row {first[0]} has {width}. Correct it.",
        *advice,
    )
