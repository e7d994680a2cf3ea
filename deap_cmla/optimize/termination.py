"""When a run ends."""

import math
import time
from typing import Any

import numpy as np

from deap_cmla import checks
from deap_cmla.optimize.state import RunState
from deap_cmla.strategies.base import Strategy
from deap_cmla.trials.scores import to_numbers

DEFAULT_MAX_EVALS = 10_000
# With a cache, a strategy that proposes nothing new would run on at no cost for ever.
MAX_HIT_STREAK = 20_000
# Under noise, one or two scores can reach a target by luck.
MIN_NOISY_SAMPLES = 5
#: These say that there is nothing more to evaluate, so the pending trials are finished first.
DRAINING_REASONS = ("exhausted", "converged")


class Limits:
    """The user's limits on one run."""

    def __init__(
        self,
        max_evals: int | None,
        target: Any,
        max_generations: int | None,
        max_seconds: float | None,
        stall_evals: int | None,
    ) -> None:
        limits = max_evals, target, max_generations, max_seconds, stall_evals
        if all(limit is None for limit in limits):
            max_evals = DEFAULT_MAX_EVALS
        self.max_evals = _check_count("max_evals", max_evals)
        self.max_generations = _check_count("max_generations", max_generations)
        self.stall_evals = _check_count("stall_evals", stall_evals)
        self.deadline = math.inf
        if max_seconds is not None:
            seconds = checks.number("max_seconds", max_seconds, 0, above_low=True)
            self.deadline = time.monotonic() + seconds
        self._target = [] if target is None else _check_target(target)

    def get_reason(self, strategy: Strategy, state: RunState, *, is_settled: bool) -> str | None:
        """Why the run should end now, if it should.

        In a synchronous run the scores are settled only between blocks: the result must depend
        neither on the order in which a block finishes, nor on where a run was resumed.
        """
        reason, cache = None, None if strategy.noisy else state.cache
        if state.evaluations >= self.max_evals:
            reason = "max_evals"
        elif not is_settled:
            return "max_seconds" if time.monotonic() >= self.deadline else None
        elif state.generations >= self.max_generations:
            reason = "max_generations"
        elif state.evaluations - state.improved_at >= self.stall_evals:
            reason = "stall"
        elif time.monotonic() >= self.deadline:
            reason = "max_seconds"
        elif cache and len(cache.index) >= strategy.space.cardinality:
            reason = "exhausted"
        elif cache and cache.hit_streak >= MAX_HIT_STREAK:
            reason = "converged"
        elif strategy.is_exhausted:
            reason = "exhausted"
        # While the run can go on, a target waits for the probe that may show it to be noise.
        is_reached = self._target and self._is_target_reached(strategy)
        return "target" if is_reached and (reason or not strategy.is_best_unverified) else reason

    def _is_target_reached(self, strategy: Strategy) -> bool:
        best = strategy.get_incumbent()
        if best is None or best.sample_count < (MIN_NOISY_SAMPLES if strategy.noisy else 1):
            return False
        # Integer signs keep an integer above 2**53 exact.
        signs = map(int, strategy.history.weights)
        return best.fitness >= [0.0, *map(math.prod, zip(signs, self._target, strict=False))]


def _check_count(name: str, value: int | None) -> float:
    return math.inf if value is None else checks.integer(name, value)


def _check_target(target: Any) -> list[float]:
    values = to_numbers("target", target).ravel().tolist()
    if not values or any(map(math.isnan, values)):
        raise ValueError(
            checks.format_argument_error("target", "a number or a tuple of them", target)
        )
    given = np.asarray(target, dtype=object).ravel()
    return [old if type(old) is int else new for old, new in zip(given, values, strict=True)]
