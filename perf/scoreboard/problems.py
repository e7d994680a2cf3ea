"""The scoreboard's problems. All are maximised, and take any sequence of zeros and ones."""

import csv
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ioh
import numpy as np

from deap_cmla import benchmarks
from perf.scoreboard.runs import Objective

INSTANCES = Path(__file__).resolve().parents[3] / "shared" / "instances"
GRID_PROBLEMS = {"IsingTorus", "IsingTriangular", "NQueens"}
UNMASKED = {"MIS", "NQueens"}  # all ones is not their optimum, and few ones are feasible
FILE_DIRECTORIES = "knapsack/", "maxcut/", "cnf/"
MASK_STREAM = 7919  # makes the mask independent of an optimiser's generator with the same seed


@dataclass(frozen=True)
class Problem:
    """`objective(seed)` creates a new function. `optimum` is None where it is not proven."""

    name: str
    size: int
    held_out: bool
    optimum: float | None
    objective: Callable[[int], Objective]


def list_problems(size: int = 100) -> list[Problem]:
    """The 25 PBO problems and, at size 100, the public files. Every third has `held_out` set."""
    entries = [
        _create_pbo_entry(name, size) for _, name in sorted(ioh.problem.PBO.problems.items())
    ]
    if size == 100 and INSTANCES.is_dir():
        entries += _load_file_entries()
    return [
        Problem(name, bits, index % 3 == 0, optimum, objective)
        for index, (name, bits, optimum, objective) in enumerate(entries, 1)
    ]


def list_traps() -> list[Problem]:
    """Traps of 5 bits, flipped and shuffled."""
    return [Problem(f"Trap{n}", n, False, n, partial(_create_trap_objective, n)) for n in (50, 100)]


def list_suite(name: str) -> list[Problem]:
    """The problems of "traps", or of a size such as "100"."""
    return list_traps() if name == "traps" else list_problems(int(name))


Entry = tuple[str, int, float | None, Callable[[int], Objective]]


def _create_pbo_entry(name: str, size: int) -> Entry:
    if name in GRID_PROBLEMS:
        size = round(math.sqrt(size)) ** 2
    optimum = ioh.get_problem(name, 1, size, ioh.ProblemClass.PBO).optimum.y
    known_optimum = round(optimum, 9) if math.isfinite(optimum) else None
    return name, size, known_optimum, partial(_create_pbo_objective, name, size)


def _create_pbo_objective(name: str, size: int, seed: int) -> Objective:
    function = ioh.get_problem(name, 1, size, ioh.ProblemClass.PBO)
    mask = np.random.default_rng([MASK_STREAM, seed]).integers(2, size=size, dtype=np.uint8)
    if name in UNMASKED:
        mask[:] = 0
    # Rounded, because the same terms summed in another order must not pass for an improvement.
    return lambda bits: round(function((np.asarray(bits, np.uint8) ^ mask).tolist()), 9)


def _load_file_entries() -> list[Entry]:
    entries_by_fingerprint: dict[str, Entry] = {}
    with open(INSTANCES / "INDEX.tsv", encoding="utf-8", newline="") as index:
        for row in csv.DictReader(index, delimiter="\t"):
            path = INSTANCES / row["path"]
            benchmark = benchmarks.from_file(path)
            if row["path"].startswith(FILE_DIRECTORIES):
                is_proven = row["proven_optimal"].startswith("yes")
                optimum = float(row["best_value"]) if is_proven else None
                entry = (
                    path.name,
                    benchmark.size,
                    optimum,
                    partial(_create_scalar_objective, benchmark),
                )
                entries_by_fingerprint.setdefault(benchmark.fingerprint, entry)
    return list(entries_by_fingerprint.values())


def _create_trap_objective(size: int, seed: int) -> Objective:
    return _create_scalar_objective(benchmarks.Disguised(benchmarks.Trap(5), size, seed=seed), seed)


def _create_scalar_objective(benchmark: benchmarks.Benchmark, seed: int) -> Objective:
    return lambda bits: benchmark(bits)[0]
