import errno
import importlib
import sys
import tempfile

import numba
import pytest

SOURCE = """
from typing import NamedTuple
from lupi.solvers.compiling import njit

class {name}(NamedTuple):
    x: int

@njit()
def double(pair):
    return 2 * pair.x

answer = double({name}(2))
"""


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Write the module anew, as an upgrade does, and import it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)

    def imported(name=None):
        if name:
            (tmp_path / "upgraded.py").write_text(SOURCE.format(name=name))
        sys.modules.pop("upgraded", None)
        importlib.invalidate_caches()
        module = importlib.import_module("upgraded")
        assert module.answer == 4
        return module.double

    yield imported
    sys.modules.pop("upgraded", None)


def test_compiled_code_is_cached_and_an_upgrade_may_rename_a_class(release):
    hits = [len(release(name).stats.cache_hits) for name in ("Pair", None, "Renamed", None)]
    assert hits == [0, 1, 0, 1]


def test_it_runs_where_no_folder_is_writable(release, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    function = release("Pair").py_func
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(function, cache=True)
