"""What a run returns."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

lazy from deap import tools

from deap_cmla.trials.batch import TrialBatch
from deap_cmla.trials.history import TrialHistory
from deap_cmla.trials.scores import to_user_value

#: The generations, the evaluations, the best fitness and the hypervolume.
type LogRow = tuple[int, int, list[float], float]


class Failure(NamedTuple):
    """An evaluation that failed: the candidate's values, and the error as text."""

    x: Any
    error: str


class RunRecord(NamedTuple):
    """The run's growing log and history with their present lengths, so that nothing is copied."""

    log: list[LogRow]
    log_length: int
    latest_row: LogRow
    history: TrialHistory
    trial_count: int
    is_pareto: bool


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of a run.

    `x` and `value` are the best candidate's values and score; both are None if every score was NaN
    or there was none. Under noise, `value` is the mean of `samples` scores. `evaluations` counts
    the objective's calls, of which `failed` failed; `failures` lists the first hundred of those.
    `skipped_prior_trials` counts the prior trials that were outside the space.

    `reason` is "target", "max_evals", "max_generations", "max_seconds", "stall", "callback",
    "exhausted", "converged", "infeasible", "interrupted", "terminated" or "error"; a callback sees
    "running".
    """

    x: Any
    value: Any
    evaluations: int
    generations: int
    reason: str
    feasible: bool
    violation: float
    samples: int
    failed: int
    failures: list[Failure] = field(repr=False)
    skipped_prior_trials: int = field(repr=False)
    _record: RunRecord = field(repr=False)

    @cached_property
    def history(self) -> TrialHistory:
        """Every trial of the strategy, up to this result."""
        return self._record.history.copy_prefix(self._record.trial_count)

    @cached_property
    def pareto_front(self) -> TrialBatch:
        """The feasible trials that no other trial dominates, as (x, value) pairs."""
        return self.history.compute_pareto_front()

    @cached_property
    def logbook(self) -> tools.Logbook:
        """The best so far, by generation. Past 10,000 rows, they are thinned evenly."""
        record = self._record
        rows = record.log[: record.log_length]
        if record.latest_row[:2] > (rows[-1][:2] if rows else (0, 0)):
            rows.append(record.latest_row)
        logbook = tools.Logbook()
        logbook.header = ("gen", "nevals", "evals", "best", "feasible")
        logbook.header += ("hypervolume",) * record.is_pareto
        previous_evaluations = 0
        for generations, evaluations, fitness, hypervolume in rows:
            # A candidate that a constraint rejected has no value.
            has_value = fitness and (fitness[0] == 0 or fitness[1] > -math.inf)
            cells = (
                *(generations - 1, evaluations - previous_evaluations, evaluations),
                to_user_value(fitness, record.history.weights) if has_value else math.nan,
                *(bool(fitness) and fitness[0] == 0, hypervolume),
            )
            logbook.record(**dict(zip(logbook.header, cells, strict=False)))
            previous_evaluations = evaluations
        return logbook
