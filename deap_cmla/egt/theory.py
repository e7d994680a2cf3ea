"""Lemmas 1 and 2 and Theorem 1 as functions, and the number of collaborators really needed."""

import bisect
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import brentq

from deap_cmla import checks
from deap_cmla.arrays import Floats
from deap_cmla.egt.games import validate_payoff
from deap_cmla.egt.model import JointGenotype, Model
from deap_cmla.egt.rules import MaxOfN, Tournament

_MIN_PAIRING_PROBABILITY = 1e-300  # The bound is about its inverse, and must fit a float.


def chance_all_above(sizes: Sequence[int], floor: float) -> float:
    """The probability that every share exceeds `floor` in uniform populations of these sizes.

    This is the exact law behind Lemma 1: (1 - n floor)^(n - 1) for each population of n genotypes.

    >>> round(chance_all_above([5], 0.05), 4)
    0.3164
    """
    return math.exp(
        _compute_log_probability_all_above(_check_sizes(sizes), checks.number("floor", floor, 0, 1))
    )


def share_floor(sizes: Sequence[int], epsilon: float) -> float:
    """The share that all genotypes start above, except with probability `epsilon`.

    It is Lemma 1's theta for one population and Lemma 2's eta for several. The lemmas' condition
    on the largest share follows from this one on the smallest.

    >>> round(share_floor([3, 3], 0.05), 6)
    0.004247
    """
    counts, epsilon = _check_sizes(sizes), _check_epsilon(epsilon)

    def compute_excess_probability(floor: float) -> float:
        return -math.expm1(_compute_log_probability_all_above(counts, floor)) / epsilon - 1

    return brentq(compute_excess_probability, 0, 1, xtol=1e-300, maxiter=2000)


def collaborators_bound(
    payoff: ArrayLike, epsilon: float, worst_case: Literal["paper", "minimum"] = "paper"
) -> int:
    """Theorem 1's N: from here up, the model misses the optimum with probability below `epsilon`.

    Equation 16 bounds the reward of an optimal genotype that meets no optimal collaborator.
    `worst_case="paper"` takes the sum of its negative rewards. "minimum" takes its lowest reward,
    which is as valid, never looser, and invariant under a constant added to the game.

    >>> from deap_cmla import egt
    >>> collaborators_bound(egt.Climb(), epsilon=0.05)
    547
    """
    rewards = validate_payoff(payoff)
    checks.one_of("worst_case", worst_case, ("paper", "minimum"))
    optimum, eta = _find_unique_optimum(rewards), share_floor(rewards.shape, epsilon)
    pairing_probability = eta ** (rewards.ndim - 1)  # of the optimal collaborators, at least
    if pairing_probability < _MIN_PAIRING_PROBABILITY:
        raise ValueError(f"the bound is too large to compute for epsilon={epsilon}: raise epsilon")
    top = rewards[optimum]
    second = rewards.max(where=rewards < top, initial=-np.inf)
    bound = 1
    for axis, genotype in enumerate(optimum):
        row = rewards.take([genotype], axis)
        others = row[row < top]
        if others.size:
            worst = others[others < 0].sum() if worst_case == "paper" else others.min()
            # Equation 16, solved for N.
            threshold = math.log((top - second) / (top - worst)) / math.log1p(-pairing_probability)
            bound = max(bound, math.floor(threshold) + 1)
    return bound


def collaborators_needed(
    payoff: ArrayLike,
    epsilon: float,
    *,
    tournament_size: int = 2,
    samples: int = 4000,
    seed: int | None = None,
) -> int:
    """The N at which the share of sampled starts that miss the optimum falls below `epsilon`.

    Every N is tried on the same starts. The search bisects, so it assumes the share falls with N.

    >>> from deap_cmla import egt
    >>> collaborators_needed(egt.Climb(), epsilon=0.1, samples=500, seed=1)
    21
    """
    rewards, epsilon = validate_payoff(payoff), _check_epsilon(epsilon)
    optimum = _find_unique_optimum(rewards)
    selection = Tournament(checks.integer("tournament_size", tournament_size, 2))
    starts = Model(rewards, MaxOfN(1), selection).random_populations(samples, seed)

    def is_sufficient(collaborators: int) -> bool:
        destinations = Model(rewards, MaxOfN(collaborators), selection).destinations(starts)
        return bool(np.any(destinations != optimum, axis=1).mean() < epsilon)

    # The model converges slowest at small N, so the search starts at 32.
    low, high = 1, 32
    while not is_sufficient(high):
        low, high = high + 1, 2 * high
    return bisect.bisect_left(range(high), True, lo=low, key=is_sufficient)


def _compute_log_probability_all_above(sizes: list[int], floor: float) -> float:
    if floor * max(sizes) >= 1:
        return -math.inf
    return sum((size - 1) * math.log1p(-size * floor) for size in sizes)


def _check_sizes(sizes: Sequence[int]) -> list[int]:
    if np.ndim(sizes) != 1 or not len(sizes):
        raise TypeError(
            checks.format_argument_error("sizes", "a genotype count for each population", sizes)
        )
    return [checks.integer("each of sizes", size) for size in sizes]


def _check_epsilon(epsilon: float) -> float:
    if checks.number("epsilon", epsilon, 0, 1, above_low=True) == 1:
        raise ValueError(checks.format_argument_error("epsilon", "below 1", epsilon))
    return float(epsilon)


def _find_unique_optimum(rewards: Floats) -> JointGenotype:
    optima = np.argwhere(rewards == rewards.max())
    if len(optima) > 1:
        raise ValueError(
            f"Theorem 1 needs a unique optimum, but {len(optima)} joint genotypes "
            f"share the top reward {rewards.max():g}"
        )
    return tuple(optima[0].tolist())
