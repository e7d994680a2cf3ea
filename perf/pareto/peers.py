"""The peers, with the operators that their own documentation gives for each kind of variable.

A subset is the start of a permutation, except for Optuna, which sorts random keys for both.
"""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import optuna
from deap import base, tools
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.core.mutation import Mutation
from pymoo.core.problem import Problem as PymooProblem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.optimize import minimize

from deap_cmla.arrays import Array, Floats
from perf.pareto.problem import Problem, Recorder


def sample_rows(problem: Problem, count: int, seed: int) -> Array:
    """Uniform rows in the peers' encoding."""
    keys = np.random.default_rng(seed).random((count, problem.size))
    if problem.kind in ("permutation", "subset"):
        return keys.argsort(axis=1)
    return keys if problem.kind == "reals" else (keys * problem.level_count).astype(int)


def evaluate_rows(recorder: Recorder, rows: Any) -> Floats:
    problem = recorder.problem
    genes = np.asarray(rows, dtype=float if problem.kind == "reals" else int)
    return recorder(genes[:, : problem.level_count] if problem.kind == "subset" else genes)


class RandomResetMutation(Mutation):  # type: ignore[misc]
    def _do(self, problem: Any, rows: Array, *, random_state: Any, **_: Any) -> Array:
        is_reset = random_state.random(rows.shape) < 1 / problem.n_var
        return np.where(is_reset, random_state.integers(0, problem.xu + 1, rows.shape), rows)


def run_pymoo(algorithm: Any, size: int, recorder: Recorder, budget: int, seed: int) -> None:
    problem = recorder.problem

    class Adapter(PymooProblem):  # type: ignore[misc]
        def _evaluate(self, rows: Array, out: dict[str, Any], *_: Any, **__: Any) -> None:
            results = evaluate_rows(recorder, rows)
            out["F"] = results[:, :-1]
            if problem.is_constrained:
                out["G"] = results[:, -1:]

    rows = sample_rows(problem, size, seed)
    operators: dict[str, Any] = {"sampling": rows}
    if problem.kind == "bits":
        operators = {"sampling": rows > 0, "crossover": UniformCrossover()}
        operators["mutation"] = BitflipMutation()
    elif problem.kind == "choices":
        operators |= {"crossover": UniformCrossover(), "mutation": RandomResetMutation()}
    elif problem.kind != "reals":
        operators |= {"crossover": OrderCrossover(), "mutation": InversionMutation()}
    adapter = Adapter(
        n_var=problem.size,
        n_obj=problem.objective_count,
        n_ieq_constr=int(problem.is_constrained),
        xl=0,
        xu=problem.level_count - 1,
    )
    minimize(adapter, algorithm(pop_size=size, **operators), ("n_eval", budget), seed=seed)


def run_deap(recorder: Recorder, budget: int, seed: int) -> None:
    """NSGA-II with the parameters of DEAP's example, and a penalty for any violation."""
    problem = recorder.problem
    random.seed(seed)
    rate = 1 / problem.size
    mate: Any = tools.cxOrdered
    mutate = partial(tools.mutShuffleIndexes, indpb=rate)
    if problem.kind == "reals":
        mate = partial(tools.cxSimulatedBinaryBounded, low=0.0, up=1.0, eta=20.0)
        mutate = partial(tools.mutPolynomialBounded, low=0.0, up=1.0, eta=20.0, indpb=rate)
    elif problem.kind == "bits":
        mate, mutate = partial(tools.cxUniform, indpb=0.5), partial(tools.mutFlipBit, indpb=rate)
    elif problem.kind == "choices":
        mate = partial(tools.cxUniform, indpb=0.5)
        mutate = partial(tools.mutUniformInt, low=0, up=problem.level_count - 1, indpb=rate)

    class Fitness(base.Fitness):  # type: ignore[misc]
        weights = (-1.0,) * problem.objective_count

    class Individual(list[float]):
        fitness: Fitness

    population: list[Individual] = []
    offspring = list(map(Individual, sample_rows(problem, 100, seed).tolist()))
    while recorder.evaluation_count < budget:
        results = evaluate_rows(recorder, offspring)
        values = np.where(results[:, -1:] > 0, 1e9 + results[:, -1:], results[:, :-1])
        for individual, row in zip(offspring, values.tolist(), strict=True):
            individual.fitness = Fitness(row)
        population = tools.selNSGA2(population + offspring, 100, nd="log")
        offspring = list(map(Individual, tools.selTournamentDCD(population, 100)))
        for first, second in zip(offspring[::2], offspring[1::2], strict=True):
            if random.random() <= 0.9:
                mate(first, second)
            mutate(first)
            mutate(second)


def run_optuna(recorder: Recorder, budget: int, seed: int) -> None:
    """The sampler that `create_study` chooses, with a seed, and a penalty for any violation."""
    problem = recorder.problem
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    directions = ["minimize"] * problem.objective_count
    sampler = type(optuna.create_study(directions=directions).sampler)(seed=seed)

    def evaluate(trial: Any) -> list[float]:
        names = map(str, range(problem.size))
        if problem.kind in ("bits", "choices"):
            row = [trial.suggest_categorical(name, range(problem.level_count)) for name in names]
        else:
            row = [trial.suggest_float(name, 0, 1) for name in names]
        is_ordering = problem.kind in ("permutation", "subset")
        *values, violation = evaluate_rows(recorder, [np.argsort(row) if is_ordering else row])[0]
        return [1e9 + violation] * len(values) if violation else values

    optuna.create_study(directions=directions, sampler=sampler).optimize(evaluate, budget)


#: Each peer's function, budget and number of seeds.
PEERS: dict[str, tuple[Callable[[Recorder, int, int], None], int, int]] = {
    "NSGA-II": (partial(run_pymoo, NSGA2, 100), 5000, 3),
    "SMS-EMOA": (partial(run_pymoo, SMSEMOA, 100), 5000, 3),
    "DEAP": (run_deap, 5000, 3),
    "NSGA-II-24": (partial(run_pymoo, NSGA2, 24), 5000, 3),
    "Optuna": (run_optuna, 200, 1),
}
