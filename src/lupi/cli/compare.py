"""`lupi compare`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from lupi.atomic import PAGE
from lupi.cli import console, options
from lupi.cli.flags import flag

if TYPE_CHECKING:
    from lupi.cells.options import ReadOptions
    from lupi.tables.roles import Roles
    from lupi.tables.training import TrainingTable

Report = Annotated[
    Path | None, Option(metavar="FILE", help="Also write a page of HTML to forward.")
]


@options.reads_tables
@options.names_columns
def compare(
    context: Context,
    data: options.Data,
    roles: "Roles",
    reading: "ReadOptions",
    methods: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="The methods to try. The verdict is about the first. [default: auto,lir,rpr]",
        ),
    ] = None,
    scoring: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Such as accuracy, balanced_accuracy, f1 or log_loss; for a number, rmse or mae. "
            "[default: auc, or r2]",
        ),
    ] = None,
    positive: options.Positive = None,
    folds: Annotated[
        int | None,
        Option(
            min=2,
            metavar="N",
            help="One round of N folds: quicker than 4 rounds of 5, and less sure.",
        ),
    ] = None,
    test: Annotated[
        str,
        Option(
            metavar="NAME",
            help="prediction-powered, row-wise or corrected-t; auto is the first that is valid.",
        ),
    ] = "auto",
    blocks: Annotated[
        bool,
        Option("--blocks", help="Also measure what each name or pattern in --hidden is worth."),
    ] = False,
    against: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The predictions of the model that you have, to be beaten."),
    ] = None,
    curves: Annotated[
        bool,
        Option("--curves", help="Also measure the gain with fewer labels, and fewer hidden rows."),
    ] = False,
    max_rows: options.MaxRows = None,
    report: Report = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure whether hidden columns give a better model.

    Each method is set against its own tuned plain model on the same splits, beside a control with
    the hidden rows shuffled and a ceiling that sees them at test time.

    \b
    Examples:
      lupi compare students.csv --target G3 --threshold 10 --hidden G1,G2 --report report.html
      lupi compare visits.csv --target cost --hidden 'lab_*',stay --blocks --against old_estimate
      lupi compare calls.xlsx --target sale --hidden duration --time date --max-rows 5000
      lupi compare scans.csv --target cancer --hidden-file biopsies.csv --key id --group patient
    """
    from lupi.tables.training import read_training_table

    if not roles.hidden and not roles.hidden_file:
        raise ValueError("Name the hidden columns with --hidden, or their file with --hidden-file.")
    console.check_output(report, data, roles.hidden_file, kind=PAGE)
    table = read_training_table(data, roles, reading).sample(max_rows, seed)
    predictions = None
    if against is not None:
        table, predictions = _without_predictions(table, against)
    with console.workers(scheduler):
        compare_and_show(
            context,
            table,
            report,
            json,
            methods=options.names(methods) or None,
            scoring=scoring,
            positive=table.positive_class(positive),
            cv=folds,
            test=test,
            blocks=blocks and _blocks(table, roles),
            against=predictions,
            labelled_curve=curves,
            hidden_curve=curves,
            n_jobs=jobs,
            random_state=seed,
        )


def _without_predictions(table: "TrainingTable", wanted: str) -> tuple["TrainingTable", Any]:
    """The table without that column, so that no method learns from it, and the column."""
    from lupi.messages import quoted
    from lupi.tables.names import Names

    name = Names([*table.names, *table.hidden], table.source).one(wanted, "against")
    if name == table.y.name:
        raise ValueError(f"{quoted(name)} is the target, so it cannot also be in --against.")
    if name in table.left_out:
        raise ValueError(
            f"--against needs {quoted(name)}, which was left out ({table.left_out[name]}). "
            f"Pass --use {shlex.quote(name)}."
        )
    rest = {
        side: getattr(table, side).drop(columns=name, errors="ignore") for side in ("X", "hidden")
    }
    left_out = table.left_out | {name: "the predictions to beat"}
    column = table.X[name] if name in table.X else table.hidden[name]
    return replace(table, **rest, left_out=left_out), column


def _blocks(table: "TrainingTable", roles: "Roles") -> dict[str, list[str]]:
    """A block for each item of --hidden, and for each column that only --hidden-file brings."""
    from lupi.tables.names import Names

    names = Names([*table.names, *table.hidden, *table.left_out], table.source)
    blocks = {}
    for text in roles.hidden:
        for item in [text] if names.find(text) else options.names([text]):
            if columns := [name for name in names.many([item], "hidden") if name in table.hidden]:
                blocks[names.find(item) or item] = columns
    named = {column for columns in blocks.values() for column in columns}
    return blocks | {name: [name] for name in table.hidden if name not in named}


def compare_and_show(
    context: Context, table: "TrainingTable", report: Path | None, json: bool, **settings: Any
) -> None:
    from lupi import compare
    from lupi.workflow.comparison import in_terms_of

    console.tell(table.summary())
    given = {name: getattr(table, name) for name in ("hidden", "groups", "time", "task")}
    result = in_terms_of(compare(table.X, table.y, **given, **settings), flag)
    read = {"source": table.source, "target": table.y.name, "left_out": table.left_out}
    if json:
        console.show_json(result.to_dict() | read | {"notices": console.notices})
    else:
        console.show("\n" + result.to_text(warnings=False))
    if report:
        command = shlex.join(["lupi", *context.obj])
        page = result.to_html(**read, notices=console.page_notices, command=command)
        console.write_report(report, page)
