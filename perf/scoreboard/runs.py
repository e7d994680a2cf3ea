"""One measured run of an optimiser, and the files that store the peers' runs."""

import gzip
import json
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Objective = Callable[[Sequence[int]], float]
Optimizer = Callable[[Objective, int, int, int], object]  # objective, size, budget, seed

TRACES = Path(__file__).parent / "traces"


@dataclass
class Run:
    """`improvements` holds (evaluation, value) for each new best; evaluations count from 1."""

    problem: str
    optimizer: str
    seed: int
    evaluations: int = 0
    own_seconds: float = 0.0  # processor time outside the objective
    improvements: list[tuple[int, float]] = field(default_factory=list)

    def best(self, budget: float = math.inf) -> float:
        """The best value within `budget` evaluations."""
        return max(
            (value for count, value in self.improvements if count <= budget), default=-math.inf
        )

    def cost(self, target: float, budget: int) -> int:
        """The evaluations to `target`. A miss costs twice the budget."""
        counts = (
            count for count, value in self.improvements if value >= target and count <= budget
        )
        return next(counts, 2 * budget)


class _StopRun(BaseException):
    """Ends a run from inside the objective, past any `except Exception` of the optimiser."""


def measure(
    name: str, optimizer: Optimizer, problem: Any, seed: int, budget: int, target: float | None
) -> Run:
    """Run `optimizer` until it has made exactly `budget` evaluations or reached `target`.

    `problem` has a `name`, a `size` and `objective(seed)`.
    """
    objective = problem.objective(seed)
    run = Run(problem.name, name, seed)
    best, objective_seconds = -math.inf, 0.0

    def count_evaluation(bits: Sequence[int]) -> float:
        nonlocal best, objective_seconds
        call_start_time = time.process_time()
        value = objective(bits)
        run.evaluations += 1
        if value > best:
            best = value
            run.improvements.append((run.evaluations, value))
        objective_seconds += time.process_time() - call_start_time
        if run.evaluations == budget or (target is not None and value >= target):
            raise _StopRun
        return value

    start_time = time.process_time()
    with suppress(_StopRun):
        optimizer(count_evaluation, problem.size, budget, seed)
    run.own_seconds = round(time.process_time() - start_time - objective_seconds, 6)
    return run


def load_runs(path: Path) -> list[Run]:
    """The runs in `path`, or none if it does not exist."""
    if not path.exists():
        return []
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [Run(**json.loads(line)) for line in lines]


def save_runs(path: Path, runs: Iterable[Run]) -> None:
    """Replace `path` atomically, so that an interruption damages nothing."""
    text = "".join(json.dumps(vars(run), separators=(",", ":")) + "\n" for run in runs)
    temporary_path = path.with_suffix(".part")
    temporary_path.write_bytes(gzip.compress(text.encode(), compresslevel=6, mtime=0))
    temporary_path.replace(path)


def list_stored_budgets(suite: str) -> list[int]:
    """The budgets at which peers have been run on the scoreboard's `suite`, in ascending order."""
    paths = TRACES.glob(get_trace_path(suite, "*").name)
    return sorted(int(path.name.split(".")[0].split("-")[1]) for path in paths)


def get_trace_path(suite: str, budget: int | str) -> Path:
    return TRACES / f"{suite}-{budget}.jsonl.gz"
