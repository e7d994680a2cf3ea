"""Selection under noise: a race between contenders that are evaluated repeatedly."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.ranking.incumbent import Incumbent
from deap_cmla.ranking.order import compute_scalar_fitness
from deap_cmla.state import Saved, declare_state

REPEATS_PER_SAMPLE = 0.2
MIN_ROUND_SIZE = 8
# A round is held in memory whole, and CMLA's generations can have millions of rows.
MAX_ROUND_SIZE = 256
MAX_CONTENDERS = 12
MIN_SAMPLE_COUNT = 2
STANDARD_ERRORS = 2.0
# Keeps the confidence bounds finite when scores are near the largest float.
_MAX_STD = 1e300


@declare_state(
    "race",
    *("rows", "counts", "means", "noise_std", "repeat_budget", "round_indices", "challenger"),
    *("mode_index", "max_deviations"),
)
class Race(Saved):
    """The mean fitness of a few contenders.

    The score that made a candidate the `challenger` is left out of its mean, since it was selected
    for being high. Repeats go to the highest upper confidence bounds; the highest lower one leads.

    Over reals, the mode averages far more scores than any contender has, and it moves before it
    can collect many. So the latest mode gets most of a round, and leads unless its upper bound is
    below another contender's lower bound.
    """

    def __init__(self, no_rows: Array, challenger: Incumbent | None) -> None:
        self.rows = no_rows
        self.counts = np.zeros(0)
        self.means = np.zeros((0, 2))
        #: Each contender's largest distance of a score from its mean at the time.
        self.max_deviations = np.zeros(0)
        self.noise_std = 0.0
        self.repeat_budget = float(MIN_ROUND_SIZE)
        #: The contender of each row of the pending round.
        self.round_indices = np.zeros(0, dtype=np.intp)
        #: The best trial since the last round.
        self.challenger = challenger
        #: The contender that is the latest mode, during a round over reals.
        self.mode_index: int | None = None

    @property
    def is_round_due(self) -> bool:
        return self.repeat_budget >= MIN_ROUND_SIZE and self.challenger is not None

    def plan_round(self, modes: Array) -> Array:
        """The rows to evaluate again, after the challenger and `modes` have joined the race."""
        if self.challenger is not None:
            self.means = self.means.reshape(-1, len(self.challenger.fitness))
            indices = [self._add_contender(row) for row in [self.challenger.row, *modes]]
            if len(modes) == 1 and self.rows.dtype.kind == "f":
                self.mode_index = indices[1]
        size = min(int(self.repeat_budget), MAX_ROUND_SIZE)
        self.repeat_budget, self.challenger = self.repeat_budget % 1, None

        contender, repeat = np.divmod(np.arange(len(self.rows) * size), size)
        counts = self.counts[contender] + repeat
        upper_bounds = self._compute_bounds(contender, counts, +STANDARD_ERRORS)
        upper_bounds[self.counts[contender] == 0] = -np.inf
        min_counts = np.where(contender == self.mode_index, size * 3 // 4, MIN_SAMPLE_COUNT)
        priorities = repeat, -compute_scalar_fitness(upper_bounds), counts >= min_counts
        self.round_indices = contender[np.lexsort(priorities)[:size]]
        return self.rows[self.round_indices]

    def _add_contender(self, row: Array) -> int:
        """The index of `row`, which is appended if it is new."""
        (indices,) = (self.rows == row).all(axis=1).nonzero()
        if not len(indices):
            self.rows = np.vstack([self.rows, row])
            self.counts = np.append(self.counts, 0)
            self.max_deviations = np.append(self.max_deviations, 0)
            self.means = np.vstack([self.means, np.zeros(self.means.shape[1])])
        return int(indices[0]) if len(indices) else len(self.rows) - 1

    def record_round(self, rows: Array, fitness: Floats) -> Floats:
        """Take the round's results, skipping those that are not finite.

        Returns each column's largest deviation from a contender's mean.
        """
        # A repair may have changed a new contender.
        self.rows[self.round_indices] = rows
        is_finite = np.isfinite(fitness).all(axis=1)
        indices, fitness = self.round_indices[is_finite], fitness[is_finite]
        # Starting from one of its scores keeps the mean of a constant exact.
        is_new = self.counts[indices] == 0
        self.means[indices[is_new]] = fitness[is_new]
        self.counts = self.counts + np.bincount(indices, minlength=len(self.rows))
        counts = self.counts[indices]
        # Halved, so that no difference overflows.
        np.add.at(
            self.means, indices, (fitness / 2 - self.means[indices] / 2) / (counts[:, None] / 2)
        )

        deviations = np.abs(fitness - self.means[indices])
        np.maximum.at(self.max_deviations, indices, np.minimum(deviations[:, 1], _MAX_STD))
        if (is_repeated := counts > 1).any():
            # Absolute deviations overflow later than squares; 1.25 scales them to sigma.
            std = 1.25 * np.mean(deviations[is_repeated, 1] / np.sqrt(1 - 1 / counts[is_repeated]))
            std = min(std, _MAX_STD)
            self.noise_std += (0.2 if self.noise_std else 1) * (std - self.noise_std)

        contenders = np.arange(len(self.rows))
        signs = np.where(contenders == self.mode_index, 1, -1)
        bounds = self._compute_bounds(contenders, self.counts, signs * STANDARD_ERRORS)
        order, self.mode_index = np.argsort(-compute_scalar_fitness(bounds)), None
        kept = order[self.counts[order] > 0][:MAX_CONTENDERS]
        self.rows, self.counts, self.means = self.rows[kept], self.counts[kept], self.means[kept]
        self.max_deviations = self.max_deviations[kept]
        return deviations.max(axis=0, initial=0)

    def _compute_bounds(
        self, contenders: Array, counts: Floats, standard_errors: float | Floats
    ) -> Floats:
        bounds, counts = self.means[contenders], np.maximum(counts, 1)
        # Under heavy tails one score can decide a mean, so its effect counts as an error too.
        errors = np.maximum(
            self.noise_std / np.sqrt(counts), self.max_deviations[contenders] / counts
        )
        bounds[:, 1] += standard_errors * errors
        return bounds

    def get_incumbent(self) -> Incumbent | None:
        """The leading contender, if one has been evaluated."""
        if not len(self.counts) or not self.counts[0]:
            return None
        return Incumbent(self.means[0].tolist(), self.rows[0].copy(), 0, int(self.counts[0]))
