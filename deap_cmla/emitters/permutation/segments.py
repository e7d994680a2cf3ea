"""Moves of segments, for objectives that depend on which items are adjacent."""

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.emitters.local import Features
from deap_cmla.emitters.local.neighborhood import SAMPLE_SIZE
from deap_cmla.emitters.permutation.base import (
    DISTANCE_CLASS_COUNT,
    PermutationNeighborhood,
    find_position,
)
from deap_cmla.state import declare_state

# Which of the two segments a move reverses. A mirror image negates the value.
_NEITHER, _FIRST, _SECOND = 0, 1, -1
# The first half of a sample are plain reversals (2-opt), and the others are exchanges (or-opt).
_PLAIN_COUNT = SAMPLE_SIZE // 2
_REVERSALS = np.concatenate(
    [
        np.full(_PLAIN_COUNT, _SECOND),
        np.resize([_FIRST, _SECOND, *[_NEITHER] * 5], SAMPLE_SIZE - _PLAIN_COUNT),
    ]
)
# The prior deviation of the gain for each directed edge that is reversed.
_REVERSED_EDGE_DEVIATION = 0.3


@declare_state("segment_moves")
class SegmentMoves(PermutationNeighborhood):
    """A move [start, stop, middle, reversal] exchanges `row[start:middle]` and `row[middle:stop]`.

    If the first segment is one item and the second is reversed, that is a plain reversal. The
    features are the edges: of a cycle in even variants and of a path in odd ones, undirected in
    variants 0 and 1 and directed in the others.
    """

    variant_count = 4

    def sample_moves(self, rng: np.random.Generator, row: Array) -> Array:
        # Two items stay outside the segments, since rotations and reflections often tie.
        starts, lasts = self.sample_position_pairs(rng, max(self.size - 3, 1))
        # In an exchange, one of the segments is usually short.
        fractions = np.sin(np.pi / 2 * rng.random(SAMPLE_SIZE)) ** 2
        fractions[:_PLAIN_COUNT] = 0
        middles = np.minimum(starts + 1 + (fractions * (lasts - starts)).astype(np.intp), lasts)
        return np.array([starts, lasts + 1, middles, _REVERSALS])

    def _pad_ends(self, genes: Array, variant: int) -> Array:
        """`genes` between its two outer neighbours. The ends of a path meet the item `size`."""
        padded = np.concatenate([genes[-1:], genes, genes[:1]])
        if variant % 2:
            padded[0] = padded[-1] = self.size
        return padded

    def _encode_edges(self, tails: Array, heads: Array, variant: int) -> Array:
        return (self.encode_pairs if variant >= 2 else self.encode_unordered_pairs)(tails, heads)

    def compute_features(self, row: Array, moves: Array, variant: int) -> Features:
        start, stop, middle, reversal = moves
        # The reversed edges in each segment.
        first = (middle - start - 1) * (reversal == _FIRST)
        second = (stop - middle - 1) * (reversal == _SECOND)
        # Three added edges and three removed ones, by their positions in the padded row.
        tails = np.array([start, stop - second, middle - first, start, middle, stop])
        heads = np.array([middle + second, start + first, stop, start, middle, stop]) + 1
        padded = self._pad_ends(row, variant)
        # No edge joins item 0 to itself, so index 0 is free for the count of reversed edges.
        indices, values = np.zeros((7, len(start)), np.intp), np.empty((7, len(start)), np.float32)
        indices[:6] = self._encode_edges(padded.take(tails), padded.take(heads), variant)
        values[:3], values[3:6] = 1, -1
        values[6] = _REVERSED_EDGE_DEVIATION * (first + second) if variant >= 2 else 0
        # A plain reversal keeps its middle edge.
        values[1:6:3] *= indices[1] != indices[4]
        return Features(indices, values)

    def encode_rows(self, rows: Array, variant: int) -> Features:
        padded = self._pad_ends(rows.T, variant)
        values = np.ones((self.size + 1, 1))
        # A cycle's closing edge is at both ends.
        values[0] = variant % 2
        return Features(self._encode_edges(padded[:-1], padded[1:], variant), values)

    def classify_moves(self, moves: Array) -> Array:
        classes: Array = super().classify_moves(moves) + DISTANCE_CLASS_COUNT * (moves[3] != 0)
        return classes

    def compute_keys(self, row: Array, moves: Array) -> Array:
        """A hash of the removed edges, and of whether a segment is reversed."""
        cuts = moves[:3]
        edges = self.encode_unordered_pairs(row.take(cuts - 1), row.take(cuts, mode="wrap"))
        edges[2] *= (moves[3] != _SECOND) | (moves[2] > moves[0] + 1)
        keys: Array = (2 * np.vecdot(edges, edges, axis=0) + (moves[3] != 0)) & (2**62 - 1)
        return keys

    def get_items(self, row: Array, move: list[int]) -> list[int]:
        return [row.item(cut - 1) for cut in _get_cuts(move)]

    def apply_move(self, row: Array, move: list[int]) -> None:
        start, stop, middle, reversal = move
        first = row[start:middle][:: -1 if reversal == _FIRST else 1]
        second = row[middle:stop][:: -1 if reversal == _SECOND else 1]
        row[start:stop] = np.concatenate([second, first])

    def transfer_move(self, move: list[int], source: Array, target: Array) -> list[int] | None:
        """The move that cuts the same edges, if all are still there with one orientation."""
        cuts, directions = [], set()
        for cut in _get_cuts(move):
            tail, head = (find_position(target, source[at % self.size]) for at in (cut - 1, cut))
            directions.add((head - tail + 1) % self.size - 1)
            cuts.append(max(tail, head) if abs(head - tail) == 1 else self.size * (cut > 0))
        if directions not in ({1}, {-1}) or len(set(cuts)) < len(cuts):
            return None
        if len(cuts) == 2:
            return (
                [min(cuts), max(cuts), min(cuts) + 1, _SECOND]
                if max(cuts) - min(cuts) > 1
                else None
            )
        (direction,) = directions
        start, middle, stop = cuts[::direction]
        return [start, stop, middle, move[3] * direction] if start < middle < stop else None


def _get_cuts(move: list[int]) -> list[int]:
    """The position after each edge that `move` removes, in ascending order."""
    start, stop, middle, reversal = move
    return [start, stop] if reversal == _SECOND and middle == start + 1 else [start, middle, stop]
