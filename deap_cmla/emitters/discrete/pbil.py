"""PBIL with restarts: slow, but robust to noise and rugged landscapes."""

import math

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.marginals import Marginals
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.discrete.member import (
    MAX_PROPOSAL_GENES,
    PortfolioMember,
    SharedSearchState,
)
from deap_cmla.emitters.discrete.scalar_fitness import compute_scores
from deap_cmla.state import declare_state

_CENTERING_RATE = 0.8


@declare_state(
    "restart_pbil",
    "sample_count",
    "learning_rate",
    "model",
    "generation",
    "improved_generation",
    "best_median",
)
class RestartPbil(PortfolioMember):
    """Restarts with more samples and a lower learning rate whenever the median score stalls."""

    noise_weight_factor = 12.0

    def __init__(self, shared: SharedSearchState) -> None:
        super().__init__(shared, weight=1.0, stall_count=1.5 * shared.size)
        self.sample_count = 4 * math.sqrt(len(shared.encoding) / 2)
        self.learning_rate = 0.5
        self._reset_model()

    def _reset_model(self) -> None:
        self.model = Marginals(self.shared.space, None, tabulate=True)
        self.generation = self.improved_generation = 0
        self.best_median = -math.inf

    def start_from(self, rows: Array, fitness: Floats) -> None:
        self.model.centre_on(self.shared.best_row[None], _CENTERING_RATE)

    def propose(self, count: int) -> Proposal:
        shared, unit = self.shared, self.shared.get_proposal_size(count)
        sample_count = min(self.sample_count, MAX_PROPOSAL_GENES / shared.size)
        return Proposal(self.model.sample(shared.rng, unit * math.ceil(sample_count / unit)))

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        scores = compute_scores(fitness)
        if not self.generation and scores.min() == scores.max() < self.shared.best_score:
            # All rows are tied, so selection has no signal.
            self.start_from(rows, fitness)
            return
        order = np.lexsort((self.shared.rng.random(len(rows)), -scores))
        self.model.blend(rows[order[: max(len(rows) // 4, 1)]], self.learning_rate)
        self.shared.independent_row = rows[order[0]].copy()
        self.generation += 1
        if (median := scores.item(order[len(rows) // 2])) > self.best_median:
            self.best_median, self.improved_generation = median, self.generation
        elif self.generation > 1.25 * self.improved_generation + 4 / self.learning_rate:
            # Together, the two factors double the length of a run.
            self.sample_count *= 1.5
            self.learning_rate *= 0.75
            self._reset_model()
