"""The prediction of which offspring will extend the front."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.pareto.archive import FrontArchive
from deap_cmla.emitters.pareto.features import FeatureEncoder
from deap_cmla.emitters.pareto.surrogate import MultiOutputProcess
from deap_cmla.ranking.pareto import compute_epsilon_matrix

_MIN_TRAINING_SIZE = 4
# The greedy selection takes quadratic time and memory.
_MAX_GREEDY_SIZE = 1024
_NUGGET = 2e-8
_NOISY_NUGGET = 1e-4
# Targets are clipped this many times the distance from their best to their median below the median.
_OUTLIER_DISTANCE = 6
# A value this many spans of the front below its nadir is a penalty, and is modelled as a failure.
_PENALTY_THRESHOLD = -100
# A point gets no credit for lying further than this beyond the nadir in any objective.
_REFERENCE_MARGIN = 0.3
_FEASIBILITY_THRESHOLD = -0.25


class Screen:
    """Models of the objectives and of feasibility, fitted to `rows` and `fitness`."""

    def __init__(
        self,
        encoder: FeatureEncoder,
        archive: FrontArchive,
        rows: Array,
        fitness: Floats,
        is_noisy: bool,
    ) -> None:
        self.encoder, self.archive = encoder, archive
        features, nugget = encoder.encode(rows), _NOISY_NUGGET if is_noisy else _NUGGET

        self.objective_model = None
        points = archive.normalize(fitness)
        is_usable = np.isfinite(fitness).all(axis=1) & (points > _PENALTY_THRESHOLD).all(axis=1)
        if np.count_nonzero(is_usable) >= _MIN_TRAINING_SIZE:
            points = points[is_usable]
            ordered = np.sort(points, axis=0)
            median = ordered[len(ordered) // 2]
            floor = np.minimum(median - _OUTLIER_DISTANCE * (ordered[-1] - median), -1)
            model = MultiOutputProcess(features[is_usable], np.maximum(points, floor), nugget)
            self.objective_model = model
            # An offspring inherits its parent's residual, since most parents are not in the fit.
            self.residuals = archive.points - model.predict_means(encoder.encode(archive.rows))

        self.feasibility_model = None
        if (targets := _compute_feasibility(fitness, is_usable, archive.fitness[0, 0])).any():
            self.feasibility_model = MultiOutputProcess(features, targets[:, None], nugget)

    def predict(self, rows: Array, parents: Array) -> tuple[Floats, Array]:
        """Optimistic points for offspring of the members `parents`, and their improvements."""
        features, points = self.encoder.encode(rows), self.archive.points[parents]
        if self.objective_model:
            points = self.objective_model.predict_upper_bounds(features) + self.residuals[parents]
        improvements = self.archive.compute_improvements(points)
        improvements = np.minimum(improvements, points.min(axis=1) + _REFERENCE_MARGIN)
        if self.feasibility_model:
            feasibility = self.feasibility_model.predict_means(features)[:, 0]
            is_feasible = feasibility > _FEASIBILITY_THRESHOLD
            improvements = np.where(is_feasible, improvements, feasibility - 1)
        return points, improvements


def _compute_feasibility(fitness: Floats, is_usable: Array, least: float) -> Floats:
    """Down to -2 for a trial with more than the least violation, -1 for another that is not usable,
    and otherwise 0."""
    is_violated = fitness[:, 0] < least
    targets = np.where(is_usable, 0.0, -1.0)
    if is_violated.any():
        excess = np.minimum(least - fitness[is_violated, 0], 1e300)
        targets[is_violated] = -2 * excess / (excess + np.median(excess))
    return targets


def select_diverse_indices(points: Floats, improvements: Array, count: int) -> list[int]:
    """Greedily, `count` rows that improve most on the front and on the rows selected before."""
    if len(points) > _MAX_GREEDY_SIZE:
        return list((-improvements).argsort()[:count])
    # Row j of the matrix holds each point's improvement on point j.
    matrix, remaining = compute_epsilon_matrix(-points, -points), improvements.astype(np.float32)
    np.fill_diagonal(matrix, -np.inf)
    selected = []
    for _ in range(min(count, len(points))):
        selected.append(index := int(remaining.argmax()))
        np.minimum(remaining, matrix[index], out=remaining)
    return selected
