"""The order by which a strategy selects."""

from deap_cmla.arrays import Floats
from deap_cmla.state import Saved, declare_state


@declare_state("ranker")
class Ranker(Saved):
    """Compares objectives from left to right, as DEAP does. `ParetoRanker` overrides that."""

    def to_selection_fitness(self, fitness: Floats) -> Floats:
        """A fitness array whose lexicographic order is the order of selection."""
        return fitness

    def record(self, fitness: Floats) -> None:
        """Take the fitness of a complete generation."""

    def get_progress(self) -> list[float]:
        """A fitness that measures the whole run, or [] if the incumbent's fitness does."""
        return []
