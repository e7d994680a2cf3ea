"""Cooperative coevolution in DEAP's own loop, then a small study of its collaborators.

Writes collaboration.png and collaboration.csv into the working directory.
"""

from functools import partial

import numpy as np
from deap import algorithms, base, creator, tools
from matplotlib.figure import Figure

from deap_cmla import CCEA, benchmarks, experiments, plots

BITS = 60
PROBLEM = benchmarks.Disguised(benchmarks.MaxOnes(), BITS, seed=1)

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", list, fitness=creator.FitnessMax)


def run_deap_loop():
    strategy = CCEA(
        BITS,
        groups=6,
        select=partial(tools.selTournament, tournsize=3),
        mate=tools.cxTwoPoint,
        mutate=partial(tools.mutFlipBit, indpb=0.1),
        seed=1,
    )
    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate, creator.Individual)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", PROBLEM)
    algorithms.eaGenerateUpdate(toolbox, ngen=90, verbose=False)
    print(f"{strategy.best.value:g} of {BITS} hidden bits after {strategy.evaluations} evaluations")


def compare_collaborations():
    strategies = {
        name: partial(CCEA, BITS, collaboration=name)
        for name in ("best", "best+random", "random", "archive")
    }
    study = experiments.compare(PROBLEM, strategies, seeds=10, target=BITS, max_evals=20_000)
    for name in strategies:
        print(f"{name:12} needs a median of {np.median(study.evaluations_to(name, BITS)):.0f}")
    study.curves_to_csv("collaboration.csv", "evaluations")
    figure = Figure(layout="constrained")
    plots.best_so_far(study, "evaluations", ax=figure.subplots())
    figure.savefig("collaboration.png")


if __name__ == "__main__":
    run_deap_loop()
    compare_collaborations()
