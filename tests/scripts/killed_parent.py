"""Is killed, or gets Ctrl-C, while two workers and their child processes are busy."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from deap_cmla import parallel


def work(parent_pids):
    for parent_pid in parent_pids:
        child = subprocess.Popen(["sleep", "600"])
        detached = subprocess.Popen(["sleep", "600"], start_new_session=True)
        print("PIDS", os.getpid(), child.pid, detached.pid, flush=True)
        Path(str(os.getpid())).touch()
        while len(os.listdir()) < 2:
            time.sleep(0.01)
        if str(os.getpid()) == min(os.listdir()):
            # A terminal sends Ctrl-C to the foreground process group.
            os.killpg(parent_pid, signal.SIGKILL if sys.argv[1] == "kill" else signal.SIGINT)
        yield ctypes.PyDLL(None).sleep(600)  # holds the GIL


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with parallel.Dispatcher(work, workers=2) as dispatch:
            list(dispatch([os.getpid()] * 2))
    except KeyboardInterrupt:
        print("INTERRUPTED")
