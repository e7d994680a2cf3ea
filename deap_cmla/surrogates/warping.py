"""Increasing transforms of scores, learnt together with a model."""

import math

import numpy as np
lazy from scipy.linalg import lapack

from deap_cmla.arrays import Array, Floats

_NEWTON_STEPS = 3
# The log ratios of the slopes at the lowest and the highest score. The middle one is almost 0.
_LOG_SLOPE_RATIOS = 0.2 * np.sinh(np.linspace(-4.5, 4.5, 129)) + 1e-30


def create_log_warpings(scores: Floats) -> tuple[Floats, Floats]:
    """Standardised logarithms of shifted `scores`, from convex to concave, and their log Jacobians.

    The middle row is linear in `scores`, which must not all be equal.
    """
    offsets = scores - scores.min()
    curvatures = np.expm1(_LOG_SLOPE_RATIOS)[:, None]
    logarithms = np.log1p(curvatures * (offsets / offsets.max()))
    warpings = logarithms / curvatures
    warpings -= warpings.mean(axis=1, keepdims=True)
    deviations = warpings.std(axis=1)
    return warpings / deviations[:, None], -logarithms.sum(axis=1) - len(scores) * np.log(
        deviations
    )


def create_ramp_basis(scores: Floats, segment_count: int) -> tuple[Floats, Array]:
    """A basis of the piecewise linear functions of `scores`, with knots at quantiles.

    Returns a centred column for each segment, and the number of scores in each segment. Equal
    scores give no column.
    """
    ordered = np.sort(scores)
    knots = np.unique(ordered[np.arange(segment_count + 1) * (len(scores) - 1) // segment_count])
    lower, upper = knots[:-1], knots[1:]
    ramps = (np.minimum(np.maximum(scores[:, None], lower), upper) - lower) / (upper - lower)
    stops = ordered.searchsorted(knots, "right")
    return ramps - ramps.sum(axis=0) / len(scores), stops[1:] - stops[:-1]


def fit_warping(scores: Floats, whitening: Floats, *, is_linear: bool = False) -> Floats:
    """The most likely increasing transform z of `scores`, if whitening . z is standard normal.

    With z = ramps . c, it maximises -|whitening . z|^2 / 2 + counts . log(c), in which the second
    term is the log Jacobian. The problem is concave, and Newton's method solves it.
    """
    segment_count = 1 if is_linear else math.isqrt(len(scores) // 3) or 1
    ramps, counts = create_ramp_basis(scores, segment_count)
    whitened = whitening @ ramps
    gram = whitened.T @ whitened
    heights = np.sqrt(counts / gram.diagonal())
    for _ in range(_NEWTON_STEPS):
        slopes = counts / heights
        step = lapack.dposv(gram + np.diag(slopes / heights), slopes - gram @ heights)[1]
        heights = np.maximum(heights + step, heights / 5)
    return ramps @ (heights * math.sqrt(len(scores) / (heights @ gram @ heights)))
