"""The `active_if` conditions of a space: their validation, order and evaluation."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.space.variables import Variable


class Conditions:
    """A variable is active if each of its parents is active and has one of the listed values."""

    def __init__(self, variables: Mapping[Any, Variable], columns: Mapping[Any, slice]) -> None:
        self._columns = columns
        #: For each conditional variable and each of its parents, the genes that activate it.
        self.activating_genes: dict[Any, dict[Any, Array]] = {
            name: {
                parent: _encode_condition(variables, name, parent) for parent in variable.active_if
            }
            for name, variable in variables.items()
            if variable.active_if
        }
        #: The conditional variables of each parent.
        self.children: dict[Any, list[Any]] = {}
        for name, parents in self.activating_genes.items():
            for parent in parents:
                self.children.setdefault(parent, []).append(name)
        #: All names, each after its parents.
        self.order = self._sort_depth_first(variables) if self.children else list(variables)
        self.activating_genes = {
            name: self.activating_genes[name]
            for name in self.order
            if name in self.activating_genes
        }
        #: For each conditional variable, a positive number that equal conditions share.
        self.ids: dict[Any, int] = {}
        ids_by_key: dict[frozenset[Any], int] = {}
        for name, parents in self.activating_genes.items():
            key = frozenset((parent, genes.tobytes()) for parent, genes in parents.items())
            self.ids[name] = ids_by_key.setdefault(key, len(ids_by_key) + 1)

    def _sort_depth_first(self, variables: Mapping[Any, Variable]) -> list[Any]:
        # Children directly after their parents keep the states of `Enumeration` few.
        sorter = TopologicalSorter({name: variables[name].active_if for name in variables})
        try:
            sorter.prepare()
        except CycleError as error:
            cycle = " -> ".join(map(repr, error.args[1]))
            raise ValueError(f"the active_if conditions form a cycle: {cycle}") from None
        order, stack = [], list[Any]()
        while sorter.is_active():
            stack.extend(reversed(sorter.get_ready()))
            order.append(stack.pop())
            sorter.done(order[-1])
        return order

    def compute_activity(self, rows: Array) -> dict[Any, Array]:
        """For each conditional variable, whether it is active in each row."""
        activity: dict[Any, Array] = {}
        for name in self.activating_genes:
            activity[name] = self.evaluate_condition(name, rows, activity)
        return activity

    def evaluate_condition(self, name: Any, rows: Array, activity: Mapping[Any, Array]) -> Array:
        """Whether `name` is active in each row, given the `activity` of its conditional parents."""
        is_active: Any = True
        for parent, genes in self.activating_genes[name].items():
            parent_genes = rows[:, self._columns[parent].start]
            is_listed = genes.take(genes.searchsorted(parent_genes), mode="clip") == parent_genes
            is_active = is_active & is_listed & activity.get(parent, True)
        return np.asarray(is_active)


def _encode_condition(variables: Mapping[Any, Variable], name: Any, parent_name: Any) -> Array:
    """The sorted genes of the parent's values that activate the variable `name`."""
    source = f"active_if of {name!r}"
    if (parent := variables.get(parent_name)) is None:
        raise ValueError(
            f"{source} names the unknown variable {parent_name!r}; "
            f"the variables are {list(variables)!r:.200}"
        )
    if parent.size is not None or parent.has_dependent_genes or not parent.count:
        raise ValueError(
            f"{source} must name a single Binary, Choice, Integer or Real with a step, "
            f"and {parent_name!r} is {parent!r:.200}"
        )
    source = f"in {source}, {parent_name!r}"
    genes = np.array([parent.to_genes(source, v) for v in variables[name].active_if[parent_name]])
    is_valid = (genes >= parent.low) & (genes <= parent.high)
    if not is_valid.all():
        parent.reject_value(source, genes[~is_valid][0].item())
    return np.unique(parent.validate_genes(source, genes).astype(float))
