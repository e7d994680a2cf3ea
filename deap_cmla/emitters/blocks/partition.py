"""The division of a space into blocks by the kind of variable."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.distributions.gaussian import Normal
from deap_cmla.space import Binary, Choice, Permutation, Space, Subset, Variable

#: Fewer discrete genes than this are searched jointly with the numbers.
MIN_DISCRETE_GENES = 32
#: A number with at most this many values counts as discrete.
MAX_DISCRETE_VALUES = 3

type Kind = Literal["discrete", "numeric", "permutation", "subset", "mixed"]


class Projection:
    """The map between some variables of a space and `subspace`, which an emitter of `kind` takes.

    In a discrete subspace a number is the index of its value, and there are no conditions. A
    numeric subspace keeps the conditions, so it must include their parents.
    """

    def __init__(self, space: Space, names: Iterable[Any], kind: Kind) -> None:
        self.space, self.kind = space, kind
        variables = {name: space.variables[name] for name in names}
        slices = map(space.get_columns, variables)
        self.columns = np.concatenate([np.arange(s.start, s.stop) for s in slices])
        self.subspace = Space({name: _simplify(v, kind) for name, v in variables.items()})
        self.is_whole = len(self.columns) == space.size
        self._is_indexed = kind == "discrete" and bool(space.ordered[self.columns].any())
        self._grid = space.grid.take(self.columns)

    def project(self, rows: Array) -> Array:
        """The rows of `subspace` for `rows` of the whole space."""
        genes = rows.take(self.columns, axis=1)
        return (self._grid.to_indices(genes) if self._is_indexed else genes).astype(
            self.subspace.dtype
        )

    def embed(self, subspace_rows: Array, row: Array) -> Array:
        """Copies of `row`, with the genes of each of `subspace_rows`. They are not canonical."""
        rows = np.tile(row, (len(subspace_rows), 1))
        rows[:, self.columns] = (
            self._grid.to_genes(subspace_rows) if self._is_indexed else subspace_rows
        )
        return rows

    def compute_activity(self, rows: Array) -> Array:
        """Whether any of the variables is active in each of `rows`."""
        return np.asarray(self.space.compute_active_mask(rows)[:, self.columns].any(axis=1))

    def convert_marginals(self, marginals: Any) -> list[Any]:
        """The marginals of `subspace`, with a Normal for each number of the whole space."""
        entries = list(marginals)
        for index in self.space.ordered[self.columns].nonzero()[0] if self._is_indexed else ():
            probabilities = entries[index]
            values = self._grid.take(index).to_genes(np.arange(len(probabilities)))
            mean = float(probabilities @ values)
            entries[index] = Normal(mean, float(probabilities @ (values - mean) ** 2) ** 0.5)
        return entries


def _simplify(variable: Variable, kind: Kind) -> Variable:
    if kind == "discrete":
        count, size = variable.count, variable.gene_count
        return Binary(size) if count == 2 else Choice(range(count), size=size)
    if kind == "permutation":
        return Permutation(variable.gene_count)
    if kind == "subset" and isinstance(variable, Subset):
        return Subset(variable.gene_count, min_size=variable.min_size, max_size=variable.max_size)
    return variable


def partition_space(space: Space) -> list[Projection]:
    """A block for each permutation, each subset and each large group of discrete variables with one
    condition, and one for the other variables. Constants are in no block."""
    parents = {parent for variable in space.variables.values() for parent in variable.active_if}
    blocks: list[Projection] = []
    remaining: dict[Any, Variable] = {}
    discrete_groups: dict[int, dict[Any, Variable]] = {}
    for name, variable in space.variables.items():
        if variable.cardinality == 1 and name not in parents:
            continue
        if variable.has_dependent_genes:
            kind: Kind = "subset" if isinstance(variable, Subset) else "permutation"
            blocks.append(Projection(space, [name], kind))
            continue
        remaining[name] = variable
        if _is_discrete(variable) and name not in parents:
            discrete_groups.setdefault(space.get_condition_id(name), {})[name] = variable

    if space.has_conditions or not all(map(_is_discrete, remaining.values())):
        for group in discrete_groups.values():
            # Some discrete searches need bits alone, so a few choices are not added to them.
            bits = {name: variable for name, variable in group.items() if variable.count == 2}
            has_few_choices = _count_genes(group) - _count_genes(bits) < MIN_DISCRETE_GENES
            selected = (
                bits if has_few_choices and _count_genes(bits) >= MIN_DISCRETE_GENES else group
            )
            if _count_genes(selected) >= MIN_DISCRETE_GENES:
                blocks.append(Projection(space, selected, "discrete"))
                remaining = {name: v for name, v in remaining.items() if name not in selected}
    if remaining:
        is_discrete = all(map(_is_discrete, remaining.values()))
        blocks.append(Projection(space, remaining, "discrete" if is_discrete else "numeric"))
    return blocks


def _is_discrete(variable: Variable) -> bool:
    return not variable.ordered or 0 < variable.count <= MAX_DISCRETE_VALUES


def _count_genes(variables: dict[Any, Variable]) -> int:
    return sum(variable.gene_count for variable in variables.values())
