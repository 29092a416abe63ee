import gc
import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

# The problems are small and the tests run in parallel, so more threads would only compete.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
# A test that does start threads must let them sleep: spinning on a busy core can take a minute.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


# The runs on the oldest and newest versions leave these out, but for those that match QUICK.
SLOW = (
    *("tests/methods/", "tests/boosting/", "tests/experiments/test_", "tests/torch/test_networks"),
    *("tests/auto/test_classifier", "tests/auto/test_regressor", "tests/core/test_contract"),
    *("tests/cli/test_commands", "tests/cli/test_installed", "tests/cli/test_reproduce"),
    *("tests/assessment/test_comparison", "tests/assessment/test_no_leak"),
    *("tests/assessment/test_inference", "tests/assessment/test_estimators"),
    "tests/model_selection/test_parallel.py::test_two_jobs",
    "tests/auto/test_screening.py::test_no_alarm",
    "tests/assessment/test_repeats.py::test_no_alarm",
    "tests/core/test_doubts.py::test_cells_missing_at_random",
    "tests/persistence/test_saved_models.py::test_any_missing",
    "tests/tables/test_advice",
    "tests/images/test_tables",
    "tests/released/test_interface.py::test_json",
    "tests/torch/test_losses.py::test_importing",
)
# What a version most affects: help pages, scikit-learn's checks on each kind of base class and
# of solver, and methods against scikit-learn's own models and with its estimators as their parts.
QUICK = re.compile(
    r"cli/.*::\w*help"
    r"|contract.py::test_scikit_learn_checks\[(Auto|LIRClassifier\(ran|DistillationReg)"
    r"|methods/test_(distillation|two_stage|adaboost_plus)"
    r"|methods/.*(equals?_(scikit_learn|svc|ridge)|test_limit_is|sparse_rows|raw_frame)"
)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The libraries and the tests live to the end, so the garbage collector need not visit them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW) and not QUICK.search(item.nodeid):
            item.add_marker(pytest.mark.slow)
