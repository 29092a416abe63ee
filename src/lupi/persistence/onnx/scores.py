"""Each kind of term in a predictor's scores, as nodes."""

from dataclasses import dataclass, replace
from functools import reduce, singledispatch
from operator import add
from typing import Any

import numpy as np

from lupi.persistence.onnx.columns import expanded
from lupi.persistence.onnx.graph import NotExportable, Tensor
from lupi.predictors import terms
from lupi.predictors.encoder import Encoder
from lupi.predictors.hidden.model import HiddenSum
from lupi.predictors.kernels import squared_norms
from lupi.predictors.trees import Trees
from lupi.solvers.arrays import Floats, dense


@singledispatch
def scores_of(term: Any, X: Tensor) -> Tensor:
    if isinstance(term, HiddenSum):
        raise NotExportable("its prediction sums over hidden variables")
    raise NotExportable.foreign(term)


@dataclass(frozen=True, eq=False)
class _Encoded(Tensor):
    """The output of `encoder`. `unscaled` has the same columns, before any arithmetic."""

    encoder: Encoder
    unscaled: Tensor


def encoded(encoder: Encoder, values: Tensor) -> Tensor:
    graph, missing = values.graph, values.op("IsNaN")
    unscaled = missing.where(encoder.mean, values)
    values = (unscaled - encoder.mean if encoder.centred else unscaled) / encoder.scale
    if encoder.tails is not None and encoder.tails.any():
        transformed = _asinh(values / np.where(encoder.tails, encoder.tails, 1.0))
        values = graph.node("Where", encoder.tails != 0, transformed, values)
    if encoder.weights is not None:
        values = values * encoder.weights
    if encoder.flagged is not None and len(encoder.flagged):
        flags = missing.take(encoder.schema.starts[encoder.flagged]).as_double()
        flags = flags * float(encoder.flag)
        values, unscaled = graph.beside([values, flags]), graph.beside([unscaled, flags])
    return _Encoded(graph, values.name, encoder, unscaled)


def _asinh(z: Tensor) -> Tensor:
    """ONNX Runtime has it for float32 only. The square of a huge z would overflow."""
    size = z.op("Abs")
    hypotenuse = (size > 1e9).where(size, (z * z + 1.0).op("Sqrt"))
    return (size < 1e-5).where(z, z.op("Sign") * (size + hypotenuse).op("Log"))


def _before_encoding(trees: Trees, encoder: Encoder) -> Trees:
    """The same trees on unscaled values: each threshold is the last double that goes below.

    A runtime's logarithm differs from NumPy's in the last bits, which would be enough to send a
    value to the other side of a split. So the thresholds are found by bisection, with NumPy's.
    """
    scaled = np.flatnonzero(trees.feature < len(encoder.mean))
    arrays = {name: getattr(encoder, name) for name in ("mean", "scale", "tails", "weights")}
    own = {name: each[trees.feature[scaled]] for name, each in arrays.items() if each is not None}
    encode = replace(encoder, flagged=None, **own).encode

    def double(rank: np.ndarray) -> Floats:
        return np.copysign(np.abs(rank).view(np.float64), rank)  # Positive ones sort as their bits.

    high = np.full(len(scaled), np.inf).view(np.int64)
    low = -high
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            above = encode(double(middle)[None])[0] > trees.threshold[scaled]
            low, high = np.where(above, low, middle), np.where(above, middle, high)
    threshold = trees.threshold.astype(np.float64)
    threshold[scaled] = double(low)
    return replace(trees, threshold=threshold)


@scores_of.register
def _(term: Encoder, X: Tensor) -> Tensor:
    return encoded(term, expanded(X, term.schema))


@scores_of.register
def _(term: terms.Linear, X: Tensor) -> Tensor:
    return X @ term.coef.T + term.intercept


@scores_of.register
def _(term: terms.Constant, X: Tensor) -> Tensor:
    shape = X.graph.node("Concat", X.op("Shape", end=1), [len(term.values)], axis=0)
    return X.graph.node("Expand", term.values, shape)


@scores_of.register
def _(term: terms.Sum, X: Tensor) -> Tensor:
    return reduce(add, (scores_of(each, X) for each in term.terms))


@scores_of.register
def _(term: terms.Chain, X: Tensor) -> Tensor:
    return reduce(lambda values, step: scores_of(step, values), term.steps, X)


@scores_of.register
def _(term: terms.Beside, X: Tensor) -> Tensor:
    return X.graph.beside([X, scores_of(term.term, X)])


@scores_of.register
def _(term: terms.KernelTerm, X: Tensor) -> Tensor:
    kernel, support = term.kernel, dense(term.support)
    if callable(kernel.function):
        raise NotExportable("its kernel is a Python function")
    if not len(support):
        return scores_of(terms.Constant(np.zeros(len(term.dual_coef))), X)
    if term.scales is not None:
        X, support = X * term.scales, support * term.scales
    gamma = float(kernel.gamma)
    if kernel.function == "poly":
        values = (X @ (gamma * support.T) + float(kernel.coef0)).op("Pow", float(kernel.degree))
    else:
        centre = support.mean(axis=0)
        X, support = X - centre, support - centre
        exponents = X @ (2 * gamma * support.T) - gamma * squared_norms(support)
        values = (exponents - (X * X).sum() * gamma).op("Exp")
    return values @ term.dual_coef.T


@scores_of.register
def _(term: Trees, X: Tensor) -> Tensor:
    if isinstance(X, _Encoded):
        term, X = _before_encoding(term, X.encoder), X.unscaled
    # A leaf adds to one target, so there is a target for each distinct row of weights.
    weights, tree_target = np.unique(term.weights, axis=0, return_inverse=True)
    tree_target, split = tree_target.ravel(), term.roots >= 0
    constant = term.leaves[~term.roots[~split]] @ term.weights[~split]
    if not split.any():
        return scores_of(terms.Constant(constant), X)
    leaf_target = np.zeros(len(term.leaves), dtype=np.intp)
    nodes, targets = term.roots, tree_target
    while len(nodes):
        leaf_target[~nodes[nodes < 0]] = targets[nodes < 0]
        nodes, targets = term.children[nodes[nodes >= 0]].ravel(), targets[nodes >= 0].repeat(2)
    is_leaf = (term.children < 0).astype(int).T.tolist()
    # Some versions of ONNX Runtime take a root for a leaf if its children have one number, though
    # one is a leaf and the other a split. So the leaves' numbers start where the splits' end.
    unused = (len(term.feature), 0)
    child = np.where(term.children < 0, unused[0] + ~term.children, term.children).T.tolist()
    sums = X.op(
        "TreeEnsemble",
        n_targets=len(weights),
        tree_roots=term.roots[split].tolist(),
        nodes_modes=np.zeros(len(term.feature), dtype=np.uint8),  # True if at most the threshold.
        nodes_featureids=term.feature.tolist(),
        nodes_splits=term.threshold.astype(np.float64),
        nodes_truenodeids=child[0],
        nodes_trueleafs=is_leaf[0],
        nodes_falsenodeids=child[1],
        nodes_falseleafs=is_leaf[1],
        leaf_targetids=np.pad(leaf_target, unused).tolist(),
        leaf_weights=np.pad(term.leaves.astype(np.float64), unused),
    )
    return sums @ weights + constant
