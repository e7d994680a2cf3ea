"""Processor time per evaluation, beside pymoo's. This needs the environment of the peers."""

import time
from collections.abc import Callable
from statistics import geometric_mean

from perf.pareto.discrete import DISCRETE_PROBLEMS
from perf.pareto.numeric import NUMERIC_PROBLEMS
from perf.pareto.peers import PEERS
from perf.pareto.problem import Problem, Recorder
from perf.pareto.runs import run_auto_eda

NAMES = "knapsack", "nk-2", "machines", "tsp", "zdt1", "zdt2", "dtlz2-3", "dtlz2-5"
COLUMNS = {
    "NSGA-II 5000": (PEERS["NSGA-II"][0], 5000),
    "ours 1000": (run_auto_eda, 1000),
    "ours 5000": (run_auto_eda, 5000),
    "ours 25000": (run_auto_eda, 25_000),
}


def measure_microseconds(
    run: Callable[[Recorder, int, int], None], budget: int, problem: Problem
) -> float:
    """The time per evaluation, which includes a few microseconds of the vectorised objective."""
    recorder, start = Recorder(problem), time.process_time()
    run(recorder, budget, 0)
    return 1e6 * (time.process_time() - start) / recorder.evaluation_count


def main() -> None:
    problems = [item for item in DISCRETE_PROBLEMS + NUMERIC_PROBLEMS if item.name in NAMES]
    for run, _ in COLUMNS.values():
        measure_microseconds(run, 300, problems[0])  # Imports are not timed.
    print(f"{'us':10}" + "".join(f"{name:>14}" for name in COLUMNS))
    rows = []
    for problem in problems:
        rows.append([measure_microseconds(*column, problem) for column in COLUMNS.values()])
        print(f"{problem.name:10}" + "".join(f"{cell:14.0f}" for cell in rows[-1]), flush=True)
    means = map(geometric_mean, zip(*rows, strict=True))
    print(f"{'mean':10}" + "".join(f"{mean:14.0f}" for mean in means))


if __name__ == "__main__":
    main()
