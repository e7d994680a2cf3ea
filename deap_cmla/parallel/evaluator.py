"""Submitting items for evaluation and collecting their results, on any back end."""

import builtins
import functools
import sys
from collections.abc import Callable
from typing import Any, Self

from deap_cmla import checks
from deap_cmla.parallel.outcome import Outcome, Work
from deap_cmla.parallel.serial import SerialScheduler
lazy from deap_cmla.parallel.map_pool import create_map_pool
lazy from deap_cmla.parallel.process_pool import ProcessPool
lazy from deap_cmla.parallel.scheduler import Pool, Scheduler
lazy from deap_cmla.parallel.scoop_pool import create_scoop_pool

MAX_WORKERS = 1024
MAX_TIMEOUT_SECONDS = 1e6


class Evaluator:
    """Evaluates items in this process, on `workers` processes, or through a `map`.

    `work(chunk)` gives a result for each item, as a lazy iterator or as an array. With neither
    `map` nor `workers`, SCOOP is used if it launched the script. `timeout` limits the wait in
    `collect`, and `evaluation_timeout` the duration of one item, both in seconds. Local workers
    are always replaced after a crash. Under SCOOP that needs `survive_crashes`, which evaluates
    in child processes, as `asynchronous` and `evaluation_timeout` do.

    >>> with Evaluator(lambda chunk: map(abs, chunk)) as evaluator:
    ...     evaluator.submit([-1, 2, -3], key="first")
    ...     outcome = evaluator.collect()
    >>> outcome.key, outcome.start, outcome.results
    ('first', 0, [1, 2, 3])
    """

    def __init__(
        self,
        work: Work,
        *,
        map: Callable[..., Any] | None = None,
        workers: int | None = None,
        timeout: float | None = None,
        evaluation_timeout: float | None = None,
        asynchronous: bool = False,
        survive_crashes: bool = False,
    ) -> None:
        if map is not None and workers is not None:
            raise ValueError("give either map or workers, not both")
        timeout = check_timeout("timeout", timeout)
        evaluation_timeout = check_timeout("evaluation_timeout", evaluation_timeout)
        asynchronous = checks.flag("asynchronous", asynchronous)
        is_isolated = asynchronous or survive_crashes or evaluation_timeout is not None
        map = unwrap_partial(map)
        pool: Pool | None = None
        if workers is not None:
            if workers != -1:
                workers = checks.integer("workers (or -1 for every core)", workers, 1, MAX_WORKERS)
            if workers != 1 or timeout is not None:
                pool = ProcessPool(workers, evaluation_timeout)
        elif map is None or _is_scoop_map(map):
            pool = get_scoop_pool(is_isolated, evaluation_timeout)
        elif evaluation_timeout is not None:
            raise ValueError(
                "evaluation_timeout needs processes that can be killed, which map does not give: "
                "pass workers instead, or launch the script with SCOOP"
            )
        elif map is not builtins.map:
            pool = create_map_pool(checks.function("map", map), asynchronous)
        if pool is None and evaluation_timeout is not None:
            pool = ProcessPool(1, evaluation_timeout)
        self._scheduler = SerialScheduler(work) if pool is None else Scheduler(work, pool, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._scheduler.close()

    @property
    def worker_count(self) -> int:
        """How many items can be evaluated at the same time."""
        return self._scheduler.worker_count

    @property
    def pending_count(self) -> int:
        """How many items have been submitted and not yet collected."""
        return self._scheduler.pending_count

    @property
    def idle_count(self) -> int:
        """How many items to submit now so that every worker is busy."""
        return self._scheduler.idle_count

    @property
    def seconds_worked(self) -> float:
        """How long the results so far have taken the workers, on average; 0 without workers."""
        return self._scheduler.seconds_worked

    def submit(self, items: Any, key: Any) -> None:
        """Queue a sliceable sequence. `key` stays in this process and labels its outcomes."""
        self._scheduler.submit(items, key)

    def collect(self) -> Outcome:
        """Wait for the next chunk of any submission, which may have no results.

        After an item's error the remaining items are still evaluated.
        """
        if not self._scheduler.pending_count:
            raise RuntimeError("collect() needs a pending item, but pending_count is 0")
        return self._scheduler.collect()

    def truncate(self, key: Any, start: int) -> None:
        """Drop the items of submission `key` from index `start` on.

        Those that a worker already has are no longer pending, but `collect` may still return them.
        """
        self._scheduler.truncate(key, start)

    def cancel(self) -> None:
        """Drop all pending items, and stop their evaluation if the back end can."""
        self._scheduler.cancel()


def check_timeout(name: str, seconds: float | None) -> float | None:
    """`seconds`, which must be None or a duration that the system can wait."""
    if seconds is None:
        return None
    return checks.number(name, seconds, 0, MAX_TIMEOUT_SECONDS, above_low=True)


def unwrap_partial(function: Any) -> Any:
    """`function` without the `partial` that `toolbox.register` puts around it."""
    while type(function) is functools.partial and not function.args and not function.keywords:
        function = function.func
    return function


def get_scoop_pool(is_isolated: bool, evaluation_timeout: float | None) -> Pool | None:
    """SCOOP's workers, if it launched this script and they can be used from here."""
    if not getattr(sys.modules.get("scoop"), "IS_RUNNING", False):
        return None
    return create_scoop_pool(is_isolated, evaluation_timeout)


def _is_scoop_map(map: Callable[..., Any]) -> bool:
    names = ("scoop.futures", "map"), ("deap_cmla.parallel.toolbox_map", "scoop_map")
    return any(map is getattr(sys.modules.get(module), name, None) for module, name in names)
