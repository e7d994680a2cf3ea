"""Compare `maximize` on its defaults with the stored runs of the best peer on each family."""

import argparse
from functools import partial
from statistics import geometric_mean

from deap_cmla import Choice, maximize
from perf.applications.compare import compare_runs, find_best_peer
from perf.applications.problems import PARTS
from perf.applications.record import BUDGETS
from perf.scoreboard.runs import measure
from perf.scoreboard.score import create_strategy


def run_auto_eda(objective, size, budget, seed, value_count, without):
    space = size if value_count == 2 else Choice(range(value_count), size=size)
    maximize(objective, create_strategy("AutoEDA", space, seed, without), max_evals=budget)


def compare_problem(problem, options):
    """Print a line, and return the comparison at each budget."""
    best_peers = [find_best_peer(problem, budget) for budget in BUDGETS]
    optimizer = partial(run_auto_eda, value_count=problem.value_count, without=options.without)
    # A larger budget only extends a run, so one run serves both budgets.
    target = max(best_peer.value for best_peer in best_peers)
    runs = [
        measure("AutoEDA", optimizer, problem, seed, max(BUDGETS), target)
        for seed in range(options.seeds)
    ]
    comparisons = [compare_runs(problem, runs, budget) for budget in BUDGETS]
    cells = [
        f"{best_peer.peer:>12}{comparison.ratio:7.2f}{' ' if comparison.is_matched else '*'}"
        for best_peer, comparison in zip(best_peers, comparisons, strict=True)
    ]
    print(f"{problem.name:24}{problem.size:4} x {problem.value_count}", *cells, flush=True)
    return comparisons


def main():
    parser = argparse.ArgumentParser(prog="python -m perf.applications", description=__doc__)
    parser.add_argument("--part", choices=PARTS, help="default: both")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--without", metavar="MEMBER", help="omit a member, such as TabuSearch")
    options = parser.parse_args()
    print("* marks a median final value below the peer's")
    for part in [options.part] if options.part else PARTS:
        print(f"\n{part:32}", *(f"{f'budget {budget}':>19} " for budget in BUDGETS))
        rows = [compare_problem(problem, options) for problem in PARTS[part]]
        for budget, comparisons in zip(BUDGETS, zip(*rows, strict=True), strict=True):
            mean = geometric_mean(comparison.ratio for comparison in comparisons)
            matched_count = sum(comparison.is_matched for comparison in comparisons)
            print(f"{budget}: geometric mean {mean:.2f}x, matched {matched_count} of {len(rows)}")


if __name__ == "__main__":
    main()
