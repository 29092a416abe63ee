"""One sheet of an Excel or OpenDocument workbook."""

import posixpath
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import python_calamine as calamine
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from lupi.cells.arrays import mixed_array
from lupi.cells.options import MAX_WORKBOOK_BYTES, ReadOptions
from lupi.cells.spelling import MISSING_IN_TEXT, cell_text
from lupi.messages import InputError, Note, listed, note, quoted
from lupi.tables.batches import Batch, Source, text_batch
from lupi.tables.layout import HEAD_ROWS, find_table
from lupi.tables.names import Names

_DAMAGE = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, SyntaxError, KeyError)
_MOST_EMPTY_CELLS = 10_000_000
_STRAYS = "Delete the stray cells, rows or columns outside the table, and save it again."
_FORMULA = re.compile(rb'<c r="([A-Z]+\d+)"([^>]*)>\s*<f\b[^<]*(?:</f>)?\s*(?:<v>([^<]+))?')
_ODS_SPAN = rb'(rows|columns)-spanned="(?!1")'


def workbook_source(
    file: IO[bytes], name: str, options: ReadOptions, needed: Sequence[str]
) -> Source:
    try:
        archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
        parts = {part.filename.lower(): part for part in archive.infolist()} if archive else {}
        if (size := sum(part.file_size for part in parts.values())) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} unpacks to {size / 2**30:.1f} GiB. The limit for a workbook is "
                f"{MAX_WORKBOOK_BYTES / 2**30:.0f} GiB; save it as CSV or Parquet."
            )
        file.seek(0)
        sheet = _chosen_sheet(file, name, options, needed, is_ods="content.xml" in parts)
        spans = [] if "content.xml" in parts else sheet.merged_cell_ranges
        unsaved = _unsaved(archive, parts, sheet.name) if "xl/workbook.xml" in parts else []
        content = archive.read("content.xml") if archive and "content.xml" in parts else b""
    except _DAMAGE as error:
        if "Cell limit" in str(error):
            raise InputError(f"{name} has a sheet of over 100 million cells. {_STRAYS}") from None
        raise InputError(
            f"{name} cannot be opened as an Excel workbook. It is damaged, protected by a "
            "password, or another kind of document. If a spreadsheet program opens it, save a "
            "copy from there."
        ) from None
    if b"rows" in (merges := set(re.findall(_ODS_SPAN, content))):
        raise InputError(f"{name} has cells that are merged downwards. Save it as .xlsx.")
    if merges:
        note(f"{name}: of cells that are merged sideways, only the first has their value.")
    grid = _grid(sheet, name)
    faults = {}
    for address in unsaved:
        row, column = xl_cell_to_rowcol(address)
        grid[row : row + 1, column : column + 1] = ""  # It may lie outside the grid.
        if row + 1 >= (options.header_row or 0) and options.keeps(row + 1):
            faults[row, column] = InputError(
                f"{name}, cell {address}: its formula was saved without a value. Open the workbook "
                "in a spreadsheet program, let it recalculate, and save it."
            )
    used = _used_rows(grid)
    for row, column in faults:
        if row not in used:  # It would pass for a blank row.
            raise faults[row, column]
    # Merged cells are filled downwards at once, but sideways only once titles are out of the way.
    merged = [grid[top : bottom + 1, left : right + 1] for (top, left), (bottom, right) in spans]
    for cells in merged:
        cells[:, :1] = cells[:1, :1]
    names, batches = _find_table(grid, sorted(used), name, options)
    rows = np.concatenate([batch.rows for batch in batches])
    for cells in merged:
        cells[:] = cells[:1, :1]
    columns = [mixed_array(cells, options.decimal) for cells in grid[rows - 1, : len(names)].T]
    source = Source(name, names, iter([Batch(rows, columns)]), has_header_row=True)
    in_table = set(rows - 1)
    for (row, column), fault in faults.items():
        if row in in_table and column < len(names):
            source.faults.setdefault(source.names[column], fault)
    return source


def _chosen_sheet(
    file: IO[bytes], name: str, options: ReadOptions, needed: Sequence[str], is_ods: bool
) -> Any:
    book = calamine.CalamineWorkbook.from_filelike(file)
    if options.sheet is None:
        shown = (calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet)
        titles = [each.name for each in book.sheets_metadata if (each.visible, each.typ) == shown]
    else:
        wanted = str(options.sheet).casefold()
        if not (titles := [each for each in book.sheet_names if each.casefold() == wanted][:1]):
            has = listed(book.sheet_names)
            raise InputError(f"{name} has no sheet {quoted(options.sheet)}. It has {has}.")
    every = (book.get_sheet_by_name(title, load_merged_cells=not is_ods) for title in titles)
    if not (sheets := [sheet for sheet in every if sheet.height]):
        raise InputError(f"{name} is empty.")
    if len(sheets) == 1:
        return sheets[0]
    fitting = [sheet for sheet in sheets if _has_columns(sheet, needed, options)] or sheets
    if len(fitting) == 1:
        note(f"{name}: read {quoted(fitting[0].name)}, the only sheet with {listed(needed, 3)}.")
        return fitting[0]
    largest = max(fitting, key=lambda sheet: sheet.height * sheet.width)
    raise InputError(
        f"{name} has several sheets: {listed(sheet.name for sheet in sheets)}.",
        *options.advice("Choose one. For the largest", "sheet", largest.name),
    )


def _has_columns(sheet: Any, needed: Sequence[str], options: ReadOptions) -> bool:
    top = sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS + (options.header_row or 0))
    grid = np.array(top, dtype=object)
    with warnings.catch_warnings(action="ignore", category=Note), suppress(InputError):
        names = Names(_find_table(grid, sorted(_used_rows(grid)), "", options)[0], "")
        return all(map(names.find, needed))
    return False


def _grid(sheet: Any, name: str) -> np.ndarray:
    """The cells from A1 on. Each takes memory, even if it is empty."""
    if (size := (sheet.end[0] + 1) * (sheet.end[1] + 1)) > _MOST_EMPTY_CELLS:
        n_cells = sum(len(row) - row.count("") for row in sheet.iter_rows())
        if size > 20 * n_cells:
            raise InputError(
                f"{name}: sheet {quoted(sheet.name)} has only {n_cells:,} cells, but they reach as "
                f"far as {xl_rowcol_to_cell(*sheet.end)}. {_STRAYS}"
            )
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = np.array(rows, dtype=object)
    for number, cells in enumerate(rows):
        if calamine.CellError in map(type, cells):
            grid[number] = [_error(c.value) if type(c) is calamine.CellError else c for c in cells]
    return grid


def _error(text: str) -> str:
    """Each program and version has errors of its own, such as Err:502 and #BUSY!."""
    return text if text.lower() in MISSING_IN_TEXT else "#VALUE!"


def _used_rows(grid: np.ndarray) -> set[int]:
    return {n for n, cells in enumerate(grid) if any(cell_text(cell).strip() for cell in cells)}


def _find_table(
    grid: np.ndarray, used: list[int], name: str, options: ReadOptions
) -> tuple[list[str], Iterator[Batch]]:
    texts = [(row + 1, list(map(cell_text, grid[row]))) for row in used]
    return find_table(iter([[text_batch(texts)]] if texts else []), name, options, in_sheet=True)


def _unsaved(archive: Any, parts: dict[str, zipfile.ZipInfo], title: str) -> list[str]:
    """The addresses of the formulas in an .xlsx sheet that a script wrote and never calculated."""
    book = ElementTree.fromstring(archive.read(parts["xl/workbook.xml"]))
    sheet = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[title]
    link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
    links = ElementTree.fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    part = archive.read(parts[posixpath.normpath(posixpath.join("/xl", target))[1:].lower()])
    # A formula of text may rightly give nothing.
    values = {at: value or b"str" * (b'"str"' in how) for at, how, value in _FORMULA.findall(part)}
    # Some programs write 0 for every formula, and ask for a calculation on opening.
    asks = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    all_stale = asks and set(values.values()) <= {b"", b"0"}
    return [at.decode() for at, value in values.items() if all_stale or not value]
