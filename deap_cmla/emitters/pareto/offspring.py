"""Offspring of the front's members, optionally screened by a surrogate model."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import SearchContext
from deap_cmla.emitters.pareto.allocation import ProbabilityMatching, sample_indices
from deap_cmla.emitters.pareto.archive import FrontArchive
from deap_cmla.emitters.pareto.features import FeatureEncoder
from deap_cmla.emitters.pareto.screening import Screen, select_diverse_indices
from deap_cmla.emitters.pareto.variation import INTERPOLATION, OPERATOR_COUNT, Variation
from deap_cmla.state import Saved, declare_state
from deap_cmla.trials.scores import pad_objective_columns

_TRAINING_SIZE = 112
_MIN_POOL_SIZE = 128
_POOL_FACTOR = 1.5
# With more genes, a model of about a hundred trials predicts nothing.
_MAX_SCREENED_GENES = 2000
_OPERATOR_DECAY = 0.9
_MIN_OPERATOR_WEIGHT = 0.2


class Pool(NamedTuple):
    """Offspring, with the operator of each and the index of its ancestor in the archive."""

    rows: Array
    operators: Array
    parents: Array

    def take(self, indices: Array | list[int]) -> Pool:
        return Pool(*(field.take(indices, axis=0) for field in self))


@declare_state(
    "offspring_sampler",
    "context",
    "archive",
    "operator_statistics",
    "recent_rows",
    "recent_fitness",
    derived=["variation", "encoder", "can_screen"],
)
class OffspringSampler(Saved):
    """Varies the members of `archive`, with operators chosen by their recent gains.

    `operator_statistics` has one entry for unscreened offspring and one for screened ones.
    """

    def __init__(self, context: SearchContext, archive: FrontArchive) -> None:
        self.context, self.archive = context, archive
        self.variation, self.encoder = Variation(context.space), FeatureEncoder(context.space)
        self.can_screen = context.space.size <= _MAX_SCREENED_GENES
        self.operator_statistics = [
            ProbabilityMatching(OPERATOR_COUNT, _OPERATOR_DECAY) for _ in range(2)
        ]
        self.recent_rows, self.recent_fitness = archive.rows[:0], np.zeros((0, 2))

    def record_trials(self, rows: Array, fitness: Floats) -> None:
        """Add trials to the data of the surrogate model, which keeps the latest ones."""
        if self.can_screen:
            earlier = self.recent_fitness
            if earlier.shape[1] != fitness.shape[1]:
                earlier = pad_objective_columns(earlier, fitness.shape[1])
            self.recent_rows = np.concatenate([self.recent_rows, rows])[-_TRAINING_SIZE:]
            self.recent_fitness = np.concatenate([earlier, fitness])[-_TRAINING_SIZE:]

    def sample(self, count: int, is_screened: bool) -> Pool:
        """Up to `count` offspring that are new to the index, which then holds them."""
        archive, rng, index = self.archive, self.context.rng, self.context.index
        neighbors, weights = archive.compute_neighborhoods()
        shares = self.operator_statistics[is_screened].compute_shares(_MIN_OPERATOR_WEIGHT)
        size = max(int(_POOL_FACTOR * count), _MIN_POOL_SIZE * is_screened)

        def vary(rows: Array, parents: Array) -> Pool:
            operators = sample_indices(rng, shares, size)
            nearby = neighbors[parents, rng.integers(neighbors.shape[1], size=size)]
            mates = np.where(operators == INTERPOLATION, nearby, sample_indices(rng, weights, size))
            offspring = self.variation.create_offspring(rng, rows, archive.rows[mates], operators)
            return Pool(offspring, operators, parents)

        parents = sample_indices(rng, weights, size)
        pool = vary(archive.rows[parents], parents)
        if is_screened:
            training = self.recent_rows, self.recent_fitness
            screen = Screen(self.encoder, archive, *training, self.context.is_noisy)
            first = (*pool, *screen.predict(pool.rows, pool.parents))
            # A second round varies the most promising offspring of the first.
            best = (-first[-1]).argsort()[rng.integers(max(count, size // 4), size=size)]
            inherited = pool.operators[best[::2]]
            pool = vary(pool.rows[best], pool.parents[best])
            pool.operators[::2] = inherited  # The two rounds' operators share the credit.
            second = (*pool, *screen.predict(pool.rows, pool.parents))
            *fields, points, improvements = map(np.concatenate, zip(first, second, strict=True))
            pool = Pool(*fields)
            best = self._find_new_indices(pool.rows, (-improvements).argsort(), 2 * count + 16)
            pool = pool.take(best[select_diverse_indices(points[best], improvements[best], count)])
        pool = pool.take(index.insert_new_digests(index.compute_digests(pool.rows), count))
        archive.offspring_counts += np.bincount(pool.parents, minlength=len(archive))
        return pool

    def _find_new_indices(self, rows: Array, order: Array, limit: int) -> Array:
        """The first `limit` entries of `order` whose rows are distinct and not in the index."""
        index = self.context.index
        found: dict[bytes, Any] = {}
        for start in range(0, len(order), limit):
            block = order[start : start + limit]
            for digest, position in zip(index.compute_digests(rows[block]), block, strict=True):
                if digest not in index:
                    found.setdefault(digest, position)
            if len(found) >= limit:
                break
        return np.fromiter(islice(found.values(), limit), dtype=np.intp)
