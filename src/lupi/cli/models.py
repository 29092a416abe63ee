"""What the commands that work on a model file share."""

import shlex
from pathlib import Path
from typing import Any

from typer import Context

from lupi.cli import console


def show_result(
    context: Context, result: Any, model: Path, report: Path | None, json: bool
) -> None:
    """Print an evaluation or an explanation, and write its report."""

    if json:
        console.show_json(result.to_dict() | {"model": str(model), "notices": console.notices})
    else:
        console.show(result.to_text())
    if report:
        command = shlex.join(["lupi", *context.obj])
        page = result.to_html(model=str(model), notices=console.page_notices, command=command)
        console.write_report(report, page)
