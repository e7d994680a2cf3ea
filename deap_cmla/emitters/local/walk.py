"""The trajectory of the local search."""

import math
import sys
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.emitters.local.neighborhood import Neighborhood
from deap_cmla.emitters.local.schedule import Escape, ReheatingSchedule
from deap_cmla.emitters.local.solution import Solution, compute_gain
from deap_cmla.space import Space
from deap_cmla.state import Saved, declare_state


class MoveResult(NamedTuple):
    """An evaluated candidate, and the move that made it from its origin, if there is one."""

    neighborhood: Neighborhood
    solution: Solution
    move: list[int] | None = None
    gain: float = -math.inf


@declare_state("annealing_walk", "best", "current", "base", "step", "schedule")
class Walk(Saved):
    """Annealing that accepts several moves at a time.

    `current` is the last accepted solution. New moves apply to `base`, which is `current` plus
    the other moves accepted so far, and is evaluated together with the new moves. The
    *origin* of a move is the solution that was `base` when the move was drawn.
    """

    def __init__(self, start: Solution, dimension: int) -> None:
        self.best = self.current = self.base = start
        #: How many moves have been accepted.
        self.step = 0
        self.schedule = ReheatingSchedule(dimension)

    def set_current(self, solution: Solution) -> None:
        """Continue from `solution`, which is evaluated."""
        self.step += solution is not self.base
        self.current = self.base = solution

    def start_generation(self, space: Space, rng: np.random.Generator) -> None:
        """Advance the schedule. Every escape but the hot one starts from the best solution."""
        escape = self.schedule.start_generation()
        if escape in (None, Escape.HOT_ANNEALING):
            return
        if self.best.fitness > self.current.fitness:
            self.set_current(self.best)
        if escape is Escape.PERTURBATION:
            move_count = 1 + math.ceil(self.schedule.dimension ** rng.random())
            rows = self.current.row[None].astype(space.dtype)
            for _ in range(move_count):
                rows = space.sample_neighbors(rng, rows)
            self._set_base(rows[0].astype(np.intp), move_count, sys.float_info.max)

    def _set_base(self, row: Array, move_count: int, accepted_loss: float) -> None:
        self.base = Solution(row, [], evaluation_count=0, accepted_loss=accepted_loss)
        self.step += move_count

    def advance(
        self,
        rng: np.random.Generator,
        origin: Solution,
        results: list[MoveResult],
        *,
        is_noisy: bool,
    ) -> None:
        """Accept some of `results`, which derive from `origin`."""
        results.sort(key=attrgetter("gain"), reverse=True)
        if is_noisy:
            # The noise takes the role of the temperature.
            self.schedule.cycle_end = 0
            is_mergeable = self._accept_if_valid(origin)
        else:
            self.schedule.record_gains([result.gain for result in results])
            is_mergeable = self._accept_best(rng, origin, [result.solution for result in results])
        if is_mergeable:
            self._merge_moves(rng, origin, results)

    def _accept_best(
        self, rng: np.random.Generator, origin: Solution, solutions: list[Solution]
    ) -> bool:
        """Apply the Metropolis rule to the best of `solutions`; False if `origin` is abandoned."""
        best = max(solutions, key=attrgetter("fitness"))
        gain = compute_gain(best.fitness, self.current.fitness)
        is_accepted = gain + origin.accepted_loss >= self.schedule.sample_threshold(rng)
        origin.accepted_loss = 0.0
        if gain > 0:
            self.schedule.stall_count = 0
        if origin is self.base:
            self.set_current(best if is_accepted else self.current)
            return is_accepted
        # Other results have moved `base` since these candidates were proposed.
        if gain > 0:
            self.current = best
        elif not is_accepted and origin in solutions:
            self.set_current(self.current)
            return False
        return True

    def _accept_if_valid(self, origin: Solution) -> bool:
        """A noisy score cannot reject `origin`, but a failure or a new violation can."""
        if compute_gain(origin.fitness, self.current.fitness) == -math.inf:
            self.set_current(self.current)
            return False
        self.current = origin
        return True

    def _merge_moves(
        self, rng: np.random.Generator, origin: Solution, results: list[MoveResult]
    ) -> None:
        """Apply to `base` the compatible moves that pass the Metropolis rule, in their order."""
        row, used_items, gains = self.base.row.copy(), set[int](), list[float]()
        for neighborhood, solution, move, gain in results:
            if move and (solution is self.base or gain > self.schedule.sample_threshold(rng)):
                items = neighborhood.get_items(origin.row, move)
                if not used_items.isdisjoint(items):
                    continue
                used_items.update(items)
                if solution is not self.base and (
                    transferred := neighborhood.transfer_move(move, origin.row, row)
                ):
                    neighborhood.apply_move(row, transferred)
                    gains.append(gain)
        if gains:
            loss = sum(max(-gain, 0) for gain in gains)
            self._set_base(row, len(gains), self.base.accepted_loss + loss)
