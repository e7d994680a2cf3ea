"""Counted runs on the mixed problems, and the file that keeps the peers' runs."""

from pathlib import Path

from perf.mixed import synthetic, tuning  # noqa: F401 (they list their problems)
from perf.mixed.optimizers import PEERS, run_auto_eda
from perf.mixed.problem import Problem
from perf.scoreboard.runs import Run, measure

STORE = Path(__file__).parent / "peers.jsonl.gz"
#: Losses below this count as equal, and end a run.
SOLVED = 1e-9


def measure_run(name: str, problem: Problem, seed: int, budget: int) -> Run:
    optimizer = run_auto_eda if name == "ours" else PEERS[name]

    def on_space(objective, size, budget, seed):
        optimizer(problem.space, objective, budget, seed)

    return measure(name, on_space, problem, seed, budget, -SOLVED)
