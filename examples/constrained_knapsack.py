"""A knapsack with limits on weight and volume, and two items that cannot go together."""

import numpy as np

from deap_cmla import maximize

ITEMS, MAX_WEIGHT, MAX_VOLUME = 30, 200, 220
values, weights, volumes = np.random.default_rng(0).integers(1, 50, size=(3, ITEMS))
exclusive_items = np.argsort(values / (weights + volumes))[
    -2:
]  # the two items with the best value ratio

# A constraint is satisfied at zero or below. Feasible choices always rank above the others,
# so there is no penalty factor to tune.
constraints = [
    lambda chosen: chosen @ weights - MAX_WEIGHT,
    lambda chosen: chosen @ volumes - MAX_VOLUME,
    lambda chosen: chosen[exclusive_items].sum() - 1,
]

if __name__ == "__main__":
    result = maximize(
        lambda chosen: chosen @ values, ITEMS, constraints=constraints, max_evals=20_000, seed=1
    )
    print(f"items {np.flatnonzero(result.x).tolist()}")
    print(f"value {result.value:g}, feasible: {result.feasible}")
    print(f"weight {result.x @ weights} of {MAX_WEIGHT}")
    print(f"volume {result.x @ volumes} of {MAX_VOLUME}")
