"""Problem families over bits. Each takes a generator and a size, and returns an objective.

Objectives are maximised. Constraints are penalties, as in a black-box formulation.
"""

import numpy as np

from perf.applications.geometry import sample_distances, sample_edges, sample_geometric_edges


def create_facility_location(rng, size):
    """Uncapacitated facility location: opening costs plus each client's nearest open site."""
    distances, opening_costs = sample_distances(rng, size, 100), rng.uniform(0.5, 1.5, size)
    return lambda x: -(opening_costs @ x + distances[x == 1].min(axis=0, initial=2).sum())


def create_set_cover(rng, size):
    """Weighted set cover, with a penalty for each uncovered element."""
    covers, costs = (rng.random((120, size)) < 0.06) * 1.0, rng.integers(1, 20, size)
    return lambda x: -(costs @ x + 25 * np.count_nonzero(covers @ x == 0))


def create_portfolio(rng, size):
    """Mean-variance selection of exactly 12 equally weighted assets under a factor model."""
    loadings = rng.normal(0.3, 0.6, (size, 5))
    covariance = loadings @ loadings.T + np.diag(rng.uniform(0.5, 2, size))
    returns = rng.normal(1, 0.4, size) + 0.3 * loadings[:, 0]
    return lambda x: returns @ x - 0.1 * (x @ covariance @ x) - 3 * abs(x.sum() - 12)


def create_graph_bisection(rng, size):
    """Minimum cut with a squared penalty on the imbalance."""
    first, second = sample_edges(rng, size, 3 * size)
    return lambda x: -(np.count_nonzero(x[first] != x[second]) + 2 * (x.sum() - size / 2) ** 2)


def create_multiple_knapsack(rng, size):
    """Five capacity constraints, and profits that correlate with the weights."""
    weights = rng.integers(1, 100, (5, size)) * 1.0
    profits, capacities = weights.mean(axis=0) + 50 * rng.random(size), 0.3 * weights.sum(axis=1)
    return lambda x: profits @ x - 3 * np.maximum(weights @ x - capacities, 0).sum()


def create_subset_regression(rng, size):
    """Feature selection by the Bayesian information criterion, with correlated features."""
    count = 150
    features = rng.normal(size=(count, size)) + rng.normal(size=(count, 6)) @ rng.normal(
        0, 0.6, (6, size)
    )
    target = features[:, :12] @ rng.normal(size=12) + 2 * rng.normal(size=count)
    gram, moments, total = features.T @ features, features.T @ target, target @ target

    def compute_score(x):
        (chosen,) = x.nonzero()
        explained = moments[chosen] @ np.linalg.solve(gram[chosen][:, chosen], moments[chosen])
        return -(count * np.log((total - explained) / count) + np.log(count) * len(chosen))

    return compute_score


def create_maximum_diversity(rng, size):
    """The 15 items with the largest sum of pairwise dissimilarities."""
    dissimilarities = np.triu(rng.uniform(0, 10, (size, size)), 1)

    def compute_score(x):
        excess = max(x.sum() - 15, 0)
        return x @ dissimilarities @ x - 120 * excess - 5 * excess**2

    return compute_score


def create_weighted_max_sat(rng, size):
    """Weighted clauses of three literals, five for each variable."""
    variables = np.array([rng.choice(size, 3, replace=False) for _ in range(5 * size)]).T
    signs, weights = rng.integers(2, size=variables.shape), rng.integers(1, 20, 5 * size)
    return lambda x: weights @ (x[variables] == signs).any(axis=0)


def create_array_thinning(rng, size):
    """The peak sidelobe level, in decibels, of a symmetric linear antenna array."""
    directions = np.linspace(1.3 / size, 1, 4 * size)
    patterns = np.cos(np.pi * np.outer(directions, np.arange(size) + 0.5))
    return lambda x: -20 * np.log10((np.abs(patterns @ x).max() + 1e-9) / (x.sum() + 1e-9))


def create_unit_commitment(rng, size):
    """Generators in eight periods: running costs, start-up costs and unmet demand."""
    unit_count = size // 8
    capacities = rng.uniform(20, 100, unit_count)
    running_costs, startup_costs = capacities * rng.uniform([[0.8], [0.3]], 1.5, (2, unit_count))
    demands = capacities.sum() * (0.5 + 0.25 * np.sin(np.linspace(0, 6, 8)))

    def compute_score(x):
        is_on = x.reshape(8, unit_count)
        cost = (is_on @ running_costs).sum() + ((is_on[1:] > is_on[:-1]) @ startup_costs).sum()
        return -(cost + 5 * np.maximum(demands - is_on @ capacities, 0).sum())

    return compute_score


def create_maximum_coverage(rng, size):
    """The demand that sensors cover, within a budget."""
    covers = (sample_distances(rng, 200, size) < rng.uniform(0.08, 0.2, size)) * 1.0
    demands, costs = rng.uniform(1, 5, 200), rng.uniform(1, 3, size)
    return lambda x: demands @ (covers @ x > 0) - 30 * max(costs @ x - 25, 0)


def create_p_median(rng, size):
    """Ten sites that minimise the weighted distance to the clients."""
    costs = sample_distances(rng, size, 120) * rng.uniform(1, 3, 120)
    return lambda x: -(costs[x == 1].min(axis=0, initial=5).sum() + 5 * abs(x.sum() - 10))


def create_quadratic_knapsack(rng, size):
    """Profits for items and for a quarter of the pairs, under one capacity."""
    profits = np.triu(rng.integers(1, 100, (size, size)) * (rng.random((size, size)) < 0.25)) * 1.0
    weights = rng.integers(1, 50, size)
    capacity = 0.4 * weights.sum()
    return lambda x: x @ profits @ x - 60 * max(weights @ x - capacity, 0)


def create_optimal_design(rng, size):
    """D-optimal design: at most 14 experiments for eight parameters."""
    points, prior = rng.normal(size=(size, 8)), 0.01 * np.eye(8)

    def compute_score(x):
        chosen = points[x == 1]
        return np.linalg.slogdet(chosen.T @ chosen + prior)[1] - 1.5 * max(len(chosen) - 14, 0)

    return compute_score


def create_vertex_cover(rng, size):
    """Weighted vertex cover, with a penalty for each uncovered edge."""
    (first, second), costs = sample_edges(rng, size, 2 * size), rng.integers(1, 10, size)
    return lambda x: -(costs @ x + 10 * np.count_nonzero(x[first] + x[second] == 0))


def create_wind_farm(rng, size):
    """Power per cost of turbines at given sites, with Jensen's wake model in four directions."""
    sites = rng.uniform(0, 2000, (size, 2)) @ [1, 1j]
    offsets = (sites[:, None] - sites) * np.exp(1j * np.array([0, 0.7, 2, 4]))[:, None, None]
    radii = 28 + 0.094 * np.abs(offsets.real)
    is_in_wake = (offsets.real > 0) & (np.abs(offsets.imag) < radii)
    squared_deficits = is_in_wake * (0.65 * (28 / radii) ** 2) ** 2

    def compute_score(x):
        speeds, count = 1 - np.sqrt(squared_deficits @ x), x.sum()
        cost = count * (2 + np.exp(-0.00174 * count**2)) / 3
        return (speeds**3 @ x).mean() / max(cost, 1)

    return compute_score


def create_project_selection(rng, size):
    """Projects of either sign of profit, with a penalty for each missing prerequisite."""
    prerequisites, dependents = sample_edges(rng, size, 3 * size // 2)
    profits = rng.normal(np.linspace(-4, 5, size), 5)
    return lambda x: profits @ x - 12 * np.count_nonzero(x[dependents] > x[prerequisites])


def create_binary_perceptron(rng, size):
    """The hinge loss of a classifier with weights of +-1, on noisy labels."""
    inputs = rng.normal(size=(3 * size, size)) / np.sqrt(size)
    labels = np.sign(inputs @ rng.choice([-1, 1], size) + 0.3 * rng.normal(size=3 * size))
    margins = inputs * labels[:, None]
    return lambda x: -np.maximum(0.3 - margins @ (2 * x - 1), 0).sum()


def create_combinatorial_auction(rng, size):
    """Winner determination: bids for bundles, with a penalty for each item that is sold twice."""
    bundles = (rng.random((60, size)) < 0.05) * 1.0
    prices = (1 + bundles.sum(axis=0)) * rng.uniform(5, 10, size)
    return lambda x: prices @ x - 30 * np.maximum(bundles @ x - 1, 0).sum()


def create_image_segmentation(rng, size):
    """A Markov random field on a geometric graph, with noisy observations."""
    first, second = sample_geometric_edges(rng, size, 0.14)
    observations, couplings = rng.normal(0, 2, size), rng.uniform(0.3, 1.2, len(first))
    return lambda x: observations @ x - couplings @ (x[first] != x[second])
