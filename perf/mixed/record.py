"""Run a peer and store its runs. Stored runs are kept, so the command resumes.

It needs the environment of perf/install_peers.sh. README.md beside it lists the commands used.
"""

import argparse

from perf.mixed import runs, store
from perf.mixed.optimizers import PEERS
from perf.mixed.problem import PROBLEMS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m perf.mixed.record", description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("budget", type=int)
    parser.add_argument("seeds", type=int)
    options = parser.parse_args()
    stored = store.load_runs(runs.STORE)
    runs.measure_run(options.peer, PROBLEMS[0], 0, 2)  # imports stay out of the timings
    for seed in range(options.seeds):
        for problem in PROBLEMS:
            if (options.peer, problem.name, seed, options.budget) not in stored:
                store.append_run(
                    runs.STORE,
                    options.budget,
                    runs.measure_run(options.peer, problem, seed, options.budget),
                )


if __name__ == "__main__":
    main()
