"""Killing a worker with its descendants. As a script, a watchdog that does so if the parent dies.

The watchdog is a process, since a thread cannot run while an objective holds the GIL.
"""

import contextlib
import os
import signal
import sys

lazy import psutil


def get_descendants(pid: int) -> list[psutil.Process]:
    """The running descendants of a process, including those in other process groups."""
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def kill_process_tree(pid: int, descendants: list[psutil.Process]) -> None:
    """Kill `descendants`, and the process group of `pid`, which includes its orphans."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)
    for process in descendants:
        with contextlib.suppress(psutil.Error):
            process.kill()


def run_watchdog() -> None:
    """Each line of the input lists the current workers. Kill them when the input is closed."""
    pids: list[int] = []
    for line in sys.stdin:
        pids = list(map(int, line.split()))
    for pid in pids:
        kill_process_tree(pid, get_descendants(pid))


if __name__ == "__main__":
    run_watchdog()
