"""The manual's examples and commands run, as do the docstrings', and what it quotes exists."""

import doctest
import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import typer

from lupi.cli import main
from lupi.cli.app import app

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
SCRIPTS = {page: EXAMPLE.findall(page.read_text(encoding="utf-8")) for page in PAGES}
SCRIPTS |= {path: [path.read_text(encoding="utf-8")] for path in sorted(ROOT.glob("examples/*.py"))}

WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    if module.startswith("lupi.torch"):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted > failed == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("error::lupi.messages.HiddenInformationWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in SCRIPTS if SCRIPTS[page]],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_examples_run(page, tmp_path, monkeypatch):
    if page.name == "images.md":
        pytest.importorskip("timm")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lupi.model_selection.splits.REPEATS", 1)  # More would run no other code.
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(SCRIPTS[page], 1):
        exec(compile(block, f"{page.name}, example {number}", "exec"), namespace)


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def commands(*pages):
    lines = "".join(block for page in pages for block in SHELL.findall(read(page))).splitlines()
    return [tuple(shlex.split(line)) for line in lines if not line.startswith("#")]


@pytest.mark.slow
def test_the_commands_of_the_readme_and_the_guide_run_as_typed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lupi.model_selection.splits.REPEATS", 1)
    extras = tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"]
    installs = [("pip", "install", each) for each in (".", *(f".[{name}]" for name in extras))]
    for command in dict.fromkeys(commands("README.md", "docs/tutorial.md", "docs/serving.md")):
        if command[0] != "lupi":
            assert command in installs
            continue
        with pytest.raises(SystemExit) as stop:
            main(command[1:])
        assert stop.value.code == 0, (command, capsys.readouterr().err)
    assert {"report.html", "model.lupi", "predictions.csv"} <= {p.name for p in tmp_path.iterdir()}


def test_the_flags_and_make_targets_that_the_manual_names_exist():
    subcommands = typer.main.get_command(app).commands
    flags = {
        name: {flag for parameter in command.params for flag in parameter.opts}
        for name, command in subcommands.items()
    }
    pages = [page for page in PAGES if page.name != "CHANGELOG.md"]
    for program, name, *words in commands(*pages):
        if program == "lupi":
            assert {word for word in words if word.startswith("-")} <= flags[name], words
    text = "".join(read(page) for page in pages if page.parent.name != "figures")
    assert set(re.findall(r"`(--[a-z-]+)", text)) <= set().union(*flags.values())
    targets = re.findall(r"^([\w-]+):", read("Makefile"), re.MULTILINE)
    assert set(re.findall(r"`make ([\w-]+)`", text)) <= set(targets)


def test_the_common_errors_are_quoted_from_the_source():
    source = "".join(read(path) for path in ROOT.glob("src/**/*.py"))
    quoted = re.findall(r"^\| `(.+?)`", read("docs/errors.md"), re.MULTILINE)
    assert len(quoted) > 10
    assert [words for words in quoted if words not in source] == []
