"""A user's DEAP operators in place of those of `breeding`, on the same arrays.

The operators see one population at a time, as lists of genes.
"""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from deap import base

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.space import Space
from deap_cmla.strategies.ccea.groups import split_columns_by_group

Operator = Callable[..., Any]

# The state of `random` is global, so strategies in different threads use it one at a time.
_RANDOM_MODULE_LOCK = threading.RLock()


class _Credit(base.Fitness):  # type: ignore[misc]
    weights = (1.0,)


class _Member(list[Any]):
    """What DEAP's operators take for an individual."""

    def __init__(self, genes: list[Any], row_index: int) -> None:
        super().__init__(genes)
        self.row_index = row_index
        self.fitness = _Credit()


class Operators:
    """Applies operators to offspring whose genes are at `columns` of `space`."""

    def __init__(
        self, space: Space, columns: Array, column_groups: Array, rng: np.random.Generator
    ) -> None:
        self._space, self._columns, self._owner, self._rng = space, columns, column_groups, rng

    @cached_property
    def _populations(self) -> list[Array]:
        return split_columns_by_group(self._owner)

    def select(self, select: Operator, members: Array, fitness: Floats) -> Array:
        """For each population, the indices of the members that `select` picks as parents."""
        parents = np.empty(fitness.shape, dtype=np.intp)
        with self._seed_random_module():
            for indices, credits, row in zip(self._populations, fitness, parents, strict=True):
                population = self._to_individuals(members, indices)
                for member, credit in zip(population, credits.tolist(), strict=True):
                    member.fitness.values = (credit,)
                # selBest keeps the order of tied members, which must not favour an index.
                random.shuffle(population)
                chosen = select(population, len(row))
                if len(chosen) != len(row) or not all(isinstance(m, _Member) for m in chosen):
                    expected = f"{len(row)} of the individuals that it was given"
                    message = checks.format_argument_error("the result of select", expected, chosen)
                    if len(chosen) < len(row) and credits.min() <= 0:
                        message += "; selRoulette, for one, needs maximised scores above 0"
                    raise ValueError(message)
                row[:] = [member.row_index for member in chosen]
        return parents

    def mate(self, mate: Operator, offspring: Array, rate: float) -> None:
        """Cross neighbouring members in place, each pair with probability `rate`."""
        with self._seed_random_module():
            for indices in self._populations:
                # One gene has nothing to cross, and DEAP's cut-point operators raise on it.
                if len(indices) > 1:
                    members = self._to_individuals(offspring, indices)
                    for first in range(0, len(members) - 1, 2):
                        if random.random() < rate:
                            members[first : first + 2] = _check_results(
                                "mate", mate(*members[first : first + 2]), 2
                            )
                    offspring[:, indices] = self._to_genes("mate", members, indices)

    def mutate(self, mutate: Operator, offspring: Array) -> None:
        """Apply `mutate` in place to every member."""
        with self._seed_random_module():
            for indices in self._populations:
                members = self._to_individuals(offspring, indices)
                mutants = [_check_results("mutate", mutate(member), 1)[0] for member in members]
                offspring[:, indices] = self._to_genes("mutate", mutants, indices)

    @contextmanager
    def _seed_random_module(self) -> Iterator[None]:
        """DEAP's operators draw from `random`, whose state is the user's."""
        with _RANDOM_MODULE_LOCK:
            state = random.getstate()
            random.seed(int(self._rng.integers(2**63)))
            try:
                yield
            finally:
                random.setstate(state)

    def _to_individuals(self, offspring: Array, indices: Array) -> list[_Member]:
        genes = offspring[:, indices]
        if self._space.has_reals:
            whole = self._space.is_integer[self._columns[indices]]
            genes = np.where(whole, np.where(whole, genes, 0).astype(int).astype(object), genes)
        return [_Member(row, index) for index, row in enumerate(genes.tolist())]

    def _to_genes(self, name: str, members: list[Any], indices: Array) -> Floats:
        """The members as rows, with numbers rounded and clipped into their range."""
        if any(len(member) != len(indices) for member in members):
            raise ValueError(f"{name} must keep an individual's length of {len(indices)} genes")
        space, columns = self._space, self._columns[indices]
        genes = np.array(members, dtype=float)
        grid = space.grid.take(columns)
        clipped = np.nan_to_num(genes).clip(grid.low, grid.high) + 0.0
        is_discrete = space.counts[columns] > 0
        rounded = grid.to_genes(grid.to_indices(np.where(is_discrete, clipped, grid.low)))
        clipped = np.where(is_discrete, rounded, clipped)
        is_invalid = np.isnan(genes) | (clipped != genes) & ~space.ordered[columns]
        if is_invalid.any():
            row, index = np.argwhere(is_invalid)[0]
            raise ValueError(
                f"{name} set gene {columns[index]} to {genes[row, index]:g}, "
                "which is not one of its values"
            )
        return clipped


def _check_results(name: str, results: Any, count: int) -> list[Any]:
    if not isinstance(results, tuple) or len(results) != count:
        expected = f"a tuple of {count} individual(s), as in DEAP"
        raise TypeError(checks.format_argument_error(f"the result of {name}", expected, results))
    return list(results)
