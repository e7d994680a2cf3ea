"""Compare AutoEDA with its peers on mixed spaces, in the loss reached and in their own time."""

import argparse
from collections import defaultdict
from statistics import geometric_mean, median

from perf.mixed import runs, store
from perf.mixed.optimizers import PEERS
from perf.mixed.problem import PROBLEMS, Problem
from perf.scoreboard.runs import Run

BUDGETS = 100, 600, 5000
# Median losses this close count as a tie.
TIE = 1e-3


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m perf.mixed", description=__doc__)
    parser.add_argument("--budgets", nargs="+", type=int, choices=BUDGETS, default=BUDGETS)
    parser.add_argument("--only", nargs="+", choices=[p.name for p in PROBLEMS], metavar="NAME")
    parser.add_argument(
        "--live", action="store_true", help="run NGOpt again, in turn with ours, for fair times"
    )
    return parser.parse_args()


def loss(group: list[Run], budget: int) -> float:
    return median(max(-run.best(budget), runs.SOLVED) for run in group)


def micros(group: list[Run]) -> float:
    return 1e6 * sum(run.own_seconds for run in group) / sum(run.evaluations for run in group)


class Duel:
    """Ours against one peer on one problem, on the seeds that the peer has."""

    def __init__(self, ours: dict[int, Run], theirs: list[Run], budget: int) -> None:
        paired = [ours[run.seed] for run in theirs]
        self.loss, own_loss = loss(theirs, budget), loss(paired, budget)
        tied = abs(self.loss - own_loss) <= TIE * self.loss
        self.outcome = "=" if tied else "+" if own_loss < self.loss else "-"
        ratios = []
        for own, other in zip(paired, theirs, strict=True):
            target = min(other.best(budget), -runs.SOLVED)
            ratios.append(other.cost(target, budget) / own.cost(target, budget))
        self.saving = median(ratios)
        self.times = micros(paired), micros(theirs)


def compare(problem: Problem, budget: int, stored: store.Stored, live: bool) -> dict[str, Duel]:
    """Print the problem's row, and return its duels."""
    peers = {name: store.select_runs(stored, name, problem.name, budget) for name in PEERS}
    seeds = sorted({run.seed for group in peers.values() for run in group})
    ours = {seed: runs.measure_run("ours", problem, seed, budget) for seed in seeds}
    if live:
        peers["NGOpt"] = [runs.measure_run("NGOpt", problem, 0, budget)]
    duels = {name: Duel(ours, group, budget) for name, group in peers.items() if group}
    cells = "".join(f"{duel.loss:11.4g} {duel.outcome}" for duel in duels.values())
    print(f"{problem.name:25}{loss(list(ours.values()), budget):10.4g}{cells}", flush=True)
    return duels


def summarise(title: str, rows: list[dict[str, Duel]]) -> None:
    by_peer = defaultdict(list)
    for row in rows:
        for name, duel in row.items():
            by_peer[name].append(duel)
        by_peer["best peer"].append(min(row.values(), key=lambda duel: (duel.loss, duel.saving)))
    print(f"{title:25}{'won':>5}{'tied':>5}{'lost':>5}{'saving':>8}{'our us':>8}{'its us':>8}")
    for name in sorted(by_peer, key="best peer".__eq__):
        duels = by_peer[name]
        counts = "".join(f"{sum(duel.outcome == sign for duel in duels):5}" for sign in "+=-")
        saving = geometric_mean(duel.saving for duel in duels)
        times = "".join(f"{geometric_mean(d.times[side] for d in duels):8.0f}" for side in (0, 1))
        print(f"  {name:23}{counts}{saving:7.1f}x{times * (name in PEERS)}")


def main() -> None:
    options, stored = parse_options(), store.load_runs(runs.STORE)
    chosen = [p for p in PROBLEMS if options.only is None or p.name in options.only]
    for name in ["ours"] + ["NGOpt"] * options.live:
        runs.measure_run(name, chosen[0], 0, 50)  # imports stay out of the timings
    for budget in options.budgets:
        names = [name for name in PEERS if store.select_runs(stored, name, chosen[0].name, budget)]
        print(f"\n{f'loss at {budget}':25}{'ours':>10}" + "".join(f"{n:>11}  " for n in names))
        rows = {problem: compare(problem, budget, stored, options.live) for problem in chosen}
        if held_out := [row for problem, row in rows.items() if problem.held_out]:
            summarise("held out", held_out)
        summarise("all", list(rows.values()))


if __name__ == "__main__":
    main()
