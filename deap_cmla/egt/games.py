"""Cooperative games: payoff arrays for the model, and objectives for real strategies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.benchmarks.base import Benchmark, make_read_only
from deap_cmla.space import Choice, Space, SpaceLike, as_space

MAX_PAYOFF_SIZE = 1_000_000
_MAX_REWARD = 1e300  # Sums and differences of rewards must not overflow.


class Game(Benchmark):
    """A reward for every joint genotype: `payoff` has one axis for each population.

    The model takes a game in place of an array. Strategies take it as an objective on `space`.

    >>> game = Game([[3, 0, 1], [0, 2, 1]])
    >>> game([1, 2]), game.optimum
    ((1.0,), 3.0)
    """

    _gene_dtype = np.dtype(np.uint32)

    def __init__(self, payoff: ArrayLike) -> None:
        self.payoff = validate_payoff(payoff)
        self.size = self.payoff.ndim
        self._level_count = max(self.payoff.shape)

    @staticmethod
    def from_objective(objective: Callable[[Any], Any], space: SpaceLike) -> Game:
        """The game in which each variable is a population. It evaluates every candidate once.

        >>> Game.from_objective(sum, 2).payoff
        array([[0., 1.],
               [1., 2.]])
        """
        checks.function("objective", objective)
        space = as_space(space)
        if space.has_permutations or space.has_subsets:
            expected = "of independent variables, with no Permutation or Subset"
            raise ValueError(checks.format_argument_error("space", expected, space))
        _check_size(math.prod(map(float, space.counts)) if space.counts.all() else math.inf)
        shape = space.counts.tolist()
        genes = space.grid.to_genes(np.indices(shape).reshape(space.size, -1).T)
        rewards = np.array([objective(values) for values in space.decode_rows(genes)])
        if rewards.size != len(genes):
            raise ValueError(
                checks.format_argument_error("a reward", "one number", rewards[0].tolist())
            )
        return Game(rewards.reshape(shape))

    @property
    def space(self) -> Space:
        """One choice of genotype for each population."""
        sizes = self.payoff.shape
        if len(set(sizes)) == 1:
            return Space(Choice(range(sizes[0]), size=len(sizes)))
        return Space([Choice(range(size)) for size in sizes])

    @property
    def optimum(self) -> float:
        """The top reward."""
        return float(self.payoff.max())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.payoff, dtype=dtype, copy=copy)

    def _score(self, genes: Array) -> Array:
        is_out_of_range = (genes >= self.payoff.shape).any(axis=1)
        if is_out_of_range.any():
            expected = f"within the game's shape {self.payoff.shape}"
            raise ValueError(
                checks.format_argument_error(
                    "genotypes", expected, genes[is_out_of_range][0].tolist()
                )
            )
        return self.payoff[tuple(genes.T)]


class Climb(Game):
    """Claus and Boutilier's climbing game (1998): its optimum lies between two heavy penalties."""

    def __init__(self) -> None:
        super().__init__([[11, -30, 0], [-30, 7, 6], [0, 0, 5]])


class Penalty(Game):
    """Claus and Boutilier's penalty game (1998): two optima, and `penalty` for mixing them."""

    def __init__(self, penalty: float = -10) -> None:
        k = checks.number("penalty", penalty, high=0)
        super().__init__(np.array([[10, 0, k], [0, 2, 0], [k, 0, 10]]))


def validate_payoff(payoff: ArrayLike) -> Floats:
    """A checked, read-only copy of an array of rewards, or of a game's."""
    rewards = np.asarray(payoff)
    if rewards.dtype.kind not in "biuf" or not rewards.ndim or not rewards.size:
        expected = "an array of numbers, with one axis for each population"
        raise TypeError(checks.format_argument_error("payoff", expected, payoff))
    _check_size(rewards.size)
    rewards = rewards.astype(float)
    invalid = rewards[~(abs(rewards) <= _MAX_REWARD)]
    if invalid.size:
        expected = f"finite, and at most {_MAX_REWARD:g} in size"
        raise ValueError(checks.format_argument_error("rewards", expected, invalid.item(0)))
    return make_read_only(rewards)


def _check_size(entry_count: float) -> None:
    if entry_count > MAX_PAYOFF_SIZE:
        raise ValueError(
            f"the game is too large to enumerate: it has over {MAX_PAYOFF_SIZE:,} joint genotypes"
        )
