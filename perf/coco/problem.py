"""COCO's functions as problems over a Space. The instance number is also the seed of a run."""

from collections.abc import Callable
from typing import NamedTuple

import cocoex
import numpy as np

from deap_cmla import Integer, Real, Space

SUITES = "bbob", "bbob-mixint"
FUNCTIONS = range(1, 25)


class CocoProblem(NamedTuple):
    suite: str
    function: int
    size: int

    @property
    def name(self) -> str:
        return f"{self.suite}/f{self.function}/{self.size}"

    def _load_instance(self, instance: int) -> cocoex.Problem:
        options = f"dimensions:{self.size} function_indices:{self.function}"
        return cocoex.Suite(self.suite, f"instances:{instance}", options)[0]

    @property
    def space(self) -> Space:
        problem = self._load_instance(1)
        bounds = zip(problem.lower_bounds, problem.upper_bounds, strict=True)
        return Space(
            [
                Integer(int(low), int(high))
                if index < problem.number_of_integer_variables
                else Real(low, high)
                for index, (low, high) in enumerate(bounds)
            ]
        )

    def objective(self, seed: int) -> Callable[[list[float]], float]:
        """Minus the distance to the optimal value, as runs are recorded with larger better."""
        problem = self._load_instance(seed)
        optimum = problem._best_value
        return lambda x: optimum - float(problem(np.array(x, dtype=float)))
