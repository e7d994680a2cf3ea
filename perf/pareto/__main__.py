"""Compare the evaluations that AutoEDA and its peers need to reach the same hypervolume."""

import argparse
from statistics import geometric_mean

import numpy as np

from deap_cmla.arrays import Floats
from perf.pareto.discrete import DISCRETE_PROBLEMS
from perf.pareto.numeric import NUMERIC_PROBLEMS
from perf.pareto.problem import CHECKPOINTS, Recorder, compute_trace, load_peer_runs
from perf.pareto.runs import run_auto_eda

PROBLEMS = DISCRETE_PROBLEMS + NUMERIC_PROBLEMS
MAX_BUDGET = int(CHECKPOINTS[-1])
DEFAULT_PEERS = ["NSGA-II", "SMS-EMOA", "DEAP"]
#: Each column's budget, and the peers of which it takes the best.
COLUMNS = {
    "best 1000": (1000, DEFAULT_PEERS),
    "best 5000": (5000, DEFAULT_PEERS),
    "NSGA-II 5000": (5000, ["NSGA-II"]),
    "small 1000": (1000, ["NSGA-II-24"]),
    "small 5000": (5000, ["NSGA-II-24"]),
    "Optuna 200": (200, ["Optuna"]),
}


def count_evaluations(trace: Floats, hypervolume: float) -> int:
    """The evaluations after which `trace` reaches `hypervolume`; a miss costs twice the run."""
    is_reached = trace >= hypervolume
    return int(CHECKPOINTS[is_reached.argmax()]) if is_reached.any() else 2 * MAX_BUDGET


def compute_saving(own_traces: list[Floats], peer_traces: list[Floats], budget: int) -> float:
    """The best peer's evaluations to its hypervolume at `budget`, over the median of ours."""
    index = CHECKPOINTS.searchsorted(budget)
    best = max(peer_traces, key=lambda trace: trace[index])
    own_count = np.median([count_evaluations(trace, best[index]) for trace in own_traces])
    return count_evaluations(best, best[index]) / float(own_count)


def print_row(label: str, savings: list[float]) -> None:
    print(f"{label:16}" + "".join(f"{saving:13.1f}x" for saving in savings), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m perf.pareto", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=[p.name for p in PROBLEMS], metavar="NAME")
    options = parser.parse_args()
    records = load_peer_runs()

    print(f"{'':16}" + "".join(f"{name:>14}" for name in COLUMNS))
    groups: dict[str, list[list[float]]] = {"all": [], "held out": [], "discrete": [], "reals": []}
    for problem in PROBLEMS:
        if options.only and problem.name not in options.only:
            continue
        record, traces = records[problem.name], []
        box = np.array(record["ideal"]), np.array(record["reference"])
        for seed in range(100, 100 + options.seeds):
            run_auto_eda(recorder := Recorder(problem), MAX_BUDGET, seed)
            traces.append(np.array(compute_trace(recorder.get_results(), *box)))
        medians = {name: np.median(runs, axis=0) for name, runs in record["traces"].items()}
        savings = [
            compute_saving(traces, [medians[name] for name in names], budget)
            for budget, names in COLUMNS.values()
        ]
        print_row(problem.name + " *" * problem.is_held_out, savings)
        kind = "reals" if problem.kind == "reals" else "discrete"
        for name in ["all", kind] + ["held out"] * problem.is_held_out:
            groups[name].append(savings)
    for name, rows in groups.items():
        if rows:
            print_row(name, [geometric_mean(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
