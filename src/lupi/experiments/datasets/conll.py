"""Corpora in the layout of CoNLL-2003."""

import re
from pathlib import Path
from typing import NamedTuple

from lupi.boosting.spans import to_iob2
from lupi.messages import quoted

_NAMES = {
    "train": ("train",),
    "dev": ("testa", "valid", "validation", "dev"),
    "test": ("testb", "test"),
}
_EXPECTED = (
    "A CoNLL-2003 folder holds eng.train, eng.testa and eng.testb, or files named train, "
    "valid (or dev) and test with any extension."
)


class Sentence(NamedTuple):
    """Words, their parts of speech, and their entity labels in IOB2."""

    tokens: list[str]
    tags: list[str]
    labels: list[str]


Document = list[Sentence]


class Corpus(NamedTuple):
    """The documents of each file. `dev` is empty if there is no such file."""

    train: list[Document]
    dev: list[Document]
    test: list[Document]


def read_conll(folder: str | Path) -> Corpus:
    """Read the training, development and test files of a folder. Labels may be IOB1 or IOB2."""
    folder = Path(folder)
    if not folder.is_dir():
        problem = "is a file, not a folder" if folder.exists() else "does not exist"
        raise ValueError(f"{folder} {problem}. {_EXPECTED}")
    paths = {part: _find(folder, names) for part, names in _NAMES.items()}
    if missing := [part for part in ("train", "test") if paths[part] is None]:
        held = sorted(path.name for path in folder.iterdir())
        listing = ", ".join(held[:8]) + (", ..." if len(held) > 8 else "") or "nothing"
        raise ValueError(
            f"{folder} has no {' and no '.join(missing)} file; it holds {listing}. {_EXPECTED}"
        )
    return Corpus(*(_read_file(path) if path else [] for path in paths.values()))


def _find(folder: Path, names: tuple[str, ...]) -> Path | None:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    for name in names:
        # The original names come first, so that eng.train.openNLP beside them is no rival.
        for pattern in (rf"eng\.{name}", rf"(eng\.)?{name}(\.\w+)?"):
            found = [path for path in files if re.fullmatch(pattern, path.name.lower())]
            if len(found) > 1:
                listing = " and ".join(path.name for path in found)
                raise ValueError(f"{folder} holds {listing}: keep only the one to be read.")
            if found:
                return found[0]
    return None


def _read_file(path: Path) -> list[Document]:
    content = path.read_bytes()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")  # the encoding of the original release
    documents: list[Document] = [[]]
    rows: list[tuple[str, str, str]] = []
    # Not splitlines() or split(): a token may hold a character that they take for a separator.
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], start=1):
        fields = re.findall(r"[^ \t]+", line)
        if fields and fields[0] != "-DOCSTART-":
            rows.append(_parse(fields, f"{path}, line {number}"))
            continue
        if rows:
            tokens, tags, labels = zip(*rows, strict=True)
            documents[-1].append(Sentence(list(tokens), list(tags), to_iob2(labels)))
            rows = []
        if fields:
            documents.append([])
    if not any(documents):
        raise ValueError(f"{path} holds no sentence.")
    return [document for document in documents if document]


def _parse(fields: list[str], place: str) -> tuple[str, str, str]:
    if len(fields) < 3:
        raise ValueError(
            f"{place}: expected a word, its part of speech, its chunk and its entity label, "
            f"but found {quoted(' '.join(fields))}."
        )
    try:
        to_iob2(fields[-1:])
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return fields[0], fields[1], fields[-1]
