"""The emitter that searches for the whole Pareto front."""

from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.marginals import Marginals
from deap_cmla.emitters.base import Emitter, Proposal, SearchContext
from deap_cmla.emitters.pareto.allocation import ProbabilityMatching
from deap_cmla.emitters.pareto.archive import FrontArchive
from deap_cmla.emitters.pareto.offspring import OffspringSampler
from deap_cmla.emitters.pareto.scalarization import ScalarizedSearch
from deap_cmla.state import declare_state

#: The sources of proposals. The first two index `OffspringSampler.operator_statistics`.
UNSCREENED, SCREENED, SCALARIZED = range(3)

_INITIAL_SAMPLE_SIZE = 16
# A proposal is a share of the evaluations so far, which spreads the fixed cost of making it.
_PROPOSAL_SHARE = 1 / 12
_MIN_PROPOSAL_SIZE = 8
_MAX_PROPOSAL_SIZE = 160
# The archive's minimum size grows with the evaluations: convergence first, diversity later.
_POPULATION_SHARE = 0.03
_MIN_POPULATION_SIZE = 28
_MAX_POPULATION_SIZE = 100
_MAX_FRONT_SIZE = 256
# Among sources with equal gains, those that take less processor time get more evaluations.
_SOURCE_PRIORS = 1.3, 1.0, 0.3
# With more genes, the single-objective search gains much, but only after a long episode.
_SMALL_SPACE_SIZE = 100
_SOURCE_DECAY = 0.85
_MIN_SOURCE_WEIGHT = 0.05
_GAIN_SMOOTHING = 0.2
_PADDING_ATTEMPTS = 4


@declare_state(
    "pareto_emitter",
    "archive",
    "sampler",
    "scalarized_search",
    "source_statistics",
    "source_credits",
    "mean_gain",
    "evaluation_count",
    "prior_count",
)
class ParetoEmitter(Emitter):
    """Shares the evaluations between three sources by how far their trials advance the front.

    The sources are offspring of the front's members, the same screened by a surrogate model, and
    the single-objective search on scalarisations. All of them start from one archive.
    """

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self.archive = FrontArchive(context.space)
        self.sampler = OffspringSampler(context, self.archive)
        self.scalarized_search = ScalarizedSearch(context, self.archive)
        self.source_statistics = ProbabilityMatching(3, _SOURCE_DECAY)
        #: The evaluations that each source is owed. Screening is the best guess at the start.
        self.source_credits = np.array([0.0, 48.0, -48.0])
        self.mean_gain = 0.0
        #: Trials of its own, which set the size of a proposal, and those from `start_from`.
        self.evaluation_count = self.prior_count = 0

    def propose(self, count: int) -> Proposal:
        """The tag is the source, or None for a uniform sample, and the operator of each row."""
        size = min(self.evaluation_count * _PROPOSAL_SHARE, _MAX_PROPOSAL_SIZE)
        if count < self.context.batch_size:
            # Other proposals are pending, so this one's results arrive a proposal late.
            size /= 2
        size = count * max(int(max(size, _MIN_PROPOSAL_SIZE) / count), 1)
        rows, operators = self.archive.rows[:0], np.zeros(0, dtype=np.intp)
        if self.evaluation_count + self.prior_count < _INITIAL_SAMPLE_SIZE or not len(self.archive):
            return Proposal(self._pad_rows(rows, size, is_uniform=True), (None, operators))
        source = self._select_source()
        if source == SCALARIZED:
            rows = self.scalarized_search.sample(size, self.evaluation_count)
            size = len(rows) + -len(rows) % count or count
        else:
            rows, operators, _ = self.sampler.sample(size, source == SCREENED)
        shares = self.source_statistics.compute_shares(_MIN_SOURCE_WEIGHT, exponent=2)
        shares *= _SOURCE_PRIORS
        shares[SCREENED] *= self.sampler.can_screen
        shares[SCALARIZED] *= min(max(self.context.space.size / _SMALL_SPACE_SIZE, 1), 10) ** 2
        self.source_credits += size * shares / shares.sum()
        self.source_credits[source] -= size
        is_answered = source == SCALARIZED and not len(rows)
        return Proposal(self._pad_rows(rows, size), (None if is_answered else source, operators))

    def _select_source(self) -> int:
        is_available = [True, self.sampler.can_screen, self.scalarized_search.pending is None]
        return int(np.where(is_available, self.source_credits, -np.inf).argmax())

    def _pad_rows(self, rows: Array, size: int, *, is_uniform: bool = False) -> Array:
        """`rows` and new ones up to `size`: near the archive, else anywhere, else repeated."""
        space, rng, index = self.context.space, self.context.rng, self.context.index
        if len(rows) < size and not is_uniform and not index.is_exhausted:
            walkers = self.archive.rows[rng.integers(len(self.archive), size=2 * size)]
            for _ in range(_PADDING_ATTEMPTS):
                walkers = space.sample_neighbors(rng, walkers)
                rows = np.concatenate([rows, index.insert_new_rows(walkers, size - len(rows))])
                if len(rows) == size:
                    break
        if len(rows) < size:
            uniform = space.sample_uniform(rng, 2 * size)
            rows = np.concatenate([rows, index.insert_new_rows(uniform, size - len(rows))])
            rows = np.concatenate([rows, index.enumerate_new_rows(size - len(rows))])
            if self.context.is_noisy or not len(rows):
                rows = np.concatenate([rows, uniform[: size - len(rows)]])
        return rows

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        index, (source, operators) = self.context.index, proposal.tag
        index.set_fitness(index.compute_digests(proposal.rows), fitness)
        if source is not None and fitness.shape[1] == self.archive.fitness.shape[1]:
            # Gains shrink as the front converges, so each counts relative to the recent mean.
            gains = self.archive.compute_gains(fitness)
            self.mean_gain += _GAIN_SMOOTHING * (float(gains.mean()) - self.mean_gain)
            gains /= self.mean_gain + 1e-12
            self.source_statistics.record(np.full(len(gains), source), gains)
            if len(operators):
                self.sampler.operator_statistics[source].record(operators, gains[: len(operators)])
        if source == SCALARIZED:
            self.scalarized_search.complete_proposal(rows)
        self.evaluation_count += len(rows)
        self._insert_trials(rows, fitness)

    def start_from(self, rows: Array, fitness: Floats) -> None:
        index = self.context.index
        index.set_fitness(index.compute_digests(rows), fitness)
        self.prior_count += len(rows)
        self._insert_trials(rows, fitness)

    def _insert_trials(self, rows: Array, fitness: Floats) -> None:
        trial_count = self.evaluation_count + self.prior_count
        min_size = _MIN_POPULATION_SIZE + int(_POPULATION_SHARE * trial_count)
        max_size = min(max(min_size, _MAX_POPULATION_SIZE), _MAX_FRONT_SIZE)
        self.archive.insert(rows, fitness, min(min_size, _MAX_POPULATION_SIZE), max_size)
        self.sampler.record_trials(rows, fitness)

    def get_marginals(self) -> Any:
        """The distribution of the front's members."""
        marginals = Marginals(self.context.space, None)
        if len(self.archive):
            marginals.blend(self.archive.rows[: self.archive.front_size], 1.0)
        return marginals.describe()
