"""The lexicographic order on fitness.

A *fitness* array has one row per trial. Column 0 is the negated constraint violation, and the other
columns are the weighted objective values. Larger is better, from left to right. A row with a NaN
ranks below every row without one. A candidate that a constraint rejected has the values -inf.
"""

import numpy as np

from deap_cmla.arrays import Array, Floats


def compute_scalar_fitness(fitness: Floats) -> Floats:
    """One number per row, never NaN, with the same order and ties as the rows of `fitness`."""
    values = fitness[:, 1]
    # argmax stops at a NaN, and is the fastest test for one.
    if fitness.shape[1] == 2 and not np.count_nonzero(fitness[:, 0]):
        top = values[values.argmax()]
        if top == top:
            return values
    is_scored = ~np.isnan(fitness).any(axis=1)
    columns = np.vstack([np.where(is_scored, fitness[:, :0:-1].T, 0), fitness[:, 0], is_scored])
    order = np.lexsort(columns)
    ordered = columns[:, order]
    dense_ranks = np.zeros(len(fitness))
    dense_ranks[order[1:]] = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0).cumsum()
    return dense_ranks


def ranks(fitness: Floats) -> Floats:
    """Ranks from 0 (the worst row) to the row count minus 1. Tied rows share their mean rank."""
    scalars = compute_scalar_fitness(fitness)
    ordered = np.sort(scalars)
    return (ordered.searchsorted(scalars, "left") + ordered.searchsorted(scalars, "right") - 1) / 2


def select_top_indices(fitness: Floats, count: int, rng: np.random.Generator) -> Array:
    """Truncation selection: the indices of the best `count` rows, best first, ties at random."""
    shuffled = rng.permutation(len(fitness))
    order = compute_scalar_fitness(fitness).take(shuffled).argsort(kind="stable")
    return shuffled.take(order[: -count - 1 : -1])
