"""A user's map as a pool: it may return a list, an iterator, or futures."""

import functools
import multiprocessing.pool
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from typing import Any

from deap_cmla.parallel.errors import WorkerCrashError, WorkerError
from deap_cmla.parallel.outcome import Outcome
from deap_cmla.parallel.scheduler import TASKS_PER_WORKER, Pool
from deap_cmla.parallel.tasks import UNKNOWN_INDEX, AbortedOutcome, PackedOutcome, Task, run_task

type Map = Callable[..., Iterable[Any]]

BLOCKING_CALL_SECONDS = 2.0  # the target duration of one call of a map that returns a list
WORKER_COUNT_INTERVAL_SECONDS = 1.0


def create_map_pool(map: Map, asynchronous: bool) -> Pool:
    """A pool that submits tasks singly if the owner of `map` can, or else calls `map`."""
    owner = getattr(map, "__self__", None)
    if isinstance(owner, Executor):
        # No public attribute has the size; Dask reads this one too.
        return FuturePool(owner.submit, lambda: getattr(owner, "_max_workers", 0))
    if isinstance(owner, multiprocessing.pool.Pool):
        return FuturePool(functools.partial(_apply_async, owner), lambda: vars(owner)["_processes"])
    if isinstance(owner, getattr(sys.modules.get("distributed"), "Client", ())):
        client: Any = owner
        executor = client.get_executor(pure=False)
        return FuturePool(
            # Dask would wrap a pickling error in one that does not name the cause.
            lambda function, task: executor.submit(function, task.pack()),
            lambda: sum(client.nthreads().values()),
        )
    if asynchronous:
        raise ValueError(
            "asynchronous=True needs results one by one: pass workers, or the map method of an "
            f"Executor, a multiprocessing.Pool or a Dask Client; got map={map!r}"
        )
    return MapPool(map)


class FuturePool(Pool):
    """Tasks as standard futures. `get_worker_count` returns 0 if the number is unknown."""

    has_shared_crashes = True  # Dask fails every task that is queued on a worker that dies

    def __init__(
        self, submit: Callable[..., Future[Any]], get_worker_count: Callable[[], int]
    ) -> None:
        self._submit = submit
        self._get_worker_count = get_worker_count
        self._seen_workers: set[Hashable] = set()
        self._task_ids: dict[Future[Any], int] = {}
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._update_worker_count()

    def submit(self, tasks: list[Task]) -> None:
        for task in tasks:
            try:
                future = self._submit(run_task, task)
            except BrokenExecutor as error:
                future = Future()  # earlier outcomes are read before this error
                future.set_exception(error)
            self._task_ids[future] = task.task_id
            future.add_done_callback(self._finished.put)

    def wait(self, timeout: float | None) -> Outcome | None:
        try:
            future = self._finished.get(timeout=timeout)
        except queue.Empty:
            return None
        task_id = self._task_ids.pop(future)
        try:
            outcome = _unpack_answer(future)
        except getattr(sys.modules.get("distributed"), "KilledWorker", ()) as killed:
            error = WorkerCrashError(f"the Dask worker died: {killed}")
            return AbortedOutcome(task_id, UNKNOWN_INDEX, [], error, "", time.time(), [])
        self._seen_workers.add(outcome.worker)
        if time.monotonic() >= self._next_update_time:  # a cluster may grow
            self._update_worker_count()
        return outcome

    def cancel(self) -> None:
        futures, self._task_ids, self._finished = self._task_ids, {}, queue.SimpleQueue()
        for future in futures:
            future.cancel()

    def _update_worker_count(self) -> None:
        # Without a known size, only a surplus of tasks can reveal further workers.
        self.worker_count = self._get_worker_count() or 2 * max(1, len(self._seen_workers))
        self._next_update_time = time.monotonic() + WORKER_COUNT_INTERVAL_SECONDS


class MapPool(Pool):
    """A map does not say how many workers it has, so they are counted as they answer."""

    def __init__(self, map: Map) -> None:
        self.worker_count = 2
        self._map = map
        self._seen_workers: set[Hashable] = set()
        self._is_blocking = False
        self._unsent_tasks: list[Task] = []
        self._calls = _CallQueue()

    def get_task_limit(self, item_seconds: float | None) -> int:
        if self._is_blocking and (item_seconds or 0) * TASKS_PER_WORKER > BLOCKING_CALL_SECONDS:
            return 2 * self.worker_count  # the surplus reveals further workers
        return super().get_task_limit(item_seconds)

    def submit(self, tasks: list[Task]) -> None:
        self._unsent_tasks += tasks

    def wait(self, timeout: float | None) -> Outcome | None:
        # A map may block for ever, so only another thread can enforce a timeout.
        if timeout is None:
            return self._read_outcome(self._calls)
        answer: Future[Outcome] = Future()
        calls = self._calls

        def fetch_answer() -> None:
            try:
                answer.set_result(self._read_outcome(calls))
            except BaseException as error:
                answer.set_exception(error)

        threading.Thread(target=fetch_answer, daemon=True).start()
        return answer.result() if wait([answer], timeout).done else None

    def cancel(self) -> None:
        calls, self._calls, self._unsent_tasks = self._calls, _CallQueue(), []
        for call in list(calls.open_calls):
            for future in call.futures:
                future.cancel()

    def _read_outcome(self, calls: _CallQueue) -> Outcome:
        if self._unsent_tasks and not (self._is_blocking and calls.open_calls):
            tasks, self._unsent_tasks = self._unsent_tasks, []
            call = _MapCall(self._map, tasks)
            calls.add_call(call)
            self._is_blocking = call.is_blocking
        outcome = calls.read_outcome()
        self._seen_workers.add(outcome.worker)
        self.worker_count = max(self.worker_count, len(self._seen_workers))
        return outcome


class _CallQueue:
    """The calls that are not fully answered. Standard futures are read as they finish."""

    def __init__(self) -> None:
        self.open_calls: deque[_MapCall] = deque()
        self._finished: queue.SimpleQueue[tuple[_MapCall, Future[Any]]] = queue.SimpleQueue()

    def add_call(self, call: _MapCall) -> None:
        self.open_calls.append(call)
        for future in call.futures if call.has_callbacks else []:
            future.add_done_callback(lambda done: self._finished.put((call, done)))

    def read_outcome(self) -> Outcome:
        call = self.open_calls[0]
        if call.has_callbacks:
            call, future = self._finished.get()
            outcome = call.accept_answer(future)
        else:
            outcome = call.read_outcome()
        if not call.expected_ids:
            self.open_calls.remove(call)
        return outcome


class _MapCall:
    """One call of the map, whose answers are checked against its tasks."""

    def __init__(self, map: Map, tasks: list[Task]) -> None:
        self.expected_ids = {task.task_id for task in tasks}
        self._task_count = len(tasks)
        answers = map(run_task, tasks)
        listed = answers if isinstance(answers, list | tuple) else []
        self.futures = [answer for answer in listed if hasattr(answer, "result")]
        self.is_blocking = bool(listed) and not self.futures
        self.has_callbacks = sum(isinstance(a, Future) for a in listed) == len(listed) == len(tasks)
        self._answers = iter(answers)

    def read_outcome(self) -> Outcome:
        answer, task_count = next(self._answers, self), self._task_count
        if answer is self:
            count = task_count - len(self.expected_ids)
            raise ValueError(f"the map returned too few results: {count} for {task_count} tasks")
        outcome = self.accept_answer(answer)
        if not self.expected_ids and next(self._answers, self) is not self:
            raise ValueError(f"the map returned too many results for {task_count} tasks")
        return outcome

    def accept_answer(self, answer: Any) -> Outcome:
        outcome = _unpack_answer(answer)
        if not isinstance(outcome, Outcome) or outcome.key not in self.expected_ids:
            raise ValueError("the map must return what its function returns, once for each item")
        self.expected_ids.remove(outcome.key)
        return outcome


def _unpack_answer(answer: Any) -> Any:
    try:
        answer = answer.result() if hasattr(answer, "result") else answer
    except BrokenExecutor as error:
        raise WorkerError(
            "a worker of the executor died, and an executor cannot replace it; "
            "pass workers instead of map to survive crashes"
        ) from error
    return answer.unpack() if isinstance(answer, PackedOutcome) else answer


def _apply_async(
    pool: multiprocessing.pool.Pool, function: Callable[[Task], Any], task: Task
) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # the pool cannot cancel a task
    pool.apply_async(function, (task,), {}, future.set_result, future.set_exception)
    return future
