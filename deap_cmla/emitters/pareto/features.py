"""Rows as vectors whose Euclidean distance measures how much two candidates differ."""

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.distributions.unit_cube import UnitCube
from deap_cmla.space import Permutation, Space

# Beyond this many, indicator features share columns (feature hashing).
_MAX_INDICATOR_COUNT = 509
_POSITION_BIN_COUNT = 8


class FeatureEncoder:
    """Numbers in the unit cube, bits as they are, and indicators: of each choice's value, and of a
    permutation's adjacent pairs and each item's approximate position. It has no state."""

    def __init__(self, space: Space) -> None:
        self.numeric_columns = np.flatnonzero(space.ordered)
        self.cube = UnitCube(space, self.numeric_columns)
        self.permutations = [
            space.get_columns(name)
            for name, variable in space.variables.items()
            if isinstance(variable, Permutation) and variable.gene_count > 2
        ]
        is_bit = ~space.ordered & (space.counts <= 2)
        is_choice = ~space.ordered & ~is_bit
        for columns in self.permutations:
            is_choice[columns] = False
        self.bit_columns, self.choice_columns = np.flatnonzero(is_bit), np.flatnonzero(is_choice)
        counts = space.counts[is_choice]
        self.choice_offsets, self.choice_value_count = counts.cumsum() - counts, int(counts.sum())

    def encode(self, rows: Array) -> Array:
        """A float32 vector for each row."""
        parts = [rows.take(self.bit_columns, axis=1)]
        if len(self.numeric_columns):
            parts.append(self.cube.to_unit(rows.take(self.numeric_columns, axis=1)))
        if self.choice_value_count or self.permutations:
            parts.append(self._encode_indicators(rows))
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _encode_indicators(self, rows: Array) -> Array:
        indices = [rows.take(self.choice_columns, axis=1).astype(np.intp) + self.choice_offsets]
        count = self.choice_value_count
        for columns in self.permutations:
            items = rows[:, columns].astype(np.intp)
            size, previous = items.shape[1], np.roll(items, 1, axis=1)
            larger = np.maximum(items, previous)
            indices.append(count + (larger * (larger - 1) >> 1) + np.minimum(items, previous))
            count += size * (size - 1) // 2
            bin_count = min(size, _POSITION_BIN_COUNT)
            indices.append(count + items * bin_count + np.arange(size) * bin_count // size)
            count += size * bin_count
        hashed = np.hstack(indices)
        if count > _MAX_INDICATOR_COUNT:
            hashed %= (count := _MAX_INDICATOR_COUNT)
        hashed += count * np.arange(len(rows))[:, None]
        return np.bincount(hashed.ravel(), minlength=count * len(rows)).reshape(len(rows), count)
