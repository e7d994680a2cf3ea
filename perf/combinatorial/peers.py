"""The peers. Each runs until the cost function raises at the end of the budget."""

import math
import random
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
lazy from deap import tools
lazy from pymoo.algorithms.soo.nonconvex.ga import GA
lazy from pymoo.core.problem import Problem as PymooProblem
lazy from pymoo.operators.crossover.ox import OrderCrossover
lazy from pymoo.operators.mutation.inversion import InversionMutation
lazy from pymoo.operators.sampling.rnd import PermutationRandomSampling
lazy from pymoo.optimize import minimize

from perf.combinatorial.permutation_problems import Array, Cost
from perf.combinatorial.problems import Problem

Optimizer = Callable[[Cost, Problem, int, int], object]  # cost, problem, budget, seed

_CALIBRATION_STEPS = 20
_POPULATION_SIZE = 50


def anneal(cost: Cost, x: Array, mutate: Callable[[Array], Array], budget: int) -> None:
    """Metropolis steps, cooled geometrically from 0.3 to 0.003 of the mean absolute change."""
    value, scale = cost(x), 0.0
    for step in count():
        neighbor = mutate(x)
        increase = (neighbor_value := cost(neighbor)) - value
        temperature = 0.0
        if step < _CALIBRATION_STEPS:
            scale += abs(increase) / _CALIBRATION_STEPS
        else:
            temperature = 0.3 * scale * 0.01 ** (step / budget)
        if increase <= -temperature * math.log(1 - random.random()):
            x, value = neighbor, neighbor_value


def anneal_permutation(
    kinds: list[str], cost: Cost, problem: Problem, budget: int, seed: int
) -> None:
    def mutate(x: Array) -> Array:
        i, j = random.sample(range(problem.size), 2)
        low, high, y = min(i, j), max(i, j) + 1, x.copy()
        match random.choice(kinds):
            case "swap":
                y[i], y[j] = x[j], x[i]
            case "reversal":
                y[low:high] = x[low:high][::-1]
            case _ if i < j:
                y[i:j], y[j] = x[i + 1 : j + 1], x[i]
            case _:
                y[j + 1 : i + 1], y[j] = x[j:i], x[i]
        return y

    random.seed(seed)
    anneal(cost, np.random.default_rng(seed).permutation(problem.size), mutate, budget)


def anneal_subset(cost: Cost, problem: Problem, budget: int, seed: int) -> None:
    """Swaps; and additions and removals where the range of sizes allows them."""
    assert problem.size_range is not None
    min_size, max_size = problem.size_range

    def mutate(x: Array) -> Array:
        members = x.tolist()
        while (item := random.randrange(problem.size)) in members:
            pass
        change = random.choice([c for c in (-1, 0, 0, 1) if min_size <= len(x) + c <= max_size])
        if change <= 0:
            members.pop(random.randrange(len(x)))
        return np.array([*members, item] if change >= 0 else members)

    random.seed(seed)
    start = np.array(random.sample(range(problem.size), random.randint(min_size, max_size)))
    anneal(cost, start, mutate, budget)


def run_deap(cost: Cost, problem: Problem, budget: int, seed: int) -> None:
    """The loop of `eaSimple`, with the operators and rates of DEAP's tsp.py."""
    random.seed(seed)
    genomes = [random.sample(range(problem.size), problem.size) for _ in range(_POPULATION_SIZE)]
    population = [(cost(np.array(genome)), genome) for genome in genomes]
    while True:
        parents = [min(random.choices(population, k=3)) for _ in population]
        genomes = [genome.copy() for _, genome in parents]
        for first, second in zip(genomes[::2], genomes[1::2], strict=True):
            if random.random() < 0.7:
                tools.cxPartialyMatched(first, second)
        for genome in genomes:
            if random.random() < 0.2:
                tools.mutShuffleIndexes(genome, indpb=0.05)
        population = [
            parent if genome == parent[1] else (cost(np.array(genome)), genome)
            for parent, genome in zip(parents, genomes, strict=True)
        ]


def run_pymoo(cost: Cost, problem: Problem, budget: int, seed: int) -> None:
    """Order crossover and inversion, in a population of 20 without duplicates."""

    class Wrapped(PymooProblem):
        def _evaluate(self, rows: Array, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
            out["F"] = np.array([cost(row) for row in rows.astype(int)])

    algorithm = GA(
        pop_size=20,
        sampling=PermutationRandomSampling(),
        crossover=OrderCrossover(),
        mutation=InversionMutation(),
        eliminate_duplicates=True,
    )
    wrapped = Wrapped(n_var=problem.size, xl=0, xu=problem.size - 1, vtype=int)
    minimize(wrapped, algorithm, ("n_eval", 2 * budget), seed=seed)


_MOVE_KINDS = ["swap", "insertion", "reversal"]
PEERS: dict[str, dict[str, Optimizer]] = {
    "permutation": {
        "annealing": partial(anneal_permutation, _MOVE_KINDS),
        **{f"annealing_{kind}": partial(anneal_permutation, [kind]) for kind in _MOVE_KINDS},
        "deap": run_deap,
        "pymoo": run_pymoo,
    },
    "subset": {"annealing": anneal_subset},
}
