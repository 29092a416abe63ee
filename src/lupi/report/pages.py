"""HTML from templates. A page extends `page.html`, and a notebook's view `notebook.html`."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from lupi.report.text import printable
from lupi.version import __version__

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"  # Of the scripts that run right to left.
_RIGHT_TO_LEFT = re.compile(_LETTER)
_NAMES = re.compile(
    rf"""(?<!\w)(?P<quote>['"])(?P<name>.*?)(?P=quote)(?!\w)"""
    rf"""|{_LETTER}(?:[^A-Za-z,:;'"]*{_LETTER})?"""
)
# In pixels, for a table in the widest of the common fonts.
_DIGIT, _PADDING, _NAME = 9, 14, 110


def _name(text: object) -> Markup:
    """A user's text, in its own direction, which does not reorder what stands beside it."""
    return Markup("<bdi>{}</bdi>").format(printable(text))


def _sentence(value: Any) -> Any:
    """Whatever a template prints, with each right-to-left name inside it set apart."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = printable(value)
    parts, done = [], 0
    for found in _NAMES.finditer(text):
        if _RIGHT_TO_LEFT.search(found[0]):
            start, end = found.span("name" if found["quote"] else 0)
            parts += [escape(text[done:start]), _name(text[start:end])]
            done = end
    return Markup().join([*parts, text[done:]])


def _pieces(cell: str) -> list[str]:
    """Where a figure may break: before its interval, and then after "to"."""
    return re.split(r" (?=\()|(?<= to) ", cell)


def _table_width(cells: Sequence[Sequence[str]]) -> int:
    """The pixels that a table of figures needs."""
    names, *columns = zip(*cells, strict=True)
    widths = [
        _DIGIT * max(map(len, heading.split() + [p for cell in rest for p in _pieces(cell)]))
        for heading, *rest in columns
    ]
    first = min(_DIGIT * max(map(len, names)), _NAME)
    return first + sum(widths) + _PADDING * len(widths)


_TEMPLATES = Environment(
    loader=PackageLoader("lupi.report"),
    autoescape=True,
    finalize=_sentence,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"name": _name, "pieces": _pieces, "table_width": _table_width}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=__version__, **values)
