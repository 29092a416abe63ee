"""Which class a user's label names, and which one is the positive class. That is never a guess."""

from collections.abc import Iterable
from typing import Any

from lupi.cells.spelling import category, cell_text, folded
from lupi.messages import InputError, Option, listed

_NEGATIVE_AND_POSITIVE = ["0", "1"], ["false", "true"], ["no", "yes"], ["negative", "positive"]
_SAME_TRUTH = {"0": "false", "1": "true", "false": "0", "true": "1"}


def threshold_labels(threshold: float) -> tuple[str, str]:
    return f"at least {threshold:.15g}", f"below {threshold:.15g}"


def class_positions(classes: Iterable[Any], labels: Iterable[Any]) -> list[int]:
    """Each label's place among the classes, or -1.

    They are compared as a file would spell them, so "1" is 1.0. Failing that, case does not
    matter, and of two classes true is 1.
    """
    exact = {_text(label): place for place, label in enumerate(classes)}
    loose = {folded(text): place for text, place in reversed(exact.items())}
    if sorted(loose) in _NEGATIVE_AND_POSITIVE[:2]:
        loose |= {_SAME_TRUTH[text]: place for text, place in loose.items()}
    return [exact.get(text, loose.get(folded(text), -1)) for text in map(_text, labels)]


def positive_position(
    classes: Any, wanted: Any, asking: Option | None = None, threshold: float | None = None
) -> int | None:
    """The class that is `wanted`, or else the one above a `threshold`, or "yes" and the like.

    Of other labels either may be meant: that gives None, or an error if an option is `asking`.
    A number to predict has no classes, or None.
    """
    if classes is None or not len(classes):
        if wanted is not None:
            raise InputError(Option("positive"), " names a class, but the target is a number.")
        if asking:
            raise InputError(asking, " chooses between classes, but the target is a number.")
        return None
    if wanted is None and threshold is not None:
        wanted = threshold_labels(threshold)[0]
    if wanted is not None:
        if (position := class_positions(classes, [wanted])[0]) < 0:
            raise InputError(
                Option("positive", wanted),
                f" is not a class. The classes are {listed(classes, 20)}.",
            )
        return position
    if sorted(words := [folded(_text(label)) for label in classes]) in _NEGATIVE_AND_POSITIVE:
        return words.index(max(words))
    if asking:
        raise InputError(
            *(asking, f" is about one of the {len(classes)} classes. Name it with "),
            *(Option("positive"), f": {listed(classes, 20)}."),
        )
    return None


def _text(label: Any) -> str:
    return category(cell_text(label))
