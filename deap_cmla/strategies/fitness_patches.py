"""Keeps two things that DEAP's fitness objects lose.

A clone drops the `constraint_violation` of a `ConstrainedFitness`, and a fitness stores a value
only as its product with the weight, which may be 0.
"""

import copy
from functools import partial
from typing import Any

from deap import base


class ZeroProduct(float):
    """The product of `value` and a weight of 0."""

    value: Any

    def __truediv__(self, weight: Any) -> Any:
        return self.value if isinstance(weight, _ZeroWeight) else float(self) / weight


class _ZeroWeight(float):
    # Makes NumPy's numbers defer to the reflected methods.
    __array_ufunc__ = None

    def __rmul__(self, value: Any) -> ZeroProduct:
        product = ZeroProduct(0)
        product.value = value
        return product


def patch_fitnesses(population: list[Any]) -> None:
    """Patch the individuals' fitness objects, if their class loses something."""
    first = population[0].fitness
    if 0 in first.weights or isinstance(first, base.ConstrainedFitness):
        weights = tuple(weight or _ZeroWeight(0) for weight in first.weights)
        for individual in population:
            individual.fitness.weights = weights
            individual.fitness.__deepcopy__ = partial(_clone_fitness, individual.fitness)


def _clone_fitness(fitness: Any, memo: dict[int, Any]) -> Any:
    clone = copy.copy(fitness)
    if hasattr(fitness, "constraint_violation"):
        clone.constraint_violation = copy.copy(fitness.constraint_violation)
    clone.__deepcopy__ = partial(_clone_fitness, clone)
    return clone
