"""`lupi export`."""

from pathlib import Path
from typing import Annotated

from lupi.cli import console, options
from lupi.cli.options import takes


def export(
    model: options.Model,
    output: Annotated[Path, options.output("The ONNX file to write.")],
    interval: Annotated[
        float | None, takes("LEVEL", "For a number, the level of lower and upper. [default: 0.9]")
    ] = None,
    backbone: Annotated[
        str | None, takes("FOLDER", "For images, a copy of the model's backbone.")
    ] = None,
) -> None:
    """Write a model as ONNX, which takes the raw columns and runs without lupi.

    \b
    Examples:
      lupi export model.lupi -o model.onnx
    """
    from lupi import load, to_onnx
    from lupi.atomic import ONNX, atomic_write
    from lupi.messages import counted, listed

    console.check_output(output, model, kind=ONNX)
    exported = to_onnx(load(model), level=interval, backbone=backbone)
    with atomic_write(output) as file:
        file.write(exported.SerializeToString())
    inputs, outputs = (
        [each.name for each in part] for part in (exported.graph.input, exported.graph.output)
    )
    console.tell(
        f"Wrote {output}. It takes {counted(len(inputs), 'input')} ({listed(inputs, 5)}) and gives "
        f"{listed(outputs)}."
    )
