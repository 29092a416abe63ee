import subprocess
import sys
from itertools import combinations, permutations

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional

from lupi import LIRClassifier, RPRClassifier
from lupi.torch import TRAM, DistillationLoss, LIRLoss, RPRLoss

OBSERVED = torch.tensor([True, False, True, True, True, False, True, True])


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape))


def test_importing_lupi_never_imports_torch():
    code = "import sys; from lupi import *; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_without_torch_the_message_says_how_to_install_it():
    code = "import sys; sys.modules['torch'] = None; import lupi.torch"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.stderr.rstrip().endswith("pip install torch")


@pytest.mark.parametrize("method", ["lir", "rpr"])
def test_a_linear_model_reaches_the_solvers_optimum(method):
    rng = np.random.default_rng(0)
    X, H = rng.normal(size=(40, 3)), rng.normal(size=(40, 2))
    y = np.sign(X[:, 0] + H[:, 0] + rng.normal(size=40))
    H[::5] = np.nan
    make = LIRClassifier if method == "lir" else RPRClassifier
    exact = make(loss="squared", hidden_transformer=None, tol=1e-10).fit(X, y, hidden=H)

    x, target, h = map(torch.tensor, (X, y, H))
    seen, weights = ~h.isnan().all(dim=1), torch.zeros(7, dtype=torch.double, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=300, tolerance_change=1e-14, line_search_fn="strong_wolfe"
    )

    def objective():
        optimizer.zero_grad()
        w, b, v, c = weights.split([3, 1, 2, 1])
        f, g = x @ w + b, h.nan_to_num() @ v + c
        if method == "lir":
            total = LIRLoss(reduction="sum")((f - target) ** 2, (g - target) ** 2, seen)
        else:
            added = RPRLoss(unbiased=False, reduction="sum")(f, target, h)
            total = ((f - target) ** 2).sum() + added
        (total := total + (w @ w + v @ v) / 2).backward()
        return total

    optimizer.step(objective)
    assert objective().item() == pytest.approx(exact.objective_, rel=1e-5)
    assert_allclose(weights[:3].detach(), exact.coef_[0], atol=2e-3)


def test_the_unbiased_term_is_the_mean_over_all_sets_of_four_rows():
    r, h = normal(6, 2), normal(6, 3, seed=1)
    products = [
        ((r[a] - r[b]) @ (r[c] - r[d])) * ((h[a] - h[b]) @ (h[c] - h[d])) / 4
        for a, b, c, d in permutations(range(6), 4)
    ]
    assert RPRLoss(coupling=2)(r + 9, 0 * r, h - 5).item() == pytest.approx(np.mean(products))


def test_batches_average_to_the_whole_only_if_unbiased():
    r, h = normal(8), normal(8, 2, seed=1)
    batches = [list(rows) for rows in combinations(range(8), 4)]
    for unbiased in (True, False):
        term = RPRLoss(unbiased=unbiased)
        mean = np.mean([term(r[rows], 0 * r[rows], h[rows]) for rows in batches])
        assert (mean == pytest.approx(term(r, 0 * r, h).item())) == unbiased


def test_distillation_is_cross_entropy_against_the_soft_label():
    student, teacher = normal(8, 3), normal(8, 3, seed=1)
    target = torch.tensor([0, 1, 2, -1, 0, -100, 1, 2])
    soft, label = torch.softmax(teacher / 2, dim=1), functional.one_hot(target.clamp(0), 3)
    wanted = torch.where(OBSERVED[:, None], 0.7 * label.double() + 0.3 * soft, label)
    wanted[3], wanted[5] = soft[3], 0
    found = DistillationLoss(0.3, 2, "none")(student, teacher, target, OBSERVED)
    assert_allclose(found, functional.cross_entropy(student, wanted, reduction="none"))


def test_distillation_of_one_logit_and_of_numbers():
    student, teacher, target = normal(8), normal(8, seed=1), torch.arange(8) % 2
    soft = (target + teacher.sigmoid()) / 2
    expected = functional.binary_cross_entropy_with_logits(student, soft)
    assert_allclose(DistillationLoss()(student, teacher, target), expected)
    numbers = torch.where(torch.arange(8) == 0, torch.nan, target).double()
    soft = torch.where(numbers.isnan(), teacher, (numbers + teacher) / 2)
    found = DistillationLoss(task="regression")(student[:, None], teacher, numbers)
    assert_allclose(found, functional.mse_loss(student, soft))


CALLS = {
    "lir": lambda a, b, seen, **how: LIRLoss(**how)(a[:, 0] ** 2, b[:, 0] ** 2, seen),
    "rpr": lambda a, b, seen, **how: RPRLoss(**how)(a, torch.ones_like(a), b, seen),
    "biased": lambda a, b, seen, **how: RPRLoss(unbiased=False, **how)(a, a.detach() * 0, b, seen),
    "distillation": lambda a, b, seen, **how: DistillationLoss(**how)(
        a, b, torch.ones(8, dtype=torch.long, device=a.device), seen
    ),
}
each_loss = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_loss
def test_gradients_and_reductions(call):
    a, b = normal(8, 3).requires_grad_(), normal(8, 3, seed=1)
    assert torch.autograd.gradcheck(lambda a: call(a, b, OBSERVED), a)
    rows = call(a, b, OBSERVED, reduction="none").detach()
    assert rows.shape == (8,)
    assert_allclose(call(a, b, OBSERVED, reduction="sum").detach(), rows.sum())
    assert_allclose(call(a, b, OBSERVED).detach(), rows.mean())


@each_loss
@pytest.mark.parametrize("n_seen", [0, 1, 3, 5])
def test_rows_without_hidden_information_count_for_nothing(call, n_seen):
    seen, gradients = torch.arange(8) < n_seen, []
    for filler in (torch.nan, 7.0):
        a = normal(8, 3).requires_grad_()
        call(a, torch.where(seen[:, None], normal(8, 3, seed=1), filler), seen).backward()
        gradients.append(a.grad)
    assert gradients[0].isfinite().all()
    assert_allclose(*gradients)


@each_loss
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_any_dtype_and_device(call, dtype):
    a, b = normal(8, 3), normal(8, 3, seed=1)
    found = call(a.to(dtype), b.to(dtype), OBSERVED)
    assert found.dtype == dtype
    assert found.item() == pytest.approx(call(a, b, OBSERVED).item(), abs=0.05)
    assert call(a.to("meta"), b.to("meta"), OBSERVED).device.type == "meta"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_leaves_the_losses_in_full_precision(dtype):
    prediction, target = (20 * normal(256, 1)).to(dtype), normal(256, 1, seed=1).float()
    hidden = prediction / 20 + normal(256, 512, seed=2).float()
    for loss, *rest in (
        (RPRLoss(reduction="sum"), target, hidden),
        (DistillationLoss(reduction="sum", task="regression"), target, 1e5 + target),
    ):
        with torch.autocast("cpu", dtype=dtype):
            found = loss(prediction, *rest)
        exact = loss(prediction.double(), *(each.double() for each in rest))
        assert found.item() == pytest.approx(exact.item(), rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LIRLoss()(normal(4).mean(), normal(4).mean()), 'reduction="none"'),
        (lambda: LIRLoss()(normal(4), normal(4, 1)), "one shape"),
        (lambda: LIRLoss()(normal(4), normal(4), OBSERVED), "observed has shape"),
        (lambda: RPRLoss()(normal(4, 3), normal(4), normal(4)), "one shape"),
        (lambda: RPRLoss(reduction="avg"), "'reduction' parameter"),
        (lambda: DistillationLoss(imitation=2), "'imitation' parameter"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_only_the_hidden_head_trains_the_trunk():
    model = TRAM(nn.Linear(3, 4), nn.Linear(4, 2), nn.Linear(6, 2)).double()
    x, hidden = normal(8, 3), torch.where(OBSERVED[:, None], normal(8, 2), torch.nan)
    output, hidden_output = model(x, hidden)
    assert_allclose(model(x).detach(), output.detach())
    output.sum().backward()
    assert model.trunk.weight.grad is None
    hidden_output.sum().backward()
    assert model.trunk.weight.grad.abs().min() > 0
    assert_allclose(model(x, normal(8, 2), OBSERVED)[1].detach(), hidden_output.detach())
