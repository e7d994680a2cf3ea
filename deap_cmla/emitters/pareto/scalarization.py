"""The single-objective search, aimed at one part of the front after another."""

import math

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Emitter, Proposal, SearchContext
from deap_cmla.emitters.factory import create_emitter
from deap_cmla.emitters.pareto.allocation import sample_indices
from deap_cmla.emitters.pareto.archive import FrontArchive
from deap_cmla.state import Saved, declare_state

_MAX_CACHED_PROPOSALS = 4
_MIN_BATCH_SIZE = 16
# An episode's timeouts are multiples of the larger of two numbers of trials: this many for each
# root of the number of genes, and this share of the run.
_TIMEOUT_FACTOR = 40
_TIMEOUT_SHARE = 1 / 16
_STALL_TIMEOUT = 1 / 3
_EPISODE_TIMEOUT = 2
_CHEBYSHEV_PERIOD = 4
_UTOPIA = 1.1
_AUGMENTATION = 0.05
_MIN_WEIGHT = 1e-3


@declare_state(
    "scalarized_search",
    "context",
    "archive",
    "emitter",
    "pending",
    "episode_count",
    "nadir",
    "spans",
    "weights",
    "best_fitness",
    "trial_count",
    "improvement_time",
)
class ScalarizedSearch(Saved):
    """Episodes of the default emitter, each on one scalarisation and started from the archive.

    Most episodes take a weighted sum, which keeps the structure of additive objectives, and the
    first ones each take one objective almost alone. Every fourth takes an augmented Chebyshev
    function aimed at a gap in the front, which also reaches concave parts.
    """

    def __init__(self, context: SearchContext, archive: FrontArchive) -> None:
        self.context, self.archive = context, archive
        # Never used, but a checkpoint is loaded into an object of the same structure.
        self.emitter = self._create_emitter(_MIN_BATCH_SIZE)
        #: The emitter's proposal that awaits results, and the indices of its rows that were new.
        self.pending: tuple[Proposal, Array] | None = None
        self.episode_count = 0
        self.nadir, self.spans, self.weights = np.zeros(1), np.ones(1), np.ones(1)
        self.best_fitness: list[float] = []
        #: The episode's trials so far, and up to its latest improvement (0 without any).
        self.trial_count = self.improvement_time = 0

    def _create_emitter(self, batch_size: int) -> Emitter:
        # An index of its own, because an index stores the fitness that its emitter sees.
        return create_emitter(SearchContext(self.context.space, self.context.rng, batch_size))

    def _start_episode(self, batch_size: int) -> None:
        archive = self.archive
        self.emitter = self._create_emitter(batch_size)
        self.episode_count += 1
        self.nadir, self.spans = archive.nadir, archive.spans
        rng, objective_count = self.context.rng, len(self.nadir)
        if not self.episode_count % _CHEBYSHEV_PERIOD:
            (target,) = sample_indices(rng, archive.compute_neighborhoods()[1], 1)
            self.weights = 1 / (_UTOPIA - archive.points[target].clip(0, 1))
        elif self.episode_count <= objective_count:
            self.weights = np.eye(objective_count)[self.episode_count - 1] + _MIN_WEIGHT
        else:
            self.weights = rng.dirichlet(np.full(objective_count, 2.0))
        fitness = self._scalarize(archive.fitness)
        self.best_fitness = max(fitness.tolist())
        self.trial_count = self.improvement_time = 0
        self.emitter.start_from(archive.rows, fitness)

    def _scalarize(self, fitness: Floats) -> Floats:
        """Two columns: the negated violation and the scalarised values."""
        with np.errstate(over="ignore"):
            points = ((fitness[:, 1:] / 4 - self.nadir) / self.spans).clip(-1e100, 1e100)
        terms = (points - _UTOPIA) * self.weights
        values = terms.sum(axis=1)
        if not self.episode_count % _CHEBYSHEV_PERIOD:
            values = terms.min(axis=1) + _AUGMENTATION * values
        values[(fitness[:, 1:] == -np.inf).all(axis=1)] = -np.inf
        return np.column_stack([fitness[:, 0], values])

    def _is_episode_over(self, evaluation_count: int) -> bool:
        if not self.episode_count or len(self.nadir) != len(self.archive.nadir):
            return True
        gene_count = self.context.space.size
        unit = max(_TIMEOUT_FACTOR * math.sqrt(gene_count), _TIMEOUT_SHARE * evaluation_count)
        stall_timeout = unit * (_STALL_TIMEOUT if self.improvement_time else 1)
        is_stalled = self.trial_count - self.improvement_time > stall_timeout
        return is_stalled or self.trial_count > _EPISODE_TIMEOUT * max(unit, gene_count)

    def sample(self, size: int, evaluation_count: int) -> Array:
        """Rows that are new to the index, which then holds them. With any, `pending` is set."""
        index = self.context.index
        for _ in range(_MAX_CACHED_PROPOSALS):
            if self._is_episode_over(evaluation_count):
                self._start_episode(max(size // 4, self.context.batch_size, _MIN_BATCH_SIZE))
            self.emitter.context.is_noisy = self.context.is_noisy
            proposal = self.emitter.propose(self.emitter.context.batch_size)
            new_indices = index.insert_new_digests(index.compute_digests(proposal.rows))
            self.pending = proposal, np.array(new_indices, dtype=np.intp)
            if new_indices:
                return proposal.rows[new_indices]
            self.complete_proposal(proposal.rows[:0])
        return self.archive.rows[:0]

    def complete_proposal(self, evaluated_rows: Array) -> None:
        """Update the emitter from the index. `evaluated_rows` start with those of `sample`, after
        any repair. A row that another proposal still awaits counts as failed."""
        assert self.pending is not None
        (proposal, new_indices), self.pending = self.pending, None
        index, rows = self.context.index, proposal.rows.copy()
        fitness = self._scalarize(index.get_fitness(index.compute_digests(rows)))
        rows[new_indices] = evaluated_rows[: len(new_indices)]
        best: list[float] = max(fitness[~np.isnan(fitness).any(axis=1)].tolist(), default=[])
        self.trial_count += len(rows)
        if best > self.best_fitness:
            self.best_fitness, self.improvement_time = best, self.trial_count
        self.emitter.update_model(proposal, rows, fitness)
