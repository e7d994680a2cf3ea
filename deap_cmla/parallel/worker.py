"""A local worker process: the parent's handle to it, and its main loop."""

import contextlib
import multiprocessing.connection
import os
import pickle
import runpy
import signal
import subprocess
import sys
import time
from typing import Any, NamedTuple

from deap_cmla.parallel.outcome import get_process_id
from deap_cmla.parallel.process_tree import get_descendants, kill_process_tree
from deap_cmla.parallel.tasks import UNKNOWN_INDEX, PackedTask

_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from deap_cmla.parallel.worker import serve_tasks; serve_tasks(int(sys.argv[1]))"
)


class WorkerOptions(NamedTuple):
    """The first message to a worker."""

    argv: list[str]
    script: str | None  # imported first, for functions that are pickled by name
    reports_progress: bool


class Progress(NamedTuple):
    """The item that a worker is evaluating, and `time.monotonic()` when it started."""

    item_index: int
    start_time: float


class Worker:
    """A process that runs one task at a time, in a process group of its own.

    It sends None when it is ready, then for each task any `Progress` and a `PackedOutcome`.
    """

    def __init__(self, index: int, options: WorkerOptions, environment: dict[str, str]) -> None:
        self.connection, child_end = multiprocessing.Pipe()
        with child_end:
            handle = child_end.fileno()
            inheritance: dict[str, Any] = {"pass_fds": [handle]}
            if sys.platform == "win32":
                os.set_handle_inheritable(handle, True)
                attributes = {"handle_list": [handle]}
                inheritance = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList=attributes)}
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, str(handle), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                env=environment,
                process_group=0,  # Ctrl-C then reaches only the parent
                **inheritance,
            )
            self.connection.send(options)
        self.index = index
        # A replacement has the same ID, so that a timeline has one row for each index.
        self.worker_id = f"{get_process_id()}/{index}"
        self.is_ready = False
        self.task: PackedTask | None = None
        self.progress = Progress(UNKNOWN_INDEX, 0.0)
        self.has_started_item = False

    def send_task(self, task: PackedTask) -> None:
        """Start `task`. Raises OSError if the process has died."""
        self.connection.send_bytes(pickle.dumps((task.task_id, task.data)))
        self.task, self.has_started_item = task, False
        self.progress = Progress(UNKNOWN_INDEX, time.monotonic())

    def kill(self) -> None:
        """Kill the process and its descendants, and wait for it."""
        is_running = self.process.poll() is None
        kill_process_tree(self.process.pid, get_descendants(self.process.pid) if is_running else [])
        self.process.wait()
        self.connection.close()

    def describe_exit(self) -> str:
        """How the process ended, for an error message."""
        status = self.process.wait()
        if status >= 0:
            return f"exited with status {status}"
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def serve_tasks(handle: int) -> None:
    """Run tasks until the parent closes the connection."""
    if sys.platform == "win32":
        connection = multiprocessing.connection.PipeConnection(handle)
    else:
        os.set_inheritable(handle, False)
        connection = multiprocessing.connection.Connection(handle)

    def send_progress(index: int) -> None:
        connection.send(Progress(index, time.monotonic()))

    options: WorkerOptions = connection.recv()
    sys.argv = options.argv
    if options.script:
        namespace = runpy.run_path(options.script, run_name="SCOOP_WORKER")
        vars(sys.modules["__main__"]).update(namespace)
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send(None)
        while True:
            task = PackedTask(*connection.recv())
            outcome = task(send_progress if options.reports_progress else None)
            sys.stdout.flush()  # the objective's output must survive a later kill
            connection.send_bytes(pickle.dumps(outcome))
