"""Search along the boundary of a constraint or a penalty, by each bit's ratio of gain to cost."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.discrete.member import (
    HIGH_WEIGHT,
    MIN_WEIGHT,
    PortfolioMember,
    SharedSearchState,
)
from deap_cmla.emitters.discrete.scalar_fitness import compute_scores
from deap_cmla.state import declare_state
from deap_cmla.surrogates import walsh
from deap_cmla.surrogates.warping import create_log_warpings

_FACTOR_COUNT = 3
_GROUP_COUNT = 16
_FILL_PASSES = 2
_EXPONENTS = np.geomspace(1 / 5, 5, 129)


@declare_state("greedy_ratio_search", "stage", "center", "score", "next_bit", "costs", "gains")
class GreedyRatioSearch(PortfolioMember):
    """For bits only, and only if a "check" finds the objective linear around the worst row.

    Single flips of that row give each bit's "costs" and the cheapest row, and single flips of the
    cheapest row give each bit's "gains". If there are any, two linear regimes meet somewhere, and
    proposals "fill" a budget, near the cost of the best row, in the order of gain over cost. Both
    the order and the budget are perturbed.
    """

    def __init__(self, shared: SharedSearchState) -> None:
        super().__init__(shared, HIGH_WEIGHT * shared.is_binary)
        self.stage = "check"
        self.center, self.score = shared.best_row, 0.0
        # The next bit to flip. Bit -1 stands for the center itself.
        self.next_bit = -1
        self.costs = np.zeros(shared.size)
        self.gains = np.zeros(shared.size)

    def get_effective_weight(self) -> float:
        is_waiting = self.pending_count and self.stage != "fill"
        return 0.0 if is_waiting else super().get_effective_weight()

    def record_trials(self, rows: Array, fitness: Floats, *, has_improved: bool) -> None:
        """A linear model of uniform samples replaces the check and the flips for the costs."""
        effects = self.shared.linear_effects
        if effects is not None and self.stage == "check" and not self.pending_count:
            self.center = (effects > 0).astype(np.uint8)
            self.costs = np.abs(effects) / np.abs(effects).max()
            self.stage, self.weighted_stall_count = "gains", -self.shared.size / HIGH_WEIGHT

    def propose(self, count: int) -> Proposal:
        shared = self.shared
        if self.stage == "check":
            self.center = shared.worst_row
            group_count = min(_GROUP_COUNT, shared.size // 2 + 1)
            return Proposal(shared.create_factorial_design(self.center, _FACTOR_COUNT, group_count))
        if self.stage == "fill":
            return Proposal(self._fill_budgets(shared.get_proposal_size(count)))
        stop = self.next_bit + shared.get_proposal_size(4 * self.context.batch_size)
        bits = np.arange(self.next_bit, min(stop, shared.size))
        return Proposal(self.center ^ np.eye(len(bits), shared.size, bits.item(0), dtype=bool))

    def _compute_additive_gains(self, bits: Array) -> Floats:
        """The gains of `bits`, transformed so that those of the best row add up to its gain."""
        best_gain = max(self.shared.best_score - self.score, self.gains.max())
        # One equation cannot tell powers from logarithms, so proposals try both.
        if self.shared.rng.random() < 0.5:
            gains = (self.gains[bits] / best_gain) ** _EXPONENTS[:, None]
        else:
            warpings, _ = create_log_warpings(np.r_[0, best_gain, self.gains[bits]])
            gains = (warpings[:, 2:] - warpings[:, :1]) / (warpings[:, 1:2] - warpings[:, :1])
        errors = np.abs(gains @ (self.shared.best_row != self.center)[bits] - 1)
        # Ties go to the transform that is nearest to the identity.
        errors += 1e-6 * np.abs(np.arange(len(errors)) - len(errors) // 2)
        return np.maximum(gains[errors.argmin()], 1e-12)

    def _fill_budgets(self, count: int) -> Array:
        shared, rng = self.shared, self.shared.rng
        (bits,) = (self.gains > 0).nonzero()
        costs = self.costs[bits]
        noise = 10 ** rng.uniform(-2, -0.3, (count, 1)) * rng.standard_normal((count, len(bits)))
        order = (
            np.log(costs + 1e-12) - np.log(self._compute_additive_gains(bits)) + noise
        ).argsort(axis=1)
        best_cost = max(self.costs @ (shared.best_row != self.center), costs.min())
        margins = 10 ** rng.uniform(-3, 0.3, (count, 1)) * rng.uniform(-0.2, 0.8, (count, 1))
        budgets, costs = best_cost * (1 + margins), costs[order]
        is_taken = costs.cumsum(axis=1) <= budgets
        for _ in range(_FILL_PASSES):
            fits = ~is_taken & (costs <= budgets - (costs * is_taken).sum(axis=1, keepdims=True))
            is_taken |= fits & (fits.cumsum(axis=1) == 1)
        mask = np.zeros((count, shared.size), dtype=bool)
        mask[np.arange(count)[:, None], bits[order]] = is_taken
        return self.center ^ mask

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        scores = compute_scores(fitness)
        if self.stage == "check":
            # With one or two effects, any objective looks linear.
            is_linear = len(np.unique(scores)) > 4 and (
                walsh.compute_variance_by_order(create_log_warpings(scores)[0])[0].max() > 0.9999
            )
            self.stage, self.weight = "costs", HIGH_WEIGHT * bool(is_linear)
            # The flips cannot improve on the best row, so they do not count as a stall.
            self.weighted_stall_count -= 2 * self.shared.size / HIGH_WEIGHT
        elif self.stage == "fill":
            # With additive gains, some row of each proposal comes close to the best one.
            gain, best_gain = scores.max() - self.score, self.shared.best_score - self.score
            decay = max(0.98 * gain / best_gain, 0.5) if gain > 0 else 0.5
            self.weight = max(decay * self.weight, MIN_WEIGHT)
        else:
            self._record_flips(self.costs if self.stage == "costs" else self.gains, scores)

    def _record_flips(self, changes: Floats, scores: Floats) -> None:
        if self.next_bit < 0:
            self.score, scores, self.next_bit = scores.item(0), scores[1:], 0
        changes[self.next_bit :][: len(scores)] = scores - self.score
        self.next_bit += len(scores)
        if self.next_bit < self.shared.size:
            return
        if self.stage == "costs":
            self.center = self.center ^ (changes > 0)
            self.stage, self.next_bit = "gains", -1
            np.abs(changes, out=changes)
        else:
            self.stage = "fill"
            np.maximum(changes, 0, out=changes)
        if not changes.any():
            self.weight = 0.0
        elif self.stage == "gains":
            self.costs /= self.costs.max()
