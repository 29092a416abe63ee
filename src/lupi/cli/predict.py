"""`lupi predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import lupi
from lupi.cli import console, options
from lupi.cli.options import takes


@options.reads_tables
def predict(
    model: options.Model,
    data: options.Data,
    reading: options.Keywords,
    output: Annotated[
        Path | None,
        options.output(
            "A .csv, .tsv, .csv.gz, .xlsx, .parquet, .json or .jsonl file. "
            "[default: standard output]"
        ),
    ] = None,
    keep: options.Keep = None,
    cutoff: options.Cutoff = None,
    positive: options.PositiveOfModel = None,
    interval: Annotated[
        float | None, takes("LEVEL", "For numbers, add bounds that hold this share, such as 0.9.")
    ] = None,
    use_hidden: Annotated[
        bool,
        Option("--use-hidden", help="Let a boosting model read the hidden values that DATA has."),
    ] = False,
    excel: options.Excel = None,
    json: Annotated[bool, Option("--json", help="Write a line of JSON for each row.")] = False,
) -> None:
    """Write the label and the probabilities, or the number, of each row of a table.

    Columns are matched by name, in any order, and others are ignored. The table may be of any
    length.

    \b
    Examples:
      lupi predict model.lupi new.csv --keep id -o predictions.csv
      lupi predict model.lupi new.xlsx --keep '*' --excel comma -o predictions.csv
      lupi predict weight.lupi new.csv --interval 0.9
      gunzip -c big.csv.gz | lupi predict model.lupi - > predictions.csv
    """
    from lupi.messages import counted
    from lupi.tables.writing import write_table

    output = None if str(output) == "-" else output
    console.check_output(output, data, model)
    done = 0

    def batches(advance: Any) -> Iterator[Any]:
        nonlocal done
        for batch in lupi.predict(
            model,
            data,
            **reading,
            keep=keep,
            use_hidden=use_hidden,
            cutoff=cutoff,
            positive=positive,
            interval=interval,
        ):
            done += len(batch)
            advance(len(batch))
            yield batch

    with console.progress("Predicting rows", counts=True, beside_results=output is None) as advance:
        write_table(batches(advance), output, as_json=json, excel=excel)
    if output:
        console.tell(f"Wrote {counted(done, 'prediction')} to {output}.")
