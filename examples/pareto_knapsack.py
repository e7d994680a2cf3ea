"""The trade-off between a knapsack's weight and its value, in DEAP's own loop."""

import numpy as np
from deap import algorithms, base, creator, tools

from deap_cmla import AutoEDA

ITEM_COUNT = 20
weights, values = np.random.default_rng(0).integers(1, 50, size=(2, ITEM_COUNT))

creator.create("Fitness", base.Fitness, weights=(-1.0, 1.0))
creator.create("Knapsack", set, fitness=creator.Fitness)


def evaluate(knapsack):
    return weights[list(knapsack)].sum(), values[list(knapsack)].sum()


strategy = AutoEDA(ITEM_COUNT, seed=1).configure(pareto=True)
toolbox = base.Toolbox()
toolbox.register("generate", strategy.generate, creator.Knapsack)
toolbox.register("update", strategy.update)
toolbox.register("evaluate", evaluate)

if __name__ == "__main__":
    # DEAP's ParetoFront works as usual, and collects the same front as strategy.pareto_front.
    front = tools.ParetoFront()
    algorithms.eaGenerateUpdate(toolbox, ngen=100, halloffame=front, verbose=False)
    print(f"{len(front)} knapsacks on the front, after {strategy.evaluations} evaluations")
    for bits, (weight, value) in strategy.pareto_front:
        print(f"weight {weight:g}, value {value:g}, items {np.flatnonzero(bits).tolist()}")
