"""Adaptive selection among operators, by their recent gain per evaluation."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.state import Saved, declare_state

_PRIOR = 1e-3


def sample_indices(rng: np.random.Generator, weights: Floats, count: int) -> Array:
    """`count` indices, drawn in proportion to `weights`; several times faster than `rng.choice`."""
    totals = weights.cumsum()
    return totals[:-1].searchsorted(rng.random(count) * totals[-1], "right")


@declare_state("probability_matching", "gains", "counts", "decay")
class ProbabilityMatching(Saved):
    """Exponentially decayed sums of each option's gains and evaluations."""

    def __init__(self, option_count: int, decay: float) -> None:
        self.gains, self.counts = np.ones(option_count), np.ones(option_count)
        self.decay = decay

    def record(self, options: Array, gains: Floats) -> None:
        """Take the gain of each evaluation and the option that produced it."""
        size = len(self.gains)
        self.gains = self.decay * self.gains + np.bincount(options, gains, size) + _PRIOR
        self.counts = self.decay * self.counts + np.bincount(options, minlength=size) + _PRIOR

    def compute_shares(self, min_weight: float, exponent: int = 1) -> Floats:
        """Shares that sum to 1 and follow the mean gains, after `min_weight` is added to each."""
        rates = (self.gains / self.counts) ** exponent
        shares: Floats = (rates / rates.sum() + min_weight) / (1 + min_weight * len(rates))
        return shares
