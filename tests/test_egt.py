import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from deap_cmla import benchmarks, egt
from deap_cmla.space import Choice, Integer, Permutation, Real, Space

CLIMB = egt.Climb().payoff
THIRDS = [1 / 3] * 3


@st.composite
def games(draw, lowest=-3):
    """A small game with tied rewards, and exact populations that may have extinct genotypes."""
    shape = draw(array_shapes(min_dims=1, max_dims=3, max_side=3))
    payoff = draw(arrays(int, shape, elements=st.integers(lowest, 3), fill=st.nothing()))
    populations = []
    for size in shape:
        counts = draw(st.lists(st.integers(0, 9), min_size=size, max_size=size).filter(any))
        populations.append([Fraction(count, sum(counts)) for count in counts])
    return payoff, populations


def enumerate_outcomes(payoff, populations, axis, genotype):
    """(reward, probability) for every tuple of collaborators."""
    for joint in np.ndindex(payoff.shape):
        if joint[axis] == genotype:
            shares = [populations[p][g] for p, g in enumerate(joint) if p != axis]
            yield int(payoff[joint]), math.prod(shares)


def enumerate_fitness(payoff, populations, n):
    def compute_expected_best(outcomes):
        return sum(
            max(reward for reward, _ in draw) * math.prod(probability for _, probability in draw)
            for draw in itertools.product(outcomes, repeat=n)
        )

    return [
        [
            compute_expected_best(enumerate_outcomes(payoff, populations, axis, genotype))
            for genotype in range(size)
        ]
        for axis, size in enumerate(payoff.shape)
    ]


def enumerate_tournament(shares, fitness, size):
    result = [0] * len(shares)
    for draw in itertools.product(range(len(shares)), repeat=size):
        result[max(draw, key=fitness.__getitem__)] += math.prod(shares[i] for i in draw)
    return result


def assert_close(actual, expected):
    for actual_row, expected_row in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_row, np.array(expected_row, dtype=float), atol=1e-12)


@given(games())
def test_equations_1_and_2(game):
    payoff, populations = game[0] + 3, game[1]
    model = egt.Model(payoff, egt.Mean(), egt.Proportional())
    fitness = enumerate_fitness(payoff, populations, 1)
    assert_close(model.fitness(populations), fitness)
    weighted = [np.multiply(x, u) for x, u in zip(populations, fitness, strict=True)]
    expected = [w / w.sum() if w.any() else x for w, x in zip(weighted, populations, strict=True)]
    assert_close(model.step(populations), expected)


def test_equal_means_are_tied():
    model = egt.Model([[-1, -1], [-2, 2]], egt.Mean(), egt.Tournament())
    assert_close(model.step([[0.4, 0.6], [0.75, 0.25]])[:1], [[0.4, 0.6]])


@given(games(), st.integers(1, 3))
def test_equations_3_and_4(game, size):
    payoff, populations = game
    model = egt.Model(payoff, egt.Max(), egt.Tournament(size))
    fitness = [
        [
            max(enumerate_outcomes(payoff, populations, axis, genotype))[0]
            for genotype in range(count)
        ]
        for axis, count in enumerate(payoff.shape)
    ]
    assert_close(model.fitness(populations), fitness)
    expected = map(enumerate_tournament, populations, fitness, itertools.repeat(size))
    assert_close(model.step(populations), expected)


@given(games(), st.integers(1, 3), st.integers(1, 3))
def test_equations_5_8_and_9(game, n, size):
    payoff, populations = game
    model = egt.Model(payoff, egt.MaxOfN(n), egt.Tournament(size))
    fitness = enumerate_fitness(payoff, populations, n)
    assert_close(model.fitness(populations), fitness)
    expected = map(enumerate_tournament, populations, fitness, itertools.repeat(size))
    assert_close(model.step(populations), expected)


@pytest.mark.parametrize(
    ("n", "rows"),
    [(1, [[0, 3, 3], [2, 2, 2], [1, 1, 4]]), (2, [[0, 3, 3], [1, 1, 4], [2, 0, 3.6]])],
)
def test_different_genotypes_of_equal_fitness_are_tied(n, rows):
    model = egt.Model(rows, egt.MaxOfN(n), egt.Tournament())
    assert_close(model.step([THIRDS] * 2)[:1], [THIRDS])


@pytest.mark.parametrize("rule", [egt.Mean(), egt.Max(), egt.MaxOfN(1), egt.MaxOfN(7)])
def test_symmetric_genotypes_stay_tied(rule):
    latin_square = [np.roll([0.1, 0.7, 2.3, -1.9, 0.3], shift) for shift in range(5)]
    assert egt.Model(latin_square, rule, egt.Tournament()).is_fixed_point([[0.2] * 5] * 2)
    rows, _ = egt.Model(egt.Penalty(-7), rule, egt.Tournament()).step([[0.3, 0.4, 0.3]] * 2)
    assert rows[0] == rows[2]


def test_a_batch_advances_as_its_states_do_alone():
    model = egt.Model(np.random.default_rng(0).random((2, 3, 4)), egt.MaxOfN(3), egt.Tournament())
    starts = model.random_populations(6, seed=0)
    paths, destinations = model.trajectory(starts, 4), model.destinations(starts)
    assert [path.shape for path in paths] == [(5, 6, 2), (5, 6, 3), (5, 6, 4)]
    for index, start in enumerate(zip(*starts, strict=True)):
        assert_close(model.trajectory(start, 4), [path[:, index] for path in paths])
        assert model.destinations(start).tolist() == destinations[index].tolist()
        assert tuple(destinations[index]) in model.fixed_points()


def test_a_large_game_is_evaluated_in_chunks():
    payoff = np.random.default_rng(0).random((700, 600))
    model = egt.Model(payoff, egt.Mean(), egt.Tournament())
    x, y = model.random_populations(5, seed=0)
    assert_close(model.fitness([x, y]), [y @ payoff.T, x @ payoff])


@pytest.mark.parametrize("n", [1, 100, 10**6])
def test_large_n_makes_no_false_ties(n):
    basins = egt.Model(np.eye(2), egt.MaxOfN(n), egt.Tournament()).basins(500, seed=1)
    assert basins.keys() == {(0, 0), (1, 1)}


def test_no_false_ties_below_the_top_reward():
    model = egt.Model([[9, 9], [5, 0], [0, 5]], egt.MaxOfN(10**6), egt.Tournament())
    rows, _ = model.step([[0, 0.5, 0.5], [0.6, 0.4]])
    np.testing.assert_allclose(rows, [0, 0.75, 0.25])


@pytest.mark.parametrize("n", [1, 10**6])
def test_mass_is_conserved_and_a_rare_fitter_genotype_reaches_fixation(n):
    model = egt.Model([[1, 1], [2, 2]], egt.MaxOfN(n), egt.Tournament())
    start = [[1, 1e-17], [0.3, 0.7]]
    rows, columns = model.trajectory(start, 200)
    np.testing.assert_allclose([rows.sum(axis=1), columns.sum(axis=1)], 1, rtol=1e-14)
    assert rows[1, 1] == pytest.approx(2e-17, rel=1e-9, abs=0)
    assert rows[-1, 1] == 1
    assert model.destinations([[1, 1e-17], [1, 0]]).tolist() == [1, 0]


@pytest.mark.parametrize(("n", "share"), [(1, 0.25), (5, 0.58), (20, 0.90)])
def test_basins_of_climb(n, share):
    model = egt.Model(CLIMB, egt.MaxOfN(n), egt.Tournament(2))
    basins = model.basins(samples=4000, seed=1)
    assert basins[0, 0] == pytest.approx(share, abs=0.025)
    assert sum(basins.values()) == pytest.approx(1)
    assert sorted(basins) == model.fixed_points() == [(0, 0), (1, 1)]


def test_maximum_fitness_avoids_relative_overgeneralisation():
    averaged = egt.Model(CLIMB + 30, egt.Mean(), egt.Proportional())
    assert averaged.destinations([THIRDS, THIRDS]).tolist() == [1, 1]
    optimistic = egt.Model(CLIMB + 30, egt.Max(), egt.Tournament())
    assert optimistic.basins(500, seed=1) == {(0, 0): 1}
    assert optimistic.fixed_points() == [(0, 0)]


def test_mixed_and_unconverged_states_are_counted_separately():
    assert egt.Model(egt.Penalty(), egt.Max(), egt.Tournament()).basins(50, seed=1) == {None: 1}
    assert egt.Model(CLIMB, egt.Mean(), egt.Tournament()).basins(50, 1, generations=1) == {None: 1}


def test_a_mixed_fixed_point():
    model = egt.Model([[3, 0], [0, 1]], egt.Mean(), egt.Proportional())
    states = [[0.25, 0.75], [0.5, 0.5], [0, 1]]
    assert model.is_fixed_point([states, states]).tolist() == [True, False, True]


def test_the_law_of_the_lemmas_against_sampling():
    sizes = (2, 5, 3)
    starts = egt.Model(np.zeros(sizes), egt.Mean(), egt.Tournament()).random_populations(10**5, 1)
    min_shares = np.hstack(starts).min(axis=1)
    assert np.mean(min_shares > 0.02) == pytest.approx(egt.chance_all_above(sizes, 0.02), abs=0.005)
    assert np.mean(min_shares <= egt.share_floor(sizes, 0.1)) == pytest.approx(0.1, abs=0.005)
    assert egt.chance_all_above(sizes, 0.2) == 0
    assert egt.share_floor([2], 1e-30) == pytest.approx(5e-31, rel=1e-9, abs=0)


def test_the_bound_on_climb():
    assert egt.collaborators_bound(CLIMB, 0.05) == 547
    assert egt.collaborators_bound(CLIMB + 100, 0.05) > 547
    assert egt.collaborators_bound(CLIMB + 100, 0.05, "minimum") == 547


@pytest.mark.parametrize("shape", [(4,), (1, 3), (3, 4), (2, 3, 2)])
@pytest.mark.parametrize("worst_case", ["paper", "minimum"])
def test_at_the_bound_the_optimum_leads_from_the_worst_allowed_start(shape, worst_case):
    payoff = np.random.default_rng(3).normal(size=shape)
    optimum = np.unravel_index(payoff.argmax(), shape)
    eta = egt.share_floor(shape, 0.1)
    start = [np.full(size, (1 - eta) / max(size - 1, 1)) for size in shape]
    for shares, genotype in zip(start, optimum, strict=True):
        shares[genotype] = eta if len(shares) > 1 else 1
    bound = egt.collaborators_bound(payoff, 0.1, worst_case)
    model = egt.Model(payoff, egt.MaxOfN(bound), egt.Tournament())
    assert tuple(fitness.argmax() for fitness in model.fitness(start)) == optimum
    assert egt.collaborators_needed(payoff, 0.1, samples=200, seed=1) <= bound


def test_collaborators_needed_is_the_first_that_suffices():
    needed = egt.collaborators_needed(CLIMB, 0.2, samples=301, seed=2)
    fewer, sufficient = (
        egt.Model(CLIMB, egt.MaxOfN(n), egt.Tournament()).basins(301, seed=2)[0, 0]
        for n in (needed - 1, needed)
    )
    assert fewer < 0.8 < sufficient


def test_a_game_is_an_objective():
    game = egt.Game(np.arange(6).reshape(2, 3))
    assert game.space.counts.tolist() == [2, 3]
    assert game([1, 2]) == (5,)
    assert game.optimum == 5
    with pytest.raises(ValueError, match="genotype"):
        game([2, 0])


def test_a_game_from_an_objective():
    assert egt.Game.from_objective(benchmarks.MaxOnes(), 3).payoff[1, 0, 1] == 2
    space = Space({"a": Integer(5, 6), "b": Choice([10, 20, 30])})
    game = egt.Game.from_objective(lambda x: x["a"] * x["b"], space)
    assert game.payoff.tolist() == [[50, 100, 150], [60, 120, 180]]
    assert egt.Game.from_objective(float, Integer(0, 10, step=5)).payoff.tolist() == [0, 5, 10]


def create_climb_model():
    return egt.Model(CLIMB, egt.Mean(), egt.Tournament())


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: egt.Model(CLIMB, egt.Mean(), egt.Proportional()), "negative reward.*add 30"),
        (lambda: egt.Model(CLIMB, egt.Mean, egt.Tournament()), "fitness must be"),
        (lambda: egt.Model(CLIMB, egt.Mean(), egt.Max()), "selection must be"),
        (lambda: egt.Game([[1, np.nan]]), "finite"),
        (lambda: egt.Game([[1, np.inf]]), "finite"),
        (lambda: egt.Game([["a"]]), "array of numbers"),
        (lambda: egt.Game([[]]), "array of numbers"),
        (lambda: egt.Game(3), "array of numbers"),
        (lambda: egt.Game(np.broadcast_to(0.0, (10,) * 12)), "too large"),
        (lambda: egt.Game.from_objective(sum, 100), "too large"),
        (lambda: egt.Game.from_objective(sum, Real(0, 1)), "too large"),
        (lambda: egt.Game.from_objective(sum, Permutation(3)), "no Permutation"),
        (lambda: egt.Penalty(1), "penalty must be"),
        (lambda: egt.MaxOfN(0), "collaborators must be"),
        (lambda: egt.Tournament(1.5), "size must be"),
        (lambda: create_climb_model().step([THIRDS]), "each of the 2 populations"),
        (lambda: create_climb_model().step([THIRDS, [0.5, 0.5]]), r"populations\[1\].*shape"),
        (lambda: create_climb_model().step([THIRDS, [1, 1, 1]]), "distribution"),
        (lambda: create_climb_model().step([THIRDS, [1, 1, -1]]), "distribution"),
        (lambda: create_climb_model().step([THIRDS, [1, 0, np.nan]]), "distribution"),
        (lambda: create_climb_model().basins(10**12), "samples must be"),
        (lambda: egt.collaborators_bound(egt.Penalty(), 0.05), "unique optimum"),
        (lambda: egt.collaborators_bound(CLIMB, 1), "epsilon must be"),
        (lambda: egt.collaborators_bound(np.arange(8).reshape(2, 2, 2), 1e-200), "too large"),
        (lambda: egt.share_floor(3, 0.1), "sizes must be"),
    ],
)
def test_errors_name_the_argument(action, message):
    with pytest.raises((TypeError, ValueError), match=message):
        action()
