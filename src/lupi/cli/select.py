"""`lupi select`."""

from pathlib import Path
from typing import Annotated

import lupi
from lupi.cli import console, options
from lupi.cli.options import takes
from lupi.messages import counted


@options.reads_tables
@options.names_columns
def select(
    data: options.Data,
    roles: options.Keywords,
    reading: options.Keywords,
    count: Annotated[int, takes("N", "How many rows to choose.", min=1)] = 20,
    output: Annotated[
        Path | None,
        options.output("A table of a form that `lupi predict` writes. [default: standard output]"),
    ] = None,
    excel: options.Excel = None,
) -> None:
    """Write the rows whose labels would help the model most, with their row numbers.

    The target may be empty in every row. Enter the labels in DATA, and then select again or fit.

    \b
    Examples:
      lupi select patients.csv --target relapse --hidden 'lab_*' --count 40 -o next.csv
    """
    from lupi.tables.writing import write_table

    output = None if str(output) == "-" else output
    console.check_output(output, data, roles["hidden_file"])
    with console.progress("Choosing"):
        rows = lupi.select(data, **roles, **reading, count=count)
    write_table([rows], output, excel=excel)
    console.tell(
        f"Wrote {counted(len(rows), 'row')}{f' to {output}' if output else ''}, the most useful "
        "first. They are no random sample: once they are labelled, fit with --labels chosen."
    )
