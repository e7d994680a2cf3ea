"""A chunk of items and its outcome, serialised for another process."""

import functools
import pickle
import time
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from deap_cmla.parallel import pickling
from deap_cmla.parallel.errors import RemoteTraceback, WorkerError
from deap_cmla.parallel.generators import GeneratorMonitor
from deap_cmla.parallel.job import Job, SerializedFunction, load_function
from deap_cmla.parallel.outcome import Outcome, Work, evaluate_chunk, get_worker_id

UNKNOWN_INDEX = -1

#: Gets the index of an item before it is evaluated, or UNKNOWN_INDEX before `work` is called.
type ProgressCallback = Callable[[int], None]


class AbortedOutcome(Outcome):
    """A task whose worker crashed or was killed, so that all its results are lost.

    `start` is the index in the chunk of the item that was running, or UNKNOWN_INDEX.
    """


class Task:
    """A chunk of items. Calling it evaluates them for about `max_seconds` at most."""

    def __init__(
        self, task_id: int, job: Job, items: Any, max_seconds: float, worker_count: int
    ) -> None:
        self.task_id = task_id
        self._job = job
        self._items = items
        self._max_seconds = max_seconds
        self._worker_count = worker_count
        self._packed: PackedTask | None = None

    def __call__(self) -> Outcome:
        return _evaluate_task(self.task_id, self._job.work, self._items, self._max_seconds)

    def pack(self) -> PackedTask:
        """This task for another process."""
        if self._packed is None:
            function = self._job.serialize_function(self._worker_count)
            reseeded = list(self._job.advanced_generators)
            try:
                items = pickling.dumps(self._items)
            except Exception as error:
                raise WorkerError(f"the candidates cannot be sent to workers: {error!r}") from error
            data = pickle.dumps((tuple(function), reseeded, items, self._max_seconds))
            self._packed = PackedTask(self.task_id, data)
        return self._packed

    def __reduce__(self) -> tuple[Any, ...]:
        # Only a user's map knows whether it crosses to another process; threads need no pickle.
        return PackedTask, (self.task_id, self.pack().data, self._token)

    @functools.cached_property
    def _token(self) -> str:
        """Without it, Dask would answer equal tasks of different runs with one result."""
        return uuid.uuid4().hex


class PackedTask:
    """A task as bytes, so that a user's object cannot break a pool's own serialisation."""

    def __init__(self, task_id: int, data: bytes, token: str = "") -> None:
        self.task_id = task_id
        self.data = data
        self.token = token

    def __call__(self, on_progress: ProgressCallback | None = None) -> PackedOutcome:
        error: WorkerError | None = None
        function, reseeded, pickled_items, max_seconds = pickle.loads(self.data)
        try:
            items = pickle.loads(pickled_items)
            loaded = load_function(SerializedFunction(*function))
        except WorkerError as cause:
            loaded, error = None, cause
        except Exception as cause:
            loaded, error = None, WorkerError(f"a worker cannot rebuild the candidates: {cause!r}")
        if loaded is None:
            outcome = Outcome(self.task_id, 0, [], error, get_worker_id(), time.time(), [])
            return PackedOutcome(outcome)
        work, monitor = loaded
        monitor.reseed_generators(reseeded)
        monitored_work = functools.partial(_call_monitored, work, monitor, on_progress)
        outcome = _evaluate_task(self.task_id, monitored_work, items, max_seconds)
        monitor.reseed_advanced_generators()
        outcome.advanced_generators = tuple(monitor.advanced_names)
        return PackedOutcome(outcome)


class PackedOutcome:
    """An outcome whose results and error are pickled separately, so that neither loses the other.

    It takes over the `outcome` that it is given.
    """

    def __init__(self, outcome: Outcome) -> None:
        error = outcome.error
        try:
            self._results = pickling.dumps(outcome.results)
        except Exception as cause:
            self._results, outcome.seconds = pickling.dumps([]), []
            error = WorkerError(f"a result cannot be sent back from a worker: {cause!r}")
        self._traceback, self._error = "", b""
        if error is not None:
            self._traceback = "".join(traceback.format_exception(error))
            try:
                self._error = pickling.dumps(error)
            except Exception:
                self._error = b""  # `unpack` reports this like a pickle that does not load
        outcome.results, outcome.error = [], None
        self._outcome = outcome

    def unpack(self) -> Outcome:
        """The outcome, whose error has the worker's traceback as its cause."""
        outcome = self._outcome
        try:
            outcome.results = pickle.loads(self._results)
        except Exception as cause:
            outcome.error = WorkerError(f"a worker's result cannot be rebuilt: {cause!r}")
            outcome.seconds = []
            return outcome
        if self._traceback:
            try:
                error = pickle.loads(self._error)
            except Exception:
                summary = self._traceback.strip().splitlines()[-1]
                error = WorkerError(f"a worker raised an exception that does not pickle: {summary}")
            error.__cause__ = RemoteTraceback(f"in a worker\n{self._traceback}")
            outcome.error = error
        return outcome


def run_task(task: Task | PackedTask) -> Outcome | PackedOutcome:
    """The function that a map is given."""
    return task()


def _evaluate_task(task_id: int, work: Work, items: Any, max_seconds: float) -> Outcome:
    outcome, _ = evaluate_chunk(work, items, max_seconds, get_worker_id(), None)
    outcome.key = task_id
    return outcome


def _call_monitored(
    work: Work, monitor: GeneratorMonitor, on_progress: ProgressCallback | None, items: Any
) -> Iterable[Any]:
    def iterate_results() -> Iterator[Any]:
        if on_progress:
            on_progress(0)
        for next_index, result in enumerate(results, 1):
            yield result
            monitor.reseed_advanced_generators()
            if on_progress:
                on_progress(next_index)

    if on_progress:
        on_progress(UNKNOWN_INDEX)
    results = work(items)
    return results if isinstance(results, np.ndarray | list) else iterate_results()
