import io
import sys
from typing import NamedTuple

import pytest

from lupi.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def error(self):
        """The one message of a refusal."""
        errors = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        assert (self.code, len(errors)) == (2, 1), self
        return errors[0]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Result(exit.value.code, *capsys.readouterr())

    return run
