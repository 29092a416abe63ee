"""Weka's ARFF: a line for each column, then comma-separated rows.

SciPy's reader refuses string columns, sparse rows and text outside ASCII, and gives no row numbers.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from lupi.cells.options import ReadOptions
from lupi.cells.spelling import clean
from lupi.messages import InputError, counted
from lupi.tables.batches import Batch, Row, Source, text_batch

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
_COMMENT = re.compile(rf"({_QUOTED})|\s+%.*")
_BATCH_ROWS = 1000


def is_arff(start: str) -> bool:
    return bool(re.match(r"(?:\s+|%[^\r\n]*)*+@relation\s", start, re.IGNORECASE))


def arff_source(blocks: Iterator[str], name: str, options: ReadOptions) -> Source:
    every = enumerate((line.strip() for b in blocks for line in io.StringIO(b, newline="")), 1)
    lines = ((n, _COMMENT.sub(r"\1", line)) for n, line in every if line[:1] not in ("", "%"))
    names, defaults, texts = [], [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            if attribute[2].lower().startswith("relational"):
                raise InputError(f"{name} has a relational attribute: it is not a flat table.")
            names.append(clean(",".join(_cells(attribute[1]))))
            levels = re.match(r"\{(.+)\}", attribute[2])
            defaults.append(_cells(levels[1])[0] if levels else "0")
            texts += names[-1:] if levels or attribute[2].lower().startswith("string") else []

    def row(number: int, line: str) -> Row:
        if line.startswith("{"):  # A sparse row lists only the cells that are not the default.
            given = {int(at): _cells(cell)[0] for at, cell in _SPARSE_CELL.findall(line)}
            cells = [given.pop(at, cell) for at, cell in enumerate(defaults)] + [*given.values()]
        else:
            cells = _cells(line)
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(
                f"{name}, row {number}: it has {counted(len(cells), 'cell')}, but the header has "
                f"{counted(len(names), 'attribute')}. Correct it.",
                *options.advice("To leave it out", "skip_rows", number),
            )
        return number, ["" if cell == "?" else cell for cell in cells[: len(names)]]

    def batches() -> Iterator[Batch]:
        rows = (row(number, line) for number, line in lines if options.keeps(number))
        while piece := list(islice(rows, _BATCH_ROWS)):
            yield text_batch(piece)

    return Source(name, names, batches(), labels={column: {} for column in texts})


def _cells(line: str) -> list[str]:
    quote = re.search(r"""(?:^|[,\s])(['"])""", line)
    cells = csv.reader(
        [re.sub(r"\\(\\|[nrt])", lambda escape: escape[0] if escape[1] == "\\" else " ", line)],
        delimiter=next((mark for mark in ",\t" if mark in line), " "),
        quotechar=quote[1] if quote else "'",
        escapechar="\\",
        skipinitialspace=True,
    )
    return [cell.strip() for cell in next(cells)] or [""]
