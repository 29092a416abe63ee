"""These rest on Numba's private names, and fail if a release changes them."""

import errno
import pickle
import shutil
import tempfile

import numba
import numpy as np
import pytest
from numba.core import caching

from lupi.solvers.compiling import HOT, njit, prefetch


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_compiled_code_is_cached():
    first, second = njit(cache=True)(double), njit(cache=True)(double)
    assert first(2) == second(2) == 4
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)


def test_it_runs_where_no_folder_is_writable(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(double)
    assert njit(cache=True)(double)(2) == 4


def test_it_runs_when_the_cache_cannot_be_written(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", refuse)
    with pytest.raises(OSError, match="No space"):
        numba.njit(cache=True)(double)(2)
    assert njit(cache=True)(double)(2) == 4


def test_it_runs_when_the_cache_cannot_be_read(folder):
    compiled = njit(cache=True)(double)
    shutil.rmtree(folder)
    folder.touch()
    assert compiled(2) == 4


def test_a_cache_that_names_a_class_now_gone_is_written_anew(folder):
    njit(cache=True)(double)(2)
    (index,) = folder.rglob("*.nbi")
    index.write_bytes(pickle.dumps(numba.__version__) + b"clupi.solvers.compiling\nGone\n.")
    first, second = njit(cache=True)(double), njit(cache=True)(double)
    assert first(2) == second(2) == 4
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)


def test_code_that_another_process_saved_for_other_types_is_not_used(folder):
    compiled = njit(cache=True)(double)
    assert (compiled(2), compiled(0.25)) == (4, 0.5)
    for_integers, for_floats = sorted(folder.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert njit(cache=True)(double)(0.25) == 0.5


def test_prefetching_outside_an_array_does_no_harm():
    @njit()
    def first(values, position):
        prefetch(values, position)
        return values[0]

    assert [first(np.ones(2), position) for position in (1, -(2**40), 2**40)] == [1, 1, 1]


def test_hot_functions_count_no_references():
    """Without counting, Numba cannot allocate either."""
    with pytest.raises(Exception, match="NRT required"):
        njit(**HOT | {"cache": False})(lambda n: np.empty(n))(3)
