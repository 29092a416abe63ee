"""What is known about the hidden variable of each row.

Tables, bags and sentences share one description. A row's hidden variable has independent
*parts* (a column, a patch's flag, a tag), each part takes one of several *options*, and an option
adds a vector of class scores to the row's. A part that was observed has a single option.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

MAX_ENUMERATED = 256


@dataclass(frozen=True)
class Parts:
    """Row i owns the parts `starts[i]:starts[i + 1]`; `probs` is parts by options."""

    starts: np.ndarray
    probs: sparse.csr_array

    @classmethod
    def none(cls, n_rows: int, n_options: int = 0) -> "Parts":
        return cls(np.zeros(n_rows + 1, dtype=np.int64), sparse.csr_array((0, n_options)))

    @classmethod
    def one_each(cls, probs: sparse.csr_array) -> "Parts":
        return cls(np.arange(probs.shape[0] + 1), probs)

    @classmethod
    def side_by_side(cls, blocks: Sequence[sparse.csr_array]) -> "Parts":
        """One part for each block of rows by options. The blocks share no option."""
        n_rows, n_parts = blocks[0].shape[0], len(blocks)
        if n_parts == 1:
            return cls.one_each(blocks[0])
        offsets = np.cumsum([0] + [block.shape[1] for block in blocks]).tolist()
        shifted = [
            sparse.csr_array((b.data, b.indices + offset, b.indptr), shape=(n_rows, offsets[-1]))
            for b, offset in zip(blocks, offsets, strict=False)
        ]
        by_row = np.arange(n_rows * n_parts).reshape(n_parts, n_rows).T.ravel()
        return cls(np.arange(n_rows + 1) * n_parts, sparse.vstack(shifted, format="csr")[by_row])

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> np.ndarray:
        """The number of parts of each row."""
        return np.diff(self.starts)

    @property
    def entry_starts(self) -> np.ndarray:
        """Where each row begins among the stored entries of `probs`."""
        return self.probs.indptr[self.starts]

    def take(self, rows: np.ndarray) -> "Parts":
        counts = self.counts[rows]
        starts = np.append(0, np.cumsum(counts))
        chosen = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        return Parts(starts, self.probs[chosen])

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum values of the parts within each row."""
        n_parts = self.probs.shape[0]
        owners = (np.ones(n_parts), np.arange(n_parts), self.starts)
        return sparse.csr_array(owners, shape=(self.n_rows, n_parts)) @ values

    def expectation(self) -> Any:
        """The matrix that turns values of the options into each row's expected sum."""
        entries = (self.probs.data, self.probs.indices, self.entry_starts)
        matrix = sparse.csr_array(entries, shape=(self.n_rows, self.probs.shape[1]))
        return matrix.toarray() if 3 * matrix.nnz > np.prod(matrix.shape) else matrix

    def reach(self, values: np.ndarray) -> np.ndarray:
        """The largest sum of the options' values that each row can attain."""
        return self.total(np.maximum.reduceat(values[self.probs.indices], self.probs.indptr[:-1]))


@dataclass(frozen=True)
class Sampler:
    """Turns several parts into one whose options are their combinations."""

    n_samples: int
    seed: int

    def flatten(self, parts: Parts) -> tuple[Parts, Any]:
        """Rows of one part each, and the matrix that sums old options into the new ones.

        A row with few combinations lists them all. The others get `n_samples` draws from one
        Latin hypercube, so that a row's result does not depend on the rows that come with it.
        """
        n_options, counts = parts.probs.shape[1], parts.counts
        if (counts == 1).all():
            return parts, sparse.eye_array(n_options, format="csr")
        first, sizes = parts.probs.indptr[:-1], np.diff(parts.probs.indptr)
        log_combinations = parts.total(np.log(sizes))
        listed = log_combinations < np.log(MAX_ENUMERATED + 0.5)
        per_row = np.full(parts.n_rows, self.n_samples)
        per_row[listed] = np.rint(np.exp(log_combinations[listed]))
        starts = np.append(0, np.cumsum(per_row))
        row = np.repeat(np.arange(parts.n_rows), per_row)
        number = np.arange(starts[-1]) - starts[row]

        random = np.random.RandomState(self.seed)
        cumulative = np.append(0.0, np.cumsum(parts.probs.data))
        weight = np.where(listed, 1.0, 1 / self.n_samples)[row]
        identity = np.zeros(len(row), dtype=np.int64)
        active, owners, options = np.arange(len(row), dtype=np.int32), [], []
        for position in range(counts.max()):
            active = active[counts[row[active]] > position]
            part = parts.starts[row[active]] + position
            exact = listed[row[active]]
            entry = first[part]

            number[active[exact]], digit = np.divmod(number[active[exact]], sizes[part[exact]])
            entry[exact] += digit
            weight[active[exact]] *= parts.probs.data[entry[exact]]

            uniform = (random.permutation(self.n_samples) + random.uniform()) / self.n_samples
            target = cumulative[entry[~exact]] + uniform[number[active[~exact]]]
            drawn = np.searchsorted(cumulative, target, side="right") - 1
            entry[~exact] = np.minimum(drawn, (entry + sizes[part] - 1)[~exact])

            option = parts.probs.indices[entry]
            fresh = pd.factorize(identity[active] * n_options + option)[0]
            identity[active] = identity.max() + 1 + fresh
            owners.append(active)
            options.append(option)

        # Rows share most combinations, and each distinct one is scored once.
        _, example, identity = np.unique(identity, return_index=True, return_inverse=True)
        is_example = np.zeros(len(row), dtype=bool)
        is_example[example] = True
        owner, option = np.concatenate(owners), np.concatenate(options)
        keep = is_example[owner]
        combine = sparse.csr_array(
            (np.ones(keep.sum()), (identity[owner[keep]], option[keep])),
            shape=(len(example), n_options),
        )
        probs = sparse.csr_array((weight, identity, starts), shape=(parts.n_rows, len(example)))
        return Parts.one_each(probs), combine


def distribution(prior: np.ndarray, codes: np.ndarray) -> sparse.csr_array:
    """Rows by values: a point mass at the row's code, or where that is -1 a row of `prior`.

    `prior` has one row for each missing code, in order.
    """
    missing, n_values = codes < 0, prior.shape[1]
    sizes = np.where(missing, n_values, 1)
    summed = np.repeat(missing, sizes)
    data, indices = np.ones(len(summed)), np.repeat(codes.astype(np.int32), sizes)
    data[summed] = prior.ravel()
    indices[summed] = np.tile(np.arange(n_values, dtype=np.int32), len(prior))
    indptr = np.append(0, np.cumsum(sizes)).astype(np.int32 if len(data) < 2**31 else np.int64)
    return sparse.csr_array((data, indices, indptr), shape=(len(codes), n_values))
