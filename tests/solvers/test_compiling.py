import errno
import tempfile

import numba
import pytest

from lupi.solvers.compiling import njit


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def _cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))


def test_compiled_code_is_cached():
    first, second = njit()(double), njit()(double)
    assert first(2) == second(2) == 4
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)


def test_it_runs_where_no_folder_is_writable(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(double)
    assert njit()(double)(2) == 4
