"""A multi-objective problem, and the hypervolume of a run on it."""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import moocore
import numpy as np

from deap_cmla.arrays import Array, Floats

PEER_RUNS_PATH = Path(__file__).with_name("peers.json.gz")
#: The numbers of evaluations after which a run's hypervolume is taken.
CHECKPOINTS = np.unique(np.r_[np.geomspace(10, 5000, 120).round().astype(int), 200, 1000])


@dataclass(frozen=True)
class Problem:
    """`evaluate` maps rows to a tuple of columns: the objectives to minimise, then any violation.

    `level_count` is the number of values of a choice, or the size of a subset. Reals lie in [0, 1].
    """

    name: str
    kind: Literal["bits", "choices", "permutation", "subset", "reals"]
    size: int
    evaluate: Callable[[Array], tuple[Array, ...]]
    objective_count: int = 2
    level_count: int = 2
    is_constrained: bool = False
    is_held_out: bool = False


class Recorder:
    """The objective of one run, which keeps every result: a row of values, then the violation."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.blocks: list[Floats] = []
        self.evaluation_count = 0

    def __call__(self, rows: Array) -> Floats:
        block = np.zeros((len(rows), self.problem.objective_count + 1))
        columns = self.problem.evaluate(rows)
        block[:, : len(columns)] = np.column_stack(columns)
        block[:, -1] = block[:, -1].clip(0)
        self.blocks.append(block)
        self.evaluation_count += len(rows)
        return block

    def get_results(self) -> Floats:
        return np.vstack(self.blocks)


def load_peer_runs() -> Any:
    """For each problem's name: `ideal`, `reference`, and `traces` by peer and seed."""
    return json.loads(gzip.decompress(PEER_RUNS_PATH.read_bytes()))


def compute_trace(results: Floats, ideal: Floats, reference: Floats) -> list[float]:
    """The hypervolume of the feasible results at each checkpoint, as a share of the whole box."""
    points = (results[:, :-1] - ideal) / (reference - ideal)
    points[results[:, -1] > 0] = 1
    front, trace, start = points[:0], [], 0
    for stop in CHECKPOINTS[len(points) >= CHECKPOINTS]:
        front = moocore.filter_dominated(np.vstack([front, points[start:stop]]))
        trace.append(round(float(moocore.hypervolume(front, ref=1)), 7))
        start = stop
    return trace
