"""What each method minimizes on a batch of rows."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lupi.solvers.arrays import Floats, Indices
from lupi.torch.losses import DistillationLoss, LIRLoss, RPRLoss
from lupi.torch.tasks import Task
from lupi.torch.training import NetworkOutput, as_input, forward
from lupi.torch.tram import TRAM


@dataclass(frozen=True, eq=False)
class Batches:
    """The training rows. `hidden` is 0 outside `observed`, and `loss` is not reduced.

    The loss takes the outputs of every module in `dtype`, which its own weights have.
    """

    X: Any
    task: Task
    hidden: Any
    observed: np.ndarray
    loss: Callable[[Tensor, Tensor], Tensor] | None
    dtype: torch.dtype

    def losses(self, output: Tensor, rows: Indices) -> Tensor:
        """The loss of each row. That of an unlabelled one is 0."""
        output, target = output.reshape(len(rows), -1).to(self.dtype), self.task.target.take(rows)
        labels = torch.tensor(np.where(target.labelled, target.values, 0), device=output.device)
        values = self.task.losses(self.loss, output, labels)
        if values.ndim == 0 or len(values) != len(rows):
            raise ValueError('loss must give a value for each row, as with reduction="none".')
        labelled = torch.tensor(target.labelled, device=output.device)
        return values.reshape(len(rows), -1).mean(dim=1) * labelled

    def held_out_loss(self, module: nn.Module, inputs: Any, rows: Indices, weight: Floats) -> float:
        output = as_input(NetworkOutput(module)(inputs[rows]), module)
        with torch.no_grad():
            return float(np.average(self.losses(output, rows).cpu().double(), weights=weight[rows]))

    def plain(self, module: nn.Module, inputs: Any, rows: Indices) -> Tensor:
        return self.losses(forward(module, inputs[rows]), rows).mean()

    def lir(self, module: nn.Module, second: nn.Module, term: LIRLoss, rows: Indices) -> Tensor:
        primary = self.losses(forward(module, self.X[rows]), rows)
        seen = torch.tensor(self.observed[rows], device=primary.device)
        if len(both := rows[self.observed[rows]]) < min(2, len(rows)):  # Batch norm needs two.
            return primary.mean()
        hidden = self.losses(forward(second, self.hidden[both]), both)
        return term(primary, torch.zeros_like(primary).masked_scatter(seen, hidden), seen)

    def rpr(self, module: nn.Module, term: RPRLoss, rows: Indices) -> Tensor:
        output = forward(module, self.X[rows])
        residuals = self.task.residuals(output, as_input(self.task.target.matrix[rows], module))
        hidden, seen = as_input(self.hidden[rows], module), self.observed[rows]
        added = term(residuals, torch.zeros_like(residuals), hidden, seen)
        return self.losses(output, rows).mean() + added

    def distillation(
        self, module: nn.Module, teacher_outputs: Floats, term: DistillationLoss, rows: Indices
    ) -> Tensor:
        output, teacher = forward(module, self.X[rows]), as_input(teacher_outputs[rows], module)
        own = self.losses(output, rows)
        # The label's share goes through the user's own loss, so the term is told of no label.
        no_label = torch.full_like(own, self.task.no_label)
        imitated = term(self.task.in_full(output), self.task.in_full(teacher), no_label)
        share = np.where(self.task.target.labelled[rows], term.imitation, 1) * self.observed[rows]
        return torch.lerp(own, imitated.to(own.dtype), as_input(share, module)).mean()

    def tram(self, module: TRAM, rows: Indices) -> Tensor:
        outputs = module(as_input(self.X[rows], module), as_input(self.hidden[rows], module))
        return (self.losses(outputs[0], rows) + self.losses(outputs[1], rows)).mean()


def unreduced(loss: Any, like: nn.Module) -> Any:
    """A copy of one of PyTorch's loss modules that gives a value for each row."""
    if not isinstance(loss, nn.Module):
        return loss
    weights = next(like.parameters())
    loss = deepcopy(loss).to(weights.device, weights.dtype)
    if hasattr(loss, "reduction"):
        loss.reduction = "none"
    return loss
