"""Problems over bits whose structure is known by construction."""

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.benchmarks.base import Benchmark, make_read_only

MAX_TABLE_ENTRIES = 2**26


class MaxOnes(Benchmark):
    """The number of ones.

    >>> MaxOnes()([1, 0, 1, 1])
    (3,)
    """

    def _score(self, genes: Array) -> Array:
        # The narrowest sum that cannot overflow is up to four times faster than a 64-bit one.
        return np.add.reduce(genes, 1, np.min_scalar_type(genes.shape[1])).astype(np.int64)


class LeadingOnes(Benchmark):
    """The number of ones before the first zero.

    >>> LeadingOnes()([1, 1, 0, 1])
    (2,)
    """

    def _score(self, genes: Array) -> Array:
        return _count_leading_ones(genes)


class _BlockBenchmark(Benchmark):
    """A problem over any number of complete blocks."""

    def __init__(self, block_size: int = 5) -> None:
        self.block_size = checks.integer("block_size", block_size)

    def _validate_genes(self, rows: Array) -> Array:
        genes = super()._validate_genes(rows)
        if genes.shape[1] % self.block_size:
            expected = f"a multiple of block_size ({self.block_size})"
            raise ValueError(
                checks.format_argument_error("the number of genes", expected, genes.shape[1])
            )
        return genes


class LeadingOnesBlocks(_BlockBenchmark):
    """The number of leading blocks that hold only ones.

    Equation 7 of "Cooperative Coevolution and Univariate Estimation of Distribution Algorithms".

    >>> LeadingOnesBlocks(block_size=2)([1, 1, 1, 0, 1, 1])
    (1,)
    """

    def _score(self, genes: Array) -> Array:
        return _count_leading_ones(genes) // self.block_size


class Trap(_BlockBenchmark):
    """Deceptive traps: a block of k bits with u ones scores k if u = k, and k - 1 - u otherwise.

    >>> Trap(block_size=3)([1, 1, 1, 0, 0, 0, 1, 1, 0])
    (5,)
    """

    def _score(self, genes: Array) -> Array:
        k = self.block_size
        blocks = genes.reshape(len(genes), genes.shape[1] // k, k)
        ones = np.einsum("ijk->ij", blocks, dtype=np.min_scalar_type(k))
        payoff = np.arange(k - 1, -2, -1)
        payoff[k] = k
        return payoff.take(ones).sum(axis=1)


class NKLandscape(Benchmark):
    """The mean of `size` random tables, each read by one bit and `k` others drawn at random.

    Row i of `neighbors` lists the bits that index row i of `tables`, the lowest digit first.

    >>> (value,) = NKLandscape(6, 2, seed=1)([1, 0, 1, 1, 0, 0])
    >>> 0 < value < 1
    True
    """

    def __init__(self, size: int, k: int, *, seed: int = 0) -> None:
        self.size = size = checks.integer("size", size)
        self.k = k = checks.integer("k", k, 0, size - 1)
        if size > MAX_TABLE_ENTRIES >> (k + 1):
            raise ValueError(
                f"size * 2**(k + 1) must be at most {MAX_TABLE_ENTRIES}, got size={size} and k={k}"
            )
        rng = _create_generator(seed)
        distances = np.array([rng.choice(size - 1, k, replace=False) for _ in range(size)]) + 1
        bit_indices = np.arange(size)[:, None]
        self.neighbors = make_read_only(np.hstack([bit_indices, (bit_indices + distances) % size]))
        self.tables = make_read_only(rng.random((size, 2 ** (k + 1))))
        self._digits = 2 ** np.arange(k + 1, dtype=np.int32)
        self._table_starts = np.arange(size) << (k + 1)
        self._temporary_row_size = self.neighbors.size

    def _score(self, genes: Array) -> Array:
        entries = genes.take(self.neighbors, axis=1) @ self._digits + self._table_starts
        return self.tables.take(entries).sum(axis=1) / len(self.tables)


class Disguised(Benchmark):
    """`benchmark` with its bits shuffled and some flipped, so that no position or value is special.

    The benchmark sees `x[order] ^ mask`. Leave `size` out if the benchmark has its own.

    >>> problem = Disguised(MaxOnes(), 4, seed=1)
    >>> best = np.empty(4, int)
    >>> best[problem.order] = 1 ^ problem.mask
    >>> problem(best)
    (4,)
    """

    def __init__(self, benchmark: Benchmark, size: int | None = None, *, seed: int = 0) -> None:
        if not isinstance(benchmark, Benchmark) or benchmark._level_count != 2:  # noqa: SLF001
            raise TypeError(
                checks.format_argument_error("benchmark", "a Benchmark over bits", benchmark)
            )
        self.benchmark = benchmark
        self.size = checks.integer("size", benchmark.size if size is None else size)
        benchmark._validate_genes(np.empty((0, self.size), np.uint8))  # noqa: SLF001
        rng = _create_generator(seed)
        self.order = make_read_only(rng.permutation(self.size))
        self.mask = make_read_only(rng.integers(2, size=self.size, dtype=np.uint8))
        self._temporary_row_size = benchmark._temporary_row_size  # noqa: SLF001

    def _score(self, genes: Array) -> Array:
        return self.benchmark._score(genes.take(self.order, axis=1) ^ self.mask)  # noqa: SLF001


def _count_leading_ones(genes: Array) -> Array:
    # On booleans argmin stops at the first zero; the added column gives every row one.
    padded = np.zeros((len(genes), genes.shape[1] + 1), bool)
    padded[:, :-1] = genes.view(bool)
    return padded.argmin(axis=1)


def _create_generator(seed: int) -> np.random.Generator:
    # A stream of its own, or a strategy with the same seed would sample `order` and `mask`.
    stream = int.from_bytes(b"benchmarks", "big")
    return np.random.default_rng([stream, checks.integer("seed", seed, 0)])
