"""Runs every strategy with one seed, evaluated as the command line says, and prints JSON."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from deap import algorithms, base, creator

import deap_cmla
from deap_cmla import Choice, Integer, Real, Space, Strategy, benchmarks, maximize, parallel

BITS = 12
STRATEGIES = [
    cls
    for cls in (getattr(deap_cmla, name) for name in deap_cmla.__all__ if name[0].isupper())
    if isinstance(cls, type) and issubclass(cls, Strategy) and not cls.__abstractmethods__
]

creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Individual", list, fitness=creator.Fitness)


def summarize_result(result):
    return repr((result.x, result.value, result.evaluations, result.logbook.select("best")))


def run_strategies(directory, **options):
    weights = np.random.default_rng(0).normal(size=BITS).tolist()

    is_local = "workers" in options

    def objective(bits):
        (directory / str(os.getpid())).touch()
        while is_local and len(os.listdir(directory)) < 2:
            time.sleep(0.01)  # the other worker is still starting
        time.sleep(0.0003)
        return (sum(weight * bit for weight, bit in zip(weights, bits, strict=True)),)

    report = {}
    # Each run starts its own local workers, which takes longer than the run.
    for cls in [deap_cmla.AutoEDA] if is_local else STRATEGIES:
        strategy = cls(BITS, seed=1)
        result = maximize(objective, strategy, max_evals=120, **options)
        report[cls.__name__] = [summarize_result(result), strategy.ask().tolist()]
        if not options:
            strategy, toolbox = cls(BITS, seed=1), base.Toolbox()
            toolbox.register("generate", strategy.generate, creator.Individual)
            toolbox.register("update", strategy.update)
            toolbox.register("evaluate", objective)
            toolbox.register("map", parallel.scoop_map)
            last, _ = algorithms.eaGenerateUpdate(toolbox, ngen=2, verbose=False)
            report[f"{cls.__name__} in DEAP"] = [(x, x.fitness.values) for x in last]

    space = Space({"depth": Integer(1, 9), "kind": Choice(["a", "b"]), "rate": Real(0, 1)})
    mixed = maximize(
        lambda x: x["depth"] * x["rate"] * (x["kind"] == "a"),
        space,
        vectorized=True,
        max_evals=100,
        seed=1,
        **options,
    )
    cached = maximize(benchmarks.LeadingOnes(), BITS, cache=True, max_evals=100, seed=1, **options)
    return report | {"vectorised": summarize_result(mixed), "cached": summarize_result(cached)}


def run_with_crash(**options):
    result = maximize(
        lambda x: os._exit(1) if x == 9 else x,
        Integer(0, 9),
        warm_start=[9],
        cache=True,
        max_evals=6,
        on_error="worst",
        asynchronous=True,
        **options,
    )
    return [result.evaluations, *((x, error.partition(":")[0]) for x, error in result.failures)]


def main(backend, directory):
    if backend == "dask":
        import dask
        from distributed import Client, LocalCluster

        dask.config.set({"distributed.scheduler.allowed-failures": 0})  # we retry anyway
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:  # noqa: SIM117
            with Client(cluster) as client:
                report = run_strategies(directory, map=client.map)
                return report | {"crash": run_with_crash(map=client.map)}
    if backend == "scoop":
        # Wait until the other worker has started.
        while len(set(parallel.scoop_map(lambda _: time.sleep(0.01) or os.getpid(), "abcd"))) < 2:
            pass
    options = {"workers": 2} if backend == "workers" else {}
    report = run_strategies(directory, **options)
    return report if backend == "serial" else report | {"crash": run_with_crash(**options)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report = main(sys.argv[1], Path(name))
        print("REPORT", json.dumps({"runs": report, "processes": len(os.listdir(name))}))
