"""JSON Lines, or a JSON array of records. Any record may add a column, so all are held at once."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from lupi.cells.arrays import cells_array
from lupi.cells.options import ReadOptions
from lupi.cells.spelling import clean
from lupi.messages import InputError
from lupi.tables.batches import Batch, Source

_FORMS = "lupi reads JSON as an object on each line, or as one array of objects."
_PREAMBLE = r"(?:\s++|(?://|#|```)[^\r\n]*+)*+"  # Comments, or the code fence of pasted text.


def is_json(start: str) -> bool:
    return bool(re.match(_PREAMBLE + r'(\[\s*)?(\{\s*["}]|\[\s*[\[\]])', start))


def json_source(texts: Iterator[str], name: str, options: ReadOptions) -> Source:
    text, rows = "".join(texts).replace("\r\n", "\n").replace("\r", "\n"), {}
    text = re.sub(r"(?m)^[ \t]*+(//|#|```).*", "", text)
    records: Iterator[tuple[int, Any]]
    if text.lstrip().startswith("["):
        records = enumerate(_parsed(text, name, 1), 1)
    else:
        lines = enumerate(text.split("\n"), 1)
        records = ((n, _parsed(it, name, n)) for n, it in lines if it.strip() and options.keeps(n))
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{name}, row {number}: it is not an object. {_FORMS}")
        rows[number] = dict(_flattened(record))
    if not (names := list({key: None for row in rows.values() for key in row})):
        raise InputError(f"{name} is empty.")
    # An object that is null in some records is no column of its own.
    parents = {key.rpartition(".")[0] for key in names if "." in key}
    names = [
        n for n in names if n not in parents or any(r.get(n) is not None for r in rows.values())
    ]
    columns = (cells_array([row.get(key) for row in rows.values()]) for key in names)
    source = Source(name, list(map(clean, names)), iter([]))  # It checks the width first.
    source.batches = iter([Batch(np.array(list(rows)), list(columns))])
    return source


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, character {error.colno}"
        raise InputError(f"{name}, {where}: not valid JSON ({error.msg}). {_FORMS}") from None


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
