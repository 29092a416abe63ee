"""Imports point down the layers, never up and never in a circle."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from tests.write_stub import STUB, stub

PACKAGE = Path(__file__).parents[1] / "src" / "lupi"
LAYERS = [
    ["version", "messages", "atomic", "memory", "extras", "progress"],
    ["registry"],
    ["solvers"],
    ["cells", "images"],
    ["columns"],
    ["predictors"],
    ["core"],
    ["model_selection"],
    ["auto", "methods", "boosting", "torch"],
    ["tables"],
    ["persistence"],
    ["assessment"],
    ["report"],
    ["workflow"],
    ["experiments"],
    ["__init__"],
    ["cli"],
    ["__main__"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imports(tree):
    """The dotted names that a module imports anywhere, in functions and for type checking too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def module_of(name):
    """The key in TREES of the longest prefix of a name within lupi that is a module."""
    prefixes = (name[1:end] for end in range(len(name), 0, -1))
    candidates = (".".join(each) for parts in prefixes for each in (parts, [*parts, "__init__"]))
    return next(each for each in candidates if each in TREES)


def graph(trees):
    return {
        module: {module_of(name) for name in imports(tree) if name[0] == "lupi"} - {module}
        for module, tree in trees.items()
    }


def pointing_up(trees):
    def level(module):
        return LEVEL[module.partition(".")[0]]  # A package that no layer lists is a KeyError.

    return [(a, b) for a, needs in graph(trees).items() for b in needs if level(b) > level(a)]


def test_every_module_has_a_layer():
    assert {module.partition(".")[0] for module in TREES} <= LEVEL.keys()


def test_no_import_points_up():
    assert pointing_up(TREES) == []


@pytest.mark.parametrize(
    "line", ["import lupi", "from lupi import compare", "def f():\n from lupi.tables import table"]
)
def test_an_import_that_points_up_is_found(line):
    assert len(pointing_up({"core.base": ast.parse(line)})) == 1


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(graph(TREES)).static_order())) == len(TREES)


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_solvers_know_nothing_of_scikit_learn_or_pandas():
    solvers = [tree for module, tree in TREES.items() if module.startswith("solvers.")]
    assert not {"sklearn", "pandas"} & {name[0] for tree in solvers for name in imports(tree)}


def test_predictors_import_no_library_that_only_training_needs():
    modules = [f"lupi.{m}" for m in TREES if m.startswith("predictors.") and "__" not in m]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"numpy", "scipy", "sklearn", "numba", "lightgbm"} == {"numpy"}


def test_the_stub_for_type_checkers_is_current():
    assert STUB.read_text(encoding="utf-8") == stub(), "run python -m tests.write_stub"
