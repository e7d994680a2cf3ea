"""The problems that public instance files describe."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import coo_array

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.benchmarks import formats
from deap_cmla.benchmarks.array_tools import (
    build_adjacency_matrix,
    build_sparse_matrix,
    convert_amounts,
    convert_edges,
    convert_integers,
    count_by_column,
    sum_weighted_rows,
)
from deap_cmla.benchmarks.base import MAX_TEMPORARY_SIZE, Benchmark, make_read_only
from deap_cmla.benchmarks.problem_file import FileFormatError, open_problem_file
from deap_cmla.checks import PathLike
from deap_cmla.space import Choice, Space
from deap_cmla.space.variables import MAX_CHOICES, MAX_VARIABLES


class Knapsack(Benchmark):
    """The value of the chosen items, or minus their excess weight if they do not fit.

    >>> problem = Knapsack(values=[6, 5, 4], weights=[3, 2, 2], capacity=4)
    >>> problem([0, 1, 1]), problem([1, 1, 1])
    ((9,), (-3,))
    """

    size: int

    def __init__(self, values: ArrayLike, weights: ArrayLike, capacity: float) -> None:
        self.values = convert_amounts("values", values)
        self.size = checks.integer("the number of values", len(self.values))
        self.weights = convert_amounts("weights", weights, self.size)
        for name, amounts in ("values", self.values), ("weights", self.weights):
            checks.number(f"each of the {name}", amounts.min().item(), 0)
        self.capacity = convert_amounts("capacity", [checks.number("capacity", capacity, 0)]).item()
        # Weights of 0.1 and 0.2 fit a capacity of 0.3, though their rounded sum is larger.
        self._tolerance = 1e-14 * self.capacity if self.weights.dtype.kind == "f" else 0

    @classmethod
    def from_file(cls, path: PathLike) -> Knapsack:
        """Read a file in the format of Pisinger's large-scale instances."""
        with open_problem_file(path) as file:
            return cls(*formats.read_knapsack(file))

    def _score(self, genes: Array) -> Array:
        free_capacity = self.capacity - sum_weighted_rows(genes, self.weights)
        return np.where(
            free_capacity < -self._tolerance, free_capacity, sum_weighted_rows(genes, self.values)
        )


class MaxCut(Benchmark):
    """The weight of the edges between vertices set to 0 and vertices set to 1.

    Vertices count from 0, and weights default to 1.

    >>> MaxCut(3, edges=[(0, 1), (1, 2), (0, 2)], weights=[5, -1, 2])([1, 0, 0])
    (7,)
    """

    size: int

    def __init__(self, size: int, edges: ArrayLike, weights: ArrayLike | None = None) -> None:
        self.size = checks.integer("size", size, 1, MAX_VARIABLES)
        self.edges = convert_edges(edges, self.size)
        count = len(self.edges)
        self.weights = convert_amounts(
            "weights", np.ones(count) if weights is None else weights, count
        )
        self._adjacency = build_adjacency_matrix(self.size, self.edges, self.weights)
        if self.weights.dtype.kind == "i":  # products in a narrow type are several times faster
            largest_sum = abs(self._adjacency).sum(axis=1).max()
            self._adjacency = self._adjacency.astype(np.min_scalar_type(-1 - largest_sum))

    @classmethod
    def from_file(cls, path: PathLike) -> MaxCut:
        """Read a file in the format of Gset and the Biq Mac library."""
        with open_problem_file(path) as file:
            return cls(*formats.read_weighted_edges(file))

    def _score(self, genes: Array) -> Array:
        weight_to_ones = self._adjacency @ genes.T
        return sum_weighted_rows(1 - genes, weight_to_ones.T)


class Qubo(Benchmark):
    """Minus x'Qx, so that the best score is minus the minimum. Q is a dense or sparse `matrix`.

    >>> Qubo([[-3, 2], [2, -1]]).batch([[1, 0], [1, 1]])
    array([3, 0])
    """

    size: int

    def __init__(self, matrix: Any) -> None:
        entries = coo_array(matrix, dtype=float, copy=True)
        if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
            raise ValueError(
                checks.format_argument_error("the shape of matrix", "(n, n)", entries.shape)
            )
        self.size = checks.integer("the size of matrix", entries.shape[0], 1, MAX_VARIABLES)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        self.indices = convert_edges(np.column_stack(entries.coords), self.size)
        self.coefficients = convert_amounts("the entries of matrix", entries.data)
        self._negated_matrix = build_sparse_matrix(
            -self.coefficients, entries.row, entries.col, entries.shape
        )

    @classmethod
    def from_file(cls, path: PathLike) -> Qubo:
        """Read a file in the sparse format of the Biq Mac library."""
        with open_problem_file(path) as file:
            return cls(build_symmetric_matrix(path, *formats.read_weighted_edges(file)))

    def _score(self, genes: Array) -> Array:
        return sum_weighted_rows(genes, (self._negated_matrix @ genes.T).T)


def build_symmetric_matrix(path: PathLike, size: int, indices: Array, coefficients: Array) -> Any:
    """The matrix of a QUBO file, which lists one entry of each symmetric pair, or always both."""
    rows, columns = indices.T
    matrix = build_sparse_matrix(coefficients, rows, columns, (size, size))
    mirror = build_sparse_matrix(coefficients * (rows != columns), columns, rows, (size, size))
    if not (matrix != matrix.T).nnz:
        return matrix
    for row, column in np.transpose(matrix.multiply(mirror).nonzero())[:1] + 1:
        reason = (
            "expected one triangle of a symmetric matrix, or all of it, got an asymmetric matrix "
            f"with both the entries '{row} {column}' and '{column} {row}'"
        )
        raise FileFormatError(path, 1, reason)
    return matrix + mirror


class MaxSat(Benchmark):
    """The number of satisfied clauses or, with `weights`, their total weight.

    `literals` are as in DIMACS: v says that bit v - 1 is 1, -v that it is 0, and 0 ends a clause.
    An infinite weight makes a clause hard: a candidate that violates hard clauses scores minus
    their number. No candidate scores above `upper_bound`.

    >>> MaxSat(3, literals=[1, -2, 0, 2, 3, 0])([1, 0, 0])
    (1,)
    >>> MaxSat(2, [1, 2, 0, -1, 0], weights=[np.inf, 3]).batch([[0, 1], [1, 1], [0, 0]])
    array([ 3,  0, -1])
    """

    size: int
    weights: Array | None = None

    def __init__(self, size: int, literals: ArrayLike, weights: ArrayLike | None = None) -> None:
        self.size = checks.integer("size", size, 1, MAX_VARIABLES)
        self.literals = flat = convert_integers("literals", literals, -self.size, self.size)
        if flat.ndim != 1 or flat[-1:].any():
            raise ValueError(
                checks.format_argument_error("literals", "a flat list that ends with 0", literals)
            )
        self.clause_count = self._temporary_row_size = int(np.count_nonzero(flat == 0))
        clause, nonzero_literals = np.cumsum(flat == 0)[flat != 0], flat[flat != 0]
        dtype = np.min_scalar_type(-1 - np.bincount(clause).max(initial=0))
        shape = self.clause_count, self.size
        self._signs = build_sparse_matrix(
            np.sign(nonzero_literals).astype(dtype), clause, np.abs(nonzero_literals) - 1, shape
        )
        negated = np.bincount(clause[nonzero_literals < 0], minlength=self.clause_count)
        self._unsatisfied = -negated.astype(dtype)[:, None]
        if weights is not None:
            self.weights = make_read_only(np.array(weights, dtype=float))
            self._is_hard = self.weights == np.inf
            soft_weights = np.where(self._is_hard, 0, self.weights)
            self._soft_weights = convert_amounts("weights", soft_weights, self.clause_count)
            checks.number("each of the weights", soft_weights.min(initial=0), 0)

    @classmethod
    def from_file(cls, path: PathLike) -> MaxSat:
        """Read a DIMACS CNF file, or a WCNF file in the classic format or that of 2022."""
        with open_problem_file(path) as file:
            if formats.detect_format(file) == "wcnf":
                return cls(*formats.read_wcnf(file, is_format_known=False))
            return cls(*formats.read_cnf(file))

    @property
    def upper_bound(self) -> float:
        """The score of a candidate that satisfies every clause."""
        return self.clause_count if self.weights is None else self._soft_weights.sum().item()

    def _score(self, genes: Array) -> Array:
        # A clause's signed sum of bits is at its lowest just when every literal is false.
        is_satisfied = self._signs @ genes.T.view(np.int8) > self._unsatisfied
        if self.weights is None:
            return count_by_column(is_satisfied)
        violation_counts = count_by_column(~is_satisfied[self._is_hard])
        totals = sum_weighted_rows(is_satisfied.T, self._soft_weights)
        return np.where(violation_counts, -violation_counts, totals)


class GraphColoring(Benchmark):
    """Minus the number of edges whose ends share a colour. A gene is a colour's index.

    Vertices count from 0. A repeated edge counts once, and a loop not at all. `colors` defaults to
    the number that a greedy colouring uses, so that a score of 0 can be reached.

    >>> triangle = GraphColoring(3, edges=[(0, 1), (1, 2), (0, 2)])
    >>> triangle.colors, triangle([0, 1, 2]), triangle([0, 1, 1])
    (3, (0,), (-1,))
    """

    size: int

    def __init__(self, size: int, edges: ArrayLike, colors: int | None = None) -> None:
        self.size = checks.integer("size", size, 1, MAX_VARIABLES)
        low, high = np.sort(convert_edges(edges, self.size), axis=1).T
        codes = np.sort((low * self.size + high)[low != high])
        distinct = codes[np.diff(codes, prepend=-1) > 0]
        self.edges = make_read_only(np.column_stack(np.divmod(distinct, self.size)))
        if colors is None:
            colors = max(2, self._count_greedy_colors())
        self.colors = self._level_count = checks.integer("colors", colors, 2, MAX_CHOICES)
        self._gene_dtype = np.min_scalar_type(self.colors - 1)

    @classmethod
    def from_file(cls, path: PathLike, colors: int | None = None) -> GraphColoring:
        """Read a DIMACS .col file."""
        with open_problem_file(path) as file:
            return cls(*formats.read_col(file), colors)

    @property
    def space(self) -> Space:
        """One choice of colour for each vertex."""
        return Space(Choice(range(self.colors), size=self.size))

    def _score(self, genes: Array) -> Array:
        by_vertex = np.ascontiguousarray(genes.T)
        scores = np.zeros(len(genes), np.int64)
        step = MAX_TEMPORARY_SIZE // (len(genes) + 8) + 1
        for start in range(0, len(self.edges), step):
            sources, targets = by_vertex.take(self.edges[start : start + step].T, axis=0)
            scores -= count_by_column(sources == targets)
        return scores

    def _count_greedy_colors(self) -> int:
        """Give each vertex, by falling degree, the first colour that its neighbours leave free."""
        graph = build_adjacency_matrix(self.size, self.edges, np.ones(len(self.edges), bool))
        degrees = np.diff(graph.indptr)
        colors = np.zeros(self.size, np.int64)  # 0 until a vertex has its colour
        for vertex in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)].tolist():
            neighbors = graph.indices[graph.indptr[vertex] : graph.indptr[vertex + 1]]
            used_colors, color = set(colors.take(neighbors).tolist()), 1
            while color in used_colors:
                color += 1
            colors[vertex] = color
        return int(colors.max())
