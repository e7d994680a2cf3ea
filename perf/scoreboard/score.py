"""The best peer on a problem, and how an optimiser compares with it."""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median, median_low
from typing import Any

import numpy as np

import deap_cmla
from perf.scoreboard import runs
from perf.scoreboard.problems import Problem
from perf.scoreboard.runs import Objective, Run

# Makes the permutation independent of an optimiser's generator with the same seed.
SHUFFLE_STREAM = 104729
#: Increasing functions of a score. `scale` is the magnitude of the best peer's value.
TRANSFORMS = {
    "none": lambda score, scale: score,
    "cube": lambda score, scale: score**3,
    # Logarithmic below 0, where the exponential of a large penalty would underflow.
    "exp": lambda score, scale: (
        math.exp(3 * score / scale) if score >= 0 else 1 - 3 * math.log1p(-score / scale)
    ),
}


@dataclass(frozen=True)
class PeerResult:
    """A peer's median final value, and its median evaluations to that value."""

    peer: str
    value: float
    evaluations: float
    seeds: int


@dataclass(frozen=True)
class Comparison:
    """An optimiser's runs at the value of the best peer."""

    problem: Problem
    peer_result: PeerResult
    budget: int
    runs: list[Run]

    @property
    def costs(self) -> list[int]:
        return [run.cost(self.peer_result.value, self.budget) for run in self.runs]

    @property
    def success_count(self) -> int:
        return sum(cost <= self.budget for cost in self.costs)

    @property
    def is_matched(self) -> bool:
        return self.success_count > len(self.runs) / 2

    @property
    def evaluations(self) -> float:
        return median(self.costs)

    @property
    def ratio(self) -> float:
        return self.peer_result.evaluations / self.evaluations


def load_peer_runs(suite: int | str = 100, budget: int = 10_000) -> list[Run]:
    """The stored runs at the smallest budget that covers `budget`; no peer plans by its budget.

    A peer that was not run so long on a problem competes with its shorter runs.
    """
    longest: list[Run] = []
    for stored in runs.list_stored_budgets(str(suite)):
        loaded_runs = runs.load_runs(runs.get_trace_path(str(suite), stored))
        rerun = {(run.problem, run.optimizer) for run in loaded_runs}
        longest = loaded_runs + [
            run for run in longest if (run.problem, run.optimizer) not in rerun
        ]
        if stored >= budget:
            return longest
    return []


def group_by_optimizer(all_runs: Iterable[Run]) -> dict[str, list[Run]]:
    """The runs of each optimiser."""
    groups = defaultdict(list)
    for run in all_runs:
        groups[run.optimizer].append(run)
    return groups


def find_best_peers(stored: list[Run], budget: int) -> dict[str, PeerResult]:
    """For each problem's name, the peer with the best median value, then the fewest evaluations.

    `find_best_peers(load_peer_runs(100, 1000), 1000)["OneMax"]` has `.value` and `.evaluations`.
    """
    best = {}
    for problem in {run.problem for run in stored}:
        peer_results = []
        for peer, optimizer_runs in group_by_optimizer(
            run for run in stored if run.problem == problem
        ).items():
            value = median_low(run.best(budget) for run in optimizer_runs)
            evaluations = median(run.cost(value, budget) for run in optimizer_runs)
            peer_results.append(PeerResult(peer, value, evaluations, len(optimizer_runs)))
        best[problem] = max(
            peer_results, key=lambda peer_result: (peer_result.value, -peer_result.evaluations)
        )
    return best


def create_strategy(name: str, space: Any, seed: int, without: str | None) -> Any:
    """The named strategy, `without` one member of its portfolio if that is given."""
    strategy = getattr(deap_cmla, name)(space, seed=seed)
    if without is not None:
        members = strategy._emitter.members
        names = [type(member).__name__ for member in members]
        if without not in names:
            raise SystemExit(f"--without must be one of {', '.join(names)}, got {without}")
        del members[names.index(without)]
    return strategy


def compare_problem(
    problem: Problem, peer_result: PeerResult, options: argparse.Namespace
) -> Comparison:
    """Run the strategy of `options` until it reaches the value of `peer_result`."""
    transform, scale = TRANSFORMS[options.transform], abs(peer_result.value) or 1

    def optimize(objective: Objective, size: int, budget: int, seed: int) -> None:
        strategy = create_strategy(options.strategy, size, seed, options.without)
        rng = np.random.default_rng([SHUFFLE_STREAM, seed])
        order = rng.permutation(size) if options.shuffle else np.arange(size)
        deap_cmla.maximize(
            lambda x: transform(objective(x[order]), scale), strategy, max_evals=budget
        )

    own_runs = [
        runs.measure("ours", optimize, problem, seed, options.budget, peer_result.value)
        for seed in range(options.seeds)
    ]
    return Comparison(problem, peer_result, options.budget, own_runs)
