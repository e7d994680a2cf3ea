"""Compare `AutoEDA` with `PBIL` on knapsacks with several tight constraints.

Each capacity is a fraction, the tightness, of the sum of its weights.
Profits are correlated with weights. The seed also selects the instance.
"""

import argparse
from itertools import product
from statistics import median

import numpy as np

from deap_cmla import PBIL, AutoEDA, Constrained, maximize

ITEM_COUNT = 100
CONSTRAINT_COUNTS = 5, 30
TIGHTNESS_RATIOS = 0.1, 0.25
BUDGETS = 1_000, 10_000


def compute_best_profits(strategy_type, constraint_count, tightness, seed):
    """The best feasible profit within each of `BUDGETS`, or 0 if no candidate was feasible."""
    rng = np.random.default_rng([constraint_count, seed])
    weights = rng.integers(1, 1001, (constraint_count, ITEM_COUNT))
    profits = weights.mean(axis=0) + 500 * rng.random(ITEM_COUNT)
    capacities = tightness * weights.sum(axis=1)
    feasible_profits = []

    def evaluate_packing(x):
        profit, violation = profits @ x, np.maximum(weights @ x - capacities, 0).sum()
        feasible_profits.append(0 if violation else profit)
        return Constrained(profit, violation)

    maximize(evaluate_packing, strategy_type(ITEM_COUNT, seed=seed), max_evals=max(BUDGETS))
    return np.array([max(feasible_profits[:budget]) for budget in BUDGETS])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print("constraints tightness  budget  AutoEDA     PBIL  AutoEDA wins (median profits)")
    for case in product(CONSTRAINT_COUNTS, TIGHTNESS_RATIOS):
        auto_profits, pbil_profits = (
            np.transpose([compute_best_profits(strategy_type, *case, seed) for seed in seeds])
            for strategy_type in (AutoEDA, PBIL)
        )
        for budget, auto, pbil in zip(BUDGETS, auto_profits, pbil_profits, strict=True):
            print(
                f"{case[0]:11}{case[1]:10}{budget:8}{median(auto):9.0f}{median(pbil):9.0f}"
                f"  {(auto > pbil).sum()} of {len(seeds)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
