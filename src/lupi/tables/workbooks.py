"""One sheet of an Excel or OpenDocument workbook."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lupi.messages import listed, quoted
from lupi.tables.batches import Batch, Source, mixed_array, text_batch
from lupi.tables.cells import cell_text
from lupi.tables.layout import find_table
from lupi.tables.options import MAX_WORKBOOK_BYTES, ReadOptions, TableError

Place = tuple[int, int]  # A row and a column, from 0.

# calamine fills the whole rectangle round a sheet's cells, at about 50 bytes for each.
_MOST_EMPTY_CELLS = 10_000_000


@dataclass
class _Survey:
    """What calamine does not tell about an .xlsx sheet: it gives all of these as empty cells."""

    errors: dict[Place, str] = field(default_factory=dict)
    unsaved: dict[Place, str] = field(default_factory=dict)  # The addresses of such formulas.


def workbook_source(file: IO[bytes], name: str, options: ReadOptions) -> Source:
    try:
        sheet, survey = _open_sheet(file, name, options)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError):
        raise TableError(
            f"{name} cannot be opened as an Excel workbook. It is damaged, protected by a "
            "password, or another kind of document."
        ) from None
    grid = np.array(sheet.to_python(skip_empty_area=False), dtype=object)
    for (row, column), text in (survey.errors | dict.fromkeys(survey.unsaved, "")).items():
        grid[row : row + 1, column : column + 1] = text  # It may lie outside the grid.
    is_used = [any(cell_text(cell).strip() for cell in cells) for cells in grid]
    # Merged cells are filled downwards at once, but sideways only once titles are out of the way.
    spans = sheet.merged_cell_ranges or ()
    merged = [grid[top : bottom + 1, left : right + 1] for (top, left), (bottom, right) in spans]
    for cells in merged:
        cells[:, :1] = cells[:1, :1]
    unsaved = {
        (row, column): TableError(
            f"{name}, cell {address}: its formula was saved without a value. Open the workbook in "
            "a spreadsheet program, let it recalculate, and save it."
        )
        for (row, column), address in survey.unsaved.items()
        if row + 1 >= (options.header_row or 0) and options.keeps(row + 1)
    }
    for (row, _), fault in unsaved.items():
        if row >= len(grid) or not is_used[row]:  # It would pass for a blank row.
            raise fault

    texts = [(n + 1, list(map(cell_text, cells))) for n, cells in enumerate(grid) if is_used[n]]
    names, batches = find_table(iter([[text_batch(texts)]] if texts else []), name, options)
    rows = np.concatenate([batch.rows for batch in batches])
    for cells in merged:
        cells[:] = cells[:1, :1]
    columns = [mixed_array(cells, options.decimal) for cells in grid[rows - 1, : len(names)].T]
    source = Source(name, names, iter([Batch(rows, columns)]), has_header_row=True)
    in_table = set(rows - 1)
    for (row, column), fault in unsaved.items():
        if row in in_table and column < len(names):
            source.faults.setdefault(source.names[column], fault)
    return source


def _open_sheet(file: IO[bytes], name: str, options: ReadOptions) -> tuple[Any, _Survey]:
    archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
    size = sum(member.file_size for member in archive.infolist()) if archive else 0
    if size > MAX_WORKBOOK_BYTES:
        raise TableError(
            f"{name} unpacks to {size / 2**30:.1f} GiB. The limit for a workbook is "
            f"{MAX_WORKBOOK_BYTES / 2**30:.0f} GiB; save it as CSV or Parquet."
        )
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(file)
    if options.sheet is None:
        titles = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    else:
        wanted = str(options.sheet).casefold()
        titles = [title for title in workbook.sheet_names if title.casefold() == wanted][:1]
        if not titles:
            raise TableError(
                f"{name} has no sheet {quoted(options.sheet)}. It has "
                f"{listed(workbook.sheet_names)}."
            )
    is_xlsx = archive and "xl/workbook.xml" in archive.namelist()
    surveys = {t: _survey(archive, t, name) if archive and is_xlsx else _Survey() for t in titles}
    sheets = [sheet for sheet in map(workbook.get_sheet_by_name, titles) if sheet.height]
    if not sheets:
        raise TableError(f"{name} is empty.")
    if len(sheets) > 1:
        largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        raise TableError(
            f"{name} has several sheets: {listed(sheet.name for sheet in sheets)}.",
            *options.advice("Choose one. For the largest", "sheet", largest.name),
        )
    return sheets[0], surveys[sheets[0].name]


def _survey(archive: zipfile.ZipFile, title: str, name: str) -> _Survey:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    survey, formulas, n_cells = _Survey(), {}, 0
    lowest, rightmost = (0, ""), (0, "")
    for place, cell in _cells(archive.open(_part_of_sheet(archive, book, title))):
        namespace, address = cell.tag[:-1], cell.get("r") or f"{place[1] + 1} of row {place[0] + 1}"
        value = cell.findtext(namespace + "v")
        if cell.get("t") == "e" and value:
            survey.errors[place] = value
        elif cell.find(namespace + "f") is not None:
            is_text = cell.get("t") in ("str", "inlineStr")  # It may rightly give nothing.
            formulas[place] = address, value or ("text" if is_text else None)
        n_cells += 1
        lowest, rightmost = max(lowest, (place[0], address)), max(rightmost, (place[1], address))
    if (lowest[0] + 1) * (rightmost[0] + 1) > max(_MOST_EMPTY_CELLS, 20 * n_cells):
        far = " and ".join(dict.fromkeys([lowest[1], rightmost[1]]))
        raise TableError(
            f"{name}: sheet {quoted(title)} has only {n_cells:,} cells, but they reach as far as "
            f"{far}. Delete the stray cells, rows or columns outside the table, and save it again."
        )
    # Some programs write 0 for every formula, and ask for a calculation on opening.
    asks = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    all_stale = asks and all(value in (None, "0") for _, value in formulas.values())
    survey.unsaved = {p: at for p, (at, value) in formulas.items() if value is None or all_stale}
    return survey


def _part_of_sheet(archive: zipfile.ZipFile, book: ElementTree.Element, title: str) -> str:
    sheet = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[title]
    link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _cells(part: IO[bytes]) -> Iterator[tuple[Place, ElementTree.Element]]:
    """The cells that hold something. A row or a cell without an address follows the last."""
    row = -1
    columns: dict[str, int] = {}
    for _, element in ElementTree.iterparse(part):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                if letters not in columns:
                    digits = enumerate(reversed(re.sub("[^A-Z]", "", letters.upper())))
                    columns[letters] = sum(26**n * (ord(digit) - 64) for n, digit in digits)
                column = columns[letters] - 1 if letters else column + 1
                if len(cell):
                    yield (row, column), cell
            element.clear()
