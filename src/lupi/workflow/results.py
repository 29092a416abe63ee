"""What the public results share: text in a terminal, a page, and plain values."""

import json
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np


class Printed:
    def to_text(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.to_text()


class Report(Printed):
    """A result about a model. `_templates` are those of its page and of any view for notebooks."""

    _templates: ClassVar[tuple[str, str | None]]

    def to_html(
        self, *, model: str | None = None, notices: Sequence[str] = (), command: str | None = None
    ) -> str:
        """The report: one self-contained page, to be saved as UTF-8.

        Parameters
        ----------
        model : str, optional
            The model's name, such as that of its file.
        notices : list of str
            Anything to say about how the rows were read.
        command : str, optional
            The command that repeats it.
        """
        return self._render(self._templates[0], model=model, notices=notices, command=command)

    def _repr_html_(self) -> str | None:
        return self._templates[1] and self._render(self._templates[1])

    def _render(self, template: str, **values: Any) -> str:
        raise NotImplementedError


def plain(values: dict[str, Any]) -> dict[str, Any]:
    """As strict JSON holds them, with None for what is not finite."""
    return json.loads(json.dumps(values, default=json_value), parse_constant=lambda _: None)


def json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
