"""The scheduler that shares the evaluations between the members of a portfolio."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.marginals import Marginals
from deap_cmla.emitters.base import Emitter, Proposal, SearchContext
from deap_cmla.emitters.discrete.member import PortfolioMember, SharedSearchState
from deap_cmla.emitters.discrete.pbil import RestartPbil
from deap_cmla.emitters.discrete.scalar_fitness import FAILED_SCORE, compute_cost, compute_scores
from deap_cmla.state import Saved, declare_state

# How often to try for new rows, first from the members and then by mutation.
_MAX_ATTEMPTS = 4


@declare_state("member_request", "member", "proposal", "digests", "weight", "dependencies")
@dataclass(eq=False)
class _Request(Saved):
    """A member's proposal, which waits for the scheduler's proposals with IDs in `dependencies`."""

    member: PortfolioMember
    proposal: Proposal
    digests: list[bytes]
    weight: float
    dependencies: list[int]

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"digests": [digest.hex() for digest in self.digests]}

    def from_state(self, state: dict[str, Any]) -> None:
        super().from_state(state | {"digests": list(map(bytes.fromhex, state["digests"]))})


@declare_state(
    "portfolio_scheduler", "shared", "pbil", "members", "requests", "pending_ids", "proposal_count"
)
class PortfolioScheduler(Emitter):
    """Takes each proposal from one member, and pads it with mutants to a multiple of `count`.

    Known rows are answered from the index. Members see the rows that they proposed, so to them a
    repair is part of the objective.
    """

    def __init__(
        self,
        context: SearchContext,
        member_types: Sequence[Callable[[SharedSearchState], PortfolioMember]],
    ) -> None:
        super().__init__(context)
        self.shared = SharedSearchState(context)
        self.pbil = RestartPbil(self.shared)
        self.members = [*(member_type(self.shared) for member_type in member_types), self.pbil]
        self.requests: list[_Request] = []
        self.pending_ids: list[int] = []
        self.proposal_count = 0

    def propose(self, count: int) -> Proposal:
        self.proposal_count += 1
        rows = self._request_rows(count)
        if missing_count := -len(rows) % count if len(rows) else count:
            rows = np.concatenate([rows, self._create_padding(missing_count)])
        self.pending_ids.append(self.proposal_count)
        return Proposal(rows, self.proposal_count)

    def _request_rows(self, count: int) -> Array:
        """The rows to evaluate for the first member that needs any."""
        index, is_noisy = self.context.index, self.context.is_noisy
        for _ in range(_MAX_ATTEMPTS if is_noisy or not index.is_exhausted else 0):
            member = self._select_member()
            if member is None:
                break
            weight, proposal = member.get_effective_weight(), member.propose(count)
            rows, digests = proposal.rows, index.compute_digests(proposal.rows)
            new_indices = range(len(rows)) if is_noisy else index.insert_new_digests(digests)
            dependencies = [self.proposal_count] if new_indices else []
            if self.pending_ids and len(new_indices) < len(rows):
                is_pending = np.isnan(index.get_fitness(digests)[:, 0])
                if np.count_nonzero(is_pending) > len(new_indices):
                    dependencies += self.pending_ids
            member.pending_count += 1
            request = _Request(member, proposal, digests, weight, dependencies)
            if dependencies:
                self.requests.append(request)
            else:
                self._complete_request(request, has_improved=False)
            if new_indices:
                return rows.take(new_indices, axis=0)
        return self.shared.best_row[None][:0]

    def _select_member(self) -> PortfolioMember | None:
        available = filter(methodcaller("get_effective_weight"), self.members)
        return min(available, key=attrgetter("weighted_stall_count"), default=None)

    def _create_padding(self, count: int) -> Array:
        """New rows at heavy-tailed distances from the best (Doerr et al. 2017); else any rows."""
        shared, rng, index = self.shared, self.context.rng, self.context.index
        rows = shared.best_row[None][:0]
        for _ in range(0 if index.is_exhausted else _MAX_ATTEMPTS):
            rates = np.minimum(2 / shared.size / (1 - rng.random((count + 2, 1))), 0.5)
            mutants = shared.mutate(shared.best_row, rng.random((count + 2, shared.size)) < rates)
            rows = np.concatenate([rows, index.insert_new_rows(mutants, count - len(rows))])
            if len(rows) == count:
                return rows
        rows = np.concatenate([rows, index.enumerate_new_rows(count - len(rows))])
        return np.concatenate([rows, shared.sample_uniform(count - len(rows))])

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        index = self.context.index
        index.set_fitness(index.compute_digests(proposal.rows), fitness)
        has_improved = self.shared.record_scores(rows, compute_scores(fitness))
        self.pending_ids.remove(proposal.tag)
        has_improved &= not self.context.is_noisy
        for request in self.requests.copy():
            if proposal.tag in request.dependencies:
                request.dependencies.remove(proposal.tag)
            if not request.dependencies:
                self.requests.remove(request)
                self._complete_request(request, has_improved=has_improved)

    def _complete_request(self, request: _Request, *, has_improved: bool) -> None:
        # A row that the index has evicted since the proposal reads as NaN, and counts as failed.
        member, fitness = request.member, self.context.index.get_fitness(request.digests)
        member.pending_count -= 1
        has_improved = has_improved and compute_scores(fitness).max() == self.shared.best_score
        if has_improved:
            member.weighted_stall_count = min(member.weighted_stall_count, 0.0)
        for other in self.members:
            if other is not member and other.weight and not self.context.is_noisy:
                other.record_trials(request.proposal.rows, fitness, has_improved=has_improved)
        member.weighted_stall_count += max(compute_cost(fitness), 1) / request.weight
        member.update_model(request.proposal, request.proposal.rows, fitness)

    def start_from(self, rows: Array, fitness: Floats) -> None:
        self.context.index.set_fitness(self.context.index.compute_digests(rows), fitness)
        self.shared.record_scores(rows, compute_scores(fitness))
        for member in self.members:
            if member.weight:
                member.start_from(rows, fitness)

    def get_modes(self) -> Array:
        return self.pbil.model.get_mode(self.context.rng)

    def get_marginals(self) -> Any:
        if self.context.is_noisy or self.shared.best_score == FAILED_SCORE:
            return self.pbil.model.describe()
        around_best = Marginals(self.context.space, None, tabulate=True)
        around_best.centre_on(self.shared.best_row[None], 1.0)
        return around_best.describe()
