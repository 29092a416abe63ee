"""What calamine does not tell about a sheet, from the XML inside an .xlsx or .ods file."""

import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import IO
from xml.etree import ElementTree

from lupi.cells.spelling import MISSING_IN_TEXT
from lupi.messages import InputError, quoted

Place = tuple[int, int]  # A row and a column, from 0.

# calamine fills the whole rectangle round a sheet's cells, at about 50 bytes for each.
_MOST_EMPTY_CELLS = 10_000_000
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"


@dataclass
class Survey:
    """Cells that calamine gives as empty, and how far the filled ones reach."""

    errors: dict[Place, str] = field(default_factory=dict)
    unsaved: list[Place] = field(default_factory=list)  # Formulas without a value.
    merged: list[tuple[Place, Place]] = field(default_factory=list)  # Each range's corners.
    n_cells: int = 0
    lowest: Place = (0, 0)
    rightmost: Place = (0, 0)

    def count(self, last: Place, n_cells: int = 1) -> None:
        self.n_cells += n_cells
        self.lowest = max(self.lowest, last)
        if last[1] >= self.rightmost[1]:
            self.rightmost = last

    def check_reach(self, title: str, name: str) -> None:
        rectangle = (self.lowest[0] + 1) * (self.rightmost[1] + 1)
        if rectangle > max(_MOST_EMPTY_CELLS, 20 * self.n_cells):
            far = " and ".join(map(address, dict.fromkeys([self.lowest, self.rightmost])))
            raise InputError(
                f"{name}: sheet {quoted(title)} has only {self.n_cells:,} cells, but they reach as "
                f"far as {far}. Delete the stray cells, rows or columns outside the table, and "
                "save it again."
            )


def address(place: Place) -> str:
    from xlsxwriter.utility import xl_rowcol_to_cell

    return str(xl_rowcol_to_cell(*place))


def survey_xlsx(archive: zipfile.ZipFile, title: str, name: str) -> Survey:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    survey, formulas = Survey(), {}
    for place, cell in _xlsx_cells(archive.open(_part_of_sheet(archive, book, title))):
        survey.count(place)
        namespace = cell.tag[:-1]
        value = cell.findtext(namespace + "v")
        if cell.get("t") == "e" and value:
            survey.errors[place] = value
        elif cell.find(namespace + "f") is not None:
            is_text = cell.get("t") in ("str", "inlineStr")  # It may rightly give nothing.
            formulas[place] = value or ("text" if is_text else None)
    survey.check_reach(title, name)
    # Some programs write 0 for every formula, and ask for a calculation on opening.
    asks = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    all_stale = asks and set(formulas.values()) <= {None, "0"}
    survey.unsaved = [place for place, value in formulas.items() if value is None or all_stale]
    return survey


def _part_of_sheet(archive: zipfile.ZipFile, book: ElementTree.Element, title: str) -> str:
    sheet = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[title]
    link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _xlsx_cells(part: IO[bytes]) -> Iterator[tuple[Place, ElementTree.Element]]:
    """The cells that hold something. A row or a cell without an address follows the last."""
    row = -1
    for _, element in ElementTree.iterparse(part):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column(letters) if letters else column + 1
                if len(cell):
                    yield (row, column), cell
            element.clear()


@cache
def _column(letters: str) -> int:
    digits = reversed([letter for letter in letters.upper() if letter.isalpha()])
    return sum(26**power * (ord(digit) - 64) for power, digit in enumerate(digits)) - 1


def survey_ods(archive: zipfile.ZipFile, name: str) -> dict[str, Survey]:
    """Every sheet by its title, since calamine reads them all as soon as it opens the file."""
    surveys, survey, row = {}, Survey(), 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == _TABLE + "table-row":
            height = _number(element, "rows-repeated")
            _survey_ods_row(survey, element, row, height)
            row += height
            element.clear()
        elif element.tag == _TABLE + "table":
            survey.check_reach(title := element.get(_TABLE + "name", ""), name)
            surveys[title], survey, row = survey, Survey(), 0
    return surveys


def _survey_ods_row(survey: Survey, cells: ElementTree.Element, row: int, height: int) -> None:
    end = 0
    for cell in cells:
        width = _number(cell, "columns-repeated")
        place, end = (row, end), end + width
        text = cell.findtext("{*}p")
        if _OFFICE + "value-type" in cell.attrib:
            survey.count((row + height - 1, end - 1), height * width)
            bottom = row + _number(cell, "rows-spanned") - 1
            right = place[1] + _number(cell, "columns-spanned") - 1
            if (bottom, right) != place:
                survey.merged.append((place, (bottom, right)))
        elif text is None and _TABLE + "formula" in cell.attrib:
            survey.unsaved.append(place)
        if cell.get(_CALC + "value-type") == "error":  # Calc has its own, such as Err:502.
            survey.errors[place] = text if text and text.lower() in MISSING_IN_TEXT else "#VALUE!"


def _number(element: ElementTree.Element, of: str) -> int:
    return int(element.get(f"{_TABLE}number-{of}", 1))
