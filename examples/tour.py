"""The shortest closed tour through 30 cities, in DEAP's loop and then with `minimize`."""

import numpy as np
from deap import algorithms, base, creator, tools

from deap_cmla import AutoEDA, Permutation, minimize

CITY_COUNT = 30
cities = np.random.default_rng(0).random((CITY_COUNT, 2)) * 100
distances = np.linalg.norm(cities[:, None] - cities, axis=2)


def compute_length(tour):
    return distances[tour, np.roll(tour, 1)].sum()


creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", list, fitness=creator.FitnessMin)

if __name__ == "__main__":
    # An individual is the permutation itself. There is no crossover or mutation to choose: the
    # strategy learns from the lengths that adjacency matters, and which edges are short.
    strategy = AutoEDA(Permutation(CITY_COUNT), seed=1)
    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate, creator.Individual)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", lambda tour: (compute_length(tour),))
    hall_of_fame = tools.HallOfFame(1)
    algorithms.eaGenerateUpdate(toolbox, ngen=400, halloffame=hall_of_fame, verbose=False)
    print(f"eaGenerateUpdate: length {hall_of_fame[0].fitness.values[0]:.1f}, {hall_of_fame[0]}")

    result = minimize(compute_length, Permutation(CITY_COUNT), max_evals=3200, seed=2)
    print(f"minimize: length {result.value:.1f}, {result.x.tolist()}")
