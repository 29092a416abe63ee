"""A text file as blocks of characters, without going back, so that pipes work as files do."""

import codecs
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import webencodings

from lupi.cells.options import MAX_LINE_CHARACTERS
from lupi.messages import InputError, Option, Quote, note, quoted

if sys.version_info < (3, 15):
    from chardetng_py import detect

    # With no country, it takes a lone £ for Polish and µg for Chinese.
    _detect = partial(detect, allow_utf8=True, tld=b"uk")
else:  # chardetng-py has no wheels. With more candidates, chardet misreads Windows-1252.
    from chardet import detect

    def _detect(sample: bytes) -> str:
        return detect(sample, include_encodings=["utf-8", "cp1252"])["encoding"] or "utf-8"


_ASK = ("pass ", Option("encoding"), " with its name, such as cp1250, shift_jis or utf-16.")


def decoded(blocks: Iterator[bytes], name: str, given: str | None) -> Iterator[str]:
    """Blocks of bytes as text, in the `given` encoding or else the one that they show."""
    for text in _decoded(blocks, name, given):
        if "\0" in text and not given:
            note(f"{name}: dropped NUL bytes. If it is UTF-16 or UTF-32, ", *_ASK)
        # NULs pad some exports, Ctrl-Z ends DOS files, and joined files keep their marks.
        for mark in filter(text.__contains__, "\0\x1a\ufeff"):
            text = text.replace(mark, "")
        yield text


def _decoded(blocks: Iterator[bytes], name: str, given: str | None) -> Iterator[str]:
    for block in blocks:
        if given or not block.isascii():
            break
        yield block.decode()
    else:
        return
    block += next(blocks, b"")
    label = given or _detect(_words(block))
    encoding = (not given and webencodings.lookup(label)) or _named(label)
    blocks = chain([block], blocks)
    try:
        if encoding.name.startswith("utf-32"):  # Its byte order mark starts as UTF-16's does.
            yield from codecs.iterdecode(blocks, encoding.name)
            return
        guessed = encoding
        texts, encoding = webencodings.iter_decode(blocks, guessed, "strict")
        first = next(texts, "")
        if not given and encoding.name != "utf-8":
            _announce(name, encoding.name, first, is_guess=encoding is guessed)
        yield from chain([first], texts)
    except UnicodeError as error:
        data, at = getattr(error, "object", block), getattr(error, "start", 0)
        near = data[max(at - 20, 0) : at + 10].decode("ascii", "replace")
        raise InputError(
            f"{name} is a binary file, or text that is not all {encoding.name} (near "
            f"{quoted(near)}). Save it as UTF-8 or, if it is all in one other encoding, ",
            *_ASK,
        ) from None


def _announce(name: str, encoding: str, text: str, is_guess: bool) -> None:
    start = found.start() if (found := re.search(r"[^\0-\x7f]", text)) else 0
    words = re.split(r'[\t\r\n ,;|"]', text[max(start - 20, 0) : start + 40])
    word = next((word for word in words if not word.isascii()), "")
    doubt = Quote(f" If {quoted(word)} looks wrong, ", " If its words look wrong, ")
    note(f"{name} is read as {encoding} text.", *((doubt, *_ASK) if is_guess else ()))


def _words(block: bytes) -> bytes:
    """The first words outside ASCII, once each. By repeats, a column of £ passes for Japanese."""
    found = re.search(rb"(?s)[\x80-\xff].{0,50000}[@-\xff]*", block)
    every = re.split(rb"[\0-?]", block[max(found.start() - 20, 0) : found.end()] if found else b"")
    words = [word for word in dict.fromkeys(every) if not word.isascii()]
    # Units such as µg and µl are also common characters of Big5.
    others = [word for word in words if not re.match(rb"\xb5[a-z]", word)]
    return b" ".join(others or words[:1]) + b" "


def _named(name: str) -> webencodings.Encoding:
    try:
        b" ".decode(name, "replace")  # Some codecs, such as base64, are not of text.
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown encoding {quoted(name)}: ", *_ASK) from None
    return webencodings.Encoding((codec := codecs.lookup(name)).name, codec)


def whole_lines(texts: Iterable[str], name: str) -> Iterator[str]:
    """The same text in blocks that end where a line does."""
    rest = ""
    for text in texts:
        text = rest + text
        if len(text) > MAX_LINE_CHARACTERS and not re.search("[\r\n]", text[:MAX_LINE_CHARACTERS]):
            raise InputError(f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters.")
        end = 1 + max(last := text.rfind("\n"), text.rfind("\r", last + 1, -1))
        rest = text[end:]
        if end:
            yield text[:end]
    if rest:
        yield rest + "\n"
