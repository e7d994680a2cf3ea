"""SCOOP's workers as a pool. This module is imported only under its launcher.

SCOOP's own wait has no timeout, keeps tasks that it has timed as quick on one worker, and resends
a task that takes over two seconds. So we drive its queue (of version 0.7.2) directly: tasks go to
the broker, and every idle worker takes one, as does this process, which SCOOP calls the origin.
"""

import atexit
import contextlib
import functools
import math
import multiprocessing
import os
import sys
import threading
import time
import warnings
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import scoop
import zmq
from scoop import _control, futures
from scoop._comm import Shutdown, scoopzmq
from zmq.utils.monitor import recv_monitor_message

from deap_cmla.parallel.chunk_size import MIN_TASK_SECONDS
from deap_cmla.parallel.errors import WorkerError
from deap_cmla.parallel.outcome import Outcome
from deap_cmla.parallel.scheduler import Pool
from deap_cmla.parallel.tasks import PackedOutcome, PackedTask, Task
lazy from deap_cmla.parallel.process_pool import ProcessPool

ROOT_PARENT_ID = (-1, 0)  # the parent of the future that runs the script
MAX_SIZE_WITH_WORKING_ORIGIN = 16  # in a larger pool the origin only distributes tasks
POLL_MILLISECONDS = 50
HANDSHAKE_FAILED = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
WORKER_DIED_MESSAGE = "a SCOOP worker died: it crashed or was killed"


class Isolation(NamedTuple):
    """Has every SCOOP worker evaluate in a child process, which it can kill and replace."""

    evaluation_timeout: float | None


@dataclass
class _OriginState:
    """What all pools of this process share."""

    monitor_socket: Any
    active_pool: ScoopPool | None = None
    abandoned_futures: set[Any] = field(default_factory=set)
    has_open_request: bool = False  # the broker will send this process a task
    # SCOOP's own map leaves a request at the broker for each task that it has run here. Until they
    # are used up, the broker returns our tasks to this process and the other workers get none.
    has_stale_requests: bool = False
    next_rank: int = 0
    lost_connection_count: int = 0


def create_scoop_pool(is_isolated: bool, evaluation_timeout: float | None) -> ScoopPool | None:
    """A pool, if this is the script itself and not one of its tasks, threads or children."""
    is_script = (
        scoop.SIZE > 1
        and scoop.IS_ORIGIN
        and _control.current is not None
        and _control.current.parentId == ROOT_PARENT_ID
        and threading.current_thread() is threading.main_thread()
        and multiprocessing.parent_process() is None
    )
    if not is_script or ((pool := _get_origin_state().active_pool) and pool.is_busy):
        return None
    return ScoopPool(Isolation(evaluation_timeout) if is_isolated else None)


@functools.cache
def _get_origin_state() -> _OriginState:
    if "deap_cmla_scoop" not in sys.modules:
        warnings.warn(
            f"only 1 of {scoop.SIZE} SCOOP workers can start, because deap_cmla_scoop.pth was not "
            "loaded; install deap-cmla with pip into the environment that runs SCOOP",
            RuntimeWarning,
            stacklevel=1,
        )
    _defer_heartbeats()
    # A worker connects to the origin with its first task, and is disconnected when it dies.
    socket = _control.execQueue.socket.direct_socket
    return _OriginState(socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | HANDSHAKE_FAILED))


class _TaskRunner(NamedTuple):
    """What SCOOP calls. It times only callables with a `__name__`, and keeps quick ones local."""

    isolation: Isolation | None

    def __call__(self, task: PackedTask) -> PackedOutcome:
        _defer_heartbeats()
        if self.isolation is None:
            return task()
        pool = _get_child_pool(self.isolation)
        pool.submit_packed([task])
        outcome = pool.wait(None)
        assert outcome is not None
        return PackedOutcome(outcome)


@functools.cache
def _get_child_pool(isolation: Isolation) -> ProcessPool:
    """One child process, which is kept for later runs and ends with this process."""
    script = os.path.join(scoop.WORKING_DIRECTORY, scoop.MAIN_MODULE)
    pool = ProcessPool(1, isolation.evaluation_timeout, script)
    atexit.register(pool.close)
    return pool


class ScoopPool(Pool):
    """The workers that `python -m scoop` started, this process among them."""

    def __init__(self, isolation: Isolation | None) -> None:
        self._is_origin_working = scoop.SIZE <= MAX_SIZE_WITH_WORKING_ORIGIN
        self._remote_count = scoop.SIZE - 1
        self.worker_count = self._remote_count + self._is_origin_working
        self.evaluation_timeout = isolation.evaluation_timeout if isolation else None
        self._runner = _TaskRunner(isolation)
        self._state = _get_origin_state()
        self._queue = _control.execQueue
        self._sent_tasks: dict[Any, Task] = {}
        self._local_tasks: deque[Task] = deque()  # the first may be running
        self._child_pool = _get_child_pool(isolation) if isolation else None
        self._is_child_busy = False
        self._is_work_costly = False  # using up stale requests takes longer than cheap items do

    @property
    def is_busy(self) -> bool:
        """Whether tasks are unfinished, so that a new run would be nested in this one."""
        return bool(self._local_tasks or self._sent_tasks)

    def submit(self, tasks: list[Task]) -> None:
        state = self._state
        state.active_pool = self
        is_only_task = len(tasks) == 1 and not self.is_busy and not self._child_pool
        is_origin_idle = not (state.has_open_request or self._local_tasks)
        if is_only_task or (self._is_origin_working and is_origin_idle):
            self._local_tasks.append(tasks[0])
            tasks = tasks[1:]
        for task in tasks:
            future = futures.submit(self._runner, task.pack())
            if future.id[1] != state.next_rank:
                # The script has used SCOOP directly, which consumed our request.
                state.has_open_request, state.has_stale_requests = False, True
            state.next_rank = future.id[1] + 1
            self._sent_tasks[future] = task
            self._forward_futures()
        self._start_child_task()

    def wait(self, timeout: float | None) -> Outcome | None:
        state, deadline = self._state, time.monotonic() + (timeout or math.inf)
        is_idle = False
        try:
            while True:
                if self._sent_tasks:
                    self._read_messages()
                if future := next((future for future in self._sent_tasks if future.isDone), None):
                    del self._sent_tasks[future]
                    return future.result().unpack()
                if state.has_stale_requests and self._is_work_costly and self._sent_tasks:
                    state.has_stale_requests = False
                    self._queue.socket._poll(POLL_MILLISECONDS)
                    continue
                if self._local_tasks and (outcome := self._get_local_outcome()):
                    return outcome
                self._check_connections()
                if time.monotonic() > deadline:
                    return None
                # Tasks also wait at the broker while workers are still starting.
                has_surplus = is_idle or len(self._sent_tasks) > self._remote_count
                if self._is_origin_working and has_surplus and not self._local_tasks:
                    self._request_task()
                is_idle = not self._wait_for_message()
        except Shutdown as error:
            raise WorkerError(WORKER_DIED_MESSAGE) from error

    def cancel(self) -> None:
        """Withdraw what is still at the broker. A remote chunk runs to its time limit."""
        state = self._state
        state.abandoned_futures.update(self._sent_tasks)
        self._sent_tasks.clear()
        self._local_tasks.clear()
        if self._child_pool and self._is_child_busy:
            self._is_child_busy = False
            self._child_pool.cancel()
        with contextlib.suppress(Shutdown):
            self._read_messages()
            while state.abandoned_futures:
                self._request_task()
                if not self._queue.socket._poll(POLL_MILLISECONDS):
                    break
                self._read_messages()

    def _start_child_task(self) -> None:
        if self._child_pool and self._local_tasks and not self._is_child_busy:
            self._is_child_busy = True
            self._child_pool.submit([self._local_tasks[0]])

    def _get_local_outcome(self) -> Outcome | None:
        self._start_child_task()
        outcome = self._child_pool.wait(0) if self._child_pool else self._local_tasks[0]()
        if outcome is not None:
            self._local_tasks.popleft()
            self._is_child_busy = False
            self._is_work_costly = outcome.total_seconds > MIN_TASK_SECONDS * len(outcome.results)
        return outcome

    def _wait_for_message(self) -> bool:
        communicator = self._queue.socket
        if not (self._child_pool and self._is_child_busy):
            return bool(communicator._poll(POLL_MILLISECONDS))
        pipes = [(connection.fileno(), zmq.POLLIN) for connection in self._child_pool.workers]
        communicator.pumpInfoSocket()
        return bool(zmq.zmq_poll([*communicator.poller.sockets, *pipes], POLL_MILLISECONDS))

    def _check_connections(self) -> None:
        state = self._state
        while state.monitor_socket.poll(0):
            # A stray connection fails its handshake just before it is disconnected.
            event = recv_monitor_message(state.monitor_socket)["event"]
            state.lost_connection_count += 1 if event == zmq.EVENT_DISCONNECTED else -1
        if state.lost_connection_count > 0:
            raise WorkerError(WORKER_DIED_MESSAGE)

    def _request_task(self) -> None:
        if not self._state.has_open_request:
            self._queue.requestFuture()
            self._state.has_open_request = True

    def _read_messages(self) -> None:
        state = self._state
        self._queue.updateQueue()
        for future in list(self._queue.movable):
            state.has_stale_requests |= not state.has_open_request
            state.has_open_request = False
            if future in state.abandoned_futures:
                state.abandoned_futures.remove(future)
            elif future in self._sent_tasks and self._is_origin_working and not self._local_tasks:
                self._local_tasks.append(self._sent_tasks.pop(future))
            else:
                continue
            self._queue.remove(future)
            future._delete()
        self._forward_futures()
        state.abandoned_futures = {item for item in state.abandoned_futures if not item.isDone}

    def _forward_futures(self) -> None:
        """Send the broker every task that is queued in this process."""
        while self._queue.movable:
            future = self._queue.movable.popleft()
            if future.id[0] != scoop.worker:
                future._delete()
            self._queue.socket.sendFuture(future)


@functools.cache
def _defer_heartbeats() -> None:
    """SCOOP's heartbeat thread writes to the main thread's socket without a lock, which can
    crash the process. Buffer its message, and send it before the main thread's next one."""
    socket = _control.execQueue.socket.socket
    send = socket.send_multipart
    heartbeats: deque[list[bytes]] = deque(maxlen=1)

    def send_from_main_thread(frames: list[bytes]) -> None:
        if frames[0] == scoopzmq.STATUS_UPDATE:
            heartbeats.append(frames)
            return
        if heartbeats:
            send(heartbeats.pop())
        send(frames)

    socket.send_multipart = send_from_main_thread
