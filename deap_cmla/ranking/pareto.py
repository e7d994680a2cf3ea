"""Pareto dominance on fitness arrays (see `ranking.order`), and selection by it."""

from functools import cache

import numpy as np
lazy import moocore

from deap_cmla.arrays import Array, Floats
from deap_cmla.ranking.ranker import Ranker
from deap_cmla.state import declare_state

_MAX_EXACT_OBJECTIVES = 3
# These bound the size of the ranker's archive, and so the cost of a hypervolume.
_EXACT_CAPACITY = 1024
_RAY_COUNT = 512
_MAX_GROUP_SIZE = 512
# How far the reference point lies beyond the nadir, in units of each objective's scale.
_REFERENCE_MARGIN = 0.1
# Coordinates are clipped so that their product stays finite.
_MAX_LOG10_VOLUME = 250


def _to_finite_order(values: Floats) -> Floats:
    """`values`, or their ranks by column where moocore's sentinel values could equal one."""
    if np.abs(values).max(initial=0) < np.finfo(float).max:
        return values
    return np.column_stack([np.unique(column, return_inverse=True)[1] for column in values.T])


def _select_least_violating(fitness: Floats) -> Array:
    """The indices of the rows without NaN that have the least violation."""
    indices = np.flatnonzero(~np.isnan(fitness).any(axis=1))
    feasibility = fitness[indices, 0]
    return indices[feasibility == feasibility.max(initial=-np.inf)]


def select_nondominated_indices(fitness: Floats, *, keep_ties: bool = True) -> Array:
    """The ascending indices of the rows that no other row dominates.

    Only rows without NaN and with the least violation count. Unless `keep_ties`, one of each
    group of equal rows is selected.
    """
    indices = _select_least_violating(fitness)
    values = _to_finite_order(fitness[indices, 1:])
    selected: Array = indices[moocore.is_nondominated(values, maximise=True, keep_weakly=keep_ties)]
    return selected


def compute_pareto_ranks(values: Floats) -> Array:
    """0 for the non-dominated rows of `values`, 1 for those that only they dominate, and so on."""
    ranks: Array = moocore.pareto_rank(_to_finite_order(values), maximise=True)
    return ranks


def compute_crowding_distances(values: Floats, front_indices: Array) -> Floats:
    """NSGA-II's crowding distance of each row within its front, scaled to [0, 1].

    A row that is extreme in an objective has 1.
    """
    # Quartered, so that no difference overflows.
    values = np.nan_to_num(values) / 4
    distances = np.zeros(len(values))
    is_extreme = np.zeros(len(values), dtype=bool)
    for column in values.T:
        order = np.lexsort([column, front_indices])
        ordered = column[order]
        is_first = np.diff(front_indices[order], prepend=-1) != 0
        is_last = np.roll(is_first, -1)
        spans = (ordered[is_last] - ordered[is_first])[is_first.cumsum() - 1]
        is_inner = ~(is_first | is_last) & (spans > 0)
        gaps = np.roll(ordered, -1) - np.roll(ordered, 1)
        distances[order[is_inner]] += gaps[is_inner] / spans[is_inner]
        is_extreme[order[~is_inner & (spans > 0)]] = True
    return np.where(is_extreme, 1.0, distances / values.shape[1])


def compute_epsilon_matrix(points: Array, others: Array) -> Array:
    """The additive epsilon indicator: by how much each point exceeds each of `others` in its best
    objective. An entry is positive unless the other point weakly dominates."""
    first, second = points.T.astype(np.float32, "C"), others.T.astype(np.float32, "C")
    matrix = np.subtract.outer(first[0], second[0])
    for column, other_column in zip(first[1:], second[1:], strict=True):
        np.maximum(matrix, np.subtract.outer(column, other_column), out=matrix)
    return matrix


def select_spread_indices(points: Floats, count: int, reference: float | None = None) -> Array:
    """The ascending indices of `count` rows that cover a front of finite `points` well.

    `reference` is each coordinate of the hypervolume's reference point; by default, the nadir.
    """
    indices = np.arange(len(points))
    while len(indices) > count:
        kept = points[indices]
        if points.shape[1] <= _MAX_EXACT_OBJECTIVES:
            corner = kept.min(axis=0) if reference is None else reference
            importance = moocore.hv_contributions(kept, ref=corner, maximise=True)
        else:
            importance = _compute_epsilon_contributions(kept)
        importance[kept.argmax(axis=0)] = np.inf
        # A few at a time, since a removal raises the importance of the row's neighbours.
        removed_count = min(len(indices) - count, 1 + len(indices) // 4)
        indices = np.delete(indices, importance.argpartition(removed_count - 1)[:removed_count])
    return indices


def _compute_epsilon_contributions(points: Floats) -> Floats:
    """By how much each point exceeds the one that is nearest to dominating it.

    A large front is compared in interleaved groups, which keeps the time linear in its size.
    """
    contributions, group_count = np.empty(len(points)), 1 + len(points) // _MAX_GROUP_SIZE
    for start in range(group_count):
        group = points[start::group_count]
        matrix = compute_epsilon_matrix(group, group)
        np.fill_diagonal(matrix, np.inf)
        # Of two points that cover each other, the more important must not count on the other.
        margins = matrix.min(axis=1)
        nearest = matrix.argmin(axis=1)
        is_mutual = (nearest[nearest] == np.arange(len(group))) & (margins > margins[nearest])
        matrix[is_mutual, nearest[is_mutual]] = np.inf
        contributions[start::group_count] = matrix.min(axis=1)
    return contributions


@declare_state("pareto_ranker", "archive", "nadir", "scales", "hypervolume", "estimate")
class ParetoRanker(Ranker):
    """Selects by constraints, then Pareto rank, then crowding distance.

    `archive` is a fitness array of the non-dominated trials, thinned to a fixed size. `nadir` is
    the worst finite value of each objective that was ever in it. `scales` is the unit of each
    objective in `hypervolume`: the median distance from its best value when it first varied.
    Both are stored divided by 4, so that no difference overflows.
    """

    def __init__(self) -> None:
        self.archive = np.zeros((0, 2))
        self._reset_hypervolume(1)

    def _reset_hypervolume(self, objective_count: int) -> None:
        self.nadir = np.full(objective_count, np.inf)
        self.scales = np.full(objective_count, np.inf)
        self.hypervolume = self.estimate = 0.0

    def _append_archive(self, fitness: Floats) -> Floats:
        if self.archive.shape[1] == fitness.shape[1]:
            return np.vstack([fitness, self.archive])
        # Before the first real score, the archive holds only -inf.
        return np.vstack([fitness, self.archive[:, np.minimum(np.arange(fitness.shape[1]), 1)]])

    def to_selection_fitness(self, fitness: Floats) -> Floats:
        """Columns: the negated violation, and half the crowding distance minus the Pareto rank."""
        selection = np.column_stack([fitness[:, 0], np.full(len(fitness), np.nan)])
        is_scored = ~np.isnan(fitness).any(axis=1)
        if is_scored.any():
            # Equal rows stay tied, and a row that is already archived is not its own neighbour.
            rows, inverse = np.unique(
                self._append_archive(fitness[is_scored]), axis=0, return_inverse=True
            )
            # The violation is an objective here, so that no infeasible row lowers a feasible one.
            is_constrained = rows[0, 0] != rows[-1, 0]
            ranks = compute_pareto_ranks(rows if is_constrained else rows[:, 1:])
            front_indices = 2 * ranks + (rows[:, 0] < rows[-1, 0])
            scores = compute_crowding_distances(rows[:, 1:], front_indices) / 2 - ranks
            selection[is_scored, 1] = scores[inverse[: is_scored.sum()]]
        return selection

    def record(self, fitness: Floats) -> None:
        """Add a generation to `archive`, and update `hypervolume`."""
        merged = self._append_archive(fitness)
        front = merged[select_nondominated_indices(merged, keep_ties=False)]
        if not len(front):
            return
        objective_count = fitness.shape[1] - 1
        if len(self.nadir) != objective_count or (self.archive[:1, 0] < front[0, 0]).any():
            self._reset_hypervolume(objective_count)
        for objective in np.flatnonzero(self.scales == np.inf):
            column = merged[_select_least_violating(merged), 1 + objective]
            distinct = np.unique(column[np.isfinite(column)] / 4)
            if len(distinct) > 1:
                self.scales[objective] = np.median(distinct[-1] - distinct[:-1])
        finite = np.where(np.isfinite(front[:, 1:]), front[:, 1:] / 4, np.inf)
        self.nadir = np.minimum(self.nadir, finite.min(axis=0))
        points = self._normalize(front[:, 1:])
        if objective_count <= _MAX_EXACT_OBJECTIVES:
            kept = select_spread_indices(points, _EXACT_CAPACITY, 0)
            # Thinning and rounding can lower the archive's own hypervolume.
            exact = float(moocore.hypervolume(points[kept], ref=0, maximise=True))
            self.hypervolume = max(self.hypervolume, exact)
        else:
            # The estimate falls only when its rays change, which must not hide later gains.
            kept, estimate = _estimate_hypervolume(points)
            self.hypervolume += max(estimate - self.estimate, 0)
            self.estimate = estimate
        self.archive = front[kept]

    def _normalize(self, values: Floats) -> Floats:
        """Finite coordinates whose origin is the reference point."""
        limit = 10.0 ** (_MAX_LOG10_VOLUME / values.shape[1])
        with np.errstate(all="ignore"):
            points = (values / 4 - self.nadir) / self.scales + _REFERENCE_MARGIN
        return np.where(np.isfinite(values), points, values).clip(0, limit)

    def get_progress(self) -> list[float]:
        """The negated least violation and the hypervolume, or [] before the first score."""
        return [float(self.archive[0, 0]), self.hypervolume] if len(self.archive) else []


@cache
def _get_rays(objective_count: int) -> tuple[Array, Floats]:
    """The reciprocals of fixed points on the far faces of the unit cube, one in each column, and
    their weights. They are densest near the diagonal, where a distant front lies."""
    offsets = np.random.default_rng(0).random((objective_count, _RAY_COUNT))
    offsets = (offsets.argsort(axis=1) + 0.5) / _RAY_COUNT  # A Latin hypercube.
    is_on_face = np.arange(objective_count)[:, None] == np.arange(_RAY_COUNT) % objective_count
    weights = offsets.prod(axis=0, where=~is_on_face)
    inverses = 1 / np.where(is_on_face, 1, 1 - offsets**2)
    return inverses.astype(np.float32), weights / weights.sum()


def _estimate_hypervolume(points: Floats) -> tuple[Array, float]:
    """The indices of the points that reach furthest along some ray or axis, and the volume
    that they dominate, integrated over the rays."""
    objective_count = points.shape[1]
    # The rays aim at a rounded ideal point, since each change of theirs changes the error.
    ideal = 2 ** (np.rint(4 * np.log2(points.max(axis=0).clip(_REFERENCE_MARGIN))) / 4)
    (inverses, weights), columns = _get_rays(objective_count), (points / ideal).T.astype(np.float32)
    lengths = np.multiply.outer(inverses[0], columns[0])
    for inverse, column in zip(inverses[1:], columns[1:], strict=True):
        np.minimum(lengths, np.multiply.outer(inverse, column), out=lengths)
    indices = lengths.argmax(axis=1)
    radii = lengths[np.arange(_RAY_COUNT), indices].astype(float)
    kept = np.union1d(indices, points.argmax(axis=0))
    return kept, float(ideal.prod() * (weights @ radii**objective_count))
