"""The compact genetic algorithm."""

import math

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.ranking import compute_scalar_fitness
from deap_cmla.space import SpaceLike
from deap_cmla.state import declare_state
from deap_cmla.strategies.univariate import Univariate


@declare_state("cga")
class CGA(Univariate):
    """The compact genetic algorithm (Harik, Lobo and Goldberg 1999).

    A generation is two candidates. Wherever they differ, the winner's value gains probability
    1 / `population_size` from the loser's. A tie changes nothing. The default size is
    sqrt(n) ln(n) for n variables, and at least 20.

    >>> strategy = CGA(20, seed=1)
    >>> for _ in range(400):
    ...     strategy.tell(strategy.ask().sum(axis=1))
    >>> strategy.best.value
    20.0
    """

    is_reentrant = True

    def __init__(
        self,
        space: SpaceLike,
        *,
        population_size: int | None = None,
        margin: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(space, margin=margin, seed=seed, tabulate=True)
        if population_size is None:
            free_values = max(int((self._space.counts - 1).sum()), 1)
            population_size = max(round(math.sqrt(free_values) * math.log(free_values)), 20)
        self.population_size = checks.integer("population_size", population_size, 2)

    def _plan(self) -> int:
        return 2

    def _learn(self, candidates: Array, fitness: Floats) -> None:
        first, second = compute_scalar_fitness(fitness).tolist()
        if first != second:
            ordered = candidates if first > second else candidates[::-1]
            self._model.shift(ordered, 1 / self.population_size)
