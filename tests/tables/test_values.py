"""Cells become the numbers, dates and categories that were meant, or are reported."""

import pandas as pd
import pytest

from lupi.messages import InputError


def column(*cells, separator=";"):
    return f"x{separator}other\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1e3", "+2", "-.5", "7."], [1000, 2, -0.5, 7]),
        (["1,234.5", "12,000", "3"], [1234.5, 12000, 3]),
        (["1.234,5", "12.000", "3"], [1234.5, 12000, 3]),
        (["1\xa0234,5", "12 000"], [1234.5, 12000]),
        (["1'234.5", "1,23,456.5"], [1234.5, 123456.5]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1,5E-3", "2"], [0.0015, 2]),
        (["\u22122.5", "(2.5)", "2.5-", "\uff11\uff12"], [-2.5, -2.5, -2.5, 12]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["1\u200b", "2\u202f000.5"], [1, 2000.5]),
        (["7.1%", "100 %"], [0.071, 1]),
    ],
)
def test_numbers(read, written, meant):
    assert read(column(*written))["x"] == meant


@pytest.mark.parametrize(
    "word", ["", " ", "NA", "n/a", "NaN", "NULL", "None", "?", "-", ".", "#N/A", "#DIV/0!", "\\N"]
)
def test_spellings_of_missing(read, word):
    assert read(column("1.5", word, "2"))["x"] == [1.5, None, 2]
    assert read(column("2024-01-31", word))["x"] == [pd.Timestamp(2024, 1, 31), None]


def test_words_that_may_be_categories_are_missing_only_among_numbers(read, notices):
    found = read(column("none", "mild", "-", "unknown", "NA"))["x"]
    assert found == ["none", "mild", "-", "unknown", None]
    assert "read as missing: 'NA' (1 cell)" in notices()


def test_further_spellings_of_missing(read):
    found = read(column("-999", "-999.0", "REFUSÉ", "4"), missing=("-999", "refusé"))
    assert found["x"] == [None, None, None, 4]


@pytest.mark.parametrize(
    "stray",
    ["abc", "1O", "<5", "inf", "1e999", "1.2.3", "10⁵", "2024-01-01", "1-2", "0x1F", "1_000"],
)
def test_a_stray_cell_among_numbers_is_reported_with_its_row(read, stray):
    with pytest.raises(InputError, match=f"row 4, column 'x': '{stray}' is not a number"):
        read(column("1.5", "2", stray, "4"))


def test_numbers_stay_numbers_when_one_word_fills_most_rows(read):
    with pytest.raises(
        InputError, match=r"row 12.*also rows 13, 14, 15 and 46 more.*missing='not done'"
    ):
        read(column(*range(10), *["not done"] * 50))


def test_a_number_among_words_is_a_category(read):
    assert read(column("a", "b", "c", "3.0", "3"))["x"] == ["a", "b", "c", "3", "3"]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["1.5", "2.500", "3,5"], "row 4.*3,5. is not a number with a decimal point"),
        (["12%", "15%", "12"], "row 4.*'12' has another unit than '12%'"),
        (["$5", "€5"], "row 3.*another unit"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 4.*not a date with the day first"),
        (["2024-01-13", "2024-02-30", "2024-03-01"], "row 3.*'2024-02-30' is not a date"),
    ],
)
def test_a_column_keeps_to_one_convention(read, written, message):
    with pytest.raises(InputError, match=message):
        read(column(*written))


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_three_digits_after_the_mark_are_not_guessed(read, notices, cell, point, comma):
    with pytest.raises(InputError, match=f"row 2, column 'x': '{cell}' could mean.*decimal="):
        read(column(cell, "5"))
    assert read(column(cell), decimal=".")["x"] == [point]
    assert read(column(cell), decimal=",")["x"] == [comma]
    assert read(f"x;y\n{cell};0.5\n")["x"] == [point]
    assert read(f"x;y\n{cell};0,5\n")["x"] == [comma]
    assert f"'{cell}' is read as 1234" in notices()


def test_a_point_in_a_file_of_commas_is_a_decimal_point(read):
    assert read(column("1.234", separator=","))["x"] == [1.234]
    with pytest.raises(InputError, match="decimal="):
        read(column("1,234", separator=","))


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024",
        "31-01-24",
        "31 Jan 2024",
        "31-JAN-24",
        "31JAN2024",
        "Wednesday, January 31st, 2024",
        "2024-01-31T00:00:00",
    ],
)
def test_dates(read, written):
    assert read(column(written))["x"] == [pd.Timestamp(2024, 1, 31)]


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31 14:05",
        "1/31/2024 2:05 PM",
        "31 Jan 2024 14:05 PM",
        "1/31/2024 3:05pm +0100",
        "2024-01-31T14:05:00Z",
        "2024-01-31T10:35:00.000-03:30",
    ],
)
def test_times(read, written):
    assert read(column(written))["x"] == [pd.Timestamp(2024, 1, 31, 14, 5)]


def test_a_month_is_its_first_day(read):
    assert read(column("2024-02"))["x"] == [pd.Timestamp(2024, 2, 1)]


def test_two_digit_years_of_birth_do_not_break_at_1950(read):
    found = read(column(*(f"13/02/{year % 100:02}" for year in range(1928, 2006, 7))))["x"]
    assert [date.year for date in found] == list(range(1928, 2006, 7))


def test_numbers_that_all_have_one_unit_are_numbers(read):
    weights = [f"{60 + n}.5 kg" for n in range(20)]
    assert read(column(*weights, "NA"))["x"] == [60.5 + n for n in range(20)] + [None]
    assert read(column(*weights, "90 lb"))["x"] == [*weights, "90 lb"]


def test_day_and_month_are_not_guessed(read):
    with pytest.raises(InputError, match=r"1 February 2024 or 2 January 2024.*dates="):
        read(column("01/02/2024", "03/03/2024"))
    assert read(column("01/02/2024"), dates="month-first")["x"] == [pd.Timestamp(2024, 1, 2)]
    assert read(column("01/02/2024", "13/02/2024"))["x"][0] == pd.Timestamp(2024, 2, 1)
    assert read("x,y\n01/02/2024,01/13/2024\n")["x"] == [pd.Timestamp(2024, 1, 2)]


def test_spellings_of_a_category_are_merged_with_a_notice(read, notices):
    assert read(column("YES", "yes", "yes", "Yes.", "no"))["x"] == ["yes"] * 4 + ["no"]
    assert "'YES' is read as 'yes'" in notices()


@pytest.mark.parametrize(
    ("cell", "said"), [("00501", "leading zeros"), ("31/01/65", "1950 to 2049")]
)
def test_doubtful_readings_are_said(read, notices, cell, said):
    read(column(cell))
    assert said in notices()
