"""Evaluation with results in the order of the items."""

import weakref
from collections.abc import Callable, Generator
from typing import Any, Self

from deap_cmla.parallel.evaluator import Evaluator
from deap_cmla.parallel.outcome import Results, Work
from deap_cmla.parallel.serial import SerialScheduler
lazy from deap_cmla.parallel.scheduler import Scheduler


class Dispatcher:
    """Runs `work` on slices of a sequence: here, on `workers` processes, or through a `map`.

    `work(chunk)` gives a result for each item, as a lazy iterator or as an array. With neither
    `map` nor `workers`, SCOOP is used if it launched the script. `workers=-1` means every core.
    `timeout` is the longest wait, in seconds, for an answer from any worker.

    A call yields lists or arrays of results, in the order of the items and as soon as they are
    known. An error of `work` is raised after the results before it. Dropping the iterator cancels
    the rest. No item is evaluated twice, unless its worker dies.

    >>> with Dispatcher(lambda chunk: map(abs, chunk)) as dispatch:
    ...     list(dispatch([-1, 2, -3]))
    [[1, 2, 3]]
    """

    def __init__(
        self,
        work: Work,
        map: Callable[..., Any] | None = None,
        workers: int | None = None,
        timeout: float | None = None,
    ) -> None:
        self._evaluator = Evaluator(work, map=map, workers=workers, timeout=timeout)
        self._open_call: weakref.ref[Generator[Results]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_open_call()
        self._evaluator.__exit__(*exception)

    @property
    def seconds_worked(self) -> float:
        """How long the results so far have taken the workers, on average over them."""
        return self._evaluator.seconds_worked

    def __call__(self, items: Any) -> Generator[Results]:
        """Yield the results of `items` in order."""
        self._close_open_call()
        call = evaluate_in_order(self._evaluator, items)
        self._open_call = weakref.ref(call)
        return call

    def _close_open_call(self) -> None:
        """A traceback can keep an abandoned iterator alive, and with it its tasks."""
        if call := self._open_call and self._open_call():
            call.close()


def evaluate_in_order(
    evaluator: Evaluator | Scheduler | SerialScheduler, items: Any
) -> Generator[Results]:
    """Yield the results in order, then raise the error of the first item that has one."""
    reorder_buffer: dict[int, Results] = {}
    next_index, stop, error = 0, len(items), None
    try:
        evaluator.submit(items, None)
        while next_index < stop:
            outcome = evaluator.collect()
            end = outcome.start + len(outcome.results)
            if end > outcome.start:
                reorder_buffer[outcome.start] = outcome.results
            if outcome.error is not None and end <= stop:
                stop, error = end, outcome.error
                evaluator.truncate(None, stop)
            while next_index < stop and next_index in reorder_buffer:
                results = reorder_buffer.pop(next_index)
                next_index += len(results)
                yield results
        if error is not None:
            raise error
    finally:
        evaluator.cancel()
