"""A model of the single and pair effects of bits or choices, in an orthonormal basis."""

from dataclasses import dataclass

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.state import Saved, declare_state

_SEARCH_COUNT = 16
#: Single precision cannot explain more of the variance than all but this share.
ROUNDING_ERROR = 1e-9
#: The product of two signs, which is the only interaction that two bits can have.
BIT_INTERACTION = np.array([[1, -1], [-1, 1]], dtype=np.float32)


def create_contrasts(value_count: int) -> Array:
    """Helmert contrasts: a row for each value, and columns of mean 0 and variance 1."""
    values, columns = np.arange(value_count)[:, None], np.arange(1, value_count)
    contrasts = np.where(values == columns, columns, -1.0 * (values < columns))
    return (contrasts / contrasts.std(axis=0)).astype(np.float32)


@declare_state("walsh_model", "singles", "pairs", "interaction", "error")
@dataclass(eq=False)
class WalshModel(Saved):
    """Up to a constant and a scale, the score of value indices x is

        sum(singles[i, x[i]]) + sum(pairs[i, j] * interaction[x[i], x[j]]) / 2.

    Both matrices are symmetric. All pairs share `interaction`, as in colouring or clustering.
    `error` is the share of the variance that the model would miss on new samples.
    """

    singles: Array
    pairs: Array | None
    interaction: Array
    error: float

    def find_optima(self, best_row: Array, rng: np.random.Generator) -> Array:
        """Rows of value indices that the model scores highly, the best first.

        Tabu searches run side by side, from starts between `best_row` and a uniform one.
        """
        singles, pairs, interaction = self.singles, self.pairs, self.interaction
        if pairs is None:
            return singles.argmax(axis=1)[None]
        (size, value_count), searches = singles.shape, np.arange(_SEARCH_COUNT)
        is_resampled = (
            rng.random((_SEARCH_COUNT, size)) < np.linspace(0.2, 1, _SEARCH_COUNT)[:, None]
        )
        rows = np.where(is_resampled, rng.integers(value_count, size=is_resampled.shape), best_row)
        # fields[search, value, variable] is the sum of the terms that hold that variable.
        fields = singles.T + interaction[rows].mT @ pairs
        current = np.take_along_axis(fields, rows[:, None], axis=1)[:, 0]
        scores = (current + singles[np.arange(size), rows]).sum(axis=1) / 2
        best, best_scores = rows.copy(), scores.copy()
        step_count = size * (3 if self.error < 0.01 else 1)
        # The current values are tabu until they are replaced.
        tabu_until = (rows[:, None] == np.arange(value_count)[:, None]) * step_count
        tenures = rng.integers(1, max(size // 5, 2), (step_count, _SEARCH_COUNT), endpoint=True)
        for step, tenure in enumerate(tenures):
            gains = fields - current[:, None]
            allowed = np.where(tabu_until > step, -np.inf, gains).reshape(_SEARCH_COUNT, -1)
            values, variables = np.divmod(allowed.argmax(axis=1), size)
            old_values = rows[searches, variables]
            scores += gains[searches, values, variables]
            changes, weights = interaction[values] - interaction[old_values], pairs[variables]
            fields += changes[:, :, None] * weights[:, None]
            rows[searches, variables] = values
            current += changes[searches[:, None], rows] * weights
            current[searches, variables] = fields[searches, values, variables]
            tabu_until[searches, old_values, variables] = step + 1 + tenure
            tabu_until[searches, values, variables] = step_count
            np.copyto(best, rows, where=(scores > best_scores)[:, None])
            np.maximum(best_scores, scores, out=best_scores)
        return best[np.argsort(-best_scores)]


def compute_variance_by_order(scores: Floats) -> Floats:
    """The shares of single, pair and higher effects in the variance of full factorial designs.

    Each row of `scores` is a design, not constant, in which bit j of an index is factor j. The
    result has a row for each of the three orders and a column for each design.
    """
    indices = np.arange(scores.shape[1])
    signs = 1 - 2.0 * (np.bitwise_count(indices[1:, None] & indices) % 2)
    squares = (signs @ scores.T) ** 2
    orders = np.minimum(np.bitwise_count(indices[1:]), 3)
    return (orders == np.array([[1], [2], [3]])) @ squares / squares.sum(axis=0)
