"""Search that fits a model of single and pair effects to uniform samples, and optimises it."""

import math

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Proposal
from deap_cmla.emitters.discrete import designs
from deap_cmla.emitters.discrete.member import (
    BASE_WEIGHT,
    HIGH_WEIGHT,
    INITIAL_SAMPLE_COUNT,
    INITIAL_STALL_COUNT,
    MAX_TIE_RATE,
    MAX_WEIGHT,
    PortfolioMember,
    SharedSearchState,
)
from deap_cmla.emitters.discrete.scalar_fitness import FAILED_SCORE, compute_scores
from deap_cmla.space import Space
from deap_cmla.state import declare_state
from deap_cmla.surrogates import walsh
from deap_cmla.surrogates.message_passing import SURPLUS_COUNT, fit_model

#: A fit of all pairs takes time in the square of the bits.
MAX_PAIR_BITS = 256
# Single effects need about as many samples as bits, so memory is in the square of the bits.
_MAX_BITS = 4096
# The design for the interaction takes the square of this many evaluations.
_MAX_VALUE_COUNT = 10
# A fit without a warping is exact if it misses a smaller share of the variance.
_FIT_ERROR = 1e-6
# With a higher share of single effects in the design, their samples come before any other search.
_MIN_SINGLE_SHARE = 0.9


def _can_model_choices(space: Space) -> bool:
    value_count = space.counts.item(0)
    has_one_value_count = (space.counts == value_count).all()
    is_small = 2 < value_count <= _MAX_VALUE_COUNT and space.size <= MAX_PAIR_BITS / 2
    return bool(has_one_value_count and is_small)


@declare_state(
    "regression_search",
    "stage",
    "is_warped",
    "interaction",
    "samples",
    "scores",
    "next_fit_count",
    "requested_count",
    "guess",
    "last_guess",
    "model",
)
class RegressionSearch(PortfolioMember):
    """Solves a linear objective of bits in about as many evaluations as there are bits, or fewer.

    The first `stage` is a factorial "design", which shows whether the objective is nearly linear or
    quadratic, up to an increasing transform. The model then has "singles" or "pairs", and a model
    of pairs may become "exact". Choices only get a model of pairs, if they all have one number of
    values and a design of all pairs of values shows a symmetric "interaction".
    """

    noise_weight_factor = 0.5

    def __init__(self, shared: SharedSearchState) -> None:
        if shared.is_binary:
            super().__init__(shared, HIGH_WEIGHT * (shared.size <= _MAX_BITS), stall_count=-1.0)
        else:
            super().__init__(shared, HIGH_WEIGHT * _can_model_choices(shared.space))
        self.interaction = walsh.BIT_INTERACTION
        self.stage, self.is_warped = "design", True
        self.samples = self.guess = self.last_guess = shared.best_row[None][:0]
        self.scores = np.zeros(0)
        self.next_fit_count = float(INITIAL_SAMPLE_COUNT)
        self.requested_count = 0
        self.model: walsh.WalshModel | None = None

    def get_effective_weight(self) -> float:
        is_waiting = self.pending_count and self.stage not in ("singles", "pairs")
        return 0.0 if is_waiting else super().get_effective_weight()

    def propose(self, count: int) -> Proposal:
        shared = self.shared
        if self.stage in ("design", "confirmation"):
            return Proposal(designs.create_order_design(shared))
        if self.stage == "interaction":
            return Proposal(designs.create_interaction_design(shared))
        if self.model is not None:
            return Proposal(self._find_optima(self.model)[:4])
        unit = shared.get_proposal_size(count)
        missing_count = min(max(self.next_fit_count - self.requested_count, 1), 8 * unit)
        guess, self.guess = self.guess, self.guess[:0]
        count = unit * math.ceil(missing_count / unit) - len(guess)
        self.requested_count += count
        return Proposal(np.concatenate([guess, shared.sample_uniform(count)]), len(guess))

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        scores = compute_scores(fitness)
        if self.stage in ("design", "confirmation"):
            self._choose_model(rows, scores)
        elif self.stage == "interaction":
            self._choose_interaction(scores)
        elif self.stage == "exact":
            self.shared.has_exact_model = bool(scores.max() == self.shared.best_score)
            # Optimising the model costs time and almost no evaluations, so it must become rare.
            self.weight = min(max(0.6 * self.weight, 0.005), 1.0)
        elif self.weight:
            if proposal.tag:
                self._assess_guess(scores.item(0))
            self._add_samples(rows[proposal.tag :], scores[proposal.tag :])
        if not self.weight or self.stage == "exact":
            self.samples, self.scores = self.samples[:0].copy(), self.scores[:0].copy()

    def start_from(self, rows: Array, fitness: Floats) -> None:
        """Uniform samples can wait until the search near these rows stalls."""
        if self.stage == "design":
            self.weighted_stall_count = INITIAL_STALL_COUNT

    def _choose_model(self, rows: Array, scores: Floats) -> None:
        is_confirmation = self.stage == "confirmation"
        self.stage, self.weighted_stall_count = "singles", INITIAL_STALL_COUNT
        if scores.min() == scores.max():
            self.weight = 0.0
            return
        is_binary, size = self.shared.is_binary, self.shared.size
        one_counts = rows.sum(axis=1) * is_binary
        structure, self.is_warped, single_share = designs.classify_structure(one_counts, scores)
        if structure == "quadratic" and size <= MAX_PAIR_BITS:
            # With a warping, a design looks quadratic by chance too often to rely on one.
            next_stage = "pairs" if is_binary else "interaction"
            self.stage = "confirmation" if self.is_warped and not is_confirmation else next_stage
            self.weight = MAX_WEIGHT if self.stage == "pairs" else HIGH_WEIGHT
            self.next_fit_count = max(size, INITIAL_SAMPLE_COUNT)
        elif structure == "penalized" or not is_binary:
            self.weight = 0.0
        elif single_share > _MIN_SINGLE_SHARE:
            self.weighted_stall_count = -(size + 8) / HIGH_WEIGHT
        else:
            self.weight = HIGH_WEIGHT * single_share**3

    def _choose_interaction(self, scores: Floats) -> None:
        interaction = designs.estimate_interaction(scores, is_warped=self.is_warped)
        if interaction is None:
            self.weight = 0.0
        else:
            self.interaction, self.stage, self.weight = interaction, "pairs", MAX_WEIGHT

    def _assess_guess(self, score: float) -> None:
        """Scale the weight by the progress of the guess from the median score to the best one."""
        median = np.median(self.scores).item()
        progress = (score - median) / (self.shared.best_score - median) if score > median else 0.0
        is_exact = self.shared.linear_effects is not None
        self.shared.has_exact_model = is_exact and score == self.shared.best_score
        if self.stage == "singles" and len(self.samples) > self.shared.size + SURPLUS_COUNT:
            self.weight *= 0.0 if is_exact else progress**4

    def _add_samples(self, rows: Array, scores: Floats) -> None:
        has_score = scores > FAILED_SCORE
        self.samples = np.concatenate([self.samples, rows[has_score]])
        self.scores = np.concatenate([self.scores, scores[has_score]])
        count, size = len(self.samples), self.shared.size
        tie_count = np.unique(self.scores, return_counts=True)[1].max(initial=0)
        if not has_score.any() or tie_count > MAX_TIE_RATE * count + 2:
            self.weight = 0.0
        if not self.weight or count < self.next_fit_count:
            return
        # Least squares is exact from `solvable_count` samples, so no interval skips that count.
        solvable_count = size + SURPLUS_COUNT + 1
        if self.stage == "singles" and count < solvable_count:
            self.next_fit_count = min(max(1.1 * count, min(size / 2, 2 * count)), solvable_count)
        else:
            self.next_fit_count = 1.2 * count
        if self.stage == "pairs":
            self._fit_pairs(count)
        else:
            self._fit_singles(count)
        self.weight *= self.samples.size < _MAX_BITS**2

    def _fit_singles(self, count: int) -> None:
        size = self.shared.size
        model = self._fit_model(has_pairs=False)
        is_repeated = self._update_guess(model)
        has_converged = is_repeated and model.error < (
            0.1 if self.is_warped else designs.WARPING_ERROR
        )
        # The greedy search needs precise effects, which an approximate warping would distort.
        if model.error < (_FIT_ERROR if self.is_warped else designs.WARPING_ERROR):
            self.shared.linear_effects = model.singles[:, 1]
            self.next_fit_count = min(self.next_fit_count, count + 1)
        if model.error < designs.WARPING_ERROR and not is_repeated:
            self.weighted_stall_count = min(self.weighted_stall_count, -1.0)
        elif has_converged or count > size + SURPLUS_COUNT:
            explained = max(1 - model.error, 0.1) ** 2 * min((4 * size + 200) / count, 1) ** 2
            self.weight = 0.0 if has_converged else HIGH_WEIGHT * explained

    def _fit_pairs(self, count: int) -> None:
        size = len(self.shared.encoding) / 2
        model = self._fit_model(has_pairs=True)
        if model.error < (designs.WARPING_ERROR if self.is_warped else _FIT_ERROR):
            self.stage, self.model = "exact", model
            self.weighted_stall_count = min(self.weighted_stall_count, -1.0)
        elif model.error < 0.3:
            self._update_guess(model)
        if count > 12 * size:
            self.weight = min(self.weight, BASE_WEIGHT * 2) * (count < 60 * size)

    def _fit_model(self, *, has_pairs: bool) -> walsh.WalshModel:
        rows = self.samples - self.shared.low
        return fit_model(
            rows, self.scores, self.interaction, has_pairs=has_pairs, is_warped=self.is_warped
        )

    def _find_optima(self, model: walsh.WalshModel) -> Array:
        low = self.shared.low
        return (
            model.find_optima(self.shared.best_row - low, self.shared.rng).astype(low.dtype) + low
        )

    def _update_guess(self, model: walsh.WalshModel) -> bool:
        """Queue the model's optimum, and return whether it is that of the previous fit."""
        previous = self.last_guess
        self.guess = self.last_guess = self._find_optima(model)[:1]
        return np.array_equal(self.guess, previous)
