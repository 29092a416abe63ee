"""`lupi compare`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import lupi
from lupi.atomic import PAGE
from lupi.cli import console, options
from lupi.cli.flags import flag, flag_of
from lupi.cli.options import takes


@options.reads_tables
@options.names_columns
def compare(
    context: Context,
    data: options.Data,
    roles: options.Keywords,
    reading: options.Keywords,
    methods: Annotated[
        list[str] | None,
        takes(
            "NAMES", "The methods to try. The verdict is about the first. [default: auto,lir,rpr]"
        ),
    ] = None,
    labels: options.Labels = "auto",
    scoring: Annotated[
        str | None,
        takes(
            "NAME",
            "Such as accuracy, balanced_accuracy, f1 or log_loss; for a number, rmse or mae. "
            "[default: auc, or r2]",
        ),
    ] = None,
    positive: options.Positive = None,
    folds: Annotated[
        int | None,
        takes("N", "One round of N folds: quicker than 4 rounds of 5, and less sure.", min=2),
    ] = None,
    test: Annotated[
        str,
        takes(
            "NAME", "prediction-powered, row-wise or corrected-t; auto is the first that is valid."
        ),
    ] = "auto",
    blocks: Annotated[
        bool,
        Option("--blocks", help="Also measure what each name or pattern in --hidden is worth."),
    ] = False,
    against: Annotated[
        str | None, takes("COLUMN", "The predictions of the model that you have, to be beaten.")
    ] = None,
    curves: Annotated[
        bool,
        Option("--curves", help="Also measure the gain with fewer labels, and fewer hidden rows."),
    ] = False,
    max_rows: options.MaxRows = None,
    report: options.Report = None,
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
    console.check_output(report, data, roles["hidden_file"], kind=PAGE)
    with console.workers(scheduler):
        result = lupi.compare(
            data,
            **roles,
            **reading,
            max_rows=max_rows,
            methods=options.names(methods) or None,
            labels=labels,
            scoring=scoring,
            positive=positive,
            cv=folds,
            test=test,
            blocks=blocks,
            against=against,
            labelled_curve=curves,
            hidden_curve=curves,
            n_jobs=jobs,
            random_state=seed,
        )
    if result.method != "auto":  # Left to itself, `fit` would tune it for another score.
        scoring = scoring or result.scoring
    given = roles | reading | {"scoring": scoring, "positive": positive, "seed": seed or None}
    given["labels"] = None if labels == "auto" else labels
    show_comparison(context, result, report, json, _fit_command(result, data, given, against))


def _fit_command(result: Any, data: str, given: options.Keywords, against: str | None) -> str:
    """What follows the advice. `given` are the options that `fit` shares."""
    given = given | {"method": None if result.method == "auto" else result.method}
    hidden = [name for name in given["hidden"] or () if name != against]
    given |= {"hidden": hidden, "ignore": [*(given["ignore"] or ()), *filter(None, [against])]}
    if result.advice == "skip":
        given["method"] = given["method"] and "plain"
        if not any(given[name] for name in ("hidden_file", "use", "free_text", "image")):
            given |= {"hidden": None, "ignore": given["ignore"] + hidden}
        elif not given["method"]:  # Those may name hidden columns, which then have to stay so.
            given["param"] = "use_hidden=false"
    passed = [
        flag_of(name, value)
        for name, value in given.items()
        if value is not None and value is not False and value != []
    ]
    return " ".join(["lupi fit", shlex.quote(data), *passed, "-o model.lupi"])


def show_comparison(
    context: Context,
    result: Any,
    report: Path | None,
    json: bool,
    fit_command: str | None,
    source: str | None = None,
) -> None:
    result = result.in_terms_of(flag)
    if json:
        console.show_json(
            result.to_dict() | {"notices": console.notices, "fit_command": fit_command}
        )
    else:
        console.show("\n" + result.to_text(warnings=False, fit_command=fit_command))
    if report:
        console.write_report(context, report, result, source=source, fit_command=fit_command)
