"""Marginals over choices of different lengths, learnt from weighted rows."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.state import Saved, declare_state


@declare_state("choices", "counts", "starts", "min_probabilities", "free_masses", "shares")
class Choices(Saved):
    """The probabilities of all values end to end, so that each step is one operation on arrays.

    A converged variable still leaves its value with probability `margin`. In a row of value
    indices, -1 marks an inactive variable.
    """

    def __init__(self, counts: Array, margin: float) -> None:
        self.counts = counts
        self.starts = counts.cumsum() - counts
        minima = np.minimum(margin / np.maximum(counts - 1, 1), 0.5 / counts)
        self.min_probabilities = minima.repeat(counts)
        self.free_masses = (1 - minima * counts).repeat(counts)
        #: Each value's share of the mass that the margin leaves free.
        self.shares = (1 / counts).repeat(counts)

    def _compute_probabilities(self) -> Floats:
        return self.min_probabilities + self.shares * self.free_masses

    def get_tables(self) -> list[Floats]:
        return np.split(self._compute_probabilities(), self.starts)[1:]

    def transform(self, uniforms: Floats) -> Array:
        """Map rows of uniform numbers to value indices."""
        cumulative = self._compute_probabilities().cumsum()
        positions = cumulative.searchsorted(uniforms + np.arange(len(self.counts)))
        return np.minimum(np.maximum(positions - self.starts, 0), self.counts - 1)

    def get_mode(self) -> Array:
        """The index of each variable's most probable value."""
        maxima = np.maximum.reduceat(self.shares, self.starts).repeat(self.counts)
        (positions,) = (self.shares == maxima).nonzero()
        return positions[positions.searchsorted(self.starts)] - self.starts

    def find_values(self, rows: Array) -> tuple[Array, Array]:
        """The variable and the index of each value that occurs in `rows`."""
        (positions,) = np.bincount((rows + self.starts)[rows >= 0]).nonzero()
        variables = self.starts.searchsorted(positions, "right") - 1
        return variables, positions - self.starts[variables]

    def blend(self, rows: Array, weights: Floats, rate: float) -> None:
        """Move towards the frequencies in `rows`, whose `weights` sum to 1."""
        if not len(self.counts):
            return
        masses = (rate * weights)[:, None] * (rows >= 0)
        positions = np.maximum(rows, 0) + self.starts
        gains = np.bincount(positions.ravel(), masses.ravel(), len(self.shares))
        self.shares = (1 - masses.sum(axis=0)).repeat(self.counts) * self.shares + gains
