"""The ordered kinds of variable: integers and reals."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.space.items import PARSING_TOLERANCE
from deap_cmla.space.variables import Condition, Variable

# Integers share an array with reals, so they must be exact as floats.
MAX_INTEGER = 2**52
# A real with a step needs some spare digits, so that its values are distinct and round back.
_MAX_STEPS_FROM_ZERO = 1e12
# How far a real may be from a multiple of its step, as a fraction of the step.
_STEP_TOLERANCE = 1e-3
# The standard deviation of a move is log-uniform between these fractions of the range.
_MOVE_SCALE_RANGE = math.log(0.003), math.log(0.3)


class Number(Variable):
    """A variable whose near values count as alike."""

    ordered = True

    def _get_scale_bounds(self) -> tuple[float, float]:
        """The ends of the range on the search scale, including half a step on each side."""
        low, high = self.low - self.step / 2, self.high + self.step / 2
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def _round_to_genes(self, positions: Floats) -> Array:
        genes = np.exp(positions) if self.log else positions
        if self.step:
            return self.grid.to_genes(self.grid.to_indices(genes))
        return genes.clip(self.low, self.high)

    def sample_uniform(self, rng: np.random.Generator, count: int) -> Array:
        if self.count == 1 or (self.step and not self.log):
            return self.grid.to_genes(super().sample_uniform(rng, count))
        return self._round_to_genes(
            rng.uniform(*self._get_scale_bounds(), (count, self.gene_count))
        )

    def _sample_other_genes(self, rng: np.random.Generator, genes: Array) -> Array:
        low, high = self._get_scale_bounds()
        offsets = rng.standard_normal(len(genes)) * np.exp(
            rng.uniform(*_MOVE_SCALE_RANGE, len(genes))
        )
        span = max(high - low, math.ulp(0))
        points = ((np.log(genes) if self.log else genes) - low) / span + offsets
        # Reflection at the bounds.
        moved = self._round_to_genes(low + span * np.abs(points - 2 * np.rint(points / 2)))
        if not self.step:
            return moved
        directions = np.where((genes == self.low) | ((offsets > 0) & (genes < self.high)), 1, -1)
        adjacent = self.grid.to_genes(self.grid.to_indices(genes) + directions)
        return np.where(moved == genes, adjacent, moved)

    def validate_genes(self, name: str, genes: Array) -> Array:
        if self.step == 0 or (self.is_integer and self.step == 1):
            return genes
        nearest = self.grid.to_genes(self.grid.to_indices(genes))
        is_invalid = np.abs(nearest - genes) > (
            0 if self.is_integer else _STEP_TOLERANCE * self.step
        )
        if is_invalid.any():
            self.reject_value(name, genes[is_invalid][0].item())
        return nearest


class Integer(Number):
    """A whole number from `low` to `high`, both included. Near values count as alike.

    With `step`, the values are `low`, `low + step` and so on, up to `high`. With `log`, every
    decade gets the same attention.

    >>> Integer(0, 10**9)
    Integer(0, 1000000000)
    """

    def __init__(
        self,
        low: int,
        high: int,
        *,
        step: int = 1,
        log: bool = False,
        size: int | None = None,
        active_if: Condition | None = None,
    ) -> None:
        super().__init__(size, active_if)
        self.log = checks.flag("log", log)
        self.step = checks.integer("step", step, 1, MAX_INTEGER)
        if log and step != 1:
            raise ValueError(f"step and log=True exclude each other, got step={step}")
        self.low = checks.integer("low", low, 1 if log else -MAX_INTEGER, MAX_INTEGER)
        high = checks.integer("high", high, self.low, MAX_INTEGER)
        self.high = high - (high - self.low) % self.step

    def _format_arguments(self) -> list[str]:
        scale = ["log=True"] if self.log else [f"step={self.step}"] * (self.step != 1)
        return [str(self.low), str(self.high), *scale, *self._format_size()]


class Real(Number):
    """A real number from `low` to `high`. With `log`, every decade gets the same attention.

    With `step`, the values are `low`, `low + step` and so on, up to `high`. Equal bounds make the
    variable a constant.

    >>> Real(1e-4, 1, log=True)
    Real(0.0001, 1.0, log=True)
    """

    is_integer = False

    def __init__(
        self,
        low: float,
        high: float,
        *,
        step: float | None = None,
        log: bool = False,
        size: int | None = None,
        active_if: Condition | None = None,
    ) -> None:
        super().__init__(size, active_if)
        self.log = checks.flag("log", log)
        self.low = checks.number("low", low, 0 if log else -math.inf, above_low=True)
        self.high = checks.number("high", high, self.low)
        checks.number("high - low", self.high - self.low)
        self.step = 0
        if step is not None:
            if log:
                raise ValueError(f"step and log=True exclude each other, got step={step}")
            self._set_step(checks.number("step", step, 0, above_low=True))
        if self.low == self.high:
            # A constant is a linear grid of one value.
            self.step, self.log = 1, False

    def _set_step(self, step: float) -> None:
        magnitude = max(abs(self.low), abs(self.high))
        self.step = checks.number("step", step, magnitude / _MAX_STEPS_FROM_ZERO)
        decimals = max(-int(Decimal(repr(x)).as_tuple().exponent) for x in (self.low, step, 0.0))
        if decimals <= 22 and magnitude * 10.0**decimals < 1e15:
            self.decimal_scale = 10.0**decimals
        step_count = (self.high - self.low) / step
        last_index = math.floor(step_count + max(1e-9, 4 * math.ulp(magnitude) / step))
        self.high = self.grid.to_genes(np.array([last_index])).item()

    def parse_cell(self, cell: Any) -> Any:
        value = super().parse_cell(cell)
        for bound in self.low, self.high:
            is_outside = isinstance(value, float) and not self.low <= value <= self.high
            if is_outside and math.isclose(value, bound, rel_tol=PARSING_TOLERANCE):
                return bound
        return value

    def _format_arguments(self) -> list[str]:
        scale = ["log=True"] if self.log else [f"step={self.step!r}"] * (self.count > 1)
        return [repr(self.low), repr(self.high), *scale, *self._format_size()]
