"""Loss inequality and relationship preserving regularization together."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from lupi.core.binary import BinaryScoreClassifier
from lupi.core.capabilities import Capabilities
from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.hidden import encode_hidden
from lupi.core.kernels import RelationshipKernel
from lupi.core.parameters import NON_NEGATIVE
from lupi.methods.hidden_columns import COLUMNS, positions_of
from lupi.methods.plain import plain_like
from lupi.methods.regularized import ALPHAS, RegularizedEstimator, SecondaryModel, rpr_couplings


@dataclass(kw_only=True, eq=False, repr=False)
class LIRRPRClassifier(
    RelationshipKernel, SecondaryModel, RegularizedEstimator, BinaryScoreClassifier
):
    """The terms of `LIRClassifier` and of `RPRClassifier` in one objective.

    Each term uses the rows that have a value in at least one of its columns; rows with none keep
    the ordinary loss alone. From Wang and Ji, "Classifier learning with hidden information"
    (2015), where it is RPR+LIR.

    Parameters
    ----------
    loss, alpha, hidden_alpha, hidden_weight, include_primary
        As in `LIRClassifier`.
    lir_coupling : float
        The `coupling` of `LIRClassifier`.
    rpr_coupling : float
        The `coupling` of `RPRClassifier`.
    feature_columns : list of names or positions, optional
        The hidden columns that the secondary model sees. By default, all.
    label_columns : list of names or positions, optional
        The hidden columns whose relationships are preserved. By default, all.
    kernel, gamma, degree, coef0, hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        As in `LIRClassifier`.
    relationship_kernel, relationship_gamma, relationship_degree, relationship_coef0
        The measure of relationship, as in `RPRClassifier`.
    multi_class, hidden_transformer, tol, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.

    Attributes
    ----------
    coef_, intercept_, hidden_coef_, hidden_intercept_, objective_, n_iter_
        As in `LIRClassifier`.
    """

    _rules: ClassVar[dict] = {
        "lir_coupling": NON_NEGATIVE,
        "rpr_coupling": NON_NEGATIVE,
        "feature_columns": COLUMNS,
        "label_columns": COLUMNS,
    }

    lir_coupling: float = 0.5
    rpr_coupling: float = 1.0
    feature_columns: Any = None
    label_columns: Any = None

    def _hidden_parts(
        self, data: TrainingData
    ) -> tuple[EncodedHidden | None, EncodedHidden | None]:
        if data.hidden is None:
            return None, None
        features = _select(data, self.feature_columns, "feature_columns")
        labels = _select(data, self.label_columns, "label_columns")
        encoded = self._encode_hidden(features)
        if labels is features:
            return encoded, encoded
        others = encode_hidden(self.hidden_transformer, labels)[1]
        if encoded is None and others is None and data.has_hidden.any():
            self._warn_no_hidden()
        return encoded, others

    def _couplings(self) -> tuple[float, float]:
        return self.lir_coupling, self.rpr_coupling

    def capabilities(self) -> Capabilities:
        couplings = rpr_couplings(self.relationship_kernel, 0.3, 3.0)
        grid = {"alpha": ALPHAS, "lir_coupling": [0.3, 0.9], "rpr_coupling": couplings}
        return replace(super().capabilities(), plain=plain_like(self), grid=grid)


def _select(data: TrainingData, columns: Any, parameter: str) -> TrainingData:
    if columns is None:
        return data
    return data.with_hidden_columns(positions_of(data.hidden, columns, parameter))
