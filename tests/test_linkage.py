"""LinkageEDA: the structure that it finds is the objective's own."""

import numpy as np
import pytest

from deap_cmla import Choice, LinkageEDA, Real, Space, maximize


def create_traps(blocks, optimum):
    def compute_score(x):
        match_counts = (np.asarray(x) == optimum)[blocks].sum(axis=1)
        size = blocks.shape[1]
        return np.where(match_counts == size, size, size - 1 - match_counts).sum()

    return compute_score


@pytest.mark.parametrize("transform", [float, lambda score: score**3], ids=["sum", "cubed"])
@pytest.mark.parametrize(("count", "size"), [(10, 5), (5, 8)])
def test_shuffled_traps_are_solved_and_mapped(count, size, transform):
    rng = np.random.default_rng(1)
    blocks = rng.permutation(count * size).reshape(count, size)
    score = create_traps(blocks, rng.integers(2, size=count * size))
    strategy = LinkageEDA(count * size, seed=1)
    result = maximize(lambda x: transform(score(x)), strategy, max_evals=6000)
    assert score(result.x) == count * size
    assert strategy.groups == sorted(np.sort(blocks).tolist())


@pytest.mark.parametrize("distance", [3, 4])
def test_traps_whose_optimum_is_not_the_complement_are_solved(distance):
    rng = np.random.default_rng(1)
    blocks, local_optimum = rng.permutation(100).reshape(20, 5), rng.integers(2, size=100)

    def compute_score(x):
        differences = (x != local_optimum)[blocks]
        is_optimal = (differences == (np.arange(5) < distance)).all(axis=1)
        return np.where(is_optimal, 5, 4 - differences.sum(axis=1)).sum()

    result = maximize(compute_score, LinkageEDA(100, seed=1), target=100, max_evals=7000)
    assert result.reason == "target"


def test_independent_variables_get_no_link():
    strategy = LinkageEDA(30, seed=1)
    maximize(lambda x: np.exp(x @ np.arange(30) / 50), strategy, max_evals=3000)
    assert strategy.links == strategy.groups == []


def test_links_between_choices_are_the_edges_of_a_graph():
    edges = [(0, 5), (1, 7), (2, 3), (5, 9)]
    strategy = LinkageEDA(Space(Choice(range(3), size=10)), seed=1)
    maximize(lambda x: sum(x[a] == x[b] for a, b in edges), strategy, max_evals=5000)
    assert set(edges) <= set(strategy.links)
    assert strategy.groups == [[0, 5, 9], [1, 7], [2, 3]]


def test_added_links_form_groups():
    strategy = LinkageEDA(10, seed=1)
    strategy.add_links([(7, 2), (2, 4), (0, 9), (2, 7)])
    assert strategy.links == [(0, 9), (2, 4), (2, 7)]
    assert strategy.groups == [[0, 9], [2, 4, 7]]


@pytest.mark.parametrize("pair", [(0, 10), (-1, 2), (3, 3), (1, 2, 3)])
def test_an_invalid_pair_adds_no_link(pair):
    strategy = LinkageEDA(10, seed=1)
    with pytest.raises(ValueError, match="pair"):
        strategy.add_links([(0, 1), pair])
    assert strategy.links == []


def test_a_real_is_refused_with_advice():
    with pytest.raises(ValueError, match=r"LinkageEDA.*Real.*AutoEDA"):
        LinkageEDA(Space(Real(0, 1)))
