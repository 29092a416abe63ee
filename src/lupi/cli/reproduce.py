"""`lupi reproduce`: a published experiment, with our figures beside the paper's."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from lupi.cli import console, options
from lupi.cli.options import takes


class Protocol(StrEnum):
    EXPRESSIONS = "expressions"
    ANIMALS = "animals"
    OBJECTS = "objects"
    ENTITIES = "entities"


class Solver(StrEnum):
    LBFGS = "lbfgs"
    PARALLEL = "parallel"
    SEQUENTIAL = "sequential"


class Share(StrEnum):
    ROWS = "rows"
    COLUMNS = "columns"
    BOTH = "both"
    NONE = "none"


_SHARES_OF = {"rows": ["rows"], "columns": ["columns"], "both": ["rows", "columns"], "none": []}
_ROLES = ["target", "hidden", "threshold", "group", "ignore", "use", "text"]
_TABLE_FLAGS = {"expressions": [*_ROLES, "share"], "animals": [*_ROLES, "test_rows"]}
_CORPUS_FLAGS = {
    "expressions": ["share", "units"],
    "animals": ["scores", "test_rows"],
    "objects": ["classes", "solver", "max_iter"],
    "entities": ["solver", "max_iter"],
}


@options.reads_tables
def reproduce(
    protocol: Annotated[Protocol, typer.Argument(help="The experiment.")],
    path: Annotated[Path, typer.Argument(help="The corpus's folder, a table or a file of bags.")],
    reading: options.Keywords,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A folder for the text, the CSV files and the plots."),
    ] = None,
    repeats: Annotated[
        int | None,
        typer.Option(min=1, help="Random splits: 20 by default, or 5 for objects and entities."),
    ] = None,
    target: Annotated[str | None, takes("COLUMN", "In a table, the column of classes.")] = None,
    hidden: options.Hidden = None,
    threshold: Annotated[float | None, takes("N", "Split a numeric target into two at N.")] = None,
    group: Annotated[
        list[str] | None, takes("COLUMNS", "The subjects, which no split parts.")
    ] = None,
    ignore: Annotated[list[str] | None, takes("COLUMNS", "Leave these out.")] = None,
    use: Annotated[list[str] | None, takes("COLUMNS", "Never take these for identifiers.")] = None,
    text: Annotated[list[str] | None, takes("COLUMNS", "Read these as categories.")] = None,
    share: Annotated[
        Share | None, typer.Option(help="expressions: what hidden share to vary. [default: rows]")
    ] = None,
    units: Annotated[list[str] | None, takes("1,2,...", "CK+: the action units to use.")] = None,
    scores: Annotated[Path | None, takes("FILE", "animals: a matrix of attribute scores.")] = None,
    classes: Annotated[list[str] | None, takes("NAMES", "objects: the classes to use.")] = None,
    test_rows: Annotated[
        int | None,
        typer.Option(
            min=1, help="animals: test rows of each class. 100 is 200 in all. [default: 200]"
        ),
    ] = None,
    solver: Annotated[
        Solver | None,
        typer.Option(help="objects, entities: the last two are the paper's. [default: lbfgs]"),
    ] = None,
    max_iter: Annotated[
        int | None,
        typer.Option(min=1, help="objects, entities: the most steps of a fit. [default: 1000]"),
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Run a published experiment, and print our figures beside the paper's.

    \b
    Examples:
      lupi reproduce expressions CK+/ -o results
      lupi reproduce animals Animals_with_Attributes/ -o results
      lupi reproduce objects caltech-101/ -o results
      lupi reproduce entities conll2003/ -o results
      lupi reproduce expressions faces.csv --target emotion --hidden 'AU*' --group actor
    """
    from lupi.experiments import animals, boosting_reports, expressions, reproduction, study
    from lupi.tables.roles import Roles
    from lupi.tables.training import read_training_table

    lists = {"hidden": hidden, "group": group, "ignore": ignore, "use": use, "text": text}
    roles: dict[str, Any] = {"target": target, "threshold": threshold}
    roles |= {flag: tuple(values) for flag, values in lists.items() if values}
    settings = {"test_rows": test_rows, "solver": solver and solver.value, "max_iter": max_iter}
    given = (
        roles | settings | {"share": share, "units": units, "scores": scores, "classes": classes}
    )
    is_table = _check_flags(protocol, path, [flag for flag in given if given[flag] is not None])
    if output:
        reproduction.check_folder(output, protocol, path)
    table = (
        study.Study.of_table(read_training_table(path, *Roles.among(**roles, **reading)))
        if is_table
        else None
    )
    common: dict[str, Any] = {"seed": seed, "n_jobs": jobs}
    common |= {name: value for name, value in (settings | {"repeats": repeats}).items() if value}
    if not (output or as_json):
        console.tell("Note: add -o FOLDER to keep the CSV files and the plots.")

    with console.workers(scheduler):
        if protocol is Protocol.EXPRESSIONS:
            faces = table or expressions.read_study(path, _action_units(units))
            shares_of = _SHARES_OF[share or Share.ROWS]
            result = expressions.reproduce_expressions(faces, shares_of=shares_of, **common)
        elif protocol is Protocol.ANIMALS:
            with console.progress("Reading the images"):
                images = table or animals.read_study(path, scores)
            result = animals.reproduce_animals(images, **common)
        else:
            with console.progress("Fitting"):
                result = (
                    boosting_reports.reproduce_entities(path, **common)
                    if protocol is Protocol.ENTITIES
                    else boosting_reports.reproduce_objects(
                        path, classes=options.names(classes) or None, **common
                    )
                )

    try:
        if as_json:
            console.show_json(result.to_dict())
        else:
            console.show(str(result))
    finally:  # A closed pipe must not lose a long run's files, nor a full disk its text.
        if output:
            result.write(output)


def _check_flags(protocol: Protocol, path: Path, flags: list[str]) -> bool:
    """Refuse a flag that would have no effect, and tell whether `path` is a table."""
    if not path.exists() and str(path) != "-":
        raise ValueError(f"{path} does not exist.")
    is_table = protocol in _TABLE_FLAGS and not path.is_dir()
    allowed = _TABLE_FLAGS[protocol] if is_table else _CORPUS_FLAGS[protocol]
    if idle := [flag for flag in flags if flag not in allowed]:
        source = "a folder" if path.is_dir() else "a file"
        raise ValueError(f"--{idle[0].replace('_', '-')} does not apply to {protocol} on {source}.")
    if is_table and not {"target", "hidden"} <= set(flags):
        raise ValueError(
            f"{path} is not a folder. Give {protocol} the unpacked corpus, or a table with "
            "--target and --hidden."
        )
    return is_table


def _action_units(units: list[str] | None) -> list[int]:
    names = options.names(units)
    if not all(name.isdecimal() for name in names):
        raise ValueError(
            f"--units takes numbers of action units, as in 1,2,4, not {','.join(names)}."
        )
    return [int(name) for name in names]
