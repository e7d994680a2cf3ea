"""The choice of the most promising moves in one neighbourhood."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.local.gain_model import GainModel
from deap_cmla.emitters.local.memory import UNKNOWN_BIN, MoveMemory
from deap_cmla.emitters.local.neighborhood import CLASS_COUNT, Features, Neighborhood
from deap_cmla.state import Saved, declare_state

_MAX_RANKED_MOVES = 96
# Expected improvement ignores what an evaluation teaches, so the deviations are inflated.
_EXPLORATION_FACTOR = 1.4
_SCORE_JITTER = 0.5
# If all moves tie, each is learnt as a loss of this many typical gains; if fewer do, of less.
_TIE_PENALTY = 2.0
# Limits on learning from whole rows: in one update, and in one call.
_ROWS_PER_UPDATE = 16
_MAX_PRIOR_FEATURES = 1 << 15

# The logarithm of E[max(z + e, 0)] for a standard normal e, to be interpolated.
_Z_GRID = np.linspace(-6, 6, 49)
_LOG_EXPECTED_IMPROVEMENTS = np.log(
    [
        z * math.erfc(-z / math.sqrt(2)) / 2 + math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        for z in _Z_GRID
    ]
)


@declare_state("ranked_moves", "moves", "labels", "predictions", "step")
@dataclass(eq=False)
class RankedMoves(Saved):
    """Moves in descending order of expected improvement, with a column each in every array."""

    moves: Array
    #: The key, the class and the age bin.
    labels: Array
    #: The model's mean and standard deviation, and the offset of the remembered gain.
    predictions: Floats
    step: int


@declare_state("move_selector", "neighborhood", "model", "memory")
class MoveSelector(Saved):
    """Ranks moves by a model of their gains, corrected by the last result of each.

    A *step* counts the moves that the search has accepted, by which the model and memory age.
    """

    def __init__(self, neighborhood: Neighborhood) -> None:
        self.neighborhood = neighborhood
        # The features are about as many as the pairs of items.
        self.model = GainModel((neighborhood.size + 8) ** 2, neighborhood.variant_count)
        self.memory = MoveMemory()

    def rank_moves(
        self, rng: np.random.Generator, row: Array, step: int, *, allows_repeats: bool
    ) -> RankedMoves:
        """A sample of the moves on `row`, without pending ones or those tried at `step`."""
        neighborhood, model = self.neighborhood, self.model
        moves = neighborhood.sample_moves(rng, row)
        classes, keys = neighborhood.classify_moves(moves), neighborhood.compute_keys(row, moves)
        get_weights = partial(model.get_weights, time=step / neighborhood.dimension)
        means, variances = neighborhood.predict_gains(row, moves, model.variant, get_weights)
        intercepts, class_variances = model.get_intercepts()
        means = means + intercepts.take(classes)
        deviations = np.sqrt((variances + class_variances.take(classes)) * model.variance_factor)

        remembered, age_bins = self.memory.get_gains(keys, step)
        offsets = np.where(age_bins < UNKNOWN_BIN, model.transform_gains(remembered) - means, 0)
        slopes, factors = self.memory.compute_calibration(age_bins)
        spreads = _EXPLORATION_FACTOR * deviations * np.sqrt(factors)
        scores = compute_log_expected_improvements(means + slopes * offsets, spreads)
        scores += _SCORE_JITTER * rng.random(len(scores))
        is_excluded = np.isnan(remembered)
        scores[is_excluded if allows_repeats else is_excluded | (age_bins == 0)] = -np.inf

        group_size = neighborhood.group_size
        order = scores.reshape(-1, group_size).argmax(axis=1) + np.arange(0, len(keys), group_size)
        order = order.take((-scores.take(order)).argsort()[:_MAX_RANKED_MOVES])
        order = order[scores.take(order) > -np.inf]
        return RankedMoves(
            moves.take(order, axis=1),
            np.array([keys, classes, age_bins]).take(order, axis=1),
            np.array([means, deviations, offsets]).take(order, axis=1),
            step,
        )

    def learn_moves(
        self, row: Array, ranked: RankedMoves, indices: list[int], gains: Floats
    ) -> Floats:
        """Learn the `gains` of the moves at `indices` in `ranked`; return the posterior means."""
        neighborhood, model = self.neighborhood, self.model
        keys, classes, age_bins = ranked.labels.take(indices, axis=1)
        if model.scale_count and (is_tie := gains == 0).any():
            # Otherwise the moves that never change the score would look the most promising.
            gains = np.where(is_tie, -_TIE_PENALTY * model.scale * is_tie.mean(), gains)
        self.memory.set_gains(keys, gains, ranked.step)
        if model.scale_count:
            means, deviations, offsets = ranked.predictions.take(indices, axis=1)
            errors = model.transform_gains(gains) - means
            self.memory.update_calibration(age_bins, offsets / deviations, errors / deviations)
        moves = ranked.moves.take(indices, axis=1)
        variants = [
            neighborhood.compute_features(row, moves, variant)
            for variant in range(neighborhood.variant_count)
        ]
        return model.update(variants, classes, gains, ranked.step / neighborhood.dimension)

    def learn_rows(self, rows: Array, gains: Floats, step: int) -> None:
        """Learn the gain from each of `rows` to the next, up to a limit on the features."""
        neighborhood, feature_count = self.neighborhood, 0
        for start in range(0, len(gains), _ROWS_PER_UPDATE):
            chunk = rows[start : start + _ROWS_PER_UPDATE + 1]
            variants = [
                _subtract_previous_columns(neighborhood.encode_rows(chunk, variant))
                for variant in range(neighborhood.variant_count)
            ]
            feature_count += variants[0].indices.size // 2
            if feature_count > _MAX_PRIOR_FEATURES:
                return
            classes = np.full(len(chunk) - 1, CLASS_COUNT - 1)
            chunk_gains = gains[start : start + _ROWS_PER_UPDATE]
            self.model.update(variants, classes, chunk_gains, step / neighborhood.dimension)


def compute_log_expected_improvements(means: Floats, deviations: Floats) -> Floats:
    """The logarithm of E[max(gain, 0)] for normal gains; beyond the grid, only their order."""
    z = means / deviations
    inside = np.interp(z, _Z_GRID, _LOG_EXPECTED_IMPROVEMENTS)
    scores: Floats = inside + np.minimum(z - _Z_GRID[0], 0) + np.log(deviations)
    return scores


def _subtract_previous_columns(features: Features) -> Features:
    indices, values = np.broadcast_arrays(*features)
    return Features(
        np.concatenate([indices[:, 1:], indices[:, :-1]]),
        np.concatenate([values[:, 1:], -values[:, :-1]]),
    )
