"""Open a table of any form. The content decides the form, not the name."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from lupi.cells.options import ReadOptions
from lupi.cells.spelling import clean
from lupi.messages import InputError, closest, listed
from lupi.tables.arff import arff_source, is_arff
from lupi.tables.batches import MOST_BATCH_ROWS, Batch, Source, arrow_batches, joined
from lupi.tables.delimited import delimited_source
from lupi.tables.frames import memory_source
from lupi.tables.packages import package_source
from lupi.tables.records import is_json, json_source
from lupi.tables.text import decoded, whole_lines

_BLOCK_BYTES = 2**22
_BATCH_CELLS = 500_000
_MIN_BATCH_ROWS = 200
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\(\xb5/\xfd": partial(pa.input_stream, compression="zstd"),
}
_BINARY_FORMS = {
    rb"PAR1\x15": "parquet",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook",
    rb"\$FL[23]": "sav",
    rb"(?s).{456,476}SPSSPORT": "por",
    rb"<stata_dta>|[h-s][\x01\x02]\x01": "dta",
    rb"\x00{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "xport",
}
_NO_TABLES = {
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
    rb"%PDF-": "a PDF document",
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive",
}
_CONTROL_BYTES = rb"(?s)\x1f\x8b|(?!\xff\xfe|\xfe\xff).{0,100}[\x01-\x08].{0,9}[\x01-\x08]"


class _Piped(os.PathLike):
    def __init__(self, path: str | os.PathLike) -> None:
        with _open(path) as file:
            self._path, self.content = os.fspath(path), file.read()

    def __fspath__(self) -> str:
        return self._path

    __str__ = __fspath__


def rereadable(table: Any) -> Any:
    """The table, which is held in memory if it is a pipe."""
    is_path = isinstance(table, str | os.PathLike) and not isinstance(table, _Piped)
    return _Piped(table) if is_path and (str(table) == "-" or not os.path.isfile(table)) else table


@contextmanager
def open_table(
    table: Any, options: ReadOptions, *, typed: bool = True, needed: Sequence[str] = ()
) -> Iterator[Source]:
    """Open a path, standard input for "-", or what `memory_source` takes.

    Of a workbook's sheets, the only one with the columns `needed` is read.
    """
    with ExitStack() as stack:
        if isinstance(table, str | os.PathLike):
            name = "Standard input" if str(table) == "-" else str(table)
            file = stack.enter_context(_open(table))
            with _reporting_damage(name):
                source = _file_source(file, name, options, needed, stack)
            source.batches = _rebatched(source.batches, name, _batch_rows(len(source.names)))
            source.folder = os.path.dirname(table) if os.path.isfile(table) else ""
        else:
            source = memory_source(table, typed=typed or bool(options.skip_rows))
        if options.skip_rows:
            source.batches = (batch.where(options.keeps(batch.rows)) for batch in source.batches)
        yield source


def _open(table: str | os.PathLike) -> IO[bytes]:
    if isinstance(table, _Piped):
        return io.BytesIO(table.content)
    if str(table) == "-":
        if sys.stdin is None or sys.stdin.closed:
            raise InputError("Standard input is closed. It can be read only once.")
        return sys.stdin.buffer
    path = Path(table)
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a table.")
    if not path.exists():
        near = closest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else None
        hint = f" Did you mean {path.with_name(near)}?" if near else ""
        raise InputError(f"There is no file {path}.{hint}")
    return path.open("rb")


def _file_source(
    file: Any, name: str, options: ReadOptions, needed: Sequence[str], stack: ExitStack
) -> Source:
    file, is_packed = io.BufferedReader(file), True  # It can peek, even into a pipe.
    stack.enter_context(file)
    if unpack := _by_signature(_UNPACKERS, file):
        file = stack.enter_context(io.BufferedReader(unpack(file)))
    elif file.peek(4).startswith(b"PK\x03\x04"):
        file = stack.enter_context(io.BufferedReader(_unzipped(file, name)))
    else:
        is_packed = False
    if not (form := _by_signature(_BINARY_FORMS, file)):
        return _text_source(file, name, options)
    if is_packed or not file.seekable():  # These forms cannot be read from start to end.
        file = io.BytesIO(file.read())
    if form == "workbook":
        from lupi.tables.workbooks import workbook_source  # Its libraries are slow to import.

        return workbook_source(file, name, options, needed)
    if form == "parquet":
        return _parquet_source(file, name)
    return package_source(form, file, name, options)


def _by_signature(choices: dict[bytes, Any], file: io.BufferedReader) -> Any:
    start = file.peek(512)
    return next((each for signature, each in choices.items() if re.match(signature, start)), None)


def _unzipped(file: Any, name: str) -> Any:
    """The one file in a ZIP archive. A workbook stays as it is, and so does what is damaged."""
    file = file if file.seekable() else io.BytesIO(file.read())
    members = zipfile.ZipFile(file).namelist() if zipfile.is_zipfile(file) else None
    file.seek(0)
    if members is None or {"[content_types].xml", "content.xml"} & set(map(str.lower, members)):
        return file
    members = [each for each in members if not re.search(r"/$|^__MACOSX/|\.DS_Store$", each)]
    if len(members) != 1:
        raise InputError(
            f"{name} is an archive of {listed(members) or 'nothing'}. Unpack it first."
        )
    return zipfile.ZipFile(file).open(members[0])


def _text_source(file: io.BufferedReader, name: str, options: ReadOptions) -> Source:
    if form := _by_signature(_NO_TABLES, file):
        raise InputError(f"{name} is {form}. Save the table as CSV, Parquet or Excel.")
    if not options.encoding and re.match(_CONTROL_BYTES, file.peek(512)):
        advice = options.advice("If it is UTF-16 text", "encoding")
        raise InputError(f"{name} is a binary file, or is compressed twice.", *advice)
    texts = decoded(iter(partial(file.read, _BLOCK_BYTES), b""), name, options.encoding)
    head = next(texts, "")
    if is_json(head):
        return json_source(chain([head], texts), name, options)
    parse = arff_source if is_arff(head) else delimited_source
    return parse(whole_lines(chain([head], texts), name), name, options)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    packing = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)  # Also a password.
    try:
        yield
    except (EOFError, OSError, pa.ArrowException, *packing) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged or cut short: {cause}") from None


def _batch_rows(width: int) -> int:
    return min(max(_BATCH_CELLS // max(width, 1), _MIN_BATCH_ROWS), MOST_BATCH_ROWS)


def _rebatched(batches: Iterator[Batch], name: str, size: int) -> Iterator[Batch]:
    """Batches of at most `size` rows. The first is full: it may have to settle a decimal mark."""
    waiting: list[Batch] = []
    enough = size
    with _reporting_damage(name):
        for batch in filter(len, batches):
            waiting.append(batch)
            if sum(map(len, waiting)) >= enough:
                yield from joined(waiting).parts(size)
                waiting, enough = [], size // 4
    if waiting:
        yield joined(waiting)


def _parquet_source(file: IO[bytes], name: str) -> Source:
    import pyarrow.parquet as pq

    # In nanoseconds, Spark's timestamps would wrap round after the year 2262.
    parquet = pq.ParquetFile(
        file, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )
    # pandas stores an index that has no name under a name of this form, and a range as its ends.
    names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
    indexes = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] not in (None, *names)
    }
    # A program that drops rows and keeps the metadata leaves a range that no longer holds.
    ranges = {n: span for n, span in ranges.items() if len(span) == parquet.metadata.num_rows}

    def batches() -> Iterator[Batch]:
        stored = parquet.iter_batches(_batch_rows(len(names)), columns=names, use_threads=False)
        for batch in arrow_batches(stored):
            for span in ranges.values():
                batch.columns.append(pa.array(span.start + span.step * (batch.rows - 1)))
            yield batch

    return Source(name, [clean(name) for name in (*names, *ranges)], batches())
