"""Whether to train with hidden columns that are at hand. That takes less proof than a verdict."""

from enum import Enum

import numpy as np
import pandas as pd

from lupi.assessment.experiment import CEILING, plain_name
from lupi.assessment.statistics import ROUNDING, verdict_of

# The p-value of a loss of one standard error.
_LIKELY_LOSS = 0.32


class Reason(Enum):
    PROVEN = "proven"
    LIKELY = "likely"
    USUAL = "usual"
    DRIFT = "drift"
    CHOICE = "choice"
    HARMFUL = "harmful"
    UNUSED = "unused"
    UNINFORMATIVE = "uninformative"
    LOSS = "loss"

    @property
    def advice(self) -> str:
        skipping = Reason.HARMFUL, Reason.UNUSED, Reason.UNINFORMATIVE, Reason.LOSS
        return "skip" if self in skipping else "use"


def advise(
    method: str,
    table: pd.DataFrame,
    scores: pd.DataFrame,
    *,
    is_auto: bool,
    drifts: bool,
    chosen_by_hidden: bool,
) -> Reason:
    """Auto leaves out columns that tell nothing, and on real tables mostly gains from the others.

    So where it keeps them, only a loss of a standard error speaks against them. Other methods have
    no such record, and have to show a gain.
    """
    row, plain = table.loc[method], scores[plain_name(method)]
    verdict = verdict_of(row["low"], row["high"])
    if verdict != "no evidence":
        return Reason.PROVEN if verdict == "helps" else Reason.HARMFUL
    if chosen_by_hidden:
        return Reason.CHOICE
    if drifts:
        return Reason.DRIFT
    if np.mean(np.abs(scores[method] - plain) > ROUNDING * np.abs(plain)) < 0.5:
        return Reason.UNUSED
    if not is_auto and table.loc[CEILING, "gain"] <= 0:
        return Reason.UNINFORMATIVE
    if row["gain"] > 0:
        return Reason.LIKELY
    return Reason.USUAL if is_auto and row["p_value"] > _LIKELY_LOSS else Reason.LOSS
