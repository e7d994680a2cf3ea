"""The results of one chunk, and the loop that produces them in any process."""

import os
import platform
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from time import perf_counter, time
from typing import Any

import numpy as np

from deap_cmla.arrays import Array

type Results = list[Any] | Array
type Work = Callable[[Any], Iterable[Any]]


@dataclass(slots=True)
class Outcome:
    """The results of consecutive items of the submission `key`, from index `start`.

    `error` belongs to the item at `start + len(results)`, which took `error_seconds`. `seconds`
    has the duration of each result, or is one float if `results` is an array. `start_time` is
    `time.time()` at the start of the chunk.
    """

    key: Any
    start: int
    results: Results
    error: BaseException | None
    worker: Hashable
    start_time: float
    seconds: list[float] | float
    error_seconds: float = 0.0
    advanced_generators: tuple[str, ...] = ()  # for the scheduler; see `generators.py`

    @property
    def total_seconds(self) -> float:
        """The duration of all results."""
        return sum(self.seconds) if isinstance(self.seconds, list) else self.seconds


def get_process_id() -> str:
    """The host and ID of this process."""
    return f"{platform.node()}:{os.getpid()}"


def get_worker_id() -> str:
    """The host and process ID, and the thread ID unless this is the main thread."""
    process_id = get_process_id()
    is_main_thread = threading.current_thread() is threading.main_thread()
    return process_id if is_main_thread else f"{process_id}:{threading.get_native_id()}"


def evaluate_chunk(
    work: Work, items: Any, max_seconds: float, worker: Hashable, iterator: Iterator[Any] | None
) -> tuple[Outcome, Iterator[Any] | None]:
    """Evaluate `items` until one raises or `max_seconds` have passed.

    The second value is the `iterator` with which a later call continues on the remaining items.
    """
    results: list[Any] = []
    durations: list[float] = []
    outcome = Outcome(None, 0, results, None, worker, time(), durations)
    previous = perf_counter()
    deadline = previous + max_seconds
    count = len(items)
    try:
        if iterator is None:
            returned = work(items)
            if isinstance(returned, np.ndarray):
                if returned.shape[:1] != (count,):
                    shape = returned.shape
                    raise ValueError(f"expected {count} results, got an array of shape {shape}")
                outcome.results, outcome.seconds = returned, perf_counter() - previous
                return outcome, None
            iterator = iter(returned)
        for result in islice(iterator, count):
            results.append(result)
            now = perf_counter()
            durations.append(now - previous)
            previous = now
            if now >= deadline:
                return outcome, iterator
        if len(results) < count:
            # `map` treats a StopIteration from its function as the end of its input.
            raise RuntimeError("the results ended early; did the function raise StopIteration?")
    except BaseException as error:
        outcome.error, outcome.error_seconds = error, perf_counter() - previous
        if len(durations) < len(results):  # a signal handler raised between the two appends
            durations.append(outcome.error_seconds)
    return outcome, None


def is_same_key(first: Any, second: Any) -> bool:
    """Compare hashable keys by value, and others, such as arrays, by identity."""
    try:
        return first is second or first in {second}
    except TypeError:
        return False
