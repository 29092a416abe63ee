import subprocess
import sys

from tests.persistence.make_saved_models import FOLDER


def test_loading_and_predicting_need_no_numba():
    code = """
import sys, numpy, lupi
X = numpy.ones((2, 4))
for name, rows in {"boosting-trees": X, "bags": [X], "tagger": [["Ada", "saw"]]}.items():
    assert len(lupi.load(f"{sys.argv[1]}/{name}.lupi").predict(rows)) == len(rows)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, FOLDER / "format-1"], check=True)
