"""Median evaluations to solve shuffled 5-bit traps, by the distance between a block's two optima.

A block scores 5 at its optimum, and otherwise 4 minus the Hamming distance to its local optimum.
At distance 5 the optimum is the complement of the local optimum, which is the usual trap.
"""

import argparse
from statistics import median

import numpy as np

from deap_cmla import AutoEDA, LinkageEDA, maximize

BLOCK_SIZE = 5
BUDGET = 50_000
INSTANCE_STREAM = 15485863


def count_evaluations(strategy_type, block_count, distance, seed):
    """The evaluations to the optimum, or `BUDGET` if the run does not reach it."""
    size, rng = block_count * BLOCK_SIZE, np.random.default_rng([INSTANCE_STREAM, seed])
    blocks = rng.permutation(size).reshape(block_count, BLOCK_SIZE)
    local_optimum = rng.integers(2, size=size)
    optimal_difference = np.arange(BLOCK_SIZE) < distance

    def evaluate_traps(x):
        differences = (x != local_optimum)[blocks]
        is_optimal = (differences == optimal_difference).all(axis=1)
        return np.where(is_optimal, BLOCK_SIZE, BLOCK_SIZE - 1 - differences.sum(axis=1)).sum()

    strategy = strategy_type(size, seed=seed)
    return maximize(evaluate_traps, strategy, target=size, max_evals=BUDGET).evaluations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=9)
    options = parser.parse_args()
    distances, seeds = range(BLOCK_SIZE, 1, -1), range(options.seeds)
    print(f"{'distance':12}", *(f"{distance:7}" for distance in distances))
    for strategy_type in LinkageEDA, AutoEDA:
        medians = [
            median(
                count_evaluations(strategy_type, options.blocks, distance, seed) for seed in seeds
            )
            for distance in distances
        ]
        print(f"{strategy_type.__name__:12}", *(f"{count:7.0f}" for count in medians), flush=True)


if __name__ == "__main__":
    main()
