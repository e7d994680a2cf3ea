"""The last measured gain of each move, and how far it can be trusted."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.state import Saved, declare_state

#: An age bin is the bit length of the steps since a move was tried, or this if it never was.
UNKNOWN_BIN = 11
# A prime, so that every bit of a key affects its slot.
_SLOT_COUNT = 8191
_DECAY = 0.9975
# The weight of the initial estimates, in observations.
_PRIOR_WEIGHT = 3.0
_PRIOR_SLOPE = 0.3
_MAX_SQUARED_ERROR = 20.0


@declare_state("move_memory", "keys", "gains", "steps", "sums")
class MoveMemory(Saved):
    """A direct-mapped cache of gains by the key of the move. A pending move's gain is NaN.

    An *offset* is a remembered gain minus the model's mean. In each age bin, a regression of the
    model's errors on the offsets gives a slope, and a factor for the model's variance.
    """

    def __init__(self) -> None:
        self.keys = np.zeros(_SLOT_COUNT, dtype=np.int64)
        self.gains = np.zeros(_SLOT_COUNT)
        self.steps = np.zeros(_SLOT_COUNT, dtype=np.int64)
        #: For each age bin, discounted sums of: offset * error, offset**2, residual**2, and 1.
        self.sums = np.zeros((UNKNOWN_BIN + 1, 4))

    def set_gains(self, keys: Array | int, gains: Floats | float, step: int) -> None:
        slots = keys % _SLOT_COUNT
        self.keys[slots], self.gains[slots], self.steps[slots] = keys, gains, step

    def get_gains(self, keys: Array, step: int) -> tuple[Floats, Array]:
        """The gain of each move (0 if it is unknown), and its age bin at `step`."""
        slots = keys % _SLOT_COUNT
        is_known = self.keys.take(slots) == keys
        age_bins = np.minimum(np.frexp(step - self.steps.take(slots))[1], UNKNOWN_BIN - 1)
        gains = np.where(is_known, self.gains.take(slots), 0)
        return gains, np.where(is_known, age_bins, UNKNOWN_BIN)

    def compute_calibration(self, age_bins: Array) -> tuple[Floats, Floats]:
        """For each of `age_bins`: the slope from 0 to 1, and the factor for the variance."""
        products, offset_squares, residual_squares, counts = self.sums.T
        slopes = (products + _PRIOR_SLOPE * _PRIOR_WEIGHT) / (offset_squares + _PRIOR_WEIGHT)
        factors = (residual_squares + _PRIOR_WEIGHT) / (counts + _PRIOR_WEIGHT)
        return np.minimum(np.maximum(slopes, 0), 1).take(age_bins), factors.take(age_bins)

    def update_calibration(self, age_bins: Array, offsets: Floats, errors: Floats) -> None:
        """Learn from `offsets` and `errors`, both in the model's standard deviations."""
        residuals = errors - self.compute_calibration(age_bins)[0] * offsets
        squares = np.minimum(residuals * residuals, _MAX_SQUARED_ERROR)
        terms = np.array([offsets * errors, offsets * offsets, squares, np.ones(len(errors))])
        self.sums *= _DECAY ** len(errors)
        np.add.at(self.sums, age_bins, terms.T)
