"""`hidden_structure`, in the three estimators."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import lupi
from lupi import BagBoostingClassifier, SequenceTagger
from lupi import IncompleteBoostingClassifier as Boosting
from lupi.boosting.linear import LinearProblem
from lupi.boosting.objectives import RowLosses
from lupi.predictors.hidden.sums import LOSSES
from lupi.solvers.arrays import dense
from tests.boosting.problems import (
    SAMPLER,
    bag_design,
    combinations,
    hide,
    make_bags,
    make_sentences,
    weights_of,
)
from tests.boosting.test_objectives import assert_equals_enumeration

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:A few values of y", "ignore:'C' was deprecated:FutureWarning"
)


def sticky(n_rows=300, seed=0, missing=0.25):
    """h is a sticky chain of four flags, and y says whether all the neighbours agree."""
    rng = np.random.default_rng(seed)
    h = np.cumsum(rng.random((n_rows, 4)) < [0.5, 0.2, 0.2, 0.2], axis=1) % 2
    hidden = pd.DataFrame(h, columns=list("abcd")).mask(rng.random(h.shape) < missing)
    return rng.normal(size=(n_rows, 2)), np.ptp(h, axis=1) == 0, hidden


def reloaded(model, folder):
    lupi.save(model, folder / "model.lupi")
    return lupi.load(folder / "model.lupi")


@pytest.mark.parametrize(
    "settings",
    [
        *({"loss": loss} for loss in LOSSES),
        {"loss": "exponential", "decision": "loss", "hidden_given_label": True},
        {"loss": "joint", "hidden_structure": "tree", "hidden_model": "frequency"},
        {"loss": "joint", "hidden_structure": [*pairwise("abcda")], "tol": 1e-2},
        {"loss": "joint", "learner": "stump", "max_iter": 15},
        {"loss": "joint", "learner": lupi.PlainRegressor(), "max_iter": 5},
        {"solver": "parallel", "tol": 0.5},
        {"solver": "sequential", "tol": 0.5},
        {"baseline": "BL1"},
    ],
    ids=str,
)
def test_edge_terms_find_what_independent_parts_cannot(settings, tmp_path):
    (X, y, hidden), (new_X, new_y, new_hidden) = sticky(), sticky(seed=1)
    model = Boosting(hidden_structure="chain", random_state=0).set_params(**settings)
    apart = clone(model).set_params(hidden_structure="independent").fit(X, y, hidden=hidden)
    proba = model.fit(X, y, hidden=hidden).predict_proba(new_X, new_hidden)
    assert np.mean(proba.argmax(axis=1) == new_y) > 0.75
    assert np.mean(apart.predict(new_X, new_hidden) == new_y) < 0.65
    assert_array_equal(reloaded(model, tmp_path).predict_proba(new_X, new_hidden), proba)


@pytest.mark.parametrize("baseline", [None, "stacking"])
def test_with_every_value_it_is_logistic_regression_on_values_and_pairs(baseline):
    X, y, hidden = sticky(missing=0)
    h = np.column_stack([hidden["a"], hidden["b"] + hidden["c"], hidden["d"]]).astype(int)
    model = Boosting(hidden_structure="chain", baseline=baseline, tol=1e-14).fit(X, y, hidden=h)
    nodes = [np.eye(size)[values] for size, values in zip((2, 3, 2), h.T, strict=True)]
    pairs = [(u[:, :, None] * v[:, None]).reshape(len(y), -1) for u, v in pairwise(nodes)]
    both = np.hstack([X, *nodes, *pairs])
    if baseline is None:
        peer = LogisticRegression(C=2, tol=1e-10, max_iter=1000).fit(both, y)
        assert_allclose(model.predict_proba(X, h), peer.predict_proba(both), atol=1e-5)
    scores = both @ np.hstack([model.coef_, model.hidden_coef_]).T + model.intercept_
    assert_allclose(np.diff(np.log(model.predict_proba(X, h))), np.diff(scores), atol=1e-8)


def test_a_known_value_informs_its_neighbour():
    X, y, hidden = sticky(1000)
    node = Boosting(hidden_structure="chain").fit(X, y, hidden=hidden).predictor_.scores
    design = node.design(node.layout.units(np.zeros((1, 2)), pd.DataFrame({"b": [1]})))
    ones = design.parts.expectation().toarray()[0, 1:8:2]
    assert_allclose(ones, [0.8, 1, 0.8, 0.68], atol=0.05)


def test_chow_and_liu_recover_the_chain_from_shuffled_columns():
    X, y, hidden = sticky(1000)
    model = Boosting(hidden_structure="tree").fit(X, y, hidden=hidden[list("cadb")].assign(e=None))
    assert sorted(map(sorted, model.hidden_edges_)) == [["a", "b"], ["b", "c"], ["c", "d"]]


def test_edges_by_name_position_or_chain_are_the_same_and_weights_repeat_rows():
    X, y, hidden = sticky(90)
    model = Boosting(hidden_structure="chain", tol=1e-12)
    weight = np.arange(90) % 3
    rows = np.repeat(np.arange(90), weight)
    expected = model.fit(X[rows], y[rows], hidden=hidden.iloc[rows]).predict_proba(X, hidden)
    for edges in ([("d", "c"), ["a", "b"], ("b", "c"), ("c", "b")], [(0, 1), (2, 1), ("c", 3)]):
        model.set_params(hidden_structure=edges).fit(X, y, hidden=hidden, sample_weight=weight)
        assert_allclose(model.predict_proba(X, hidden), expected, atol=1e-4)
    alone = model.set_params(hidden_structure="chain").fit(X, y, hidden=hidden["a"])
    assert alone.objective_ == Boosting(tol=1e-12).fit(X, y, hidden=hidden["a"]).objective_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden_structure": "grid"}, "'tree' or a list of pairs"),
        ({"hidden_structure": ["a", "b"]}, "list of pairs"),
        ({"hidden_structure": [(0, -1)]}, "names -1, but"),
        ({"hidden_structure": [("a", "z")]}, r"names 'z', but the hidden columns are \['a'"),
        ({"hidden_structure": [(0, 4)]}, "names 4"),
        ({"hidden_structure": [("a", 0)]}, "joins the column 'a' to itself"),
        ({"hidden_structure": "chain", "hidden_model": LogisticRegression()}, "one random field"),
    ],
)
def test_a_structure_that_cannot_work(settings, message):
    X, y, hidden = sticky(20)
    with pytest.raises(ValueError, match=message):
        Boosting(**settings).fit(X, y, hidden=hidden)


@pytest.mark.parametrize(("structure", "pooling"), [("chain", "sum"), ("tree", "mean")])
def test_tied_bags_of_many_sizes_equal_enumeration(structure, pooling, tmp_path):
    bags, y, flags = make_bags(12, sizes=(1, 7))
    flags = hide([flag.astype(float) for flag in flags])
    flags[0][0] = flags[2][1:] = np.nan
    model = BagBoostingClassifier(hidden_structure=structure, grid_width=2, pooling=pooling)
    design = bag_design(model.fit(bags, y, hidden=flags), bags, flags)
    for loss in LOSSES:
        objective = RowLosses(loss, design.parts, y, SAMPLER)
        assert_equals_enumeration(LinearProblem(design, objective, np.linspace(1, 2, 12), 0.0), 0)
    stored = [sparse.csr_array(bag) for bag in bags]
    assert_allclose(reloaded(model, tmp_path).predict_proba(stored), model.predict_proba(bags))

    bag = next(bag for bag in bags if len(bag) >= 4)
    q, phi = combinations(bag_design(model, [bag], None), 0)
    joint = q * np.exp(phi @ weights_of(model)).sum(axis=1)
    expected = joint @ list(product((0, 1), repeat=len(bag))) / joint.sum()
    assert_allclose(model.predict_foreground([bag])[0], expected)


@pytest.mark.parametrize(
    ("structure", "learner"), [("tree", "linear"), ("grid", "linear"), ("tree", "stump")]
)
def test_ties_find_objects_that_are_whole(structure, learner):
    """The foreground is the first lines of a 3 x 3 image, or is scattered, by the class."""
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    lines = np.repeat(np.arange(3) < rng.integers(1, 3, (80, 1)), 3, axis=1)
    flags = np.where(y[:, None], lines, rng.permuted(lines, axis=1))
    bags = flags[..., None] + 0.5 * rng.normal(size=(80, 9, 1))
    model = BagBoostingClassifier(hidden_structure=structure, learner=learner, max_iter=60)
    model.set_params(tol=0.1, random_state=0).fit(bags[:50], y[:50], hidden=flags[:50])
    assert np.mean(model.predict(bags[50:], flags[50:]) == y[50:]) > 0.85
    with pytest.raises(ValueError, match=r"8 patches is no square.*grid_width"):
        model.predict(bags[:1, :8])


@pytest.mark.parametrize("window", [0, 1, 2])
def test_a_window_has_the_law_that_its_sentence_gives_it(window):
    X, y, tags = make_sentences(20)
    tags = hide([[tag[0] == "N" for tag in each] for each in tags])
    model = SequenceTagger(hidden_structure="chain", tag_window=window, hidden_alpha=30)
    node = model.fit(X, y, hidden=tags).predictor_.scores.model
    sentences = [["Oslo"], ["the", "Ann", "saw", "in", "New", "York"]]
    units = node.layout.units(sentences, [[None], [None, None, None, "True", None, None]])
    found = dense(node.design(units).parts.expectation())[1:]

    states = np.array([state for state in product((0, 1), repeat=6) if state[3]])
    weight = node.priors[0].predict(units.inputs)[np.arange(1, 7), states].prod(axis=1)
    weight *= np.exp(node.ties.tables[0, states[:, :-1], states[:, 1:]].sum(axis=1))
    taken = np.eye(3)[np.pad(states, ((0, 0), (2, 2)), constant_values=2)]
    for t in range(6):
        at = {offset: taken[:, 2 + t + offset] for offset in range(-window, window + 1)}
        nodes = [at[0][:, :2], *(at[s * k] for k in range(1, window + 1) for s in (-1, 1))]
        pairs = [(u[:, :, None] * v[:, None]).reshape(-1, 9) for u, v in pairwise(at.values())]
        assert_allclose(found[t], weight @ np.hstack(nodes + pairs) / weight.sum(), atol=1e-10)


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden_structure": "chain"},
        {"hidden_structure": "chain", "tag_window": 1},
        {"hidden_structure": "chain", "tag_window": 1, "loss": "exponential"},
        {
            "hidden_structure": "chain",
            "tag_window": 1,
            "loss": "joint",
            "learner": "stump",
            "max_iter": 12,
        },
        {"learner": "tree", "max_iter": 15},
    ],
    ids=str,
)
def test_tags_help_a_chain_or_trees(settings, tmp_path):
    X, y, tags = make_sentences(80)
    model = SequenceTagger(observed_weight=3, tol=1e-2, learning_rate=1, random_state=0)
    model.set_params(**settings).fit([[], *X], [[], *y], hidden=[None, *hide(tags)])
    X, y, tags = make_sentences(60, seed=1)
    assert model.evaluate(X, y, tags)["f1"] - 0.03 > model.score(X, y) > 0.5
    assert reloaded(model, tmp_path).predict([[], *X[:9]]) == [[], *model.predict(X)[:9]]
