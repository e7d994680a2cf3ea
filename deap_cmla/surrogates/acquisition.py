"""The selection of a batch by upper confidence bounds."""

import math

import numpy as np

from deap_cmla.arrays import Array, Floats


def select_by_upper_bounds(
    means: Floats, covariances: Floats, noise_variance: float, coefficients: Floats
) -> Array:
    """All indices: first the largest mean plus deviations for each coefficient, then the others.

    A selected row counts as observed at its mean, which lowers the variance around it.
    """
    means, variances = means.copy(), np.maximum(covariances.diagonal(), 0)
    factors, selected = np.zeros((len(coefficients), len(means))), []
    for coefficient, factor in zip(coefficients, factors, strict=True):
        deviations = np.sqrt(variances)
        selected.append(index := (means + coefficient * deviations).argmax())
        means[index] = -np.inf
        factor += covariances[index] - factors[:, index] @ factors
        factor /= math.sqrt(variances[index] + noise_variance)
        # Rounding errors must not explain more than the variance that is left.
        np.minimum(np.maximum(factor, -deviations, out=factor), deviations, out=factor)
        variances = np.maximum(variances - factor * factor, 0)
    return np.concatenate([np.array(selected, dtype=np.intp), (means > -np.inf).nonzero()[0]])
