"""The search for a problem's solution, and for a graph's fewest colours."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from deap_cmla.benchmarks import GraphColoring, MaxSat
from deap_cmla.benchmarks.loading import Problem
from deap_cmla.optimize import Result, Terminated, maximize
from deap_cmla.strategies.base import Strategy


@dataclass(frozen=True)
class Solver:
    """How to search, and within which limits."""

    strategy: type[Strategy]
    seed: int
    max_evals: int | None
    max_seconds: float | None
    workers: int
    checkpoint: Path | None

    def solve(self, problem: Problem) -> Result:
        """One run, which ends early at a score that cannot be beaten."""
        target = 0 if isinstance(problem, GraphColoring) else None
        try:
            return maximize(
                problem,
                self.strategy(problem.space or problem.size, seed=self.seed),
                max_evals=self.max_evals,
                max_seconds=self.max_seconds,
                target=problem.upper_bound if isinstance(problem, MaxSat) else target,
                workers=self.workers,
                checkpoint=self.checkpoint,
            )
        except Terminated as termination:
            if termination.result is None:
                raise
            return termination.result  # the command prints it, and then exits

    def minimize_color_count(self, graph: GraphColoring) -> Result:
        """Run again with one colour fewer after each success, all within the same limits.

        The result is the last success, with the evaluations of all runs and why they ended.
        """
        start_time = time.monotonic()
        best = self.solve(graph)
        evaluation_count, reason = best.evaluations, best.reason
        try:
            while reason == "target" and (colors := len(set(best.x)) - 1) >= 2:
                solver = self._create_remaining_solver(
                    evaluation_count, time.monotonic() - start_time, f".{colors}-colors"
                )
                if isinstance(solver, str):
                    reason = solver
                    break
                result = solver.solve(GraphColoring(graph.size, graph.edges, colors))
                evaluation_count, reason = evaluation_count + result.evaluations, result.reason
                if result.value == 0:
                    best = result
        except KeyboardInterrupt:
            reason = "interrupted"
        return replace(best, evaluations=evaluation_count, reason=reason)

    def _create_remaining_solver(
        self, evaluations: int, seconds: float, suffix: str
    ) -> Solver | str:
        """A solver for what is left of the limits, or the name of the limit that is used up."""
        solver = replace(
            self,
            max_evals=self.max_evals and self.max_evals - evaluations,
            max_seconds=self.max_seconds and self.max_seconds - seconds,
            checkpoint=self.checkpoint and Path(f"{self.checkpoint}{suffix}"),
        )
        for limit, remaining in (
            ("max_evals", solver.max_evals),
            ("max_seconds", solver.max_seconds),
        ):
            if remaining is not None and remaining <= 0:
                return limit
        return solver
