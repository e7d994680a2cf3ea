"""What happens to a candidate before it becomes a trial: repair, canonical form, constraints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.space import Space
from deap_cmla.trials.scores import compute_violation

type Constraint = Callable[[Any], Any]


class InfeasibleError(RuntimeError):
    """The constraints have rejected every candidate for a long time, without progress."""


@dataclass(frozen=True)
class Screen:
    """The user's `repair` and `constraints`. Checkpoints do not store them."""

    space: Space
    repair: Callable[[Any], Any] | None = None
    constraints: tuple[Constraint, ...] | None = None

    def repair_rows(self, rows: Array) -> Array:
        """`rows` after the repair, in canonical form."""
        assert self.repair is not None
        return self.space.map_rows(self.repair, rows, "the repair's result")

    def compute_violations(self, rows: Array) -> Floats:
        """Each row's violation. Every constraint gets its own values, so it may write to them."""
        violations = np.zeros(len(rows))
        for constraint in self.constraints or ():
            violations += [compute_violation(constraint(x)) for x in self.space.decode_rows(rows)]
        return violations
