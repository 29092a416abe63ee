"""Minibatch training with early stopping, and a trained module as a predictor's term."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lupi.solvers.arrays import Floats, Indices, dense, is_sparse
from lupi.torch.losses import without_autocast

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    weight_decay: float
    batch_size: int
    max_epochs: int
    patience: int


@dataclass(frozen=True, eq=False)
class NetworkOutput:
    """A module's output in evaluation mode, with a row for each row of X."""

    module: nn.Module

    def __call__(self, X: Any) -> Floats:
        blocks = (X[start : start + _ROWS_AT_ONCE] for start in range(0, X.shape[0], _ROWS_AT_ONCE))
        with torch.no_grad(), evaluating(self.module):
            output = torch.cat([forward(self.module, block) for block in blocks])
        return output.cpu().double().numpy()


def as_input(values: Any, module: nn.Module) -> Tensor:
    """Rows on the module's device, and in its dtype."""
    weights = next(module.parameters())
    values = dense(values) if is_sparse(values) else values
    return torch.tensor(np.ascontiguousarray(values), dtype=weights.dtype, device=weights.device)


def forward(module: nn.Module, values: Any) -> Tensor:
    return module(as_input(values, module)).reshape(values.shape[0], -1)


def start_training(module: nn.Module) -> None:
    """Training mode, but for the frozen parts, whose statistics and dropout must not change.

    Those have no weight left to train, or were put in evaluation mode apart from the whole.
    """
    frozen = [
        part
        for part in module.modules()
        if {weights.requires_grad for weights in part.parameters()} == {False}
        or (module.training and not part.training)
    ]
    module.train()
    for part in frozen:
        part.eval()


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode in the module's own precision, after which each part has its mode again."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with without_autocast(next(module.parameters()).device):
            yield
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def seeded_torch(seed: int, device: torch.device) -> Iterator[None]:
    """Weights, dropout and the like follow the seed, and the caller's generator is left alone."""
    on_cpu = device.type == "cpu"
    forked: dict[str, Any] = {"devices": []} if on_cpu else {"device_type": device.type}
    with torch.random.fork_rng(**forked), torch.enable_grad():
        (torch.default_generator.manual_seed if on_cpu else torch.manual_seed)(seed)
        yield


def train(
    modules: nn.Module,
    objective: Callable[[Indices], Tensor],
    held_out_loss: Callable[[], float] | None,
    rows: Indices,
    weight: Floats,
    schedule: Schedule,
    rng: np.random.RandomState,
) -> tuple[int, list[float]]:
    """AdamW on batches of `rows`. Returns the epochs run, and the held-out loss after each.

    The modules are left as they were at the lowest. Rows of unequal weight are drawn in
    proportion to it, which honours the weights in every term, the covariances too.
    """
    optimizer = torch.optim.AdamW(
        modules.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay
    )
    share = weight[rows] / weight[rows].sum() if np.ptp(weight[rows]) else None
    n_batches = max(min(-(-len(rows) // schedule.batch_size), len(rows) // 2), 1)
    history: list[float] = []
    best, epoch = None, 0
    while epoch < schedule.max_epochs:
        epoch += 1
        order = rng.permutation(rows) if share is None else rng.choice(rows, len(rows), p=share)
        for batch in np.array_split(order, n_batches):
            optimizer.zero_grad()
            if (loss := objective(batch)).requires_grad:
                loss.backward()
            optimizer.step()
        if not loss.isfinite():
            raise ValueError("The loss is not finite. Lower learning_rate, or standardize X.")
        if held_out_loss is not None:
            history.append(held_out_loss())
            if (since_best := epoch - 1 - int(np.argmin(history))) == 0:
                best = deepcopy(modules.state_dict())
            elif since_best >= schedule.patience:
                break
    if best is not None:
        modules.load_state_dict(best)
    modules.eval().zero_grad()
    return epoch, history
