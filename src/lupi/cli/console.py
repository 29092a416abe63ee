"""Results go to standard output. Progress, notices and errors go to standard error."""

import io
import json
import logging
import os
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO

from typer import Context

from lupi.atomic import atomic_write, check_writable
from lupi.cli.flags import worded
from lupi.messages import Note, quoted

BAD_INPUT = 2

notices: list[str] = []
"""The notes of this run."""
page_notices: list[str] = []
"""The same without the cells that they quote."""


_failed_writes: list[OSError] = []
_repeats: list[str] = []  # They wait for the next output, so that a refusal stays one message.


def show(text: str) -> None:
    _print(text, sys.stdout)


def show_json(value: Any) -> None:
    show(json.dumps(value, indent=2, allow_nan=False))


def tell(text: str) -> None:
    _print(text, sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    """A closed pipe or a full disk must not cost a command the files that it has yet to write."""
    _tell_repeats()
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            _failed_writes.append(error)
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def _stopping_as_ctrl_c() -> Iterator[None]:
    """SIGTERM and SIGHUP would end the process at once, and leave its workers and drafts behind."""
    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, SIGHUP is ignored, and must stay so.
    numbers = [n for n in known if is_main and signal.getsignal(n) == signal.SIG_DFL]

    def handle_all(handler: Any) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def stop(*_: Any) -> None:
        handle_all(signal.SIG_IGN)  # A terminal that closes sends two, and would cut the cleaning.
        raise KeyboardInterrupt

    handle_all(stop)
    try:
        yield
    finally:
        handle_all(signal.SIG_DFL)


class _Telling(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell("\n" * bool(notices) + record.getMessage())


def point_out_repeat(flag: str, dropped: object, used: object) -> None:
    _repeats.append(
        f"{flag} takes one value, but is given more than once: {quoted(used)} is used, and "
        f"{quoted(dropped)} is not."
    )


def _tell_repeats() -> None:
    waiting, _repeats[:] = dict.fromkeys(_repeats), []
    for text in waiting:
        tell(f"Warning: {text}")


@contextmanager
def messages() -> Iterator[None]:
    """Print each warning once, and turn what bad input raises into one message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A name that the terminal lacks is no error.
            stream.reconfigure(errors="backslashreplace")
    notices.clear()
    page_notices.clear()
    _failed_writes.clear()
    seen: set[str] = set()

    def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (text := worded(message)) not in seen:
            seen.add(text)
            if is_notice := issubclass(category, Note):
                notices.append(text)
                page_notices.append(worded(message, quotes=False))
            tell(f"{'Note' if is_notice else 'Warning'}: {text}")

    logger = logging.getLogger("lupi")
    logger.handlers = [_Telling()]
    logger.setLevel(logging.INFO)
    with warnings.catch_warnings(), _stopping_as_ctrl_c():
        warnings.simplefilter("always")
        for for_programmers in (
            DeprecationWarning,
            PendingDeprecationWarning,
            FutureWarning,
            ResourceWarning,
            ImportWarning,
        ):
            warnings.simplefilter("ignore", for_programmers)
        warnings.filterwarnings("ignore", ".*tasks which were still being processed")  # On Ctrl-C.
        warnings.showwarning = show_warning
        try:
            try:
                yield
            except SystemExit as exit:
                if _failed_writes and not exit.code:
                    raise _failed_writes[0] from None
                raise
        except (ValueError, OSError, MemoryError) as error:
            if os.environ.get("LUPI_TRACEBACK"):
                raise
            also, _repeats[:] = list(_repeats), []
            tell(" ".join([f"Error: {_explained(error)}", *also]))
            raise SystemExit(BAD_INPUT) from None
        finally:
            _tell_repeats()


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}".strip()
    return worded(error)


def progress(
    description: str, *, counts: bool = False, beside_results: bool = False
) -> AbstractContextManager[Callable[[int], None]]:
    """A bar in a terminal, unless results go there too. Yields what to call after some steps."""
    if not sys.stderr.isatty() or (beside_results and sys.stdout.isatty()):
        return nullcontext(lambda steps: None)
    from lupi.progress import progress_bar

    return progress_bar(None, True, description, counts)


def workers(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    from lupi.model_selection.cluster import on_cluster

    return on_cluster(scheduler)


def show_result(
    context: Context, result: Any, model: Path, report: Path | None, json: bool
) -> None:
    """Print an evaluation or an explanation, and write its report."""
    if json:
        show_json(result.to_dict() | {"model": str(model), "notices": notices})
    else:
        show(result.to_text())
    if report:
        write_report(context, report, result, model=str(model))


def write_report(context: Context, path: Path, result: Any, **about: Any) -> None:
    command = shlex.join(["lupi", *context.obj])
    page = result.to_html(notices=page_notices, command=command, **about)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))  # A file name need not be valid Unicode.
    tell(f"\nWrote the report to {path}.")


def check_output(path: Path | None, *inputs: str | Path | None, kind: str | None = None) -> None:
    """Refuse, before the long work, an output that cannot be written or would lose a file."""
    if path is None:
        return
    if str(path) == "-":
        raise ValueError("This output needs a file name: it cannot go to standard output.")
    if path.is_file() and any(_is_same_file(path, str(other)) for other in inputs if other):
        raise ValueError(
            f"The output {path} is also an input, and would be lost. Choose another name."
        )
    check_writable(path, kind)


def _is_same_file(path: Path, other: str) -> bool:
    try:
        # With `- < data.csv` the input has no name, but it is still that file.
        status = os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)
    except OSError:
        return False
    return os.path.samestat(path.stat(), status)
