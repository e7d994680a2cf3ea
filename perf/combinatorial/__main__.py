"""Compare AutoEDA with the best stored peer on each problem. README.md describes the method."""

import argparse
from statistics import geometric_mean

from deap_cmla import Permutation, Subset, minimize
from perf.combinatorial import runs
from perf.combinatorial.permutation_problems import Cost
from perf.combinatorial.problems import SUITES, Problem


def run_auto_eda(cost: Cost, problem: Problem, budget: int, seed: int) -> None:
    variable: Permutation | Subset = Permutation(problem.size)
    if problem.size_range is not None:
        min_size, max_size = problem.size_range
        variable = Subset(problem.size, min_size=min_size, max_size=max_size)
    minimize(cost, variable, max_evals=budget, seed=seed)


def compare_suite(suite: str, budget: int, seed_count: int) -> None:
    """Print a row for each problem, and the geometric means of the ratios."""
    store, ratios = runs.load_store(), dict[Problem, float]()
    print(f"{suite + f', {budget:,} evaluations':36}{'best peer':20}{'its cost':>10}", end="")
    print(f"{'reached':>9}{'ratio':>7}{'us/eval':>9}")
    for problem in SUITES[suite]:
        traces_by_peer = store[f"{problem.name}/{budget}"]
        peer = runs.select_best_peer(traces_by_peer)
        target = runs.get_final_cost(traces_by_peer[peer])
        own = [
            runs.measure_run(run_auto_eda, problem, budget, s, target) for s in range(seed_count)
        ]
        ratios[problem] = runs.compute_ratio(traces_by_peer[peer], [run.trace for run in own])
        hit_count = sum(run.trace[-1][1] <= target for run in own)
        seconds = sum(run.own_seconds for run in own) / sum(run.evaluation_count for run in own)
        label = problem.name + " (held out)" * problem.is_held_out
        print(f"{label:36}{peer:20}{target:10.6g}{f'{hit_count}/{seed_count}':>9}", end="")
        print(f"{ratios[problem]:7.2f}{1e6 * seconds:9.0f}", flush=True)
    held_out = geometric_mean(ratio for problem, ratio in ratios.items() if problem.is_held_out)
    print(f"geometric mean {geometric_mean(ratios.values()):.2f}, held out {held_out:.2f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument(
        "--budgets", nargs="+", type=int, choices=runs.BUDGETS, default=runs.BUDGETS
    )
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for suite in options.suites:
        for budget in options.budgets:
            compare_suite(suite, budget, options.seeds)


if __name__ == "__main__":
    main()
