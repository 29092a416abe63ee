"""How much more memory this process can use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of Linux's control groups, by the controller that a process's line names: the
# folder, the files of the limit and the usage, and the part of the usage that is only file cache.
_VERSIONS = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


class TooLargeError(MemoryError, ValueError):
    """A fit was refused before it began, because it would not fit in memory."""


def available_memory() -> int:
    """In bytes. Inside a container psutil reports the host's, so its limit counts too."""
    return max(0, min([psutil.virtual_memory().available, *_room_in_control_groups()]))


def _room_in_control_groups() -> Iterator[int]:
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for _, controller, path in (line.split(":", 2) for line in lines):
        if controller not in _VERSIONS:
            continue
        mount, limit, usage, cache = _VERSIONS[controller]
        # Any group above may set the limit, and a container may see its own as the topmost.
        for group in (own := PurePosixPath(path.lstrip("/")), *own.parents):
            folder = _MOUNT / mount / group
            with suppress(OSError, ValueError):  # No such group, or "max".
                room = int((folder / limit).read_text()) - _integer(folder / usage)
                yield room + _statistic(folder / "memory.stat", cache)


def _integer(path: Path) -> int:
    return int(path.read_text()) if path.exists() else 0


def _statistic(path: Path, name: str) -> int:
    lines = path.read_text().splitlines() if path.exists() else []
    return int(dict(line.split() for line in lines).get(name, 0))
