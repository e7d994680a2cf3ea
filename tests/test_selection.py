import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla.selection import best_of, log_best_of

entries = st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 2)), min_size=1, max_size=5)


@given(entries.filter(lambda pairs: any(mass for mass, _ in pairs)), st.integers(1, 4))
def test_agrees_with_enumerating_every_tournament(pairs, k):
    mass, fitness = np.array(pairs).T
    probabilities = mass / mass.sum()
    expected = np.zeros(len(pairs))
    for draw in itertools.product(range(len(pairs)), repeat=k):
        expected[max(draw, key=fitness.__getitem__)] += probabilities[list(draw)].prod()
    np.testing.assert_allclose(best_of(probabilities, fitness, k), expected, rtol=1e-12)


def test_leading_axes_are_a_batch_and_broadcast():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(4), size=(3, 1))
    fitness = rng.integers(3, size=(5, 4))
    expected = [[best_of(row[0], scores, 3) for scores in fitness] for row in probabilities]
    np.testing.assert_allclose(best_of(probabilities, fitness, 3), expected, rtol=1e-14)


def test_infinite_fitness_ties_like_any_other():
    probabilities = best_of([0.25, 0.25, 0.5], [-np.inf, -np.inf, np.inf], 2)
    np.testing.assert_allclose(probabilities, [0.125, 0.125, 0.75])


def test_rounding_error_does_not_grow_over_many_steps():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(3))
    for _ in range(300):
        probabilities = 0.95 * probabilities + 0.05 * best_of(probabilities, rng.random(3), 50)
    assert probabilities.sum() == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("k", [2, 1000, 10**6])
@pytest.mark.parametrize("rare", [1e-17, 1e-300])
def test_a_rare_winner_is_not_erased(rare, k):
    assert best_of([1, rare], [0, 1], k)[1] == pytest.approx(k * rare, rel=1e-9, abs=0)


def test_the_logarithm_survives_where_the_chance_underflows():
    assert log_best_of([0.25, 0.75], [0, 1], 10**6)[0] == pytest.approx(10**6 * math.log(0.25))
