"""The peers, each on its defaults or on the settings of its own example.

Only their limits on generations and stalling are lifted, so that each spends the whole budget.
"""

import array
import random
from typing import Any

import numpy as np

from perf.scoreboard.runs import Objective, Optimizer


def run_gomea(objective: Objective, size: int, budget: int, seed: int) -> None:
    """Black-box mode, with the default linkage tree and interleaved populations."""
    import gomea

    class Fitness(gomea.fitness.BBOFitnessFunctionDiscrete):
        def objective_function(self, objective_index: int, variables: Any) -> float:
            return objective(variables)

    # gomea holds no reference to these two, and fails if they are freed.
    fitness, tree = Fitness(size, value_to_reach=1e300), gomea.linkage.LinkageTree()
    gomea.DiscreteGOMEA(fitness=fitness, linkage_model=tree, random_seed=seed + 1).run()


def run_nevergrad(objective: Objective, size: int, budget: int, seed: int) -> None:
    """Bits are an integer array, which solves OneMax in under half the evaluations of a
    `TransitionChoice`. Nevergrad's own experiments use both."""
    import nevergrad as ng

    bits = ng.p.Array(shape=(size,), lower=0, upper=1).set_integer_casting()
    bits.random_state = np.random.RandomState(seed)
    optimizer = ng.optimizers.DiscreteLenglerOnePlusOne(bits, budget=budget)
    for _ in range(budget):
        candidate = optimizer.ask()
        optimizer.tell(candidate, -objective(candidate.value))


def run_pateda_pbil(objective: Objective, size: int, budget: int, seed: int) -> None:
    """Defaults: 100 samples, the best half, elitism and a learning rate of 0.5."""
    from pateda.algorithms.discrete import PBIL

    PBIL(size, 2, objective, n_gen=budget, random_seed=seed).run()


def run_pateda_umda(objective: Objective, size: int, budget: int, seed: int) -> None:
    """Defaults: 100 samples, the best half, elitism and Laplace smoothing."""
    from pateda.algorithms.discrete import UMDA

    UMDA(size, 2, objective, n_gen=budget, random_seed=seed).run()


def run_edaspy_umda(objective: Objective, size: int, budget: int, seed: int) -> None:
    """The example in its docstring: 100 samples, and the default bounds of 0.2 and 0.8."""
    from EDAspy.optimization import UMDAd

    np.random.seed(seed)  # noqa: NPY002 (EDAspy draws from the global generator)
    umda = UMDAd(size_gen=100, max_iter=budget, dead_iter=budget, n_variables=size, disp=False)
    umda.minimize(lambda bits: -objective(bits), output_runtime=False)


def run_deap_ga(objective: Objective, size: int, budget: int, seed: int) -> None:
    """The settings of DEAP's examples/ga/onemax_short.py, which flips 5 of its 100 bits."""
    from deap import algorithms, base, creator, tools

    if not hasattr(creator, "PeerIndividual"):
        creator.create("PeerFitness", base.Fitness, weights=(1.0,))
        creator.create("PeerIndividual", array.array, typecode="b", fitness=creator.PeerFitness)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda bits: (objective(bits),))
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=min(0.05, 5 / size))
    toolbox.register("select", tools.selTournament, tournsize=3)
    random.seed(seed)
    population = [creator.PeerIndividual(random.choices((0, 1), k=size)) for _ in range(300)]
    algorithms.eaSimple(population, toolbox, cxpb=0.5, mutpb=0.2, ngen=budget, verbose=False)


PEERS: dict[str, Optimizer] = {  # the fastest first
    "gomea": run_gomea,
    "EDAspy-UMDA": run_edaspy_umda,
    "eaSimple": run_deap_ga,
    "nevergrad": run_nevergrad,
    "pateda-UMDA": run_pateda_umda,
    "pateda-PBIL": run_pateda_pbil,
}
