"""Weka's ARFF: a line for each column, then the rows.

SciPy's reader refuses string columns and sparse rows, and liac-arff's refuses dates.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pyarrow as pa

from lupi.cells.arrays import plain
from lupi.cells.options import ReadOptions
from lupi.cells.spelling import clean
from lupi.messages import InputError, counted, quoted
from lupi.tables.batches import Batch, Source

# Commas count as spaces, and a comment may start anywhere outside quotes.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[{}'"]|%.*|[^\0- ,{}%'"]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The letters of Java's SimpleDateFormat. A run that is not listed means what one letter does.
_DATE_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    letter: f"%{code}" for letter, code in zip("yMdDEHhmsSazZX", "YmdjaHIMSfpzzz", strict=True)
}
_BATCH_ROWS = 1000


def is_arff(start: str) -> bool:
    return bool(re.match(r"(?:\s+|%[^\r\n]*)*+@relation\s", start, re.IGNORECASE))


class _Attribute:
    def __init__(self, name: str, kind: str = "", *rest: str) -> None:
        self.name, self.kind = clean(_text(name)), kind.lower()
        self.levels = list(dict.fromkeys(_text(each) for each in rest if each != "}"))
        self.pattern = _text(rest[0]) if rest else ""

    def array(self, tokens: Sequence[str | None], numbers: Sequence[int], name: str) -> pa.Array:
        """None stands for a cell that a sparse row leaves out, whose stored number is 0."""
        distinct = dict.fromkeys(tokens)
        for token in distinct.keys() - {"?"}:
            with suppress(ValueError):
                distinct[token] = self._value(token)
        values = list(map(distinct.get, tokens))
        for token, value, number in zip(tokens, values, numbers, strict=True):
            if value is None and token != "?":
                declared = "levels" if self.kind == "{" else f"date pattern {quoted(self.pattern)}"
                raise InputError(
                    f"{name}, row {number}, column {quoted(self.name)}: {quoted(_text(str(token)))}"
                    f" does not fit the declared {declared}. Correct it, or write ? for missing."
                )
        if self.kind == "{":
            levels = pa.array(self.levels, pa.large_string())
            return pa.DictionaryArray.from_arrays(pa.array(values, pa.int32()), levels)
        return plain(pa.array(values, None if self.kind == "date" else pa.large_string()))

    def _value(self, token: str | None) -> object:
        if token is None:
            return {"{": 0, "date": datetime(1970, 1, 1), "string": ""}.get(self.kind, "0")
        if self.kind == "{":
            return self.levels.index(_text(token))
        return _moment(_text(token), self.pattern) if self.kind == "date" else _text(token)


def arff_source(blocks: Iterator[str], name: str, options: ReadOptions) -> Source:
    every = enumerate((line for block in blocks for line in io.StringIO(block, newline="")), 1)
    tokens = ((n, [t for t in _TOKEN.findall(line) if t[0] != "%"]) for n, line in every)
    lines = ((number, line) for number, line in tokens if line)
    columns: list[_Attribute] = []
    for _, line in lines:
        if line[0].lower() == "@data":
            break
        if line[0].lower() == "@attribute" and len(line) > 1:
            columns.append(_Attribute(*line[1:]))
    if any(column.kind == "relational" for column in columns):
        raise InputError(f"{name} has a relational attribute: it is not a flat table.")

    def cells(number: int, line: list[str]) -> Sequence[str | None]:
        found: Sequence[str | None] = line
        if line[0] == "{":  # A sparse row has pairs of a position and a value.
            given = dict(zip(line[1:-1:2], line[2:-1:2], strict=False))
            found = [given.pop(str(at), None) for at in range(len(columns))] + list(given.values())
        if "'" in line or '"' in line:
            problem = "a quotation mark is not closed"
        elif "}" in found:
            problem = "it has a weight, which lupi does not read"
        elif len(found) != len(columns) or (line[0] == "{" and (len(line) % 2 or line[-1] != "}")):
            problem = f"it has {counted(len(found), 'cell')}, but the header has {len(columns)}"
        else:
            return found
        advice = options.advice("To leave it out", "skip_rows", number)
        raise InputError(f"{name}, row {number}: {problem}. Correct it.", *advice)

    def batches() -> Iterator[Batch]:
        rows = ((number, *cells(number, line)) for number, line in lines if options.keeps(number))
        while piece := list(islice(rows, _BATCH_ROWS)):
            numbers, *tokens = zip(*piece, strict=True)
            arrays = [c.array(t, numbers, name) for c, t in zip(columns, tokens, strict=True)]
            yield Batch(np.array(numbers), arrays)

    texts = [column.name for column in columns if column.kind == "string"]
    return Source(name, [c.name for c in columns], batches(), labels={n: {} for n in texts})


def _text(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _moment(text: str, pattern: str) -> object:
    def field(found: re.Match[str]) -> str:
        if found[1] is None:  # Quoted text, or '' for a quote.
            return found[0][1:-1] or "'"
        return _DATE_FIELDS.get(found[0]) or _DATE_FIELDS.get(found[1], found[0])

    form = re.sub(r"([a-zA-Z])\1*|'[^']*'", field, pattern.replace("%", "%%"))
    if "%z" in form:
        text = re.sub("(GMT|UTC)([-+]?)", lambda zone: zone[2] or "Z", text)
    moment = datetime.strptime(text, form) if form else datetime.fromisoformat(text)
    if "%y" in form and moment.year >= 2050:
        moment = moment.replace(year=moment.year - 100)
    moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return moment if not form or re.search("%[yYmbBdj]", form) else moment.time()
