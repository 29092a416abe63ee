"""The values of a column of images: files that have been found, and then their embeddings."""

import hashlib
import os
import re
import unicodedata
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lupi.images.backbone import Backbone
from lupi.images.cache import open_cache
from lupi.images.pixels import Unreadable, read_pixels
from lupi.messages import InputError, quoted
from lupi.progress import progress_bar

_BATCH, _READERS, _DIGEST_BYTES = 16, 4, 32
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|[/\\]{2}", re.I)

Place = str | os.PathLike | None


@dataclass(frozen=True)
class Origin:
    """The table and the column that name some files, and what the user said of their embedding."""

    table: str
    column: str
    backbone: Place = None
    cache: Place = None

    def refusal(self, row: int, cell: str, fault: str) -> str:
        return f"{self.table}, column {quoted(self.column)}, row {row}: {quoted(cell)} {fault}"


@dataclass(frozen=True, repr=False)
class ImageFile:
    """`open` takes it as a path. As text it is nameless, since a name may be a patient's."""

    path: Path
    cell: str = field(compare=False)
    row: int = field(compare=False)
    origin: Origin = field(compare=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return "(image)"

    def refusal(self, fault: str) -> InputError:
        return InputError(self.origin.refusal(self.row, self.cell, f"{fault}."))


@dataclass(frozen=True, repr=False)
class Picture:
    """An embedded file. Two are equal if the backbone is given the same pixels for them."""

    digest: bytes
    embedding: np.ndarray = field(compare=False)
    backbone: Backbone = field(compare=False)
    file: ImageFile = field(compare=False)

    def __fspath__(self) -> str:
        return os.fspath(self.file)

    def __repr__(self) -> str:
        return repr(self.file)


def is_address(cell: str) -> bool:
    return bool(_ADDRESS.match(cell))


def find_file(cell: str, folder: Path) -> Path | None:
    """Tables come from systems that have other slashes, and ignore the case of an ending."""
    if is_address(cell):
        return None
    if os.path.isfile(path := folder / cell):
        return path
    stem, ending = os.path.splitext(cell.replace("\\", "/"))
    stems = (unicodedata.normalize(form, stem) for form in ("NFC", "NFD"))
    spellings = (s + e for s in stems for e in (ending, ending.lower(), ending.upper()))
    return next(filter(os.path.isfile, map(folder.joinpath, dict.fromkeys(spellings))), None)


def embed(files: Sequence[ImageFile], backbone: Backbone) -> list[Picture]:
    """For files of one origin. The pixels of one batch are all that is in memory at a time."""
    origin, fingerprint = files[0].origin, backbone.fingerprint
    keys = {file: _key(file, fingerprint) for file in dict.fromkeys(files)}
    with open_cache(origin.cache) as cache:
        known = cache.get(list(keys.values()))
        new = {key: file for file, key in reversed(keys.items()) if key not in known}
        todo = sorted(new, key=lambda key: new[key].row)
        network = backbone.open(origin.backbone) if todo or origin.backbone else None
        with (
            warnings.catch_warnings(),
            ThreadPoolExecutor(_READERS) as readers,
            progress_bar(len(todo), None, "Embedding images") as advance,
        ):
            warnings.filterwarnings("ignore", module="PIL")  # About metadata, and sizes.
            for start in range(0, len(todo), _BATCH):
                batch = todo[start : start + _BATCH]
                pixels = np.stack([*readers.map(lambda k: _pixels(new[k], backbone.size), batch)])
                assert network is not None
                found = {
                    key: hashlib.sha256(picture).digest() + embedding.astype("<f4").tobytes()
                    for key, picture, embedding in zip(batch, pixels, network(pixels), strict=True)
                }
                cache.put(found)
                known |= found
                advance(len(batch))
    # The last digits depend on the batch, so the copies of a picture all get the first's numbers.
    first: dict[bytes, np.ndarray] = {}
    pictures = []
    for file in files:
        digest = (value := known[keys[file]])[:_DIGEST_BYTES]
        embedding = first.setdefault(digest, np.frombuffer(value, "<f4", offset=_DIGEST_BYTES))
        pictures.append(Picture(digest, embedding, backbone, file))
    return pictures


def _key(file: ImageFile, fingerprint: bytes) -> bytes:
    try:
        with file.path.open("rb") as content:
            return hashlib.file_digest(content, lambda: hashlib.sha256(fingerprint)).digest()
    except OSError as error:
        raise file.refusal(f"cannot be read ({error.strerror})") from None


def _pixels(file: ImageFile, size: int) -> np.ndarray:
    try:
        return read_pixels(file.path, size)
    except Unreadable as fault:
        raise file.refusal(str(fault)) from None
