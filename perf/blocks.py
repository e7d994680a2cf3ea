"""What the search by blocks costs or gains in mixed spaces. The first case needs `ioh`.

scoreboard: the bit scoreboard with three reals added, against the bits alone.
coupled: generated problems whose bits and reals interact, against the joint numeric search.

Each ratio compares the median evaluations to the lower of the two median final values. A run that
misses that value costs twice the budget.
"""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean, median, median_low
from typing import Any

import numpy as np

from deap_cmla import AutoEDA, Binary, Real, Space, maximize
from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.numeric import NumericSearch
lazy from perf.scoreboard import problems

type Objective = Callable[[Array, Floats], float]

REAL_COUNT = 3


class JointSearch(AutoEDA):
    """`AutoEDA` with the numeric search over all variables."""

    def _create_emitter(self, context: SearchContext) -> Emitter:
        return NumericSearch(context)


def compare_traces(first: Sequence[Floats], second: Sequence[Floats], budget: int) -> list[float]:
    """The median evaluations of each group of best-so-far traces to their common level."""
    level = min(median_low(trace[-1] for trace in traces) for traces in (first, second))
    return [
        median(
            trace.searchsorted(level) + 1 if trace[-1] >= level else 2 * budget for trace in traces
        )
        for traces in (first, second)
    ]


def trace_bits(problem: Any, real_weight: float | None, seed: int, budget: int) -> Floats:
    """The best value of the bits after each evaluation, beside a sphere of weight `real_weight`."""
    score_bits, values = problem.objective(seed), list[float]()
    optimum = np.random.default_rng(seed).random(REAL_COUNT)

    def objective(x: dict[str, Array]) -> float:
        values.append(score_bits(x["bits"]))
        return values[-1] - (
            real_weight * ((x["reals"] - optimum) ** 2).sum() if real_weight else 0
        )

    reals = {} if real_weight is None else {"reals": Real(0, 1, size=REAL_COUNT)}
    space = Space({"bits": Binary(problem.size), **reals})
    maximize(
        objective,
        space,
        max_evals=budget,
        seed=seed,
        progress=False,
        callback=lambda _: problem.optimum in values[-64:],
    )
    return np.maximum.accumulate(values)


def report_scoreboard(seeds: range, budget: int, stride: int) -> None:
    print(f"{'evaluations over those of the bits alone':42}{'unused':>8}{'sphere':>8}")
    ratios = []
    for problem in problems.list_problems()[::stride]:
        alone, *others = (
            [trace_bits(problem, weight, seed, budget) for seed in seeds]
            for weight in (None, 0, 10)
        )
        costs = [compare_traces(alone, traces, budget) for traces in others]
        ratios.append([mixed / bits for bits, mixed in costs])
        print(f"{problem.name:42}{ratios[-1][0]:8.2f}{ratios[-1][1]:8.2f}", flush=True)
    unused, sphere = map(geometric_mean, zip(*ratios, strict=True))
    print(f"{'geometric mean (target: at most 1.5)':42}{unused:8.2f}{sphere:8.2f}")


def create_coupled_problems(size: int, seed: int) -> Iterator[tuple[str, Objective]]:
    """Objectives of `size` bits and three reals, from separable to strongly coupled."""
    rng = np.random.default_rng([seed, size])
    mask, weights = rng.integers(2, size=size), rng.uniform(0.2, 1, size)
    optimum = rng.uniform(0.2, 0.8, REAL_COUNT)
    shifts = rng.normal(size=(size, REAL_COUNT)) / math.sqrt(size)
    couplings = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < 4 / size), 1)

    def sum_errors(bits: Array) -> float:
        return float(weights @ (bits ^ mask))

    def sphere(offsets: Floats) -> float:
        return float(offsets @ offsets)

    def ising(bits: Array) -> float:
        return float((2 * bits - 1) @ couplings @ (2 * bits - 1))

    def count_leading(bits: Array) -> float:
        return float((bits == mask).cumprod().sum())

    yield "leading ones", lambda b, r: count_leading(b) - 10 * sphere(r - optimum)
    yield "leading ones, product", lambda b, r: count_leading(b) / (1 + sphere(r - optimum))
    yield "Ising", lambda b, r: ising(b) - 10 * sphere(r - optimum)
    yield "sum", lambda b, r: -sum_errors(b) - 10 * sphere(r - optimum)
    yield "product", lambda b, r: -(1 + sum_errors(b)) * (1 + 10 * sphere(r - optimum))
    yield (
        "bits move the reals",
        lambda b, r: -sum_errors(b) - 30 * sphere(r - optimum - 0.3 * (b ^ mask) @ shifts),
    )
    yield (
        "reals weigh the bits",
        lambda b, r: float(np.sin(4 * shifts @ r * math.sqrt(size) / 2) @ (2 * b - 1)),
    )
    yield (
        "Ising, moved reals",
        lambda b, r: ising(b) - 30 * sphere(r - optimum - 0.2 * (b - 0.5) @ shifts),
    )
    yield (
        "shared capacity",
        lambda b, r: float(
            (weights + mask / 2) @ b
            + size / 10 * np.sqrt(r).sum()
            - 5 * max(weights @ b + size / 10 * r.sum() - size / 4, 0)
        ),
    )


def trace_coupled(strategy: AutoEDA, objective: Objective, budget: int) -> Floats:
    """The best value after each evaluation, to four decimals."""
    values = []

    def record_value(x: dict[str, Array]) -> float:
        values.append(objective(x["bits"], x["reals"]))
        return values[-1]

    maximize(record_value, strategy, max_evals=budget, progress=False)
    return np.maximum.accumulate(values).round(4)


def report_coupled(seeds: range, budget: int, sizes: Sequence[int]) -> None:
    print(f"{'problem, bits':30}{'final, joint':>14}{'by default':>14}{'joint cost over ours':>22}")
    for size in sizes:
        space = Space({"bits": Binary(size), "reals": Real(0, 1, size=REAL_COUNT)})
        instances, ratios = [dict(create_coupled_problems(size, seed)) for seed in seeds], []
        for name in instances[0]:
            joint, ours = (
                [
                    trace_coupled(strategy_type(space, seed=seed), instances[seed][name], budget)
                    for seed in seeds
                ]
                for strategy_type in (JointSearch, AutoEDA)
            )
            # Instances differ in their values, so each is compared on its own.
            costs = [compare_traces([a], [b], budget) for a, b in zip(joint, ours, strict=True)]
            ratios.append(geometric_mean(first / second for first, second in costs))
            finals = [np.mean([trace[-1] for trace in traces]) for traces in (joint, ours)]
            label = f"{name}, {size}"
            print(f"{label:30}{finals[0]:14.4f}{finals[1]:14.4f}{ratios[-1]:22.2f}", flush=True)
        print(f"{f'geometric mean, {size}':58}{geometric_mean(ratios):22.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m perf.blocks", description=__doc__)
    parser.add_argument("case", choices=["scoreboard", "coupled"])
    parser.add_argument("--budget", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stride", type=int, default=1, help="take every nth scoreboard problem")
    parser.add_argument("--sizes", type=int, nargs="+", default=[40, 100], help="bits of `coupled`")
    options = parser.parse_args()
    if options.case == "scoreboard":
        report_scoreboard(range(options.seeds), options.budget, options.stride)
    else:
        report_coupled(range(options.seeds), options.budget, options.sizes)


if __name__ == "__main__":
    main()
