import pickle
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

import lupi
from lupi.torch import TRAM, NetworkClassifier, NetworkRegressor
from tests.core.test_contract import problem

METHODS = ["lir", "rpr", "distillation", "tram"]
QUICK = {"max_iter": 15, "learning_rate": 0.02, "batch_size": 64}


def expected_failures(_):
    reason = "rows are drawn by weight, so a weight equals repeating only in expectation"
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [make(max_iter=8, learning_rate=0.02) for make in (NetworkClassifier, NetworkRegressor)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", [NetworkClassifier, NetworkRegressor])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_from_the_hidden_values_and_follows_its_seed(make, method):
    X, y, H = problem(lupi.PlainClassifier(), 3, 120)
    y = np.array(list("abc"))[y] if make is NetworkClassifier else 1e6 * (X[:, 0] + 5)
    H[::4] = np.nan
    model, state = make(method=method, **QUICK), torch.get_rng_state()
    scores = model.fit(X, y, hidden=H).predictor_.scores(X)
    assert (torch.get_rng_state() == state).all()
    assert model.score(X, y) > 0.7
    assert_array_equal(clone(model).fit(X, y, hidden=H).predictor_.scores(X), scores)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predictor_.scores(X), scores)
    for other in (model.capabilities().plain.fit(X, y), clone(model).fit(X, y, hidden=H[::-1])):
        assert not np.allclose(other.predictor_.scores(X), scores)


def test_unlabelled_rows_teach_a_student():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 30))
    margin = X @ rng.normal(size=30)
    y = np.where(np.arange(1200) < 40, margin > 0, np.nan)[:600]
    model = NetworkClassifier(method="distillation", **QUICK)
    plain = clone(model).set_params(use_hidden=False).fit(X[:600], y)
    model.fit(X[:600], y, hidden=margin[:600])
    assert model.score(X[600:], margin[600:] > 0) > plain.score(X[600:], margin[600:] > 0) + 0.1
    with pytest.raises(ValueError, match="unlabelled"):
        NetworkClassifier(method="lir").fit(X[:600], y, hidden=margin[:600])


def test_early_stopping_keeps_the_best_epoch():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 20)), rng.integers(2, size=60)
    model = NetworkClassifier(use_hidden=False, n_iter_no_change=3).fit(X, y)
    best = int(model.validation_history_.argmin()) + 1
    assert model.n_iter_ == best + 3
    assert_allclose(
        clone(model).set_params(max_iter=best).fit(X, y).predict_proba(X), model.predict_proba(X)
    )


def convolution():
    return nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(8, 1)
    )


def images(n_rows=80):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 2
    X, H = rng.normal(size=(2, n_rows, 1, 4, 4)) + 1.5 * y[:, None, None, None]
    H[::3] = np.nan
    return X.astype(np.float32), y, H


@pytest.mark.parametrize("method", METHODS)
def test_a_users_module_and_loss_on_images(method):
    X, y, H = images()
    module = convolution()
    before = module[0].weight.clone()
    second = nn.Linear(8 + 16, 1) if method == "tram" else convolution
    model = NetworkClassifier(module, second, nn.BCEWithLogitsLoss(), method=method, **QUICK)
    model.fit(torch.tensor(X), torch.tensor(y), hidden=torch.tensor(H))
    assert model.score(X, y) > 0.8
    assert model.capabilities().plain.fit(X, y).score(X, y) > 0.8
    assert (module[0].weight == before).all()
    assert isinstance(model.module_, TRAM) == (method == "tram")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("flat", [False, True])
def test_networks_work_in_compare(flat):
    X, y, H = images()
    X, H = (X.reshape(80, 16), H.reshape(80, 16)) if flat else (X, H)
    module = nn.Linear(16, 2) if flat else convolution()
    model = NetworkClassifier(module, **QUICK | {"max_iter": 8, "learning_rate": 0.1})
    result = lupi.compare(X, y, hidden=H, methods={"net": model}, cv=2, hidden_curve=[0.5])
    assert list(result.table.index) == ["net", "control", "ceiling"]
    assert (result.table["score"] > 0.8).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"module": nn.Linear(4, 3)}, r"does not take rows of shape \(5,\)"),
        ({"module": nn.Linear(5, 2)}, "gives 2 outputs for a row, but y needs 3"),
        ({"module": nn.Linear(5, 3), "method": "tram"}, "Sequential"),
        ({"loss": nn.functional.cross_entropy}, "a value for each row"),
        ({"loss": nn.BCEWithLogitsLoss()}, "does not take the logits of 3 classes"),
        ({"method": "svm"}, "'method' parameter"),
    ],
)
def test_mistakes_are_named_and_leave_no_model(parameters, message):
    X, y, H = problem(lupi.PlainClassifier(), 3)
    model = NetworkClassifier(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, hidden=H)
    assert not hasattr(model, "classes_")


def two_classes():
    X, H = np.random.default_rng(0).normal(size=(2, 120, 4))
    return X, (X[:, 0] > 0) * 1, X[:, :1] + H[:, :2]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("n_outputs", "loss"),
    [
        (2, nn.CrossEntropyLoss(weight=torch.tensor([1.0, 3.0]))),
        (1, nn.CrossEntropyLoss()),
        (2, nn.NLLLoss()),
        (1, nn.BCEWithLogitsLoss()),
        (2, nn.BCEWithLogitsLoss(pos_weight=torch.tensor([2.0]))),
        (1, partial(nn.functional.binary_cross_entropy_with_logits, reduction="none")),
    ],
)
def test_a_loss_serves_both_modules(method, n_outputs, loss):
    X, y, H = two_classes()

    def module():
        return nn.Sequential(nn.Linear(4, 8), nn.Linear(8, n_outputs))

    model = NetworkClassifier(module, loss=loss, method=method, **QUICK).fit(X, y, hidden=H)
    assert model.score(X, y) > 0.85


def test_a_weighted_loss_reaches_its_own_optimum():
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    loss = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 3.0]))
    settings = QUICK | {"max_iter": 150, "validation_fraction": None, "weight_decay": 0}
    model = NetworkClassifier(lambda: nn.Linear(1, 2), loss=loss, use_hidden=False, **settings)
    assert_allclose(model.fit(X, y).predict_proba(X[:1]), [[0.25, 0.75]], atol=0.01)


class Ending(nn.Linear):
    def __init__(self, n_inputs, n_outputs, last):
        super().__init__(n_inputs, n_outputs)
        self.last = last

    def forward(self, x):
        return self.last(super().forward(x))


@pytest.mark.parametrize(
    "modules",
    [
        {"module": nn.Sequential(nn.Linear(4, 1), nn.Sigmoid()), "loss": nn.BCELoss()},
        {"module": nn.Sequential(nn.Linear(4, 2), nn.Softmax(1))},
        {"module": Ending(4, 1, lambda z: z.sigmoid().squeeze(1))},
        {"module": Ending(4, 2, lambda z: z.log_softmax(1).exp())},
        {"hidden_module": Ending(2, 1, torch.sigmoid).requires_grad_(False)},
    ],
)
def test_probabilities_are_refused_for_logits(modules):
    X, y, H = two_classes()
    with pytest.raises(ValueError, match="gives probabilities"):
        NetworkClassifier(**modules).fit(X, y, hidden=H)


def test_logits_that_only_resemble_probabilities_are_taken():
    X, y, H = two_classes()
    small = nn.Sequential(nn.Linear(4, 8), nn.Sigmoid(), nn.Linear(8, 1))
    small[2].weight.data.zero_(), small[2].bias.data.fill_(0.5)
    for module in small, Ending(4, 2, lambda z: z.softmax(1).log()):
        settings = QUICK | {"learning_rate": 0.1}
        assert NetworkClassifier(module, **settings).fit(X, y, hidden=H).score(X, y) > 0.85


@pytest.mark.parametrize("method", METHODS)
def test_frozen_parts_stay_frozen_and_the_others_train(method):
    X, y, H = two_classes()
    frozen = nn.BatchNorm1d(4).requires_grad_(False), nn.BatchNorm1d(4, affine=False).eval()
    module = nn.Sequential(*frozen, nn.BatchNorm1d(4), nn.Linear(4, 2))
    second = nn.Sequential(nn.LazyBatchNorm1d(), nn.LazyLinear(2)).eval()
    second(torch.zeros(2, 6 if method == "tram" else 2))
    model = NetworkClassifier(module, second.requires_grad_(False), method=method, max_iter=2)
    model.fit(X + 5, y, hidden=H + 5)
    norms = [part for part in model.module_.modules() if isinstance(part, nn.BatchNorm1d)]
    assert [bool(part.running_mean.any()) for part in norms[:3]] == [False, False, True]
    assert not any(part.training for part in model.module_.modules())
    if method != "rpr":
        torch.testing.assert_close(model.hidden_module_.state_dict(), second.state_dict())


def test_a_whole_module_in_evaluation_mode_is_trained():
    X, y, H = two_classes()
    module = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 2)).eval()
    assert NetworkClassifier(module, max_iter=1).fit(X, y, hidden=H).module_[0].running_mean.any()


@pytest.mark.parametrize("method", METHODS)
def test_autocast_changes_neither_a_fit_nor_a_prediction(method):
    X, y, H = two_classes()
    module = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2))
    model = NetworkClassifier(module, method=method, max_iter=3)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        inside = clone(model).fit(X, y, hidden=H).predict_proba(X)
    assert_array_equal(inside, model.fit(X, y, hidden=H).predict_proba(X))


def test_a_network_is_not_saved_as_a_model_file(tmp_path):
    X, y, H = problem(lupi.PlainClassifier())
    with pytest.raises(ValueError, match=r"NetworkClassifier.*joblib\.dump"):
        lupi.save(NetworkClassifier(max_iter=1).fit(X, y, hidden=H), tmp_path / "model.lupi")
