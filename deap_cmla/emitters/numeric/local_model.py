"""A Gaussian process on the trials nearest to a run's distribution, in whitened coordinates."""

from copy import copy

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.adaptive_gaussian import AdaptiveGaussian
from deap_cmla.distributions.choices import Choices
from deap_cmla.emitters.numeric.archive import TrialArchive
from deap_cmla.emitters.numeric.encoding import SampleEncoder, Samples
from deap_cmla.ranking import compute_scalar_fitness, ranks
from deap_cmla.surrogates.box_cox import Warpings, compute_warpings
from deap_cmla.surrogates.gaussian_process import GaussianProcess
from deap_cmla.surrogates.kernel import Kernel, KernelParameters, Layout
from deap_cmla.surrogates.quadratic import Quadratic, minimize_model

# More trials than this for each variable span too many scales for one stationary kernel.
_TRAINING_COUNT_PER_VARIABLE = 16
MAX_TRAINING_COUNT = 96


class LocalModel:
    """One fit, in coordinates that later updates of the distribution do not change."""

    def __init__(
        self,
        archive: TrialArchive,
        gaussian: AdaptiveGaussian,
        choices: Choices,
        parameters: KernelParameters,
        penalty: float,
        *,
        is_additive: bool,
    ) -> None:
        """`penalty` is that of `_compute_penalized_ranks`, and `is_additive` that of `Kernel`."""
        self._parameters, self._is_additive = parameters, is_additive
        self._gaussian = copy(gaussian)
        normals, size = gaussian.whiten(archive.points), len(gaussian.mean)
        distances = np.vecdot(normals, normals)
        if len(choices.counts):
            distances += 2 * (archive.indices != choices.get_mode()).sum(axis=1)
        count = _TRAINING_COUNT_PER_VARIABLE * (1 + parameters.variable_count)
        used = distances.argsort()[: min(count, MAX_TRAINING_COUNT)]
        samples, fitness = archive.get_samples(used), archive.fitness[used]
        self.row_count = len(used)
        self.best = samples.take([int(compute_scalar_fitness(fitness).argmax())])
        self._variables, self._values = choices.find_values(samples.indices)
        self._features = features = self._compute_features(samples)
        owners = np.concatenate([np.arange(size), size + self._variables])
        root = gaussian.root if gaussian.is_correlated else np.eye(size)
        self._layout = Layout(owners, root, gaussian.std)
        #: Whether there are enough trials for the model's derivatives to be of use.
        self.has_derivatives = 0 < 3 * size <= self.row_count
        self.has_violations = bool(((fitness[:, 0] < 0) & np.isfinite(fitness[:, 0])).any())
        if self.has_violations:
            prior = KernelParameters(parameters.variable_count)
            penalized = _compute_penalized_ranks(fitness, features, self._layout, prior, penalty)
            self._warpings = compute_warpings(penalized, None)
        else:
            self._warpings = _compute_warpings(fitness)
        self.fit_process()

    def fit_process(self) -> None:
        """Fit `process` with the current kernel parameters."""
        features = self._features
        kernel = Kernel(features, self._layout, self._parameters, is_additive=self._is_additive)
        self.process = GaussianProcess(features, self._warpings, kernel)

    def update_parameters(self, *, includes_metric: bool) -> None:
        """Improve the kernel parameters by one step, for the next fit."""
        self._parameters.apply_gradient(self.process.compute_likelihood_gradient())
        if includes_metric and self.has_derivatives:
            self._parameters.fit_metric(self.process.compute_data_gradients())

    def _compute_features(self, samples: Samples) -> Floats:
        indicators = samples.indices[:, self._variables] == self._values
        return np.hstack([self._gaussian.whiten(samples.points), indicators])

    def predict_means(self, samples: Samples) -> Floats:
        return self.process.predict_means(self._compute_features(samples))

    def select_batch(self, samples: Samples, coefficients: Floats) -> Array:
        return self.process.select_batch(self._compute_features(samples), coefficients)

    def compute_reliability(self) -> float:
        """From 0 to 1, as the leave-one-out correlation goes from 0.6 to 0.9."""
        actual, predicted = self.process.targets, self.process.predict_left_out()
        predicted -= predicted.mean()
        norm = np.linalg.norm(actual) * np.linalg.norm(predicted) + 1e-300
        return min(max((float(actual @ predicted / norm) - 0.6) / 0.3, 0), 1)

    def compute_derivatives(self) -> tuple[Floats, Floats]:
        """The whitened gradient and Hessian of the predicted loss, at the best trial."""
        gradient, hessian = self.process.compute_derivatives(self._compute_features(self.best)[0])
        return -gradient, -hessian

    def compute_newton_step(
        self, gradient: Floats, hessian: Floats, encoder: SampleEncoder
    ) -> Samples:
        """The best trial, moved by Newton's step within the cube."""
        gaussian = self._gaussian
        if gaussian.is_correlated:
            inverse_root = gaussian.inverse_root
            gradient, hessian = inverse_root @ gradient, inverse_root @ hessian @ inverse_root
        origin = np.where(np.isnan(self.best.points[0]), gaussian.mean, self.best.points[0])
        model = Quadratic(gradient, hessian, np.zeros(0))
        minimum = minimize_model(model, origin, gaussian, encoder.cube)
        return Samples(minimum[None], self.best.indices)


def _compute_warpings(fitness: Floats) -> Warpings:
    """The targets for trials that violate no constraint. A failed trial has the worst value."""
    values = fitness[np.isfinite(fitness[:, 1]), 1]
    if fitness.shape[1] > 2 or not len(values):
        return compute_warpings(ranks(fitness), None)
    return compute_warpings(ranks(fitness), fitness[:, 1].clip(values.min(), values.max()))


def _compute_penalized_ranks(
    fitness: Floats, features: Floats, layout: Layout, prior: KernelParameters, penalty: float
) -> Floats:
    """Ranks by value, less `penalty` times the rank of each violation.

    A discontinuity at a constraint fits badly, so the values of rejected candidates are
    extrapolated from the others with the `prior` kernel parameters.
    """
    by_value = np.column_stack([np.zeros(len(fitness)), fitness[:, 1:]])
    has_value, is_infeasible = np.isfinite(fitness[:, 1]), fitness[:, 0] < 0
    is_rejected = is_infeasible & ~has_value & np.isfinite(fitness[:, 0])
    if is_rejected.any() and has_value.sum() > 2:
        warpings = _compute_warpings(by_value[has_value])
        kernel = Kernel(features[has_value], layout, prior, is_additive=False)
        process = GaussianProcess(features[has_value], warpings, kernel)
        by_value[has_value, 1] = process.targets
        by_value[is_rejected, 1] = process.predict_means(features[is_rejected])
    by_violation = is_infeasible * (is_infeasible.sum() - ranks(fitness[:, [0, 0]]))
    penalized: Floats = ranks(by_value) - penalty * by_violation
    return penalized
