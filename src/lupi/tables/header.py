"""Find the names of the columns among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from lupi.cells.dates import is_date
from lupi.cells.numbers import is_number
from lupi.cells.options import ReadOptions
from lupi.cells.spelling import MISSING_IN_NUMBERS, MISSING_IN_TEXT, clean, extent, filled
from lupi.messages import InputError, Quote, counted, listed, note, quoted
from lupi.tables.batches import Row

_MOST_FURTHER_ROWS = 3
_UNIT = re.compile(r"-|\[.*\]|\(.*\)")
_SURVEY_MARK = re.compile(r"(Open-Ended )?Response")


def find_header(sample: list[Row], name: str, options: ReadOptions) -> tuple[list[str], Row, int]:
    """The names ("" where there is none), the row that sets the width, and where data may start."""
    start = 0 if options.header_row else _count_titles(sample, options)
    in_two_rows = bool(start) and not options.no_header and _is_upper_half(sample[start - 1 :])
    start -= in_two_rows
    first, *body = sample[start:]
    if start:
        note(
            f"{name}: skipped {counted(start, 'title row')} above row {first[0]}",
            first_cell(sample[0][1]),
            ".",
            *(() if options.no_header else options.advice("If that is wrong", "header_row")),
        )
    if options.no_header:
        width = max(extent(cells) for _, cells in sample[start:] if len(cells) == len(first[1]))
        return [str(position + 1) for position in range(width)], first, first[0]
    names = _texts(first[1])
    further: list[Row] = []
    if not options.header_row:
        if not in_two_rows and _looks_like_data(first[1], body):
            raise InputError(
                f"{name}, row {first[0]}: this looks like data, not column names.",
                *options.advice("To name the columns 1, 2, ...", "no_header", True),
                *options.advice("If these are the names", "header_row", first[0]),
            )
        while body and len(further) < _MOST_FURTHER_ROWS:
            if not ((in_two_rows and not further) or _is_further_header(names, body, options)):
                break
            further.append(body.pop(0))
            names = _combined(names, _texts(further[-1][1]))
        if further:
            _give_notice(further, names != _texts(first[1]), first[0], name, options)
    return names[: extent(names)], first, [first, *further][-1][0] + 1


def first_cell(cells: list[str]) -> Quote:
    """What a note shows of a row that was skipped."""
    return Quote(f" ({quoted(filled(cells)[0])})")


def is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def _give_notice(rows: list[Row], used: bool, first: int, name: str, options: ReadOptions) -> None:
    numbers = f"row{'s' * (len(rows) > 1)} {' and '.join(str(number) for number, _ in rows)}"
    what = f"skipped {numbers}, which hold{'s' * (len(rows) == 1)} units or labels"
    if used:
        what = f"made the column names from row {first} and {numbers}"
    note(
        f"{name}: {what}",
        Quote(f" ({listed(dict.fromkeys(filled(rows[0][1])), 3)})"),
        ".",
        *options.advice(f"If only row {first} is the header", "header_row", first),
    )


def _texts(cells: list[str]) -> list[str]:
    return list(map(clean, cells))


def _columns(cells: list[str], body: list[Row]) -> Iterator[tuple[str, list[str]]]:
    """Each cell of a row, and the cells below it."""
    for position, text in enumerate(_texts(cells)):
        yield text, [row[position] for _, row in body if position < len(row)]


def _count_titles(sample: list[Row], options: ReadOptions) -> int:
    """The rows above the header are much emptier than the table is wide."""
    usual_length = Counter(len(cells) for _, cells in reversed(sample)).most_common(1)[0][0]
    fills = sorted(len(filled(cells)) for _, cells in sample if len(cells) == usual_length)
    width = fills[-2:][0]  # The fullest row may be a ragged one.

    def could_be_names(position: int) -> bool:
        texts = filled(sample[position][1])
        return len(texts) > width / 2 and (
            sum(map(is_value, texts)) <= len(texts) / 2
            or _are_periods(sample[position][1], sample[position + 1 :])
        )

    def is_title(position: int) -> bool:
        cells = sample[position][1]
        texts, end = filled(cells), extent(cells)
        if _are_column_numbers(sample[position:]):
            return True
        under_index = end == width == len(texts) + 1 and not cells[0]
        if (len(cells) == usual_length and len(texts) >= width) or under_index:
            return False
        if options.no_header:  # A first row of data may well be sparse.
            return len(texts) == 1 and not is_value(texts[0]) and width > 2
        if len(texts) == 1 or end <= 2 < width or texts[0].startswith("#"):
            return any(map(could_be_names, range(position + 1, len(sample))))
        # The names of groups of columns stand right above the names of the columns.
        below, body = sample[position + 1][1], sample[position + 2 :]
        return (
            len(texts) < width
            and not any(map(is_value, filled(below)))
            and (len(texts) <= width / 2 or bool(_above_values(below, body)))
        )

    return next((n for n in range(len(sample) - 1) if not is_title(n)), len(sample) - 1)


def _are_column_numbers(rows: list[Row]) -> bool:
    """Whether the first row counts 1, 2, 3 above a row of names."""
    numbers, names = filled(rows[0][1]), rows[1][1]
    first = int(numbers[0] != "0")
    return (
        numbers == [str(first + n) for n in range(max(len(numbers), 2))]
        and len(filled(names)) >= len(numbers)
        and not any(map(is_value, filled(names)))
        and bool(_above_values(names, rows[2:]))
    )


def _above_values(cells: list[str], body: list[Row]) -> list[str]:
    """The filled cells that have numbers or dates below them."""
    return [
        text
        for text, below in _columns(cells, body[:5])
        if text.lower() not in MISSING_IN_NUMBERS and any(map(is_value, below))
    ]


def _looks_like_data(cells: list[str], body: list[Row]) -> bool:
    """Whether numbers stand above numbers, and no word does."""
    above = _above_values(cells, body)
    return bool(above) and all(map(is_value, above)) and not _are_periods(cells, body)


def _are_periods(cells: list[str], body: list[Row]) -> bool:
    """Whether years or dates stand above numbers of another kind, beside a word or a gap."""

    def is_period(text: str) -> bool:
        return bool(re.fullmatch(r"(18|19|20)\d\d", text)) or is_date(text)

    periods = list(filter(is_value, filled(cells)))
    if not (2 <= len(set(periods)) < extent(cells) and all(map(is_period, periods))):
        return False
    below = [
        cell for text, column in _columns(cells, body[:20]) if is_value(text) for cell in column
    ]
    return sum(map(is_period, below)) < sum(map(is_value, below)) / 2


def _shared(upper: list[str], lower: list[str]) -> set[int]:
    """The columns that share a name of the upper row, which only the lower row tells apart."""
    shared: set[int] = set()
    owners: dict[str, int] = {}
    owner = None
    for position, (top, low) in enumerate(zip_longest(upper, lower, fillvalue="")):
        owner = owners.setdefault(top, position) if top else owner
        if low and owner is not None and owner != position:
            shared |= {owner, position}
    return shared


def _combined(upper: list[str], lower: list[str]) -> list[str]:
    shared, names, group = _shared(upper, lower), [], ""
    for position, (top, low) in enumerate(zip_longest(upper, lower, fillvalue="")):
        group = top or group
        names.append(f"{group}: {low}" if position in shared and low else top)
    return names


def _is_upper_half(rows: list[Row]) -> bool:
    """Whether a row that passed for a title supplies what the names below it lack."""
    upper, lower = _texts(rows[0][1]), _texts(rows[1][1])
    names, words = filled(_combined(upper, lower)), filled(lower)
    if _are_column_numbers(rows):
        return False
    if len(filled(upper)) < 2 or rows[1][0] > rows[0][0] + 1 or len(set(names)) < len(names):
        return False
    columns = zip(upper[1:], list(_columns(lower, rows[2:22]))[1:], strict=False)
    return (
        len(set(words)) < len(words)
        or (any(map(_SURVEY_MARK.fullmatch, words)) and bool(upper[0]) and not lower[0])
        or any(top and not low and any(below) for top, (low, below) in columns)
    )


def _is_further_header(names: list[str], rows: list[Row], options: ReadOptions) -> bool:
    """Whether the first row holds units or labels: none of its cells fits its column."""
    cells, body = rows[0][1], rows[1:]
    shared = _shared(names, _texts(cells))
    if not body or any(is_value(t) and n not in shared for n, t in enumerate(_texts(cells))):
        return False
    units, misfits, fitting, other_words = 0, 0, 0, 0
    for position, (text, below) in enumerate(_columns(cells, body)):
        above_values = any(map(is_value, below[:5]))
        if above_values and not is_value(text):
            units += text.lower() not in MISSING_IN_TEXT
        elif text and not _UNIT.fullmatch(text):
            other_words += 1
        if text.lower() in MISSING_IN_NUMBERS or text in options.missing or is_value(text):
            continue
        counts = Counter(filter(None, below))
        if position in shared and set(counts) <= {text}:  # A box of a survey, ticked or not.
            misfits += 1
        elif text in counts:
            fitting += position not in shared
        elif _SURVEY_MARK.fullmatch(text):
            misfits += 2
        else:  # Where few values occur only once, a new one is unlikely.
            n_rare = sum(count == 1 for count in counts.values())
            misfits += above_values or counts.total() >= max(10, 20 * n_rare)
    return len(cells) > 1 and ((units > 0 and not other_words) or (misfits > 1 and not fitting))
