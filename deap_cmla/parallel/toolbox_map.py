"""The replacement for `toolbox.map`."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from deap_cmla import checks
from deap_cmla.parallel.batch import get_batch_function, score_individuals
from deap_cmla.parallel.dispatcher import evaluate_in_order
from deap_cmla.parallel.evaluator import check_timeout, get_scoop_pool, unwrap_partial
from deap_cmla.parallel.outcome import Work
from deap_cmla.parallel.serial import SerialScheduler
lazy from deap_cmla.parallel.scheduler import Pool, Scheduler

SCHEDULER_CACHE_SIZE = 4

_schedulers: dict[Hashable, Scheduler] = {}


def scoop_map(
    function: Callable[..., Any], *iterables: Iterable[Any], timeout: float | None = None
) -> list[Any]:
    """`list(map(function, *iterables))`, in chunks on SCOOP's workers if it launched the script.

    Chunks are sized from the measured cost of a call. Lambdas, closures and decorated evaluators
    work, and a benchmark scores many individuals at once, without SCOOP too. `timeout` is the
    longest wait, in seconds, for an answer from any worker.

    >>> from deap import base
    >>> toolbox = base.Toolbox()
    >>> toolbox.register("map", scoop_map)
    >>> toolbox.map(lambda individual: (sum(individual),), [[0, 1], [1, 1]])
    [(1,), (2,)]
    """
    checks.function("function", function)
    if not iterables:
        raise TypeError("scoop_map needs a function and at least one iterable")
    timeout = check_timeout("timeout", timeout)
    function = unwrap_partial(function)
    work: Work
    if len(iterables) > 1:
        items = list(zip(*iterables, strict=False))
        work = functools.partial(itertools.starmap, function)
    else:
        items = list(iterables[0])
        is_batched = get_batch_function(function) is not None
        work = functools.partial(score_individuals if is_batched else map, function)

    pool = get_scoop_pool(is_isolated=False, evaluation_timeout=None)
    scheduler = (
        SerialScheduler(work) if pool is None else _get_scheduler(function, work, pool, timeout)
    )
    return list(itertools.chain.from_iterable(evaluate_in_order(scheduler, items)))


def _get_scheduler(
    function: Callable[..., Any], work: Work, pool: Pool, timeout: float | None
) -> Scheduler:
    """The scheduler that has timed `function`. A key collision affects only the chunk sizes."""
    key = getattr(function, "__code__", id(function))
    scheduler = _schedulers.pop(key) if key in _schedulers else Scheduler(work, pool, timeout)
    _schedulers[key] = scheduler
    for evicted_key in list(_schedulers)[:-SCHEDULER_CACHE_SIZE]:
        del _schedulers[evicted_key]
    # The script may have changed what the function refers to since the last generation.
    scheduler.job.replace_work(work)
    scheduler.timeout = timeout
    return scheduler
