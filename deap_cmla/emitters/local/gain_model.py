"""Online regression of the gains of moves on sparse features."""

import math

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.local.neighborhood import CLASS_COUNT, Features
from deap_cmla.state import Saved, declare_state

# A row for each setting: from an exactly linear objective, through interactions, to noise.
_DRIFT_RATES = np.array([0.0, 0.2, 1.5, 0.05] * 2, dtype=np.float32)[:, None]
_NOISE_VARIANCES = np.array([0.02, 0.2, 0.5, 3.0] * 2, dtype=np.float32)[:, None]
_IS_COMPRESSED = np.array([False] * 4 + [True] * 4)
_INTERCEPT_DEVIATION = 0.6
_LIKELIHOOD_DECAY = 0.996
_MAX_TABLE_BITS = 15
_MIN_VARIANCE = 1e-6
_SCALE_RATE = 0.05
# Multiples of the typical gain: the largest one that is learnt, and the one for an infinite gain.
_MAX_GAIN, _INFINITE_GAIN = 1e3, 1.0


@declare_state(
    "gain_model",
    "means",
    "certainties",
    "update_times",
    "observation_count",
    "error_sums",
    "log_sums",
    "variant",
    "setting",
    "scale",
    "unit",
    "scale_count",
)
class GainModel(Saved):
    """A bank of Kalman filters with diagonal covariances, one for each variant and setting.

    A setting fixes how fast the weights drift back to a standard normal prior, the noise, and
    whether large gains are compressed. The filter with the highest recent predictive likelihood
    makes the predictions. Features beyond the table's length are hashed, and the intercepts of the
    move classes follow the table.
    """

    def __init__(self, feature_count: int, variant_count: int) -> None:
        length = (1 << min(feature_count.bit_length(), _MAX_TABLE_BITS)) + CLASS_COUNT
        shape = variant_count, len(_IS_COMPRESSED)
        self.means = np.zeros((*shape, length), dtype=np.float32)
        #: 1 minus the variance of each weight.
        self.certainties = np.zeros((*shape, length), dtype=np.float32)
        self.update_times = np.zeros(length)
        # Discounted sums of 1, of squared standardised errors, and of the likelihood's logarithms.
        self.observation_count = 1e-3
        self.error_sums, self.log_sums = np.full(shape, 1e-3), np.zeros(shape)
        #: The filter that makes the predictions.
        self.variant, self.setting = 0, 1
        #: The geometric mean of the recent absolute gains, and the unit of uncompressed targets.
        self.scale = self.unit = 1.0
        self.scale_count = 0

    @property
    def _index_mask(self) -> int:
        return len(self.update_times) - CLASS_COUNT - 1

    @property
    def variance_factor(self) -> float:
        """The maximum likelihood estimate of a factor common to all variances."""
        return float(self.error_sums[self.variant, self.setting] / self.observation_count)

    def _compute_ages(self, slots: Array, time: float) -> Array:
        # Results can arrive out of order, so `time` can precede a slot's last update.
        ages: Array = np.maximum(time - self.update_times.take(slots), 0).astype(np.float32)
        return ages

    def get_weights(self, indices: Array, time: float) -> tuple[Floats, Floats]:
        """The mean and the variance of the weight of each feature at `time`."""
        slots, best = indices & self._index_mask, (self.variant, self.setting)
        decays = np.exp(self._compute_ages(slots, time) * -_DRIFT_RATES[self.setting])
        means, certainties = self.means[best].take(slots), self.certainties[best].take(slots)
        return means * decays, 1 - certainties * (decays * decays)

    def get_intercepts(self) -> tuple[Floats, Floats]:
        """For each move class: the intercept, and its variance plus that of the noise."""
        cells = self.variant, self.setting, slice(-CLASS_COUNT, None)
        variances = _INTERCEPT_DEVIATION**2 * (1 - self.certainties[cells])
        return _INTERCEPT_DEVIATION * self.means[cells], variances + _NOISE_VARIANCES[self.setting]

    def _normalize_gains(self, gains: Floats) -> Floats:
        limit = _MAX_GAIN * self.scale
        multiples = np.minimum(np.maximum(gains, -limit), limit) / self.scale
        return np.where(np.isinf(gains), np.copysign(_INFINITE_GAIN, gains), multiples)

    def transform_gains(self, gains: Floats) -> Floats:
        """`gains` in the units of the predictions."""
        multiples = self._normalize_gains(gains)
        if _IS_COMPRESSED[self.setting]:
            return np.arcsinh(multiples)
        return multiples * (self.scale / self.unit)

    def _update_scale(self, gains: Floats) -> None:
        logs = [math.log(size) for size in map(abs, gains.tolist()) if 0 < size < math.inf]
        if not logs:
            return
        self.scale_count += 1
        rate, previous = max(1 / self.scale_count, _SCALE_RATE), math.log(self.scale)
        self.scale = math.exp(min(previous + rate * (sum(logs) / len(logs) - previous), 700))
        if self.scale_count == 1:
            self.unit = self.scale
        elif not 0.25 < (factor := self.unit / self.scale) < 4:
            # A change of unit keeps the weights within single precision.
            factor, is_linear = min(max(factor, 1 / _MAX_GAIN), _MAX_GAIN), ~_IS_COMPRESSED
            self.means[:, is_linear] = (self.means[:, is_linear] * factor).clip(-1e6, 1e6)
            self.error_sums[:, is_linear] *= factor**2
            self.log_sums[:, _IS_COMPRESSED] += 2 * math.log(factor) * self.observation_count
            self.unit = self.scale

    def update(
        self, variants: list[Features], classes: Array, gains: Floats, time: float
    ) -> Floats:
        """Learn the `gains` of a few moves from their features; return their posterior means."""
        self._update_scale(gains)
        multiples, scale = self._normalize_gains(gains), self.scale / self.unit
        targets = np.where(_IS_COMPRESSED[:, None], np.arcsinh(multiples), multiples * scale)

        slots, design = self._build_design_matrices(variants, classes)
        decays = np.exp(self._compute_ages(slots, time) * -_DRIFT_RATES)
        means = self.means.take(slots, axis=2) * decays
        variances = 1 - self.certainties.take(slots, axis=2) * (decays * decays)

        # The Kalman update, of whose covariance only the diagonal is kept.
        errors = targets.astype(np.float32) - np.matvec(design, means)
        cross_covariances = design * variances[:, :, None]
        covariances = cross_covariances @ design.mT
        covariances += _NOISE_VARIANCES[:, None] * np.eye(len(gains), dtype=np.float32)
        kalman_gains = np.linalg.inv(covariances) @ cross_covariances
        means += np.vecmat(errors, kalman_gains)
        variances -= np.einsum("vsmf,vsmf->vsf", kalman_gains, cross_covariances)
        self.means[:, :, slots] = means
        self.certainties[:, :, slots] = 1 - np.maximum(variances, _MIN_VARIANCE)
        self.update_times[slots] = np.maximum(self.update_times.take(slots), time)

        log_jacobian = np.log(scale * scale * (1 + multiples * multiples)).sum()
        self._select_filter(errors, covariances.diagonal(axis1=2, axis2=3), log_jacobian)
        return design[self.variant, 0] @ means[self.variant, self.setting]

    def _select_filter(self, errors: Floats, variances: Floats, log_jacobian: float) -> None:
        """Compare the Gaussian likelihoods of the gains, each maximised over `variance_factor`."""
        count = errors.shape[2]
        decay = _LIKELIHOOD_DECAY**count
        self.observation_count = decay * self.observation_count + count
        self.error_sums *= decay
        self.error_sums += np.vecdot(errors, errors / variances) + _MIN_VARIANCE
        self.log_sums *= decay
        self.log_sums += np.log(variances).sum(axis=2) + log_jacobian * _IS_COMPRESSED
        losses = self.observation_count * np.log(self.error_sums) + self.log_sums
        self.variant, self.setting = divmod(int(losses.argmin()), len(_IS_COMPRESSED))

    def _build_design_matrices(
        self, variants: list[Features], classes: Array
    ) -> tuple[Array, Array]:
        """The slots that are involved, and the dense (variants, 1, moves, slots) features."""
        indices = np.empty((len(variants), len(variants[0].indices) + 1, len(classes)), np.intp)
        values = np.empty(indices.shape)
        for variant, features in enumerate(variants):
            indices[variant, 1:], values[variant, 1:] = features
        indices &= self._index_mask
        indices[:, 0], values[:, 0] = self._index_mask + 1 + classes, _INTERCEPT_DEVIATION
        ordered = np.sort(indices, axis=None)
        slots = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
        offsets = np.arange(len(variants) * len(classes)).reshape(len(variants), 1, -1) * len(slots)
        cells = slots.searchsorted(indices) + offsets
        design = np.bincount(cells.ravel(), values.ravel(), offsets.size * len(slots))
        return slots, design.astype(np.float32).reshape(len(variants), 1, -1, len(slots))
