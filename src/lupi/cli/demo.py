"""`lupi demo`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context

import lupi
from lupi.atomic import PAGE
from lupi.cli import console, options
from lupi.cli.compare import show_comparison
from lupi.cli.options import takes


def demo(
    context: Context,
    save: Annotated[
        Path | None, takes("FILE", "Only write the table, to try the other commands on.")
    ] = None,
    report: options.Report = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
) -> None:
    """Run a comparison on a real table that comes with scikit-learn.

    \b
    Examples:
      lupi demo --report demo.html
      lupi demo --save demo.csv
    """
    import pyarrow as pa

    from lupi.experiments.datasets.demo import HIDDEN, STORY, TARGET, demo_table
    from lupi.tables.writing import write_table

    if save and report:
        raise ValueError(
            "--save only writes the table, so there is no report. Pass one of the two."
        )
    console.check_output(save or report, kind=None if save else PAGE)
    command = f"lupi compare {save or 'demo.csv'} --target {TARGET} --hidden '{HIDDEN}'"
    if save:
        write_table([pa.table(demo_table())], save)
        console.tell(f"Wrote {save}. Try:\n  {command}")
        return
    console.tell(STORY + "\n")
    roles: Any = {"target": TARGET, "hidden": HIDDEN, "ignore": "id"}
    result = lupi.compare(demo_table(), **roles, n_jobs=jobs, random_state=seed)
    show_comparison(context, result, report, json, None, source="Digits")
    console.tell(f"\nTo do this yourself:\n  lupi demo --save demo.csv\n  {command}")
