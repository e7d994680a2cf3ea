"""Search by group testing, for landscapes on which most variables have no effect yet."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.discrete.member import (
    BASE_WEIGHT,
    MAX_WEIGHT,
    MIN_PROPOSAL_SIZE,
    MIN_WEIGHT,
    PortfolioMember,
    SharedSearchState,
)
from deap_cmla.emitters.discrete.scalar_fitness import compute_scores
from deap_cmla.state import declare_state

_FALSE_POSITIVE_RATE = 0.01
# The expected number of variables that an improvement makes critical.
_NEW_CRITICAL_COUNT = 2.0
_MAX_RELEASED_COUNT = 8


@declare_state(
    "group_testing_search",
    "row",
    "score",
    "min_probability",
    "critical_probabilities",
    "alternative_scores",
    "neutral_radius",
    "success_rate",
    "stall_count",
)
class GroupTestingSearch(PortfolioMember):
    """Learns which variables are critical, in that changing them loses, and resamples the others.

    `alternative_scores` holds each variable's best score with another value. `neutral_radius` is
    the mean number of variables that a row changes without loss, and the weight follows it and
    `success_rate`, the share of recent proposals that gained.
    """

    def __init__(self, shared: SharedSearchState) -> None:
        super().__init__(shared, BASE_WEIGHT)
        self.row, self.score = shared.best_row, -np.inf
        # Probabilities stay away from 0 and 1, so that later evidence can reverse them.
        self.min_probability = min(0.1 / shared.size, 0.001)
        self.critical_probabilities = np.full(shared.size, self.min_probability)
        self.alternative_scores = np.full(shared.size, -np.inf)
        self.neutral_radius = 2.0
        self.success_rate = 0.25
        self.stall_count = 0

    def propose(self, count: int) -> Proposal:
        shared = self.shared
        count = shared.get_proposal_size(count, scales_with_space=False)
        if shared.best_score <= shared.worst_score and self.stall_count > MIN_PROPOSAL_SIZE:
            return Proposal(self._sample_skewed_rows(count))
        if shared.best_score > self.score:
            self._move_to(shared.best_row, shared.best_score)
        # Each row changes about one critical variable, and mostly an uncertain one.
        probabilities = self.critical_probabilities
        uncertainties = np.sqrt(probabilities) * (1 - probabilities)
        rates = np.minimum(uncertainties / max(uncertainties.sum(), 0.3) / probabilities, 0.5)
        mask = shared.rng.random((count, shared.size)) < rates
        # After a full proposal without a gain, rows also change critical variables.
        if self.stall_count > MIN_PROPOSAL_SIZE:
            self._release_critical(mask[: int(min(self.stall_count / 32 - 0.25, 0.9) * count)])
        return Proposal(shared.mutate(self.row, mask))

    def _sample_skewed_rows(self, count: int) -> Array:
        """Rows in which one value dominates. They may differ where all uniform rows are tied."""
        shared, rng = self.shared, self.shared.rng
        quantiles, exponents = rng.random((2, count, 1))
        constant_rows = (quantiles * shared.space.counts).astype(self.row.dtype) + shared.low
        is_resampled = rng.random(constant_rows.shape) < float(shared.size) ** -exponents
        return np.where(is_resampled, shared.sample_uniform(count), constant_rows)

    def _release_critical(self, mask: Array) -> None:
        """Undo a deceptive step: add critical variables to `mask`, mostly those that lose least."""
        rng = self.shared.rng
        (critical,) = (self.critical_probabilities > 0.5).nonzero()
        if len(critical):
            critical = critical[np.argsort(-self.alternative_scores[critical], kind="stable")]
            indices = ((len(critical) + 1) ** (rng.random(len(mask)) ** 1.5) - 1).astype(int)
            cheapest = critical[:_MAX_RELEASED_COUNT]
            limits = indices * (indices < _MAX_RELEASED_COUNT)
            is_cheaper = np.arange(len(cheapest)) < limits[:, None]
            mask[:, cheapest] |= is_cheaper & (rng.random(is_cheaper.shape) < 0.5)
            mask[np.arange(len(mask)), critical[indices]] = True

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        scores = compute_scores(fitness)
        # The last row never has a critical variable released.
        radius = np.count_nonzero(rows[-1] != self.row) if scores[-1] >= self.score else 0
        self.neutral_radius += 0.05 * (int(radius) - self.neutral_radius)
        # The rate is per full proposal, so that small asynchronous ones do not lower it.
        share = min(len(rows) / MIN_PROPOSAL_SIZE, 1)
        success = max(float(scores.max() > self.score) / share, 0.02)
        self.success_rate += 0.1 * share * (success - self.success_rate)
        self.weight = min(
            max(self.neutral_radius**2 * self.success_rate * 32, MIN_WEIGHT), MAX_WEIGHT
        )
        self.stall_count += min(len(rows), MIN_PROPOSAL_SIZE)
        top = scores.argmax()
        if scores[top] >= self.score:
            self._move_to(rows[top].copy(), scores.item(top))
        self._update_probabilities(rows != self.row, scores[:, None])

    def _move_to(self, row: Array, score: float) -> None:
        is_changed, probabilities = row != self.row, self.critical_probabilities
        if score > self.score:
            complements = 1 - probabilities
            probabilities += complements * min(_NEW_CRITICAL_COUNT / complements.sum(), 0.5)
            # One of the changed variables caused the gain.
            probabilities[is_changed] = 1 / (1 + is_changed.sum())
            probabilities.clip(self.min_probability, 1 - self.min_probability, out=probabilities)
            self.stall_count = 0
        self.alternative_scores[is_changed] = self.score
        self.row, self.score = row, score

    def _update_probabilities(self, is_changed: Array, scores: Floats) -> None:
        """Bayes' rule: a row loses if, and only if, it changes a critical variable."""
        probabilities, error_rate = self.critical_probabilities, _FALSE_POSITIVE_RATE
        best_scores = np.where(is_changed, scores, -np.inf).max(axis=0)
        probabilities[best_scores >= self.score] = self.min_probability
        self.alternative_scores = np.maximum(self.alternative_scores, best_scores)
        # A variable that was also changed in a better row is an unlikely cause.
        attribution_weights = np.where(self.alternative_scores > scores, error_rate, 1)
        attribution_weights *= is_changed & (scores < self.score)
        log_neutral = np.log1p(-probabilities * attribution_weights)
        other_causes = error_rate - np.expm1(log_neutral.sum(axis=1, keepdims=True) - log_neutral)
        ratios = 1 + attribution_weights * (1 + error_rate - other_causes) / other_causes
        odds = probabilities * np.exp(np.minimum(np.log(ratios).sum(axis=0), 50))
        probabilities = odds / (odds + 1 - probabilities)
        self.critical_probabilities = probabilities.clip(
            self.min_probability, 1 - self.min_probability
        )
