"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Keywords = dict[str, Any]
"""The values of a group of options, under the names of the keywords that they stand for."""


def takes(metavar: str, help: str, **limits: Any) -> Any:
    """An option with a value."""
    return Option(metavar=metavar, help=help, **limits)


def output(help: str) -> Any:
    return Option("--output", "-o", metavar="FILE", help=help)


def _some_jobs(jobs: int) -> int:
    if jobs == 0:
        raise ValueError("--jobs takes a number of cores, or -1 for all of them.")
    return jobs


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A CSV, Excel, Parquet, JSON, SPSS, Stata, SAS or ARFF file; - is standard input.",
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from `lupi fit` or lupi.save.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")
]
Jobs = Annotated[
    int, Option(metavar="N", callback=_some_jobs, help="How many cores to use; -1 is all.")
]
Report = Annotated[Path | None, takes("FILE", "Also write a page of HTML to forward.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Scheduler = Annotated[str | None, takes("ADDRESS", "Run on the Dask cluster at this address.")]
Hidden = Annotated[
    list[str] | None,
    takes("COLUMNS", "The columns that prediction will not have, such as A,B,'lab_*'."),
]
Labels = Annotated[str, takes("random|chosen|late", "Why some rows have no label; auto finds out.")]
Positive = Annotated[
    str | None,
    takes("LABEL", "The class that a cutoff, average_precision, f1 and their kin are about."),
]
PositiveOfModel = Annotated[
    str | None, takes("LABEL", "The positive class. [default: the model's]")
]
Cutoff = Annotated[float | None, takes("P", "Predict the positive class from this probability on.")]
Weight = Annotated[str | None, takes("COLUMN", "The rows' sampling weights.")]
Keep = Annotated[
    list[str] | None, takes("COLUMNS", "Copy these columns to the output; '*' is all.")
]
Excel = Annotated[
    str | None, takes("point|comma", "Write CSV for an Excel with this decimal mark.")
]
MaxRows = Annotated[int | None, takes("N", "Use at most N rows, drawn at random.", min=2)]


def _roles(
    target: Annotated[
        str, takes("COLUMN", "The column to predict. Empty cells are unlabelled rows.")
    ],
    hidden: Hidden = None,
    task: Annotated[
        str | None,
        takes(
            "classification|regression",
            "Predict classes or a number. [default: a number for fractions, or over ten values]",
        ),
    ] = None,
    threshold: Annotated[
        float | None, takes("N", 'Split a numeric target into "at least N" and "below N".')
    ] = None,
    duration: Annotated[
        str | None,
        takes("COLUMN", "The time until an event or the last contact. The target says which."),
    ] = None,
    horizon: Annotated[
        float | None, takes("N", "With --duration: predict the risk of the event by this time.")
    ] = None,
    hidden_file: Annotated[
        str | None, takes("FILE", "A second table with hidden columns for some of the rows.")
    ] = None,
    key: Annotated[
        str | None, takes("COLUMN", "The column that joins DATA to --hidden-file.")
    ] = None,
    hidden_sheet: Annotated[str | None, takes("NAME", "The sheet of --hidden-file.")] = None,
    group: Annotated[
        list[str] | None,
        takes(
            "COLUMNS",
            "Keep rows that agree in these, such as a patient's, together. "
            "[default: look for repeated subjects; none: do not]",
        ),
    ] = None,
    time: Annotated[
        str | None, takes("COLUMN", "Always test on rows that are later by this column.")
    ] = None,
    weight: Weight = None,
    ignore: Annotated[list[str] | None, takes("COLUMNS", "Leave these out.")] = None,
    use: Annotated[
        list[str] | None, takes("COLUMNS", "Keep these, even if they look like row identifiers.")
    ] = None,
    text: Annotated[
        list[str] | None, takes("COLUMNS", "Read these as categories, just as written.")
    ] = None,
    free_text: Annotated[
        list[str] | None, takes("COLUMNS", "Learn from the words in these, such as notes.")
    ] = None,
    image: Annotated[
        list[str] | None, takes("COLUMNS", "These name image files. [default: by their endings]")
    ] = None,
) -> Keywords:
    return locals()


def _reading(
    no_header: Annotated[
        bool, Option("--no-header", help="The file has no names: call its columns 1, 2, ...")
    ] = False,
    header_row: Annotated[int | None, takes("N", "The row that holds the names.", min=1)] = None,
    skip_rows: Annotated[
        list[str] | None, takes("ROWS", "Rows of the file to leave out, such as 2,90-95.")
    ] = None,
    pad_rows: Annotated[
        bool,
        Option("--pad-rows", help="Read the cells that a short row lacks at its end as missing."),
    ] = False,
    missing: Annotated[
        list[str] | None,
        takes("WORD", "One more spelling of a missing value, such as -999. Repeatable."),
    ] = None,
    valid: Annotated[
        list[str] | None,
        takes("NUMBER", "A real value that looks like a code or a wild cell. Repeatable."),
    ] = None,
    separator: Annotated[
        str | None, takes("CHAR", "What separates the cells: a character, tab or space.")
    ] = None,
    decimal: Annotated[str | None, takes(".|,", "The decimal mark.")] = None,
    dates: Annotated[str | None, takes("day-first|month-first", "How to read 01/02/2024.")] = None,
    encoding: Annotated[
        str | None, takes("NAME", "The encoding of the text, such as cp1251.")
    ] = None,
    sheet: Annotated[str | None, takes("NAME", "The sheet of a workbook.")] = None,
    image_root: Annotated[
        str | None, takes("FOLDER", "Where the paths of images start. [default: the table's]")
    ] = None,
    image_cache: Annotated[
        str | None, takes("FOLDER", "Keep the images' embeddings here, for later runs.")
    ] = None,
    backbone: Annotated[
        str | None,
        takes(
            "NAME|FOLDER",
            "The network that embeds images, from the Hugging Face hub or a folder. "
            "[default: DINOv2-small, or the model's own]",
        ),
    ] = None,
) -> Keywords:
    return locals()


def names(lists: list[str] | None) -> tuple[str, ...]:
    """The items of an option that may be repeated and may hold commas."""
    return tuple(item.strip() for text in lists or [] for item in text.split(",") if item.strip())


def _option_group(name: str, build: Callable[..., Any]) -> Callable[[Callable], Callable]:
    """A decorator that shows Typer the parameters of `build` in place of the parameter `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Callable) -> Callable:
        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            built = build(**{key: values.pop(key) for key in shared})
            command(**values, **{name: built})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        # The roles of the columns lead the help, and the flags that few files need end it.
        parameters = [*shared.values(), *own] if name == "roles" else [*own, *shared.values()]
        wrapper.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
        )
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


names_columns = _option_group("roles", _roles)
reads_tables = _option_group("reading", _reading)
