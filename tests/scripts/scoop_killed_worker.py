"""Kills SCOOP's other worker while it is busy or idle, and prints how the work ended."""

import os
import signal
import sys
import time

import scoop

from deap_cmla import parallel


def work(items):
    for item in items:
        time.sleep(0.005)
        if item < 0 and not scoop.IS_ORIGIN:
            os.kill(os.getpid(), signal.SIGKILL)
        yield os.getpid()


if __name__ == "__main__":
    with parallel.Dispatcher(work) as dispatch:
        worker_pids = set()
        while not worker_pids:
            worker_pids = {pid for part in dispatch(range(20)) for pid in part} - {os.getpid()}
        if sys.argv[1] == "idle":
            os.kill(worker_pids.pop(), signal.SIGKILL)
        try:
            list(dispatch([-1] * 40))
        except parallel.WorkerError as error:
            print("REPORT", error)
