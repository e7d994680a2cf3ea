"""A file of peers' runs, to which each run is appended as it ends, and comparison with them."""

import gzip
import json
from pathlib import Path
from statistics import geometric_mean

from perf.scoreboard.runs import Run

Stored = dict[tuple[str, str, int, int], Run]


def load_runs(path: Path) -> Stored:
    """The stored runs by optimiser, problem, seed and budget."""
    if not path.exists():
        return {}
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        entries = [(budget, Run(**fields)) for budget, fields in map(json.loads, lines)]
    return {(one.optimizer, one.problem, one.seed, budget): one for budget, one in entries}


def select_runs(stored: Stored, name: str, problem: str, budget: int) -> list[Run]:
    """A run for each seed. A longer one will do, except from NGOpt, which plans for its budget."""
    found = {
        seed: one
        for (*names, seed, length), one in sorted(stored.items(), reverse=True)
        if names == [name, problem] and (length == budget or (length > budget and name != "NGOpt"))
    }
    return list(found.values())


def append_run(path: Path, budget: int, one: Run) -> None:
    with gzip.open(path, "at", encoding="utf-8") as lines:
        print(json.dumps([budget, vars(one)], separators=(",", ":")), file=lines)


def compute_ratio(
    own_runs: list[Run], peer_runs: list[Run], budget: int, precision: float
) -> float:
    """The geometric mean of the peer's evaluations over ours, to the higher of two final losses."""
    ratios = []
    for own, peer in zip(own_runs, peer_runs, strict=True):
        target = min(own.best(budget), peer.best(budget), -precision)
        ratios.append(peer.cost(target, budget) / own.cost(target, budget))
    return geometric_mean(ratios)
