"""What the commands that work on a model file share."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

from lupi.cli import console

if TYPE_CHECKING:
    from lupi.workflow.table_model import TableModel


def load_table_model(path: Path) -> "TableModel":
    from lupi import TableModel, load

    model = load(path)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, which knows no table's columns. Use it from "
            "Python with lupi.load, or make the model with `lupi fit` or lupi.TableModel."
        )
    return model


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
