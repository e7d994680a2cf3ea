"""Store the peers' runs on the problems that lack them. This needs the peers' environment."""

import gzip
import json
from typing import Any

import moocore
import numpy as np

from perf.pareto.discrete import DISCRETE_PROBLEMS
from perf.pareto.numeric import NUMERIC_PROBLEMS
from perf.pareto.peers import PEERS, evaluate_rows, sample_rows
from perf.pareto.problem import PEER_RUNS_PATH, Problem, Recorder, compute_trace, load_peer_runs


def record_problem(problem: Problem) -> dict[str, Any]:
    """The box in which hypervolumes are taken, and each peer's trace for each seed."""
    runs: dict[str, list[Any]] = {}
    for name, (run_peer, budget, seed_count) in PEERS.items():
        for seed in range(seed_count):
            run_peer(recorder := Recorder(problem), budget, seed)
            runs.setdefault(name, []).append(recorder.get_results()[:budget])
    results = np.vstack([run for peer_runs in runs.values() for run in peer_runs])
    front = moocore.filter_dominated(results[results[:, -1] == 0, :-1])
    ideal, nadir = front.min(axis=0), front.max(axis=0)
    uniform = evaluate_rows(Recorder(problem), sample_rows(problem, 1000, 0))[:, :-1]
    reference = np.maximum(nadir + 0.1 * (nadir - ideal), np.median(uniform, axis=0))
    traces = {
        name: [compute_trace(run, ideal, reference) for run in peer_runs]
        for name, peer_runs in runs.items()
    }
    return {"ideal": ideal.tolist(), "reference": reference.tolist(), "traces": traces}


def main() -> None:
    records = load_peer_runs() if PEER_RUNS_PATH.exists() else {}
    for problem in DISCRETE_PROBLEMS + NUMERIC_PROBLEMS:
        if problem.name not in records:
            records[problem.name] = record_problem(problem)
            PEER_RUNS_PATH.write_bytes(gzip.compress(json.dumps(records).encode(), mtime=0))


if __name__ == "__main__":
    main()
