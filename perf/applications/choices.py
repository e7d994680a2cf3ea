"""Problem families over choices. Each takes a generator, a size and the number of values."""

import numpy as np

from perf.applications.geometry import sample_distances, sample_edges


def create_exam_timetable(rng, size, value_count):
    """Weighted graph colouring: the students who have two exams in one period."""
    (first, second), students = sample_edges(rng, size, 5 * size), rng.integers(1, 10, 5 * size)
    return lambda x: -(students @ (x[first] == x[second]))


def create_generalized_assignment(rng, size, value_count):
    """Jobs to agents of limited capacity, with a penalty on the overload."""
    costs, demands = (
        rng.integers(10, 50, (size, value_count)),
        rng.integers(5, 25, (size, value_count)),
    )
    capacities, jobs = 0.8 * demands.sum(axis=0) / value_count, np.arange(size)

    def compute_score(x):
        loads = np.bincount(x, demands[jobs, x], value_count)
        return -(costs[jobs, x].sum() + 5 * np.maximum(loads - capacities, 0).sum())

    return compute_score


def create_makespan(rng, size, value_count):
    """The last completion time on unrelated parallel machines."""
    durations = rng.uniform(5, 30, (size, 1)) * rng.uniform(0.5, 1.5, (size, value_count))
    jobs = np.arange(size)
    return lambda x: -np.bincount(x, durations[jobs, x]).max()


def create_side_chain_packing(rng, size, value_count):
    """A rotamer for each residue, with single energies and skewed energies between neighbours."""
    first, second = sample_edges(rng, size, 2 * size)
    singles = rng.normal(size=(size, value_count))
    pairs = rng.lognormal(-0.5, 1, (len(first), value_count, value_count))
    residues, edges = np.arange(size), np.arange(len(first))
    return lambda x: -(singles[residues, x].sum() + pairs[edges, x[first], x[second]].sum())


def create_redundancy_allocation(rng, size, value_count):
    """The reliability of a series system of redundant components, within a cost and a weight."""
    failure_rates, usage = rng.uniform(0.05, 0.3, size), rng.uniform(1, 10, (2, size))
    limits = 2.4 * usage.sum(axis=1)

    def compute_score(x):
        excess = np.maximum(usage @ (x + 1) / limits - 1, 0).sum()
        return np.prod(1 - failure_rates ** (x + 1)) / (1 + 10 * excess) ** 2

    return compute_score


def create_frequency_assignment(rng, size, value_count):
    """Co-channel and adjacent-channel interference between transmitters."""
    distances = sample_distances(rng, size)
    first, second = np.triu(distances < 0.35, 1).nonzero()
    strengths = 1 / (0.1 + distances[first, second])
    by_separation = np.r_[1, 0.3, np.zeros(value_count)]
    return lambda x: -(strengths @ by_separation[np.abs(x[first] - x[second])])


def create_task_allocation(rng, size, value_count):
    """Tasks to processors: execution, communication, and a squared penalty on uneven loads."""
    (first, second), traffic = sample_edges(rng, size, 2 * size), rng.uniform(1, 10, 2 * size)
    costs, work, tasks = (
        rng.uniform(1, 10, (size, value_count)),
        rng.uniform(1, 5, size),
        np.arange(size),
    )

    def compute_score(x):
        deviations = np.bincount(x, work, value_count) - work.sum() / value_count
        communication = traffic @ (x[first] != x[second])
        return -(costs[tasks, x].sum() + communication + 0.5 * deviations @ deviations)

    return compute_score


def create_clustering(rng, size, value_count):
    """The within-cluster sum of squares of points from overlapping Gaussians."""
    points = rng.normal(0, 1.5, (6, 3))[rng.integers(6, size=size)] + rng.normal(size=(size, 3))
    total, clusters = (points**2).sum(), np.arange(value_count)[:, None]

    def compute_score(x):
        members = x == clusters
        sums = members @ points
        return (sums * sums).sum(axis=1) @ (1 / np.maximum(members.sum(axis=1), 1)) - total

    return compute_score


def create_shift_roster(rng, size, value_count):
    """A week of shifts (0 is a day off): coverage, workload, rest periods and preferences."""
    nurse_count = size // 7
    dislikes, cells = rng.uniform(0, 3, (size, value_count)), np.arange(size)
    shifts = np.arange(1, value_count)[:, None, None]

    def compute_score(x):
        roster = x.reshape(nurse_count, 7)
        shortage = np.maximum(2 - (roster == shifts).sum(axis=1), 0).sum()
        overtime = np.maximum((roster > 0).sum(axis=1) - 5, 0).sum()
        short_rests = np.count_nonzero((roster[:, 1:] > 0) & (roster[:, 1:] < roster[:, :-1]))
        return -(10 * shortage + 6 * overtime + 4 * short_rests + dislikes[cells, x].sum())

    return compute_score


def create_pipe_sizing(rng, size, value_count):
    """Diameters in a branched water network: cost, and a penalty on the head loss at each node."""
    paths = np.eye(size)
    for pipe in range(1, size):
        paths[pipe] += paths[rng.integers(max(pipe - 8, 0), pipe)]
    flows, lengths = rng.uniform(0.5, 1.5, size) @ paths, rng.uniform(0.5, 1.5, size)
    diameters, resistances = np.geomspace(1, 4, value_count), lengths * flows**1.85
    costs, conductances = diameters**1.5, diameters**4.87

    def compute_score(x):
        head_losses = paths @ (resistances / conductances[x])
        return -(lengths @ costs[x] + 5 * np.maximum(head_losses - 4, 0).sum())

    return compute_score
