"""Insertions, for objectives that depend on which items precede which."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.local import Features
from deap_cmla.emitters.local.neighborhood import SAMPLE_SIZE, WeightLookup
from deap_cmla.emitters.permutation.base import PermutationNeighborhood, find_position
from deap_cmla.state import declare_state

_MAX_WINDOW_LENGTH = 128
_MIN_SAMPLED_ITEMS = 16
# For each variant, the prior deviations of: the weight of a pair's order, and an item's priority.
_DEVIATIONS = (0.6, 0.1), (0.4, 0.3)
# The mean for a move of an item to its own position, which ranks it last.
_NULL_MOVE_MEAN = -1e9


@declare_state("insertion_moves")
class Insertions(PermutationNeighborhood):
    """A move is the position of an item, and its new position.

    The gain is a sum over the items that it passes: a weight for the order of the pair, plus the
    difference of their priorities. Variant 1 relies more on the priorities.
    """

    @property
    def group_size(self) -> int:
        return min(self.size, _MAX_WINDOW_LENGTH)

    def sample_moves(self, rng: np.random.Generator, row: Array) -> Array:
        """For each of some items, the moves to every position in a window around it."""
        length = self.group_size
        sources = rng.permutation(self.size)[: max(2 * SAMPLE_SIZE // length, _MIN_SAMPLED_ITEMS)]
        starts = np.minimum(np.maximum(sources - length // 2, 0), self.size - length)
        return np.array([sources.repeat(length), (starts[:, None] + np.arange(length)).ravel()])

    def compute_features(self, row: Array, moves: Array, variant: int) -> Features:
        sources, shifts = moves[0], moves[1] - moves[0]
        distances, directions = np.abs(shifts), np.sign(shifts)
        steps = np.arange(1, distances.max() + 1)[:, None]
        items = row.take(sources)
        passed = row.take(sources + directions * np.minimum(steps, distances))
        signs = directions * (steps <= distances)
        pair_deviation, priority_deviation = _DEVIATIONS[variant]
        indices = [
            self.encode_unordered_pairs(items, passed),
            self.encode_pairs(self.size, passed),
            self.encode_pairs(self.size, items[None]),
        ]
        values = [
            np.copysign(pair_deviation, passed - items) * signs,
            -priority_deviation * signs,
            priority_deviation * shifts[None],
        ]
        return Features(np.concatenate(indices), np.concatenate(values))

    def predict_gains(
        self, row: Array, moves: Array, variant: int, get_weights: WeightLookup
    ) -> tuple[Floats, Floats]:
        # The moves of one item pass nested ranges of items, so cumulative sums give all of them.
        sources, targets = moves.reshape(2, -1, self.group_size)
        items, passed, shifts = row.take(sources[:, :1]), row.take(targets), targets - sources
        pair_deviation, priority_deviation = _DEVIATIONS[variant]
        pair_means, pair_variances = get_weights(self.encode_unordered_pairs(items, passed))
        means, variances = get_weights(self.encode_pairs(self.size, row))
        means, variances = priority_deviation * means, priority_deviation**2 * variances
        mean_terms = np.copysign(pair_deviation, passed - items) * pair_means - means.take(targets)
        variance_terms = pair_deviation**2 * pair_variances + variances.take(targets)
        terms = np.array([mean_terms, variance_terms]) * (shifts != 0)
        sums = terms.cumsum(axis=2)
        sums -= sums[:, shifts == 0, None] + terms * (shifts < 0)
        return (
            np.where(shifts, sums[0] + means.take(sources) * shifts, _NULL_MOVE_MEAN).ravel(),
            (np.abs(sums[1]) + variances.take(sources) * shifts**2).ravel(),
        )

    def encode_rows(self, rows: Array, variant: int) -> Features:
        """The priorities alone, since the pairs are too many."""
        values = _DEVIATIONS[variant][1] * np.arange(self.size)[:, None]
        return Features(self.encode_pairs(self.size, rows.T), values)

    def compute_keys(self, row: Array, moves: Array) -> Array:
        keys: Array = 2 * self.encode_pairs(*row.take(moves)) + (moves[0] < moves[1]) + 1
        return keys

    def apply_move(self, row: Array, move: list[int]) -> None:
        source, target = move
        item = row[source]
        if source < target:
            row[source:target] = row[source + 1 : target + 1]
        else:
            row[target + 1 : source + 1] = row[target:source]
        row[target] = item

    def transfer_move(self, move: list[int], source: Array, target: Array) -> list[int] | None:
        start, stop = (find_position(target, source[position]) for position in move)
        return [start, stop] if (start < stop) == (move[0] < move[1]) else None
