"""The methods' terms as losses. None of them reads a tensor's values back from its device."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lupi.core.parameters import BOOLEAN, RULES, check_parameters, one_of
from lupi.registry import CLASSIFICATION, REGRESSION

_RULES = RULES | {
    "reduction": one_of("mean", "sum", "none"),
    "unbiased": BOOLEAN,
    "task": one_of(CLASSIFICATION, REGRESSION),
}
# The U-centred estimator is undefined on fewer rows.
_FEWEST_ROWS = 4


class _RowLoss(nn.Module):
    reduction: str

    def __post_init__(self) -> None:
        super().__init__()
        check_parameters(self, _RULES)

    def _reduce(self, rows: Tensor, like: Tensor) -> Tensor:
        """In the dtype of `like` or, as PyTorch's losses are under autocast, in full precision."""
        if self.reduction != "none":
            rows = rows.sum() if self.reduction == "sum" else rows.mean()
        return rows if _in_autocast(like.device) else rows.to(like.dtype)


@dataclass(eq=False)
class LIRLoss(_RowLoss):
    """Loss inequality regularization, for any two models and any loss.

    With A the loss of the model on X and B that of the model on the hidden columns, a row costs
    `A + hidden_weight * B + coupling * max(0, B - A)` if it has hidden information, and else A.
    From Wang and Ji, "Classifier learning with hidden information" (2015).

    Parameters
    ----------
    coupling : float, default=0.5
        Above 1, the first model gains by fitting a row worse.
    hidden_weight : float, default=1
    reduction : {"mean", "sum", "none"}, default="mean"

    Examples
    --------
    >>> LIRLoss(reduction="none")(torch.tensor([1.0, 1.0]), torch.tensor([3.0, 0.5]))
    tensor([5.0000, 1.5000])
    """

    coupling: float = 0.5
    hidden_weight: float = 1.0
    reduction: str = "mean"

    def forward(
        self, primary_losses: Tensor, hidden_losses: Tensor, observed: Tensor | None = None
    ) -> Tensor:
        """Takes the two models' unreduced losses, and a mask of the rows with hidden information.

        The other rows' hidden losses are ignored. Compute them from zeros and not from NaN, which
        would reach the gradients of the hidden model's weights.
        """
        if primary_losses.ndim == 0 or primary_losses.shape != hidden_losses.shape:
            raise ValueError(
                "LIRLoss takes two losses of one shape, with a value for each row "
                f'(reduction="none"), not {tuple(primary_losses.shape)} and '
                f"{tuple(hidden_losses.shape)}."
            )
        seen = _mask(observed, primary_losses).reshape(-1, *[1] * (primary_losses.ndim - 1))
        hidden_losses = torch.where(seen, hidden_losses, 0)
        excess = torch.relu(hidden_losses - primary_losses)
        added = self.hidden_weight * hidden_losses + self.coupling * excess
        return self._reduce(_widened(primary_losses) + torch.where(seen, added, 0), primary_losses)


@dataclass(eq=False)
class RPRLoss(_RowLoss):
    """The term of relationship preserving regularization. Add it to your own loss.

    With m rows that have hidden information, the sum is `coupling * m / 2` times the squared
    covariances between the residuals and the hidden columns. "mean" divides that by all the rows,
    as your own loss does. From Wang and Ji, "Classifier learning with hidden information" (2015).

    Parameters
    ----------
    coupling : float, default=1
    unbiased : bool, default=True
        A batch's squared covariance is too large by its variance, which acts as a second loss.
        This removes it with the U-centred estimator (Song et al., "Feature selection via
        dependence maximization", 2012). The term may then be negative, and is 0 in a batch with
        fewer than four hidden rows.
    reduction : {"mean", "sum", "none"}, default="mean"
        "none" gives each row's share of the sum.
    """

    coupling: float = 1.0
    unbiased: bool = True
    reduction: str = "mean"

    def forward(
        self, prediction: Tensor, target: Tensor, hidden: Tensor, observed: Tensor | None = None
    ) -> Tensor:
        """`prediction` is on the scale of `target`: for classes, probabilities against indicators.

        A row of `hidden` that is all NaN has no hidden information, and a single NaN counts as its
        column's mean.
        """
        dtype = _widened(prediction).dtype
        predicted, wanted, hidden = (_by_row(t).to(dtype) for t in (prediction, target, hidden))
        if predicted.shape != wanted.shape or len(hidden) != len(predicted):
            raise ValueError(
                "RPRLoss takes a prediction and a target of one shape, and a row of hidden for "
                f"each of their rows, not {tuple(prediction.shape)}, {tuple(target.shape)} and "
                f"{len(hidden)} rows."
            )
        present = _mask(observed, predicted)[:, None] & ~hidden.isnan()
        seen = present.any(dim=1, keepdim=True)
        count = seen.sum().to(dtype)
        residual, hidden = _centred(predicted - wanted, seen), _centred(hidden, present)
        with without_autocast(hidden.device):
            rows = (residual * (hidden @ (hidden.T @ residual))).sum(dim=1)
        if self.unbiased:
            m = count.clamp(min=_FEWEST_ROWS)
            own, norms = residual.square().sum(dim=1), hidden.square().sum(dim=1)
            rows = rows - own * (m * norms - norms.sum() / (m - 1)) / (m - 2)
            rows = rows * (count >= _FEWEST_ROWS) / (m - 3)
        else:
            rows = rows / count.clamp(min=1)
        return self._reduce(self.coupling / 2 * rows, prediction)


@dataclass(eq=False)
class DistillationLoss(_RowLoss):
    """Generalized distillation: the loss against a mix of the label and a teacher's prediction.

    For classes it is the cross-entropy against `(1 - imitation) * label + imitation *
    softmax(teacher / temperature)`. For numbers it is the squared error against `(1 - imitation) *
    y + imitation * teacher`. From Lopez-Paz et al., "Unifying distillation and privileged
    information" (2016). No gradient reaches the teacher.

    Parameters
    ----------
    imitation : float, default=0.5
    temperature : float, default=1
    reduction : {"mean", "sum", "none"}, default="mean"
    task : {"classification", "regression"}, default="classification"
    """

    imitation: float = 0.5
    temperature: float = 1.0
    reduction: str = "mean"
    task: str = CLASSIFICATION

    def forward(
        self, student: Tensor, teacher: Tensor, target: Tensor, observed: Tensor | None = None
    ) -> Tensor:
        """Takes two models' logits and the classes from 0, or their predictions and the numbers.

        A single logit is for the second of two classes. A row whose class is negative, or whose
        number is NaN, has the teacher alone. A row outside `observed` has its label alone.
        """
        given, target = student, _by_row(target)
        student, teacher = _widened(_by_row(student)), _widened(_by_row(teacher).detach())
        if student.shape != teacher.shape or len(target) != len(student):
            raise ValueError(
                "DistillationLoss takes two outputs of one shape and a target for each row, not "
                f"{tuple(student.shape)}, {tuple(teacher.shape)} and {len(target)} targets."
            )
        if self.task == REGRESSION:
            labelled, label = ~target.isnan(), target.to(student.dtype)
        else:
            if target.shape[1] != 1:
                raise ValueError("DistillationLoss takes each row's class as one number, from 0.")
            student = logits_for_each_class(student)
            teacher = torch.softmax(logits_for_each_class(teacher) / self.temperature, dim=1)
            labelled = target >= 0
            label = nn.functional.one_hot(target[:, 0].clamp(min=0).long(), student.shape[1])
            label = label.to(student.dtype)
        seen = _mask(observed, student)[:, None]
        mixed = torch.where(labelled, label + self.imitation * (teacher - label), teacher)
        usable = seen | labelled
        soft = torch.where(usable, torch.where(seen, mixed, label), 0)
        if self.task == REGRESSION:
            return self._reduce(((student - soft).square() * usable).sum(dim=1), given)
        return self._reduce(-(soft * torch.log_softmax(student, dim=1)).sum(dim=1), given)


def logits_for_each_class(logits: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(logits), logits], dim=1) if logits.shape[1] == 1 else logits


def without_autocast(device: torch.device) -> AbstractContextManager:
    # Within any autocast context, even a disabled one, an inner one keeps its stale weights.
    return torch.autocast(device.type, enabled=False) if _in_autocast(device) else nullcontext()


def _in_autocast(device: torch.device) -> bool:
    return torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)


def _widened(values: Tensor) -> Tensor:
    """Sums of squares would overflow in half precision."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _by_row(values: Tensor) -> Tensor:
    return values[:, None] if values.ndim == 1 else values.flatten(1)


def _mask(observed: Tensor | None, like: Tensor) -> Tensor:
    if observed is None:
        return torch.ones(len(like), dtype=torch.bool, device=like.device)
    mask = torch.as_tensor(observed, device=like.device)
    if mask.shape not in ((len(like),), (len(like), 1)):
        raise ValueError(f"observed has shape {tuple(mask.shape)}, but there are {len(like)} rows.")
    return mask.reshape(-1).bool()


def _centred(values: Tensor, present: Tensor) -> Tensor:
    """Each column less its mean over the cells that are present, and 0 in the others."""
    values = torch.where(present, values, 0)
    return torch.where(present, values - values.sum(dim=0) / present.sum(dim=0).clamp(min=1), 0)
