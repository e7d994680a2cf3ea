"""Random neighbours of a row that favour the moves with high estimated gains."""

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.surrogates.one_hot import OneHotEncoding

# A move's quantile is a uniform number to a power between 1 and this one.
_MAX_EXPONENT = 5.0


def sample_neighbors(
    encoding: OneHotEncoding,
    center: Array,
    gains: Floats,
    move_counts: Array,
    rng: np.random.Generator,
) -> Array:
    """For each of `move_counts`, `center` after about that many moves.

    `gains` has an entry for each one-hot column. The second half of the neighbours takes its moves
    in pairs that swap two values, which keeps the histogram of values. A move from a to b stays
    single if no variable can move from b to a.
    """
    moves = encoding.find_moves(center)
    moves = moves[(-gains[moves]).argsort()]
    variables, values = encoding.variables[moves], encoding.values[moves]
    old_indices = encoding.value_indices[encoding.offsets + center][variables]
    new_indices, base = encoding.value_indices[moves], encoding.value_indices.max() + 1
    transitions = old_indices * base + new_indices
    by_transition = transitions.argsort(kind="stable")
    transitions = transitions[by_transition]

    count = len(move_counts)
    is_swapping = np.arange(count) >= count // 2
    row_indices = np.arange(count).repeat((move_counts + is_swapping) // (1 + is_swapping))
    exponents = _MAX_EXPONENT ** rng.random(count)
    quantiles, mate_quantiles = rng.random((2, len(row_indices))) ** exponents[row_indices]
    chosen = (quantiles * len(moves)).astype(np.intp)
    rows = center[None].repeat(count, axis=0)
    rows[row_indices, variables[chosen]] = values[chosen]

    reversals = (new_indices * base + old_indices)[chosen]
    starts, stops = transitions.searchsorted([reversals, reversals + 1])
    has_mate = is_swapping[row_indices] & (stops > starts)
    mates = by_transition[(starts + mate_quantiles * (stops - starts)).astype(np.intp)[has_mate]]
    rows[row_indices[has_mate], variables[mates]] = values[mates]
    return rows
