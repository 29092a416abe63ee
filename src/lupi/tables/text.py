"""A text file as blocks of whole lines, without going back, so that pipes work as files do."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
from charset_normalizer import from_bytes

from lupi.messages import Option, quoted
from lupi.tables.options import MAX_LINE_CHARACTERS, ReadOptions, TableError, notice

_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_SCORED_BYTES = 2048
_WIDE_CHARACTERS = re.compile(rb"^\xff\xfe|^(\0\0)?\xfe\xff|\0[\w\n]\0")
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
            raise TableError(f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters.")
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
            raise TableError(
                f"{name}, row {line}: the text is not valid {encoding.replace('_', '-')}. "
                "Save the file again as UTF-8 or, if it is all in one other encoding, ",
                *_ASK,
            ) from None
        line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def _sample(block: bytes) -> tuple[bytes, int]:
    """The bytes to show the library, and how many it is to score. The rest need only decode.

    They end with the first line outside ASCII, so that a stray byte further down does not rule out
    UTF-8. That line is not scored, since cells are no prose: emoji look better as Windows-1252.
    """
    if _WIDE_CHARACTERS.search(block, 0, _SCORED_BYTES):
        ends = range(_SCORED_BYTES, len(block), 4)  # No character may be cut.
        end = next((end for end in ends if block[end - 2 : end].isascii()), len(block))
        return block[:end], _SCORED_BYTES
    block = block.replace(b"\0", b"") + b"\n"
    line = None if block.isascii() else re.search(rb"[\x80-\xff][^\r\n]*", block)
    start, end = line.span() if line else (0, min(_SCORED_BYTES, len(block) - 1))
    # Most runs of letters of an even length are also UTF-16.
    return block[: end | 1], min(max(start, 1), _SCORED_BYTES)


def _encoding(block: bytes, name: str, given: str | None) -> str:
    sample, scored = _sample(block)
    match = from_bytes(
        sample, steps=1, chunk_size=scored, threshold=float("inf"), cp_isolation=_ENCODINGS
    ).best()
    if given and not (match and match.bom):
        try:
            b" ".decode(given, "replace")
        except (LookupError, UnicodeError):
            raise TableError(f"Unknown encoding {quoted(given)}: ", *_ASK) from None
        return given
    if match is None:
        raise TableError(
            f"{name} is a binary file, or text that is neither Unicode nor Windows-1252. "
            "If it is text, ",
            *_ASK,
        )
    if match == "cp1252":
        words = [word for word in re.split(r'[\s,;|"\0]', str(match)) if not word.isascii()]
        word = max(words, key=len, default="")
        notice(f"{name} is read as Windows-1252 text. If {quoted(word)} looks wrong, ", *_ASK)
    return match.encoding
