"""Counted runs on COCO, and the file that stores the peers' runs."""

from pathlib import Path

from perf.coco.optimizers import PEERS
from perf.coco.problem import CocoProblem
from perf.mixed.optimizers import run_auto_eda
from perf.scoreboard.runs import Run, measure

STORE = Path(__file__).parent / "peers.jsonl.gz"
#: COCO's final target. Losses below it count as equal, and end a run.
PRECISION = 1e-8


def measure_run(name: str, problem: CocoProblem, instance: int, budget: int, **options: int) -> Run:
    optimizer, space = PEERS.get(name, run_auto_eda), problem.space

    def run_on_space(objective, size, budget, seed):
        optimizer(space, objective, budget, seed, **options)

    return measure(name, run_on_space, problem, instance, budget, -PRECISION)
