"""`lupi explain`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Context

import lupi
from lupi.atomic import PAGE
from lupi.cli import console, options
from lupi.cli.options import takes


@options.reads_tables
def explain(
    context: Context,
    model: options.Model,
    data: options.Data,
    reading: options.Keywords,
    background: Annotated[
        str | None, takes("FILE", "Ordinary rows to set each row against. [default: DATA]")
    ] = None,
    positive: options.PositiveOfModel = None,
    output: Annotated[
        Path | None,
        options.output("Write each row's contributions, in any form that predict writes."),
    ] = None,
    keep: options.Keep = None,
    excel: options.Excel = None,
    max_rows: options.MaxRows = None,
    report: options.Report = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
) -> None:
    """Show which columns move a model's predictions, and by how much.

    Each row's contributions are Shapley values: they add up to its prediction less a baseline.

    \b
    Examples:
      lupi explain model.lupi new.csv --report why.html
      lupi explain model.lupi one_patient.csv --background train.csv --keep id -o why.csv
    """
    from lupi.messages import counted
    from lupi.tables.writing import write_table

    console.check_output(output, data, model, background)
    console.check_output(report, data, model, background, kind=PAGE)
    if output and report and os.path.realpath(output) == os.path.realpath(report):
        raise ValueError("--output and --report name one file. Choose another name for one.")
    if (keep or excel) and not output:
        raise ValueError("--keep and --excel are about the rows that --output writes. Pass it too.")
    if data == background == "-":
        raise ValueError("Only one of DATA and --background can be standard input.")
    result = lupi.explain(
        lupi.load(model),
        data,
        background=background,
        positive=positive,
        keep=(keep or ()) if output else None,
        max_rows=max_rows,
        random_state=seed,
        n_jobs=jobs,
        **reading,
    )
    if output:
        write_table([result.to_arrow()], output, excel=excel)
    console.show_result(context, result, model, report, json)
    if output:
        console.tell(
            f"Wrote the contributions in {counted(len(result.values), 'row')} to {output}."
        )
    elif len(result.values) > 1 and not json:
        console.tell("To see why each row got its prediction, pass -o why.csv.")
