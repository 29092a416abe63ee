"""Rows in the form that every learner takes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lupi.boosting.parts import Parts


@dataclass(frozen=True)
class Design:
    """`inputs` (rows by columns) feed F1, and `features` (options by columns) feed F2.

    Both may be dense or sparse. For bags they are sums over patches, which trees need singly:
    `patches` has the descriptor behind each option, and `pool` its weight in each row.
    """

    inputs: Any
    features: Any
    parts: Parts
    patches: Any = None
    pool: Any = None

    def take(self, rows: np.ndarray) -> "Design":
        pool = None if self.pool is None else self.pool[rows]
        return replace(self, inputs=self.inputs[rows], parts=self.parts.take(rows), pool=pool)
