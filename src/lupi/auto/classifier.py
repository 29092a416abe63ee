"""The default model for classes, which needs no tuning."""

from lupi.auto.estimator import AutoEstimator
from lupi.core.base import HiddenClassifier
from lupi.core.data import TrainingData
from lupi.predictors.links import Softmax
from lupi.predictors.predictor import Predictor


class AutoClassifier(HiddenClassifier, AutoEstimator):
    """An average over ways of using hidden information, the plain model among them.

    The plain members are kernel ridge regressions on the label, with penalties from the marginal
    likelihood. The hidden members fit the same students to a teacher that sees the hidden columns
    (Lopez-Paz et al., "Unifying distillation and privileged information", 2016), on labelled and
    unlabelled rows alike. Logistic and LightGBM students join each side that has 300 rows to
    train on. Held-out rows calibrate the probabilities, and move the weights from their defaults
    as far as their number allows. Hidden columns that show no relation to the label are left out.

    X and `hidden` may be raw data frames, with text, categories, dates and missing cells.
    A labelled row without hidden information trains on its label.

    Parameters
    ----------
    use_hidden : bool, default=True
        False switches the hidden members off and changes nothing else: the baseline for a gain.
    labels : {"auto", "random", "chosen", "late"}, default="auto"
        Why some rows have no label. "chosen": the rows to label were picked by their columns, and
        predictions are corrected to hold for all the rows. "late": the unlabelled rows are the
        latest, and may have drifted. "auto" tells "random" from "chosen", and raises ValueError if
        it cannot tell a choice from spoilt hidden values.
    valid : list of numbers
        Real values, which would otherwise be taken for a code of a missing one or for a wild cell.
    backbone : str, optional
        The network that embeds a column of paths of images: a name on the Hugging Face hub, or a
        folder. By default DINOv2-small.
    random_state : int, RandomState or None, default=0
        Decides the folds, the kernels' landmarks and the trees' columns. The number of
        threads never changes the model.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    labelling_ : str
        "random", "chosen" or "late": how the fit took the labels.
    students_ : list of dict
        The rows of `summary()`.
    """

    def _fit(self, data: TrainingData) -> Predictor:
        encoder, ensemble = self._fit_ensemble(data)
        self.students_ = ensemble.records("log_loss", ensemble.losses)
        return Predictor(ensemble.scores(), Softmax(), encoder)
