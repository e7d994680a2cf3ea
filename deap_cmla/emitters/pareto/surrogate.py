"""A Gaussian process for all objectives at once, fitted to about a hundred trials."""

import numpy as np
lazy from scipy.linalg import blas, lapack

from deap_cmla.arrays import Array, Floats

# The length scale, in units of the root mean square radius of the data.
_LENGTH_SCALE = 20
_UCB_COEFFICIENT = 0.3


class MultiOutputProcess:
    """A Matern 3/2 kernel that every column of `targets` shares, so one factorisation fits all.

    `nugget` is the variance of the noise as a share of the kernel's.
    """

    def __init__(self, features: Array, targets: Floats, nugget: float) -> None:
        self.center = features.mean(axis=0)
        self.points = features - self.center
        squares = np.vecdot(self.points, self.points)
        self.precision = 1 / (_LENGTH_SCALE**2 * squares.mean() + np.float32(1e-30))
        self.squares = squares * self.precision
        self.points *= -2 * self.precision
        kernel = self._compute_kernel(features)
        kernel.flat[:: len(kernel) + 1] += nugget
        factor, status = lapack.dpotrf(kernel, lower=True)
        # Where rounding makes the kernel indefinite, every prediction is the mean.
        self.whitening = np.zeros_like(kernel) if status else lapack.dtrtri(factor, lower=True)[0]
        self.means = targets.mean(axis=0)
        whitened = self.whitening @ (targets - self.means)
        self.weights = self.whitening.T @ whitened
        self.stds = np.sqrt((whitened**2).mean(axis=0))

    def _compute_kernel(self, features: Array) -> Floats:
        """(1 + d) exp(-d) for the scaled distance d from each row to each data point."""
        offsets = features - self.center
        squares = offsets @ self.points.T
        squares += self.squares
        squares += (np.vecdot(offsets, offsets) * self.precision)[:, None]
        distances = np.sqrt(np.abs(squares, out=squares), out=squares).astype(float)
        kernel: Floats = np.exp(-distances)
        distances += 1
        kernel *= distances
        return kernel

    def predict_means(self, features: Array) -> Floats:
        """The posterior mean of each target at each row."""
        means: Floats = self._compute_kernel(features) @ self.weights + self.means
        return means

    def predict_upper_bounds(self, features: Array) -> Floats:
        """The posterior mean plus a fraction of the posterior standard deviation."""
        kernel = self._compute_kernel(features)
        whitened = blas.dtrmm(1.0, self.whitening, kernel.T, lower=True).T
        deviations = np.sqrt(np.abs(1 - np.vecdot(whitened, whitened)))[:, None] * self.stds
        bounds: Floats = kernel @ self.weights + self.means + _UCB_COEFFICIENT * deviations
        return bounds
