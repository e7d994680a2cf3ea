"""Exchanges, additions and removals of items."""

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.emitters.local import Features, Neighborhood
from deap_cmla.emitters.local.neighborhood import SAMPLE_SIZE
from deap_cmla.state import declare_state

# For each variant, the prior deviation of the interaction between the two items of a move.
_INTERACTION_DEVIATIONS = 0.25, 2.0


@declare_state("exchange_moves", "min_size", "max_size")
class Exchanges(Neighborhood):
    """A move is the item to remove and the item to add, where `size` stands for no item.

    Its gain is the difference of the items' weights, plus a weight for the pair.
    """

    def __init__(self, size: int, min_size: int, max_size: int) -> None:
        super().__init__(size)
        self.min_size, self.max_size = min_size, max_size

    @property
    def dimension(self) -> int:
        """Twice the middle size of the subset, or of its complement if that is smaller."""
        total = self.min_size + self.max_size
        return max(min(total, 2 * self.size - total), 1)

    def sample_moves(self, rng: np.random.Generator, row: Array) -> Array:
        members, others, no_item = row.nonzero()[0], (row == 0).nonzero()[0], np.array([self.size])
        moves = [_sample_pairs(rng, members, others, 2 * SAMPLE_SIZE)]
        if len(members) > self.min_size:
            moves.append(_sample_pairs(rng, members, no_item, SAMPLE_SIZE // 2))
        if len(members) < self.max_size:
            moves.append(_sample_pairs(rng, no_item, others, SAMPLE_SIZE // 2))
        return np.concatenate(moves, axis=1)

    def compute_features(self, row: Array, moves: Array, variant: int) -> Features:
        pairs = self.size + 1 + self.encode_unordered_pairs(*moves)
        values = np.array([[-1], [1], [_INTERACTION_DEVIATIONS[variant]]], dtype=np.float32)
        return Features(np.concatenate([moves, pairs[None]]), values)

    def encode_rows(self, rows: Array, variant: int) -> Features:
        width = rows.sum(axis=1).max()
        members_first = np.argsort(rows == 0, axis=1, kind="stable")[:, :width]
        return Features(members_first.T, np.take_along_axis(rows, members_first, axis=1).T)

    def classify_moves(self, moves: Array) -> Array:
        classes: Array = (moves[0] == self.size) + 2 * (moves[1] == self.size)
        return classes

    def compute_keys(self, row: Array, moves: Array) -> Array:
        return self.encode_pairs(*moves)

    def get_items(self, row: Array, move: list[int]) -> list[int]:
        return [item for item in move if item < self.size]

    def apply_move(self, row: Array, move: list[int]) -> None:
        for bit, item in enumerate(move):
            if item < self.size:
                row[item] = bit

    def transfer_move(self, move: list[int], source: Array, target: Array) -> list[int] | None:
        is_unchanged = all(source[item] == target[item] for item in self.get_items(source, move))
        member_count = np.count_nonzero(target) + (move[0] == self.size) - (move[1] == self.size)
        return move if is_unchanged and self.min_size <= member_count <= self.max_size else None


def _sample_pairs(rng: np.random.Generator, removed: Array, added: Array, count: int) -> Array:
    """All the pairs of one of `removed` and one of `added`, or `count` random ones if fewer."""
    total = len(removed) * len(added)
    pairs = np.arange(total) if total <= count else rng.integers(total, size=count)
    first, second = np.divmod(pairs, len(added))
    return np.array([removed.take(first), added.take(second)])
