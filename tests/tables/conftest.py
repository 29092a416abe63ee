import warnings

import pytest

from lupi.cells.options import ReadOptions
from tests.tables.samples import cells, read_table


@pytest.fixture
def notices():
    """Gives the text of the notices so far."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield lambda: "\n".join(str(warning.message) for warning in caught)


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write, notices):
    """Reads text or bytes as a file, into a dict of lists."""
    return lambda content, **options: cells(read_table(write(content), ReadOptions(**options)))
