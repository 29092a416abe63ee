"""`lupi evaluate`."""

from typing import Annotated

from typer import Context

import lupi
from lupi.atomic import PAGE
from lupi.cli import console, options
from lupi.cli.options import takes


@options.reads_tables
def evaluate(
    context: Context,
    model: options.Model,
    data: options.Data,
    reading: options.Keywords,
    target: Annotated[
        str | None, takes("COLUMN", "The outcomes. [default: as in training]")
    ] = None,
    duration: Annotated[
        str | None, takes("COLUMN", "The times to an event. [default: as in training]")
    ] = None,
    group: Annotated[
        list[str] | None,
        takes("COLUMNS", "Intervals count rows that agree in these as one; or none."),
    ] = None,
    by: Annotated[
        list[str] | None, takes("COLUMNS", "Also score each site or subgroup of these columns.")
    ] = None,
    weight: options.Weight = None,
    cutoff: options.Cutoff = None,
    positive: options.PositiveOfModel = None,
    interval: Annotated[
        float | None, takes("LEVEL", "Measure the coverage of these intervals. [default: 0.9]")
    ] = None,
    hidden_file: Annotated[str | None, takes("FILE", "As in training, to cross-validate.")] = None,
    hidden_sheet: Annotated[str | None, takes("NAME", "The sheet of --hidden-file.")] = None,
    report: options.Report = None,
    json: options.Json = False,
    jobs: options.Jobs = -1,
) -> None:
    """Score a model on new rows whose outcomes are known.

    Each score has a 95% interval. Columns that have drifted from training are listed. On the
    table that the model was trained on, its whole recipe is cross-validated.

    \b
    Examples:
      lupi evaluate model.lupi later.csv --report scores.html
      lupi evaluate model.lupi later.csv --group patient --by site --cutoff 0.2 --json
    """
    console.check_output(report, data, model, hidden_file, kind=PAGE)
    with console.progress("Scoring"):
        result = lupi.evaluate(
            lupi.load(model),
            data,
            target,
            duration=duration,
            groups=group,
            by=by,
            sample_weight=weight,
            cutoff=cutoff,
            positive=positive,
            level=interval,
            hidden_file=hidden_file,
            hidden_sheet=hidden_sheet,
            n_jobs=jobs,
            **reading,
        )
    console.show_result(context, result, model, report, json)
