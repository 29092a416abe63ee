"""Message passing: exact on forests, and loopy belief propagation on other graphs.

Many rows share a graph, and each of several classes has its own factors. Arrays therefore have the
axes (class, node or edge, value, row), and a table has two axes of values. Its axis of rows has
the length 1 if all the rows share it.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from lupi.messages import Doubt, warn
from lupi.solvers.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class PartGraph:
    """Edge e joins the parent `ends[e, 0]` to the child `ends[e, 1]`, by the table `kinds[e]`.

    The edges of a spanning forest come first, each after the one that leads to its parent.
    """

    n_nodes: int
    ends: Indices
    kinds: Indices

    @cached_property
    def forest(self) -> list[tuple[int, int]]:
        """The ends of the first edges, up to one that closes a cycle."""
        reached: set[int] = set()
        edges = []
        for parent, child in self.ends.tolist():
            if child in reached:
                break
            reached |= {parent, child}
            edges.append((parent, child))
        return edges


@lru_cache(maxsize=256)
def lattice(n_nodes: int, width: int, closed: bool = False) -> PartGraph:
    """Nodes in lines of `width`, joined along each line (kind 0) and down (kind 1): in the first
    column only, which makes a comb, or if `closed` in all. A single line is a chain.
    """
    child = np.arange(1, n_nodes)
    down = child % width == 0
    if closed:
        others = child[(child > width) & ~down]
        child, down = np.append(child, others), np.append(down, others > 0)
    ends = np.column_stack([child - np.where(down, width, 1), child])
    return PartGraph(n_nodes, ends, down.astype(np.intp))


@dataclass(frozen=True)
class Loopy:
    """A message keeps the share `damping` of its last value, until none moves by `tol`."""

    damping: float = 0.25
    tol: float = 1e-7
    max_sweeps: int = 200


class Beliefs(NamedTuple):
    """ln Z, and the nodes' marginals. An edge's are outside(u) tables(u, v) inside(v)."""

    log_z: Floats
    marginals: Floats
    outside: Floats
    tables: Floats
    inside: Floats

    def pairs(self) -> Floats:
        """The marginals of the edges."""
        return self.outside[:, :, :, None] * self.tables * self.inside[:, :, None]

    def pair_totals(self, mass: Floats) -> Floats:
        """Their sum over rows that share their tables, weighted by `mass` (class, row)."""
        weighted = self.outside * mass[:, None, None]
        return (weighted @ self.inside.swapaxes(2, 3))[..., None] * self.tables


def propagate(graph: PartGraph, nodes: Floats, tables: Floats, loopy: Loopy) -> Beliefs:
    """Sum the product of the factors over all states. It overwrites `nodes`.

    Tables are above 0, and a node's factor is 0 at the values that it cannot take.
    """
    if len(graph.forest) < len(graph.ends):
        return propagate_loopy(graph, nodes, tables, loopy)
    log_z = np.log(_normalize(nodes)).sum(axis=1)
    edges = list(enumerate(graph.forest))
    outside = np.empty((len(nodes), len(edges), *nodes.shape[2:]))
    totals = np.empty((len(nodes), len(edges), nodes.shape[3]))
    for e, (parent, child) in reversed(edges):
        outside[:, e] = _send(tables[:, e], nodes[:, child])
        nodes[:, parent] *= outside[:, e]
        totals[:, e] = _normalize(nodes[:, parent])
    inside, downward = nodes[:, graph.ends[:, 1]], tables.swapaxes(2, 3)
    for e, (parent, child) in edges:
        np.divide(nodes[:, parent], outside[:, e], out=outside[:, e])
        nodes[:, child] *= _send(downward[:, e], outside[:, e])
    return Beliefs(log_z + np.log(totals).sum(axis=1), nodes, outside, tables, inside)


def propagate_loopy(graph: PartGraph, nodes: Floats, tables: Floats, loopy: Loopy) -> Beliefs:
    """Sweeps up and down the edges, and then Bethe's value of ln Z."""
    log_z = np.log(_normalize(nodes)).sum(axis=1)
    up, down = np.ones((2, len(nodes), len(graph.ends), *nodes.shape[2:]))
    edges, downward = list(enumerate(graph.ends.tolist())), tables.swapaxes(2, 3)
    turns = [(v, u, tables[:, e], up[:, e], down[:, e]) for e, (u, v) in reversed(edges)]
    turns += [(u, v, downward[:, e], down[:, e], up[:, e]) for e, (u, v) in edges]
    for sweep in range(loopy.max_sweeps):
        before = nodes.copy()
        for source, target, table, message, reply in turns:
            new = _send(table, nodes[:, source] / reply)
            _normalize(new)
            if sweep:
                new += loopy.damping * (message - new)
            nodes[:, target] *= new / message
            log_z += np.log(_normalize(nodes[:, target]))
            message[:] = new
        if np.abs(nodes - before).max() < loopy.tol and sweep:
            break
    else:
        text = "Belief propagation did not settle, so sums over the hidden values are unreliable. "
        warn(Doubt(text, "Use a hidden_structure without cycles."))
    outside, inside = nodes[:, graph.ends[:, 0]] / up, nodes[:, graph.ends[:, 1]] / down
    totals = (outside * _send(tables, inside)).sum(axis=2)
    outside /= totals[:, :, None]
    return Beliefs(log_z + np.log(totals).sum(axis=1), nodes, outside, tables, inside)


def _send(table: Floats, factor: Floats) -> Floats:
    """The sum over v of table(u, v) factor(v)."""
    if table.shape[-1] == 1:
        return table[..., 0] @ factor
    return np.einsum("...uvn,...vn->...un", table, factor)


def _normalize(factor: Floats) -> Floats:
    """Divide in place by the sums over the values, and return those."""
    totals = factor.sum(axis=-2)
    factor /= totals[..., None, :]
    return totals
