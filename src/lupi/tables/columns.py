"""Decide what each column holds, and read its cells as that."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lupi.cells.conventions import Convention, shown
from lupi.cells.dates import DAY_FIRST, MONTH_FIRST, has_short_year, is_date
from lupi.cells.numbers import is_number, parse_number
from lupi.cells.options import MARK_NAMES, MAX_CLASSES, MOST_ADVISED, ReadOptions
from lupi.cells.readings import (
    DATE_TYPE,
    Readings,
    Strays,
    distinct,
    iso_dates,
    plain_numbers,
    written_dates,
    written_numbers,
)
from lupi.cells.spelling import (
    MISSING_IN_NUMBERS,
    MISSING_IN_TEXT,
    category,
    cell_text,
    clean,
    folded,
)
from lupi.messages import InputError, Option, counted, listed, note, quoted
from lupi.tables.batches import Source

# The kinds of column. Model files store these words. In verbatim text, "NA" is not missing.
NUMBER, DATE, TEXT, VERBATIM = "number", "date", "text", "verbatim"
FREE_TEXT = "free text"

_READERS = {NUMBER: (plain_numbers, written_numbers), DATE: (iso_dates, written_dates)}
_CELLS_TO_JUDGE_BY = 5000


class ColumnReader:
    """Reads the batches of one table, and remembers what earlier ones showed."""

    def __init__(self, source: Source, options: ReadOptions, *, kinds_are_fixed: bool = False):
        self._name, self._options = source.name, options
        self.labels = dict(source.labels)
        self._target: str | None = None
        self._quantities: set[str | None] = set()
        self._kinds_are_fixed = kinds_are_fixed
        self._missing = {
            tidy(word).lower() for word in options.missing for tidy in (category, str.strip)
        }
        numbers = filter(None, map(parse_number, options.missing))
        self._missing_numbers = [next(iter(number.readings.values())) for number in numbers]
        self._missing_in_numbers = pa.array(MISSING_IN_NUMBERS | self._missing, pa.large_string())
        marks = {mark: f"a decimal {word}" for mark, word in MARK_NAMES.items()}
        usual = None if source.may_use_decimal_commas else "."
        self._decimal = Convention(
            source.name, "a number", is_number, "decimal", marks, options.decimal, usual
        )
        orders = {DAY_FIRST: "the day first", MONTH_FIRST: "the month first"}
        self._order = Convention(source.name, "a date", is_date, "dates", orders, options.dates)
        self._units: dict[str, dict[str, str]] = {}
        self._missing_words: Counter[str] = Counter()
        self._remarks: dict[tuple[str, Option | None], tuple[str, dict[str, None]]] = {}

    def expect(self, target: str, quantities: Iterable[str | None]) -> None:
        """Name the target, and the columns that would be of no use as categories."""
        self._target, self._quantities = target, set(quantities)

    def kind_of(self, name: str, array: pa.Array) -> str:
        """The kind that most of a whole column's cells have. Reading then reports the others."""
        if name in self.labels and name not in self._quantities:
            labels, codes = self.labels[name], distinct(array)[0]
            # Labels on a few values only, such as 99 for "refused", leave a quantity a quantity.
            n_labelled = sum(cell_text(code) in labels for code in codes)
            if n_labelled > len(codes) / 2 or not (labels or name == self._target):
                return TEXT
        if _holds_numbers(array.type):
            return NUMBER
        if _holds_dates(array.type):
            return DATE
        if not _holds_text(array.type):
            return TEXT
        text, _ = self._without_missing(array)
        if text.null_count == len(text):
            return TEXT
        if plain_numbers(text, ".") or plain_numbers(text, ","):
            return NUMBER
        cells, places = distinct(text)
        step = 1 + len(cells) // _CELLS_TO_JUDGE_BY
        cells, counts = cells[::step], np.bincount(places)[: len(cells) : step]
        if _mostly(is_number, cells, counts):
            return NUMBER
        return DATE if _mostly(is_date, cells, counts) else TEXT

    def read(
        self, arrays: Mapping[str, pa.Array], kinds: Mapping[str, str], rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The columns named in `kinds`: floats, datetime64, or objects that are str or None."""
        values, numbers, dates, strays = {}, {}, {}, []
        for name, kind in kinds.items():
            array = arrays[name]
            if kind == NUMBER and _holds_numbers(array.type):
                values[name] = self._typed_numbers(name, array)
                strays.append(_infinities(name, values[name]))
            elif kind == NUMBER:
                numbers[name] = found = self._readings(name, array, kind)
                strays.append(self._decimal.learn(name, found) or self._other_units(name, found))
            elif kind == DATE and _holds_dates(array.type):
                values[name] = array.to_numpy(zero_copy_only=False).astype(DATE_TYPE)
            elif kind == DATE:
                dates[name] = found = self._readings(name, array, kind)
                strays.append(self._order.learn(name, found))
                self._remark_on_dates(name, found)
            elif kind == FREE_TEXT:
                values[name] = self.free_text(name, array)
            else:
                values[name] = self.categories(name, array, kind)
        if any(strays):
            raise self._refusal(list(filter(None, strays)), rows)
        values |= self._decimal.choose(numbers, rows) | self._order.choose(dates, rows)
        for name, found in numbers.items():
            self._remark_on_numbers(name, found, values[name])
            values[name] = self.without_missing_numbers(values[name])
        return {name: values[name] for name in kinds}

    def is_missing(self, cell: str) -> bool:
        return (word := cell.lower()) in MISSING_IN_TEXT or word in self._missing

    def without_missing_numbers(self, numbers: np.ndarray) -> np.ndarray:
        if not self._missing_numbers:
            return numbers
        return np.where(np.isin(numbers, self._missing_numbers), np.nan, numbers)

    def free_text(self, name: str, array: pa.Array) -> np.ndarray:
        cells, places = self._distinct_text(name, array)
        texts = [None if self.is_missing(cell) else cell for cell in map(clean, cells)]
        return np.array([*texts, None], dtype=object)[places]

    def categories(self, name: str, array: pa.Array, kind: str) -> np.ndarray:
        levels, places = self.levels(name, array, kind)
        return levels[places]

    def levels(self, name: str, array: pa.Array, kind: str) -> tuple[np.ndarray, np.ndarray]:
        """The category, or None, for each distinct cell, and each cell's place among them."""
        cells, places = self._distinct_text(name, array)
        cells = [category(cell) for cell in cells]
        missing = self._missing | (MISSING_IN_TEXT if kind == TEXT else {""})
        counts: Counter[str] = Counter()
        for cell, count in zip(cells, np.bincount(places).tolist(), strict=False):
            if cell:
                (self._missing_words if cell.lower() in missing else counts)[cell] += count
        merge = kind == TEXT and not self._kinds_are_fixed
        spellings = self._usual_spellings(name, counts) if merge else {c: c for c in counts}
        return np.array([*map(spellings.get, cells), None], dtype=object), places

    def _usual_spellings(self, name: str, counts: Counter[str]) -> dict[str, str]:
        usual: dict[str, str] = {}
        spellings = {cell: usual.setdefault(folded(cell), cell) for cell, _ in counts.most_common()}
        for cell in [cell for cell in spellings if spellings[cell] != cell][:1]:
            message = "merged spellings in {columns}: {example}. To keep them apart, pass "
            example = f"{quoted(cell)} is read as {quoted(spellings[cell])}"
            self._remark(message, name, example, "text")
        return spellings

    def as_written(self, name: str, array: pa.Array) -> pa.Array:
        """A column as text, with nothing interpreted."""
        if _holds_text(array.type) and not self.labels.get(name):
            return array.cast(pa.large_string()).fill_null("")
        cells, places = self._distinct_text(name, array)
        return pa.array([*cells, ""], pa.large_string()).take(places)

    def give_notices(self) -> None:
        """Say, once for the whole table, what was read in a way that could be wrong."""
        if self._missing_words:
            words = self._missing_words.most_common(8)
            counts = ", ".join(f"{quoted(word)} ({counted(n, 'cell')})" for word, n in words)
            note(f"{self._name}: read as missing: {counts}.")
        for (message, option), (example, columns) in self._remarks.items():
            text = message.format(example=example, columns=listed(columns, 4))
            note(f"{self._name}: {text}", *((option, ".") if option else ()))

    def _remark(self, message: str, column: str, example: str, option: str = "") -> None:
        key = message, Option(option) if option else None
        self._remarks.setdefault(key, (example, {}))[1][column] = None

    def _refusal(self, strays: list[Strays], rows: np.ndarray) -> InputError:
        """One message for all the columns, with the remedies that would work."""
        lines = [each.described(rows) for each in strays[:MOST_ADVISED]]
        if rest := [each.column for each in strays[MOST_ADVISED:]]:
            lines.append(f"and likewise in {listed(rest, 40)}")
        words = list(dict.fromkeys(cell for each in strays for cell in each.cells))
        numbers = np.unique(np.concatenate([rows[each.positions] for each in strays])).tolist()
        advice: list[str | Option] = []
        if len(words) <= MOST_ADVISED / 2 and all(each.are_words for each in strays):
            advice += self._options.advice("For a missing value", "missing", words)
        if not self._kinds_are_fixed:  # Otherwise a skipped row would lose its prediction.
            if len(numbers) <= min(MOST_ADVISED, len(rows) / 2):
                which = "the row" + "s" * (len(numbers) > 1)
                advice += self._options.advice(f"To leave {which} out", "skip_rows", numbers)
            if as_text := [each.column for each in strays if self._could_be_categories(each)]:
                advice += self._options.advice("For categories or codes", "text", as_text)
        which = "them" if len(numbers) > 1 or len(strays) > 1 else "it"
        return InputError(f"{self._name}, {'; '.join(lines)}. Correct {which}.", *advice)

    def _could_be_categories(self, strays: Strays) -> bool:
        if strays.column in self._quantities:
            return False
        return strays.column != self._target or len(strays.text.unique()) <= MAX_CLASSES

    def _distinct_text(self, name: str, array: pa.Array) -> tuple[list[str], np.ndarray]:
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        try:
            if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
                array = array.cast(pa.large_string())
            cells, places = distinct(array)
        except pa.ArrowException:
            advice = self._options.advice("To leave it out", "ignore", name)
            raise InputError(
                f"{self._name}: column {quoted(name)} holds {array.type} values, which are not "
                "numbers, dates or text.",
                *([] if self._kinds_are_fixed else advice),
            ) from None
        texts = ["" if cell != cell else cell_text(cell) for cell in cells]
        labels = self.labels.get(name)
        return [labels.get(text, text) for text in texts] if labels else texts, places

    def _without_missing(self, array: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Trimmed text with nulls for the missing cells, and the words that stood for them."""
        text = pc.utf8_trim_whitespace(array.cast(pa.large_string()))
        lower = pc.utf8_lower(text) if self._missing else pc.ascii_lower(text)
        missing = pc.is_in(lower, self._missing_in_numbers)
        if not missing.true_count:
            return text, text[:0]
        return pc.if_else(missing, None, text), text.filter(missing)

    def _readings(self, name: str, array: pa.Array, kind: str) -> Readings:
        answers = (self._decimal if kind == NUMBER else self._order).possible(name)
        quick, thorough = _READERS[kind]
        if not _holds_text(array.type):
            array = self.as_written(name, array)
        # Most columns need no tidying.
        if not self._missing and (found := quick(_empty_as_null(array), answers)):
            return found
        text, words = self._without_missing(array)
        self._missing_words.update(filter(None, words.to_pylist()))
        return quick(text, answers) or thorough(text, answers)

    def _typed_numbers(self, name: str, array: pa.Array) -> np.ndarray:
        numbers = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        numbers = self.without_missing_numbers(numbers)
        if self.labels.get(name) and not self._kinds_are_fixed and name not in self._quantities:
            for code in map(cell_text, np.unique(numbers).tolist()):
                if label := self.labels[name].get(code):
                    message = (
                        "read {columns} as numbers, since most values have no label. If labelled "
                        "ones ({example}) are no answers, pass "
                    )
                    self._remark(message, name, f"{code} is {quoted(label)}", "missing")
        if self._missing & {"inf", "-inf"}:
            return np.where(np.isinf(numbers), np.nan, numbers)
        return numbers

    def _other_units(self, name: str, readings: Readings) -> Strays | None:
        """Dollars beside euros, or 12% beside 12, are not one scale. Dollars beside no sign are."""
        seen = self._units.setdefault(name, {})
        for unit, at in sorted(readings.unit_rows.items(), key=lambda item: -len(item[1])):
            for other, example in seen.items():
                if other != unit and ("%" in (unit, other) or (unit and other)):
                    problem = f"has another unit than {quoted(example)} in the same column"
                    return Strays(name, readings.text, at, problem)
            seen.setdefault(unit, readings.text[at[0]].as_py())
        return None

    def _remark_on_numbers(self, name: str, readings: Readings, numbers: np.ndarray) -> None:
        for at in readings.in_doubt()[:1]:
            if self._decimal.settled[name] not in (cell := readings.text[at].as_py()):
                message = "numbers in {columns} have thousands separators: {example}. If not, pass "
                example = f"{quoted(cell)} is read as {shown(numbers[at])}"
                self._remark(message, name, example, "decimal")
        if self._kinds_are_fixed or not (numbers % 1 == 0).any():
            return
        for cell in readings.text.filter(pc.match_substring_regex(readings.text, r"^0\d\d+$"))[:1]:
            message = (
                "read {columns} as numbers, despite leading zeros ({example}). For codes, pass "
            )
            self._remark(message, name, quoted(cell.as_py()), "text")

    def _remark_on_dates(self, name: str, readings: Readings) -> None:
        for cell in filter(has_short_year, readings.text.drop_null()[:1].to_pylist()):
            message = "two-digit years in {columns} ({example}) are read as 1950 to 2049."
            self._remark(message, name, quoted(cell))


def _empty_as_null(text: pa.Array) -> pa.Array:
    if np.asarray(pc.binary_length(text)).all():
        return text
    return pc.if_else(pc.equal(text, ""), None, text)


def _infinities(name: str, numbers: np.ndarray) -> Strays | None:
    if not len(at := np.flatnonzero(np.isinf(numbers))):
        return None
    return Strays(name, pa.array(numbers).cast(pa.string()), at, "is not a number", True)


def _mostly(test: Callable[[str], bool], cells: Iterable[str], counts: np.ndarray) -> bool:
    """By cells, or by distinct values: "not measured" may fill most rows of a numeric column."""
    passed = np.array([test(cell) for cell in cells])
    return counts[passed].sum() >= counts.sum() / 2 or passed.sum() > max(len(passed) / 2, 5)


def _holds_numbers(type: pa.DataType) -> bool:
    return pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)


def _holds_dates(type: pa.DataType) -> bool:
    return pa.types.is_timestamp(type) or pa.types.is_date(type)


def _holds_text(type: pa.DataType) -> bool:
    return str(type) in ("string", "large_string")
