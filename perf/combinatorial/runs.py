"""Counted runs, the store of the peers' runs, and the ratio of evaluations."""

import gzip
import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low

from perf.combinatorial.peers import Optimizer
from perf.combinatorial.permutation_problems import Array
from perf.combinatorial.problems import Problem

BUDGETS = 1_000, 10_000
STORE_PATH = Path(__file__).with_name("peers.json.gz")

#: The evaluation count and the cost at each improvement.
Trace = list[tuple[int, float]]


class _RunFinished(BaseException):
    """Ends a run from inside the cost function."""


@dataclass
class Run:
    trace: Trace = field(default_factory=list)
    evaluation_count: int = 0
    own_seconds: float = 0.0


def measure_run(
    optimizer: Optimizer, problem: Problem, budget: int, seed: int, target: float = -math.inf
) -> Run:
    """Run `optimizer` for `budget` evaluations, or until the cost is at most `target`."""
    cost, run = problem.create_cost(seed), Run()

    def count_evaluation(x: Array) -> float:
        start = time.process_time()
        value = cost(x)
        run.evaluation_count += 1
        if not run.trace or value < run.trace[-1][1]:
            run.trace.append((run.evaluation_count, value))
        run.own_seconds -= time.process_time() - start
        if run.evaluation_count == budget or value <= target:
            raise _RunFinished
        return value

    run.own_seconds -= time.process_time()
    with suppress(_RunFinished):
        optimizer(count_evaluation, problem, budget, seed)
    run.own_seconds += time.process_time()
    return run


def load_store() -> dict[str, dict[str, list[Trace]]]:
    """The peers' traces, by "problem/budget" and by peer."""
    return json.loads(gzip.decompress(STORE_PATH.read_bytes())) if STORE_PATH.exists() else {}


def save_store(store: dict[str, dict[str, list[Trace]]]) -> None:
    text = json.dumps(store, separators=(",", ":"))
    STORE_PATH.write_bytes(gzip.compress(text.encode(), mtime=0))


def get_final_cost(traces: list[Trace]) -> float:
    """The median of the final costs."""
    return median_low(trace[-1][1] for trace in traces)


def count_evaluations(traces: list[Trace], target: float) -> float:
    """The median number of evaluations to a cost of at most `target`."""
    return median_low(
        next((count for count, value in trace if value <= target), math.inf) for trace in traces
    )


def select_best_peer(traces_by_peer: dict[str, list[Trace]]) -> str:
    """The peer with the lowest median final cost, and then the fewest evaluations to it."""
    costs = {peer: get_final_cost(traces) for peer, traces in traces_by_peer.items()}
    return min(costs, key=lambda p: (costs[p], count_evaluations(traces_by_peer[p], costs[p])))


def compute_ratio(peer_traces: list[Trace], own_traces: list[Trace]) -> float:
    """The peer's evaluations over ours, to the worse of the two median final costs."""
    target = max(get_final_cost(peer_traces), get_final_cost(own_traces))
    return count_evaluations(peer_traces, target) / count_evaluations(own_traces, target)
