"""The default model for numbers, which needs no tuning."""

from dataclasses import replace
from typing import Any

import numpy as np

from lupi.auto.estimator import AutoEstimator
from lupi.core.base import HiddenRegressor
from lupi.core.data import TrainingData
from lupi.core.target import NumberTarget
from lupi.messages import Quote, counted, note
from lupi.predictors.conformal import Conformal
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, mean_and_std

# A value is an outlier if it lies outside the bulk of the values by this many times their range.
_FENCE = 3.0
# With fewer distinct values than this, or more than this share of the rows outside, none is.
_FEWEST_VALUES, _MOST_OUTLIERS = 8, 0.05


class AutoRegressor(HiddenRegressor, AutoEstimator):
    """An average of kernel and tree models of a number, with prediction intervals.

    Each of these is fitted once to the labels and once to a teacher that sees the hidden columns,
    on labelled and unlabelled rows alike. The loss is squared error, so a prediction is a mean.
    The target's unit does not matter. A few values far outside the rest are winsorized for
    training, with a note.

    X and `hidden` may be raw data frames, with text, categories, dates and missing cells.

    Parameters
    ----------
    use_hidden : bool, default=True
        False leaves out the teacher's students and changes nothing else: the baseline for a gain.
    labels, valid, backbone, random_state
        As in `AutoClassifier`.

    Attributes
    ----------
    n_features_in_, feature_names_in_, labelling_, students_
        As in `AutoClassifier`.
    """

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Bounds that hold the true number for about a share `level` of new rows.

        They are conformal, from the errors on held-out rows, and wider at predictions where those
        were larger. Like the predictions, they keep to a rating's scale, and are not negative if no
        label was. Of n labelled rows, a level above n / (n + 1) gives no bound, and a warning.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_columns)
            The visible columns.
        level : float, default=0.9
            Above 0 and below 1.

        Returns
        -------
        array of shape (n_rows, 2)
            The lower and the upper bound.
        """
        return self._answer("interval", X, level=level)

    def _fit(self, data: TrainingData) -> Predictor:
        labelled = data.labelled
        if labelled.sum() < 2:
            raise ValueError("AutoRegressor needs at least 2 labelled rows, but got 1 sample.")
        standardized, weight = np.full(len(data), np.nan), data.weight[labelled]
        centre, scale = mean_and_std(y := _winsorized(data.target.values[labelled], weight), weight)
        if not scale:
            note(f"The target is {y[0]:.6g} in every labelled row, so that is the only prediction.")
        standardized[labelled] = (y - centre) / (scale or 1.0)
        encoder, ensemble = self._fit_ensemble(replace(data, target=NumberTarget(standardized)))
        self.students_ = ensemble.records("rmse", scale * np.sqrt(2 * ensemble.losses))
        checked = ensemble.rows.validation
        truth, weight = data.target.values[checked], ensemble.rows.label_weight[checked]
        held_out, count = centre + scale * ensemble.held_out[:, 0], weight.sum().round(6)
        link = Conformal.fit(truth, held_out, weight, count, data.target.limits)
        return Predictor(ensemble.scores(scale, centre), link, encoder)


def _winsorized(y: Floats, weight: Floats) -> Floats:
    """Under squared error, one mistyped value would decide the whole model.

    The bulk is all but the most extreme distinct values, whose share falls as their number grows.
    So with enough rows a long tail is left as it is, and the predictions are its mean.
    """
    values = np.unique(y)
    if len(values) < _FEWEST_VALUES:
        return y
    extreme = int(np.ceil(np.sqrt(len(values)) / 2))
    low, high = values[extreme], values[-1 - extreme]
    fences = low - _FENCE * (high - low), high + _FENCE * (high - low)
    outside = (y < fences[0]) | (y > fences[1])
    if not outside.any() or np.average(outside, weights=weight).round(9) > _MOST_OUTLIERS:
        return y
    winsorized = np.clip(y, *fences)
    worst = np.abs(y - winsorized).argmax()
    note(
        f"The target is far outside its other values in {counted(int(outside.sum()), 'row')}, "
        "which training winsorizes",
        Quote(f": {y[worst]:.6g} counts as {winsorized[worst]:.6g}"),
        ". If such values are mistakes, correct them. If the target has a long tail, consider its "
        "logarithm.",
    )
    return winsorized
