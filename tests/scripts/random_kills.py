"""A run on two workers, whose objective kills a worker or the parent at random call numbers."""

import json
import os
import signal
import sys
import time

import numpy as np

from deap_cmla import maximize
from deap_cmla.optimize import reporting

MAX_EVALS = 150
KILL_CALLS = (np.arange(1, 6) * 25 + np.random.default_rng(0).integers(10, size=5)).tolist()
PARENT_KILL_CALLS = KILL_CALLS[1::2]


def compute_score(x):
    return float(np.sin(x @ np.arange(30)) + x.sum())


def score_or_kill(x):
    with open("calls", "ab", buffering=0) as file:
        file.write(b".")
        call_number = file.tell()
    if call_number in KILL_CALLS:
        os.kill(os.getppid() if call_number in PARENT_KILL_CALLS else os.getpid(), signal.SIGKILL)
    time.sleep(0.005)
    return compute_score(x)


if __name__ == "__main__":
    reporting.SAVE_SECONDS = 0  # as for costly evaluations
    print("STARTED", flush=True)
    is_asynchronous = sys.argv[1] == "True"
    options = {"max_evals": MAX_EVALS, "seed": 1}
    trials = maximize(
        score_or_kill, 30, workers=2, asynchronous=is_asynchronous, checkpoint="run.ckpt", **options
    ).history.to_batch()
    serial_trials = maximize(compute_score, 30, **options).history.to_batch()
    report = {
        "trial_ids": trials.trial_ids.tolist(),
        "states": sorted(set(trials.states)),
        "has_correct_values": trials.values[:, 0].tolist() == [*map(compute_score, trials.genes)],
        "equals_serial_run": sorted(trials.genes.tolist()) == sorted(serial_trials.genes.tolist()),
        "worker_count": len(set(trials.workers)),
    }
    print("REPORT", json.dumps(report))
