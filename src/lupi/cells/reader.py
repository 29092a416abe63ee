"""Reading a column's cells as numbers, dates, durations or words, by its table's conventions."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lupi.cells.arrays import distinct, holds_dates, holds_numbers, holds_text
from lupi.cells.conventions import Convention, shown
from lupi.cells.dates import (
    DAY_FIRST,
    LAST_YEAR,
    MONTH_FIRST,
    has_short_year,
    in_century,
    is_date,
    parse_duration,
)
from lupi.cells.numbers import is_number, numbers_among
from lupi.cells.options import MARK_NAMES, MAX_CLASSES, MOST_ADVISED, ReadOptions
from lupi.cells.readings import (
    DATE_TYPE,
    Readings,
    Strays,
    iso_dates,
    plain_numbers,
    written_dates,
    written_numbers,
)
from lupi.cells.spelling import MISSING_IN_NUMBERS, category, cell_text
from lupi.messages import InputError, Part, Quote, counted, listed, note, quoted

Pending = Callable[[], np.ndarray]
"""A column's values, to be asked for once all the columns have had their say on conventions."""

_CELLS_TO_JUDGE_BY = 5000
_TRUTH = pa.array(["false", "true"], pa.large_string())


class CellReader:
    """What the columns of one table share: its conventions, and what there is to say of it.

    `labels` has the columns that the table declares to hold categories, with their codes' labels.
    With `new_rows`, the kinds of the columns are those of training, and no row may be left out.
    """

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        labels: Mapping[str, dict[str, str]] | None = None,
        *,
        decimal_commas: bool = False,
        in_memory: bool = True,
        new_rows: bool = False,
        folder: str = "",
    ) -> None:
        self.name, self.options, self.labels = name, options, dict(labels or {})
        self.in_memory, self.new_rows = in_memory, new_rows
        self.folder = folder  # Where relative paths in the cells start.
        self.target: str | None = None
        self.quantities: set[str] = set()  # They would be of no use as categories.
        self.missing = {tidy(w).lower() for w in options.missing for tidy in (category, str.strip)}
        self.missing_numbers = numbers_among(options.missing)
        self.missing_words: Counter[str] = Counter()
        marks = {mark: f"a decimal {word}" for mark, word in MARK_NAMES.items()}
        usual = None if decimal_commas else "."
        self.decimal = Convention(
            self.name, options, "decimal", "a number", is_number, marks, usual
        )
        orders = {DAY_FIRST: "the day first", MONTH_FIRST: "the month first"}
        self.order = Convention(self.name, options, "dates", "a date", is_date, orders)
        self.units: dict[str, dict[str, str]] = {}
        self.strays: list[Strays] = []
        self._remarks: dict[str, tuple[str, str, str, dict[str, None]]] = {}

    @cached_property
    def missing_in_numbers(self) -> pa.Array:
        return pa.array(MISSING_IN_NUMBERS | self.missing, pa.large_string())

    def remark(
        self, text: str, column: str, example: str, when: str = "", option: str = ""
    ) -> None:
        """For `give_notes`. `text` is said once, with all the `{columns}` that it is true of."""
        self._remarks.setdefault(text, (example, when, option, {}))[3][column] = None

    def give_notes(self) -> None:
        """Say, once for the whole table, what was read in a way that could be wrong."""
        if self.missing_words:
            words = self.missing_words.most_common(8)
            counts = ", ".join(f"{quoted(word)} ({counted(n, 'cell')})" for word, n in words)
            total = counted(self.missing_words.total(), "cell")
            note(f"{self.name}: read as missing: ", Quote(counts, total), ".")
        for text, (example, when, option, columns) in self._remarks.items():
            value = list(columns) if option == "text" else None
            advice = self.options.advice(when, option, value) if option else []
            text = text.format(columns=listed(columns, 4))
            note(f"{self.name}: {text}", Quote(f" ({example})"), ".", *advice)

    def refuse_strays(self, rows: np.ndarray) -> None:
        """One error for all the columns with cells that do not fit, and what would mend them."""
        if not (strays := self.strays):
            return
        lines = [each.described(rows) for each in strays[:MOST_ADVISED]]
        if rest := [each.column for each in strays[MOST_ADVISED:]]:
            lines.append(f"and likewise in {listed(rest, 40)}")
        words = list(dict.fromkeys(cell for each in strays for cell in each.cells))
        numbers = np.unique(np.concatenate([rows[each.positions] for each in strays])).tolist()
        advice: list[Part] = []
        # A cell with a digit in it, such as "<5", is an answer.
        are_words = all(each.are_words for each in strays) and not any(
            map(str.isdigit, "".join(words))
        )
        if are_words and len(words) <= MOST_ADVISED / 2 and max(map(len, words)) <= 60:
            advice += self.options.advice("For a missing value", "missing", words)
        if not self.new_rows:
            if len(numbers) <= min(MOST_ADVISED, len(rows) / 2):
                which = "the row" + "s" * (len(numbers) > 1)
                advice += self.options.advice(f"To leave {which} out", "skip_rows", numbers)
            if as_text := [each.column for each in strays if self._could_be_categories(each)]:
                advice += self.options.advice("For categories or codes", "text", as_text)
        which = "them" if len(numbers) > 1 or len(strays) > 1 else "it"
        raise InputError(f"{self.name}, {'; '.join(lines)}. Correct {which}.", *advice)

    def _could_be_categories(self, strays: Strays) -> bool:
        if strays.column in self.quantities:
            return False
        return strays.column != self.target or len(strays.text.unique()) <= MAX_CLASSES


class Cells:
    """One column of a batch of rows, whose numbers are `rows`."""

    def __init__(self, reader: CellReader, name: str, array: pa.Array, rows: np.ndarray) -> None:
        self.reader, self.name, self.rows = reader, name, rows
        coded = pa.types.is_dictionary(array.type)
        self.is_categorical = coded and name not in reader.quantities
        self.array = array.dictionary_decode() if coded else array
        self.is_text = holds_text(self.array)
        self.labels = None if name in reader.quantities else reader.labels.get(name)

    @cached_property
    def filled(self) -> pa.Array | None:
        """Trimmed text with nulls for all that may mean a missing number. None if it is no text."""
        return self._without_missing[0] if self.is_text else None

    @cached_property
    def sample(self) -> dict[str, int]:
        """Distinct cells of `filled`, with their counts."""
        if self.filled is None:
            return {}
        cells, places = distinct(self.filled)
        step = 1 + len(cells) // _CELLS_TO_JUDGE_BY
        return dict(zip(cells[::step], np.bincount(places)[::step].tolist(), strict=False))

    def mostly(self, test: Callable[[str], bool]) -> bool:
        """By cells, or by distinct values: "not measured" may fill most rows of a column."""
        passed = [count for cell, count in self.sample.items() if test(cell)]
        by_cells = sum(passed) >= sum(self.sample.values()) / 2 > 0
        return by_cells or len(passed) > max(len(self.sample) / 2, 5)

    @property
    def are_true_or_false(self) -> bool:
        words = {cell.lower() for cell in self.sample}
        return pa.types.is_boolean(self.array.type) or set() < words <= {"true", "false"}

    @cached_property
    def codes(self) -> tuple[list[str], np.ndarray]:
        """The distinct cells as text, and each cell's place among them, or after them if empty."""
        array = self.array
        try:
            if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
                array = array.cast(pa.large_string())
            cells, places = distinct(array)
        except pa.ArrowException:
            advice = self.reader.options.advice("To leave it out", "ignore", self.name)
            raise InputError(
                f"{self.reader.name}: column {quoted(self.name)} holds {array.type} values, which "
                "are not numbers, dates or text.",
                *([] if self.reader.new_rows else advice),
            ) from None
        return ["" if cell != cell else cell_text(cell) for cell in cells], places

    @cached_property
    def words(self) -> tuple[list[str], np.ndarray]:
        """As `codes`, with a label in place of each code that has one."""
        texts, places = self.codes
        return [self.labels.get(text, text) for text in texts] if self.labels else texts, places

    def for_output(self) -> pa.Array:
        """Numbers that the file holds as such, or else the text."""
        if pa.types.is_float64(self.array.type) and not self.labels:
            return pc.if_else(pc.is_finite(self.array), self.array, None)
        is_whole = pa.types.is_integer(self.array.type) and not self.labels
        return self.array if is_whole else self.as_written()

    def as_written(self) -> pa.Array:
        """The column as text, with nothing interpreted."""
        if self.is_text and not self.labels:
            return self.array.cast(pa.large_string()).fill_null("")
        cells, places = self.words
        return pa.array([*cells, ""], pa.large_string()).take(places)

    def numbers(self, mark: str | None = None) -> Pending:
        """True is 1, and false is 0. `mark` is the decimal mark that training's cells had."""
        if holds_numbers(self.array):
            numbers = self._typed_numbers()
            return lambda: numbers
        decimal = self.reader.decimal
        found = self._readings(plain_numbers, written_numbers, decimal.possible(self.name))
        if decimal.may_be_mixed(self.name, found):
            found = written_numbers(found.text, list(MARK_NAMES))
        self._report(decimal.learn(self.name, found) or self._other_units(found))

        def values() -> np.ndarray:
            numbers = decimal.choose(self.name, found, self.rows, self.reader.in_memory and mark)
            self._remark_on_numbers(found, numbers)
            return without_codes(numbers, self.reader.missing_numbers)

        return values

    def dates(self, order: str | None = None, last_year: int = LAST_YEAR) -> Pending:
        """`order` is that of day and month in training. No two-digit year is after `last_year`."""
        if holds_dates(self.array):
            return lambda: self.array.to_numpy(zero_copy_only=False).astype(DATE_TYPE)
        reader = self.reader
        found = self._readings(iso_dates, written_dates, reader.order.possible(self.name))
        self._report(reader.order.learn(self.name, found))
        for cell in filter(has_short_year, found.text.drop_null()[:1].to_pylist()):
            text = f"two-digit years in {{columns}} are read as {last_year - 99} to {last_year}"
            reader.remark(text, self.name, quoted(cell))
            cells, places = distinct(found.text)
            short = np.array([*map(has_short_year, cells), False])[places]
            for dates in found.values.values():
                dates[short] = in_century(dates[short], last_year)
        return lambda: reader.order.choose(self.name, found, self.rows, reader.in_memory and order)

    def without_suffix(self, suffix: str) -> "Cells":
        """The column without a unit that ends its cells."""
        if not (suffix and self.is_text):
            return self
        text = pc.replace_substring_regex(self.array, rf"(\d) ?\Q{suffix}\E *$", r"\1")
        return Cells(self.reader, self.name, text, self.rows)

    def seconds(self) -> np.ndarray | None:
        """If the cells are durations or times of day, as such or as text like 1:30:00."""
        if pa.types.is_duration(self.array.type):
            return self.array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        cells = (cell.as_py() or "" for cell in self.array) if self.is_text else ()
        if parse_duration(next((c for c in cells if any(map(str.isdigit, c))), "")) is None:
            return None
        text, words = self._without_missing
        self.reader.missing_words.update(filter(None, words.to_pylist()))
        written, places = distinct(text)
        seconds = np.array([*map(parse_duration, written), None], dtype=float)[places]
        if len(refused := Readings(text, {"": seconds}).refused("")):
            self._report(Strays(self.name, text, refused, "is not a duration", True))
        return seconds

    def _report(self, strays: Strays | None) -> None:
        if strays:
            self.reader.strays.append(strays)

    @cached_property
    def _without_missing(self) -> tuple[pa.Array, pa.Array]:
        """Trimmed text with nulls for the missing cells, and the words that stood for them."""
        array = self.array if self.is_text else self.as_written()
        text = pc.utf8_trim_whitespace(array.cast(pa.large_string()))
        lower = pc.utf8_lower(text) if self.reader.missing else pc.ascii_lower(text)
        missing = pc.is_in(lower, self.reader.missing_in_numbers)
        if not missing.true_count:
            return text, text[:0]
        return pc.if_else(missing, None, text), text.filter(missing)

    def _readings(self, quick: Callable, thorough: Callable, answers: list[str]) -> Readings:
        array = self.array if self.is_text else self.as_written()
        # Most columns need no tidying.
        if not self.reader.missing and (found := quick(_empty_as_null(array), answers)):
            return found
        text, words = self._without_missing
        self.reader.missing_words.update(filter(None, words.to_pylist()))
        if found := quick(text, answers):
            return found
        if quick is plain_numbers:
            truth = pc.index_in(pc.ascii_lower(text), _TRUTH).cast(pa.large_string())
            text = pc.coalesce(truth, text)
        return thorough(text, answers)

    def _typed_numbers(self) -> np.ndarray:
        numbers = self.array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        numbers = without_codes(numbers, self.reader.missing_numbers)
        if self.labels and not self.reader.new_rows:
            for code in filter(self.labels.get, map(cell_text, np.unique(numbers).tolist())):
                self.reader.remark(
                    "read {columns} as numbers, since most values have no label",
                    *(self.name, f"{code} is {quoted(self.labels[code])}"),
                    *("If labelled ones are no answers", "missing"),
                )
        if self.reader.missing & {"inf", "-inf"}:
            return np.where(np.isinf(numbers), np.nan, numbers)
        if len(at := np.flatnonzero(np.isinf(numbers))):
            text = pa.array(numbers).cast(pa.string())
            self._report(Strays(self.name, text, at, "is not a number", True))
        return numbers

    def _other_units(self, readings: Readings) -> Strays | None:
        """Dollars beside euros, or 12% beside 12, are not one scale. Dollars beside no sign are."""
        seen = self.reader.units.setdefault(self.name, {})
        for unit, at in sorted(readings.unit_rows.items(), key=lambda item: -len(item[1])):
            for other, example in seen.items():
                if other != unit and ("%" in (unit, other) or (unit and other)):
                    problem = f"has another unit than {quoted(example)} in the same column"
                    return Strays(self.name, readings.text, at, problem)
            seen.setdefault(unit, readings.text[at[0]].as_py())
        return None

    def _remark_on_numbers(self, readings: Readings, numbers: np.ndarray) -> None:
        reader = self.reader
        for at in readings.in_doubt()[:1]:
            if reader.decimal.settled[self.name] not in (cell := readings.text[at].as_py()):
                example = f"{quoted(cell)} is read as {shown(numbers[at])}"
                text = "numbers in {columns} have thousands separators"
                reader.remark(text, self.name, example, "If not", "decimal")
        if reader.new_rows or not (numbers % 1 == 0).any():
            return
        for cell in readings.text.filter(pc.match_substring_regex(readings.text, r"^0\d\d+$"))[:1]:
            text = "read {columns} as numbers, despite leading zeros"
            reader.remark(text, self.name, quoted(cell.as_py()), "For codes", "text")


def without_codes(numbers: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers


def _empty_as_null(text: pa.Array) -> pa.Array:
    if np.asarray(pc.binary_length(text)).all():
        return text
    # Given a slice, `if_else` of pyarrow 23 makes an array with the wrong offsets.
    return pc.if_else(pc.equal(text, ""), None, pa.concat_arrays([text]))
