"""How near `maximize` on its defaults comes to each public file's best known value."""

import csv
from statistics import median

from deap_cmla import benchmarks, maximize
from perf.scoreboard.problems import INSTANCES

BUDGET = 1_000_000
SEEDS = 5


def main() -> None:
    print(
        f"{'file':46}{'size':>5}{'best known':>12}{'hits':>6}{'median evaluations':>20}{'gap':>8}"
    )
    with open(INSTANCES / "INDEX.tsv", encoding="utf-8", newline="") as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    for row in rows:
        problem, best_value = benchmarks.from_file(INSTANCES / row["path"]), int(row["best_value"])
        target = best_value
        if isinstance(problem, benchmarks.GraphColoring):
            problem = benchmarks.GraphColoring.from_file(INSTANCES / row["path"], best_value)
            target = 0
        results = [
            maximize(problem, problem.space, max_evals=BUDGET, target=target, seed=seed)
            for seed in range(SEEDS)
        ]
        success_count = sum(result.reason == "target" for result in results)
        cost = median(result.evaluations for result in results)
        gap = (target - median(result.value for result in results)) / best_value
        successes = f"{success_count}/{SEEDS}"
        line = f"{row['path']:46}{problem.size:5}{best_value:12}{successes:>6}{cost:20,}"
        print(f"{line}{gap:8.2%}", flush=True)


if __name__ == "__main__":
    main()
