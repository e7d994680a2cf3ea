"""The fitness statistics that decide when a CMA-ES run is terminated."""

from deap_cmla.arrays import Floats
from deap_cmla.state import Saved, declare_state

_WINDOW_SIZE = 5


@declare_state(
    "run_progress", "best_fitness", "best_quartile", "quartiles", "generation_count", "stall_count"
)
class RunProgress(Saved):
    """The best fitness, and the upper quartile of the fitness in each recent generation."""

    def __init__(self) -> None:
        self.best_fitness: list[float] = []
        self.best_quartile: list[float] = []
        self.quartiles: list[list[float]] = []
        self.generation_count = 0
        #: The generations since either best value last improved.
        self.stall_count = 0

    def record_fitness(self, fitness: Floats) -> bool:
        """Record one trial, and return whether it is a new best."""
        if is_best := (row := fitness.tolist()) > self.best_fitness:
            self.best_fitness, self.stall_count = row, 0
        return bool(is_best)

    def record_generation(self, fitness: Floats) -> None:
        """Record a generation, best first."""
        self.generation_count += 1
        self.stall_count += 1
        quartile = fitness[len(fitness) // 4].tolist()
        self.quartiles = [*self.quartiles[1 - _WINDOW_SIZE :], quartile]
        if quartile > self.best_quartile:
            self.best_quartile, self.stall_count = quartile, 0

    @property
    def is_stalled(self) -> bool:
        return self.stall_count > _WINDOW_SIZE

    @property
    def is_flat(self) -> bool:
        """Whether a quarter of each recent generation ties with the best trial."""
        return self.quartiles.count(self.best_fitness) == _WINDOW_SIZE

    def can_reach(self, target: list[float], variable_count: int) -> bool:
        """False if a gain of the recent fitness range in each variable would not reach `target`."""
        if len(self.quartiles) == _WINDOW_SIZE:
            for goal, *values in zip(target, self.best_fitness, *self.quartiles, strict=False):
                if goal != values[0]:
                    return not (max(values) - min(values)) * variable_count < goal - values[0]
        return True
