"""Entity labels and the spans that they mark."""

import re
from collections.abc import Sequence

_LABEL = re.compile(r"O|[BI]-.+")


def to_iob2(labels: Sequence[str]) -> list[str]:
    """The same entities with `B-` at the start of each: an `I-` that continues none opens one."""
    result, previous = [], "O"
    for label in labels:
        if not (isinstance(label, str) and _LABEL.fullmatch(label)):
            raise ValueError(f"{label!r} is not an entity label: use 'O', 'B-TYPE' or 'I-TYPE'.")
        opens = label[0] == "I" and previous[2:] != label[2:]
        result.append("B" + label[1:] if opens else str(label))
        previous = label
    return result


def spans(labels: Sequence[str]) -> set[tuple[int, int, str]]:
    """The start, end (exclusive) and type of each entity."""
    found: list[tuple[int, int, str]] = []
    for position, label in enumerate(to_iob2(labels)):
        if label != "O":
            start = position if label[0] == "B" else found.pop()[0]
            found.append((start, position + 1, label[2:]))
    return set(found)


def span_scores(
    true: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]
) -> dict[str, float]:
    """Precision, recall and F1 over entities whose extent and type are both right."""
    n_right = n_true = n_predicted = 0
    for true_labels, predicted_labels in zip(true, predicted, strict=True):
        wanted, found = spans(true_labels), spans(predicted_labels)
        n_right += len(wanted & found)
        n_true += len(wanted)
        n_predicted += len(found)
    return {
        "precision": n_right / max(n_predicted, 1),
        "recall": n_right / max(n_true, 1),
        "f1": 2 * n_right / max(n_true + n_predicted, 1),
    }
