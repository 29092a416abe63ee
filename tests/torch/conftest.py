import pytest

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def _seeded():
    """Modules that a test builds take their first weights from the global generator."""
    torch.manual_seed(0)
