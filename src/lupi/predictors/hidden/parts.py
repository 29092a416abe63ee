"""What is known about the hidden variable of each row.

Tables, bags and sentences share one description. A row's hidden variable has independent
*parts* (a column, a patch's flag, a tag), each part takes one of several *options*, and an option
adds a vector of class scores to the row's. A part that was observed has a single option.
`fields` has the parts that depend on each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lupi.solvers.arrays import Floats, Matrix

# Scores are cut off here before exp, so that a product or ratio of two stays in range.
LIMIT = 300.0
MOST_LISTED = 256
_MAX_MERGED_PARTS = 8


def csr(*arguments: Any, **keywords: Any) -> Matrix:
    """SciPy's `csr_array`, which is imported on first use."""
    from scipy import sparse

    return sparse.csr_array(*arguments, **keywords)


def clipped_exp(b: Floats) -> Floats:
    result = np.clip(b, -LIMIT, LIMIT, order="C")
    return np.exp(result, out=result)


def diagonal(values: Floats) -> Matrix:
    size = len(values)
    return csr((values, np.arange(size), np.arange(size + 1)), shape=(size, size))


@dataclass(frozen=True)
class Parts:
    """Row i owns the parts `starts[i]:starts[i + 1]`; `probs` is parts by options."""

    starts: np.ndarray
    probs: Matrix

    @classmethod
    def none(cls, n_rows: int) -> "Parts":
        return cls(np.zeros(n_rows + 1, dtype=np.int64), csr((0, 0)))

    @classmethod
    def one_each(cls, probs: Matrix) -> "Parts":
        return cls(np.arange(probs.shape[0] + 1), probs)

    @classmethod
    def side_by_side(cls, blocks: Sequence[Matrix]) -> "Parts":
        """One part for each block of rows by options. The blocks share no option."""
        from scipy import sparse

        n_rows, n_parts = blocks[0].shape[0], len(blocks)
        if n_parts == 1:
            return cls.one_each(blocks[0])
        offsets = np.cumsum([0] + [block.shape[1] for block in blocks]).tolist()
        shifted = [
            csr((b.data, b.indices + offset, b.indptr), shape=(n_rows, offsets[-1]))
            for b, offset in zip(blocks, offsets, strict=False)
        ]
        by_row = np.arange(n_rows * n_parts).reshape(n_parts, n_rows).T.ravel()
        return cls(np.arange(n_rows + 1) * n_parts, sparse.vstack(shifted, format="csr")[by_row])

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def n_options(self) -> int:
        return self.probs.shape[1]

    @property
    def counts(self) -> np.ndarray:
        """The number of parts of each row."""
        return np.diff(self.starts)

    @property
    def entry_starts(self) -> np.ndarray:
        """Where each row begins among the stored entries of `probs`."""
        return self.probs.indptr[self.starts]

    def take(self, rows: np.ndarray) -> "Parts":
        starts, row, position = ragged(self.starts[rows + 1] - self.starts[rows])
        return Parts(starts, self.probs[self.starts[rows][row] + position])

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum values of the parts within each row."""
        n_parts = self.probs.shape[0]
        owners = (np.ones(n_parts), np.arange(n_parts), self.starts)
        return csr(owners, shape=(self.n_rows, n_parts)) @ values

    def expectation(self) -> Any:
        """The matrix that turns values of the options into each row's expected sum."""
        entries = (self.probs.data, self.probs.indices, self.entry_starts)
        matrix = csr(entries, shape=(self.n_rows, self.probs.shape[1]))
        return matrix.toarray() if 3 * matrix.nnz > np.prod(matrix.shape) else matrix

    rough_expectation = expectation

    def log_sums(self, b: Floats) -> Floats:
        """ln E exp(the sum of b over a row's parts), for each row and class."""
        return self.total(np.log(self.probs @ clipped_exp(b)))

    def flatten(self, sampler: "Sampler") -> tuple["Parts", Matrix]:
        return sampler.flatten(self)

    def flat_size(self, sampler: "Sampler") -> int:
        """About how many cells `flatten` works on."""
        return max(self.probs.nnz, self.probs.shape[0] * sampler.n_samples)

    def reach(self, values: np.ndarray) -> np.ndarray:
        """The largest sum of the options' values that each row can attain."""
        return self.total(np.maximum.reduceat(values[self.probs.indices], self.probs.indptr[:-1]))


@dataclass(frozen=True)
class Sampler:
    """Turns several parts into one whose options are their combinations."""

    n_samples: int
    seed: int
    most_listed: int = MOST_LISTED

    def flatten(self, parts: Parts) -> tuple[Parts, Any]:
        """Rows of one part each, and the matrix that sums old options into the new ones.

        A row with at most `most_listed` combinations lists them all. The others get `n_samples`
        draws from one Latin hypercube, so that a row's result does not depend on the other rows.
        """
        n_options, counts = parts.probs.shape[1], parts.counts
        if (counts == 1).all():
            return parts, diagonal(np.ones(n_options))
        log_combinations = parts.total(np.log(np.diff(parts.probs.indptr)))
        listed = log_combinations < np.log(self.most_listed + 0.5)
        per_row = np.full(parts.n_rows, self.n_samples)
        per_row[listed] = np.rint(np.exp(log_combinations[listed]))

        # One cell for each part of each combination.
        starts, row, number = ragged(per_row)
        cell_starts, combination, position = ragged(counts[row])
        part, number = parts.starts[row][combination] + position, number[combination]
        exact = listed[row][combination]
        entry = np.empty(len(part), dtype=np.intp)
        entry[exact] = _list(parts, part[exact], number[exact])
        drawn = ~exact
        uniform = self.hypercube(counts.max())[position[drawn], number[drawn]]
        entry[drawn] = _draw(parts.probs, part[drawn], uniform)

        products = np.multiply.reduceat(parts.probs.data[entry], cell_starts[:-1])
        weight = np.where(listed[row], products, 1 / self.n_samples)
        cells = (np.ones(len(entry)), parts.probs.indices[entry], cell_starts)
        combine, identity = merge_equal(csr(cells, shape=(len(row), n_options)))
        shape = (parts.n_rows, combine.shape[0])
        return Parts.one_each(csr((weight, identity, starts), shape=shape)), combine

    def hypercube(self, n_parts: int) -> np.ndarray:
        """Evenly spread numbers in [0, 1) for each part, whose first rows ignore `n_parts`."""
        noise = np.random.RandomState(self.seed).random_sample((n_parts, self.n_samples + 1))
        return (noise[:, 1:].argsort(axis=1) + noise[:, :1]) / self.n_samples


def ragged(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For groups laid end to end: their starts, and each member's group and place in it."""
    starts = np.append(0, np.cumsum(sizes))
    group = np.repeat(np.arange(len(sizes)), sizes)
    return starts, group, np.arange(starts[-1]) - starts[group]


def _list(parts: Parts, part: np.ndarray, number: np.ndarray) -> np.ndarray:
    """The entry that `part` takes in combination `number`: a digit of it, in mixed radix."""
    sizes = np.diff(parts.probs.indptr)
    before = np.append(0.0, np.cumsum(np.log(sizes)))
    log_stride = before[:-1] - np.repeat(before[parts.starts[:-1]], parts.counts)
    stride = np.rint(np.exp(np.minimum(log_stride, 20.0))).astype(np.intp)
    return parts.probs.indptr[part] + number // stride[part] % sizes[part]


def _draw(probs: Matrix, part: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """The entry of each part at the quantile `uniform`."""
    cumulative = np.append(0.0, np.cumsum(probs.data))
    entry = np.searchsorted(cumulative, cumulative[probs.indptr[part]] + uniform, side="right") - 1
    return np.minimum(entry, probs.indptr[part + 1] - 1)


def merge_equal(combine: Matrix) -> tuple[Matrix, np.ndarray]:
    """The distinct combinations, and which of them each one is. Only short ones often repeat."""
    widths = np.diff(combine.indptr)
    if not widths.min() == widths.max() <= _MAX_MERGED_PARTS:
        return combine, np.arange(len(widths))
    identity = np.zeros(len(widths), dtype=np.int64)
    for options in combine.indices.reshape(len(widths), -1).T:
        identity = np.unique(identity * combine.shape[1] + options, return_inverse=True)[1]
    example = np.empty(identity.max() + 1, dtype=np.intp)
    example[identity] = np.arange(len(identity))
    return combine[example], identity
