"""Relationship preserving regularization."""

from dataclasses import dataclass, replace
from typing import Any

from lupi.core.binary import BinaryScoreClassifier
from lupi.core.capabilities import Capabilities
from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.kernels import RelationshipKernel
from lupi.core.numeric import ScoreRegressor
from lupi.methods.plain import plain_like
from lupi.methods.regularized import RegularizedEstimator, rpr_couplings


@dataclass(kw_only=True, eq=False, repr=False)
class _RPR(RelationshipKernel, RegularizedEstimator):
    coupling: float = 1.0

    _has_secondary = False

    def _hidden_parts(self, data: TrainingData) -> tuple[None, EncodedHidden | None]:
        return None, self._encode_hidden(data)

    def _couplings(self) -> tuple[float, float]:
        return 0.0, self.coupling

    def capabilities(self) -> Capabilities:
        couplings = rpr_couplings(self.relationship_kernel, 0.1, 1.0, 10.0)
        grid: dict[str, Any] = {"alpha": self._alphas(), "coupling": couplings}
        return replace(super().capabilities(), plain=plain_like(self), grid=grid)


@dataclass(kw_only=True, eq=False, repr=False)
class RPRClassifier(_RPR, BinaryScoreClassifier):
    """Relationship preserving regularization: hidden columns as further labels.

    The scores f = w.x + b should covary with each hidden column as the labels do. It minimizes

        sum_i L(y_i, f_i) + alpha/2 |w|^2
        + coupling/(2m) sum_j (sum_{i in O} (f_i - y_i) (h_ij - mean_j))^2

    O is the m rows that have hidden information; the others keep the ordinary loss alone. With
    the logistic loss the expected label tanh(f_i / 2) stands for f_i in the last term, which
    keeps the probabilities sound; the result is then a local optimum, reached by descent from the
    plain model. From Wang and Ji, "Classifier learning with hidden information" (2015).

    Parameters
    ----------
    loss : {"squared", "hinge", "squared_hinge", "logistic"}
        The loss L. Only the logistic loss gives `predict_proba`.
    alpha : float
        The ridge penalty on w.
    coupling : float
        The weight of the relationship term. The paper's gamma is coupling / m.
    kernel, gamma, degree, coef0
        As in `PlainClassifier`.
    relationship_kernel : {"linear", "rbf", "poly"} or callable
        The measure of relationship. With this kernel's centred matrix K on the hidden rows and
        r = f - y, the last term is `coupling/(2m) r'Kr`, the Hilbert-Schmidt criterion. "linear"
        gives the covariances above; "rbf" sees any dependence, and holds the whole matrix.
    relationship_gamma, relationship_degree, relationship_coef0
        That kernel's width, degree and constant.
    multi_class, hidden_transformer, tol, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.

    Attributes
    ----------
    coef_, intercept_, objective_, n_iter_
        As in `PlainClassifier`.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class RPRRegressor(_RPR, ScoreRegressor):
    """Relationship preserving regularization for a numeric target.

    The objective of `RPRClassifier`, with the losses of `PlainRegressor`. Rows without hidden
    information keep the ordinary loss alone. Under Huber's loss so do rows whose y is more than 10
    thresholds from the median, since the relationship term is squared and they would decide it.
    Wang and Ji treat classes only: this is our extension.

    Parameters
    ----------
    loss, threshold
        As in `PlainRegressor`.
    alpha, coupling, hidden_transformer
        As in `RPRClassifier`. The same values suit y in any unit.
    relationship_kernel, relationship_gamma, relationship_degree, relationship_coef0
        As in `RPRClassifier`.
    kernel, gamma, degree, coef0, tol, max_iter, random_state
        As in `RPRClassifier`.

    Attributes
    ----------
    coef_, intercept_, threshold_, objective_, n_iter_
        As in `PlainRegressor`.
    """
