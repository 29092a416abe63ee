"""Only the command line spells flags, and the options that messages name can really be passed."""

import ast
import inspect
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest
import typer

import lupi
from lupi.cells.options import ReadOptions
from lupi.cli.app import app
from lupi.cli.flags import flag
from lupi.messages import Option
from lupi.tables.roles import Roles

PACKAGE = Path(lupi.__file__).parent


def nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def test_no_flag_is_spelled_outside_the_command_line():
    files = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        for node in nodes(path)
        if isinstance(node, ast.Constant)
        and re.search(r"(?<![-\w])(?<!var\()--[a-z]+", str(node.value))
    }
    assert "cli/compare.py" in files
    assert {name for name in files if not name.startswith("cli/")} == set()


def test_the_options_of_the_reader_are_keywords_and_flags():
    calls = [n for p in PACKAGE.glob("tables/*.py") for n in nodes(p) if isinstance(n, ast.Call)]
    names = [call.args[0] for call in calls if ast.unparse(call.func) == "Option"]
    names += [call.args[1] for call in calls if ast.unparse(call.func).endswith(".advice")]
    named = {name.value for name in names if isinstance(name, ast.Constant)}
    assert {"sheet", "threshold", "free_text"} <= named
    named |= {field.name for field in (*fields(Roles), *fields(ReadOptions))}
    keywords = {field.name for field in fields(ReadOptions)}
    for function in lupi.TableModel, lupi.TableModel.fit, lupi.compare:
        keywords |= set(inspect.signature(function).parameters)
    assert named - keywords <= {"keep", "excel"}  # Only `lupi predict` writes a table.
    commands = typer.main.get_command(app).commands
    flags = {
        opt
        for name in ("fit", "compare", "predict")
        for p in commands[name].params
        for opt in p.opts
    }
    assert {flag(Option(name)) for name in named} <= flags


@pytest.mark.parametrize(
    ("option", "words"),
    [
        (Option("no_header", True), ["--no-header"]),
        (Option("text", ["a b", "it's"]), ["--text", "a b,it's"]),
        (Option("text", ["a, b", "c"]), ["--text", "a, b", "--text", "c"]),
        (Option("missing", ["-", "x"]), ["--missing", "-", "--missing", "x"]),
    ],
)
def test_an_option_is_worded_for_a_shell(option, words):
    assert shlex.split(flag(option)) == words
