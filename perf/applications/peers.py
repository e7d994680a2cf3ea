"""The peers. Each runs until the objective stops it."""

import math
import random

import numpy as np

from perf.scoreboard import peers


def run_annealing(objective, size, budget, seed, value_count):
    """Change one variable or swap two. The temperature follows recent losses and falls to zero."""
    rng = random.Random(seed)
    current = np.array([rng.randrange(value_count) for _ in range(size)])
    score, mean_loss = objective(current), 0.0
    for step in range(budget):
        neighbor, first = current.copy(), rng.randrange(size)
        (others,) = (current != current[first]).nonzero()
        if len(others) and rng.random() < 0.5:
            second = others[rng.randrange(len(others))]
            neighbor[[first, second]] = current[[second, first]]
        else:
            neighbor[first] = (current[first] + rng.randrange(1, value_count)) % value_count
        neighbor_score = objective(neighbor)
        if (loss := score - neighbor_score) > 0:
            mean_loss += (0.05 if mean_loss else 1) * (loss - mean_loss)
        if loss <= -0.1 * mean_loss * (1 - step / budget) * math.log(1 - rng.random()):
            current, score = neighbor, neighbor_score


def run_nevergrad(objective, size, budget, seed, value_count):
    """`DiscreteLenglerOnePlusOne` on an integer array."""
    import nevergrad as ng

    array = ng.p.Array(shape=(size,), lower=0, upper=value_count - 1)
    array.set_integer_casting().random_state = np.random.RandomState(seed)
    optimizer = ng.optimizers.DiscreteLenglerOnePlusOne(array, budget=budget)
    for _ in range(budget):
        candidate = optimizer.ask()
        optimizer.tell(candidate, -objective(candidate.value))


def run_deap_ga(objective, size, budget, seed, value_count):
    """`eaSimple` with 50 individuals, uniform crossover and tournaments of three."""
    from deap import algorithms, base, creator, tools

    if not hasattr(creator, "GaIndividual"):
        creator.create("GaFitness", base.Fitness, weights=(1.0,))
        creator.create("GaIndividual", np.ndarray, fitness=creator.GaFitness)
    highest = value_count - 1
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda genes: (objective(genes),))
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutUniformInt, low=0, up=highest, indpb=2 / size)
    toolbox.register("select", tools.selTournament, tournsize=3)
    random.seed(seed)
    population = [
        creator.GaIndividual(random.choices(range(highest + 1), k=size)) for _ in range(50)
    ]
    algorithms.eaSimple(population, toolbox, cxpb=0.7, mutpb=0.5, ngen=budget, verbose=False)


def run_gomea(objective, size, budget, seed, value_count):
    """Black-box mode with the default linkage tree, for bits only."""
    peers.run_gomea(objective, size, budget, seed)


PEERS = {
    "annealing": run_annealing,
    "gomea": run_gomea,
    "eaSimple": run_deap_ga,
    "nevergrad": run_nevergrad,
}
