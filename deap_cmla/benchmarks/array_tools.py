"""Validated arrays, sparse matrices and reductions for the combinatorial benchmarks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.benchmarks.base import make_read_only
from deap_cmla.benchmarks.problem_file import EXACT_LIMIT


def convert_amounts(name: str, argument: ArrayLike, count: int | None = None) -> Array:
    """A flat array whose sums cannot overflow: of integers if all are integral, else of floats."""
    amounts = np.asarray(argument)
    if amounts.dtype.kind not in "biuf" or amounts.ndim != 1:
        raise TypeError(checks.format_argument_error(name, "a flat sequence of numbers", argument))
    if count is not None and len(amounts) != count:
        raise ValueError(
            checks.format_argument_error(f"the number of {name}", str(count), len(amounts))
        )
    amounts = amounts.astype(np.float64)
    if not np.abs(amounts).sum() < EXACT_LIMIT:
        raise ValueError(
            checks.format_argument_error(name, "finite and total less than 2**53", argument)
        )
    return make_read_only(
        amounts.astype(np.int64) if (amounts == np.rint(amounts)).all() else amounts
    )


def convert_integers(name: str, argument: ArrayLike, low: int, high: int) -> Array:
    """An array of integers from `low` to `high`."""
    array = np.asarray(argument)
    expected = f"integers from {low} to {high}"
    if array.dtype.kind not in "iuf":
        raise TypeError(checks.format_argument_error(name, expected, argument))
    invalid = array[(array < low) | (array > high) | (array != np.rint(array))]
    if invalid.size:
        raise ValueError(checks.format_argument_error(name, expected, invalid.item(0)))
    return make_read_only(array.astype(np.int64))


def convert_edges(argument: ArrayLike, size: int) -> Array:
    edges = convert_integers("the vertices of edges", argument, 0, size - 1)
    if edges.size and edges.shape[1:] != (2,):
        raise ValueError(checks.format_argument_error("edges", "pairs of vertices", argument))
    return edges.reshape(-1, 2)


def build_sparse_matrix(entries: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    """A sparse matrix in which repeated entries add up."""
    return csr_array((entries, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def build_adjacency_matrix(size: int, edges: Array, weights: Array) -> Any:
    """The symmetric sparse matrix of the edges' weights."""
    return build_sparse_matrix(
        np.repeat(weights, 2), edges.ravel(), edges[:, ::-1].ravel(), (size, size)
    )


def sum_weighted_rows(bits: Array, amounts: Array) -> Array:
    # A matrix product would round a row's sum differently in batches of different shapes.
    return np.add.reduce(np.multiply(bits, amounts, order="C"), 1)


def count_by_column(flags: Array) -> Array:
    dtype = np.min_scalar_type(len(flags))
    return np.einsum("ij->j", flags.view(np.uint8), dtype=dtype).astype(np.int64)
