"""The candidates on and near the Pareto front, which are the parents of new ones."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.ranking.pareto import (
    compute_epsilon_matrix,
    compute_pareto_ranks,
    select_nondominated_indices,
    select_spread_indices,
)
from deap_cmla.space import Space
from deap_cmla.state import Saved, declare_state
from deap_cmla.trials.scores import pad_objective_columns

_MAX_COORDINATE = 1e4
_NEIGHBOR_COUNT = 4
_DOMINATED_WEIGHT = 0.3
# After this many offspring, a member is selected half as often.
_OFFSPRING_HALF_LIFE = 10


@declare_state(
    "front_archive", "rows", "fitness", "offspring_counts", "front_size", "nadir", "spans", "points"
)
class FrontArchive(Saved):
    """The first `front_size` members are non-dominated, and the others keep a small front diverse.

    `points` are the members' values, scaled so that the front spans about the unit cube. `nadir`
    and `spans` are divided by 4, so that no difference overflows.
    """

    def __init__(self, space: Space) -> None:
        self.rows = np.zeros((0, space.size), dtype=space.dtype)
        self.fitness = np.zeros((0, 2))
        self.offspring_counts = np.zeros(0)
        self.front_size = 0
        self.nadir, self.spans = np.zeros(1), np.ones(1)
        self.points = np.zeros((0, 1))

    def __len__(self) -> int:
        return len(self.rows)

    def normalize(self, fitness: Floats) -> Floats:
        """The values of `fitness` on the scale of `points`. Infinities are clipped."""
        with np.errstate(over="ignore"):
            points = (fitness[:, 1:] / 4 - self.nadir) / self.spans
        return points.clip(-_MAX_COORDINATE, _MAX_COORDINATE)

    def compute_improvements(self, points: Array) -> Array:
        """How far each point lies ahead of the front; negative if it lies behind."""
        improvements: Array = compute_epsilon_matrix(points, self.points[: self.front_size]).min(1)
        return improvements

    def compute_gains(self, fitness: Floats) -> Floats:
        """A reward from 0 to 1 for each trial that is about to be inserted."""
        is_scored, least = ~np.isnan(fitness).any(axis=1), self.fitness[0, 0]
        gains = self.compute_improvements(self.normalize(fitness)).clip(0, 1)
        gains = np.where(fitness[:, 0] == least, gains, fitness[:, 0] > least)
        return np.where(is_scored, gains, 0.0)

    def insert(self, rows: Array, fitness: Floats, min_size: int, max_size: int) -> None:
        """Keep up to `max_size` non-dominated rows, and the next best ones up to `min_size`."""
        is_scored = ~np.isnan(fitness).any(axis=1)
        if not is_scored.any():
            return
        if self.fitness.shape[1] != fitness.shape[1]:
            self.fitness = pad_objective_columns(self.fitness, fitness.shape[1])
        # New rows come first and win ties, so that the search drifts across plateaus.
        rows = np.concatenate([rows[is_scored], self.rows])
        fitness = np.concatenate([fitness[is_scored], self.fitness])
        counts = np.concatenate([np.zeros(len(rows) - len(self)), self.offspring_counts])
        kept = select_nondominated_indices(fitness, keep_ties=False)
        self._fit_scales(fitness[kept])
        if len(kept) > max_size:
            kept = kept[select_spread_indices(self.normalize(fitness[kept]), max_size)]
        self.front_size = len(kept)
        if len(kept) < min_size:
            ranks = compute_pareto_ranks(fitness[:, 1:])
            ranks[kept] = -1
            kept = np.lexsort([ranks, -fitness[:, 0]])[:min_size]
            self._fit_scales(fitness[kept])
        self.rows, self.fitness, self.offspring_counts = rows[kept], fitness[kept], counts[kept]
        self.points = self.normalize(self.fitness)

    def _fit_scales(self, fitness: Floats) -> None:
        values = fitness[:, 1:] / 4
        is_finite = np.isfinite(values)
        ideal = values.max(axis=0, where=is_finite, initial=-np.inf)
        nadir = values.min(axis=0, where=is_finite, initial=np.inf)
        self.nadir = np.where(ideal >= nadir, nadir, 0)
        self.spans = np.where(ideal > nadir, ideal - self.nadir, np.abs(self.nadir))
        self.spans[self.spans == 0] = 1

    def compute_neighborhoods(self) -> tuple[Array, Floats]:
        """Each member's nearest members in objective space, and its weight as a parent.

        The weight grows with the gap around the member and with its lead over the other members,
        and falls with its number of offspring.
        """
        matrix = compute_epsilon_matrix(self.points, self.points)
        distances = np.maximum(matrix, matrix.T)
        count = min(_NEIGHBOR_COUNT, len(self) - 1)
        np.fill_diagonal(distances, np.inf if count else 0)
        neighbors = distances.argpartition(count, axis=1)[:, : max(count, 1)]
        gaps = np.take_along_axis(distances, neighbors, 1).sum(axis=1, dtype=float) + 1e-9
        gaps[self.front_size :] *= _DOMINATED_WEIGHT
        np.fill_diagonal(matrix, 1)
        leads = matrix.min(axis=1).clip(1e-9)
        weights = gaps / gaps.sum() + leads / leads.sum()
        weights[self.points[: self.front_size].argmax(axis=0)] = weights.max()
        return neighbors, weights / (_OFFSPRING_HALF_LIFE + self.offspring_counts)
