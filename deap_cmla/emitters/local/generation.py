"""The moves that one ranking yields."""

import math

from deap_cmla.arrays import Array
from deap_cmla.emitters.base import SearchContext
from deap_cmla.emitters.local.selector import MoveSelector, RankedMoves
from deap_cmla.emitters.local.solution import Solution
from deap_cmla.state import Saved, declare_state

#: The number of candidates for each ranking, whatever the size of a proposal.
GENERATION_SIZE = 8
#: Instead of a move's index: the origin itself, and a random candidate.
ORIGIN_INDEX, RANDOM_INDEX = -1, -2


@declare_state(
    "move_generation",
    "arm",
    "origin",
    "ranked",
    "cursor",
    "conflicting_indices",
    "pending_items",
    "issued_count",
    "pending_count",
    "results",
)
class Generation(Saved):
    """Issues the moves of `ranked` on `origin`, first those that can be combined with others."""

    def __init__(self, arm: int, origin: Solution, ranked: RankedMoves) -> None:
        self.arm = arm
        self.origin = origin
        self.ranked = ranked
        #: The moves before this index have been issued, or are in `conflicting_indices`.
        self.cursor = 0
        self.conflicting_indices: list[int] = []
        #: The items of each issued move that has not been learnt, by the move's index.
        self.pending_items: dict[int, list[int]] = {}
        self.issued_count = self.pending_count = 0
        #: The move indices and solutions that are complete and have not been learnt.
        self.results: list[tuple[int, Solution]] = []

    def issue_moves(
        self, context: SearchContext, selector: MoveSelector, count: int, used_items: set[int]
    ) -> list[tuple[int, Array]]:
        """Up to `count` move indices with their rows, which are inserted into the index."""
        neighborhood, ranked = selector.neighborhood, self.ranked
        moves, origin_row = ranked.moves.T.tolist(), self.origin.row.astype(context.space.dtype)
        issued: list[tuple[int, Array]] = []
        while len(issued) < count and (self.cursor < len(moves) or self.conflicting_indices):
            is_first_pass = self.cursor < len(moves)
            index = self.cursor if is_first_pass else self.conflicting_indices.pop(0)
            self.cursor += is_first_pass
            items = neighborhood.get_items(origin_row, moves[index])
            if is_first_pass and not used_items.isdisjoint(items):
                self.conflicting_indices.append(index)
                continue
            row = origin_row.copy()
            neighborhood.apply_move(row, moves[index])
            is_reserved = reserve_row(context, row)
            # A known row counts as a neutral move, so that it is skipped until the next step.
            gain = math.nan if is_reserved else 0.0
            selector.memory.set_gains(ranked.labels.item(0, index), gain, ranked.step)
            if is_reserved:
                self.pending_items[index] = items
                used_items.update(items)
                issued.append((index, row))
        return issued

    def pop_results(self) -> tuple[list[int], list[Solution], list[Solution]]:
        """The indices of the complete moves, their solutions, and the solutions of no move."""
        results, self.results = self.results, []
        by_index = {index: solution for index, solution in results if index >= 0}
        for index in by_index:
            del self.pending_items[index]
        others = [solution for index, solution in results if index < 0]
        return list(by_index), list(by_index.values()), others


def reserve_row(context: SearchContext, row: Array) -> bool:
    """Insert `row` into the index, and return whether it may be proposed."""
    index = context.index
    return bool(index.insert_new_digests(index.compute_digests(row[None]))) or context.is_noisy
