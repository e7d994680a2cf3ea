"""Random structures that several problem families use."""

import numpy as np


def sample_distances(rng, row_count, column_count=None):
    """Distances between two sets of points in the unit square, or within one set."""
    first = rng.random((row_count, 2))
    second = first if column_count is None else rng.random((column_count, 2))
    return np.linalg.norm(first[:, None] - second, axis=2)


def sample_edges(rng, vertex_count, edge_count):
    """The two endpoint arrays of a uniform random graph."""
    pairs = np.array(np.triu_indices(vertex_count, 1))
    return pairs[:, rng.choice(pairs.shape[1], edge_count, replace=False)]


def sample_geometric_edges(rng, vertex_count, radius):
    """The two endpoint arrays of a graph that joins the points within `radius`."""
    return np.triu(sample_distances(rng, vertex_count) < radius, 1).nonzero()
