"""Generators of subset problems. Each returns a cost function of an array of indices."""

import numpy as np
from numpy.random import Generator

from perf.combinatorial.permutation_problems import Array, Cost, compute_distances


def create_coverage(rng: Generator, size: int) -> Cost:
    """The weight of the elements that no selected set covers."""
    covers, weights = rng.random((size, 200)) < 0.08, rng.random(200)
    return lambda x: weights @ ~covers[x].any(axis=0)


def create_medians(rng: Generator, size: int) -> Cost:
    """The p-median problem."""
    distances = compute_distances(rng.random((size, 2)))
    return lambda x: distances[x].min(axis=0).sum()


def create_diversity(rng: Generator, size: int) -> Cost:
    """The maximum diversity problem, with uniform distances."""
    distances = np.triu(rng.random((size, size)), 1)
    return lambda x: -distances[x][:, x].sum()


def create_regression(rng: Generator, size: int) -> Cost:
    """The residual sum of squares of a regression on correlated features."""
    features = rng.normal(size=(120, 10)) @ rng.normal(size=(10, size)) / 3
    features += rng.normal(size=(120, size))
    targets = features[:, :15] @ rng.normal(size=15) + 2 * rng.normal(size=120)
    gram, moments, total = features.T @ features, features.T @ targets, targets @ targets
    return lambda x: total - moments[x] @ np.linalg.solve(gram[x][:, x], moments[x])


def create_facility_location(rng: Generator, size: int) -> Cost:
    """Opening costs plus each client's distance to the nearest open facility."""
    distances, opening = compute_distances(rng.random((size, 2))), rng.uniform(0.5, 1.5, size)
    return lambda x: distances[x].min(axis=0).sum() + opening[x].sum()


def create_dense_subgraph(rng: Generator, size: int) -> Cost:
    adjacency = np.triu(rng.random((size, size)) < 0.1, 1)
    return lambda x: -np.count_nonzero(adjacency[x][:, x])


def create_optimal_design(rng: Generator, size: int) -> Cost:
    """The D-optimal design of a linear model with eight coefficients."""
    points = rng.uniform(-1, 1, (size, 8))
    return lambda x: -np.linalg.slogdet(points[x].T @ points[x])[1]


def create_knapsack(rng: Generator, size: int) -> Cost:
    """Weakly correlated profits, and a linear penalty on the excess weight."""
    weights = rng.uniform(10, 100, size)
    profits = weights + rng.uniform(-10, 30, size)

    def compute_cost(x: Array) -> float:
        return float(4 * max(weights[x].sum() - 800, 0) - profits[x].sum())

    return compute_cost
