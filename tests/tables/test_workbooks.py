"""What only workbooks have: formulas, errors, merged cells, stray cells. And writing them."""

import io
import zipfile

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter

from lupi.cells.options import ReadOptions
from lupi.messages import InputError
from lupi.tables.roles import Roles
from lupi.tables.table import Table
from lupi.tables.training import read_training_table
from lupi.tables.writing import write_table

ROWS = [["ward", "bmi", "y"], ["A", 20.5, "ill"], ["B", 31, "well"], ["C", 25, "ill"]]


def workbook(rows=ROWS, merged=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for address, value in cells.items():
        book.active[address] = value
    for span in merged:
        book.active.merge_cells(span)
    book.save(file := io.BytesIO())
    return file.getvalue()


def with_formulas(*values):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        for number, value in enumerate(values, start=1):
            sheet.write_formula(number, 1, "=1*1", None, value)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cell"),
    [(workbook(B3="=1+1"), "B3"), (workbook(A6="=1+1"), "A6"), (with_formulas(0, 0), "B2")],
    ids=["in a column", "alone in a row", "saved as zeros"],
)
def test_a_formula_without_a_value_is_refused(read, content, cell):
    with pytest.raises(InputError, match=f"cell {cell}: .*recalculate, and save"):
        read(content)


def test_other_formulas_are_no_obstacle(read, write):
    assert read(with_formulas(0, 7))["bmi"] == [0, 7, 25]
    assert read(workbook(A5="Total", B5="=SUM(B2:B4)"))["bmi"] == [20.5, 31, 25]
    found = read_training_table(write(workbook(B3="=1+1")), Roles("y", ignore="bmi"))
    assert list(found.data.X) == ["ward"]


def test_error_cells_are_counted(read, notices):
    assert read(workbook(B2="#DIV/0!", B4="#DIV/0!", C4="#N/A"))["bmi"] == [None, 31, None]
    assert "'#DIV/0!' (2 cells), '#N/A' (1 cell)" in notices()


def test_each_cell_of_a_merged_range_has_its_value(read):
    rows = [["Study"], ["ward", "a", "b"], ["A", 1], [None, 2, 3], [], [None, 4, 5], ["B", 6, 7]]
    found = read(workbook(rows, merged=["A1:C1", "A3:A6", "B3:C3"]))
    assert found == {"ward": ["A", "A", "A", "B"], "a": [1, 2, 4, 6], "b": [1, 3, 5, 7]}


def test_a_merged_header(read):
    rows = [["id", "Mark", None, "y"], [None, "art", "law"], [1, 2, 3, "a"]]
    found = read(workbook(rows, merged=["A1:A2", "B1:C1", "D1:D2"]))
    assert found == {"id": [1], "art": [2], "law": [3], "y": ["a"]}


@pytest.mark.parametrize(
    ("address", "said"), [("L1048576", "as far as L1048576"), ("XFD1048576", "100 million cells")]
)
def test_a_far_stray_cell_is_refused(read, address, said):
    with pytest.raises(InputError, match=f"{said}. Delete the stray"):
        read(workbook(**{address: " "}))


def edited(content, edit):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        old = zipfile.ZipFile(io.BytesIO(content))
        for name in old.namelist():
            new.writestr(*edit(name, old.read(name)))
    return file.getvalue()


@pytest.mark.parametrize("error", [b"#BUSY!", b"#SPILL!", b"#PYTHON!", b"#NEXT_YEARS!"])
def test_any_error_value_is_missing(read, error):
    content = edited(workbook(B3="#REF!"), lambda name, data: (name, data.replace(b"#REF!", error)))
    assert read(content)["bmi"] == [20.5, None, 25]


def test_a_part_may_be_named_in_another_case(read):
    content = edited(workbook(), lambda name, data: (name.replace("sheet1", "Sheet1"), data))
    assert read(content)["bmi"] == [20.5, 31, 25]


def test_the_sheet_is_the_only_one_whose_header_has_the_columns(write, notices):
    book = openpyxl.Workbook()
    for row in [["column", "meaning"], ["bmi", "mass index"], ["y", "the outcome"]]:
        book.active.append(row)
    sheet = book.create_sheet("Rows")
    for row in [["Study"], *ROWS]:
        sheet.append(row)
    book.save(path := write(b""))
    assert Table.open(path, ReadOptions(), ["Y", "bmi"]).names == ROWS[0]
    assert "read 'Rows', the only sheet with 'Y', 'bmi'" in notices()
    assert notices().count("title row") == 1
    with pytest.raises(InputError, match="several sheets"):
        Table.open(path, ReadOptions(), ["age"])
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="several sheets"):
        Table.open(path, ReadOptions(), ["y"])


def test_remarks_beside_the_table_are_skipped(read, notices):
    rows = [*ROWS, ROWS[0], *ROWS[1:]]
    found = read(workbook(rows, E3="checked by Ann", D4=7, F12="mean", G12=25.5))
    assert found == {name: cells * 2 for name, cells in read(workbook()).items()}
    assert "to the right of the table, from row 3 ('checked by Ann')" in notices()


def test_a_last_column_without_a_name_is_no_remark(read):
    with pytest.raises(InputError, match="has no name, give it one"):
        read(workbook(D2=1, D3=2, D4=3))


def open_document(**sheets):
    """As LibreOffice writes it, from the XML of each sheet's rows."""
    spaces = {
        name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"
        for name in ("office", "table", "text")
    }
    spaces["calcext"] = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
    declared = " ".join(f'xmlns:{name}="{space}"' for name, space in spaces.items())
    tables = "".join(f'<table:table table:name="{n}">{x}</table:table>' for n, x in sheets.items())
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {declared}><office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def ods_row(*cells, repeated=1):
    start = f'<table:table-row table:number-rows-repeated="{repeated}">'
    return f"{start}{''.join(cells)}</table:table-row>"


def ods_cell(text, more=""):
    start = f'<table:table-cell office:value-type="string" {more}>'
    return f"{start}<text:p>{text}</text:p></table:table-cell>"


COVERED = "<table:covered-table-cell/>"
GAP = '<table:table-cell table:number-columns-repeated="2"/>'
ODS_HEADER = ods_row(GAP, repeated=2) + ods_row(GAP, ods_cell("ward"), ods_cell("n"))


def test_merged_cells_and_errors_in_open_document(read, notices):
    error = 'table:formula="of:=1/0" office:string-value="" calcext:value-type="error"'
    rows = [
        ods_row(GAP, ods_cell("A", 'table:number-rows-spanned="4"'), ods_cell("1")),
        ods_row(GAP, COVERED, ods_cell("2"), repeated=2),
        ods_row(GAP, COVERED, ods_cell("#DIV/0!", error)),
        ods_row(GAP, ods_cell("B"), ods_cell("Err:502", error)),
        ods_row(GAP, ods_cell("3", 'table:number-columns-spanned="2"'), COVERED),
        ods_row(GAP, repeated=1_000_000),
    ]
    with pytest.raises(InputError, match="merged downwards"):
        read(open_document(data=ODS_HEADER + "".join(rows)))
    rows[0] = ods_row(GAP, ods_cell("A"), ods_cell("1"))
    found = read(open_document(empty=ods_row(GAP, repeated=5), data=ODS_HEADER + "".join(rows)))
    assert found == {"ward": ["A", None, None, None, "B", "3"], "n": [1, 2, 2, None, None, None]}
    assert "merged sideways, only the first" in notices()
    assert "'#DIV/0!' (1 cell), '#VALUE!' (1 cell)" in notices()


def test_a_far_stray_cell_in_open_document(read):
    far = ods_row(GAP, repeated=1_000_000) + ods_row(GAP * 5, ods_cell("x"))
    with pytest.raises(InputError, match=r"sheet 'data' .* as far as K1000004\. Delete the stray"):
        read(open_document(data=ODS_HEADER + far))


def test_a_written_workbook_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "007", "https://example.org", "<r>&</r>", " a\n", "@cmd", "1e5", "TRUE"]
    table = pa.table({"=text": texts, "id": [2**60, 7] * 4, "p": [0.25, None] * 4, "b": [True] * 8})
    write_table([table[:3], table[3:]], tmp_path / "out.xlsx")
    text, ids, numbers, booleans = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in text] == [(t, "s") for t in ["=text", *texts]]
    assert [cell.value for cell in (*ids[1:3], *numbers[1:3])] == [str(2**60), 7, 0.25, None]
    assert booleans[1].value is True


def test_what_does_not_fit_in_a_workbook_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Row 3, column 1 .* \.csv"):
        write_table([pa.table({"a": ["x", "x" * 40_000]})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
