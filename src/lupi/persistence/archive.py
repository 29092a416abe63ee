"""Model files: a ZIP archive of a JSON manifest and plain arrays. Loading one runs no code."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from io import BytesIO
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from lupi.atomic import atomic_write
from lupi.persistence import format2
from lupi.persistence.format1 import estimators as format1
from lupi.persistence.schema import FORMAT_VERSION, FieldError, Records
from lupi.persistence.values import ForeignValue, Packer, UnknownName, Unpacker
from lupi.version import __version__

MAX_UNPACKED_BYTES = 4 * 2**30
# Lower, because parsed JSON takes many times its size in memory.
MAX_MANIFEST_BYTES = 128 * 2**20

_FORMAT = "lupi-model"
_MANIFEST = "manifest.json"
Header = dict[str, Any]
# What the archive, JSON, NumPy and the constructors of single values raise on broken content.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


class ModelFileError(ValueError):
    """A model cannot be saved, or a file is not a model that this release can load."""


def write(model: Any, path: str | os.PathLike[str], records: Records) -> None:
    from sklearn.utils.validation import check_is_fitted

    if not records.is_estimator(model):
        raise _refusal(model, ForeignValue(model))
    check_is_fitted(model)
    packer = Packer(records.describe)
    try:
        tree = packer.pack(model)
    except ForeignValue as error:
        raise _refusal(model, error) from None
    manifest = {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        "lupi_version": __version__,
        "model": tree,
    }
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":")).encode()
    unpacked = len(text) + sum(_npy_bytes(array) for array in packer.arrays)
    _check_size(f"Cannot save this {type(model).__name__}: it", len(text), unpacked)

    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_entry(_MANIFEST), text)
        for number, array in enumerate(packer.arrays):
            with archive.open(_entry(_array_name(number)), "w", force_zip64=True) as member:
                npy.write_array(member, _compact(array), version=(2, 0), allow_pickle=False)


def read(path: str | os.PathLike[str], records: Records, *, for_prediction: bool = False) -> Any:
    with _opened(path) as (archive, header, tree):
        version = header["format_version"]
        record = Unpacker(cache(partial(_read_array, archive))).unpack(tree)
        for upgrade in (format1.upgrade, format2.upgrade)[version - 1 :]:
            record = upgrade(record)
        if for_prediction:
            return records.build_for_prediction(record)
        model = records.build(record, earlier_format=version < FORMAT_VERSION)
        if not records.is_estimator(model):
            raise UnknownName(header["model"])
        if not hasattr(model, "predictor_"):
            raise FieldError("its model is not fitted")
        return model


def read_header(path: str | os.PathLike[str]) -> Header:
    """What a model file says about itself."""
    with _opened(path) as (_, header, _):
        return header


def _refusal(model: Any, error: ForeignValue) -> ModelFileError:
    value = error.value
    named = value if hasattr(value, "__qualname__") else type(value)
    name = f"{getattr(named, '__module__', None) or type(value).__module__}.{named.__qualname__}"
    holder = f"its `{'.'.join(error.attributes)}` holds" if error.attributes else "it is a"
    best = ", or save its `best_estimator_`" if hasattr(value, "best_estimator_") else ""
    return ModelFileError(
        f"Cannot save this {type(model).__name__}: {holder} {name}. A model file takes only lupi's "
        f"own models and parts, so that loading runs no code. Use joblib.dump instead{best}."
    )


def _check_size(subject: str, manifest_bytes: int, unpacked_bytes: int) -> None:
    for part, size, limit in (
        ("unpacks to", unpacked_bytes, MAX_UNPACKED_BYTES),
        ("has a manifest of", manifest_bytes, MAX_MANIFEST_BYTES),
    ):
        if size > limit:
            raise ModelFileError(
                f"{subject} {part} {size:,} bytes, and the limit for a model file is {limit:,}."
            )


def _entry(name: str) -> zipfile.ZipInfo:
    """An entry with a fixed date, so that the same model always gives the same bytes."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = 0o644 << 16
    return entry


def _array_name(number: int) -> str:
    return f"arrays/{number:d}.npy"


def _compact(array: np.ndarray) -> np.ndarray:
    """Keep a view's order in memory: it decides how products are summed, so their last bits."""
    return array if array.flags.forc else array.copy(order="K")


def _npy_bytes(array: np.ndarray) -> int:
    header = BytesIO()
    npy.write_array_header_2_0(header, npy.header_data_from_array_1_0(array))
    return header.tell() + array.nbytes


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[zipfile.ZipFile, Header, Any]]:
    """The checked archive, its header and the model's tree. Faults in the block are explained."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        _check_signature(name, file)
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, *_read_manifest(name, archive)
        except ModelFileError:
            raise
        except UnknownName as error:
            raise ModelFileError(
                f"{name} holds {str(error)[:80]!r}, which lupi {__version__} does not load. "
                "If a later release wrote it, upgrade lupi."
            ) from None
        except _DAMAGE as error:
            cause = f": {error}" if isinstance(error, FieldError) else ""
            raise ModelFileError(
                f"{name} is truncated or damaged{cause}. Copy it again, or save the model again."
            ) from error


def _check_signature(name: str, file: IO[bytes]) -> None:
    start = file.read(4)
    if not start:
        raise ModelFileError(f"{name} is empty, not a lupi model file.")
    if start.startswith(b"\x80"):
        raise ModelFileError(
            f"{name} is not a lupi model file. It looks like a pickle, which can run code: open it "
            "with joblib.load only if you trust its source."
        )
    if not b"PK\x03\x04".startswith(start):
        raise _foreign(name)
    if not file.seekable():
        raise ModelFileError(f"{name} is a pipe. Copy the model to a file first.")


def _foreign(name: str) -> ModelFileError:
    return ModelFileError(f"{name} is not a lupi model file, as `lupi fit` and lupi.save write.")


def _read_manifest(name: str, archive: zipfile.ZipFile) -> tuple[Header, Any]:
    entries = archive.infolist()
    # zipfile stops at an entry's declared size with these two methods, and not with the others.
    bounded = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
    if _MANIFEST not in archive.namelist() or any(e.compress_type not in bounded for e in entries):
        raise _foreign(name)
    manifest_bytes = archive.getinfo(_MANIFEST).file_size
    unpacked = sum(entry.file_size for entry in entries)
    _check_size(name, manifest_bytes, unpacked)
    with archive.open(_MANIFEST) as member:
        manifest = json.loads(member.read(manifest_bytes))
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise _foreign(name)

    version, writer = manifest["format_version"], str(manifest["lupi_version"])
    if type(version) is not int or version < 1:
        raise ValueError(f"format version {version!r}")
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} was written by lupi {writer} in format {version}, and lupi {__version__} "
            f"reads formats up to {FORMAT_VERSION}. Upgrade lupi to load it."
        )
    if unknown := manifest.keys() - {"format", "format_version", "lupi_version", "model"}:
        raise FieldError(f"its manifest has the unknown field {min(unknown)[:80]!r}")
    tree = manifest["model"]
    header = {"file": name, "bytes": os.path.getsize(name), "format_version": version}
    return header | {"lupi_version": writer, "model": str(tree["class"])}, tree


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    entry = archive.getinfo(_array_name(number))
    with archive.open(entry) as member:
        # NumPy allocates what the header asks for, so hold the header to the checked size first.
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_2_0(member)
        if member.tell() + math.prod(shape) * dtype.itemsize != entry.file_size:
            raise ValueError(f"{entry.filename} does not have the size that its header gives")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
