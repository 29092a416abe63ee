"""What a module's output means, for classes and for numbers."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from lupi.core.data import TrainingData
from lupi.predictors.links import Identity, Softmax
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Chain, Linear
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import mean_and_std
from lupi.torch.losses import logits_for_each_class
from lupi.torch.training import NetworkOutput


class Logits:
    """A logit for each class, or one for the second of two."""

    name, no_label = CLASSIFICATION, -1

    def __init__(self, data: TrainingData) -> None:
        self.target, self.n_outputs = data.target, len(data.target.classes)

    def check(self, output: Tensor) -> None:
        """`output` has its graph, whose last steps tell a sigmoid from logits that are small."""
        if (output.shape[1], self.n_outputs) != (1, 2):
            _check_width(output, self.n_outputs)
        steps, step = "", output.grad_fn
        while step is not None and len(step.next_functions) == 1:
            steps, step = f"{steps} {step.name()}", step.next_functions[0][0]
        shares = output.shape[1] > 1 and (output.sum(dim=1) - 1).abs().max() < 1e-5
        squashed = shares or " Sigmoid" in steps or " Softmax" in steps
        if squashed and 0 <= output.min() <= output.max() <= 1:
            raise ValueError(
                "A module gives probabilities, but logits are needed. Leave out its last Sigmoid "
                "or Softmax, and use BCEWithLogitsLoss or CrossEntropyLoss."
            )

    def losses(self, loss: Any, output: Tensor, labels: Tensor) -> Tensor:
        """PyTorch's own losses get the logits in the form that they take."""
        if isinstance(loss, nn.BCELoss) or (
            isinstance(loss, nn.BCEWithLogitsLoss) and self.n_outputs > 2
        ):
            raise ValueError(
                f"{type(loss).__name__} does not take the logits of {self.n_outputs} classes. Use "
                "CrossEntropyLoss or, for two classes, BCEWithLogitsLoss."
            )
        if loss is None or isinstance(loss, nn.CrossEntropyLoss | nn.NLLLoss):
            output = torch.log_softmax(logits_for_each_class(output), dim=1)
        elif isinstance(loss, nn.BCEWithLogitsLoss):
            output = logits_for_each_class(output).diff(dim=1)
        wanted = labels.to(output.dtype)[:, None] if output.shape[1] == 1 else labels
        return (loss or nn.NLLLoss(reduction="none"))(output, wanted)

    def in_full(self, output: Tensor) -> Tensor:
        return logits_for_each_class(output)

    def residuals(self, output: Tensor, indicators: Tensor) -> Tensor:
        # The factor makes RPR's term that of `RPRClassifier`, whose labels are -1 and +1.
        return 2**0.5 * (torch.softmax(logits_for_each_class(output), dim=1) - indicators)

    def predictor(self, output: NetworkOutput, width: int) -> Predictor:
        both = Linear(np.array([[0.0], [1.0]]), np.zeros(2))
        return Predictor(output if width > 1 else Chain((output, both)), Softmax())


class OneNumber:
    """One output, for the standardized y."""

    name, no_label, n_outputs = REGRESSION, np.nan, 1

    def __init__(self, data: TrainingData) -> None:
        mean, scale = mean_and_std(data.target.values[data.labelled], data.weight[data.labelled])
        self.target = replace(data.target, values=(data.target.values - mean) / (scale or 1.0))
        self._in_units = Linear(np.array([[scale]]), np.array([mean]))

    def check(self, output: Tensor) -> None:
        _check_width(output, 1)

    def losses(self, loss: Any, output: Tensor, labels: Tensor) -> Tensor:
        return (loss or nn.MSELoss(reduction="none"))(output, labels.to(output.dtype)[:, None])

    def in_full(self, output: Tensor) -> Tensor:
        return output

    def residuals(self, output: Tensor, numbers: Tensor) -> Tensor:
        return output - numbers

    def predictor(self, output: NetworkOutput, width: int) -> Predictor:
        return Predictor(Chain((output, self._in_units)), Identity())


Task: TypeAlias = Logits | OneNumber


def _check_width(output: Tensor, needed: int) -> None:
    if output.shape[1] != needed:
        raise ValueError(
            f"A module gives {output.shape[1]} outputs for a row, but y needs {needed}."
        )
