"""Problems over bits, choices, permutations and subsets."""

import numpy as np

from deap_cmla.arrays import Array
from perf.pareto.problem import Problem

type Columns = tuple[Array, ...]


def create_weight_value_knapsack(size: int) -> Problem:
    rng = np.random.default_rng(1)
    weights, values = rng.uniform(1, 10, size), rng.uniform(0, 100, size)
    return Problem("weight-value", "bits", size, lambda x: (x @ weights, -(x @ values)))


def create_two_profit_knapsack(size: int) -> Problem:
    weights, first, second = np.random.default_rng(2).integers(10, 101, (3, size))

    def evaluate(x: Array) -> Columns:
        return -(x @ first), -(x @ second), x @ weights - weights.sum() / 2

    return Problem("knapsack", "bits", size, evaluate, is_constrained=True)


def create_nk_landscapes(size: int, k: int, objective_count: int, is_held_out: bool) -> Problem:
    rng = np.random.default_rng([3, size])
    keys = rng.random((objective_count, size, size)) - np.eye(size)
    links = keys.argsort(axis=2)[:, :, : k + 1]
    tables = rng.random((objective_count, size, 2 << k))

    def evaluate(x: Array) -> Columns:
        return tuple(
            -table[np.arange(size), x[:, link] @ (1 << np.arange(k + 1))].mean(axis=1)
            for link, table in zip(links, tables, strict=True)
        )

    name = f"nk-{objective_count}"
    return Problem(name, "bits", size, evaluate, objective_count, is_held_out=is_held_out)


def create_leading_ones_trailing_zeros(size: int) -> Problem:
    rng = np.random.default_rng(4)
    order, mask = rng.permutation(size), rng.integers(0, 2, size)

    def evaluate(x: Array) -> Columns:
        bits = x[:, order] ^ mask
        return -bits.cumprod(axis=1).sum(axis=1), -(1 - bits[:, ::-1]).cumprod(axis=1).sum(axis=1)

    return Problem("lotz", "bits", size, evaluate)


def create_max_cuts(size: int) -> Problem:
    rng = np.random.default_rng(5)
    tails, heads = rng.integers(0, size, (2, 3 * size))
    weights = rng.uniform(-1, 1, (2, 3 * size))

    def evaluate(x: Array) -> Columns:
        return tuple(-weights @ (x[:, tails] != x[:, heads]).T)

    return Problem("max-cut", "bits", size, evaluate, is_held_out=True)


def create_facility_location(size: int) -> Problem:
    rng = np.random.default_rng(6)
    sites, customers = rng.random((size, 2)), rng.random((80, 2))
    distances = np.linalg.norm(sites[:, None] - customers, axis=2)
    costs = rng.uniform(1, 3, size)

    def evaluate(x: Array) -> Columns:
        return x @ costs, np.where(x[:, :, None], distances, 0.6).min(axis=1).mean(axis=1)

    return Problem("facilities", "bits", size, evaluate, is_held_out=True)


def create_machine_assignment(size: int, machine_count: int) -> Problem:
    costs, durations = np.random.default_rng(7).uniform(1, 20, (2, size, machine_count))

    def evaluate(x: Array) -> Columns:
        is_assigned = x[:, :, None] == np.arange(machine_count)
        makespans = (is_assigned * durations).sum(axis=1).max(axis=1)
        return (is_assigned * costs).sum(axis=(1, 2)), makespans

    return Problem("machines", "choices", size, evaluate, level_count=machine_count)


def create_tours(size: int) -> Problem:
    cities = np.random.default_rng(8).random((2, size, 2))
    distances = np.linalg.norm(cities[:, :, None] - cities[:, None], axis=3)

    def evaluate(x: Array) -> Columns:
        return tuple(distances[:, x, np.roll(x, 1, axis=1)].sum(axis=2))

    return Problem("tsp", "permutation", size, evaluate)


def create_quadratic_assignment(size: int) -> Problem:
    rng = np.random.default_rng(9)
    sites = rng.random((size, 2))
    distances, flows = np.linalg.norm(sites[:, None] - sites, axis=2), rng.random((2, size, size))

    def evaluate(x: Array) -> Columns:
        return tuple(np.einsum("kij,nij->kn", flows**4, distances[x[:, :, None], x[:, None]]))

    return Problem("qap", "permutation", size, evaluate)


def create_flow_shop(size: int, machine_count: int) -> Problem:
    rng = np.random.default_rng(10)
    durations = rng.integers(1, 100, (machine_count, size))
    due_times = rng.uniform(0.2, 0.9, size) * 50 * (size + machine_count)

    def evaluate(x: Array) -> Columns:
        ends = np.zeros(x.shape)
        for machine_durations in durations:
            totals = machine_durations[x].cumsum(axis=1)
            ends = totals + np.maximum.accumulate(ends - totals + machine_durations[x], axis=1)
        return ends[:, -1], (ends - due_times[x]).clip(0).sum(axis=1)

    return Problem("flow-shop", "permutation", size, evaluate, is_held_out=True)


def create_portfolio(size: int, asset_count: int) -> Problem:
    rng = np.random.default_rng(11)
    loadings, returns = rng.normal(0.3, 1, (size, 6)), rng.random(size)

    def evaluate(x: Array) -> Columns:
        return np.linalg.norm(loadings[x].sum(axis=1), axis=1), -returns[x].sum(axis=1)

    return Problem("portfolio", "subset", size, evaluate, level_count=asset_count)


DISCRETE_PROBLEMS = [
    create_weight_value_knapsack(60),
    create_two_profit_knapsack(100),
    create_nk_landscapes(50, 2, 2, is_held_out=False),
    create_leading_ones_trailing_zeros(40),
    create_machine_assignment(30, 5),
    create_tours(25),
    create_quadratic_assignment(16),
    create_portfolio(60, 8),
    create_nk_landscapes(40, 3, 3, is_held_out=True),
    create_max_cuts(60),
    create_facility_location(50),
    create_flow_shop(20, 8),
]
