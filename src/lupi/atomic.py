"""Writing a file so that a failure or an interruption leaves the earlier one whole."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

MODEL, ONNX, PAGE, TEXT = "a model", "an ONNX model", "a web page", "text or a table"
WORKBOOK, PARQUET, GZIP = "a workbook or archive", "a Parquet table", "a gzip file"
# By the first bytes, since a name may say anything. The first that fits holds.
_KINDS = {
    MODEL: rb"PK\x03\x04.{26}manifest\.json",
    WORKBOOK: rb"PK\x03\x04",
    PARQUET: rb"PAR1\x15",
    GZIP: rb"\x1f\x8b",
    ONNX: rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]",
    PAGE: rb"(?i:\s*<(!doctype )?html)",
    "a picture": rb"\x89PNG",
    TEXT: rb"\xff\xfe|\xfe\xff|(?!%PDF-|.{456,476}SPSSPORT)[^\0]*\Z",
}


def check_writable(path: str | os.PathLike[str], kind: str | None = None) -> None:
    """Raise the `OSError` that `atomic_write` would meet, before long work goes into the output."""
    name = os.fspath(path)
    if _is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if target.is_dir() or name.endswith(("/", os.sep)):
        raise IsADirectoryError(errno.EISDIR, "Cannot write a file where a folder is named", name)
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Cannot write into a folder that is not there", name)
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "Cannot write into a read-only folder", name)
    # Renaming would replace a read-only file without complaint.
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "Cannot replace a read-only file", name)
    if kind and (earlier := _kind(target)) not in (None, kind):
        problem = f"Will not replace {earlier} with {kind}. Choose another name, or delete the file"
        raise FileExistsError(errno.EEXIST, problem, name)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a new file that takes the place of `path` only if the block ends without an exception.

    It never replaces a file of another kind, such as a table with a model. A replaced file keeps
    its permissions, and a symbolic link keeps pointing at it. A pipe or a device cannot be
    replaced, so it is written directly.
    """
    check_writable(path)
    if _is_stream(path):
        with open(path, "wb") as file:
            yield file
        return

    target = Path(os.path.realpath(path))
    # Not tempfile: its files are private to their owner, whatever the umask says.
    draft = target.with_name(f".lupi-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_writable(path, _kind(draft))
        os.replace(draft, target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def _kind(path: Path) -> str | None:
    """None if there is nothing to lose."""
    if not (path.exists() and path.stat().st_size):
        return None
    with path.open("rb") as file:
        start = file.read(512)
    fitting = (kind for kind, pattern in _KINDS.items() if re.match(pattern, start, re.DOTALL))
    return next(fitting, "a file of another kind")


def _is_stream(path: str | os.PathLike[str]) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
