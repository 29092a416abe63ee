"""Every way to save a table gives the table, or a message that says what to do."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import sys
import tarfile
import tempfile
import warnings
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lupi.cells.options import ReadOptions
from lupi.messages import InputError
from lupi.tables import delimited, layout, packages, sources, workbooks
from lupi.tables.names import Names
from lupi.tables.writing import write_table
from tests.tables.samples import cells, read_table

ROWS = [
    ["name", "income", "joined", "smoker", "grade"],
    ["Zoë", "1234.5", "2024-01-15", "true", "3"],
    ["Lee, Al", "", "2023-11-02", "false", "-2.75"],
    ["André", "987.25", "2024-03-04", "true", "12"],
]
EXPECTED = {
    "name": ["Zoë", "Lee, Al", "André"],
    "income": [1234.5, None, 987.25],
    "joined": [pd.Timestamp(2024, 1, 15), pd.Timestamp(2023, 11, 2), pd.Timestamp(2024, 3, 4)],
    "smoker": [1.0, 0.0, 1.0],
    "grade": [3, -2.75, 12],
}


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(table):
    pq.write_table(pa.table(table), file := io.BytesIO())
    return file.getvalue()


def zipped(text, *names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, text)
    return file.getvalue()


def package(form, frame, **about):
    with tempfile.TemporaryDirectory() as folder:
        getattr(pyreadstat, f"write_{form}")(frame, f"{folder}/table", **about)
        return Path(folder, "table").read_bytes()


def old_stata(frame):
    frame.to_stata(file := io.BytesIO(), write_index=False, version=114)
    return file.getvalue()


ARFF = """% Made up.
@RELATION people
@attribute 'name' string
@attribute income real
@attribute joined date "yyyy-MM-dd"
@attribute\tsmoker {false, true}
@attribute grade numeric

@data
Zoë, 1234.5, "2024-01-15", true, 3
% A sparse row:
{0 'Lee, Al', 1 ?, 2 2023-11-02, 4 -2.75}
'André',987.25,2024-03-04,true,12 % It's the last.
"""
CLEAN = saved()
HEADER, *BODY = ROWS
TYPED = [HEADER, *zip(*(EXPECTED | {"smoker": [True, False, True]}).values(), strict=True)]
RECORDS = [
    {name: values[row] for name, values in EXPECTED.items() if values[row] is not None}
    | {"joined": BODY[row][2], "smoker": row != 1}
    for row in range(3)
]
FORMS = {
    "clean": CLEAN,
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "decimal commas": saved(delimiter=";").replace(".", ","),
    "quoted decimal commas": saved([[c.replace(".", ",") for c in row] for row in ROWS]),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "spaces between quotes": saved(delimiter=" ", quoting=csv.QUOTE_ALL),
    "spaces round quotes": saved(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "spaces": saved([[f" {cell}\xa0" for cell in row] for row in ROWS]),
    "windows lines": saved(lineterminator="\r\n"),
    "mac lines": saved(lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "dos end": CLEAN + "\x1a",
    "split accents": CLEAN.replace("ë", "e\u0308"),
    "line break in a cell": CLEAN.replace("Lee, Al", "Lee,\r\nAl"),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "title": "Survey, spring 2024\n\n" + CLEAN,
    "padded titles": saved([["Survey", "", "", "", ""], ["By", "Ann", "", "", ""], *ROWS]),
    "export details": saved([["Name:", "Survey"], ["Date:", "2024-01-01"], *ROWS]),
    "many group names": saved([["Who", "Money", "", "Habits", ""], *ROWS]),
    "comments": "# from the registry, v2, all, rows\n" + CLEAN,
    "group names": saved([["Person", "", "", "Habits", ""], *ROWS]),
    "units": saved([HEADER, ["", "EUR", "", "-", "points"], *BODY]),
    "blank rows": "\n" + CLEAN.replace("\nAndr", "\n  \n,,,,\nAndr") + ",,,,\n\n",
    "margins": saved([["", *row, "", ""] for row in ROWS]),
    "separator after the data only": saved([HEADER, *([*row, ""] for row in BODY)]),
    "repeated header": saved([*ROWS[:2], HEADER, *ROWS[2:]]),
    "totals": saved([*ROWS, ["Total", "2221.75", "", "", "12.25"]]),
    "footnote": CLEAN + "\nSource: the registry\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "cp1252"]},
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    **{f"bzip2 {level}": bz2.compress(CLEAN.encode(), level) for level in (1, 6, 9)},
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN, "table.csv", "__MACOSX/._table.csv"),
    "zipped workbook": zipped(workbook(data=TYPED), "table.xlsx"),
    "arff": ARFF,
    "json lines": "\n".join(map(json.dumps, RECORDS)) + "\n\n",
    "pasted json": "```json\r// Made up.\r" + "\r".join(map(json.dumps, RECORDS)) + "\r```",
    "json array": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "column numbers": saved([range(1, 6), *ROWS]),
    "column numbers of pandas": saved([range(5), *ROWS]),
    **{form: package(form, pd.DataFrame(EXPECTED)) for form in ("sav", "dta", "xport")},
    "compressed sav": package("sav", pd.DataFrame(EXPECTED), compress=True),
    "old dta": old_stata(pd.DataFrame(EXPECTED)),
    "a column twice": saved([[*row, row[1]] for row in ROWS]),
    "notes right below": CLEAN + "Compiled by the clinic,,,,\n,see appendix,,,\n",
    "many notes": CLEAN + "---\n" + "Figures are provisional.\n" * 60,
    "notes below a rule": CLEAN + "__________\nFigures are provisional.\n",
    "notes below a double rule": CLEAN + "==========\nFootnotes\n1 - Provisional figures.\n",
    "a source in two cells": CLEAN + "Source:,the registry\n",
    "labels": saved([HEADER, ["Who", "How much?", "When?", "Smokes?", "Mark"], *BODY]),
    "xz": lzma.compress(CLEAN.encode()),
    "parquet": parquet(EXPECTED | {"smoker": [True, False, True]}),
    "parquet of text": parquet(dict(zip(HEADER, zip(*BODY, strict=True), strict=True))),
    "parquet of other types": parquet(
        EXPECTED
        | {
            "name": pa.array(EXPECTED["name"]).dictionary_encode(),
            "income": [Decimal("1234.5"), None, Decimal("987.25")],
            "joined": [moment.date() for moment in EXPECTED["joined"]],
        }
    ),
    "workbook": workbook(data=TYPED, unused=[]),
    "workbook of text": workbook(data=ROWS),
    "workbook with a title and a margin": workbook(
        data=[["Survey"], [], *([None, *r] for r in TYPED)]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(read, form):
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize("form", ["clean", "utf-16", "zip", "zstd", "parquet", "workbook", "sav"])
def test_a_pipe_reads_as_a_file_does(monkeypatch, form):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    content = FORMS[form]
    pipe = Pipe(content.encode() if isinstance(content, str) else content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    assert cells(read_table("-")) == EXPECTED
    with pytest.raises(InputError, match="read only once"):
        read_table("-")


@pytest.mark.parametrize("form", ["windows lines", "line break in a cell", "utf-16", "cp1252"])
@pytest.mark.parametrize("size", range(9, 16))
def test_the_ends_of_blocks_and_batches_change_nothing(read, monkeypatch, form, size):
    monkeypatch.setattr(sources, "_BLOCK_BYTES", size)
    monkeypatch.setattr(sources, "_batch_rows", lambda width: 2)
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ("title", "skipped 1 title row above row 3"),
        ("units", "skipped row 2, which holds units"),
        ("totals", "skipped row 5 ('Total')"),
        ("footnote", "notes below the table, from row 6"),
        ("repeated header", "repeat the header"),
        ("cp1252", "windows-1252 text. If 'Zoë' looks wrong"),
        ("utf-16", "read as utf-16le text"),
        ("column numbers", "skipped 1 title row above row 2"),
        ("a column twice", "one copy of the identical columns named 'income'"),
        ("notes right below", "notes below the table, from row 5"),
    ],
)
def test_what_is_skipped_or_guessed_is_said(read, notices, form, said):
    read(CLEAN)
    assert not notices()
    read(FORMS[form])
    assert said in notices()


@pytest.mark.parametrize(
    ("text", "last_column"),
    [
        ("kind,n\nsmall,1\ntotal,2\nlarge,3\ntotal,4\n", [1, 2, 3, 4]),
        ("rating,a,n\npoor,5,1\ngood,4,2\naverage,3,3\n", [1, 2, 3]),
        ("kind,a,n\nx,NA,NA\ny,1,2\n", [None, 2]),
        ("a,b,n\nNA,NA,NA\n1,1,2\n", [None, 2]),
        ("id,a,n\np1,1,1\n\np2,,\n", [1, None]),
        ("a,,n\n\nx,y,z\nu,v,w\n", ["z", "w"]),
        (",n\n0,5\n1,6\n", [5, 6]),
        ("who,a,n\nAl Lee,1,1\nJo Day,,\n", [1, None]),
        ("id,a,n\np1,none,unknown\np2,1,2\n", [None, 2]),
        ("id,a,n\n" + "p,Response,x\nq,No response,y\nr,Response,x\n", ["x", "y", "x"]),
        ("#,a,n\n1,x,5\n2,y,6\n", [5, 6]),
    ],
)
def test_rows_that_only_resemble_titles_or_totals_stay(read, text, last_column):
    assert read(text)["n"] == last_column


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        (
            "1,2.5\n3,?\n",
            "row 1: this looks like data.*no_header=True",
            {"no_header": True},
            {"1": [1, 3], "2": [2.5, None]},
        ),
        ("2019,2020\n3,4\n", "header_row=1", {"header_row": 1}, {"2019": [3], "2020": [4]}),
        (
            "a,b\n1,2\n3\n5,6\n",
            "row 3: it has 1 cell.*skip_rows=3",
            {"skip_rows": (range(3, 4),)},
            {"a": [1, 5], "b": [2, 6]},
        ),
        (
            workbook(old=[["a"], [1]], new=[["a"], [2]]),
            "'old', 'new'.*sheet=",
            {"sheet": "New"},
            {"a": [2]},
        ),
    ],
    ids=["no header", "years", "short row", "sheets"],
)
def test_the_message_names_the_flag_that_settles_it(read, content, message, options, expected):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **options) == expected


REFUSED = {
    "is empty": b"",
    "is empty.": "\n , \n",
    "a header but no rows": "a,b\n",
    "binary file": bytes(range(256)) * 4,
    "row 3: it has 3 cells, but the header in row 1 has 2": "a,b\n1,2\n3,4,5\n6,7\n",
    "row 2: it has 4 cells": "a,b,c\nr1,1,2,3\nr2,4,5,6\n",
    "row 2: it has 5 cells": "a,b\n1,2,3,4,5\n3,4,5,6,7\n",
    "row 3: it has 3 cells": "a,b,\nx,1,\ny, z,2\n",
    "row 4: it has 1 cell": 'a,b,c\n"x\ny",1,2\n3',
    "row 2: a quotation mark": 'a,b\n"x,1\ny,2\n',
    "row 3: a quotation mark": 'a,b,c\n1,x,2\n3,",4\n5,",6\n',
    "not all utf-8 .near .*rich": ("a,b\n" + "Köln,1\n" * 9000).encode() + b"Z\xfcrich,2\n",
    "cut short": gzip.compress(CLEAN.encode())[:-12],
    "damaged or cut short: Parquet": FORMS["parquet"][:-20],
    "cannot be opened as an Excel workbook": FORMS["workbook"][:-200],
    "archive of 'a.csv', 'b.csv'": zipped(CLEAN, "a.csv", "b.csv"),
    "compressed twice": gzip.compress(gzip.compress(CLEAN.encode(), mtime=0)),
    "cannot be read as a file of SPSS": b"$FL2" + bytes(300),
    "is a tar archive": tarfile.TarInfo("table.csv").tobuf() + CLEAN.encode(),
    "line 3, character 8: not valid JSON": '{"a": 1}\n\n{"a": 2\n',
    "row 1: it is not an object": "[[1, 2], [3, 4]]",
    "csv is empty": "[]",
    "row 3: a quotation mark is": 'a,b\n1,2\n"x,1\ny,2\n"z",3\n4,5\n',
    "is HTML": "<html><table><tr><td>1,2</td></tr></table>",
    "holds list": parquet({"a": [[1], [2]]}),
    "has 100,001 columns": ",".join(["1"] * 100_001),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_no_table_is_refused(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_limits_on_lines_and_workbooks(read, monkeypatch):
    monkeypatch.setattr("lupi.tables.text.MAX_LINE_CHARACTERS", 100)
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 100)
    for content in ("x" * 200, "a\n" + "x" * 120 + "\n1\n"):
        monkeypatch.setattr(sources, "_BLOCK_BYTES", 64)
        with pytest.raises(InputError, match="a line of over 100 characters"):
            read(content)
    assert read(json.dumps([{"a": 1}] * 50)) == {"a": [1] * 50}  # An array is not read by lines.
    with pytest.raises(InputError, match="limit for a workbook"):
        read(FORMS["workbook"])


def test_a_windows_accent_may_come_late(read, monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK_BYTES", 64)
    content = ("a,b\n" + "x,1\n" * 400 + "Köln,2\n").encode("cp1252")
    assert read(content)["a"][-1] == "Köln"


@pytest.mark.parametrize(
    "word", ["😀 ✓ → ≥5", "да", "Þórður", "نعم", "€", "£", "µg", "°C", "m²", "±1", "½", "1\xa0kg"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_lone_word_does_not_mislead_the_choice_of_encoding(read, word, encoding):
    content = f"{word},b\n1,1\n".encode(encoding, "replace")
    assert read(content) == {" ".join(content.decode(encoding)[:-7].split()): [1], "b": [1]}


@pytest.mark.parametrize(
    "words", [["£"], ["µg"], ["5µg", "µl", "µmol/L"], ["µm", "€", "±", "Köln"]]
)
def test_nor_does_a_column_of_such_words(read, words):
    column = [f"{word} x" for word in words] * 2000
    assert read("\n".join(["a", *column]).encode("cp1252")) == {"a": column}


def test_text_that_names_an_encoding_is_only_text(read):
    found = read("town,type\nGraz,text/html; charset=windows-1252\nZürich,text/plain\n")
    assert found["town"] == ["Graz", "Zürich"]


@pytest.mark.parametrize("start", [b"\x89PNG\r\n\x1a\n", b"%PDF-1.4\n%\xac\xdc\n", b"\x93NUMPY\n"])
def test_a_binary_file_that_starts_as_text_is_called_binary(read, notices, start):
    with pytest.raises(InputError, match=r"is a (binary file|PDF)"):
        read(start + bytes(range(256)))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_other_unicode_is_read_when_it_is_named(read, notices, encoding):
    assert read("town,n\r\n東京😀,1\r\n".encode(encoding), encoding=encoding)["town"] == ["東京😀"]
    assert not notices()
    read("town,n\r\nGraz,1\r\n".encode(encoding))
    assert "If it is UTF-16 or UTF-32, pass encoding=" in notices()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("padding", ["\0", "\0\0\0"])
@pytest.mark.parametrize("size", [64, 2**20])
def test_cells_padded_with_nuls_are_not_utf_16(read, monkeypatch, encoding, padding, size):
    monkeypatch.setattr(sources, "_BLOCK_BYTES", size)
    text = ("town_,n_\n" + "Graz_,12_\n" * 20 + "Köln_,34_\n").replace("_", padding)
    assert read(text.encode(encoding))["town"][-2:] == ["Graz", "Köln"]


@pytest.mark.parametrize("form", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_a_named_encoding(read, form):
    assert read(FORMS[form], encoding="cp1251") == EXPECTED


def test_spaces_inside_quotes_stay(read):
    found = read('a,b,c\n"5"" , red" ,"x" , "y\n"" ,z" \n')
    assert found == {"a": ['5" , red'], "b": ["x"], "c": ['y " ,z']}


LINES = ["x,1,a", '"x,y",2,b', '"q""r",3,', "x,4, c", ",,", "", "a,b,c", '"x\ny",5,d', 'x"y,6,e']
LINES += ['"x" ,7,f', "x,8,g,", "x,9", '"x"y,1,h', 'x, "y,z",1', "x,1,i,j", "é,NA,\t"]


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    usual=st.sampled_from(LINES[:3]),
    odd=st.dictionaries(st.integers(15, 79), st.sampled_from(LINES), max_size=3),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    skipped=st.integers(2, 100),
)
def test_arrow_and_the_csv_module_split_alike(tmp_path_factory, usual, odd, end, skipped):
    path = tmp_path_factory.mktemp("split") / "table.csv"
    path.write_bytes(end.join(["a,b,c", *(odd.get(n, usual) for n in range(80)), ""]).encode())

    def outcome(regular_columns):
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            patch.setattr(sources, "_BLOCK_BYTES", 90 if regular_columns else 2**20)
            patch.setattr(layout, "HEAD_ROWS", 5)
            patch.setattr(layout, "_TAIL_ROWS", 5)
            patch.setattr(delimited, "_SAMPLE_LINES", 5)
            if not regular_columns:
                patch.setattr(delimited, "_regular_columns", lambda *_: None)
            try:
                with sources.open_table(path, ReadOptions.of(skip_rows=skipped)) as source:
                    return [row for batch in source.batches for row in batch.cells()]
            except InputError as error:
                return str(error).partition("Correct")[0]

    assert outcome(True) == outcome(False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Id,Cycles?,Car?\n,Response,Response\n7,Yes,No\n8,No,No\n",
            {"Id": [7, 8], "Cycles?": ["Yes", "No"], "Car?": ["No", "No"]},
        ),
        (
            "Id,Owns?,,,Area\n,Bike,Car,Van,Response\n7,Bike,,Van,N\n8,,Car,,S\n",
            {
                "Id": [7, 8],
                "Owns?: Bike": ["Bike", None],
                "Owns?: Car": [None, "Car"],
                "Owns?: Van": ["Van", None],
                "Area": ["N", "S"],
            },
        ),
        (
            'Day,Q1,Q2\nStart,Age?,Back?\n"{""Id"":1}","{""Id"":2}","{""Id"":3}"\n1,65,Yes\n2,46,No\n',
            {"Day": [1, 2], "Q1": [65, 46], "Q2": ["Yes", "No"]},
        ),
        ("w,w,y\nmean,max,\n1,2,a\n", {"w: mean": [1], "w: max": [2], "y": ["a"]}),
        (
            "id,Mark,,y\n,art,law,\n1,2,3,a\n",
            {"id": [1], "Mark: art": [2], "Mark: law": [3], "y": ["a"]},
        ),
        (
            "Source,Made up,\n\nUpdated,2024-01-01,\n\nLand,2018,2019,2020,\nA,1,2,3,\nB,4,5,6,\n",
            {"Land": ["A", "B"], "2018": [1, 4], "2019": [2, 5], "2020": [3, 6]},
        ),
        ("Land,1/22/20,1/23/20\nA,0,2\n", {"Land": ["A"], "1/22/20": [0], "1/23/20": [2]}),
        ("Census\n;2019;2020\nA;0;2\n", {"unnamed_1": ["A"], "2019": [0], "2020": [2]}),
        ("kind,n\nsource,\nx,1\n\nSource: us\n", {"kind": ["source", "x"], "n": [None, 1]}),
        ("a,a_2,a\n1,2,3\n", {"a": [1], "a_2": [2], "a_3": [3]}),
    ],
)
def test_headers_of_surveys_and_statistics(read, text, expected):
    assert read(text) == expected


def test_parquet_values_do_not_depend_on_how_they_are_stored(read):
    frame = pd.DataFrame(
        {"stay": pd.to_timedelta([90, None], "s")}, pd.RangeIndex(5, 9, 2, name="no")
    )
    table = pa.table(frame).append_column("n", pa.array([1.5, 2]).dictionary_encode())
    assert read(parquet(table)) == {"stay": [90, None], "n": [1.5, 2], "no": [5, 7]}


@pytest.mark.parametrize("form", ["sav", "dta"])
def test_value_labels_are_categories_unless_few_values_have_one(read, notices, monkeypatch, form):
    monkeypatch.setattr(packages, "_CHUNK_CELLS", 6)
    frame = pd.DataFrame({"sex": [1, 2, 3, 1], "age": [30, 99, 41, 52]})
    frame["seen"] = [None, None, datetime.date(2024, 1, 2), None]
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    assert read(package(form, frame, variable_value_labels=labels)) == {
        "sex": ["male", "female", "3", "male"],
        "age": [30, 99, 41, 52],
        "seen": [None, None, pd.Timestamp(2024, 1, 2), None],
    }
    assert "99 is 'refused'" in notices()


def test_declared_missing_values_are_missing(read):
    content = package("sav", pd.DataFrame({"age": [30.0, 99]}), missing_ranges={"age": [99]})
    assert read(content) == {"age": [30, None]}


@pytest.mark.parametrize("version", [5, 8])
def test_later_data_sets_of_a_transport_file_do_not_pass_for_rows(read, version):
    content = package("xport", pd.DataFrame({"a": [1.0, 2]}), file_format_version=version)
    assert read(content) == {"a": [1, 2]}
    with pytest.raises(InputError, match="holds 2 data sets"):
        read(content + content[3 * 80 :])  # The library's own header has three records.


@pytest.mark.parametrize(("form", "dates"), [("dta", "%td"), ("sav", "DATE11"), ("xport", "DATE9")])
def test_a_stored_date_beyond_the_calendar_is_refused(read, form, dates):
    content = package(form, pd.DataFrame({"a": [1.0, 1e15]}), variable_format={"a": dates})
    with pytest.raises(InputError, match="column 'a': it holds a date outside the years 1 to 9999"):
        read(content)


def test_nested_objects_give_dotted_names(read):
    lines = ['{"id": 1, "lab": null}', '{"id": 2, "lab": {"a": 1.234, "b": {"c": "x"}}}']
    expected = {"id": [1, 2], "lab.a": [None, 1.234], "lab.b.c": [None, "x"]}
    assert read("\n".join(lines)) == read(f"[{','.join(lines)}]", decimal=",") == expected


@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t.jsonl.gz"])
def test_json_that_lupi_writes_is_read_back(tmp_path, name):
    table = pa.table({"prediction": ["ill", "wöhl"], "p": [0.25, None]})
    write_table([table[:1], table[1:]], tmp_path / name)
    assert cells(read_table(tmp_path / name)) == table.to_pydict()


@pytest.mark.parametrize(
    ("below", "n_rows"),
    [
        (",,\n0,100,\n19,119,\n", 20),
        ("\n190,,\n", 20),
        ("\n9.5,109.5,\n", 20),
        ("\n9.5,109,Mean\n5.9,5.9,SD\n", 20),
        ("\n3,104,\n7,117,\n", 22),
        ("\n0,119,\n", 21),
        ("\n19,119,ill\n", 21),
        ("19,119,\n", 21),
    ],
)
def test_a_summary_below_a_blank_row_is_no_data_but_new_rows_are(read, notices, below, n_rows):
    found = read("a,b,y\n" + "".join(f"{n},{n + 100},ill\n" for n in range(20)) + below)
    assert len(found["a"]) == n_rows
    assert ("summary below the table, from row 23" in notices()) == (n_rows == 20)


def test_short_rows_are_padded_on_request(read):
    text = "a,b,c\n1,2\n3,4\n5,6,7\n8,9\n"
    with pytest.raises(InputError, match=r"row 2.*pad_rows=True"):
        read(text)
    assert read(text, pad_rows=True) == {
        "a": [1, 3, 5, 8],
        "b": [2, 4, 6, 9],
        "c": [None, None, 7, None],
    }


def test_rows_of_several_widths_keep_their_order_across_blocks(read, monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK_BYTES", 700)
    ends = [",1,2", ",1,2,,", ",1", ",1,2"]
    found = read("a,b,c\n" + "".join(f"{n}{ends[n % 4]}\n" for n in range(400)), pad_rows=True)
    assert found == {"a": list(range(400)), "b": [1] * 400, "c": [2, 2, None, 2] * 100}


def test_a_separator_may_be_outside_ascii(read):
    assert read('a§b\n"x§y"§1\nz§2\n', separator="§") == {"a": ["x§y", "z"], "b": [1, 2]}


def test_spaces_separate_on_request(read):
    assert read("a   b\n 1  2.5\n10  3\n", separator="space") == {"a": [1, 10], "b": [2.5, 3]}


def test_a_workbook_has_no_decimal_mark_to_doubt(read):
    rows = [["a", "b", "t"], [1.234, 1.234, datetime.timedelta(minutes=1)], [2.345, "n/a", None]]
    expected = {"a": [1.234, 2.345], "b": [1.234, None], "t": [60, None]}
    assert read(workbook(data=rows)) == expected
    assert read(workbook(data=rows), decimal=",") == expected
    typed_by_hand = [["a", "b"], [1.234, "x"], ["2,5", "y"]]
    assert read(workbook(data=typed_by_hand))["a"] == [1.234, 2.5]
    assert read(workbook(data=typed_by_hand), decimal=",")["a"] == [1.234, 2.5]
    assert read(workbook(data=[["a", "b"], [1.234, "2,5"], ["?", "3,5"]]))["a"] == [1.234, None]


def test_a_pattern_allows_for_other_word_separators_only_if_it_has_to():
    assert list(Names(["Lab A", "label", "Lab.B"], "").many(["lab_*"], "")) == ["Lab A", "Lab.B"]
    assert list(Names(["Lab A", "LAB_B"], "").many(["lab_*"], "")) == ["LAB_B"]


def test_a_misspelt_file_gets_a_suggestion(write):
    with pytest.raises(InputError, match=r"Did you mean .*table\.csv"):
        read_table(write(CLEAN).with_name("tabel.csv"))


@given(
    words=st.lists(st.text('xyé,;"\t|\n ', max_size=6).map("q{}q".format), min_size=1, max_size=6),
    number=st.floats(allow_nan=False, allow_infinity=False),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_cells_survive_saving(tmp_path_factory, words, number, separator, encoding):
    rows = [["word", "number"], *([word, repr(number)] for word in words)]
    path = tmp_path_factory.mktemp("saved") / "table.csv"
    path.write_bytes(saved(rows, delimiter=separator).encode(encoding))
    found = cells(read_table(path, ReadOptions(decimal=".")))
    assert found["number"] == [number] * len(words)
    assert ["".join(word.split()) for word in found["word"]] == ["".join(w.split()) for w in words]


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("student-mat.csv", {}, {"sep": ";"}),
        ("bank-additional.csv", {}, {"sep": ";"}),
        ("processed.cleveland.data", {"no_header": True}, {"header": None, "na_values": "?"}),
    ],
)
def test_published_files_read_as_pandas_does_when_told_how(
    shared_data, notices, name, ours, theirs
):
    path = shared_data / "as_published" / name
    expected = cells(pd.read_csv(path, **theirs))
    assert list(cells(read_table(path, ReadOptions(**ours))).values()) == list(expected.values())
