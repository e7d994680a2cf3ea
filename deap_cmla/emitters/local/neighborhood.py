"""The interface between the local search and one kind of move."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.state import Saved, declare_state

#: Moves of one class, such as those of a similar length, share an intercept.
CLASS_COUNT = 32
#: The typical number of moves that a model screens for one generation.
SAMPLE_SIZE = 512

#: Maps feature indices to the means and variances of their weights.
WeightLookup = Callable[[Array], tuple[Floats, Floats]]


class Features(NamedTuple):
    """Sparse vectors, with a column for each move or row. `values` broadcasts to `indices`."""

    indices: Array
    values: Array


@declare_state("neighborhood", "size")
class Neighborhood(Saved, ABC):
    """A kind of move on rows of `size` genes, and the features in which its gain may be linear.

    A move is a column of integers, which only the neighbourhood interprets. A *variant* is one of
    several alternative sets of features, among which the model chooses by their likelihood.
    """

    variant_count = 2

    def __init__(self, size: int) -> None:
        self.size = size

    @property
    def dimension(self) -> int:
        """The number of accepted moves that is the unit of time for drift and stalls."""
        return self.size

    @property
    def group_size(self) -> int:
        """Of this many consecutive moves from `sample_moves`, only the most promising is tried."""
        return 1

    @abstractmethod
    def sample_moves(self, rng: np.random.Generator, row: Array) -> Array:
        """Random moves that are valid on `row`. They may repeat."""

    @abstractmethod
    def compute_features(self, row: Array, moves: Array, variant: int) -> Features:
        """The change that each move makes to the features of `row`."""

    @abstractmethod
    def encode_rows(self, rows: Array, variant: int) -> Features:
        """Those features of whole rows that are few enough to list."""

    @abstractmethod
    def classify_moves(self, moves: Array) -> Array:
        """A class below CLASS_COUNT for each move."""

    @abstractmethod
    def compute_keys(self, row: Array, moves: Array) -> Array:
        """A positive integer for each move, which still identifies it after unrelated moves."""

    @abstractmethod
    def get_items(self, row: Array, move: list[int]) -> list[int]:
        """The items that `move` depends on. Moves that share none can usually be combined."""

    @abstractmethod
    def apply_move(self, row: Array, move: list[int]) -> None:
        """Change `row` in place."""

    @abstractmethod
    def transfer_move(self, move: list[int], source: Array, target: Array) -> list[int] | None:
        """The move on `target` that corresponds to `move` on `source`, if there is one."""

    def is_long_range(self, move: list[int]) -> bool:
        """Whether `move` is long enough to tell this neighbourhood from the others."""
        return False

    def predict_gains(
        self, row: Array, moves: Array, variant: int, get_weights: WeightLookup
    ) -> tuple[Floats, Floats]:
        """The mean and the variance of the gain of each move from `sample_moves`."""
        indices, values = self.compute_features(row, moves, variant)
        means, variances = get_weights(indices)
        return (means * values).sum(axis=0), (variances * (values * values)).sum(axis=0)

    def encode_pairs(self, first: Array | int, second: Array) -> Array:
        """An index for each ordered pair of integers, of which `second` is at most `size`."""
        # An odd stride spreads the pairs over a table whose length is a power of two.
        return first * ((self.size + 1) | 1) + second

    def encode_unordered_pairs(self, first: Array, second: Array) -> Array:
        """An index for each pair, whatever its order."""
        return self.encode_pairs(np.minimum(first, second), np.maximum(first, second))
