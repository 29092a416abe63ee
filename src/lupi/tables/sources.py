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
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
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
from lupi.tables.text import text_blocks
from lupi.tables.workbooks import workbook_source

_BLOCK_BYTES = 2**22
_HEAD_CHARACTERS = 2**16  # The form and the separator are judged by at least this many.
_BATCH_CELLS = 500_000
_MIN_BATCH_ROWS = 200
_MOST_WRAPPINGS = 3
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\(\xb5/\xfd": partial(pa.input_stream, compression="zstd"),
}


@contextmanager
def open_table(table: Any, options: ReadOptions, *, typed: bool = True) -> Iterator[Source]:
    """Open a path, standard input for "-", or what `memory_source` takes."""
    with ExitStack() as stack:
        if isinstance(table, str | os.PathLike):
            name = "Standard input" if str(table) == "-" else str(table)
            file = stack.enter_context(_open(table))
            with _reporting_damage(name):
                source = _file_source(file, name, options, stack)
            if file.seekable():  # On a pipe, an interrupt would have to wait for the writer.
                source.batches = _read_ahead(source.batches, stack)
            source.batches = _rebatched(source.batches, name, _batch_rows(len(source.names)))
        else:
            source = memory_source(table, typed=typed or bool(options.skip_rows))
        if options.skip_rows:
            source.batches = (batch.where(options.keeps(batch.rows)) for batch in source.batches)
        yield source


def _open(table: str | os.PathLike) -> IO[bytes]:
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


def _file_source(file: Any, name: str, options: ReadOptions, stack: ExitStack) -> Source:
    for wrappings in range(_MOST_WRAPPINGS + 1):
        file = stack.enter_context(io.BufferedReader(file))  # It can peek, even into a pipe.
        start = file.peek(64)
        if unpack := _by_signature(_UNPACKERS, start):
            file = unpack(file)
        elif read := _by_signature(_BINARY_FORMS, start):
            if wrappings or not file.seekable():  # These forms cannot be read from start to end.
                file = io.BytesIO(file.read())
            if not (start.startswith(b"PK") and (member := _archived_table(file, name))):
                file.seek(0)
                return read(file, name, options)
            file = stack.enter_context(zipfile.ZipFile(file)).open(member)
        else:
            return _text_source(file, name, options)
    raise InputError(f"{name} is packed too many times over. Unpack it first.")


def _by_signature(choices: dict[bytes, Any], start: bytes) -> Any:
    return next((each for signature, each in choices.items() if re.match(signature, start)), None)


def _text_source(file: IO[bytes], name: str, options: ReadOptions) -> Source:
    texts = text_blocks(iter(partial(file.read, _BLOCK_BYTES), b""), name, options)
    head = ""
    while len(head) < _HEAD_CHARACTERS and (text := next(texts, "")):
        head += text
    parse = arff_source if is_arff(head) else delimited_source
    return parse(chain([head], texts), name, options)


def _archived_table(file: IO[bytes], name: str) -> str | None:
    """The one file in a ZIP archive, unless the archive is a workbook."""
    try:
        members = zipfile.ZipFile(file).namelist()
    except zipfile.BadZipFile:
        return None
    if {"[Content_Types].xml", "content.xml"} & set(members):
        return None
    members = [each for each in members if not re.search(r"/$|^__MACOSX/|\.DS_Store$", each)]
    if len(members) != 1:
        raise InputError(
            f"{name} is an archive of {listed(members) or 'nothing'}. Unpack it first."
        )
    return members[0]


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    packing = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)  # Also a password.
    try:
        yield
    except (EOFError, OSError, pa.ArrowException, *packing) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged or cut short: {cause}") from None


def _read_ahead(batches: Iterator[Batch], stack: ExitStack) -> Iterator[Batch]:
    """Arrow splits the next batch on a second thread while this one is used."""
    pool = stack.enter_context(ThreadPoolExecutor(1))
    fetch = partial(copy_context().run, lambda: next(batches, None))  # With our warning filters.
    coming = pool.submit(fetch)
    while (batch := coming.result()) is not None:
        coming = pool.submit(fetch)
        yield batch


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


def _parquet_source(file: IO[bytes], name: str, options: ReadOptions) -> Source:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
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


_BINARY_FORMS: dict[bytes, Callable[[IO[bytes], str, ReadOptions], Source]] = {
    rb"PAR1\x15": _parquet_source,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": workbook_source,
    rb"\$FL[23]": partial(package_source, "sav"),
    rb"<stata_dta>|[h-s][\x01\x02]\x01": partial(package_source, "dta"),
    rb"\x00{12}\xc2\xea\x81\x60": partial(package_source, "sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": partial(package_source, "xport"),
}
