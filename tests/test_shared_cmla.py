import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla import Choice, Real, SharedCMLA, Space, benchmarks, maximize, minimize


@pytest.mark.parametrize(
    ("benchmark", "optimum", "budget"),
    [(benchmarks.MaxOnes(), 100, 2500), (benchmarks.LeadingOnesBlocks(5), 20, 15_000)],
)
def test_median_evaluations_on_disguised_problems(benchmark, optimum, budget):
    def is_solved(seed):
        problem, strategy = (
            benchmarks.Disguised(benchmark, 100, seed=seed),
            SharedCMLA(100, seed=seed),
        )
        return maximize(problem, strategy, target=optimum, max_evals=budget).value == optimum

    assert sum(map(is_solved, range(7))) >= 4


def test_a_thousand_variables_stay_settled():
    result = maximize(benchmarks.MaxOnes(), SharedCMLA(1000, seed=1), target=1000, max_evals=25_000)
    assert result.value == 1000


@given(st.lists(st.integers(0, 2), min_size=5, max_size=5), st.integers(2, 3), st.integers(0, 99))
def test_credit_is_the_chance_to_be_the_best_of_n(scores, n, seed):
    strategy = SharedCMLA(Space(Choice(range(3), size=2)), lambda_=5, collaborators=n, seed=seed)
    rows = strategy.ask()
    strategy.tell(scores)
    wins = np.zeros(5)
    for draw in itertools.product(range(5), repeat=n):
        wins[max(draw, key=scores.__getitem__)] += 1
    surplus = wins - wins.mean()
    credit = np.array([[surplus[genes == value].sum() for value in range(3)] for genes in rows.T])
    spread = np.linalg.norm(surplus) * (2 / 9) ** 0.5 or 1
    (z_scores,) = strategy._z_scores
    np.testing.assert_allclose(
        z_scores, (1 - strategy._decay**2) ** 0.5 * credit / spread, atol=1e-12
    )


def test_variables_without_effect_stay_open():
    strategy = SharedCMLA(100, seed=1)
    maximize(lambda x: x[:, :10].sum(axis=1), strategy, vectorized=True, max_generations=300)
    ones = strategy.marginals[:, 1]
    assert np.median(ones[:10]) > 0.95
    assert np.median(abs(ones[10:] - 0.5)) < 0.2


def test_a_flat_objective_moves_nothing():
    strategy = SharedCMLA(Space(Choice(range(3), size=5)), lambda_=7, seed=1)
    maximize(lambda x: 1, strategy, max_generations=50)
    np.testing.assert_allclose(strategy.marginals, 1 / 3)


def test_it_follows_an_optimum_that_moves():
    strategy = SharedCMLA(30, seed=1)
    for sign in (1, -1):
        for _ in range(120):
            strategy.tell(sign * strategy.ask().sum(axis=1))
        assert np.mean(sign * (strategy.marginals[:, 1] - 0.5)) > 0.4


@pytest.mark.parametrize("margin", [0, 0.1])
def test_a_given_margin_is_kept(margin):
    strategy = SharedCMLA(10, margin=margin, learning_rate=1, seed=1)
    maximize(benchmarks.MaxOnes(), strategy, max_generations=20)
    assert strategy.marginals.min() == pytest.approx(margin, abs=1e-6)


def test_reals_converge():
    strategy = SharedCMLA(Real(-5, 5, size=10), seed=1)
    result = minimize(
        lambda x: ((x - 1) ** 2).sum(axis=1), strategy, vectorized=True, max_evals=6000
    )
    assert result.value < 1e-6


def test_100_000_variables_fit_in_little_memory():
    tracemalloc.start()
    try:
        maximize(benchmarks.MaxOnes(), SharedCMLA(100_000, seed=1), max_generations=2)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "setting", [{"lambda_": 1}, {"collaborators": 1}, {"learning_rate": 5}, {"margin": 0.6}]
)
def test_mistakes_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SharedCMLA(10, **setting)
