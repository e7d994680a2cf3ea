"""Starts one host's workers, in place of `scoop.launch`, and exits with the script's status.

Usage: python -m deap_cmla_scoop.supervisor WORKER_COUNT VERBOSITY [arguments of scoop.bootstrap]
"""

import contextlib
import os
import platform
import signal
import subprocess
import sys
import threading
import time

lazy import psutil

POLL_SECONDS = 0.25
# A terminal or SLURM signals every process, and a second signal would interrupt the script's
# shutdown. So a signal is forwarded only if the script is still running after this delay.
SIGNAL_DELAY_SECONDS = 2.0
KILL_DELAY_SECONDS = 8.0


def terminate_with_parent() -> None:
    """Send this process SIGTERM once its parent has ended, even by SIGKILL."""
    parent_pid = os.getppid()

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(POLL_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)
        # A script that handles the signal then blocks for ever on the broker, which is gone.
        time.sleep(KILL_DELAY_SECONDS)
        _stop_descendants([])
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()


def warn_on_failure(process: subprocess.Popen[bytes], name: str, is_over: threading.Event) -> None:
    """Print a warning if `process` fails before `is_over` is set."""

    def wait_for_exit() -> None:
        if (status := process.wait()) and not is_over.is_set():
            message = f"{name} exited with status {status}"
            print(f"warning: SCOOP has fewer workers than requested: {message}", file=sys.stderr)

    threading.Thread(target=wait_for_exit, daemon=True).start()


def supervise_workers(worker_count: int, arguments: list[str]) -> int:
    """Run the workers until the script has ended, and return the exit status."""
    command = [sys.executable, "-m", "scoop.bootstrap.__main__"]
    # The script's own arguments follow --backend, and may include an "--origin" of their own.
    options = arguments[: next(i for i, item in enumerate(arguments) if item[:10] == "--backend=")]
    has_origin = "--origin" in options
    workers = [subprocess.Popen(command + arguments)]
    if has_origin:
        arguments.remove("--origin")
    workers += [subprocess.Popen(command + arguments) for _ in range(worker_count - 1)]
    awaited_workers = workers[:1] if has_origin else workers
    is_over = threading.Event()
    for worker in workers[has_origin:]:
        warn_on_failure(worker, f"worker {worker.pid} on {platform.node()}", is_over)

    def terminate_workers(*_: object) -> None:
        is_over.set()
        for worker in awaited_workers:
            timer = threading.Timer(SIGNAL_DELAY_SECONDS if has_origin else 0, worker.terminate)
            timer.daemon = True
            timer.start()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the launcher follows it with SIGTERM
    signal.signal(signal.SIGTERM, terminate_workers)
    terminate_with_parent()
    statuses = [worker.wait() for worker in awaited_workers]
    is_over.set()
    _stop_descendants(workers)
    status = statuses[0] if has_origin else 0
    return status if status >= 0 else 128 - status


def _stop_descendants(workers: list[subprocess.Popen[bytes]]) -> None:
    descendants = psutil.Process().children(recursive=True)
    # An idle worker exits by itself, flushes its output and stops its own children.
    deadline = time.monotonic() + POLL_SECONDS
    for worker in workers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(max(0.0, deadline - time.monotonic()))
    for process in reversed(descendants):
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    sys.exit(supervise_workers(int(sys.argv[1]) or os.process_cpu_count() or 1, sys.argv[3:]))
