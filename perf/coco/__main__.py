"""Compare AutoEDA with the best stored peer of each COCO function, in evaluations needed."""

import argparse
from statistics import geometric_mean, median

from perf.coco.optimizers import PEERS
from perf.coco.problem import FUNCTIONS, SUITES, CocoProblem
from perf.coco.runs import PRECISION, STORE, measure_run
from perf.mixed.store import Stored, compute_ratio, load_runs, select_runs
from perf.scoreboard.runs import Run

# These have a low loss at the centre of the box, which is AutoEDA's first candidate.
CENTRED_FUNCTIONS = "f9", "f19"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m perf.coco", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--dimension", type=int, choices=[2, 3, 5, 10, 20, 40], default=10)
    parser.add_argument("--budgets", nargs="+", type=int, default=[300, 3000])
    parser.add_argument("--instances", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--functions", nargs="+", type=int, choices=FUNCTIONS, default=FUNCTIONS)
    parser.add_argument("--batch-size", type=int, default=8, help="AutoEDA's batch_size")
    return parser.parse_args()


def get_loss(run: Run, budget: int) -> float:
    return max(-run.best(budget), PRECISION)


def compare_runs(
    own_runs: list[Run], stored: Stored, budget: int
) -> dict[str, tuple[float, float]]:
    """The median loss and the ratio of each peer that has all instances, the best peer first."""
    results = {}
    for name in PEERS:
        by_instance = {
            run.seed: run for run in select_runs(stored, name, own_runs[0].problem, budget)
        }
        if all(run.seed in by_instance for run in own_runs):
            peer_runs = [by_instance[run.seed] for run in own_runs]
            loss = median(get_loss(run, budget) for run in peer_runs)
            results[name] = loss, compute_ratio(own_runs, peer_runs, budget, PRECISION)
    return dict(sorted(results.items(), key=lambda item: item[1]))


def print_table(runs_by_problem: list[list[Run]], stored: Stored, budget: int) -> None:
    print(f"\n{f'loss at {budget}':22}{'ours':>10}{'best peer':>22}{'ratio':>8}")
    ratios: dict[str, list[float]] = {}
    for own_runs in runs_by_problem:
        line = f"{own_runs[0].problem:22}{median(get_loss(run, budget) for run in own_runs):10.3g}"
        if results := compare_runs(own_runs, stored, budget):
            best_name, best = next(iter(results.items()))
            line += f"{best_name:>12}{best[0]:10.3g}{best[1]:8.2f}"
            results = {"best peer": best, **results}
            if own_runs[0].problem.split("/")[1] not in CENTRED_FUNCTIONS:
                results[f"best peer, without {' and '.join(CENTRED_FUNCTIONS)}"] = best
            for name, (_, ratio) in results.items():
                ratios.setdefault(name, []).append(ratio)
        print(line)
    for name, values in ratios.items():
        print(f"  against {name}: {geometric_mean(values):.2f}x")


def main() -> None:
    options, stored = parse_options(), load_runs(STORE)
    max_budget = max(options.budgets)
    for suite in options.suites:
        problems = [CocoProblem(suite, index, options.dimension) for index in options.functions]
        measure_run("ours", problems[0], 1, 50)  # imports stay out of the timings
        runs_by_problem = [
            [
                measure_run("ours", problem, instance, max_budget, batch_size=options.batch_size)
                for instance in options.instances
            ]
            for problem in problems
        ]
        for budget in options.budgets:
            print_table(runs_by_problem, stored, budget)
        runs = [run for own_runs in runs_by_problem for run in own_runs]
        seconds = sum(run.own_seconds for run in runs) / sum(run.evaluations for run in runs)
        print(f"  own time: {1e6 * seconds:.0f} us per evaluation")


if __name__ == "__main__":
    main()
