"""The decision whether an objective is noisy."""

import itertools

import numpy as np
import pytest

from deap_cmla import PBIL, AutoEDA, Real, benchmarks, maximize, minimize

LEADING_ONES = benchmarks.Disguised(benchmarks.LeadingOnes(), 40, seed=1)


def count_evaluations(noise):
    """The median evaluations to solve LeadingOnes, with `noise(call_index)` added."""

    def solve(seed):
        calls = itertools.count()
        result = maximize(
            lambda x: LEADING_ONES(x)[0] + noise(next(calls)),
            40,
            target=39.9,
            max_evals=3000,
            seed=seed,
        )
        return result.evaluations

    return np.median([solve(seed) for seed in range(3)])


@pytest.mark.parametrize("size", [1e-9, 1e-4])
def test_negligible_noise_does_not_slow_the_search(size):
    rng = np.random.default_rng(0)
    assert count_evaluations(lambda _: size * rng.normal()) < 2 * count_evaluations(lambda _: 0)


def test_one_repeat_that_differs_does_not_slow_the_search():
    # Call 8 is the first probe.
    assert count_evaluations(lambda call: -5 * (call == 8)) < 2 * count_evaluations(lambda _: 0)


def test_one_outlier_is_not_reported_as_the_best():
    calls, strategy = itertools.count(), PBIL(20, seed=1)
    result = maximize(lambda x: 1000 if next(calls) == 3 else x.sum(), strategy, max_evals=400)
    assert not strategy.noisy
    assert result.value == result.x.sum() == np.sort(result.history.to_batch().values[:, 0])[-2]


def test_the_decision_is_reversed_when_the_noise_ends():
    calls, rng, strategy = itertools.count(), np.random.default_rng(0), PBIL(20, seed=1)

    def objective(x):
        return x.sum() + 5 * rng.normal() * (next(calls) < 300)

    maximize(objective, strategy, max_evals=300)
    assert strategy.noisy
    result = maximize(objective, strategy, max_evals=4000)
    assert (strategy.noisy, result.value) == (False, pytest.approx(20, abs=0.1))


def test_noise_starts_to_matter_as_the_search_converges():
    rng, strategy = np.random.default_rng(0), PBIL(Real(-1, 1, size=3), seed=1)

    def objective(x):
        return 1 + x @ x + 1e-7 * rng.normal()

    minimize(objective, strategy, max_evals=100)
    assert not strategy.noisy
    assert minimize(objective, strategy, max_evals=5000).samples > 5


def test_rounding_errors_are_not_noise():
    rng, strategy = np.random.default_rng(0), AutoEDA(20, seed=1)
    maximize(lambda x: rng.permutation(x * np.arange(20) / 7).sum(), strategy, max_evals=600)
    assert not strategy.noisy


def test_rare_noise_is_not_reported_as_exact():
    rng = np.random.default_rng(0)
    result = maximize(
        lambda x: x.sum() + 50 * (rng.random() < 0.02), PBIL(20, seed=1), max_evals=4000
    )
    assert result.value < 30


@pytest.mark.parametrize("seed", range(4))
def test_a_lucky_first_generation_does_not_reach_the_target(seed):
    rng = np.random.default_rng(seed)
    strategy = PBIL(30, seed=seed)
    result = maximize(lambda x: x.sum() + 5 * rng.normal(), strategy, target=25, max_evals=3000)
    assert (result.reason, result.samples >= 5) == ("target", True)


def test_a_lucky_score_before_the_detection_does_not_stall_a_run():
    calls, rng = itertools.count(), np.random.default_rng(0)

    def objective(x):
        return x.sum() + rng.normal() + 1000 * (next(calls) == 0)

    assert maximize(objective, PBIL(60, lambda_=20, seed=1), stall_evals=200).value >= 55
