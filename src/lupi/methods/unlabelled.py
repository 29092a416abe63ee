"""What the estimators that learn from unlabelled rows have in common."""

from typing import Any, ClassVar

import numpy as np

from lupi.core import validation
from lupi.core.base import HiddenClassifier
from lupi.core.parameters import BOOLEAN, Rule
from lupi.solvers.arrays import Floats, Indices

UNLABELLED = -1


class PartlyLabelledClassifier(HiddenClassifier):
    """Takes None or NaN as a label, and can switch its hidden parts off with `use_hidden`."""

    _takes_unlabelled = True
    _rules: ClassVar[dict[str, Rule]] = {"use_hidden": BOOLEAN}
    use_hidden: bool

    @property
    def _uses_hidden(self) -> bool:  # type: ignore[override]
        return bool(self.use_hidden)

    def _weighted_rows(
        self, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Indices, Indices, Floats]:
        """Set `classes_`. Return the rows of positive weight, their classes and their weights."""
        labels, labelled = validation.split_labels(y)
        if len(labelled) != n_rows:
            raise ValueError(f"y has {len(labelled)} rows but X has {n_rows}.")
        weight = validation.check_weights(sample_weight, n_rows)
        kept = np.flatnonzero(weight)
        self.classes_, codes = validation.encode_labels(labels[weight[labelled] > 0])
        classes = np.full(len(kept), UNLABELLED)
        classes[labelled[kept]] = codes
        return kept, classes, weight[kept]
