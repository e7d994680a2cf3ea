"""A search over any space that needs only its neighbourhood."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Emitter, Proposal, SearchContext
from deap_cmla.ranking import compute_scalar_fitness
from deap_cmla.state import declare_state

_ATTEMPT_COUNT = 4
# The temperature at the start of a cycle, relative to the median loss of a move.
_INITIAL_TEMPERATURE = 0.25
_COOLING_FACTOR = 0.03
_FIRST_CYCLE_PER_GENE = 8
_CYCLE_GROWTH = 1.5


def sample_new_neighbors(context: SearchContext, row: Array, count: int) -> Array:
    """`count` new rows, which are inserted in the index; fewer if that exhausts the space.

    They are as few moves from `row` as random sampling finds.
    """
    space, rng, index = context.space, context.rng, context.index
    rows, neighbors = row[None][:0], np.tile(row, (2 * count + 2, 1))
    for attempt in range(0 if index.is_exhausted else _ATTEMPT_COUNT + 1):
        if attempt < _ATTEMPT_COUNT:
            neighbors = space.sample_neighbors(rng, neighbors)
        else:
            neighbors = space.sample_uniform(rng, len(neighbors))
        rows = np.concatenate([rows, index.insert_new_rows(neighbors, count - len(rows))])
        if len(rows) == count:
            return rows
    return np.concatenate([rows, index.enumerate_new_rows(count - len(rows))])


@declare_state("annealing", "row", "fitness", "loss_scale", "cycle_length", "cycle_position")
class Annealing(Emitter):
    """Simulated annealing in cooling cycles of growing length, so it needs no budget.

    The temperature applies to the first objective. A move never increases the violation.
    """

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self.row = context.space.sample_uniform(context.rng, 1)[0]
        self.fitness: list[float] = []
        self.loss_scale = 0.0
        self.cycle_length = float(_FIRST_CYCLE_PER_GENE * context.space.size)
        self.cycle_position = 0

    def propose(self, count: int) -> Proposal:
        context = self.context
        rows = sample_new_neighbors(context, self.row, count)
        return Proposal(rows if len(rows) else context.space.sample_uniform(context.rng, count))

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        self.cycle_position += len(rows)
        if self.cycle_position > self.cycle_length:
            self.cycle_position, self.cycle_length = 0, self.cycle_length * _CYCLE_GROWTH
        with np.errstate(invalid="ignore", over="ignore"):
            losses = self.fitness[1] - fitness[:, 1] if self.fitness else np.zeros(0)
        if len(losses := losses[(losses > 0) & (losses < np.inf)]):
            # A median that changes by at most a tenth per update, so that outliers have no effect.
            median = float(np.sort(losses)[len(losses) // 2])
            self.loss_scale = (
                min(max(median, 0.9 * self.loss_scale), 1.1 * self.loss_scale) or median
            )
        cooling = _COOLING_FACTOR ** (self.cycle_position / self.cycle_length)
        temperature = _INITIAL_TEMPERATURE * cooling * self.loss_scale
        self._accept_best(rows, fitness, temperature * self.context.rng.exponential(size=len(rows)))

    def start_from(self, rows: Array, fitness: Floats) -> None:
        self.context.index.insert_new_rows(rows)
        self._accept_best(rows, fitness, np.zeros(len(rows)))

    def _accept_best(self, rows: Array, fitness: Floats, tolerated_losses: Floats) -> None:
        """Move to the row that passes the Metropolis test by the widest margin, if any does."""
        perturbed = fitness.copy()
        with np.errstate(over="ignore"):
            perturbed[:, 1] += tolerated_losses
        best = compute_scalar_fitness(perturbed).argmax()
        if not np.isnan(fitness[best]).any() and perturbed[best].tolist() >= self.fitness:
            self.row, self.fitness = rows[best].copy(), fitness[best].tolist()
