"""A text file as blocks of whole lines, without going back, so that pipes work as files do."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
from charset_normalizer import from_bytes

from lupi.cells.options import MAX_LINE_CHARACTERS, ReadOptions
from lupi.messages import InputError, Option, note, quoted

_GUESSES = {"cp1252": "Windows-1252", "utf_16_le": "UTF-16", "utf_16_be": "UTF-16"}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", *_GUESSES]
_SCORED_BYTES = 2048
_PLAIN_FOUR_BYTES = re.compile(rb"(?s)(C{4}|C\0C\0|\0C\0C)|.{4}".replace(b"C", rb"[a-zA-Z0-9\s,;]"))
_ASK = ("pass ", Option("encoding"), " with its name, such as cp1251, shift_jis or gbk.")


def text_blocks(blocks: Iterator[bytes], name: str, options: ReadOptions) -> Iterator[str]:
    rest = ""
    for text in _decoded(blocks, name, options.encoding):
        # NULs pad fixed-width exports, Ctrl-Z ends DOS files, and joined files keep their marks.
        for mark in filter(text.__contains__, "\0\x1a\ufeff"):
            text = text.replace(mark, "")
        text = rest + text
        end = 1 + max(last := text.rfind("\n"), text.rfind("\r", last + 1, -1))
        if len(rest := text[end:]) > MAX_LINE_CHARACTERS:
            raise InputError(f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters.")
        if end:
            yield text[:end]
    if rest:
        yield rest + "\n"


def _decoded(blocks: Iterator[bytes], name: str, given: str | None) -> Iterator[str]:
    line, encoding, is_open = 1, "", True
    for block in chain(blocks, [b""]):
        if not encoding or (is_open and not block.isascii()):
            if not block.isascii():  # Its first such line may end in the next block.
                block += next(blocks, b"")
            encoding = _encoding(block, name, given)
            # ASCII reads alike in UTF-8 and Windows-1252, so a later block may have to tell.
            is_open = encoding == "utf_8" and block.isascii()
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            yield decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            if not given and encoding in _GUESSES:
                raise _unreadable(name, line) from None
            raise InputError(
                f"{name}, row {line}: the text is not valid {encoding.replace('_', '-')}. "
                "Save the file again as UTF-8 or, if it is all in one other encoding, ",
                *_ASK,
            ) from None
        line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def _unreadable(name: str, line: int | None = None) -> InputError:
    where = f" (see row {line})" if line else ""
    return InputError(
        f"{name} is a binary file, or text that is neither Unicode nor Windows-1252{where}. "
        "If it is text, ",
        *_ASK,
    )


def _start(block: bytes, size: int) -> bytes:
    """At least ``size`` bytes, ending where no encoding can be in the middle of a character."""
    ends = range(size + -size % 4, len(block), 4)
    return block[: next((end for end in ends if block[end - 2 : end].isascii()), len(block))]


def _encoding(block: bytes, name: str, given: str | None) -> str:
    # The sample ends with the first line outside ASCII, lest a later stray byte rule out UTF-8.
    line = None if block.isascii() else re.search(rb"[\x80-\xff][^\r\n]*", block)
    head, sample = _start(block, 1), _start(block, line.end() if line else 1)
    # The library scores prose, and to it emoji look better as Windows-1252. So it scores the
    # table's plain letters and digits, put in after any byte order mark. The rest need only decode.
    plain = b"".join(_PLAIN_FOUR_BYTES.findall(block, 0, _SCORED_BYTES))
    plain *= _SCORED_BYTES // max(len(plain), 1)
    match = from_bytes(
        head + plain + sample[len(head) :],
        steps=1,
        chunk_size=max(len(plain), 1),
        threshold=np.inf,
        language_threshold=np.inf,
        cp_isolation=_ENCODINGS,
    ).best()
    if given and not (match and match.bom):
        try:
            b" ".decode(given, "replace")
        except (LookupError, UnicodeError):
            raise InputError(f"Unknown encoding {quoted(given)}: ", *_ASK) from None
        return given
    if match is None:
        raise _unreadable(name)
    if form := _GUESSES.get(match.encoding):
        words = re.split(r'[\s,;|"\0]', sample.decode(match.encoding, "replace"))
        word = max(words, key=lambda word: (not word.isascii(), len(word)))
        note(f"{name} is read as {form} text. If {quoted(word)} looks wrong, ", *_ASK)
    return match.encoding
