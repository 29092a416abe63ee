"""A user's own network under the estimator contract."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import clone
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import validate_data
from torch import Tensor, nn

from lupi.core import parameters as rule
from lupi.core.base import HiddenClassifier, HiddenEstimator, HiddenRegressor
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.model_selection.folds import assign_folds, row_keys
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Indices, dense
from lupi.torch.losses import DistillationLoss, LIRLoss, RPRLoss, without_autocast
from lupi.torch.objectives import Batches, unreduced
from lupi.torch.tasks import Logits, OneNumber, Task
from lupi.torch.training import (
    NetworkOutput,
    Schedule,
    as_input,
    evaluating,
    seeded_torch,
    start_training,
    train,
)
from lupi.torch.tram import TRAM

_MODULE = rule.NONE | rule.Rule("a module or a function that makes one", callable)
_DEFAULT_WIDTH = 64


@dataclass(eq=False, repr=False)
class _Network(HiddenEstimator):
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hidden": True, "groups": True}

    _outputs: ClassVar[type[Task]]
    _plain_advice = "use_hidden=False"
    _rules: ClassVar[dict[str, rule.Rule]] = {
        "module": _MODULE,
        "hidden_module": _MODULE,
        "loss": rule.NONE | rule.Rule("a function of the output and the target", callable),
        "method": rule.one_of("lir", "rpr", "distillation", "tram"),
        "coupling": rule.NONE | rule.NON_NEGATIVE,
        "learning_rate": rule.POSITIVE,
        "weight_decay": rule.NON_NEGATIVE,
        "batch_size": rule.COUNT,
        "validation_fraction": rule.NONE
        | rule.number("a number above 0 and at most 0.5", lambda value: 0 < value <= 0.5),
        "device": rule.Rule("a device", lambda value: isinstance(value, str | torch.device)),
    }

    module: Any = None
    hidden_module: Any = None
    loss: Callable[[Tensor, Tensor], Tensor] | None = None
    _: KW_ONLY
    method: str = "lir"
    coupling: float | None = None
    hidden_weight: float = 1.0
    imitation: float = 0.5
    temperature: float = 1.0
    use_hidden: bool = True
    learning_rate: float = 0.003
    weight_decay: float = 0.01
    batch_size: int = 32
    max_iter: int = 200
    validation_fraction: float | None = 0.2
    n_iter_no_change: int = 10
    hidden_transformer: Any = "auto"
    device: Any = "cpu"
    random_state: Any = 0

    def fit(
        self, X: Any, y: Any, *, hidden: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Train copies of the modules.

        Parameters
        ----------
        X : array or tensor of shape (n_rows, ...)
            It reaches `module` unscaled, in the dtype of its weights.
        y : array of shape (n_rows,)
            With `method="distillation"`, None or NaN marks an unlabelled row.
        hidden : array, tensor, data frame or series with n_rows rows, optional
            A row that is all missing has no hidden information.
        sample_weight : array of shape (n_rows,), optional
            Rows are drawn into batches in proportion to it.
        groups : array of shape (n_rows,), optional
            Rows that early stopping holds out together.
        """
        rows = {"hidden": hidden, "sample_weight": sample_weight, "groups": groups}
        return self._fit_input(X, _as_array(y), **{n: _as_array(v) for n, v in rows.items()})

    def capabilities(self) -> Capabilities:
        """What this estimator can do, for `compare` and `TableModel`."""
        return Capabilities(
            hidden=bool(self.use_hidden),
            unlabelled=self.method == "distillation",
            raw_frames=self.module is not None,
            plain=clone(self).set_params(use_hidden=False) if self.use_hidden else None,
        )

    def _check_X(self, X: Any, *, reset: bool) -> Any:
        X = _as_array(X)
        if getattr(X, "ndim", 2) <= 2:
            return super()._check_X(X, reset=reset)
        return validate_data(self, X, reset=reset, allow_nd=True, dtype=[np.float32, np.float64])

    def _check_hidden(self, data: TrainingData) -> None:
        if not data.has_hidden.any():
            self._warn_no_hidden()

    def _fit(self, data: TrainingData) -> Predictor:
        rng = check_random_state(self.random_state)
        task, device = self._outputs(data), torch.device(self.device)
        hidden, observed = self._hidden_rows(data)
        held_out = self._held_out(data, rng)
        seed = int(rng.randint(2**31 - 1))
        with seeded_torch(seed, device), without_autocast(device):
            self.module_ = self._build(self.module, data.X, task)
            self.hidden_module_: nn.Module | None = None
            loss, dtype = unreduced(self.loss, self.module_), next(self.module_.parameters()).dtype
            batches = Batches(data.X, task, hidden, observed, loss, dtype)
            trainer = partial(self._train, batches, data, held_out, seed)
            objective, usable = self._objective(batches, trainer)
            trained = [self.module_, self.hidden_module_ if self.method == "lir" else None]
            self.n_iter_, history = trainer(trained, data.X, objective, usable, data.labelled)
        self.validation_history_ = np.array(history)
        output = NetworkOutput(self.module_)
        return task.predictor(output, output(data.X[:1]).shape[1])

    def _objective(self, batches: Batches, trainer: Callable) -> tuple[Callable, np.ndarray]:
        """The function of a batch's rows to minimize, and a mask of the rows to train on."""
        labelled, observed = batches.task.target.labelled, batches.observed
        coupling: dict[str, Any] = {} if self.coupling is None else {"coupling": self.coupling}
        if self.method == "tram":
            self.module_, hidden = self._as_tram(batches)
            self.hidden_module_ = self.module_.hidden_head
            return partial(replace(batches, hidden=hidden).tram, self.module_), labelled
        if not (labelled & observed).any():
            return partial(batches.plain, self.module_, batches.X), labelled
        if self.method == "rpr":
            return partial(batches.rpr, self.module_, RPRLoss(**coupling)), labelled
        second = self.hidden_module_ = self._build_second(
            self.hidden_module, batches.hidden, batches
        )
        if self.method == "lir":
            lir = LIRLoss(hidden_weight=self.hidden_weight, **coupling)
            return partial(batches.lir, self.module_, second, lir), labelled
        both = labelled & observed
        trainer(
            [second], batches.hidden, partial(batches.plain, second, batches.hidden), both, both
        )
        term = DistillationLoss(self.imitation, self.temperature, "none", batches.task.name)
        outputs = NetworkOutput(second)(batches.hidden)
        return partial(batches.distillation, self.module_, outputs, term), labelled | observed

    def _train(
        self,
        batches: Batches,
        data: TrainingData,
        held_out: np.ndarray,
        seed: int,
        modules: list[Any],
        inputs: Any,
        objective: Callable[[Indices], Tensor],
        usable: np.ndarray,
        scored: np.ndarray,
    ) -> tuple[int, list[float]]:
        """Train on `usable` rows while the first module's held-out loss on `scored` ones falls."""
        if not (usable & ~held_out).any():
            held_out = np.zeros_like(held_out)
        checked = np.flatnonzero(scored & held_out)
        check = partial(batches.held_out_loss, modules[0], inputs, checked, data.weight)
        limits = self.batch_size, self.max_iter, self.n_iter_no_change
        return train(
            nn.ModuleList([module for module in modules if module is not None]),
            objective,
            check if len(checked) else None,
            np.flatnonzero(usable & ~held_out),
            data.weight,
            Schedule(self.learning_rate, self.weight_decay, *limits),
            np.random.RandomState(seed),
        )

    def _hidden_rows(self, data: TrainingData) -> tuple[Any, np.ndarray]:
        """The hidden values with zeros in the rows that have none, and a mask of the others."""
        observed = data.has_hidden
        if getattr(data.hidden, "ndim", 2) > 2:
            values = check_array(
                data.hidden, allow_nd=True, ensure_all_finite="allow-nan", input_name="hidden"
            )
            return np.nan_to_num(values), observed
        if (encoded := self._encode_hidden(data)) is None:
            return None, np.zeros_like(observed)
        values = np.zeros((len(data), encoded.values.shape[1]))
        values[encoded.rows] = dense(encoded.values)
        return values, observed

    def _held_out(self, data: TrainingData, rng: np.random.RandomState) -> np.ndarray:
        """One fold, with the unlabelled rows of its groups. Too few rows to spare give none."""
        n_folds = round(1 / (self.validation_fraction or math.inf))
        if not 0 < n_folds <= data.labelled.sum() / 2:
            return np.zeros(len(data), dtype=bool)
        flat = data.X.reshape(len(data), -1) if data.X.ndim > 2 else data.X
        key = row_keys(flat, data.labelled, rng)
        fold = assign_folds(key, data.target, data.weight, n_folds, data.groups)
        units = key if data.groups is None else data.groups
        return np.isin(units, units[data.labelled & (fold == fold.max())]) & fold.any()

    def _build(self, given: Any, inputs: Any, task: Task) -> nn.Module:
        """A module of our own to train, whose lazy layers have taken their shapes."""
        given = _default_module(task.n_outputs, torch.float64) if given is None else given
        module = deepcopy(given) if isinstance(given, nn.Module) else given()
        if not isinstance(module, nn.Module) or next(module.parameters(), None) is None:
            raise ValueError(f"A module must be a torch.nn.Module with weights, not {module!r}.")
        start_training(module.to(self.device))
        rows = as_input(inputs[:2], module).requires_grad_().clone()
        try:
            with evaluating(module):
                output = module(rows).reshape(len(rows), -1)
        except RuntimeError as error:
            raise ValueError(
                f"{type(module).__name__} does not take rows of shape {inputs.shape[1:]}: {error}"
            ) from error
        task.check(output)
        return module

    def _build_second(self, given: Any, inputs: Any, batches: Batches) -> nn.Module:
        """By default it has the outputs of the first module, which the loss is written for."""
        if given is None:
            width = NetworkOutput(self.module_)(batches.X[:1]).shape[1]
            given = _default_module(width, batches.dtype)
        return self._build(given, inputs, batches.task)

    def _as_tram(self, batches: Batches) -> tuple[TRAM, np.ndarray]:
        """The model, and the hidden values. Without any, its hidden head is given zeros."""
        module = self.module_
        if isinstance(module, TRAM):
            trunk, head, given = module.trunk, module.head, module.hidden_head
        elif isinstance(module, nn.Sequential) and len(module) > 1:
            trunk, head, given = nn.Sequential(*list(module)[:-1]), module[-1], self.hidden_module
        else:
            raise ValueError(
                "method='tram' needs a TRAM as its module, or a Sequential that ends in the head."
            )
        with torch.no_grad(), evaluating(module):
            width = trunk(as_input(batches.X[:1], module)).numel()
        given = given if given is None or isinstance(given, nn.Module) else given()
        if (hidden := batches.hidden) is None:
            layers = given.modules() if given is not None else ()
            wanted = next((each.in_features for each in layers if isinstance(each, nn.Linear)), 0)
            hidden = np.zeros((len(batches.observed), max(wanted - width, 1)))
        both = np.zeros((2, width + hidden[0].size))
        hidden_head = self._build_second(given, both, batches).to(batches.dtype)
        return TRAM(trunk, head, hidden_head), hidden

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class NetworkClassifier(_Network, HiddenClassifier):
    """Your own PyTorch module, trained with the help of hidden information.

    A row without hidden information has the ordinary loss alone. For TRAM it has zeros in their
    place, and so has every row of its plain counterpart.

    Parameters
    ----------
    module : module, or function that makes one, optional
        From a batch of X to a logit for each class, or to one for the second of two. A module is
        copied with its weights, and its frozen parts stay so. A function is called under the seed.
        The default has one layer of 64 units. For "tram" it is a `TRAM`, or a `Sequential` that
        ends in the head.
    hidden_module : module, or function that makes one, optional
        The same from the hidden values: LIR's second model, or the teacher. For "tram" it is the
        head that sees the features and the hidden values. "rpr" has none.
    loss : callable, optional
        `loss(output, target)`, with a value for each row. A loss module's `reduction` is set for
        you. The target is the class from 0, as a column of floats if there is one output. The
        default is cross-entropy.
    method : {"lir", "rpr", "distillation", "tram"}, default="lir"
    coupling, hidden_weight, imitation, temperature
        As in `LIRLoss`, `RPRLoss` and `DistillationLoss`, with their defaults.
    use_hidden : bool, default=True
        False gives the baseline for a gain.
    learning_rate, weight_decay : float, default=0.003 and 0.01
        Those of AdamW.
    batch_size : int, default=32
    max_iter : int, default=200
        The most epochs.
    validation_fraction : float or None, default=0.2
        About this share of the labelled rows is held out for early stopping. None holds out none.
    n_iter_no_change : int, default=10
        Stop after this many epochs without a lower held-out loss, and keep the best weights.
    hidden_transformer : "auto", None or transformer, default="auto"
        For a table of hidden columns. Hidden values of more dimensions are taken as they are.
    device : str or torch.device, default="cpu"
    random_state : int, RandomState or None, default=0
        Seeds new weights, dropout, the batches and the held-out rows.

    Attributes
    ----------
    classes_ : array
    module_, hidden_module_ : module or None
        The trained copies.
    n_iter_ : int
        The epochs that were run.
    validation_history_ : array
        The held-out loss after each.
    """

    _outputs = Logits

    def _offers(self, method: str) -> bool:
        return True


class NetworkRegressor(_Network, HiddenRegressor):
    """`NetworkClassifier` for numbers, with the same parameters and attributes.

    The modules have one output, and learn the standardized y. The default loss is the squared
    error, and its target is a column.
    """

    _outputs = OneNumber


def _as_array(values: Any) -> Any:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else values


def _default_module(n_outputs: int, dtype: torch.dtype) -> Callable[[], nn.Module]:
    return lambda: nn.Sequential(
        nn.Flatten(), nn.LazyLinear(_DEFAULT_WIDTH), nn.ReLU(), nn.Linear(_DEFAULT_WIDTH, n_outputs)
    ).to(dtype)
