"""Processor time outside the objective, for `maximize` on its defaults and for the peers.

Every run spends 10,000 evaluations on a 100-bit problem of the scoreboard, even past the optimum.
It needs the environment of perf/install_peers.sh.
"""

from statistics import mean

from deap_cmla import maximize
from perf.scoreboard import problems, runs
from perf.scoreboard.peers import PEERS
from perf.scoreboard.runs import Objective

BUDGET = 10_000


def run_auto_eda(objective: Objective, size: int, budget: int, seed: int) -> None:
    maximize(objective, size, max_evals=budget, seed=seed)


def main() -> None:
    optimizers = {"AutoEDA": run_auto_eda, **PEERS}
    # pateda's PBIL is slower than its UMDA; gomea and EDAspy have no builds for Python 3.15.
    for name in "pateda-PBIL", "gomea", "EDAspy-UMDA":
        del optimizers[name]
    suite_problems = [problem for problem in problems.list_problems(100) if problem.size == 100]
    microseconds: dict[str, list[float]] = {name: [] for name in optimizers}
    for name, optimizer in optimizers.items():
        # A warm-up run excludes imports from the timings.
        runs.measure(name, optimizer, suite_problems[0], 0, 200, None)
    for problem in suite_problems:
        for name, optimizer in optimizers.items():
            run = runs.measure(name, optimizer, problem, 0, BUDGET, None)
            microseconds[name].append(1e6 * run.own_seconds / run.evaluations)
    print(f"{'us an evaluation':18}{'mean':>8}{'min':>8}{'max':>8}{'over ours':>11}")
    for name, times in microseconds.items():
        ratio = mean(times) / mean(microseconds["AutoEDA"])
        print(f"{name:18}{mean(times):8.1f}{min(times):8.1f}{max(times):8.1f}{ratio:11.2f}")


if __name__ == "__main__":
    main()
