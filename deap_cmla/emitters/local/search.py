"""The emitter that ties the neighbourhoods, their models and the walk together."""

from collections.abc import Sequence
from functools import partial
from itertools import compress, islice, pairwise
from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.marginals import Marginals
from deap_cmla.emitters.base import Emitter, Proposal, SearchContext
from deap_cmla.emitters.local.bandit import NeighborhoodBandit
from deap_cmla.emitters.local.generation import (
    GENERATION_SIZE,
    ORIGIN_INDEX,
    RANDOM_INDEX,
    Generation,
    reserve_row,
)
from deap_cmla.emitters.local.neighborhood import Neighborhood
from deap_cmla.emitters.local.selector import MoveSelector
from deap_cmla.emitters.local.solution import (
    FAILED_FITNESS,
    Solution,
    compute_gain,
    to_fitness_lists,
)
from deap_cmla.emitters.local.walk import MoveResult, Walk
from deap_cmla.ranking import compute_scalar_fitness
from deap_cmla.state import declare_state

_MAX_MUTATION_STEPS = 4
# New moves avoid the items of the pending moves in this many of the latest generations.
_COMBINED_GENERATIONS = 4
# `start_from` fits the models only to this many rows.
_MIN_PRIOR_ROWS, _MAX_PRIOR_ROWS = 32, 1024


@declare_state("local_search", "selectors", "bandit", "walk", "generations", "generation_count")
class LocalSearch(Emitter):
    """Annealing over the moves that models of their gains expect most from.

    A proposal's tag lists a generation number and a move index for each row.
    """

    def __init__(self, context: SearchContext, neighborhoods: Sequence[Neighborhood]) -> None:
        super().__init__(context)
        self.selectors = [MoveSelector(neighborhood) for neighborhood in neighborhoods]
        self.bandit = NeighborhoodBandit(len(neighborhoods))
        #: None until a candidate has a score.
        self.walk: Walk | None = None
        #: The latest generation and the unfinished ones, by number.
        self.generations: dict[int, Generation] = {}
        self.generation_count = 0

    def propose(self, count: int) -> Proposal:
        if self.walk is None or self.context.space.cardinality == 1:
            return Proposal(self._sample_random_rows(count, None))
        tag: list[tuple[int, int]] = []
        rows: list[Array] = []
        while len(rows) < count and (self.context.is_noisy or not self.context.index.is_exhausted):
            for index, row in self._issue_rows(self.walk, count - len(rows)):
                tag.append((self.generation_count, index))
                rows.append(row)
        if not rows:
            return Proposal(self.context.space.sample_uniform(self.context.rng, count))
        return Proposal(np.array(rows), tag)

    def _issue_rows(self, walk: Walk, count: int) -> list[tuple[int, Array]]:
        """Up to `count` move indices and rows from the latest generation, or from a new one."""
        generation = self.generations.get(self.generation_count)
        issued: list[tuple[int, Array]] = []
        if generation is None or generation.issued_count == GENERATION_SIZE:
            generation, issued = self._start_generation(walk)
        count = min(count, GENERATION_SIZE - generation.issued_count)
        used_items = {
            item
            for unfinished in islice(reversed(self.generations.values()), _COMBINED_GENERATIONS)
            for items in unfinished.pending_items.values()
            for item in items
        }
        selector = self.selectors[generation.arm]
        issued += generation.issue_moves(self.context, selector, count - len(issued), used_items)
        if len(issued) < count and not (issued and self.context.index.is_exhausted):
            rows = self._sample_random_rows(count - len(issued), generation.origin)
            issued += [(RANDOM_INDEX, row) for row in rows]
        generation.issued_count += len(issued)
        generation.pending_count += len(issued)
        return issued

    def _start_generation(self, walk: Walk) -> tuple[Generation, list[tuple[int, Array]]]:
        """A new generation, and its origin's index and row if that needs an evaluation."""
        context, issued = self.context, []
        self._learn_results(walk)
        if not context.is_noisy:
            walk.start_generation(context.space, context.rng)
        if context.is_noisy or not walk.base.evaluation_count:
            if reserve_row(context, row := walk.base.row.astype(context.space.dtype)):
                walk.base.evaluation_count += 1
                issued.append((ORIGIN_INDEX, row))
            else:
                walk.set_current(walk.current)
        arm = self.bandit.select_arm(has_stalled=walk.schedule.escape_count > 0)
        ranked = self.selectors[arm].rank_moves(
            context.rng, walk.base.row, walk.step, allows_repeats=context.is_noisy
        )
        self.generation_count += 1
        self.generations[self.generation_count] = Generation(arm, walk.base, ranked)
        return self.generations[self.generation_count], issued

    def _sample_random_rows(self, count: int, center: Solution | None) -> Array:
        """From 1 to `count` rows: new ones, and near `center`, as far as there are any."""
        space, rng, index = self.context.space, self.context.rng, self.context.index
        rows = np.zeros((0, space.size), dtype=space.dtype)
        if center is not None:
            mutants = np.tile(center.row.astype(space.dtype), (2 * count, 1))
            for _ in range(_MAX_MUTATION_STEPS):
                mutants = space.sample_neighbors(rng, mutants)
                rows = np.vstack([rows, index.insert_new_rows(mutants, count - len(rows))])
                if len(rows) == count:
                    return rows
        uniform = space.sample_uniform(rng, count - len(rows))
        rows = np.vstack([rows, index.insert_new_rows(uniform)])
        rows = np.vstack([rows, index.enumerate_new_rows(count - len(rows))])
        return rows if len(rows) else uniform

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        if proposal.tag is None:
            self._adopt_best(rows, fitness)
            return
        assert self.walk is not None
        is_repaired = (rows != proposal.rows).any(axis=1)
        if is_repaired.any():
            self.context.index.insert_new_rows(rows[is_repaired])
        solutions = map(Solution, rows.astype(np.intp), to_fitness_lists(fitness), strict=True)
        for (number, index), solution in zip(proposal.tag, solutions, strict=True):
            generation = self.generations[number]
            if index == ORIGIN_INDEX:
                generation.origin.record_fitness(solution.fitness)
                if np.array_equal(solution.row, generation.origin.row):
                    solution = generation.origin
            generation.results.append((index, solution))
            generation.pending_count -= 1
            if solution.fitness > self.walk.best.fitness:
                self.walk.best = solution

    def _learn_results(self, walk: Walk) -> None:
        """Process the results whose origin has been evaluated, and drop finished generations."""
        for origin in {g.origin for g in self.generations.values() if not g.origin.fitness}:
            self._estimate_overdue_fitness(origin)
        by_origin: dict[Solution, list[MoveResult]] = {}
        for number, generation in list(self.generations.items()):
            if not generation.origin.fitness:
                continue
            if generation.results:
                by_origin.setdefault(generation.origin, []).extend(self._learn_moves(generation))
            if not generation.pending_count:
                del self.generations[number]
        for origin, results in by_origin.items():
            walk.advance(self.context.rng, origin, results, is_noisy=self.context.is_noisy)

    def _estimate_overdue_fitness(self, origin: Solution) -> None:
        """Give `origin` the fitness of its best neighbour, if most of them finished before it.

        Otherwise one slow or abandoned trial would stop the search.
        """
        generations = [g for g in self.generations.values() if g.origin is origin]
        fitness_lists = [solution.fitness for g in generations for _, solution in g.results]
        if len(fitness_lists) > GENERATION_SIZE + sum(g.pending_count for g in generations):
            origin.fitness = max(fitness_lists)

    def _learn_moves(self, generation: Generation) -> list[MoveResult]:
        """Update the models and the bandit. Under noise, the gains returned are the model's."""
        origin, selector = generation.origin, self.selectors[generation.arm]
        neighborhood = selector.neighborhood
        indices, solutions, other_solutions = generation.pop_results()
        moves = generation.ranked.moves.T[indices].tolist()
        gains = [compute_gain(solution.fitness, origin.fitness) for solution in solutions]
        if gains:
            means = selector.learn_moves(origin.row, generation.ranked, indices, np.array(gains))
            long_range_gains = list(compress(gains, map(neighborhood.is_long_range, moves)))
            self.bandit.record_gains(generation.arm, gains, long_range_gains)
            if self.context.is_noisy:
                gains = np.where(np.isinf(gains), gains, means).tolist()
        return [
            *map(partial(MoveResult, neighborhood), solutions, moves, gains, strict=True),
            *(MoveResult(neighborhood, solution) for solution in other_solutions),
        ]

    def start_from(self, rows: Array, fitness: Floats) -> None:
        self._adopt_best(rows, fitness)
        # Consecutive trials are often similar, so their order is kept.
        (usable,) = (np.isfinite(fitness).all(axis=1) & (fitness[:, 0] == 0)).nonzero()
        if self.walk is None or len(usable) < _MIN_PRIOR_ROWS:
            return
        usable = usable[-_MAX_PRIOR_ROWS:]
        gains = [compute_gain(new, old) for old, new in pairwise(fitness[usable].tolist())]
        for selector in self.selectors:
            selector.learn_rows(rows[usable].astype(np.intp), np.array(gains), self.walk.step)

    def _adopt_best(self, rows: Array, fitness: Floats) -> None:
        """Index `rows`, and continue from the best of them unless the search has a better one."""
        self.context.index.insert_new_rows(rows)
        best = int(compute_scalar_fitness(fitness).argmax())
        solution = Solution(rows[best].astype(np.intp), to_fitness_lists(fitness[best, None])[0])
        if solution.fitness == FAILED_FITNESS:
            return
        if self.walk is None:
            self.walk = Walk(solution, self.selectors[0].neighborhood.dimension)
        elif solution.fitness > self.walk.best.fitness:
            self.walk.best = solution
            self.walk.set_current(solution)

    def get_modes(self) -> Array:
        if self.walk is None:
            return super().get_modes()
        return self.walk.base.row[None].astype(self.context.space.dtype)

    def get_marginals(self) -> Any:
        marginals = Marginals(self.context.space, None)
        if self.walk is not None:
            marginals.centre_on(self.get_modes(), 1.0)
        return marginals.describe()
