"""`lupi inspect`."""

import lupi
from lupi.cli import console, options


def inspect(model: options.Model, json: options.Json = False) -> None:
    """Show what a model was trained on, the columns that it needs, and any coefficients.

    \b
    Examples:
      lupi inspect model.lupi
      lupi inspect model.lupi --json
    """
    described = lupi.describe(model)
    if json:
        console.show_json(described.to_dict())
    else:
        console.show(described.to_text())
