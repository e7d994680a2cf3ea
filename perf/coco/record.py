"""Run a peer on COCO and store its runs. Stored runs are kept, so the command resumes."""

import argparse

from perf.coco.optimizers import PEERS
from perf.coco.problem import FUNCTIONS, SUITES, CocoProblem
from perf.coco.runs import STORE, measure_run
from perf.mixed.store import append_run, load_runs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m perf.coco.record", description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("dimension", type=int)
    parser.add_argument("budget", type=int)
    parser.add_argument("instances", nargs="+", type=int)
    options, stored = parser.parse_args(), load_runs(STORE)
    problems = [CocoProblem(options.suite, index, options.dimension) for index in FUNCTIONS]
    measure_run(options.peer, problems[0], 1, 12)  # imports stay out of the timings
    for instance in options.instances:
        for problem in problems:
            if (options.peer, problem.name, instance, options.budget) not in stored:
                run = measure_run(options.peer, problem, instance, options.budget)
                append_run(STORE, options.budget, run)


if __name__ == "__main__":
    main()
