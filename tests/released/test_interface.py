"""Programs that were written for a released commit keep working."""

import json

import pytest

from tests.released import interface

RELEASES = sorted(interface.FOLDER.glob("*.json"))


def _unplaced(argument):
    """`**reading` has no position."""
    return "reading" if argument.endswith(": reading") else argument


def lost(released, current, path=""):
    """What the release had and today's code lacks. Additions are welcome."""
    if isinstance(released, dict):
        gone = [f"{path}/{key}" for key in released if key not in current]
        kept = [key for key in released if key in current]
        return gone + [
            n for key in kept for n in lost(released[key], current[key], f"{path}/{key}")
        ]
    if isinstance(released, list):
        optional = [item.partition("=")[0] for item in current]  # An argument may gain a default.
        current = set(map(_unplaced, [*current, *optional]))
        return [f"{path}/{item}" for item in released if _unplaced(item) not in current]
    return [] if released == current else [path]


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def test_a_loss_is_noticed():
    before = {"f": {"arguments": ["0: X", "keyword: tol=1"], "required": False}, "g": {}}
    after = {"f": {"arguments": ["0: X", "keyword: tol=2", "keyword: new=0"], "required": True}}
    assert lost(before, after) == ["/g", "/f/arguments/keyword: tol=1", "/f/required"]


def test_names_arguments_and_attributes(released):
    # The default is now None, which means AUC for classes as before.
    same = {"/compare/arguments/keyword: scoring='roc_auc'"}
    assert set(lost(released["python"], interface.python_names())) - same == set()


def test_flags(released):
    flags = interface.flags()
    assert lost(released["flags"], flags) == []
    for command, before in released["flags"].items():
        assert [
            f for f in flags[command] if f not in before and flags[command][f]["required"]
        ] == []


def test_json_keys_and_results(released):
    assert (
        lost({part: released[part] for part in ("json", "comparison")}, interface.results()) == []
    )
