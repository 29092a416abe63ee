"""Imports point down the layers, never up."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src" / "lupi"
LAYERS = [
    ["solvers"],
    ["core"],
    ["methods", "boosting"],
    ["auto"],
    ["registry"],
    ["evaluation"],
    ["io"],
    ["experiments"],
    ["cli"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports(layer):
    """The dotted names that a layer imports, each with the file that does."""
    files = [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert files
    for path in files:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((alias.name.split("."), path.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path.name} has a relative import"
                yield from (([*node.module.split("."), a.name], path.name) for a in node.names)


@pytest.mark.parametrize("layer", LEVEL)
def test_no_import_points_up(layer):
    ours = [(name[1], file) for name, file in imports(layer) if name[0] == "lupi" and name[1:]]
    assert [(name, file) for name, file in ours if LEVEL.get(name, 0) > LEVEL[layer]] == []


def test_solvers_know_nothing_of_scikit_learn_or_pandas():
    assert [file for name, file in imports("solvers") if name[0] in ("sklearn", "pandas")] == []
