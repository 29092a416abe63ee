"""The `lupi` command and its subcommands."""

import copy
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import lupi
from lupi.cli import console
from lupi.cli.compare import compare
from lupi.cli.demo import demo
from lupi.cli.evaluate import evaluate
from lupi.cli.explain import explain
from lupi.cli.export import export
from lupi.cli.fit import fit
from lupi.cli.inspect import inspect
from lupi.cli.predict import predict
from lupi.cli.reproduce import reproduce
from lupi.cli.select import select

# Plain help keeps the examples as they are typed, and does not wait for Rich to load.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS = demo, compare, select, fit, predict, evaluate, explain, export, inspect, reproduce
for command in _COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True, subcommand_metavar="COMMAND [ARGS]...")
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Train models with hidden columns: those that you have for past rows, but will not have
    when you predict.

    \b
    Examples:
      lupi demo
      lupi compare patients.csv --target outcome --hidden 'biopsy_*' --report report.html
      lupi fit patients.csv --target outcome --hidden 'biopsy_*' -o model.lupi
      lupi predict model.lupi new_patients.csv --keep id -o predictions.csv
    """
    if version:
        console.show(f"lupi {lupi.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        console.show(context.get_help())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0 if it worked, or with 2 and one message for bad input."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    root: Any = typer.main.get_command(app)
    with console.messages():
        if arguments and arguments[0] in root.commands:
            _point_out_repeats(root.commands[arguments[0]], arguments[1:])
        root.main(arguments, prog_name="lupi", obj=arguments)


def _point_out_repeats(command: Any, arguments: list[str]) -> None:
    """The parser keeps only the last value of a flag. So parse once more, and have it keep all."""
    command = copy.copy(command)
    command.params = list(map(copy.copy, command.params))
    options = [each for each in command.params if each.param_type_name == "option"]
    single = [each for each in options if not (each.multiple or each.is_flag)]
    for option in single:
        option.multiple = True
    parser = command.make_parser(typer.Context(command, resilient_parsing=True))
    given = parser.parse_args(list(arguments))[0]
    for option in single:
        for value in (values := given.get(option.name, [])):
            if value != values[-1]:
                console.point_out_repeat(option.opts[0], value, values[-1])
