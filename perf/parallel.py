"""What parallel evaluation gains and costs. Needs two idle cores, and takes about 80 seconds.

The script starts itself a second time under SCOOP, the way the tests do.
"""

import array
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from deap import algorithms, base, creator

from deap_cmla import CMLA, PBIL, AutoEDA, benchmarks, maximize, parallel
from perf.solve_file import compute_for_a_millisecond

BITS = 100
MARKER = "FIGURES"

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", array.array, typecode="b", fitness=creator.FitnessMax)


def count_ones(individual):
    return (sum(individual),)


def count_ones_slowly(individual):
    compute_for_a_millisecond()
    return (int(np.sum(individual)),)


def measure_seconds(action):
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


def measure_interleaved(actions, repeats=3):
    """The median seconds of each action, taking turns."""
    times = [[measure_seconds(action) for action in actions] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def run_deap(strategy, evaluate, map_function, generations):
    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate, creator.Individual)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", evaluate)
    toolbox.register("map", map_function)
    algorithms.eaGenerateUpdate(toolbox, ngen=generations, verbose=False)


def create_pbil():
    return PBIL(BITS, lambda_=100, seed=1)


def measure_cmla_microseconds(*maps):
    """Time per evaluation of CMLA on LeadingOnesBlocks in DEAP's loop, with each map."""
    evaluate, generations = benchmarks.LeadingOnesBlocks(block_size=5), 5
    runs = [lambda m=m: run_deap(CMLA(BITS, seed=1), evaluate, m, generations) for m in maps]
    return [1e6 * seconds / (generations * 16 * BITS) for seconds in measure_interleaved(runs)]


def measure_under_scoop():
    from scoop import futures

    population = CMLA(BITS, seed=1).generate(creator.Individual)
    parallel.scoop_map(count_ones_slowly, population)  # both workers have started after this
    figures = {}
    figures["1 ms"] = measure_interleaved(
        [
            lambda: run_deap(create_pbil(), count_ones_slowly, map, 10),
            lambda: run_deap(create_pbil(), count_ones_slowly, parallel.scoop_map, 10),
            lambda: maximize(count_ones_slowly, create_pbil(), max_evals=1000, workers=1),
            lambda: maximize(count_ones_slowly, create_pbil(), max_evals=1000),
            lambda: maximize(count_ones_slowly, BITS, max_evals=1000, seed=1, workers=1),
            lambda: maximize(count_ones_slowly, BITS, max_evals=1000, seed=1),
        ]
    )
    figures["trivial"] = measure_interleaved(
        [
            lambda: list(futures.map(count_ones, population)),
            lambda: parallel.scoop_map(count_ones, population),
        ],
        repeats=5,
    )
    figures["cmla"] = measure_cmla_microseconds(parallel.scoop_map, futures.map)
    print(MARKER, json.dumps(figures))


def measure_local_gains(strategy, evaluations):
    """The gain of two workers over a whole run, and once they have started."""
    end_times = []

    def run(workers):
        end_times.clear()
        start_time = time.perf_counter()
        maximize(
            count_ones_slowly,
            strategy(),
            max_evals=evaluations,
            workers=workers,
            callback=lambda _: end_times.append(time.perf_counter()),
        )
        return np.array(
            [time.perf_counter() - start_time, end_times[-1] - end_times[len(end_times) // 2]]
        )

    return run(1) / run(2)


def measure_parent_seconds(block, cost):
    """The parent's processor time for each evaluation, when workers sleep for `cost` seconds."""
    cpu_times = []
    maximize(
        lambda bits: time.sleep(cost) or 0,
        PBIL(BITS, lambda_=block, seed=1),
        max_generations=4,
        workers=4,
        callback=lambda _: cpu_times.append(time.process_time()),
    )
    return (cpu_times[-1] - cpu_times[0]) / (3 * block)


def main():
    from tests.scoop_launch import run_under_scoop

    output = run_under_scoop(
        __file__, "--under-scoop", marker=MARKER, cwd=Path(__file__).parents[1]
    )
    scoop = json.loads(output.partition(MARKER)[2])
    in_deap, in_maximize, by_default = np.divide(scoop["1 ms"][::2], scoop["1 ms"][1::2])
    whole, started = measure_local_gains(create_pbil, 8000)
    default_whole, default_started = measure_local_gains(lambda: AutoEDA(BITS, seed=1), 8000)
    _, large_batches = measure_local_gains(lambda: AutoEDA(BITS, batch_size=64, seed=1), 3000)
    gains = [
        ("trivial objective: scoop_map over futures.map", np.divide(*scoop["trivial"]), "20x"),
        ("1 ms, SCOOP, eaGenerateUpdate, 100 a generation", in_deap, "1.8x"),
        ("1 ms, SCOOP, maximize, 100 a generation", in_maximize, "1.8x"),
        ("1 ms, SCOOP, maximize, default strategy", by_default, ""),
        ("1 ms, workers=2, 100 a generation, 8 s with start-up", whole, "1.8x"),
        ("1 ms, workers=2, 100 a generation, once started", started, "1.8x"),
        ("1 ms, workers=2, default strategy, 8 s with start-up", default_whole, "1.7x"),
        ("1 ms, workers=2, default strategy, once started", default_started, "1.7x"),
        ("1 ms, workers=2, batch_size=64, once started", large_batches, ""),
    ]
    print(f"{'Two workers':<56}{'gain':>8}{'target':>8}")
    for name, gain, target in gains:
        print(f"{name:<56}{gain:>7.2f}x{target:>8}")

    print(f"\n{'CMLA on LeadingOnesBlocks, eaGenerateUpdate':<56}{'us/eval':>8}")
    names = ["map", "scoop_map, serially", "scoop_map, under SCOOP", "futures.map, under SCOOP"]
    times = [*measure_cmla_microseconds(map, parallel.scoop_map), *scoop["cmla"]]
    for name, microseconds in zip(names, times, strict=True):
        print(f"{name:<56}{microseconds:>8.1f}")

    # From 0.2 s on, every evaluation is a task of its own, so 10 s ones cost the parent the same.
    single_item_seconds = measure_parent_seconds(8, 0.21)
    print(f"\n{'An evaluation takes':<24}{'parent spends (us)':>20}{'workers it could feed':>24}")
    for cost, cpu_seconds in (
        (0.001, measure_parent_seconds(1600, 0.001)),
        (0.1, single_item_seconds),
        (10, single_item_seconds),
    ):
        print(f"{f'{cost:g} s':<24}{1e6 * cpu_seconds:>20.0f}{cost / cpu_seconds:>24,.0f}")


if __name__ == "__main__":
    measure_under_scoop() if "--under-scoop" in sys.argv else main()
