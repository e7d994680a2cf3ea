"""Dominance, selection and the hypervolume, against brute force."""

import itertools

import moocore
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_cmla.ranking.pareto import (
    ParetoRanker,
    select_nondominated_indices,
    select_spread_indices,
)

MAX_FLOAT = np.finfo(float).max
VALUES = [0.0, -0.0, 1.0, 2.0, 3.0, 5e-324, MAX_FLOAT, -MAX_FLOAT, np.inf, -np.inf, np.nan]
seeded = settings(max_examples=150, deadline=None, derandomize=True)


@st.composite
def fitness_arrays(draw):
    value_pool = draw(st.sampled_from([VALUES, VALUES[:5]]))
    columns = [st.sampled_from(value_pool)] * draw(st.integers(1, 6))
    row = st.tuples(st.sampled_from([0.0, 0.0, 0.0, -1.0, -np.inf]), *columns)
    return np.array(draw(st.lists(row, min_size=1, max_size=20)))


def is_dominating(first, second):
    if np.isnan(first).any() or np.isnan(second).any():
        return not np.isnan(first).any()
    if first[0] != second[0]:
        return first[0] > second[0]
    return (first >= second).all() and (first > second).any()


def create_feasible_fitness(values):
    return np.column_stack([np.zeros(len(values)), values])


@seeded
@given(fitness_arrays())
def test_nondominated_indices_equal_brute_force(fitness):
    expected = [
        index
        for index, row in enumerate(fitness)
        if not np.isnan(row).any() and not any(is_dominating(other, row) for other in fitness)
    ]
    assert select_nondominated_indices(fitness).tolist() == expected


@seeded
@given(fitness_arrays(), st.integers(0, 20))
def test_selection_order_agrees_with_dominance(fitness, archived_count):
    ranker = ParetoRanker()
    ranker.record(fitness[:archived_count])
    selection = ranker.to_selection_fitness(fitness)
    is_scored = ~np.isnan(fitness).any(axis=1)
    assert np.array_equal(~np.isnan(selection).any(axis=1), is_scored)
    for first, second in itertools.permutations(np.flatnonzero(is_scored), 2):
        if is_dominating(fitness[first], fitness[second]):
            assert selection[first].tolist() > selection[second].tolist()
        elif np.array_equal(fitness[first], fitness[second]):
            assert selection[first].tolist() == selection[second].tolist()


def test_selection_prefers_extremes_then_isolated_rows():
    fitness = create_feasible_fitness([[0, 10], [1, 9], [2, 8], [6, 4], [10, 0]])
    scores = ParetoRanker().to_selection_fitness(fitness)[:, 1]
    assert scores[0] == scores[4] > scores[3] > scores[2] > scores[1]


@seeded
@given(fitness_arrays())
@pytest.mark.filterwarnings("error")
def test_progress_is_finite_and_never_decreases(fitness):
    ranker, previous = ParetoRanker(), []
    for generation in np.array_split(fitness, 4):
        ranker.record(generation)
        progress = ranker.get_progress()
        assert progress >= previous
        assert np.isfinite(progress[1:]).all()
        previous = progress
    assert bool(previous) == (not np.isnan(fitness).any(axis=1).all())


def test_hypervolume_has_the_documented_reference_point_and_units():
    ranker = ParetoRanker()
    ranker.record(create_feasible_fitness([[0, 4e9], [2, 0]]))
    assert ranker.get_progress() == pytest.approx([0, 0.21])
    ranker.record(create_feasible_fitness([[1, 2e9]]))
    assert ranker.get_progress() == pytest.approx([0, 0.46])


def test_progress_rises_beyond_the_first_generation_and_with_a_constant_objective():
    ranker, history = ParetoRanker(), []
    for values in [[0, 0, 7], [1, -1, 7], [2, -50, 7], [-50, 1, 7], [3, 3, 7], [4, 4, 7]]:
        ranker.record(create_feasible_fitness([values]))
        history.append(ranker.get_progress()[1])
    assert (np.diff(history) > 0).all()


def test_objective_count_can_change_after_rejected_candidates():
    ranker = ParetoRanker()
    ranker.record(np.array([[-2.0, -np.inf]]))
    assert ranker.get_progress() == [-2, 0]
    ranker.record(create_feasible_fitness([[1, 2, 3]]))
    assert ranker.get_progress() == pytest.approx([0, 0.001])


@pytest.mark.parametrize("objective_count", [2, 3, 4, 5])
def test_bounded_archive_follows_the_hypervolume_of_a_converging_front(objective_count):
    rng, ranker, history = np.random.default_rng(0), ParetoRanker(), []
    values = rng.dirichlet(np.ones(objective_count), 4000) * np.linspace(0.99, 1, 4000)[:, None]
    values[:objective_count] = np.eye(objective_count)  # The front's extent is known at once.
    for generation in np.array_split(values, 20):
        ranker.record(create_feasible_fitness(generation))
        history.append(ranker.get_progress()[1])
    assert len(ranker.archive) <= 1024
    assert (np.diff(history) > 0).all()
    points = (values / 4 - ranker.nadir) / ranker.scales
    expected = moocore.hypervolume(points, ref=-0.1, maximise=True)
    assert history[-1] == pytest.approx(expected, rel=0.25 if objective_count > 3 else 0.02)


@pytest.mark.parametrize("objective_count", [2, 3, 4, 5])
def test_thinned_front_covers_the_whole_front_better_than_random_subsets(objective_count):
    rng = np.random.default_rng(0)
    points = rng.dirichlet(np.ones(objective_count), 300) * rng.uniform(0.9, 1, (300, 1))
    points = moocore.filter_dominated(points, maximise=True)
    subsets = [select_spread_indices(points, 30)]
    subsets += [rng.choice(len(points), 30, replace=False) for _ in range(10)]
    errors = [moocore.epsilon_additive(points[kept], ref=points, maximise=True) for kept in subsets]
    assert len(set(subsets[0])) == 30
    assert errors[0] < np.median(errors[1:])
