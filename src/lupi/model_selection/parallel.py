"""Running many independent tasks through joblib, with a progress bar, surviving lost workers."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import ThreadpoolController

from lupi.progress import progress_bar

T = TypeVar("T")

WORKERS_KEEP_DYING = (
    "Workers keep dying, most likely for lack of memory. Use fewer jobs or fewer rows."
)

# A task that kills each worker that takes it, by using all the memory, must not go on for ever.
_MOST_LOST_POOLS = 3


def run_tasks(
    tasks: Sequence[Callable[[], T]],
    n_jobs: int | None,
    progress: bool | None,
    *,
    description: str = "Fitting",
) -> list[T]:
    """The result of each task, in order. Each computes on one thread.

    Dask runs a dead worker's tasks again by itself. joblib's own pool gives up, so the tasks that
    it had not finished go to a new one.
    """
    results: dict[int, T] = {}
    # Tasks change warning filters and thread limits, which belong to the process. On joblib's
    # threading back end they overlap, and can put back each other's settings instead of the user's.
    with (
        warnings.catch_warnings(),
        _thread_pools(len(sys.modules)).limit(limits=None),
        progress_bar(len(tasks), progress, description) as advance,
    ):
        for attempt in range(1, _MOST_LOST_POOLS + 1):
            calls = [partial(_run, k, task) for k, task in enumerate(tasks) if k not in results]
            try:
                for index, result in _as_finished(calls, n_jobs):
                    results[index] = result
                    advance(1)
                break
            except TerminatedWorkerError as error:
                if attempt == _MOST_LOST_POOLS:
                    raise ChildProcessError(WORKERS_KEEP_DYING) from error
    return [results[index] for index in range(len(tasks))]


def _as_finished(calls: Sequence[Callable[[], T]], n_jobs: int | None) -> Iterator[T]:
    if n_jobs == 1:  # the Dask back end would ignore it, and send a worker's own folds out again
        return (call() for call in calls)
    # A task's data goes inside its function, not among the arguments. joblib moves large
    # arguments to one Dask worker, and if that worker dies they are gone.
    try:
        parallel = Parallel(n_jobs, return_as="generator_unordered")
    except ValueError:  # The multiprocessing back end gives its results only when it has them all.
        parallel = Parallel(n_jobs)
    return iter(parallel(delayed(call)() for call in calls))


def _run(index: int, task: Callable[[], Any]) -> tuple[int, Any]:
    import lightgbm  # noqa: F401  A limit reaches only the libraries that are loaded.

    # Sums are rounded differently on several threads, and a near tie in tuning could then fall
    # the other way from one n_jobs to the next.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return index, task()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Threads would change the order of sums, and with it the last digits of a model."""
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes as long as a small fit, so it is done again only after an import."""
    return ThreadpoolController()
