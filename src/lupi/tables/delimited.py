"""From text to cells: find the separator, check the quotation marks, and let Arrow split."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lupi.cells.options import MAX_LINE_CHARACTERS, ReadOptions
from lupi.messages import InputError, Option, quoted
from lupi.tables.batches import Batch, Source, check_width, unchunked
from lupi.tables.layout import Block, find_table

# Ties go to the first. The comma is last because it also occurs inside numbers and text.
_SEPARATORS = "\t;|,"
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_OTHER_FORMATS = {
    "JSON": r'\[?\s*\{\s*"|\[\s*\[',
    "HTML or XML": r"<(\?xml|!doctype|html|table)",
    "a PDF document": "%PDF-",
    "a tar archive": r".{1,257}[0-7] [0-9x]ustar",
    "a binary file": r".{0,100}[\x01-\x08]{2}",
}
_LINE_END = r"(?:\r\n?|\n)"
_QUOTED = r'"(?:[^"]++|"")*+"'
_SAMPLE_LINES = 100


def delimited_source(texts: Iterator[str], name: str, options: ReadOptions) -> Source:
    first, separator = next(texts), options.separator
    for form, pattern in _OTHER_FORMATS.items():
        if re.match(rf"\s*(?:{pattern})", first, re.IGNORECASE):
            raise InputError(f"{name} is {form}. Save the table as CSV, Parquet or Excel.")
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', first, re.IGNORECASE):
        separator, first = separator or declared[1], first[declared.end() :]
    start = re.match(rf"(?:[^\r\n]*+{_LINE_END}){{1,{_SAMPLE_LINES}}}", first)
    sample = start[0] if start else ""
    if separator is None:
        scores = {each: _regularity(sample, each) for each in _SEPARATORS if each in sample}
        # Spaces also stand between the words of a single column, but not between its quotes.
        otherwise = " " if re.match(rf'{_QUOTED} +"', sample) else ","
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


def _regularity(sample: str, separator: str) -> int:
    """How many of the lines, blank ones aside, the separator cuts into one same number of cells."""
    single, others = _split(_without_padding(sample, separator), separator, 1)
    regular = max(Counter(row.actual_columns for row in others).values(), default=0)
    return regular if regular >= np.count_nonzero(pc.binary_length(single[0])) / 10 else 0


def _blocks(texts: Iterator[str], name: str, separator: str) -> Iterator[Block]:
    line, width, rest = 1, 1, ""
    for text in texts:
        text, heights, rest = _whole_rows(rest + text, separator)  # A quoted cell may go on.
        if text:
            block = _by_width(text, name, separator, width)
            heights = np.broadcast_to(heights, sum(map(len, block)))
            numbers = line + heights.cumsum() - heights
            for batch in block:
                spanning, batch.rows = heights[batch.rows] > 1, numbers[batch.rows]
                if spanning.any():
                    _check_spanning_rows(batch.where(spanning), name, separator)
            line, width = line + heights.sum(), len(max(block, key=len).columns)
            yield block
        if len(rest) > MAX_LINE_CHARACTERS:
            break
    if rest:
        raise _unclosed(name, line)


def _whole_rows(text: str, separator: str) -> tuple[str, np.ndarray | int, str]:
    """The rows up to a stray or open quote, which Arrow lets pass; their lines; and the rest."""
    end = rf"\x{{{ord(separator):x}}}\r\n"
    tidy = rf'^(("([^"\r\n]|"")*"|[^" {end}][^"{end}]*|)[{end}])*$'
    if separator != " " and ('"' not in text or pc.match_substring_regex(text, tidy).as_py()):
        return text, 1, ""
    text, mark = _without_padding(text, separator), re.escape(separator)
    cell = rf'(?:{_QUOTED}|(?!")[^{mark}\r\n]*+)'
    rows = re.findall(rf"({cell}(?:{mark}{cell})*+{_LINE_END})|(?s:.+)", text)
    heights = pc.count_substring_regex(pa.array(rows, pa.string()), _LINE_END).to_numpy()
    whole = "".join(rows)
    return whole, heights[heights > 0], text[len(whole) :]


def _without_padding(text: str, separator: str) -> str:
    """Without the spaces that start a cell or follow its closing quote, which Arrow would keep."""
    mark, after = re.escape(separator), "" if separator == " " else " *"
    return re.sub(rf'(?<![^{mark}\r\n])(?=[ "]) *(?:({_QUOTED}|"(?s:.*)){after})?', r"\1", text)


def _by_width(text: str, name: str, separator: str, likely: int) -> Block:
    """The rows, numbered from 0. Arrow takes one width at a time, and sets the others aside."""
    columns, others = _split(text, separator, likely)
    places = np.delete(np.arange(len(columns[0]) + len(others)), [row.number - 1 for row in others])
    block, groups = [Batch(places, columns)], defaultdict(list)
    for row in others:
        groups[row.actual_columns].append(row)
    for width, rows in groups.items():
        check_width(width, name)
        columns, _ = _split("".join(row.text + "\n" for row in rows), separator, width)
        block.append(Batch(np.array([row.number - 1 for row in rows]), columns))
    return block


def _split(text: str, separator: str, width: int) -> tuple[list[pa.Array], list[csv.InvalidRow]]:
    """The columns of the rows of this width, and the other rows."""
    others: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    mark = separator if separator.isascii() else "\x1a"  # Arrow needs one byte. No text has this.
    data = text.replace(separator, mark).encode()
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(delimiter=mark, ignore_empty_lines=False, invalid_row_handler=set_aside),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    columns = list(map(unchunked, table.columns))
    if '"' not in text and " " in text:  # With quotes, `_without_padding` has done this.
        columns = [pc.ascii_ltrim(c, " ") if b" " in bytes(c.buffers()[2]) else c for c in columns]
    if mark != separator:
        columns = [pc.replace_substring(column, mark, separator) for column in columns]
    return columns, others


def _check_spanning_rows(batch: Batch, name: str, separator: str) -> None:
    """Two stray quotes in one column are valid CSV, and swallow the rows between them."""
    per_row = len(batch.columns) - 1
    for column in batch.columns if per_row > 1 else ():
        breaks = np.asarray(pc.count_substring_regex(column, _LINE_END))
        separators = np.asarray(pc.count_substring(column, separator))
        for number in batch.rows[(breaks > 0) & (separators == per_row * breaks)]:
            raise _unclosed(name, number)


def _unclosed(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, row {number}: a quotation mark is not closed where its cell ends. Correct the "
        'row; inside a quoted cell, a quotation mark is written twice ("").'
    )
