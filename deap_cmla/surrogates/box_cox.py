"""Increasing transforms of scores, among which a surrogate chooses by likelihood."""

import math
from typing import NamedTuple

import numpy as np

from deap_cmla.arrays import Floats

# The Box-Cox transforms of the loss over its median. Power 0 is the logarithm.
_POWERS = 0, 0.5, 1, 2, 4


class Warpings(NamedTuple):
    """A centred column of `targets` for each transform, with its mean log Jacobian."""

    targets: Floats
    log_jacobians: Floats


def compute_relative_losses(values: Floats) -> Floats | None:
    """The distances of finite `values` from the largest, over their median; None if that is 0."""
    # Halved, so that no difference overflows.
    losses = values.max() / 2 - values / 2
    median = np.sort(losses)[len(losses) // 2]
    return losses / np.maximum(median, losses * 2.0**-100) if median else None


def compute_warpings(ranks: Floats, values: Floats | None) -> Warpings:
    """The `ranks`, and transforms of the `values` if there are any. Larger is better."""
    columns = [ranks]
    if values is not None and (losses := compute_relative_losses(values)) is not None:
        shifted = losses + 0.1
        columns += [-(shifted**power) if power else -np.log(shifted) for power in _POWERS]
    targets = np.array(columns).T
    targets -= targets.sum(axis=0) / len(targets)
    # Jacobians are estimated from differences over several ranks, so that the ranks have one too.
    ordered, spacing = np.sort(targets, axis=0), math.isqrt(len(ranks))
    differences = ordered[spacing:] - ordered[:-spacing]
    # Centring can round a column's differences away, which must rule out that column alone.
    differences = np.maximum(differences[differences[:, 0] > 0], 1e-300)
    return Warpings(targets, np.log(differences).sum(axis=0) / max(len(differences), 1))
