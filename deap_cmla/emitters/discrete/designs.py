"""Small designed experiments that show which model of an objective can fit."""

import math
from typing import Literal

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.discrete.member import SharedSearchState
from deap_cmla.surrogates import walsh
from deap_cmla.surrogates.warping import create_log_warpings

_FACTOR_COUNT = 4
#: A share of the variance that counts as zero under a learnt warping.
WARPING_ERROR = 1e-3
# Thresholds on shares of a design's variance: explained by the number of ones, and in higher
# effects relative to pairs.
_MAX_COUNT_SHARE = 0.85
_MAX_HIGHER_SHARE = 0.005

type Structure = Literal["linear", "quadratic", "penalized", "other"]


def create_order_design(shared: SharedSearchState) -> Array:
    """A factorial design that spans few and many ones, to meet any condition on their number."""
    is_changed = shared.rng.random(shared.size) < shared.rng.choice([0.1, 0.9])
    row = shared.mutate(shared.low, is_changed)
    rows = shared.create_factorial_design(row, _FACTOR_COUNT, _FACTOR_COUNT)
    # This reverses two factors, so that the first candidate of a run is balanced.
    return rows[np.arange(len(rows)) ^ 3]


def classify_structure(one_counts: Array, scores: Floats) -> tuple[Structure, bool, float]:
    """Analyse the `scores` of `create_order_design`, which must not all be equal.

    Returns the structure, whether it needs a warping, and the largest share of single effects
    under any warping.
    """
    warpings, _ = create_log_warpings(scores)
    singles, pairs, higher = walsh.compute_variance_by_order(warpings)
    identity, single_share = len(warpings) // 2, singles.max().item()
    is_warped = bool(higher[identity] > walsh.ROUNDING_ERROR)
    counts = one_counts - one_counts.mean()
    # A penalty on the number of ones hides all other effects from uniform samples.
    count_share = ((warpings @ counts) ** 2).max() / len(scores)
    structure: Structure = "other"
    if not is_warped:
        structure = "linear" if singles[identity] > 1 - walsh.ROUNDING_ERROR else "quadratic"
    elif count_share > _MAX_COUNT_SHARE * (counts @ counts):
        structure = "penalized"
    elif single_share < 0.99 and (higher < _MAX_HIGHER_SHARE * pairs).any():
        structure = "quadratic"
    return structure, is_warped, single_share


def create_interaction_design(shared: SharedSearchState) -> Array:
    """Two random halves of the variables take each pair of values, so that their pairs add up."""
    value_count = shared.space.counts.item(0)
    value_pairs = np.indices((value_count, value_count)).reshape(2, -1).T
    halves = shared.rng.permutation(shared.size) % 2
    return value_pairs[:, halves].astype(shared.low.dtype) + shared.low


def estimate_interaction(scores: Floats, *, is_warped: bool) -> Array | None:
    """From `create_interaction_design`: the table that all pairs share, if it is symmetric."""
    if scores.min() == scores.max():
        return None
    value_count = math.isqrt(len(scores))
    tables = create_log_warpings(scores)[0].reshape(-1, value_count, value_count)
    tables -= tables.mean(axis=1, keepdims=True)
    tables -= tables.mean(axis=2, keepdims=True)
    asymmetries, variances = (tables - tables.mT).var(axis=(1, 2)), tables.var(axis=(1, 2))
    index = asymmetries.argmin() if is_warped else len(tables) // 2
    if asymmetries[index] + walsh.ROUNDING_ERROR >= WARPING_ERROR * variances[index]:
        return None
    table = tables[index] + tables[index].T
    return np.asarray(table / table.std(), dtype=np.float32)
