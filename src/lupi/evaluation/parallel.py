"""Running many independent tasks through joblib, with a progress bar, surviving lost workers."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

WORKERS_KEEP_DYING = (
    "Workers keep dying, most likely for lack of memory. Use fewer jobs or fewer rows."
)

_SECONDS_BEFORE_BAR = 2.0
# A task that kills each worker that takes it, by using all the memory, must not go on for ever.
_MOST_LOST_POOLS = 3


def run_tasks(
    tasks: Sequence[Callable[[], T]], n_jobs: int | None, progress: bool | None
) -> list[T]:
    """The result of each task, in order.

    Dask runs a dead worker's tasks again by itself. joblib's own pool gives up, so the tasks that
    it had not finished go to a new one.
    """
    results: dict[int, T] = {}
    with _progress_bar(len(tasks), progress) as advance:
        for attempt in range(1, _MOST_LOST_POOLS + 1):
            # A task's data goes inside its function, not among the arguments. joblib moves large
            # arguments to one Dask worker, and if that worker dies they are gone.
            calls = [
                delayed(partial(_numbered, index, task))()
                for index, task in enumerate(tasks)
                if index not in results
            ]
            try:
                for index, result in Parallel(n_jobs, return_as="generator_unordered")(calls):
                    results[index] = result
                    advance()
                break
            except TerminatedWorkerError as error:
                if attempt == _MOST_LOST_POOLS:
                    raise ChildProcessError(WORKERS_KEEP_DYING) from error
    return [results[index] for index in range(len(tasks))]


def _numbered(index: int, task: Callable[[], Any]) -> tuple[int, Any]:
    return index, task()


@contextmanager
def _progress_bar(total: int, progress: bool | None) -> Iterator[Callable[[], None]]:
    """Yields what to call after each task. Unless forced, the bar shows only on a long run."""
    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    if not (watched if progress is None else progress):
        yield lambda: None
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=watched, redirect_stdout=False)
    task = bar.add_task("Fitting", total=total)
    show_at = time.monotonic() + (0 if progress else _SECONDS_BEFORE_BAR)

    def advance() -> None:
        bar.advance(task)
        if time.monotonic() >= show_at:
            bar.start()

    try:
        if progress:
            bar.start()
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
