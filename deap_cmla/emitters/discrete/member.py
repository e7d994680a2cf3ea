"""What the members of a portfolio have in common."""

import math
from typing import Any, ClassVar

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.discrete.scalar_fitness import FAILED_SCORE
from deap_cmla.state import Saved, declare_state
from deap_cmla.surrogates.one_hot import OneHotEncoding

#: Relative to PBIL's, the weights of a member that has failed, that makes slow but sure progress,
#: that suits the objective as far as is known, and that has found a structure that only it uses.
MIN_WEIGHT, BASE_WEIGHT, HIGH_WEIGHT, MAX_WEIGHT = 0.4, 4.0, 64.0, 512.0
#: A model is first fitted to this many samples.
INITIAL_SAMPLE_COUNT = 16
#: A higher rate of equal scores indicates a plateau, on which group testing beats a model.
MAX_TIE_RATE = 0.25
#: Members start with this weighted stall count, so that they wait for the first one to stall.
INITIAL_STALL_COUNT = 1.0
MIN_PROPOSAL_SIZE = 8
_ASYNCHRONOUS_PROPOSAL_SIZE = 2
_COLUMNS_PER_ROW = 96
MAX_PROPOSAL_GENES = 1 << 22


@declare_state(
    "shared_search_state",
    "context",
    "best_row",
    "best_score",
    "worst_row",
    "worst_score",
    "independent_row",
    "linear_effects",
    "has_exact_model",
    derived=["space", "rng", "size", "is_binary", "low", "encoding"],
)
class SharedSearchState(Saved):
    """The space, and the best and worst rows of all members."""

    def __init__(self, context: SearchContext) -> None:
        self.context = context
        self._derive_attributes()
        self.best_row = self.worst_row = self.sample_uniform(1)[0]
        #: A good row that was found independently of the best one.
        self.independent_row = self.best_row
        #: Each bit's effect, if a linear model fits uniform samples.
        self.linear_effects: Array | None = None
        #: Whether a model without error has predicted the best row.
        self.has_exact_model = False
        self.best_score, self.worst_score = FAILED_SCORE, math.inf

    def _derive_attributes(self) -> None:
        self.space = space = self.context.space
        self.rng, self.size = self.context.rng, space.size
        self.is_binary = bool((space.counts == 2).all() and not space.ordered.any())
        self.low = space.low.astype(space.dtype)
        self.encoding = OneHotEncoding(space)

    def from_state(self, state: dict[str, Any]) -> None:
        super().from_state(state)
        self._derive_attributes()

    def get_proposal_size(self, count: int, *, scales_with_space: bool = True) -> int:
        """A multiple of `count`. Much of the work on a proposal is per value of a variable."""
        is_asynchronous = count < self.context.batch_size
        size = _ASYNCHRONOUS_PROPOSAL_SIZE if is_asynchronous else MIN_PROPOSAL_SIZE
        scaled_size = min(len(self.encoding) // _COLUMNS_PER_ROW, MAX_PROPOSAL_GENES // self.size)
        return count * max(math.ceil(size / count), scales_with_space * scaled_size // count)

    def record_scores(self, rows: Array, scores: Floats) -> bool:
        """Keep the best row, and the worst that did not fail. Return whether the best is new."""
        top, bottom = scores.argmax(), scores.argmin()
        if FAILED_SCORE < scores.item(bottom) < self.worst_score:
            self.worst_row, self.worst_score = rows[bottom].copy(), scores.item(bottom)
        if has_improved := scores.item(top) > self.best_score:
            self.best_row, self.best_score = rows[top].copy(), scores.item(top)
            self.has_exact_model = False
        return has_improved

    def sample_uniform(self, count: int) -> Array:
        """`count` rows drawn uniformly from the space."""
        if self.is_binary:
            octets = self.rng.integers(256, size=(count, self.size // 8 + 1), dtype=np.uint8)
            return np.unpackbits(octets, axis=1, count=self.size)
        indices = self.rng.integers(self.space.counts, size=(count, self.size))
        return indices.astype(self.low.dtype) + self.low

    def mutate(self, row: Array, mask: Array) -> Array:
        """`row` with another value, drawn at random, at each True of `mask`."""
        if self.is_binary:
            return row ^ mask
        counts = self.space.counts
        shifts = 1 + (self.rng.random(mask.shape) * (counts - 1)).astype(np.int64)
        return ((row - self.low + shifts * mask) % counts).astype(row.dtype) + self.low

    def create_factorial_design(self, row: Array, factor_count: int, group_count: int) -> Array:
        """Of `group_count` random groups of genes, row i changes group j if bit j of i is 1."""
        groups = self.rng.permutation(self.size) % group_count
        other_row = self.mutate(row, np.ones(self.size, dtype=bool))
        return np.where(np.arange(1 << factor_count)[:, None] >> groups & 1, other_row, row)


@declare_state("portfolio_member", "shared", "weight", "weighted_stall_count", "pending_count")
class PortfolioMember(Emitter):
    """An emitter whose share of the evaluations follows its `weight`; 0 disables it.

    `weighted_stall_count` sums its evaluations since it last found the best row, each divided by
    its weight at the time. The scheduler calls the member with the lowest count. Rows that are in
    the index cost no evaluation, and `shared` has recorded a proposal before `update_model`.
    """

    #: Multiplies the weight under noise. Most members rely on single scores.
    noise_weight_factor: ClassVar[float] = 0.0

    def __init__(
        self, shared: SharedSearchState, weight: float, stall_count: float = INITIAL_STALL_COUNT
    ) -> None:
        super().__init__(shared.context)
        self.shared = shared
        self.weight = weight
        self.weighted_stall_count = stall_count
        self.pending_count = 0

    def record_trials(self, rows: Array, fitness: Floats, *, has_improved: bool) -> None:
        """Take another member's proposal, which holds a new best row if `has_improved`."""

    def get_effective_weight(self) -> float:
        """The weight at the current noise setting; 0 while `propose` must not be called."""
        return self.weight * self.noise_weight_factor if self.context.is_noisy else self.weight
