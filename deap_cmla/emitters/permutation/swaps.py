"""Swaps, for objectives that depend on the position of each item."""

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.emitters.local import Features
from deap_cmla.emitters.permutation.base import PermutationNeighborhood
from deap_cmla.state import declare_state

_REGION_COUNT = 5
_SIGNS = np.array([[1], [1], [-1], [-1]], dtype=np.float32)
# For each variant, the prior deviations of an item's weights for: a position, a region, and a
# displacement by the whole length.
_DEVIATIONS = (1.0, 0.0, 0.0), (0.4, 0.5, 4.0)


@declare_state("swap_moves")
class Swaps(PermutationNeighborhood):
    """A move is two ascending positions.

    Variant 0 has a weight for each item at each position. Variant 1 also assumes that an item's
    weights are similar at nearby positions.
    """

    def sample_moves(self, rng: np.random.Generator, row: Array) -> Array:
        return self.sample_position_pairs(rng, self.size - 1)

    def _encode_assignments(self, positions: Array, items: Array) -> list[Array]:
        """The index of each of the three kinds of feature, for `items` at `positions`."""
        regions = self.size + 1 + positions * _REGION_COUNT // self.size
        return [self.encode_pairs(group, items) for group in (positions, regions, self.size)]

    def compute_features(self, row: Array, moves: Array, variant: int) -> Features:
        # The two new assignments, then the two old ones.
        positions, items = np.concatenate([moves[::-1], moves]), row.take(moves)
        exact, regional, linear = self._encode_assignments(positions, np.concatenate([items] * 2))
        exact_deviation, regional_deviation, linear_deviation = _DEVIATIONS[variant]
        values = np.empty((10, moves.shape[1]), dtype=np.float32)
        values[:4] = exact_deviation * _SIGNS
        values[4:8] = regional_deviation * _SIGNS * (regional[0] != regional[2])
        values[8:] = (moves[::-1] - moves) * (linear_deviation / self.size)
        return Features(np.concatenate([exact, regional, linear[:2]]), values)

    def encode_rows(self, rows: Array, variant: int) -> Features:
        positions = np.arange(self.size)[:, None]
        values = np.repeat(_DEVIATIONS[variant], self.size)[:, None]
        values[-self.size :] *= positions / self.size
        return Features(np.concatenate(self._encode_assignments(positions, rows.T)), values)

    def compute_keys(self, row: Array, moves: Array) -> Array:
        first, second = self.encode_pairs(moves, row.take(moves))
        keys: Array = first * 1_000_003 + second
        return keys

    def apply_move(self, row: Array, move: list[int]) -> None:
        first, second = move
        row[first], row[second] = row[second], row[first]

    def transfer_move(self, move: list[int], source: Array, target: Array) -> list[int] | None:
        return move if all(source[position] == target[position] for position in move) else None
