"""Generators of permutation problems. Each returns a cost function of an array of indices."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Cost = Callable[[Array], float]


def compute_distances(points: Array) -> Array:
    """The matrix of Euclidean distances between the rows of `points`."""
    return np.linalg.norm(points[:, None] - points, axis=2)


def _create_cycle_cost(distances: Array) -> Cost:
    return lambda x: distances[x[:-1], x[1:]].sum() + distances[x[-1], x[0]]


def _sample_edges(rng: Generator, size: int, degree: int) -> tuple[Array, Array]:
    """A geometric graph: the shortest edges between random points."""
    first, second = np.triu_indices(size, 1)
    shortest = compute_distances(rng.random((size, 2)))[first, second].argsort()
    return first[shortest[: size * degree // 2]], second[shortest[: size * degree // 2]]


def create_tour(rng: Generator, size: int) -> Cost:
    return _create_cycle_cost(compute_distances(rng.random((size, 2))))


def create_asymmetric_tour(rng: Generator, size: int) -> Cost:
    return _create_cycle_cost(rng.random((size, size)))


def create_clustered_path(rng: Generator, size: int) -> Cost:
    """An open path through points in six clusters."""
    points = rng.random((6, 2))[rng.integers(6, size=size)] + rng.normal(0, 0.06, (size, 2))
    distances = compute_distances(points)
    return lambda x: distances[x[:-1], x[1:]].sum()


def create_vehicle_routing(rng: Generator, size: int) -> Cost:
    """A vehicle returns to the depot whenever the next demand exceeds its capacity."""
    distances = compute_distances(rng.random((size + 1, 2))).tolist()
    demands = rng.integers(1, 10, size).tolist()

    def compute_cost(x: Array) -> float:
        length, load, previous = 0.0, 0, size
        for customer in x.tolist():
            load += demands[customer]
            if load > 50:
                length, load, previous = length + distances[previous][size], demands[customer], size
            length, previous = length + distances[previous][customer], customer
        return length + distances[previous][size]

    return compute_cost


def create_flow_shop(rng: Generator, size: int) -> Cost:
    """The makespan on eight machines."""
    durations = rng.integers(1, 100, (8, size))

    def compute_cost(x: Array) -> float:
        ordered = durations[:, x]
        sums = ordered.cumsum(axis=1)
        ends = sums[0]
        for total, before in zip(sums[1:], (sums - ordered)[1:], strict=True):
            ends = np.maximum.accumulate(ends - before) + total
        return float(ends[-1])

    return compute_cost


def create_weighted_tardiness(rng: Generator, size: int) -> Cost:
    durations, weights = rng.integers(1, 101, size), rng.integers(1, 11, size)
    due_dates = (rng.uniform(0.1, 0.7, size) * durations.sum()).round()
    return lambda x: np.maximum(durations[x].cumsum() - due_dates[x], 0) @ weights[x]


def create_setup_scheduling(rng: Generator, size: int) -> Cost:
    """Weighted completion times on one machine, with sequence-dependent setup times."""
    durations, weights = rng.integers(10, 60, size), rng.integers(1, 11, size)
    setups = rng.integers(0, 50, (size, size))
    return lambda x: (
        durations[x].cumsum() @ weights[x] + setups[x[:-1], x[1:]].cumsum() @ weights[x[1:]]
    )


def create_linear_ordering(rng: Generator, size: int) -> Cost:
    weights = rng.integers(0, 100, (size, size))
    is_below = np.tri(size, k=-1)
    return lambda x: float(np.vdot(weights[x][:, x], is_below))


def create_precedence_violations(rng: Generator, size: int) -> Cost:
    """The backward arcs of a sparse digraph that is acyclic but for a tenth of its arcs."""
    arcs = np.sort(rng.integers(size, size=(2, 4 * size)), axis=0)
    tails, heads = np.where(rng.random(4 * size) < 0.1, arcs[::-1], arcs)

    def compute_cost(x: Array) -> float:
        positions = x.argsort()
        return np.count_nonzero(positions[tails] > positions[heads])

    return compute_cost


def _create_flow_cost(flows: Array, distances: Array) -> Cost:
    return lambda x: float(np.vdot(flows[x][:, x], distances))


def create_grid_assignment(rng: Generator, size: int) -> Cost:
    """Quadratic assignment with sparse flows, and Manhattan distances on a grid."""
    cells = np.stack(np.divmod(np.arange(size), 6), axis=1)
    flows = np.triu(rng.integers(1, 10, (size, size)) * (rng.random((size, size)) < 0.4), 1)
    return _create_flow_cost(flows, np.abs(cells[:, None] - cells).sum(axis=2))


def create_uniform_assignment(rng: Generator, size: int) -> Cost:
    """Quadratic assignment with uniform symmetric matrices."""
    flows, distances = np.triu(rng.integers(0, 100, (2, size, size)), 1)
    return _create_flow_cost(flows, distances + distances.T)


def create_linear_assignment(rng: Generator, size: int) -> Cost:
    costs, positions = rng.random((size, size)), np.arange(size)
    return lambda x: costs[positions, x].sum()


def create_queens(rng: Generator, size: int) -> Cost:
    """The pairs of queens that share a diagonal."""
    columns = np.arange(size)

    def compute_cost(x: Array) -> float:
        counts = np.bincount(np.concatenate([x + columns, x - columns + 3 * size]))
        return float(counts @ (counts - 1) // 2)

    return compute_cost


def create_linear_arrangement(rng: Generator, size: int) -> Cost:
    first, second = _sample_edges(rng, size, 6)

    def compute_cost(x: Array) -> float:
        positions = x.argsort()
        return float(np.abs(positions[first] - positions[second]).sum())

    return compute_cost


def create_bandwidth(rng: Generator, size: int) -> Cost:
    first, second = _sample_edges(rng, size, 4)

    def compute_cost(x: Array) -> float:
        positions = x.argsort()
        return float(np.abs(positions[first] - positions[second]).max())

    return compute_cost


def create_balanced_groups(rng: Generator, size: int) -> Cost:
    """The spread of three attributes' sums over consecutive groups of six items."""
    attributes = rng.exponential(size=(size, 3))
    return lambda x: np.square(attributes[x].reshape(-1, 6, 3).sum(axis=1)).sum()
