"""The latest trials of a CMA-ES run."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.numeric.encoding import Samples
from deap_cmla.ranking import compute_scalar_fitness
from deap_cmla.state import Saved, declare_state


@declare_state("trial_archive", "capacity", "points", "indices", "fitness")
class TrialArchive(Saved):
    """Up to `capacity` trials, the oldest first. A failed trial has the fitness -inf."""

    def __init__(self, number_count: int, choice_count: int, capacity: int) -> None:
        self.capacity = capacity
        self.points = np.zeros((0, number_count))
        self.indices = np.zeros((0, choice_count), dtype=np.intp)
        self.fitness = np.zeros((0, 2))

    def __len__(self) -> int:
        return len(self.fitness)

    def get_samples(self, rows: Array | list[int] | slice) -> Samples:
        return Samples(self.points[rows], self.indices[rows])

    def add_trials(self, samples: Samples, fitness: Floats, min_count: int = 0) -> None:
        """Append trials given best first, in reverse order. Keep at least `min_count` rows."""
        if fitness.shape[1] != self.fitness.shape[1]:
            self.fitness = np.full((len(self), fitness.shape[1]), -np.inf)
        kept = slice(-max(self.capacity, min_count), None)
        self.points = np.concatenate([self.points, samples.points[::-1]])[kept].copy()
        self.indices = np.concatenate([self.indices, samples.indices[::-1]])[kept].copy()
        self.fitness = np.concatenate([self.fitness, fitness[::-1]])[kept].copy()

    def sort_latest(self, count: int) -> Array:
        """The indices of the latest `count` trials, best first."""
        start = max(len(self) - count, 0)
        return start + compute_scalar_fitness(self.fitness[start:]).argsort(kind="stable")[::-1]
