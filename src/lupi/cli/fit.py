"""`lupi fit`."""

import ast
from pathlib import Path
from typing import Annotated, Any

from typer import Context

import lupi
from lupi.atomic import MODEL, PAGE
from lupi.cli import console, options
from lupi.cli.flags import flag
from lupi.cli.options import takes
from lupi.registry import METHODS

_WORDS = {"true": True, "false": False, "none": None}


@options.reads_tables
@options.names_columns
def fit(
    context: Context,
    data: options.Data,
    roles: options.Keywords,
    reading: options.Keywords,
    output: Annotated[Path, options.output("The model file to write.")],
    method: Annotated[str, takes("NAME", f"One of: {', '.join(METHODS)}.")] = "auto",
    param: Annotated[
        list[str] | None,
        takes("NAME=VALUE", "Fix a parameter of the method; the rest are tuned. Repeatable."),
    ] = None,
    labels: options.Labels = "auto",
    scoring: Annotated[
        str | None,
        takes(
            "NAME",
            "What to tune for. [default: log_loss; accuracy for a method with only scores; "
            "r2 for numbers]",
        ),
    ] = None,
    positive: options.Positive = None,
    sensitivity: Annotated[
        float | None, takes("SHARE", "Choose the cutoff that finds this share of the positives.")
    ] = None,
    specificity: Annotated[
        float | None, takes("SHARE", "Choose the cutoff that clears this share of the others.")
    ] = None,
    cost: Annotated[
        str | None, takes("MISS:FALSE_ALARM", "Choose the cutoff of least cost, such as 5:1.")
    ] = None,
    cutoff: options.Cutoff = None,
    max_rows: options.MaxRows = None,
    report: Annotated[
        Path | None, takes("FILE", "Cross-validate the model, and write its model card as HTML.")
    ] = None,
    by: Annotated[
        list[str] | None,
        takes("COLUMNS", "In the report, also score each subgroup of these columns."),
    ] = None,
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
      lupi fit patients.csv --target relapse --hidden 'lab_*' -o model.lupi --report card.html
      lupi fit scans.csv --target cancer --hidden 'lab_*' --method lir --param loss=hinge -o m.lupi
    """
    console.check_output(output, data, roles["hidden_file"], kind=MODEL)
    console.check_output(report, data, roles["hidden_file"], kind=PAGE)
    if report and report.resolve() == output.resolve():
        raise ValueError(f"The model and the report would both be {output}. Choose two names.")
    if by and not report:
        raise ValueError("--by is for the model card. Pass --report FILE too.")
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
    if report:
        from lupi.tables.sources import rereadable

        data, roles["hidden_file"] = rereadable(data), rereadable(roles["hidden_file"])
    with console.workers(scheduler), console.progress("Fitting"):
        model.fit(data, **roles, **reading, max_rows=max_rows)
    lupi.save(model, output)
    described = lupi.describe(output)
    facts = described.to_dict()
    if not json:
        console.show(described.to_text(in_full=False))
    if report:
        files = {name: roles[name] for name in ("hidden_file", "hidden_sheet")}
        with console.workers(scheduler):
            card = lupi.model_card(model, data, by=by, n_jobs=jobs, **files, **reading)
        facts["evaluation"] = card.evaluation.to_dict()
        if not json:
            console.show("\n" + card.evaluation.to_text())
        console.write_report(context, report, card.in_terms_of(flag), model=str(output))
    if json:
        console.show_json(facts)


def _parameter(text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise ValueError(f"--param takes NAME=VALUE, such as alpha=10, not {text!r}.")
    name = name.replace("-", "_")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, _WORDS.get(value.lower(), value)
