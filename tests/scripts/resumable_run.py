"""A run with a checkpoint, which kills itself at a given call and logs every call."""

import json
import os
import signal
import sys
import time

import numpy as np


def main(strategy, checkpoint, log, fatal_call):
    calls = 0
    syncs = []
    # By this clock a call takes 30 ms and a sync 5 ms, so that the test need not wait.
    time.monotonic = time.perf_counter = lambda: 0.03 * calls + 0.005 * len(syncs)
    os.fsync = syncs.append
    import deap_cmla

    def objective(x):
        nonlocal calls
        calls += 1
        if calls == int(fatal_call):
            os.kill(os.getpid(), signal.SIGKILL)
        print("".join(map(str, x)), file=file, flush=True)
        return np.sin(x @ np.arange(40)) + x.sum()

    with open(log, "w") as file:
        kind = getattr(deap_cmla, strategy)
        result = deap_cmla.maximize(
            objective, kind(40, seed=1), max_evals=1500, checkpoint=checkpoint
        )
    print(json.dumps([result.x.tolist(), result.value, result.evaluations, list(result.logbook)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
