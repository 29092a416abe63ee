"""The examples of the manual and of the docstrings run."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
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
