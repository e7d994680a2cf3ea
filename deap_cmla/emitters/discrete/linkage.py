"""Search that finds which variables depend on each other, and changes those together."""

import math
from itertools import product

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.discrete.member import (
    BASE_WEIGHT,
    HIGH_WEIGHT,
    INITIAL_STALL_COUNT,
    MIN_WEIGHT,
    PortfolioMember,
    SharedSearchState,
)
from deap_cmla.emitters.discrete.probe import MAX_LINKED_COUNT, LinkageProbe
from deap_cmla.emitters.discrete.scalar_fitness import compute_scores
from deap_cmla.state import declare_state

# Without a gain, the weight halves in this many evaluations, which is about thirty probes.
_HALF_LIFE = 400
_MAX_GROUP_SIZE = 4 * MAX_LINKED_COUNT
_MAX_ENUMERATED_COUNT = 32
# A variable that has a link is probed in one of this many rounds.
_LINKED_ROUND_INTERVAL = 32


@declare_state(
    "linkage_search",
    "min_weight",
    "max_weight",
    "distance_prior",
    "links",
    "probes",
    "finished_probes",
    "probe_order",
    "started_count",
    "row",
    "score",
)
class LinkageSearch(PortfolioMember):
    """Probes a best row for dependencies, and tries other values for each group that it finds.

    `links` lists the indices that are linked to each variable. A round probes each variable that
    has no link, since a dependency that few contexts show takes many probes to find.
    """

    def __init__(
        self,
        shared: SharedSearchState,
        min_weight: float = MIN_WEIGHT,
        max_weight: float = HIGH_WEIGHT,
    ) -> None:
        # Probes need a local optimum, so they wait for a stall of the other members.
        stall_count = max(0.05 * min(shared.size, 400) / min_weight, INITIAL_STALL_COUNT)
        super().__init__(shared, BASE_WEIGHT, stall_count)
        self.min_weight, self.max_weight = min_weight, max_weight
        # Counts the links at each index distance, as related variables are often listed together.
        self.distance_prior = np.full(shared.size, 2 / shared.size)
        self.links: dict[int, list[int]] = {}
        # A probe is in its proposal's tag while that is pending.
        self.probes: list[LinkageProbe] = []
        self.finished_probes: list[LinkageProbe] = []
        self.probe_order = shared.rng.permutation(shared.size)
        self.started_count = 0
        self.row, self.score = shared.best_row, shared.best_score

    def get_group(self, variable: int, limit: float = math.inf) -> list[int]:
        """Up to `limit` indices of the connected component of `variable`, breadth first."""
        group, visited = [variable], {variable}
        for index in group:
            for other in self.links.get(index, ()):
                if len(group) >= limit:
                    return group
                if other not in visited:
                    visited.add(other)
                    group.append(other)
        return group

    def add_link(self, first: int, second: int) -> None:
        """Record that two variables depend on each other."""
        for index, other in (first, second), (second, first):
            linked_indices = self.links.setdefault(index, [])
            if other not in linked_indices and len(linked_indices) < _MAX_GROUP_SIZE:
                linked_indices.append(other)

    def propose(self, count: int) -> Proposal:
        shared, count = self.shared, self.shared.get_proposal_size(count)
        if shared.best_score > self.score:
            self.row, self.score = shared.best_row, shared.best_score
        if self.finished_probes:
            return Proposal(self._vary_group(self.finished_probes.pop(), count))
        probes, self.probes = self.probes, []
        while 2 * len(probes) < count - 1 or not probes:
            probes.append(self._create_probe())
        return Proposal(np.concatenate([probe.create_pair() for probe in probes]), probes)

    def _select_variable(self) -> tuple[int, int]:
        """The next variable to probe, and the round's index among those that would probe it."""
        while True:
            round_index, index = divmod(self.started_count, self.shared.size)
            variable = self.probe_order.item(index)
            self.started_count += 1
            interval = _LINKED_ROUND_INTERVAL if variable in self.links else 1
            if round_index % interval == 0:
                return variable, round_index // interval

    def _create_probe(self) -> LinkageProbe:
        shared = self.shared
        variable, round_index = self._select_variable()
        # Changing everything shows the dependencies that need all of a group to change, and
        # changing a random half shows any dependency with some probability.
        mask = shared.rng.random(shared.size) < (0.5 if round_index % 2 else 1)
        # Most rounds keep the known group fixed, so that the links that they find are new.
        mask[self.get_group(variable, 1 if round_index % 4 == 3 else MAX_LINKED_COUNT)] = False
        (indices,) = mask.nonzero()
        indices = indices[np.abs(indices - variable).argsort(kind="stable")]
        mask[variable] = True
        return LinkageProbe(self.row, shared.mutate(self.row, mask), variable, indices)

    def _vary_group(self, probe: LinkageProbe, count: int) -> Array:
        """Every value of a small group; or else the probe's own change, and nested subgroups."""
        shared, group = self.shared, self.get_group(probe.variable, _MAX_GROUP_SIZE)
        value_counts = shared.space.counts[group].tolist()
        if math.prod(value_counts) <= _MAX_ENUMERATED_COUNT:
            rows = self.row[None].repeat(math.prod(value_counts), axis=0)
            rows[:, group] = list(product(*map(range, value_counts))) + shared.low[group]
            return rows
        mask = np.zeros((count, shared.size), dtype=bool)
        sizes = np.geomspace(2, len(group), count - 1).round()
        mask[1:, group] = np.arange(len(group)) < sizes[:, None]
        rows = shared.mutate(self.row, mask)
        probed_indices = [probe.variable, *probe.linked_indices]
        rows[0, probed_indices] = probe.donor[probed_indices]
        return rows

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        scores = compute_scores(fitness)
        change_counts = (rows != self.row).sum(axis=1)
        is_best = self.score < scores.max() == self.shared.best_score
        # A gain beyond a flip or a swap shows groups, on which the other members stall.
        if is_best and change_counts[scores.argmax()] > 2:
            self.weight = self.max_weight
        if proposal.tag is None:
            self._accept_best(rows, np.where(change_counts, scores, -np.inf))
            return
        self.weight = max(self.weight * 0.5 ** (len(rows) / _HALF_LIFE), self.min_weight)
        outcomes = (scores[1::2] > scores[::2]).tolist()
        for probe, has_gained in zip(proposal.tag, outcomes, strict=True):
            probe.record_outcome(has_gained, self.distance_prior)
            if probe.has_succeeded:
                self._finish_probe(probe)
            elif not probe.has_failed:
                self.probes.append(probe)

    def _accept_best(self, rows: Array, scores: Floats) -> None:
        top = scores.argmax()
        if scores[top] >= self.score:
            self.row, self.score = rows[top].copy(), scores.item(top)

    def _finish_probe(self, probe: LinkageProbe) -> None:
        self.finished_probes.append(probe)
        for linked_index in probe.linked_indices:
            self.distance_prior[abs(linked_index - probe.variable)] += 1
            self.add_link(probe.variable, linked_index)
        if len(self.get_group(probe.variable, _MAX_GROUP_SIZE)) > _MAX_GROUP_SIZE / 2:
            # The variables do not form small groups, which is where this search gains most.
            self.weight = self.min_weight
