"""Embeddings that are already known, by a digest of the backbone and of the file's content."""

import os
import sqlite3
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lupi.messages import InputError, Option

FILE_NAME = "embeddings.sqlite"
# A table of any length can be predicted, so a process forgets the oldest beyond these.
_MOST_IN_MEMORY = 100_000
_memory: OrderedDict[bytes, bytes] = OrderedDict()


class EmbeddingCache:
    """Those of this process, and those in a database if the user has named a folder for one."""

    def __init__(self, database: sqlite3.Connection | None = None) -> None:
        self._database = database

    def get(self, keys: list[bytes]) -> dict[bytes, bytes]:
        found = {key: value for key in keys if (value := _memory.get(key))}
        if self._database:
            self._store(found)
            for key in set(keys) - found.keys():
                found.update(self._database.execute("SELECT * FROM known WHERE key = ?", [key]))
        return found

    def put(self, found: dict[bytes, bytes]) -> None:
        _memory.update(found)
        while len(_memory) > _MOST_IN_MEMORY:
            _memory.popitem(last=False)
        self._store(found)

    def _store(self, found: dict[bytes, bytes]) -> None:
        if self._database and found:
            with self._database:  # A run that is stopped keeps what it has done.
                self._database.executemany(
                    "INSERT OR IGNORE INTO known VALUES (?, ?)", found.items()
                )


@contextmanager
def open_cache(folder: str | os.PathLike | None) -> Iterator[EmbeddingCache]:
    if folder is None:
        yield EmbeddingCache()
        return
    path = Path(folder, FILE_NAME).expanduser()

    def refusal(error: Exception) -> InputError:
        return InputError(
            f"The cache {path} cannot be used ({getattr(error, 'strerror', error)}). Delete it, "
            "or name another folder with ",
            *(Option("image_cache"), "."),
        )

    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
    except OSError as error:
        raise refusal(error) from None
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS known (key BLOB PRIMARY KEY, value BLOB)")
            yield EmbeddingCache(database)
    except sqlite3.Error as error:
        raise refusal(error) from None
