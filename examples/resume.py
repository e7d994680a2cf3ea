"""A run that crashes, resumes from its checkpoint, and gives the result of an uninterrupted run."""

import itertools
import tempfile
from pathlib import Path

from deap_cmla import benchmarks, maximize

landscape = benchmarks.NKLandscape(40, 4, seed=1)
calls = itertools.count(1)


def evaluate_unreliably(bits):
    if next(calls) == 1234:
        raise ConnectionError("lost the connection to the simulator")
    return landscape(bits)


def run_search(objective, checkpoint=None):
    return maximize(objective, landscape.size, max_evals=3000, seed=1, checkpoint=checkpoint)


# A real script keeps its checkpoint at a fixed path, and is simply started again.
with tempfile.TemporaryDirectory() as directory:
    checkpoint = Path(directory) / "run.ckpt"
    try:
        run_search(evaluate_unreliably, checkpoint)
    except ConnectionError as error:
        print(f"crashed after {error.result.evaluations} evaluations, at {error.result.value:.6f}")
    resumed = run_search(evaluate_unreliably, checkpoint)

uninterrupted = run_search(landscape)
print(f"resumed:       {resumed.value:.6f} after {resumed.evaluations} evaluations")
print(f"uninterrupted: {uninterrupted.value:.6f} after {uninterrupted.evaluations} evaluations")
