"""One sheet of an Excel or OpenDocument workbook."""

import zipfile
import zlib
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lupi.cells.options import MAX_WORKBOOK_BYTES, ReadOptions
from lupi.cells.spelling import cell_text
from lupi.messages import InputError, listed, quoted
from lupi.tables.batches import Batch, Source, mixed_array, text_batch
from lupi.tables.layout import find_table
from lupi.tables.sheet_xml import Survey, address, survey_ods, survey_xlsx

_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    KeyError,
    ValueError,
)


def workbook_source(file: IO[bytes], name: str, options: ReadOptions) -> Source:
    try:
        sheet, survey = _open_sheet(file, name, options)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            f"{name} cannot be opened as an Excel workbook. It is damaged, protected by a "
            "password, or another kind of document. If a spreadsheet program opens it, save a "
            "copy from there."
        ) from None
    grid = np.array(sheet.to_python(skip_empty_area=False), dtype=object)
    for (row, column), text in (survey.errors | dict.fromkeys(survey.unsaved, "")).items():
        grid[row : row + 1, column : column + 1] = text  # It may lie outside the grid.
    is_used = [any(cell_text(cell).strip() for cell in cells) for cells in grid]
    # Merged cells are filled downwards at once, but sideways only once titles are out of the way.
    spans = sheet.merged_cell_ranges or survey.merged
    merged = [grid[top : bottom + 1, left : right + 1] for (top, left), (bottom, right) in spans]
    for cells in merged:
        cells[:, :1] = cells[:1, :1]
    unsaved = {
        (row, column): InputError(
            f"{name}, cell {address((row, column))}: its formula was saved without a value. Open "
            "the workbook in a spreadsheet program, let it recalculate, and save it."
        )
        for row, column in survey.unsaved
        if row + 1 >= (options.header_row or 0) and options.keeps(row + 1)
    }
    for (row, _), fault in unsaved.items():
        if row >= len(grid) or not is_used[row]:  # It would pass for a blank row.
            raise fault

    texts = [(n + 1, list(map(cell_text, cells))) for n, cells in enumerate(grid) if is_used[n]]
    blocks = iter([[text_batch(texts)]] if texts else [])
    names, batches = find_table(blocks, name, options, in_sheet=True)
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


def _open_sheet(file: IO[bytes], name: str, options: ReadOptions) -> tuple[Any, Survey]:
    archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
    size = sum(member.file_size for member in archive.infolist()) if archive else 0
    if size > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{name} unpacks to {size / 2**30:.1f} GiB. The limit for a workbook is "
            f"{MAX_WORKBOOK_BYTES / 2**30:.0f} GiB; save it as CSV or Parquet."
        )
    members = archive.namelist() if archive else []
    surveys = survey_ods(archive, name) if archive and "content.xml" in members else {}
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
            raise InputError(
                f"{name} has no sheet {quoted(options.sheet)}. It has "
                f"{listed(workbook.sheet_names)}."
            )
    if archive and "xl/workbook.xml" in members:
        surveys = {title: survey_xlsx(archive, title, name) for title in titles}
    sheets = [sheet for sheet in map(workbook.get_sheet_by_name, titles) if sheet.height]
    if not sheets:
        raise InputError(f"{name} is empty.")
    if len(sheets) > 1:
        largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        raise InputError(
            f"{name} has several sheets: {listed(sheet.name for sheet in sheets)}.",
            *options.advice("Choose one. For the largest", "sheet", largest.name),
        )
    return sheets[0], surveys.get(sheets[0].name, Survey())
