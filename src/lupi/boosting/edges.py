"""The edges between a table's hidden columns, from `hidden_structure`."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csgraph
from scipy.special import rel_entr

from lupi.core.parameters import Rule, one_of, position_of
from lupi.predictors.hidden.table import TableLayout
from lupi.solvers.arrays import Floats, Indices

RULE = one_of("independent", "chain", "tree") | Rule(
    "a list of pairs of hidden columns",
    lambda edges: (
        isinstance(edges, list | tuple)
        and all(isinstance(edge, list | tuple) and len(edge) == 2 for edge in edges)
    ),
)


def choose_edges(structure: Any, layout: TableLayout, codes: Indices, weight: Floats) -> Indices:
    """The ends of each edge among `layout.columns`, in the order that a `PartGraph` needs."""
    n_nodes = len(layout.columns)
    pairs: Sequence[Sequence[int]]
    if structure == "independent" or not n_nodes:
        pairs = []
    elif structure == "chain":
        pairs = list(pairwise(range(n_nodes)))
    elif structure == "tree":
        pairs = chow_liu(codes, weight)
    else:
        pairs = _named(structure, layout)
    return oriented(n_nodes, pairs)


def chow_liu(codes: Indices, weight: Floats) -> list[list[int]]:
    """The forest of most mutual information, each pair judged on the rows that have both."""
    information = np.zeros((codes.shape[1],) * 2)
    for j, k in combinations(range(codes.shape[1]), 2):
        both = (codes[:, [j, k]] >= 0).all(axis=1)
        if both.any():
            joint = np.zeros(codes[:, [j, k]].max(axis=0) + 1)
            np.add.at(joint, (codes[both, j], codes[both, k]), weight[both] / weight[both].sum())
            information[j, k] = rel_entr(joint, np.outer(joint.sum(1), joint.sum(0))).sum()
    # Rounded, so that the order of the rows cannot break a tie. A zero is no edge.
    return np.argwhere(csgraph.minimum_spanning_tree(-information.round(7)).toarray()).tolist()


def oriented(n_nodes: int, pairs: Sequence[Sequence[int]]) -> Indices:
    """A spanning forest breadth first from each lowest node, and then the other edges."""
    left = {(min(pair), max(pair)) for pair in pairs}
    neighbours: list[list[int]] = [[] for _ in range(n_nodes)]
    for low, high in sorted(left):
        neighbours[low].append(high)
        neighbours[high].append(low)
    reached, ends = set(), []
    for root in range(n_nodes):
        queue = [] if root in reached else [root]
        reached.add(root)
        for parent in queue:  # It grows on the way.
            children = [child for child in neighbours[parent] if child not in reached]
            reached.update(children)
            queue += children
            ends += [(parent, child) for child in children]
    left -= {(min(pair), max(pair)) for pair in ends}
    return np.array([*ends, *sorted(left)], dtype=np.intp).reshape(-1, 2)


def _named(edges: Any, layout: TableLayout) -> list[list[int]]:
    """An edge to a column that has no value is left out."""
    names, positions = list(layout.names or ()), range(layout.n_hidden)
    node, pairs = {column.position: j for j, column in enumerate(layout.columns)}, []
    for edge in edges:
        ends = {position_of(end, names, positions, "hidden_structure") for end in edge}
        if len(ends) == 1:
            raise ValueError(f"hidden_structure joins the column {edge[0]!r} to itself.")
        if ends <= node.keys():
            pairs.append([node[end] for end in ends])
    return pairs
