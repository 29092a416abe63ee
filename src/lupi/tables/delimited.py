"""From text to cells. Arrow splits a block of regular rows, and the csv module any other."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lupi.cells.options import MAX_LINE_CHARACTERS, ReadOptions
from lupi.messages import InputError, Option, quoted
from lupi.tables.batches import Batch, Row, Source, check_width, text_batch, unchunked
from lupi.tables.layout import Block, find_table

# Ties go to the first. The comma is last because it also occurs inside numbers and text.
_SEPARATORS = "\t;|,"
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SAMPLE_LINES = 100


def delimited_source(texts: Iterator[str], name: str, options: ReadOptions) -> Source:
    first, separator = next(texts, ""), options.separator
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', first, re.IGNORECASE):
        separator, first = separator or declared[1], first[declared.end() :]
    start = re.match(rf"(?:[^\r\n]*+(?:\r\n?|\n)){{1,{_SAMPLE_LINES}}}", first)
    sample = start[0] if start else ""
    if separator is None:
        scores = {each: _regularity(sample, each) for each in _SEPARATORS if each in sample}
        # Spaces also stand between the words of a single column, but not between its quotes.
        otherwise = " " if re.match(r'"[^"]*" +"', sample) else ","
        separator = max(scores, key=scores.__getitem__) if any(scores.values()) else otherwise
    separator = _NAMED_SEPARATORS.get(separator.lower(), separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(
            Option("separator"), f" takes one character, tab or space, not {quoted(separator)}."
        )
    texts = chain([sample, first[len(sample) :]], texts)
    names, batches = find_table(_blocks(texts, name, separator), name, options)
    return Source(
        name, names, batches, may_use_decimal_commas=separator != ",", has_header_row=True
    )


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    # The limit is of the whole process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_CHARACTERS))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _regularity(sample: str, separator: str) -> int:
    """How many of the lines, blank ones aside, the separator cuts into one same number of cells."""
    rows = _reader(io.StringIO(sample, newline=""), separator)
    widths = Counter(len(cells) for cells in rows if cells not in ([], [""]))
    single, regular = widths.pop(1, 0), max(widths.values(), default=0)
    return regular if regular >= single / 10 else 0


def _blocks(texts: Iterator[str], name: str, separator: str) -> Iterator[Block]:
    line, width, rest = 1, 1, ""
    for text in filter(None, texts):
        text, rest = rest + text, ""
        if columns := _regular_columns(text, separator, width):
            yield [Batch(line + np.arange(len(columns[0])), columns)]
            line += len(columns[0])
            continue
        by_width, line, rest = _rows_by_width(text, name, separator, line)
        if by_width:
            check_width(max(by_width), name)
            width = max(by_width, key=lambda width: len(by_width[width]))
            yield list(map(text_batch, by_width.values()))
        if len(rest) > MAX_LINE_CHARACTERS:
            break
    if rest:
        raise _unclosed(name, line)


def _regular_columns(text: str, separator: str, width: int) -> list[pa.Array] | None:
    """The columns, if each line is a row of this width and has quotes only round whole cells."""
    end = rf"\x{{{ord(separator):x}}}\r\n"
    regular = rf'^(("([^"\r\n]|"")*"|[^" {end}][^"{end}]*| [^"{end}]*|)[{end}])*$'
    if separator == " " or not separator.isascii():
        return None
    data, names = pa.scalar(text, pa.large_string()), list(map(str, range(width)))
    if '"' in text and not pc.match_substring_regex(data, regular).as_py():
        return None
    with suppress(pa.ArrowInvalid):
        table = pa.csv.read_csv(
            pa.BufferReader(data.as_buffer()),
            pa.csv.ReadOptions(column_names=names),
            pa.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
        columns = list(map(unchunked, table.columns))
        if " " not in text:
            return columns
        return [pc.ascii_ltrim(c, " ") if b" " in bytes(c.buffers()[2]) else c for c in columns]
    return None


def _rows_by_width(
    text: str, name: str, separator: str, line: int
) -> tuple[dict[int, list[Row]], int, str]:
    """The rows, the number of the next line, and a last row whose quoted cell may go on."""
    lines = io.StringIO(text, newline="").readlines()
    reader, by_width, start = _reader(lines, separator), defaultdict(list), 0
    for cells in reader:
        own = lines[start : reader.line_num]
        if (len(own) > 1 or reader.line_num == len(lines)) and not _is_whole(own, cells, separator):
            if reader.line_num < len(lines):
                raise _unclosed(name, line + start)
            break
        by_width[len(cells) or 1].append((line + start, cells or [""]))
        start = reader.line_num
    return by_width, line + start, "".join(lines[start:])


def _is_whole(lines: list[str], cells: list[str], separator: str) -> bool:
    """Whether the line breaks in a row are meant, and not the work of a stray quote."""
    breaks = [len(re.findall(r"\r\n?|\n", cell)) for cell in cells]
    if not any(breaks):
        return True
    try:
        next(_reader((re.sub('" +', '"', line) for line in lines), separator, strict=True))
    except csv.Error:
        return False
    # Two stray quotes in one column are valid CSV, and swallow the rows between them.
    return len(cells) <= 2 or not any(
        n and cell.count(separator) == n * (len(cells) - 1)
        for cell, n in zip(cells, breaks, strict=True)
    )


def _unclosed(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, row {number}: a quotation mark is not closed where its cell ends. Correct the "
        'row; inside a quoted cell, a quotation mark is written twice ("").'
    )
