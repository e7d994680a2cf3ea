"""The one-hot encoding of a space of bits and choices."""

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.space import Space


class OneHotEncoding:
    """A column for each value of each variable. `variables` and `values` describe the columns."""

    def __init__(self, space: Space) -> None:
        self.size = space.size
        self.variables = np.arange(space.size).repeat(space.counts)
        first_columns = space.counts.cumsum() - space.counts
        #: Each column's index among the values of its variable.
        self.value_indices = np.arange(len(self.variables)) - first_columns[self.variables]
        self.values = (self.value_indices + space.low[self.variables]).astype(space.dtype)
        #: Added to a row, this gives the columns of its values.
        self.offsets = first_columns - space.low.astype(np.int64)

    def __len__(self) -> int:
        return len(self.variables)

    def find_moves(self, row: Array) -> Array:
        """The columns of the values that `row` does not have."""
        return (self.values != row[self.variables]).nonzero()[0]
