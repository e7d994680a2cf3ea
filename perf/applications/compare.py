"""The ratio of the best peer's evaluations to ours on one problem."""

from dataclasses import dataclass
from functools import cache
from statistics import median, median_low

from perf.applications.peers import PEERS
from perf.applications.record import get_trace_path
from perf.scoreboard.runs import load_runs
from perf.scoreboard.score import find_best_peers


@dataclass(frozen=True)
class Comparison:
    """Median evaluations to the lower of the two median final values."""

    peer_evaluations: float
    evaluations: float
    is_matched: bool

    @property
    def ratio(self):
        return self.peer_evaluations / self.evaluations


@cache
def load_peer_runs(budget):
    return [run for peer in PEERS for run in load_runs(get_trace_path(peer, budget))]


def find_best_peer(problem, budget):
    runs = [run for run in load_peer_runs(budget) if run.problem == problem.name]
    return find_best_peers(runs, budget)[problem.name]


def compare_runs(problem, runs, budget):
    best_peer = find_best_peer(problem, budget)
    target = min(best_peer.value, median_low(run.best(budget) for run in runs))
    peer_costs = [
        run.cost(target, budget)
        for run in load_peer_runs(budget)
        if (run.problem, run.optimizer) == (problem.name, best_peer.peer)
    ]
    evaluations = median(run.cost(target, budget) for run in runs)
    return Comparison(median(peer_costs), evaluations, target == best_peer.value)
