"""Guided local search in which a Gaussian process screens the neighbours."""

import math
from functools import cached_property

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.discrete.member import (
    HIGH_WEIGHT,
    INITIAL_SAMPLE_COUNT,
    MAX_TIE_RATE,
    PortfolioMember,
    SharedSearchState,
)
from deap_cmla.emitters.discrete.neighbors import sample_neighbors
from deap_cmla.emitters.discrete.scalar_fitness import (
    INFEASIBLE_OFFSET,
    compute_cost,
    compute_scores,
    compute_violations,
)
from deap_cmla.state import declare_state
from deap_cmla.surrogates.acquisition import select_by_upper_bounds
from deap_cmla.surrogates.hamming_kernel import HammingKernels
from deap_cmla.surrogates.hamming_process import (
    RECENT_COUNT,
    WINDOW_SIZE,
    HammingProcess,
    Posterior,
)

# The weight halves after this many evaluations for each variable without a new best row.
_HALVING_SWEEPS = 8
# A fit takes about a millisecond, so proposals grow by their initial size at this interval. The
# frequency penalty rises during the first interval, as the first descent is faster without it.
_GROWTH_INTERVAL = 1000
# Beyond this many one-hot columns, the window is too small to estimate their effects.
_MAX_COLUMN_COUNT = 1024
_POOL_SIZE = 128
_UCB_COEFFICIENT = 2.3
_VIOLATION_PENALTY = 2.0
# The penalty on a value that every recent center had, in standard deviations of the slopes.
_FREQUENCY_PENALTY = 0.6
# The time constant of the frequencies, in evaluations.
_FREQUENCY_HORIZON = 250


@declare_state(
    "surrogate_search",
    "value_model",
    "feasibility_model",
    "recent_scores",
    "is_warm_started",
    "total_cost",
    "improved_at",
    "tie_rate",
    "center",
    "center_score",
    "frequencies",
    "slope_deviation",
    derived=["kernels"],
)
class SurrogateSearch(PortfolioMember):
    """Proposes the neighbours of a center, by flips and swaps, with the highest upper bounds.

    `frequencies` is a moving average of the center's one-hot row. Frequent values are penalised,
    as in guided local search, so the center, which is the best recent row after that penalty,
    leaves local optima. A second process models the negated violation. `recent_scores` are those
    of the value model's latest rows, latest first. Times are in `total_cost`.
    """

    def __init__(self, shared: SharedSearchState) -> None:
        is_applicable = shared.size < len(shared.encoding) <= _MAX_COLUMN_COUNT
        super().__init__(shared, HIGH_WEIGHT * is_applicable, stall_count=0.0)
        self.value_model = HammingProcess(shared.space, is_warped=True)
        self.feasibility_model = HammingProcess(shared.space, is_warped=False)
        self.recent_scores = np.zeros(0)
        self.is_warm_started = False
        self.total_cost = self.improved_at = self.tie_rate = self.slope_deviation = 0.0
        self.center, self.center_score = shared.best_row, shared.best_score
        self.frequencies = np.zeros(len(shared.encoding))

    @cached_property
    def kernels(self) -> HammingKernels:
        return HammingKernels(self.shared.encoding)

    def get_effective_weight(self) -> float:
        # Beside an exact model, fits would cost time and save no evaluations.
        weight = super().get_effective_weight()
        return weight / HIGH_WEIGHT if self.shared.has_exact_model else weight

    def propose(self, count: int) -> Proposal:
        shared = self.shared
        count = shared.get_proposal_size(count, scales_with_space=False)
        if len(self.feasibility_model.rows) < INITIAL_SAMPLE_COUNT and not self.is_warm_started:
            return Proposal(shared.sample_uniform(count))
        # A proposal stops growing before it would replace most of the model's window.
        growth = min(1 + int(self.total_cost / _GROWTH_INTERVAL), WINDOW_SIZE // 2 // count)
        rows = self._select_rows(count * max(growth, 1))
        # The center can change before the results arrive, so the tag holds its score.
        return Proposal(rows if len(rows) else shared.sample_uniform(count), self.center_score)

    def _select_rows(self, count: int) -> Array:
        """Up to `count` new neighbours of the center, after it has moved."""
        models = self.value_model, self.feasibility_model
        value, feasibility = (model.fit_posterior(self.kernels, self.center) for model in models)
        penalties = self._move_center(value, count)
        if feasibility is not None and (value is None or self.feasibility_model.targets.max() < 0):
            value, feasibility, penalties = feasibility, None, 0 * penalties
        # Until each column has a few samples, wider exploration leads to better local optima.
        sample_count = max(self.total_cost, len(self.value_model.rows))
        exploration = 1 + math.exp(-sample_count / len(penalties))
        pool = self._create_pool(max(int(_POOL_SIZE * exploration), 3 * count), value, feasibility)
        if value is None or len(pool) <= count:
            return pool[:count]

        embeddings = self.kernels.embed_rows(pool)
        means, variances, whitened = value.predict(embeddings)
        if feasibility is not None:
            means -= means.std() * self._predict_violations(feasibility, embeddings)
        means -= penalties[self.shared.encoding.offsets + pool].sum(axis=1)
        coefficient = _UCB_COEFFICIENT * exploration
        order = (-means - coefficient * np.sqrt(variances)).argsort()
        # Covariances cost time, so only the first selections are conditioned on each other.
        coefficients = np.full(min(count, _POOL_SIZE // 8), coefficient)
        top = order[: 3 * len(coefficients)]
        covariances = value.compute_covariance([part[top] for part in embeddings], whitened[top])
        top[:] = top[
            select_by_upper_bounds(means[top], covariances, value.noise_variance, coefficients)
        ]
        return pool[order[:count]]

    def _move_center(self, value: Posterior | None, count: int) -> Floats:
        """Take the best recent row as the center, and return each one-hot column's penalty."""
        shared, scores, penalties = self.shared, self.recent_scores, 0 * self.frequencies
        offsets = shared.encoding.offsets
        if not len(scores):
            self.center, self.center_score = shared.best_row, shared.best_score
            return penalties
        rows, merits = self.value_model.rows[::-1][: len(scores)], scores
        if value is not None and (is_feasible := scores > -INFEASIBLE_OFFSET).any():
            strength = _FREQUENCY_PENALTY * min(self.total_cost / _GROWTH_INTERVAL, 1) ** 2
            penalties = strength * self.slope_deviation * self.frequencies
            merits = value.targets[: len(rows)] - penalties[offsets + rows].sum(axis=1)
            merits[~is_feasible] = -np.inf
        index = merits.argmax()
        self.center, self.center_score = rows[index].copy(), scores.item(index)
        rate = count / (count + min(self.total_cost, _FREQUENCY_HORIZON))
        self.frequencies *= 1 - rate
        self.frequencies[offsets + self.center] += rate
        return penalties

    def _create_pool(
        self, count: int, value: Posterior | None, feasibility: Posterior | None
    ) -> Array:
        """Up to `count` distinct new neighbours, which favour the moves with high slopes."""
        shared, rng, center = self.shared, self.shared.rng, self.center
        if value is None:
            gains = rng.random(len(shared.encoding))
        else:
            gains = value.compute_slopes(center)
            if feasibility is not None:
                # With the least-squares Lagrange multiplier, moves along the boundary gain most.
                slopes = feasibility.compute_slopes(center)
                gains += abs(gains @ slopes) / (slopes @ slopes + 1e-12) * slopes
            self.slope_deviation = gains[shared.encoding.find_moves(center)].std().item()
        move_counts = (math.sqrt(shared.size) + 1) ** rng.random(count)
        pool = sample_neighbors(shared.encoding, center, gains, move_counts.astype(int), rng)
        index = self.context.index
        row_indices = dict(zip(index.compute_digests(pool), range(count), strict=True))
        is_known = np.fromiter(index.are_known(list(row_indices)), bool)
        return pool[np.fromiter(row_indices.values(), np.intp)[~is_known]]

    def _predict_violations(self, feasibility: Posterior, embeddings: list[Array]) -> Floats:
        """The penalty on each row's predicted violation, in deviations of the pool."""
        means, variances, _ = feasibility.predict(embeddings)
        # A random margin makes proposals alternate between the two sides of the boundary.
        margins = self.shared.rng.uniform(-1, 1) * np.sqrt(variances)
        violations = np.maximum(feasibility.targets.max() - means + margins, 0)
        return _VIOLATION_PENALTY * violations / (means.std() + 1e-9)

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        scores, cost = compute_scores(fitness), compute_cost(fitness)
        self.total_cost += cost
        if proposal.tag is not None:
            tie_count = np.count_nonzero(scores == proposal.tag)
            self.tie_rate += min(len(rows) / 40, 1) * (int(tie_count) / len(rows) - self.tie_rate)
        if self.recent_scores.max(initial=-np.inf) < scores.max() == self.shared.best_score:
            self.improved_at = self.total_cost
        self._add_trials(rows, fitness, scores)
        self._update_weight()

    def _update_weight(self) -> None:
        size = self.shared.size
        stall_divisor = 1 + (self.total_cost - self.improved_at) / size / _HALVING_SWEEPS
        tie_divisor = min(1 + (self.tie_rate / MAX_TIE_RATE) ** 6, HIGH_WEIGHT / 2)
        self.weight = HIGH_WEIGHT / (stall_divisor * tie_divisor)

    def start_from(self, rows: Array, fitness: Floats) -> None:
        self.is_warm_started = True
        self._add_trials(rows, fitness, compute_scores(fitness))

    def record_trials(self, rows: Array, fitness: Floats, *, has_improved: bool) -> None:
        # Before its own first result, the samples of other members spare it uniform ones.
        if has_improved or not self.total_cost:
            self._add_trials(rows, fitness, compute_scores(fitness))

    def _add_trials(self, rows: Array, fitness: Floats, scores: Floats) -> None:
        # With the best rows last, they are the ones that a window keeps.
        order = scores.argsort(kind="stable")
        rows, fitness, scores = rows[order], fitness[order], scores[order]
        has_value = np.isfinite(fitness).all(axis=1)
        # A failure counts as a violation, so that the search learns to avoid it.
        violations = np.where(fitness[:, 0] < 0, compute_violations(fitness), 1.0 * ~has_value)
        self.feasibility_model.add_samples(rows, -violations)
        rows, fitness, scores = rows[has_value], fitness[has_value], scores[has_value]
        fitness[:, 0] = 0
        self.value_model.add_samples(rows, compute_scores(fitness))
        self.recent_scores = np.concatenate([scores[::-1], self.recent_scores])[:RECENT_COUNT]
