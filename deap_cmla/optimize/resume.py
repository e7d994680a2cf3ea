"""Checking that a checkpoint's results are those of the present objective and constraints."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.checkpoint import CheckpointError
from deap_cmla.optimize.state import RunState
from deap_cmla.strategies.base import Strategy
from deap_cmla.trials.results import format_error
from deap_cmla.trials.scores import to_user_value

# Another processor or batch size can round a score differently, in single precision too.
_RELATIVE_TOLERANCE = 1e-6
_NOISE_TOLERANCE = 10
# An objective that fails more often than this may well fail twice by chance.
_MAX_FAILURE_SHARE = 0.1


def verify_stored_best(
    strategy: Strategy, state: RunState, evaluate: Callable[[Array], Floats | Exception], path: Path
) -> None:
    """Raise if the stored best has another result now, twice."""
    if strategy.compute_violations(strategy.get_queued_rows()).any():
        raise _describe_change(path, "a constraint", "a stored candidate violates it now")
    if (best := strategy.get_incumbent()) is None:
        return
    row, stored = best.row, np.array(best.fitness, dtype=float)
    (violation,) = strategy.compute_violations(row[None])
    if violation > -stored[0] * (1 + _RELATIVE_TOLERANCE) or not (violation or best.sample_count):
        finding = f"the best candidate's violation is {violation:g}, and was {abs(stored[0]):g}"
        raise _describe_change(path, "a constraint", finding)
    # One noisy score is no basis for a comparison.
    if violation or (strategy.noisy and best.sample_count < 2):
        return
    if best.trial_id < 0:
        # A prior trial is never evaluated, so the latest trial stands in for it.
        latest = strategy.history.to_batch(np.array([len(strategy.history) - 1]))
        if latest.states[0] != "complete":
            return
        row, stored = latest.compact_genes[0], latest.fitness[0]

    first = evaluate(row)
    if _is_close(first, stored, strategy.noise_std):
        return
    second = evaluate(row)
    rarely_fails = state.failed_count <= _MAX_FAILURE_SHARE * state.evaluations
    if rarely_fails and isinstance(first, Exception) and isinstance(second, Exception):
        finding = f"the best candidate fails with {format_error(first)}"
        raise _describe_change(path, "the objective", finding) from first
    if isinstance(second, Exception) or _is_close(second, stored, strategy.noise_std):
        return
    if len(second) != len(stored) or _is_close(first, second, strategy.noise_std):
        finding = _describe_scores(second, stored, strategy.history.weights)
        raise _describe_change(path, "the objective", finding)


def _is_close(first: Floats | Exception, second: Floats, noise_std: float | None) -> bool:
    if isinstance(first, Exception) or len(first) != len(second):
        return False
    # Of a noisy objective, only the first value's noise is known.
    columns = slice(None) if noise_std is None else slice(1, 2)
    tolerances = _RELATIVE_TOLERANCE, _NOISE_TOLERANCE * (noise_std or 0)
    return np.allclose(first[columns], second[columns], *tolerances, equal_nan=True)


def _describe_scores(fitness: Floats, stored: Floats, weights: tuple[float, ...]) -> str:
    weights += weights[-1:] * len(fitness)
    now, then = (to_user_value(row.tolist(), weights) for row in (fitness, stored))
    finding = f"the best candidate scores {now}, and scored {then}"
    if fitness[0] != stored[0]:
        finding += f"; its violation is {abs(fitness[0]):g}, and was {abs(stored[0]):g}"
    return f"{finding} (if two noisy scores have agreed by chance, run again)"


def _describe_change(path: Path, function_name: str, finding: str) -> CheckpointError:
    return CheckpointError(
        f"{function_name} has changed since {path} was written: {finding}; give another path, or "
        "delete the file to start anew"
    )
