"""SVM+: the slack of each row is a function of its hidden information."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from lupi.core.binary import Decomposition
from lupi.core.capabilities import Capabilities
from lupi.core.parameters import NONE, POSITIVE, one_of
from lupi.core.problem import Fit, Problem
from lupi.messages import HiddenInformationWarning, warn
from lupi.methods.tied_svms import TiedSVMClassifier
from lupi.methods.two_spaces import COSTS
from lupi.predictors.predictor import Predictor


@dataclass(frozen=True)
class _SlackFit(Fit):
    collapsed: bool


@dataclass(kw_only=True, eq=False, repr=False)
class SVMPlusClassifier(TiedSVMClassifier):
    """SVM+: a correcting function g = v.h + c of the hidden columns stands in for the slack.

    Our formulation of Vapnik and Vashist, "A new learning paradigm: learning using privileged
    information" (2009). With f = w.x + b, it minimizes

        |w|^2/2 + hidden_alpha/2 |v|^2 + C sum_{i in O} g_i

    subject to y_i f_i >= 1 - g_i and g_i >= 0. O is the rows that have hidden information; the
    others pay the ordinary loss, so with none this is the SVM.

    On noisy data the linear model often has the exact optimum w = 0. The fit then warns: set
    `slack_penalty`, or use the squared hinge.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge"}
        The squared hinge (Li et al., 2016) costs C/2 g_i^2 and drops g_i >= 0.
    C : float
        The cost of slack.
    hidden_alpha : float
        The ridge penalty on v.
    slack_penalty : float or None
        If given, each margin may also use an ordinary slack z_i >= 0, at the cost
        slack_penalty C z_i. For the hinge, values up to 1 give the plain SVM; try 1.5 to 10.
    kernel, gamma, degree, coef0, hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        The kernels on X and on the hidden columns, as in `PlainClassifier`. Linear by default.
    multi_class, hidden_transformer, tol, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.
    cache_size : float
        The megabytes that a kernel fit may use for kernel values, as in SVC.

    Attributes
    ----------
    coef_, intercept_, hidden_coef_, hidden_intercept_, objective_
        As in `LIRClassifier`.
    """

    _secondary_classifies = False
    _rules: ClassVar[dict] = {
        "loss": one_of("hinge", "squared_hinge"),
        "slack_penalty": NONE | POSITIVE,
    }

    loss: str = "hinge"
    hidden_alpha: float = 1.0
    slack_penalty: float | None = None

    def _solve(self, problem: Problem) -> Fit:
        from lupi.solvers.svm_plus import SlackLoss

        cost, squared = self.C * problem.weight, self.loss == "squared_hinge"
        loss = SlackLoss(problem.y, cost, problem.observed, self.slack_penalty, squared)
        fit, variance = self._solve_tied(problem, loss, self.hidden_alpha)
        # At a true w = 0, stopping at `tol` leaves scores whose variance is below it.
        return _SlackFit(**vars(fit), collapsed=variance <= min(max(self.tol, 1e-10), 1e-3))

    def _join(self, parts: Decomposition, fits: list[Any]) -> Predictor:
        predictor = super()._join(parts, fits)
        count = sum(fit.collapsed for fit in fits)
        if count:
            where = f" in {count} of {len(fits)} binary problems" if len(fits) > 1 else ""
            lower = "slack_penalty=2" if self.slack_penalty is None else "a lower slack_penalty"
            other = ', loss="squared_hinge"' if self.loss == "hinge" else ""
            warn(
                HiddenInformationWarning(
                    f"SVM+ collapsed to w = 0{where}: to within tol, the best model ignores X and "
                    f"leaves everything to the slack. Try {lower}{other} or, if C is tiny, a "
                    "larger C."
                )
            )
        return predictor

    def capabilities(self) -> Capabilities:
        penalties = [1.5, 4.0] if self.loss == "hinge" else [1.5, None]
        grid: dict[str, Any] = {"C": COSTS, "hidden_alpha": [30.0, 0.3], "slack_penalty": penalties}
        # A constraint holds however light its row is, so one slack would have to cover both labels.
        return replace(super().capabilities(), grid=grid, soft_labels=False)

    def _plain_loss(self) -> tuple[str, float]:
        return self.loss, (1 if self.loss == "hinge" else 2) / self.C
