"""Which arms a comparison runs, and which two of them make each row of its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lupi.assessment import arms
from lupi.assessment.runner import Arm
from lupi.auto import correction
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.parts import takes
from lupi.messages import InputError, Option, closest, listed, quoted
from lupi.registry import is_table_method

CONTROL, CEILING, AGAINST = "control", "ceiling", "against"
LABELS_ONLY = "predicted classes"
LABELLED_ROWS, HIDDEN_SHARE = "labelled rows", "hidden share"

_FEWEST_DEFAULT_ROWS = 20


class Contrast(NamedTuple):
    """A gain to measure: that of the arm named `arm` over the arm named `baseline`."""

    name: str
    role: str
    arm: str
    baseline: str


@dataclass
class Experiment:
    """`method` is the one that the verdict is about. A curve's points have its name as their role.

    A block has two contrasts: it alone over no hidden columns, and all of them over the others.
    """

    method: str
    arms: dict[str, Arm] = field(default_factory=dict)
    table: list[Contrast] = field(default_factory=list)
    curves: list[tuple[float, Contrast]] = field(default_factory=list)
    blocks: list[tuple[Contrast, Contrast]] = field(default_factory=list)

    @classmethod
    def of(cls, methods: Mapping[str, Arm], task: str) -> Self:
        """The methods with their plain counterparts, the control and the ceiling."""
        learners = [name for name, arm in methods.items() if Capabilities.of(arm.estimator).hidden]
        if not learners:
            raise ValueError(
                "None of the methods uses hidden information, so there can be no verdict. Add one "
                'that does, such as "auto". Distillation can teach any estimator as its student.'
            )
        made, first = cls(learners[0]), methods[learners[0]]
        for name in learners:
            made.arms[name] = methods[name]
            made.arms[plain_name(name)] = arms.plain_arm(methods[name].estimator)
            role = "verdict" if name == made.method else "further"
            made.table.append(Contrast(name, role, name, plain_name(name)))
        beside = [
            *((name, "reference", arm) for name, arm in methods.items() if name not in learners),
            (CONTROL, CONTROL, replace(first, alter=arms.shuffle_hidden)),
            (CEILING, CEILING, arms.ceiling_arm(first, task)),
        ]
        for name, role, arm in beside:
            made.arms[name] = arm
            made.table.append(Contrast(name, role, name, plain_name(made.method)))
        return made

    def add_curves(self, labelled: Any, hidden: Any, most: int, n_classes: int) -> None:
        """`most` is the number of labelled rows on the largest training side."""
        counts, shares = _labelled_counts(labelled, most, n_classes), _hidden_shares(hidden)
        for name in [row.name for row in self.table if row.role in ("verdict", "further")]:
            # The last point of either curve is the table's own row, which is not fitted again.
            method, plain = whole = self.arms[name], self.arms[plain_name(name)]
            for count in counts:
                alter = partial(arms.keep_labelled_rows, count=count)
                pair = replace(method, alter=alter), replace(plain, alter=alter)
                self._add_point(name, LABELLED_ROWS, count, pair if count < most else whole)
            for share in shares:
                pair = replace(method, alter=partial(arms.keep_hidden_rows, share=share)), plain
                self._add_point(name, HIDDEN_SHARE, share, pair if share < 1 else whole)

    def add_blocks(self, blocks: Any, data: TrainingData) -> None:
        method, count = self.arms[self.method], data.hidden.shape[1]
        for block, inside in _block_positions(blocks, data.hidden).items():
            only, without = f"{self.method}, only {block}", f"{self.method}, without {block}"
            outside = sorted(set(range(count)) - set(inside))
            self.arms[only] = arms.block_arm(method, inside, count)
            self.arms[without] = arms.block_arm(method, outside, count)
            alone = Contrast(block, "alone", only, plain_name(self.method))
            self.blocks.append((alone, Contrast(block, "lost", self.method, without)))

    def add_against(self, model: Any, ranked: bool) -> None:
        """Scores that are `ranked` beat mere labels, so against those the method gives labels."""
        self.arms[AGAINST] = Arm(model, raw=not is_table_method(model))
        if ranked and not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
            self.arms[LABELS_ONLY] = replace(self.arms[self.method], labels_only=True)

    def tell(self, labelling: str) -> None:
        """Hand every arm the decision. The user's model is corrected only if it does so itself."""
        references = [row.arm for row in self.table if row.role == "reference"]
        for name, arm in self.arms.items():
            weighted = name != AGAINST and correction.needs_weights(arm.estimator, labelling)
            if weighted and name in references:
                weighted = takes(arm.estimator, "sample_weight")
            elif weighted:
                correction.check_takes_weights(arm.estimator, name)
            estimator = correction.told(arm.estimator, labelling)
            self.arms[name] = replace(arm, estimator=estimator, reweighted=weighted)

    @property
    def challenger(self) -> str:
        """The arm that is set against the user's model."""
        return LABELS_ONLY if LABELS_ONLY in self.arms else self.method

    def _add_point(self, method: str, curve: str, value: float, pair: tuple[Arm, Arm]) -> None:
        name = f"{method}, {curve} {value}"
        self.arms |= {name: pair[0], plain_name(name): pair[1]}
        self.curves.append((value, Contrast(method, curve, name, plain_name(name))))


def plain_name(name: str) -> str:
    return f"{name} (plain)"


def _block_positions(asked: Any, hidden: Any) -> dict[str, list[int]]:
    if isinstance(asked, bool | np.bool_ | None) and not asked:
        return {}
    if hidden.ndim > 2:
        raise InputError(
            Option("blocks"), f" needs hidden columns, but hidden has the shape {hidden.shape}."
        )
    labels = list(hidden.columns if isinstance(hidden, pd.DataFrame) else range(hidden.shape[1]))
    if isinstance(asked, bool | np.bool_):
        asked = labels
    if not isinstance(asked, Mapping):
        asked = {column: [column] for column in _as_list(asked)}
    return {str(block): _positions(block, columns, labels) for block, columns in asked.items()}


def _positions(block: Any, columns: Any, labels: list[Any]) -> list[int]:
    columns = _as_list(columns)
    if not columns:
        raise InputError(f"The block {quoted(block)} in ", Option("blocks"), " has no columns.")
    for column in columns:
        if column not in labels:
            close = closest(str(column), map(str, labels))
            hint = f"Did you mean {quoted(close)}?" if close else f"Those are {listed(labels)}."
            raise InputError(
                Option("blocks"), f" names {quoted(column)}, which is no hidden column. {hint}"
            )
    return [position for position, label in enumerate(labels) if label in columns]


def _as_list(columns: Any) -> list[Any]:
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    return list(columns) if several else [columns]


def _labelled_counts(asked: Any, most: int, n_classes: int) -> list[int]:
    fewest = 2 * n_classes
    halves = [
        n for n in (most // 8, most // 4, most // 2) if n >= max(fewest, _FEWEST_DEFAULT_ROWS)
    ]
    counts = _points(asked, default=[*halves, most])
    if not all(isinstance(count, Integral) and fewest <= int(count) <= most for count in counts):
        raise ValueError(
            f"labelled_curve must be True or hold whole numbers from {fewest} to {most}, the "
            f"labelled rows that a split trains on; got {asked!r}."
        )
    return sorted({int(count) for count in counts})


def _hidden_shares(asked: Any) -> list[float]:
    shares = _points(asked, default=[0.25, 0.5, 0.75, 1])
    if not all(isinstance(share, Real) and 0 <= float(share) <= 1 for share in shares):
        raise ValueError(f"hidden_curve must be True or hold shares from 0 to 1; got {asked!r}.")
    return sorted({float(share) for share in shares})


def _points(asked: Any, default: list[Any]) -> list[Any]:
    if isinstance(asked, bool | np.bool_ | None):
        return default if asked else []
    return [asked] if isinstance(asked, Real) else list(asked)
