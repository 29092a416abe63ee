"""`lupi fit`."""

import ast
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import lupi
from lupi.atomic import MODEL
from lupi.cli import console, options
from lupi.registry import METHODS

_WORDS = {"true": True, "false": False, "none": None}


@options.reads_tables
@options.names_columns
def fit(
    data: options.Data,
    roles: options.Keywords,
    reading: options.Keywords,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    method: Annotated[str, Option(metavar="NAME", help=f"One of: {', '.join(METHODS)}.")] = "auto",
    param: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="Fix a parameter of the method; the rest are tuned. Repeatable.",
        ),
    ] = None,
    labels: options.Labels = "auto",
    scoring: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What to tune for. [default: log_loss; accuracy for a method with only scores; "
            "r2 for numbers]",
        ),
    ] = None,
    positive: options.Positive = None,
    sensitivity: Annotated[
        float | None,
        Option(metavar="SHARE", help="Choose the cutoff that finds this share of the positives."),
    ] = None,
    specificity: Annotated[
        float | None,
        Option(metavar="SHARE", help="Choose the cutoff that clears this share of the others."),
    ] = None,
    cost: Annotated[
        str | None,
        Option(metavar="MISS:FALSE_ALARM", help="Choose the cutoff of least cost, such as 5:1."),
    ] = None,
    cutoff: options.Cutoff = None,
    max_rows: options.MaxRows = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Tune and train a model, and save it.

    \b
    Examples:
      lupi fit students.csv --target G3 --threshold 10 --hidden G1,G2 -o model.lupi
      lupi fit students.csv --target G3 --task regression --hidden G1,G2 -o model.lupi
      lupi fit patients.csv --target relapse --hidden 'lab_*' --sensitivity 0.9 -o model.lupi
      lupi fit scans.csv --target cancer --hidden 'lab_*' --method lir --param loss=hinge -o m.lupi
    """
    console.check_output(output, data, roles["hidden_file"], kind=MODEL)
    settings = list(map(_parameter, param or []))
    params = dict(settings)
    for name, value in settings:
        if value is not params[name] and value != params[name]:
            console.point_out_repeat(f"--param {name}", value, params[name])
    model = lupi.TableModel(
        method,
        params=params,
        labels=labels,
        scoring=scoring,
        positive=positive,
        sensitivity=sensitivity,
        specificity=specificity,
        cost=cost,
        cutoff=cutoff,
        n_jobs=jobs,
        random_state=seed,
    )
    with console.workers(scheduler), console.progress("Fitting"):
        model.fit(data, **roles, **reading, max_rows=max_rows)
    lupi.save(model, output)
    described = lupi.describe(output)
    if json:
        console.show_json(described.to_dict())
    else:
        console.show(described.to_text(in_full=False))


def _parameter(text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise ValueError(f"--param takes NAME=VALUE, such as alpha=10, not {text!r}.")
    name = name.replace("-", "_")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, _WORDS.get(value.lower(), value)
