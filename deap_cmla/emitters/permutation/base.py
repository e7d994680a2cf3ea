"""What the neighbourhoods of a permutation share."""

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.emitters.local.neighborhood import CLASS_COUNT, SAMPLE_SIZE, Neighborhood
from deap_cmla.state import declare_state

DISTANCE_CLASS_COUNT = CLASS_COUNT // 2
_LONG_RANGE_FRACTION = 1 / 6


@declare_state("permutation_neighborhood")
class PermutationNeighborhood(Neighborhood):
    """Moves whose first two entries are the positions at the ends of what they change."""

    def sample_position_pairs(self, rng: np.random.Generator, max_distance: int) -> Array:
        """Pairs of ascending positions, of which half are within `max_distance / 4`."""
        uniforms = rng.random((2, SAMPLE_SIZE))
        distances = (1 + max_distance * uniforms[0] ** 2).astype(np.intp)
        starts = (uniforms[1] * (self.size - distances)).astype(np.intp)
        return np.array([starts, starts + distances])

    def classify_moves(self, moves: Array) -> Array:
        bit_lengths: Array = np.frexp(moves[1] - moves[0])[1]
        return np.minimum(bit_lengths, DISTANCE_CLASS_COUNT - 1)

    def is_long_range(self, move: list[int]) -> bool:
        return abs(move[1] - move[0]) > _LONG_RANGE_FRACTION * self.size

    def get_items(self, row: Array, move: list[int]) -> list[int]:
        return [row.item(move[0]), row.item(move[1])]


def find_position(row: Array, item: int) -> int:
    """The index of `item` in `row`."""
    return int((row == item).argmax())
