"""Candidates with their fitness, and the differences between them."""

import math
from dataclasses import dataclass

from deap_cmla.arrays import Array, Floats
from deap_cmla.state import Saved, declare_state

#: Compares below every other fitness.
FAILED_FITNESS = [-math.inf]
# Smaller relative differences come from the order of summation, and would distort the scale.
_ROUNDING_ERROR = 16 * math.ulp(1)


@declare_state("local_solution", "row", "fitness", "evaluation_count", "accepted_loss")
@dataclass(eq=False)
class Solution(Saved):
    """A row in `intp`, and its fitness, which is empty until it is evaluated.

    `evaluation_count` includes pending evaluations. `accepted_loss` is how much worse than its
    predecessor it is allowed to be, because of the worsening moves that were merged into it.
    """

    row: Array
    fitness: list[float]
    evaluation_count: int = 1
    accepted_loss: float = 0.0

    def record_fitness(self, fitness: list[float]) -> None:
        """Set the fitness. Repeated evaluations are averaged, as far as they are finite."""
        if self.evaluation_count == 1:
            self.fitness = fitness
        elif not self.fitness or not all(map(math.isfinite, self.fitness + fitness)):
            self.fitness = max(self.fitness, fitness)
        else:
            rate, pairs = 1 / self.evaluation_count, zip(self.fitness, fitness, strict=True)
            self.fitness = [old + (rate * new - rate * old) for old, new in pairs]


def to_fitness_lists(fitness: Floats) -> list[list[float]]:
    """Lists that compare in the order of `ranking.order`."""
    return [FAILED_FITNESS if any(map(math.isnan, row)) else row for row in fitness.tolist()]


def compute_gain(fitness: list[float], reference: list[float]) -> float:
    """The difference in the first column that differs; infinite if only one of them is feasible."""
    for column, (value, other) in enumerate(zip(fitness, reference, strict=False)):
        if not math.isclose(value, other, rel_tol=_ROUNDING_ERROR):
            is_comparable = column or (value and other)
            return value - other if is_comparable else math.copysign(math.inf, value - other)
    # FAILED_FITNESS is shorter than any other.
    excess = len(fitness) - len(reference)
    return math.copysign(math.inf, excess) if excess else 0.0
