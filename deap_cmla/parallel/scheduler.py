"""Splits submissions into chunks, keeps a pool supplied, and retries chunks whose worker died."""

import heapq
import itertools
import math
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deap_cmla.parallel.chunk_size import ChunkSizeEstimator
from deap_cmla.parallel.errors import WorkerCrashError
from deap_cmla.parallel.job import Job
from deap_cmla.parallel.outcome import Outcome, Work, is_same_key
from deap_cmla.parallel.tasks import UNKNOWN_INDEX, AbortedOutcome, Task

TASKS_PER_WORKER = 4


class Pool(ABC):
    """A back end that runs tasks."""

    worker_count: int
    evaluation_timeout: float | None = None
    #: Whether a crash aborts other tasks too, so that only a retry on an idle pool finds its cause.
    has_shared_crashes = False

    def get_task_limit(self, item_seconds: float | None) -> int:
        """How many tasks may be submitted and unfinished, if an item takes `item_seconds`."""
        return TASKS_PER_WORKER * self.worker_count

    @abstractmethod
    def submit(self, tasks: list[Task]) -> None:
        """Add tasks."""

    @abstractmethod
    def wait(self, timeout: float | None) -> Outcome | None:
        """An outcome whose key is its task's ID, or None after `timeout` seconds without one."""

    @abstractmethod
    def cancel(self) -> None:
        """Drop the unfinished tasks, and stop them if possible."""

    def close(self) -> None:  # noqa: B027 (most pools belong to the caller)
        """Release the workers."""


@dataclass(eq=False)
class _Submission:
    key: Any
    items: Any
    stop: int  # items from this index on have been truncated
    queued: list[tuple[int, int]] = field(default_factory=list)  # a heap of index ranges
    retried_indices: set[int] = field(default_factory=set)  # each runs in a task of its own


class _Chunk(NamedTuple):
    submission: _Submission
    start: int
    stop: int

    @property
    def pending_count(self) -> int:
        return max(0, min(self.stop, self.submission.stop) - self.start)


class Scheduler:
    """Evaluates submissions on a pool. `Evaluator` documents the methods."""

    def __init__(self, work: Work, pool: Pool, timeout: float | None) -> None:
        self.job = Job(work)
        self.timeout = timeout
        self.pending_count = 0
        self.seconds_worked = 0.0
        self._pool = pool
        self._estimator = ChunkSizeEstimator(pool.evaluation_timeout)
        self._queue: deque[_Submission] = deque()  # those with queued items
        self._queued_count = 0
        self._running: dict[int, _Chunk] = {}
        self._exclusive_task_id: int | None = None  # no other task starts while it runs
        self._task_ids = itertools.count()
        self._chunk_sizes: list[int] = []  # planned for the rest of this round, one per worker

    @property
    def worker_count(self) -> int:
        return self._pool.worker_count

    @property
    def idle_count(self) -> int:
        return max(0, self.worker_count * self._estimator.prefetch_count - self.pending_count)

    def submit(self, items: Any, key: Any) -> None:
        self._enqueue(_Submission(key, items, len(items)), 0, len(items))
        self._chunk_sizes.clear()
        self._dispatch_tasks()

    def collect(self) -> Outcome:
        self._dispatch_tasks()
        outcome = self._pool.wait(self.timeout)
        if outcome is None:
            raise TimeoutError(
                f"no worker answered within the timeout of {self.timeout:g} s: "
                "one has died or hangs, or an evaluation needs longer"
            )
        submission, start, stop = chunk = self._running.pop(outcome.key)
        self.pending_count -= chunk.pending_count
        self.job.advanced_generators.update(outcome.advanced_generators)
        if isinstance(outcome, AbortedOutcome):
            start = self._attribute_abort(chunk, outcome)
        elif len(outcome.results):
            self._estimator.record_outcome(outcome)
            self.seconds_worked += outcome.total_seconds / self.worker_count
        elif outcome.error is None:
            self.job.request_resend(outcome.worker)
        outcome.key, outcome.start = submission.key, start
        self._enqueue(submission, start + len(outcome.results) + (outcome.error is not None), stop)
        if outcome.error is None:  # after an error, the caller may truncate first
            self._dispatch_tasks()
        return outcome

    def truncate(self, key: Any, start: int) -> None:
        chunks = self._running.values()
        for submission in {*self._queue, *(chunk.submission for chunk in chunks)}:
            if is_same_key(submission.key, key):
                stop = submission.stop = min(submission.stop, start)
                ranges = submission.queued
                submission.queued = sorted((a, min(b, stop)) for a, b in ranges if a < stop)
        self._queue = deque(submission for submission in self._queue if submission.queued)
        self._queued_count = sum(b - a for entry in self._queue for a, b in entry.queued)
        self.pending_count = self._queued_count + sum(chunk.pending_count for chunk in chunks)

    def cancel(self) -> None:
        self._queue.clear()
        self.pending_count = self._queued_count = 0
        if self._running:
            self._running.clear()
            self._pool.cancel()

    def close(self) -> None:
        try:
            self.cancel()
        finally:
            self._pool.close()

    def _attribute_abort(self, chunk: _Chunk, outcome: AbortedOutcome) -> int:
        """The index of the item at fault. If that is uncertain, clear the error for a retry."""
        submission, start, stop = chunk
        is_single = stop - start == 1
        if isinstance(outcome.error, WorkerCrashError):
            # The first crash may come from an external kill, or from damage by an earlier item.
            is_certain = is_single and start in submission.retried_indices
        else:
            is_certain = is_single or outcome.start != UNKNOWN_INDEX
        if not is_certain:
            submission.retried_indices.update(range(start, stop))
            outcome.error = None
            return start
        index = start + max(0, outcome.start)
        self._enqueue(submission, start, index)
        return index

    def _enqueue(self, submission: _Submission, start: int, stop: int) -> None:
        stop = min(stop, submission.stop)
        if start < stop:
            if not submission.queued:
                self._queue.append(submission)
            heapq.heappush(submission.queued, (start, stop))
            self._queued_count += stop - start
            self.pending_count += stop - start

    def _dispatch_tasks(self) -> None:
        if not self._queue:
            return
        estimator, worker_count, tasks = self._estimator, self.worker_count, []
        task_limit = self._pool.get_task_limit(estimator.item_seconds)
        while self._queue and len(self._running) < task_limit:
            submission = self._queue[0]
            is_retry = submission.queued[0][0] in submission.retried_indices
            is_exclusive = is_retry and self._pool.has_shared_crashes
            if self._exclusive_task_id in self._running or (is_exclusive and self._running):
                break
            if not self._chunk_sizes:
                total_count = max(len(submission.items), self._queued_count)
                size = estimator.get_chunk_size(self._queued_count, total_count, worker_count)
                self._chunk_sizes = [size] * min(worker_count, math.ceil(self._queued_count / size))
            start, stop = heapq.heappop(submission.queued)
            size = self._chunk_sizes.pop()
            split = start + (1 if is_retry else size)
            if split < stop:
                heapq.heappush(submission.queued, (split, stop))
                stop = split
            elif not submission.queued:
                self._queue.popleft()
            self._queued_count -= stop - start
            task_id = next(self._task_ids)
            self._exclusive_task_id = task_id if is_exclusive else None
            self._running[task_id] = _Chunk(submission, start, stop)
            max_seconds = estimator.get_time_limit(stop - start)
            items = submission.items[start:stop]
            tasks.append(Task(task_id, self.job, items, max_seconds, worker_count))
        if tasks:
            self._pool.submit(tasks)
