"""`lupi evaluate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from lupi.atomic import PAGE
from lupi.cli import console, options
from lupi.cli.compare import Report
from lupi.cli.models import load_table_model, show_result

if TYPE_CHECKING:
    from lupi.cells.options import ReadOptions


@options.reads_tables
def evaluate(
    context: Context,
    model: options.Model,
    data: options.Data,
    reading: "ReadOptions",
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The outcomes. [default: as in training]")
    ] = None,
    group: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Intervals count the rows that agree in these as one."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Also score each site or subgroup of these columns."),
    ] = None,
    cutoff: options.Cutoff = None,
    positive: options.PositiveOfModel = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Measure the coverage of these intervals. [default: 0.9]"),
    ] = None,
    report: Report = None,
    json: options.Json = False,
) -> None:
    """Score a model on new rows whose outcomes are known.

    Each score has a 95% interval. Columns that have drifted from training are listed.

    \b
    Examples:
      lupi evaluate model.lupi later.csv --report scores.html
      lupi evaluate model.lupi later.csv --group patient --by site --cutoff 0.2 --json
    """
    from lupi.workflow.evaluation import evaluate_table

    console.check_output(report, data, model, kind=PAGE)
    loaded = load_table_model(model)
    with console.progress("Scoring"):
        result = evaluate_table(
            loaded, data, target, reading, group, by, cutoff, positive, interval
        )
    show_result(context, result, model, report, json)
