"""Exponential kernels on three distances between rows of bits and choices."""

from collections.abc import Sequence

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.surrogates.one_hot import OneHotEncoding

#: Inverse length scales, for distances that are divided by about their maximum.
DECAY_RATES = np.array([2.0, 10.0])
#: The Hamming, the histogram and the ordinal distance.
METRIC_COUNT = 3


class HammingKernels:
    """A kernel for each metric and each of `DECAY_RATES`. Each is 1 at distance 0.

    The Euclidean distance between histograms of values models conditions on cardinality and
    balance. The ordinal distance, the sum of the differences of value indices, models choices that
    are listed in a meaningful order; bits do not have it. Each distance, or its square, is an
    integer and a squared Euclidean distance between embeddings. So it comes from a matrix product,
    and indexes a table in `tables`.
    """

    def __init__(self, encoding: OneHotEncoding) -> None:
        self.encoding, size = encoding, encoding.size
        value_counts = np.bincount(encoding.variables)[encoding.variables]
        # One column tells two values apart, which halves the cost for bits.
        self._columns = ((encoding.value_indices > 0) | (value_counts > 2)).nonzero()[0]
        self._variables, self._values = (
            encoding.variables[self._columns],
            encoding.values[self._columns],
        )
        indices = encoding.value_indices[self._columns]
        self._to_histogram = (indices[:, None] == np.unique(indices)).astype(np.float32)
        hamming_weights = np.where(value_counts[self._columns] > 2, 0.5, 1)
        weights = hamming_weights, np.ones(self._to_histogram.shape[1]), np.ones(len(indices))
        self._weights = [part.astype(np.float32) for part in weights]
        has_choices = value_counts.max() > 2
        max_square = (1 + has_choices) * size**2
        distances = [np.arange(size + 1) / size, np.sqrt(np.arange(max_square + 1)) / size]
        if has_choices:
            distances.append(np.arange(len(encoding)) * (2 / len(encoding)))
        self.tables = [np.exp(-DECAY_RATES[:, None] * scaled) for scaled in distances]

    def embed_rows(self, rows: Array) -> list[Array]:
        """A matrix for each metric. Its last two columns hold 1 and the squared norm."""
        genes = rows.take(self._variables, axis=1)
        one_hot = (genes == self._values).astype(np.float32)
        parts = [one_hot, one_hot @ self._to_histogram]
        if len(self.tables) == METRIC_COUNT:
            parts.append(genes >= self._values)
        embeddings = []
        for part, weights in zip(parts, self._weights, strict=False):
            embeddings.append(embedding := np.ones((len(rows), len(weights) + 2), np.float32))
            embedding[:, :-2] = part
            embedding[:, -1] = np.square(embedding[:, :-2]) @ weights
        return embeddings

    def compute_distances(self, first: Sequence[Array], second: Sequence[Array]) -> list[Array]:
        """For each metric, the matrix of table indices between two results of `embed_rows`."""
        # |a - b|^2 = (-2a, |a|^2, 1) . (b, 1, |b|^2)
        return [
            (np.hstack([-2 * weights * a[:, :-2], a[:, :-3:-1]]) @ b.T).astype(np.intp)
            for a, b, weights in zip(first, second, self._weights, strict=False)
        ]

    def compute_slopes(
        self, center: Array, data: Sequence[Array], weights: Floats, tables: Sequence[Floats]
    ) -> Floats:
        """For each one-hot column, the first-order change of sum(weights * kernel(row, data)) when
        the row `center` takes that value. The histogram's term is left out.
        """
        encoding = self.encoding
        distances = self.compute_distances(self.embed_rows(center[None]), data)
        gradient = np.zeros(len(encoding))
        for metric in range(0, len(data), 2):
            table, indices = tables[metric], distances[metric][0]
            decays = table[indices] - table.take(indices + 1, mode="clip")
            sums = (weights * decays).astype(np.float32) @ data[metric]
            terms = np.zeros(len(encoding))
            terms[self._columns] = (2 * sums[:-2] - sums[-2]) * self._weights[metric]
            # An ordinal column stands for its value and all higher ones.
            gradient += terms.cumsum() if metric else terms
        return gradient - gradient[encoding.offsets + center][encoding.variables]
