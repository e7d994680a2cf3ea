"""From what objectives and constraints return to the one order on candidates."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deap_cmla import PBIL
from deap_cmla.ranking import compute_scalar_fitness, ranks, select_top_indices
from deap_cmla.trials.scores import compute_row_violations, compute_violation, to_fitness

SCORES = st.sampled_from([math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, 1e308, -1e308, 5e-324])
VIOLATIONS = st.sampled_from([0.0, 0.0, 0.0, -1.0, -math.inf])
FITNESS = st.integers(1, 3).flatmap(
    lambda width: st.lists(st.tuples(VIOLATIONS, *[SCORES] * width), min_size=1, max_size=8)
)


def to_sort_key(key):
    return (False, key[0]) if any(map(math.isnan, key)) else (True, *key)


@given(FITNESS)
def test_scalar_fitness_and_ranks_order_rows_as_tuples_do(fitness):
    scalars, row_ranks = compute_scalar_fitness(np.array(fitness)), ranks(np.array(fitness))
    sort_keys = list(map(to_sort_key, fitness))
    for own, own_scalar, index in zip(sort_keys, scalars, row_ranks, strict=True):
        assert [own > other for other in sort_keys] == (own_scalar > scalars).tolist()
        assert index == sum(own > other for other in sort_keys) + (sort_keys.count(own) - 1) / 2


@given(FITNESS, st.integers(1, 10))
def test_top_rows_are_the_best_in_order(fitness, count):
    chosen = select_top_indices(np.array(fitness), count, np.random.default_rng(0))
    assert len(set(chosen)) == len(chosen)
    assert [to_sort_key(fitness[at]) for at in chosen] == sorted(
        map(to_sort_key, fitness), reverse=True
    )[:count]


def test_ties_are_broken_uniformly():
    fitness, rng = to_fitness([1, 1, 0, 1, 1], 5), np.random.default_rng(0)
    wins = np.bincount([select_top_indices(fitness, 1, rng)[0] for _ in range(4000)])
    assert wins == pytest.approx([1000, 1000, 0, 1000, 1000], abs=110)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (-3, 0),
        (2.5, 2.5),
        (True, 0),
        (np.False_, 1),
        (math.nan, math.inf),
        ([], 0),
        ([-5, 1, False, True], 2),
        (np.array([[1, -1], [2, 0]], np.int8), 3),
        (np.array([True, False, False]), 2),
        (np.array([True, 0.5], object), 0.5),
        (np.array([-1, math.nan]), math.inf),
    ],
)
def test_violations(outcome, expected):
    assert compute_violation(outcome) == expected
    assert compute_row_violations([outcome] * 2, 2).tolist() == [expected] * 2
    if isinstance(outcome, np.ndarray):
        assert compute_row_violations(np.array([outcome] * 2), 2).tolist() == [expected] * 2


@pytest.mark.parametrize("outcome", [None, "0", np.array(["0"])])
def test_a_violation_must_be_a_number(outcome):
    with pytest.raises(TypeError, match="constraint's result"):
        compute_violation(outcome)


def test_any_kind_of_number_is_a_score():
    scores = [True, 2**70, Fraction(1, 2), Decimal("0.25"), np.float32(2)]
    assert to_fitness(scores, 5)[:, 1].tolist() == [1, 2.0**70, 0.5, 0.25, 2]


@pytest.mark.parametrize(
    "scores", [1, [1], [1, None], ["1", "2"], [1j, 2], [[1], [1, 2]], [[], []]]
)
def test_anything_else_is_refused(scores):
    with pytest.raises((TypeError, ValueError), match="score"):
        to_fitness(scores, 2)


def test_told_constraints_rank_before_scores():
    strategy = PBIL(10, lambda_=3, seed=1)
    strategy.ask()
    with pytest.raises(ValueError, match="constraints must be 3 rows"):
        strategy.tell([1, 2, 3], [0, 0])
    strategy.tell([9, 1, 5], [[3, 0], [1, 1], [-9, 2.5]])
    assert strategy.best[1:4] == (1, False, 2)
    strategy.ask()
    strategy.tell([-7, math.nan, 8], [True, True, False])
    assert strategy.best[1:4] == (-7, True, 0)


@pytest.mark.parametrize("outcome", [Fraction(1, 2), Decimal("0.5"), pd.Series([0.5, -1])])
def test_a_constraint_returns_the_same_kinds_of_number_as_an_objective(outcome):
    assert compute_violation(outcome) == 0.5


def test_a_data_frame_of_constraints_is_read_by_rows():
    assert compute_row_violations(pd.DataFrame([[2, 3], [-1, 0]]), 2).tolist() == [5, 0]


def test_a_masked_entry_is_no_score_and_meets_no_constraint():
    entries = np.ma.array([-1, -2], mask=[True, False])
    np.testing.assert_equal(to_fitness(entries, 2), [[0, math.nan], [0, -2]])
    assert compute_row_violations(entries, 2).tolist() == [math.inf, 0]
    assert compute_violation(np.ma.masked) == math.inf
