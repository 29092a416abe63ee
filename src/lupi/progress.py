"""Progress bars, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

_SECONDS_BEFORE_BAR = 2.0
_shown: list[Progress] = []


@contextmanager
def _showing(bar: Progress) -> Iterator[None]:
    """Two bars would draw over each other, so one that is already there waits."""
    for outer in _shown[-1:]:
        outer.stop()
    _shown.append(bar)
    try:
        with bar:
            yield
    finally:
        _shown.remove(bar)
        for outer in _shown[-1:]:
            outer.start()


@contextmanager
def progress_bar(
    total: int | None, progress: bool | None, description: str, counts: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yields what to call after some steps. Unless forced, the bar shows only on a long run.

    Without a `total` it shows that work goes on, and if it `counts` also the steps so far.
    """
    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    if not (watched if progress is None else progress):
        yield lambda steps: None
        return
    open_ended = (
        "{task.description}",
        BarColumn(),
        "{task.completed:,}" * counts,
        TimeElapsedColumn(),
    )
    columns = (*Progress.get_default_columns(), MofNCompleteColumn()) if total else open_ended
    bar = Progress(*columns, console=console, transient=watched, redirect_stdout=False)
    task = bar.add_task(description, total=total)
    show_at = time.monotonic() + (0 if progress else _SECONDS_BEFORE_BAR)
    with ExitStack() as stack:

        def advance(steps: int) -> None:
            bar.advance(task, steps)
            if time.monotonic() >= show_at and bar not in _shown:
                stack.enter_context(_showing(bar))

        advance(0)
        yield advance
