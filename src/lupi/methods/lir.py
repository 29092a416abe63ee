"""Loss inequality regularization."""

from dataclasses import dataclass, replace

from lupi.core.binary import BinaryScoreClassifier
from lupi.core.capabilities import Capabilities
from lupi.core.numeric import ScoreRegressor
from lupi.methods.plain import plain_like
from lupi.methods.regularized import RegularizedEstimator, SecondaryModel


@dataclass(kw_only=True, eq=False, repr=False)
class _LIR(SecondaryModel, RegularizedEstimator):
    coupling: float = 0.5

    def _couplings(self) -> tuple[float, float]:
        return self.coupling, 0.0

    def capabilities(self) -> Capabilities:
        grid = {"alpha": self._alphas(), "coupling": [0.3, 0.9], "hidden_alpha": [30.0, 1.0]}
        return replace(super().capabilities(), plain=plain_like(self), grid=grid)


@dataclass(kw_only=True, eq=False, repr=False)
class LIRClassifier(_LIR, BinaryScoreClassifier):
    """Loss inequality regularization: hidden columns as the features of a second model.

    A model g = v.h + c on the hidden columns should fit no worse than the model f = w.x + b, so
    a row where f has the lower loss is taken as a sign of overfitting. With A_i = L(y_i, f_i) and
    B_i = L(y_i, g_i), it minimizes

        sum_i A_i + alpha/2 |w|^2 + hidden_alpha/2 |v|^2
        + sum_{i in O} (hidden_weight B_i + coupling max(0, B_i - A_i))

    O is the rows that have hidden information; the others keep the ordinary loss alone. From
    Wang and Ji, "Classifier learning with hidden information" (2015).

    Parameters
    ----------
    loss : {"squared", "hinge", "squared_hinge", "logistic"}
        The loss L. Only the logistic loss gives `predict_proba`.
    alpha : float
        The ridge penalty on w.
    coupling : float
        Up to 1 the objective is convex and the result is its optimum. Above 1 the result is a
        local optimum, reached by monotone descent from the solution for 1.
    hidden_alpha : float
        The ridge penalty on v.
    hidden_weight : float
        The weight of the secondary model's own loss.
    include_primary : bool
        Give the secondary model the visible columns too, before the hidden ones (LIR*).
    kernel, gamma, degree, coef0
        As in `PlainClassifier`.
    hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        The same for the secondary model.
    hidden_transformer : "auto", None or transformer
        "auto" one-hot encodes text, fills single missing cells and standardizes. None takes the
        hidden columns as they are.
    multi_class, tol, max_iter, random_state
        As in `PlainClassifier`.

    Attributes
    ----------
    coef_, intercept_, objective_, n_iter_
        w, b and how the solver ended, as in `PlainClassifier`.
    hidden_coef_, hidden_intercept_ : array
        v and c, on the output of `hidden_transformer_`.
    """

    loss: str = "logistic"


@dataclass(kw_only=True, eq=False, repr=False)
class LIRRegressor(_LIR, ScoreRegressor):
    """Loss inequality regularization for a numeric target.

    The objective of `LIRClassifier`, with the losses of `PlainRegressor`. Rows without hidden
    information keep the ordinary loss alone. Wang and Ji treat classes only: this is our extension.

    Parameters
    ----------
    loss, threshold
        As in `PlainRegressor`.
    alpha, coupling, hidden_alpha, hidden_weight, include_primary, hidden_transformer
        As in `LIRClassifier`. The same values suit y in any unit.
    kernel, gamma, degree, coef0, hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        As in `LIRClassifier`.
    tol, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.

    Attributes
    ----------
    coef_, intercept_, threshold_, objective_, n_iter_
        As in `PlainRegressor`.
    hidden_coef_, hidden_intercept_ : array, float
        v and c in y's units, on the output of `hidden_transformer_`.
    """
