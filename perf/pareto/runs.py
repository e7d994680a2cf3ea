"""A run of one of our strategies on a problem."""

from typing import Any

from deap_cmla import Binary, Choice, Constrained, Permutation, Real, Subset, minimize
from deap_cmla.arrays import Array
from deap_cmla.space import Variable
from perf.pareto.problem import Problem, Recorder


def create_variable(problem: Problem) -> Variable:
    match problem.kind:
        case "bits":
            return Binary(problem.size)
        case "choices":
            return Choice(range(problem.level_count), size=problem.size)
        case "permutation":
            return Permutation(problem.size)
        case "subset":
            return Subset(problem.size, problem.level_count)
        case "reals":
            return Real(0, 1, size=problem.size)


def run_auto_eda(recorder: Recorder, budget: int, seed: int) -> None:
    """`minimize` on its defaults, with a vectorised objective as pymoo has."""

    def evaluate(rows: Array) -> Any:
        *values, violations = recorder(rows).T
        is_constrained = recorder.problem.is_constrained
        return Constrained(tuple(values), violations) if is_constrained else tuple(values)

    variable = create_variable(recorder.problem)
    minimize(evaluate, variable, pareto=True, vectorized=True, max_evals=budget, seed=seed)
