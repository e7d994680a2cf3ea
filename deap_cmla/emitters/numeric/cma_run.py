"""One run of CMA-ES with marginals over the choices, from its start to a local optimum."""

import math

import numpy as np

from deap_cmla.arrays import Floats
from deap_cmla.distributions.adaptive_gaussian import (
    AdaptiveGaussian,
    compute_recombination_weights,
)
from deap_cmla.distributions.choices import Choices
from deap_cmla.emitters.numeric.archive import TrialArchive
from deap_cmla.emitters.numeric.encoding import SampleEncoder, Samples
from deap_cmla.emitters.numeric.local_model import MAX_TRAINING_COUNT
from deap_cmla.emitters.numeric.progress import RunProgress
from deap_cmla.emitters.numeric.quadratic_predictor import QuadraticPredictor
from deap_cmla.state import Saved, declare_state
from deap_cmla.surrogates.kernel import KernelParameters

# The margin is this with few integers and choices, and tends to one mutation a sample with many.
_MAX_MARGIN = 0.2
#: A run has converged below this std on the unit cube.
CONVERGED_STD = 4e-3
# A converged run mutates its integers and choices in only one of this many generations.
_MUTATION_PERIOD = 4
_TRIALS_PER_VARIABLE = 12
# The std of a run's first generation, relative to the run's.
_DESIGN_STD = 0.66
# A Gaussian process assists only up to this size.
_MAX_MODELLED_VARIABLES = 200


@declare_state(
    "cma_run",
    "run_id",
    "encoder",
    "population_size",
    "variable_count",
    "margin",
    "gaussian",
    "choices",
    "choice_rate",
    "fixed_choices",
    "predictor",
    "archive",
    "progress",
    "unused_count",
    "is_scaling",
    "reference_std",
    "best_point",
    "best_indices",
    "kernel_parameters",
    "penalty",
)
class CmaRun(Saved):
    """A generation is any `population_size` results, whenever their candidates were sampled."""

    def __init__(
        self, run_id: int, encoder: SampleEncoder, mean: Floats, std: float, population_size: int
    ) -> None:
        self.run_id, self.encoder, self.population_size = run_id, encoder, population_size
        cube, counts = encoder.cube, encoder.counts
        self.variable_count = len(mean) + len(counts)
        self.margin = 1 / (1 / _MAX_MARGIN + encoder.discrete_count)
        # A step's length grows with the root of the dimension, and must stay within the cube.
        std *= min(1, 3 / math.sqrt(len(mean) or 1))
        stds = np.maximum(std, cube.compute_min_std(_MAX_MARGIN, mean))
        self.gaussian = AdaptiveGaussian(mean, stds, cube.compute_min_std(self.margin, mean))
        self.choices = Choices(counts, self.margin)
        #: The learning rate falls with the root of the number of free probabilities.
        self.choice_rate = 1 / math.sqrt(2 + (counts - 1).sum())
        #: The choices that are not sampled, with the value index of each.
        self.fixed_choices: dict[int, int] = {}
        self.predictor = QuadraticPredictor(encoder, self.gaussian, self.choices)
        capacity = max(self.predictor.max_row_count, 1)
        if self.variable_count <= _MAX_MODELLED_VARIABLES:
            capacity = max(capacity, 2 * MAX_TRAINING_COUNT)
        self.archive = TrialArchive(len(mean), len(counts), capacity)
        self.progress = RunProgress()
        #: How many of the latest trials the distribution has yet to be updated with.
        self.unused_count = 0
        #: Whether the run shrinks around a given start until a sample is better.
        self.is_scaling = False
        #: The std that convergence is relative to.
        self.reference_std = 1.0
        self.best_point, self.best_indices = mean, self.choices.get_mode()
        self.kernel_parameters = KernelParameters(self.variable_count)
        #: The weight of a trial's rank by violation against its rank by value, in the model.
        self.penalty = 4.0

    @property
    def can_model(self) -> bool:
        """Whether a model can hold two generations, or one that is a single batch."""
        batch_size = min(self.encoder.context.batch_size, MAX_TRAINING_COUNT)
        return (
            self.variable_count <= _MAX_MODELLED_VARIABLES
            and self.population_size <= max(MAX_TRAINING_COUNT // 2, batch_size)
            and len(self.archive) > 2
        )

    @property
    def is_update_due(self) -> bool:
        return self.unused_count >= self.population_size

    @property
    def _is_mutation_paused(self) -> bool:
        """Whether samples keep the mode's discrete values, so that their ranks inform the reals."""
        return bool(
            self.progress.generation_count % _MUTATION_PERIOD
            and self.gaussian.is_free.any()
            and self.count_converged_digits(CONVERGED_STD)
        )

    def get_mode(self) -> Samples:
        return Samples(self.gaussian.mean[None], self.choices.get_mode()[None])

    def sample(self, count: int, width: float = 1) -> Samples:
        """Samples within the cube, with the std multiplied by `width`."""
        points, indices = self.sample_unbounded(count, width)
        return Samples(self.gaussian.reflect(points), indices)

    def sample_unbounded(self, count: int, width: float = 1) -> Samples:
        size, rng = len(self.gaussian.mean), self.encoder.context.rng
        if len(self.archive) or count < self.population_size:
            normals = rng.standard_normal((count, size))
            if self.encoder.context.is_noisy and not self.can_model:
                # The two samples of a mirrored pair differ by the slope, and not by the curvature.
                normals[1::2] = -normals[:-1:2]
            uniforms = rng.random((count, self.variable_count - size))
        else:
            # The mean has the least expected distance to the optimum. A Latin hypercube follows.
            shape = count, self.variable_count
            strata = (rng.random(shape) + rng.random(shape).argsort(axis=0)) / count
            normals = (strata[:, :size] - 0.5) * math.sqrt(12)
            # A decomposition of more rows than a model holds would only take time.
            modelled = slice(1, MAX_TRAINING_COUNT)
            normals[0], normals[modelled] = 0, _orthogonalize(strata[modelled, :size])
            normals *= _DESIGN_STD
            uniforms = strata[:, size:]
        gaussian, cube = self.gaussian, self.encoder.cube
        points = gaussian.transform(width * normals)
        indices = self.choices.transform(uniforms)
        if width == 1 and self._is_mutation_paused:
            targets, indices[:] = self.get_mode()
            if (is_rounded := cube.is_discrete & ~gaussian.is_free).any():
                points = gaussian.condition(points, is_rounded, cube.snap(targets))
        for variable, index in self.fixed_choices.items():
            indices[:, variable] = index
        return Samples(points, indices)

    def add_trials(self, samples: Samples, fitness: Floats) -> None:
        """Record trials, best first, and leave the distribution as it is."""
        self.archive.add_trials(samples, fitness, self.unused_count)
        if self.progress.record_fitness(fitness[0]):
            self.best_point, self.best_indices = samples.points[0].copy(), samples.indices[0].copy()

    def move_if_better(self, samples: Samples, fitness: Floats) -> bool:
        """Centre the run on the first of `samples`, proposed elsewhere, if it is a new best."""
        if fitness[0].tolist() <= self.progress.best_fitness:
            return False
        gaussian, point = self.gaussian, samples.points[0]
        gaussian.mean = np.where(np.isnan(point), gaussian.mean, point)
        # A variable that has moved has yet to converge.
        gaussian.std = np.fmax(gaussian.std, np.abs(point - self.best_point) / 20)
        self.choices.blend(samples.indices[:1], np.ones(1), 1)
        self.unused_count = 0
        self.add_trials(samples.take(slice(1)), fitness[:1])
        return True

    def add_results(self, samples: Samples, fitness: Floats) -> bool:
        """Record this run's own trials, best first; return whether they end a generation."""
        if self.is_scaling and (row := fitness[0].tolist()) >= self.progress.best_fitness:
            self.is_scaling = False
            # A tie may be a plateau or the limit of precision, and says nothing of the scale.
            if row == self.progress.best_fitness:
                self.reference_std = 1.0
        was_due = self.is_update_due
        self.unused_count += len(fitness)
        self.add_trials(samples, fitness)
        if was_due or not self.is_update_due:
            return False
        latest = self.archive.sort_latest(self.unused_count)
        self.progress.record_generation(self.archive.fitness[latest])
        if self.is_scaling:
            factor = max(0.6**self.progress.generation_count, 1 / 8)
            self.gaussian.scale_std(factor)
            self.reference_std *= factor
            self.unused_count, self.is_scaling = 0, bool(self.gaussian.is_free.any())
        return True

    def pop_generation(self) -> Samples | None:
        """The unused trials, best first, if they make a generation."""
        if not self.is_update_due:
            return None
        count, self.unused_count = self.unused_count, 0
        return self.archive.get_samples(self.archive.sort_latest(count))

    def update_distribution(self, population: Samples) -> None:
        """One generation's update, from a `population` that comes best first."""
        self.gaussian.update(population.points)
        weights = np.maximum(compute_recombination_weights(len(population.points)), 0)
        self.choices.blend(population.indices, weights, self.choice_rate)
        cube = self.encoder.cube
        if (cube.is_discrete & cube.log).any():
            self.gaussian.min_std = cube.compute_min_std(self.margin, self.gaussian.mean)

    @property
    def _min_generation_count(self) -> float:
        return _TRIALS_PER_VARIABLE * self.variable_count / self.population_size

    @property
    def is_terminated(self) -> bool:
        return self.progress.stall_count > 10 + self._min_generation_count or self.progress.is_flat

    def count_converged_digits(self, threshold: float) -> float:
        """By how many decades, up to three, the free stds are below the relative `threshold`."""
        if self.is_scaling:
            return float(self.progress.is_stalled)
        if self.progress.generation_count <= self._min_generation_count:
            return 0
        is_counted = self.gaussian.is_free & ~np.isnan(self.best_point)
        if not len(stds := self.gaussian.std[is_counted]):
            return float(self.progress.is_stalled)
        digits = np.minimum(np.log10(threshold * self.reference_std / stds), 3)
        return max(float(digits.sum()) / len(stds), 0)


def _orthogonalize(design: Floats) -> Floats:
    """The nearest centred design with equal singular values, scaled to entries of variance 1.

    It estimates a slope equally well in every direction that it spans.
    """
    left, _, right = np.linalg.svd(design - design.mean(axis=0), full_matrices=False)
    rank = min(len(design) - 1, design.shape[1])
    orthogonal: Floats = left[:, :rank] @ right[:rank]
    return orthogonal * math.sqrt(design.size / (rank or 1))
