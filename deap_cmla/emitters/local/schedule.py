"""A temperature schedule that depends neither on the budget nor on the scale of the scores."""

import math
from enum import Enum, auto

import numpy as np

from deap_cmla.state import Saved, declare_state


class Escape(Enum):
    """The ways out of a local optimum, which take turns since each suits other problems."""

    COLD_ANNEALING = auto()
    HOT_ANNEALING = auto()
    PERTURBATION = auto()


# A cycle's first temperature, as a multiple of the lower quartile of the latest losses.
_TEMPERATURE_FACTORS = {Escape.COLD_ANNEALING: 0.6, Escape.HOT_ANNEALING: 2.5}
_LOSS_COUNT = 256
# A cycle's length, as a fraction of the generations before it.
_CYCLE_FRACTION = 0.35
# A stall lasts the longer of: a fraction of the dimension, and one of the generations so far.
_STALL_PER_DIMENSION, _STALL_PER_GENERATION = 0.6, 0.08


@declare_state(
    "reheating_schedule",
    "dimension",
    "losses",
    "generation_count",
    "stall_count",
    "escape_count",
    "cycle_end",
    "cooling_rate",
)
class ReheatingSchedule(Saved):
    """The temperature is 0 until a stall starts an escape; in annealing it falls linearly to 0."""

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.losses: list[float] = []
        self.generation_count = self.escape_count = self.cycle_end = 0
        #: The generations at a temperature of 0 since the last improvement.
        self.stall_count = 0
        self.cooling_rate = 0.0

    @property
    def temperature(self) -> float:
        return self.cooling_rate * max(self.cycle_end - self.generation_count, 0)

    def record_gains(self, gains: list[float]) -> None:
        self.losses += [-gain for gain in gains if -math.inf < gain < 0]
        del self.losses[:-_LOSS_COUNT]

    def start_generation(self) -> Escape | None:
        """Count a generation, and return the escape that starts with it, if any."""
        self.generation_count += 1
        self.stall_count = self.stall_count + 1 if self.generation_count >= self.cycle_end else 0
        max_stall_count = max(
            3 + _STALL_PER_DIMENSION * self.dimension, _STALL_PER_GENERATION * self.generation_count
        )
        if self.stall_count <= max_stall_count or not self.losses:
            return None
        escape = list(Escape)[self.escape_count % len(Escape)]
        self.escape_count += 1
        self.stall_count = 0
        if factor := _TEMPERATURE_FACTORS.get(escape):
            length = math.ceil(_CYCLE_FRACTION * self.generation_count)
            self.cycle_end = self.generation_count + length
            self.cooling_rate = sorted(self.losses)[len(self.losses) // 4] / length * factor
        return escape

    def sample_threshold(self, rng: np.random.Generator) -> float:
        """The lowest gain that the Metropolis rule accepts this time."""
        temperature = self.temperature
        return -temperature * rng.standard_exponential() if temperature else 0.0
