"""Write a stream of batches as CSV, TSV, Parquet, an Excel workbook or lines of JSON."""

import gzip
import json
import math
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from lupi.atomic import GZIP, PARQUET, TEXT, WORKBOOK, atomic_write, check_writable
from lupi.cells.options import check_choice
from lupi.messages import InputError

# A sign alone, or before a plain number, is not run.
_FORMULA = r"^\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|^[\t\r]"
_HARMLESS = r"^[-+]([\d.,]+([eE][-+]?\d+)?%?)?$"


def write_table(
    batches: Iterable[pa.Table],
    path: Path | None,
    *,
    as_json: bool = False,
    excel: str | None = None,
) -> None:
    """Write to standard output, or to a file whose name gives the form and that is whole or absent.

    `excel` is the decimal mark, "point" or "comma", of the Excel that is to open a CSV file.
    """
    name = path.name.lower() if path else ""
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".xls", ".xlsm", ".xlsb", ".ods") or name.endswith(".xlsx.gz"):
        raise InputError(f"Of workbooks, lupi writes only .xlsx. Give {path} that ending.")
    if as_json and suffix == ".xlsx":
        raise InputError(f"{path} cannot be both JSON and a workbook. Give it the ending .jsonl.")
    check_choice("excel", excel, ["point", "comma"])
    if path:
        kinds = {".gz": GZIP, ".xlsx": WORKBOOK, ".parquet": TEXT if as_json else PARQUET}
        check_writable(path, kinds.get(path.suffix.lower(), TEXT))
    with ExitStack() as stack:
        file: Any = stack.enter_context(atomic_write(path)) if path else sys.stdout.buffer
        if name.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        if as_json or suffix in (".json", ".jsonl", ".ndjson"):
            _write_json(batches, file, as_array=suffix == ".json")
        elif suffix == ".xlsx":
            _write_workbook(batches, file)
        elif suffix == ".parquet":
            _write_parquet(iter(batches), file)
        else:
            separator = "\t" if suffix == ".tsv" else ";" if excel == "comma" else ","
            _write_delimited(batches, file, separator, excel)
        file.flush()


def _write_json(batches: Iterable[pa.Table], file: IO[bytes], as_array: bool) -> None:
    before, between, after = ("[\n", ",\n", "\n]\n") if as_array else ("", "\n", "\n")
    for batch in batches:
        file.write((before + between.join(map(json.dumps, batch.to_pylist()))).encode())
        before = between
    file.write(after.encode())


def _write_parquet(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    first = next(batches)
    with pq.ParquetWriter(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


def _write_workbook(batches: Iterable[pa.Table], file: IO[bytes]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory() as folder:  # Rows wait there, not in memory.
        book = Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(_rows(batches)):
            for column, cell in enumerate(cells):
                if cell not in (None, "") and _write_cell(sheet, row, column, cell):
                    raise InputError(
                        f"Row {row + 1:,}, column {column + 1:,} of the output does not fit in a "
                        "workbook, which holds 1,048,576 rows of 16,384 cells of 32,767 "
                        "characters. Write a .csv or .parquet file."
                    )
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _rows(batches: Iterable[pa.Table]) -> Iterator[Iterable[Any]]:
    for number, batch in enumerate(batches):
        if number == 0:
            yield batch.column_names
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> int:
    """Text stays text, never a formula, a link or a number. Returns 0 if the cell fits."""
    if isinstance(cell, bool):
        return sheet.write_boolean(row, column, cell)
    if isinstance(cell, float) and not math.isfinite(cell):
        return 0
    # Excel keeps 15 digits of a number, too few for a long identifier.
    if isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15):
        return sheet.write_number(row, column, cell)
    text = str(cell)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup.
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)


def _write_delimited(
    batches: Iterable[pa.Table], file: IO[bytes], separator: str, excel: str | None
) -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            header = separator.join(_as_cells(pa.array(batch.column_names)).to_pylist())
            # Without the byte order mark, Excel takes UTF-8 for a Windows encoding.
            file.write(f"{header}\n".encode("utf-8-sig" if excel else "utf-8"))
        columns = [_as_cells(column, excel == "comma") for column in batch.columns]
        lines = pc.binary_join_element_wise(*columns, separator)
        file.write(("\n".join(lines.to_pylist()) + "\n").encode())


def _as_cells(column: pa.Array, decimal_comma: bool = False) -> pa.Array:
    text = column.cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type):
        # A workbook holds identifiers as floats, which Arrow would write with an exponent.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e18))
        digits = pc.if_else(whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
        text = pc.coalesce(digits, text)
        return pc.replace_substring(text, ".", ",") if decimal_comma else text
    runs = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
    )
    text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    # Semicolons and tabs are quoted too, since the reader's Excel may split at them.
    special = pc.match_substring_regex(text, '[,;\t"\r\n]')
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(special, in_quotes, text)
