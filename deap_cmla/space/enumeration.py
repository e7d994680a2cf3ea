"""Counting and listing the canonical candidates of a space."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.space.conditions import Conditions
from deap_cmla.space.variables import MAX_CARDINALITY, Variable

# Counting is exponential for densely crossed conditions. A space that needs more edges than this
# counts as infinite.
_MAX_EDGES = 1 << 18

#: The names of the variables not yet assigned that are known to be inactive.
type State = frozenset[Any]


class Edge(NamedTuple):
    """Consecutive ranks of a variable that all lead to the same state."""

    first_rank: int
    rank_count: Any
    target: State


class Enumeration:
    """A decision diagram with a layer per variable, in which each path is one candidate."""

    def __init__(self, variables: Mapping[Any, Variable], conditions: Conditions) -> None:
        self._variables = variables
        self._conditions = conditions
        self._layers: list[dict[State, list[Edge]]] = []
        self.cardinality = self._build_layers()
        #: For each layer and state, the number of ways to assign the remaining variables.
        self._completion_counts: list[dict[State, int]] = [{frozenset(): 1}]
        for layer in reversed(self._layers) if self.cardinality < math.inf else ():
            counts = self._completion_counts[-1]
            self._completion_counts.append(
                {
                    state: sum(edge.rank_count * counts[edge.target] for edge in edges)
                    for state, edges in layer.items()
                }
            )
        self._completion_counts.reverse()

    def _build_layers(self) -> float:
        path_counts: dict[State, float] = {frozenset(): 1}
        edge_count = 0
        for name in self._conditions.order:
            active_edges = self._split_ranks(name)
            inactive_edges = [Edge(0, 1, frozenset(self._conditions.children.get(name, ())))]
            layer, next_counts = {}, dict[State, float]()
            for state, path_count in path_counts.items():
                edges = inactive_edges if name in state else active_edges
                layer[state] = [
                    edge._replace(target=edge.target | state - {name}) for edge in edges
                ]
                for _, rank_count, target in layer[state]:
                    next_counts[target] = next_counts.get(target, 0) + path_count * rank_count
                if (edge_count := edge_count + len(edges)) > _MAX_EDGES:
                    return math.inf
            self._layers.append(layer)
            path_counts = next_counts
            if sum(path_counts.values()) > MAX_CARDINALITY:
                return math.inf
        return sum(path_counts.values())

    def _split_ranks(self, name: Any) -> list[Edge]:
        """The ranks of an active variable, split where the set of inactive children changes."""
        variable, conditions = self._variables[name], self._conditions
        if name not in conditions.children:
            return [Edge(0, variable.cardinality, frozenset())]
        activating_ranks = {
            child: set(variable.grid.to_indices(conditions.activating_genes[child][name]).tolist())
            for child in conditions.children[name]
        }
        boundaries = {0, variable.count}
        for ranks in activating_ranks.values():
            boundaries |= ranks ^ {rank + 1 for rank in ranks}
        starts = sorted(boundaries)
        return [
            Edge(
                start,
                stop - start,
                frozenset(c for c, r in activating_ranks.items() if start not in r),
            )
            for start, stop in pairwise(starts)
        ]

    def unrank(self, ranks: Array) -> Iterator[tuple[Any, Array]]:
        """The name and the genes of each variable, for the candidates with these ranks."""
        ranks = ranks.copy()
        rows_by_state: dict[State, Array] = {frozenset(): np.arange(len(ranks))}
        for name, layer, counts in zip(
            self._conditions.order, self._layers, self._completion_counts[1:], strict=True
        ):
            variable_ranks, next_rows = np.zeros_like(ranks), dict[State, list[Array]]()
            for state, rows in rows_by_state.items():
                for first_rank, rank_count, target in layer[state]:
                    is_on_edge = ranks[rows] < rank_count * counts[target]
                    taken, rows = rows[is_on_edge], rows[~is_on_edge]
                    ranks[rows] -= rank_count * counts[target]
                    if len(taken):
                        ranks[taken], remainders = np.divmod(ranks[taken], rank_count)
                        variable_ranks[taken] = first_rank + remainders
                        next_rows.setdefault(target, []).append(taken)
            rows_by_state = {state: np.concatenate(parts) for state, parts in next_rows.items()}
            variable = self._variables[name]
            # An infinite variable of a finite space is never active.
            is_finite = variable.cardinality < math.inf
            yield name, variable.unrank(variable_ranks) if is_finite else variable.default_genes
