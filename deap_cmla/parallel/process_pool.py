"""Local worker processes, each with a pipe of its own. They open no port."""

import contextlib
import math
import multiprocessing.connection
import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

lazy import loky

from deap_cmla.parallel import process_tree
from deap_cmla.parallel.errors import EvaluationTimeoutError, WorkerCrashError, WorkerError
from deap_cmla.parallel.outcome import Outcome
from deap_cmla.parallel.scheduler import Pool
from deap_cmla.parallel.tasks import AbortedOutcome, PackedTask, Task
from deap_cmla.parallel.worker import Progress, Worker, WorkerOptions

THREAD_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# A crash does not close the pipe if a child that the objective has forked still holds it.
LIVENESS_INTERVAL_SECONDS = 0.5
EXIT_TIMEOUT_SECONDS = 5.0
MAX_STARTUP_KILL_COUNT = 10  # in a row, for each worker


class ProcessPool(Pool):
    """`worker_count` processes, or one per core if that is -1. They start with the first task.

    A worker that crashes, or exceeds `evaluation_timeout` on one item, is replaced.
    """

    def __init__(
        self, worker_count: int, evaluation_timeout: float | None, script: str | None = None
    ) -> None:
        self.worker_count = loky.cpu_count() if worker_count == -1 else worker_count
        self.evaluation_timeout = evaluation_timeout
        #: The workers, by their connections.
        self.workers: dict[Any, Worker] = {}
        self._options = WorkerOptions(sys.argv, script, evaluation_timeout is not None)
        self._queue: deque[PackedTask] = deque()
        self._idle_workers: deque[Worker] = deque()
        self._outcomes: deque[Outcome] = deque()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._next_liveness_check = 0.0
        self._startup_kill_count = 0

    def get_task_limit(self, item_seconds: float | None) -> int:
        return self.worker_count

    def submit(self, tasks: list[Task]) -> None:
        self.submit_packed([task.pack() for task in tasks])

    def submit_packed(self, tasks: Iterable[PackedTask]) -> None:
        """Add tasks that are serialised already."""
        self._queue += tasks
        self._assign_tasks()

    def wait(self, timeout: float | None) -> Outcome | None:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._outcomes:
            wake_time = min(deadline, self._next_liveness_check, self._get_next_expiry_time())
            seconds = max(0.0, wake_time - time.monotonic())
            for connection in multiprocessing.connection.wait(self.workers, seconds):
                self._receive_message(self.workers[connection])
            now = time.monotonic()
            if now >= wake_time:
                self._check_workers(now)
            self._assign_tasks()
            if now >= deadline:
                break
        return self._outcomes.popleft() if self._outcomes else None

    def cancel(self) -> None:
        self._queue.clear()
        self._outcomes.clear()
        for worker in list(self.workers.values()):
            if worker not in self._idle_workers:
                self._remove_worker(worker)

    def close(self) -> None:
        try:
            self.cancel()
            # Idle workers exit by themselves, so that the objective's `atexit` handlers run.
            trees = {
                worker: process_tree.get_descendants(worker.process.pid)
                for worker in self._idle_workers
            }
            for worker in trees:
                worker.connection.close()
            deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
            for worker, descendants in trees.items():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    worker.process.wait(max(0.0, deadline - time.monotonic()))
                process_tree.kill_process_tree(worker.process.pid, descendants)
                self._remove_worker(worker)
        finally:
            for worker in list(self.workers.values()):  # left by an interrupt
                self._remove_worker(worker)
            watchdog, self._watchdog = self._watchdog, None
            if watchdog is not None:
                with watchdog:
                    watchdog.kill()

    def _assign_tasks(self) -> None:
        while self._queue and self._idle_workers:
            worker = self._idle_workers.popleft()
            try:
                worker.send_task(self._queue[0])
            except OSError:  # it died while idle, which is no item's fault
                self._remove_worker(worker)
            else:
                self._queue.popleft()
        if self._queue and len(self.workers) < self.worker_count:
            self._start_workers()

    def _start_workers(self) -> None:
        if self._watchdog is None:
            command = [sys.executable, "-P", process_tree.__file__]
            self._watchdog = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, process_group=0
            )
        # Numerical libraries would each start a thread per core in every worker.
        thread_count = str(max(1, loky.cpu_count() // self.worker_count))
        environment = dict.fromkeys(THREAD_LIMIT_VARIABLES, thread_count) | dict(os.environ)
        used_indices = {worker.index for worker in self.workers.values()}
        for index in set(range(self.worker_count)) - used_indices:
            worker = Worker(index, self._options, environment)
            self.workers[worker.connection] = worker
        self._notify_watchdog()

    def _remove_worker(self, worker: Worker) -> None:
        worker.kill()
        del self.workers[worker.connection]
        if worker in self._idle_workers:
            self._idle_workers.remove(worker)
        self._notify_watchdog()

    def _notify_watchdog(self) -> None:
        assert self._watchdog and self._watchdog.stdin
        pids = " ".join(str(worker.process.pid) for worker in self.workers.values())
        with contextlib.suppress(BrokenPipeError):  # a killed watchdog must not end the run
            self._watchdog.stdin.write(f"{pids}\n".encode())

    def _receive_message(self, worker: Worker) -> None:
        try:
            message = worker.connection.recv()
        except EOFError, OSError:
            self._handle_crash(worker)
            return
        if isinstance(message, Progress):
            worker.progress, worker.has_started_item = message, True
            return
        if message is None:
            worker.is_ready, self._startup_kill_count = True, 0
        else:
            outcome = message.unpack()
            outcome.worker = worker.worker_id
            self._outcomes.append(outcome)
        worker.task, worker.has_started_item = None, False
        self._idle_workers.append(worker)

    def _get_expiry_time(self, worker: Worker) -> float:
        """When the worker's item times out. Imports and unpickling are not timed."""
        if self.evaluation_timeout is None or not worker.has_started_item:
            return math.inf
        return worker.progress.start_time + self.evaluation_timeout

    def _get_next_expiry_time(self) -> float:
        if self.evaluation_timeout is None:
            return math.inf
        return min(map(self._get_expiry_time, self.workers.values()), default=math.inf)

    def _check_workers(self, now: float) -> None:
        self._next_liveness_check = now + LIVENESS_INTERVAL_SECONDS
        for worker in list(self.workers.values()):
            has_exited = worker.process.poll() is not None
            is_expired = now >= self._get_expiry_time(worker)
            if not (has_exited or is_expired) or worker.connection.poll():
                continue  # an unread message may be the result
            if has_exited:
                self._handle_crash(worker)
            else:
                self._remove_worker(worker)
                message = f"the evaluation exceeded evaluation_timeout={self.evaluation_timeout:g}"
                self._abort_task(worker, EvaluationTimeoutError(message))

    def _handle_crash(self, worker: Worker) -> None:
        # The pipe may close shortly before the process exits, and a kill would hide its status.
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.process.wait(LIVENESS_INTERVAL_SECONDS)
        self._remove_worker(worker)
        cause = worker.describe_exit()
        if worker.task is not None:
            self._abort_task(worker, WorkerCrashError(f"the worker process died: it {cause}"))
        elif not worker.is_ready:
            self._startup_kill_count += 1
            max_count = MAX_STARTUP_KILL_COUNT * self.worker_count
            if worker.process.returncode >= 0 or self._startup_kill_count > max_count:
                raise WorkerError(f"a worker process failed to start: it {cause}")

    def _abort_task(self, worker: Worker, error: Exception) -> None:
        assert worker.task is not None
        index, start_time = worker.progress
        seconds = time.monotonic() - start_time
        outcome = AbortedOutcome(
            worker.task.task_id, index, [], error, worker.worker_id, time.time() - seconds, []
        )
        outcome.error_seconds = seconds
        self._outcomes.append(outcome)
