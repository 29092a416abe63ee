"""Measuring a gain where the latest rows have hidden values and no label yet.

Forward splits never train on those rows, and so measure another model than the one that is fitted.
Folds that ignore time do, but they can be wrong, even in sign, if the outcome drifts.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import f_oneway, pearsonr

from lupi.assessment.inference import Test
from lupi.assessment.statistics import CONFIDENCE, Measured
from lupi.auto.labels import Labelling, examine_labels
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.messages import Doubt
from lupi.model_selection.splits import units_of

# With fewer late rows than this for each labelled one, forward splits miss nothing.
_FEWEST_LATE = 0.1
_PERIODS, _UNITS_PER_PERIOD, _FALSE_ALARMS = 4, 5, 0.01


def late_rows_matter(labelling: Labelling, method: Any) -> bool:
    """Whether the method has enough late rows to learn from."""
    data = labelling.data
    late = np.sum(data.has_hidden & ~data.labelled)
    enough = late >= _FEWEST_LATE * data.labelled.sum()
    return bool(labelling.kind == "late" and enough and Capabilities.of(method).unlabelled)


def drift_doubts(data: TrainingData, ignoring_time: bool) -> list[Doubt]:
    """A doubt if the outcome changes among the labelled rows, or seems to in the late ones."""
    if data.time is not None and _labels_drift(data):
        sign = "its level changes over the labelled rows' times"
    elif (model := examine_labels(data, "chosen").choice) and model.is_evident:
        sign = "the late rows' columns point to another level than the labelled rows have"
    else:
        return []
    folds = " Folds that ignore time can then mistake a gain for a loss, so none is concluded."
    check = " Check the model when later labels arrive."
    return [Doubt(f"The outcome drifts: {sign}.{folds * ignoring_time}{check}")]


def _labels_drift(data: TrainingData) -> bool:
    """By a trend, or by a difference between periods. A group counts once."""
    assert data.time is not None
    weight = data.target.score_weight(data.weight)
    rows = np.flatnonzero(weight)
    units, weight = np.unique(units_of(data)[rows], return_inverse=True)[1], weight[rows]
    time = np.bincount(units, data.time[rows]) / np.bincount(units)
    ranks = data.target.ranks[rows]
    residuals = weight[:, None] * (ranks - weight @ ranks / weight.sum())
    columns = [np.bincount(units, each) for each in residuals.T if np.ptp(each)]
    if len(time) < _PERIODS * _UNITS_PER_PERIOD or not np.ptp(time):
        return False
    period = np.searchsorted(np.quantile(time, np.arange(1, _PERIODS) / _PERIODS), time)
    p_values = [pearsonr(time, column).pvalue for column in columns]
    if np.ptp(period):
        periods = [period == each for each in np.unique(period)]
        p_values += [f_oneway(*(column[p] for p in periods)).pvalue for column in columns]
    return bool(np.min(p_values) < _FALSE_ALARMS / 2 / max(len(columns) - 1, 1))


@dataclass(frozen=True)
class UnderDrift:
    """A test that proves no loss: the interval of one reaches `open_to`, which is 0 or more."""

    test: Test
    open_to: float

    def measure(self, arm: str, baseline: str, confidence: float = CONFIDENCE) -> Measured:
        found = self.test.measure(arm, baseline, confidence)
        if found.gain >= 0:
            return found
        return replace(found, high=max(found.high, self.open_to), p_value=np.nan)
