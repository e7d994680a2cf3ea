"""Run the peers and store their traces. Stored runs are kept, so the command resumes."""

import argparse
from functools import partial
from pathlib import Path

from perf.applications.peers import PEERS
from perf.applications.problems import PARTS
from perf.scoreboard.runs import load_runs, measure, save_runs

BUDGETS = 500, 5000
SEED_COUNTS = {"annealing": 15, "gomea": 5, "eaSimple": 3, "nevergrad": 3}


def get_trace_path(peer, budget):
    """Only annealing depends on the budget. The others' short runs are prefixes of long ones."""
    return Path(__file__).parent / "traces" / f"{peer}-{get_run_length(peer, budget)}.jsonl.gz"


def get_run_length(peer, budget):
    return budget if peer == "annealing" else max(BUDGETS)


def record_peer(peer, budget):
    path = get_trace_path(peer, budget)
    stored = {(run.problem, run.seed): run for run in load_runs(path)}
    for problem in PARTS["tuning"] + PARTS["held-out"]:
        if peer == "gomea" and problem.value_count > 2:
            continue
        optimizer = partial(PEERS[peer], value_count=problem.value_count)
        for seed in range(SEED_COUNTS[peer]):
            if (problem.name, seed) not in stored:
                run = measure(peer, optimizer, problem, seed, get_run_length(peer, budget), None)
                stored[problem.name, seed] = run
        save_runs(path, stored.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="+", choices=PEERS)
    for peer in parser.parse_args().peers:
        for budget in BUDGETS:
            record_peer(peer, budget)


if __name__ == "__main__":
    main()
