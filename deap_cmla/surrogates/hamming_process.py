"""A Gaussian process over bits and choices, on the trials near one row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import lapack

from deap_cmla.arrays import Array, Floats
from deap_cmla.space import Space
from deap_cmla.state import Saved, declare_state
from deap_cmla.surrogates.hamming_kernel import DECAY_RATES, METRIC_COUNT, HammingKernels
from deap_cmla.surrogates.warping import fit_warping

WINDOW_SIZE = 160
_CAPACITY = 4 * WINDOW_SIZE
#: A fit includes this many of the latest samples, at any distance.
RECENT_COUNT = 32
_MIN_VARIANCE = 1e-5
# Pseudo-observations that keep a kernel's variance from collapsing on little evidence.
_PRIOR_STRENGTH = 0.5


@declare_state("hamming_process", "rows", "targets", "variances", "is_warped", "new_count")
class HammingProcess(Saved):
    """The training data and the hyperparameters.

    `variances` holds the weight of the noise, and then that of each of the `HammingKernels`. With
    `is_warped`, the process models a piecewise linear, increasing function of the targets, which
    each fit learns. `new_count` samples were added since the last update of `variances`.
    """

    def __init__(self, space: Space, *, is_warped: bool) -> None:
        self.rows = np.zeros((0, space.size), dtype=space.dtype)
        self.targets = np.zeros(0)
        self.variances = create_initial_variances()
        self.is_warped, self.new_count = is_warped, 0

    def add_samples(self, rows: Array, targets: Floats) -> None:
        self.rows = np.concatenate([self.rows, rows[-_CAPACITY:]])[-_CAPACITY:]
        self.targets = np.concatenate([self.targets, targets])[-_CAPACITY:]
        self.new_count += len(rows)

    def _select_window(self, center: Array) -> Array:
        """The indices of the latest samples, latest first, and of those nearest to `center`."""
        distances = (self.rows != center).sum(axis=1, dtype=np.uint16) + 1
        distances[-RECENT_COUNT:] = 0
        return len(distances) - 1 - distances[::-1].argsort(kind="stable")[:WINDOW_SIZE]

    def fit_posterior(self, kernels: HammingKernels, center: Array) -> Posterior | None:
        """The posterior near `center`, unless the targets there are equal. Updates `variances`."""
        if not self.targets.any():
            return None
        window = self._select_window(center)
        targets = self.targets[window]
        if targets.min() == targets.max():
            return None
        data = kernels.embed_rows(self.rows[window])
        distances = kernels.compute_distances(data, data)
        weights = self.variances[1:].reshape(METRIC_COUNT, -1)
        tables = [weight @ table for weight, table in zip(weights, kernels.tables, strict=False)]
        # The constant mean has as much prior variance as the kernels and the noise together.
        tables[0] += 1
        covariance = _look_up_covariance(tables, distances)
        covariance.flat[:: len(window) + 1] += self.variances[0]
        factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
        inverse_factor = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        warped = fit_warping(targets, inverse_factor, is_linear=not self.is_warped)
        alpha = inverse_factor @ warped @ inverse_factor
        posterior = Posterior(
            kernels, data, tables, self.variances.item(0), inverse_factor, alpha, warped
        )
        # A full window changes slowly, so most of its fits skip the cost of an update.
        if self.new_count >= RECENT_COUNT or len(window) < WINDOW_SIZE:
            self._update_variances(posterior, distances)
        return posterior

    def _update_variances(self, posterior: Posterior, distances: Sequence[Array]) -> None:
        """A fixed-point step on the marginal likelihood, whose gradient is (fit - complexity) / 2:
        fit = alpha . K . alpha and complexity = trace(precision . K), for each kernel K.
        """
        alpha, inverse_factor = posterior.alpha, posterior.inverse_factor
        terms = []
        for matrix in alpha[:, None] * alpha, inverse_factor.T @ inverse_factor:
            sums = [np.bincount(indices.ravel(), matrix.ravel()) for indices in distances]
            pairs = zip(posterior.kernels.tables, sums, strict=True)
            terms.append(
                np.hstack([matrix.trace(), *(table[:, : len(s)] @ s for table, s in pairs)])
            )
        variances = self.variances[: len(terms[0])]
        fit, complexity = np.maximum(terms, 0) * variances + _PRIOR_STRENGTH
        updated = variances * fit / complexity
        variances[:] = np.maximum(updated / updated.sum(), _MIN_VARIANCE)
        self.new_count = 0


def create_initial_variances() -> Floats:
    """Little noise, and equal weights for the kernels."""
    return np.r_[0.01, np.ones(METRIC_COUNT * len(DECAY_RATES))] / METRIC_COUNT / len(DECAY_RATES)


def _look_up_covariance(tables: Sequence[Floats], distances: Sequence[Array]) -> Floats:
    covariance = tables[0].take(distances[0])
    for table, indices in zip(tables[1:], distances[1:], strict=True):
        covariance += table.take(indices)
    return covariance


@dataclass(eq=False)
class Posterior:
    """Predictions on the scale of the warped `targets`. Methods take embedded rows.

    `tables` holds the prior covariance at each distance, for each metric.
    """

    kernels: HammingKernels
    data: list[Array]
    tables: list[Floats]
    noise_variance: float
    inverse_factor: Floats
    alpha: Floats
    targets: Floats

    def _compute_prior(self, first: Sequence[Array], second: Sequence[Array]) -> Floats:
        return _look_up_covariance(self.tables, self.kernels.compute_distances(first, second))

    def predict(self, embeddings: Sequence[Array]) -> tuple[Floats, Floats, Array]:
        """The mean and the variance at each row, and the argument for `compute_covariance`."""
        prior = self._compute_prior(embeddings, self.data)
        whitened = prior.astype(np.float32) @ self.inverse_factor.T.astype(np.float32)
        variance = sum(table[0] for table in self.tables) - np.vecdot(whitened, whitened)
        return prior @ self.alpha, np.maximum(variance, _MIN_VARIANCE), whitened

    def compute_covariance(self, embeddings: Sequence[Array], whitened: Array) -> Floats:
        """The covariance matrix of rows for which `predict` returned `whitened`."""
        return self._compute_prior(embeddings, embeddings) - whitened @ whitened.T

    def compute_slopes(self, center: Array) -> Floats:
        """For each one-hot column, about the change of the mean if the row `center` takes it."""
        return self.kernels.compute_slopes(center, self.data, self.alpha, self.tables)
