"""The two steps of a generation in the model: a fitness rule, then a selection rule."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats, row_maxima
from deap_cmla.selection import best_of, log_best_of

_MAX_SAMPLE_SIZE = 10**300  # So that a count times a logarithm is still a float.
_RELATIVE_TOLERANCE = 1e-13  # The relative error of a shortfall that went through logarithms.


class Fitness(NamedTuple):
    """The genotypes' fitness, also as a shortfall from their top attainable reward.

    At large N fitness rounds to that reward, which would make false ties. The logarithm of the
    shortfall still distinguishes genotypes.
    """

    values: Floats
    top: Floats
    log_shortfall: Floats


class FitnessRule(ABC):
    """How a genotype's rewards with its possible collaborators become its fitness."""

    @abstractmethod
    def compute_fitness(self, rewards: Floats, collaborators: Floats) -> Fitness:
        """Fitness (state, genotype) from rewards (genotype, tuple) and shares (state, 1, tuple)."""

    def compute_pure_fitness(self, payoff: Floats, axis: int) -> Floats:
        """The fitness in population `axis` when all are pure, for each joint genotype."""
        return payoff


@dataclass(frozen=True)
class Mean(FitnessRule):
    """The average reward over all collaborators (Equation 1)."""

    def compute_fitness(self, rewards: Floats, collaborators: Floats) -> Fitness:
        top, gaps = _compute_reward_gaps(rewards, collaborators)
        with np.errstate(divide="ignore"):
            log_shortfall = np.log((gaps * collaborators).sum(axis=-1))
        return Fitness(_sum_sorted(rewards * collaborators), top, log_shortfall)


@dataclass(frozen=True)
class Max(FitnessRule):
    """The largest reward with any collaborator, even an extinct one (Equation 3)."""

    def compute_fitness(self, rewards: Floats, collaborators: Floats) -> Fitness:
        values = np.tile(rewards.max(axis=-1), (len(collaborators), 1))
        return Fitness(values, values, np.full(values.shape, -np.inf))

    def compute_pure_fitness(self, payoff: Floats, axis: int) -> Floats:
        others = tuple(other for other in range(payoff.ndim) if other != axis)
        return np.broadcast_to(payoff.max(axis=others, keepdims=True), payoff.shape)


@dataclass(frozen=True)
class MaxOfN(FitnessRule):
    """The expected best reward with N collaborators drawn at random (Equations 5 and 8)."""

    collaborators: int

    def __post_init__(self) -> None:
        checks.integer("collaborators", self.collaborators, high=_MAX_SAMPLE_SIZE)

    def compute_fitness(self, rewards: Floats, collaborators: Floats) -> Fitness:
        top, gaps = _compute_reward_gaps(rewards, collaborators)
        with np.errstate(divide="ignore", under="ignore"):
            terms = np.log(gaps) + log_best_of(collaborators, rewards, self.collaborators)
            largest = np.nan_to_num(row_maxima(terms), neginf=0)
            log_shortfall = largest + np.log(_sum_sorted(np.exp(terms - largest[..., None])))
            values = np.maximum(top - np.exp(log_shortfall), rewards.min(axis=-1))
        return Fitness(values, top, log_shortfall)


class SelectionRule(ABC):
    """How fitness changes a population's shares."""

    @abstractmethod
    def select(self, shares: Floats, fitness: Fitness) -> Floats:
        """The next generation's shares (state, genotype)."""


@dataclass(frozen=True)
class Proportional(SelectionRule):
    """Selection in proportion to fitness (Equation 2). It takes no negative reward."""

    def select(self, shares: Floats, fitness: Fitness) -> Floats:
        weighted = shares * fitness.values
        total = weighted.sum(axis=-1, keepdims=True)
        # With no fitness at all, every genotype is tied and the shares stay.
        return np.divide(weighted, total, out=shares.copy(), where=total > 0)


@dataclass(frozen=True)
class Tournament(SelectionRule):
    """Selection of the fittest of H draws (Equations 4 and 9)."""

    size: int = 2

    def __post_init__(self) -> None:
        checks.integer("size", self.size, high=_MAX_SAMPLE_SIZE)

    def select(self, shares: Floats, fitness: Fitness) -> Floats:
        return best_of(shares, _compute_ranks(*fitness), self.size)


def _compute_reward_gaps(rewards: Floats, collaborators: Floats) -> tuple[Floats, Floats]:
    """Each genotype's best reward with a non-extinct collaborator, and each reward's gap to it."""
    top = row_maxima(np.where(collaborators > 0, rewards, -np.inf))
    return top, np.maximum(top[..., None] - rewards, 0)


def _compute_ranks(values: Floats, top: Floats, log_shortfall: Floats) -> Array:
    """Each genotype's rank by top - shortfall. Those equal up to rounding share a rank.

    The tolerance is relative to the shortfalls, so it vanishes with them as N grows.
    """
    order = np.lexsort((-log_shortfall, values))
    order += np.arange(0, order.size, order.shape[1])[:, None]
    top, logs = top.take(order), log_shortfall.take(order)
    shortfall, top_differences = np.exp(logs), np.diff(top)
    with np.errstate(invalid="ignore"):  # Two shortfalls of 0 differ by NaN, and so tie.
        is_distinct = np.where(
            top_differences == 0,
            abs(np.diff(logs)) > _RELATIVE_TOLERANCE,
            abs(top_differences - np.diff(shortfall))
            > _RELATIVE_TOLERANCE * (shortfall[:, :-1] + shortfall[:, 1:]),
        )
    ranks = np.zeros(order.shape, dtype=np.intp)
    ranks.put(order[:, 1:], is_distinct.cumsum(axis=1))
    return ranks


def _sum_sorted(terms: Floats) -> Floats:
    """A sum whose rounding ignores the order of its terms, so that symmetric genotypes tie."""
    return np.sort(terms, axis=-1).sum(axis=-1)
