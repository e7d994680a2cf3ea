"""A Gaussian process on warped targets, which picks batches by upper confidence bounds."""

import math

import numpy as np
lazy from scipy.linalg import lapack

from deap_cmla.arrays import Array, Floats
from deap_cmla.surrogates.acquisition import select_by_upper_bounds
from deap_cmla.surrogates.box_cox import Warpings
from deap_cmla.surrogates.kernel import Inputs, Kernel


class GaussianProcess:
    """A regression on `features`, whose targets are the most likely of the `warpings`."""

    def __init__(self, features: Floats, warpings: Warpings, kernel: Kernel) -> None:
        self.kernel, self._data = kernel, kernel.embed(features)
        matrix = kernel.compute_matrix(self._data, self._data)
        self._inverse_factor = _invert_cholesky_factor(matrix, kernel.noise)

        whitened = self._inverse_factor @ warpings.targets
        signal_variances = np.vecdot(whitened.T, whitened.T) / len(features) + 1e-100
        best = (warpings.log_jacobians - np.log(signal_variances) / 2).argmax()
        self.targets: Floats = warpings.targets[:, best]
        self._variance = signal_variances[best]
        self._weights = whitened[:, best] @ self._inverse_factor

    def _compute_posterior(self, inputs: Inputs) -> tuple[Floats, Floats, Floats]:
        """The means, the variances over the signal's, and the whitened kernel with the data."""
        matrix = self.kernel.compute_matrix(inputs, self._data)
        whitened = matrix @ self._inverse_factor.T
        variances = self.kernel.compute_diagonal(inputs) - np.vecdot(whitened, whitened)
        return matrix @ self._weights, np.maximum(variances, 0), whitened

    def predict_means(self, features: Floats) -> Floats:
        return self.kernel.compute_matrix(self.kernel.embed(features), self._data) @ self._weights

    def select_batch(self, features: Floats, coefficients: Floats) -> Array:
        """Row indices: the largest upper confidence bound for each coefficient, then the others.

        A selected row counts as observed at its mean, which lowers the variance around it.
        """
        inputs = self.kernel.embed(features)
        means, variances, whitened = self._compute_posterior(inputs)
        coefficients = coefficients * math.sqrt(self._variance)
        # Covariances are computed only among the rows with the largest bounds or means.
        order = (-means - coefficients.max() * np.sqrt(variances)).argsort()
        ranks = np.minimum(order.argsort(), (-means).argsort().argsort())
        order = ranks.argsort(kind="stable")
        top, others = order[: 6 * len(coefficients)], order[6 * len(coefficients) :]
        inputs = Inputs(*(field[top] for field in inputs))
        covariances = self.kernel.compute_matrix(inputs, inputs) - whitened[top] @ whitened[top].T
        noise = self.kernel.noise + 1e-10
        order = select_by_upper_bounds(means[top], covariances, noise, coefficients)
        return np.concatenate([top[order], others])

    def predict_left_out(self) -> Floats:
        """The mean at each row of the data, from a fit to the other rows."""
        return self.targets - self._weights / (self._inverse_factor**2).sum(axis=0)

    def compute_derivatives(self, feature: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian of the mean in the numbers, at one row."""
        size, step = self._data.offsets.shape[1], 1e-3 * self.kernel.radius
        shifts = step * np.eye(size, len(feature))
        inputs = self.kernel.embed(np.concatenate([feature + shifts, feature - shifts, [feature]]))
        gradients = self.kernel.compute_gradients(inputs, self._data, self._weights)
        differences = gradients[:size] - gradients[size:-1]
        return gradients[-1], (differences + differences.T) / (4 * step)

    def compute_data_gradients(self) -> Floats:
        """The gradient of the mean in the numbers over their length scales, at each fitted row."""
        gradients = self.kernel.compute_gradients(self._data, self._data, self._weights)
        return gradients / (self.kernel.scales[: gradients.shape[1]] * math.sqrt(self._variance))

    def compute_likelihood_gradient(self) -> Floats:
        """The gradient of the log marginal likelihood with respect to the kernel's `logs`."""
        # Twice the derivative with respect to the kernel matrix.
        derivative = np.outer(self._weights, self._weights / self._variance)
        derivative -= self._inverse_factor.T @ self._inverse_factor
        return self.kernel.compute_parameter_gradient(self._data, derivative) / 2


def _invert_cholesky_factor(kernel: Floats, noise: float) -> Floats:
    """The inverse lower factor of `kernel`, with `noise` and enough jitter on its diagonal."""
    jitter = 1e-14 * kernel.trace()
    while math.isfinite(jitter):
        kernel.flat[:: len(kernel) + 1] += noise + jitter
        factor, status = lapack.dpotrf(kernel.T, lower=True)
        if not status:
            inverse: Floats = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
            return inverse
        noise, jitter = 0, 100 * jitter
    raise np.linalg.LinAlgError("the kernel matrix is not finite")
