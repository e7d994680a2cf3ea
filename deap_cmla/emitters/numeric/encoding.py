"""The numeric search's view of a candidate: a point of the unit cube and indices of choices."""

from typing import NamedTuple

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.unit_cube import UnitCube
from deap_cmla.emitters.base import SearchContext
from deap_cmla.state import Saved, declare_state


class Samples(NamedTuple):
    """A row of each field for each candidate. An inactive number is NaN, and a choice -1."""

    points: Floats
    indices: Array

    def take(self, rows: Array | list[int] | slice) -> Samples:
        return Samples(self.points[rows], self.indices[rows])


def concatenate_samples(*parts: Samples) -> Samples:
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


@declare_state("sample_encoder", "context", "number_columns", "choice_columns", "counts", "cube")
class SampleEncoder(Saved):
    """Converts between rows of genes and `Samples`. `counts` are the lengths of the choices."""

    def __init__(self, context: SearchContext) -> None:
        self.context = context
        (self.number_columns,) = context.space.ordered.nonzero()
        (self.choice_columns,) = (~context.space.ordered).nonzero()
        self.counts = context.space.counts[self.choice_columns]
        self.cube = UnitCube(context.space, self.number_columns)

    @property
    def discrete_count(self) -> int:
        """How many variables are choices or lie on a grid."""
        return len(self.counts) + int(self.cube.is_discrete.sum())

    def to_rows(self, samples: Samples) -> Array:
        """Canonical rows in the dtype of the space."""
        space = self.context.space
        if space.has_conditions:
            samples = Samples(np.nan_to_num(samples.points), np.maximum(samples.indices, 0))
        rows = np.empty((len(samples.points), space.size), dtype=space.dtype)
        rows[:, self.number_columns] = self.cube.to_genes(samples.points)
        rows[:, self.choice_columns] = samples.indices
        return space.canonicalize(rows)

    def to_samples(self, rows: Array) -> Samples:
        points = self.cube.to_unit(rows.take(self.number_columns, axis=1))
        indices = rows.take(self.choice_columns, axis=1).astype(np.intp)
        if self.context.space.has_conditions:
            is_inactive = ~self.context.space.compute_active_mask(rows)
            points[is_inactive[:, self.number_columns]] = np.nan
            indices[is_inactive[:, self.choice_columns]] = -1
        return Samples(points, indices)

    def snap(self, samples: Samples) -> Samples:
        """`samples` as they would be evaluated: integers rounded, inactive variables marked."""
        if self.context.space.has_conditions or self.cube.is_discrete.any():
            return self.to_samples(self.to_rows(samples))
        return samples

    def sample_uniform(self, count: int) -> Samples:
        rng = self.context.rng
        points = rng.random((count, len(self.number_columns)))
        return Samples(points, rng.integers(self.counts, size=(count, len(self.counts))))
