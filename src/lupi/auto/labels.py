"""Why labels are missing: by chance, by someone's choice, or because they have not arrived."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from lupi.auto.choice import ChoiceModel
from lupi.auto.encoding import encode_visible
from lupi.auto.rows import FoldedRows
from lupi.auto.screening import Screen
from lupi.core.data import TrainingData
from lupi.core.duplicates import with_duplicates_grouped
from lupi.core.parameters import one_of
from lupi.messages import InputError, Option, note
from lupi.model_selection.parallel import one_blas_thread

LABELS = one_of("auto", "random", "chosen", "late")

# Labels are late if an unlabelled row comes after a labelled one in this share of such pairs.
_LATER, _P_VALUE = 0.75, 0.001
# The z-score from which the hidden values differ by more than chance: once in a thousand fits.
_SHIFTED = 3.3
# The log Bayes factors below which hidden values are spoilt, and above which labels are chosen.
_SPOILT, _CHOSEN = -3.5, 1.25


@dataclass(frozen=True)
class Labelling:
    """`kind` is "random", "chosen" or "late": the `labels` for every model of these rows.

    `data` is the rows that were examined. If labels were chosen, their target has an `ipw`,
    `choice` is the model of that, and `spoilt` says whether hidden values were set aside.
    """

    kind: str
    data: TrainingData
    choice: ChoiceModel | None = None
    spoilt: bool = False


def examine_labels(data: TrainingData, labels: Any = "auto") -> Labelling:
    """Decide once for a table why its labels are missing, with a note if they were chosen.

    Raises `InputError` if chosen labels cannot be told from spoilt hidden values.
    """
    if not LABELS.accepts(labels):
        raise InputError(Option("labels"), f" must be {LABELS.description}, not {labels!r}.")
    if data.labelled.all():
        return Labelling("random", data)
    if labels != "chosen" and _come_later(data):
        labels = "late"
    if labels in ("random", "late"):
        return Labelling(labels, data)
    with one_blas_thread():
        tables = data.as_tables()
        groups = with_duplicates_grouped(tables)[0].groups
        _, rows = encode_visible(tables, groups, np.random.RandomState(0))
        screen, choice = _examine(rows, tables, labels)
        if choice is None:
            return Labelling("random", data)
        target = replace(data.target, ipw=choice.ipw)
        return Labelling("chosen", replace(data, target=target), choice, screen.found_faults)


def screened(rows: FoldedRows, data: TrainingData, labels: str) -> tuple[FoldedRows, str]:
    """The rows with their sound hidden values and any correction for a choice; the labels' kind."""
    screen, choice = _examine(rows, data, labels)
    kind = "chosen" if choice else "late" if labels == "late" else "random"
    if kind == "random":
        screen.check_distributions()
    if kind != "chosen":
        screen.check_relations()
    screen.warn()
    rows = screen.sound_rows()
    if choice:
        rows = replace(rows, target=replace(rows.target, ipw=choice.ipw), mean=choice.mean())
    return rows, kind


def _examine(
    rows: FoldedRows, data: TrainingData, labels: str
) -> tuple[Screen, ChoiceModel | None]:
    screen = Screen(rows, data, alike=labels in ("auto", "random"))
    choice = None if labels == "late" else _find_choice(screen, labels)
    if choice and labels == "auto" and screen.found_faults:
        return _examine(rows, data, "chosen")  # The choice may explain them.
    return screen, choice


def _find_choice(screen: Screen, labels: str) -> ChoiceModel | None:
    rows = screen.sound_rows()
    if not ChoiceModel.can_tell(rows, np.ones(len(rows.key), dtype=bool)):
        return None
    choice = ChoiceModel(rows)
    if labels == "chosen":
        return choice
    if not choice.is_evident:
        return None
    if choice.uses_hidden and screen.can_test:
        columns, of_shapes, shifted = screen.against_a_change_of_unit()
        factor = choice.log_bayes_factor() + of_shapes
        shifted |= choice.hidden_shift > _SHIFTED
        if factor < (_CHOSEN if labels == "random" else _SPOILT):
            if shifted:
                screen.suspect(columns)
            return None
        if factor < _CHOSEN and shifted:
            raise InputError(
                "The labelled rows differ from the unlabelled ones in the hidden "
                f"{screen.named(columns)}, and the data cannot tell why. If the rows to label were "
                "chosen by their values, pass ",
                Option("labels", "chosen"),
                ", which corrects for that. If they were picked at random, the unlabelled rows' "
                "hidden values are spoilt, as by another unit or instrument: mend them, or pass ",
                Option("labels", "random"),
                ", which sets them aside. If the unlabelled rows are the latest, pass ",
                Option("labels", "late"),
                ".",
            )
    if labels == "random":
        return None
    note(
        "The labelled rows differ from the unlabelled ones as if they had been chosen, so the "
        "results are corrected to hold for all the rows. If they were picked at random, pass ",
        Option("labels", "random"),
        ".",
    )
    return choice


def _come_later(data: TrainingData) -> bool:
    if data.time is None or not np.ptp(data.time):
        return False
    waiting, known = data.time[~data.labelled], data.time[data.labelled]
    if waiting.min() >= known.max():
        return True
    later, p_value = mannwhitneyu(waiting, known, alternative="greater", method="asymptotic")
    return bool(later >= _LATER * len(waiting) * len(known) and p_value < _P_VALUE)
