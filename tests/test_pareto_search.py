"""Pareto search through the public interface."""

import itertools
import pickle
import re
import runpy
from pathlib import Path

import moocore
import numpy as np
import pytest

from deap_cmla import (
    CGA,
    PBIL,
    UMDA,
    AutoEDA,
    Binary,
    Choice,
    Constrained,
    Integer,
    Permutation,
    Real,
    SharedCMLA,
    Space,
    Subset,
    maximize,
    minimize,
)

WEIGHTS, VALUES = np.random.default_rng(0).integers(1, 50, size=(2, 40))
MIXED_SPACE = {
    "kind": Choice(["a", "b", "c"]),
    "depth": Integer(1, 12, active_if={"kind": ["a"]}),
    "rate": Real(1e-3, 1, log=True),
    "share": Real(0, 1, step=0.1),
    "order": Permutation(5),
    "items": Subset(8, min_size=1, max_size=4),
    "flags": Binary(3),
}
SPACES = {
    "bits": Binary(30),
    "choices": Choice(range(4), size=12),
    "reals": Real(0, 1, size=6),
    "permutation": Permutation(12),
    "subset": Subset(30, 6),
    "mixed": MIXED_SPACE,
}


def evaluate_knapsack(bits):
    return bits @ WEIGHTS[: len(bits)], -(bits @ VALUES[: len(bits)])


def evaluate_concave(x):
    """The front is the quarter of the unit circle."""
    radius = 1 + ((x[1:] - 0.3) ** 2).sum()
    return radius * np.cos(x[0] * np.pi / 2), radius * np.sin(x[0] * np.pi / 2)


def create_distance_objective(space, objective_count=2):
    """The squared distances of the genes from those of random candidates."""
    space = Space(space)
    centers = space.sample_uniform(np.random.default_rng(1), objective_count).astype(float)
    return lambda x: tuple(((space.encode(x) - centers) ** 2).sum(axis=1))


def find_minimal_values(values):
    distinct = np.array(list(set(values)))
    return {tuple(row) for row in distinct if (distinct <= row).all(axis=1).sum() == 1}


def compute_concave_hypervolume(values):
    """As a share of that of the true front of `evaluate_concave`."""
    return moocore.hypervolume(values, ref=1.1) / (1.21 - np.pi / 4)


def get_genes(result):
    trials = result.history.to_batch()
    return trials.genes[trials.trial_ids.argsort()]


@pytest.mark.parametrize("strategy_type", [AutoEDA, PBIL])
@pytest.mark.parametrize("pareto", [True, False])
@pytest.mark.filterwarnings()
def test_front_equals_the_nondominated_set_of_the_history(strategy_type, pareto):
    rng, feasible_trials = np.random.default_rng(2), {}
    table = rng.integers(0, 5, (1024, 3)).astype(float)
    table[:, 2] = 8 - table[:, 0] - table[:, 1] + table[:, 2] // 2
    table[rng.integers(1024, size=60), rng.integers(3, size=60)] = np.nan
    table[rng.integers(1024, size=90), rng.integers(3, size=90)] = np.inf
    table[rng.integers(1024, size=9), rng.integers(3, size=9)] = -np.inf

    def evaluate(bits):
        index = int(bits @ 2 ** np.arange(10))
        if index % 11 == 0:
            raise ArithmeticError(index)
        if index % 5 and not np.isnan(table[index]).any():
            feasible_trials[tuple(bits)] = tuple(table[index])
        return Constrained(tuple(table[index]), index % 5 > 0)

    result = minimize(
        evaluate,
        strategy_type(10, seed=1),
        pareto=pareto,
        constraints=lambda bits: bits.sum() <= 7,
        on_error="worst",
        max_evals=500,
    )
    minimal = find_minimal_values(feasible_trials.values())
    expected = [pair for pair in feasible_trials.items() if pair[1] in minimal]
    assert sorted((tuple(x), value) for x, value in result.pareto_front) == sorted(expected)
    assert result.failed
    assert len(expected) > len(minimal) > 1


@pytest.mark.parametrize(
    "space",
    [
        Binary(8),
        Permutation(5),
        Subset(9, 3),
        Integer(0, 5, size=3),
        {"kind": Choice(["a", "b"]), "depth": Integer(1, 40, active_if={"kind": ["a"]})},
    ],
    ids=repr,
)
def test_small_space_is_exhausted_without_duplicates_and_gives_its_exact_front(space):
    evaluate, whole = create_distance_objective(space), Space(space)
    candidates = whole.decode_rows(whole.enumerate_rows(0, whole.cardinality))
    result = minimize(evaluate, space, pareto=True, seed=1)
    assert result.reason == "exhausted"
    assert result.evaluations <= whole.cardinality + 5  # The probes for noise.
    assert set(map(tuple, result.pareto_front.values)) == find_minimal_values(
        map(evaluate, candidates)
    )


def test_deap_example_finds_the_exact_front_of_a_million_knapsacks(capsys):
    path = Path(__file__).parents[1] / "examples" / "pareto_knapsack.py"
    script = runpy.run_path(str(path), run_name="__main__")
    expected = np.zeros((1, 2))
    for weight, value in zip(script["weights"], script["values"], strict=True):
        extended = np.vstack([expected, expected + np.array([weight, value])])
        expected = moocore.filter_dominated(extended, maximise=[False, True])
    printed = re.findall(r"weight (\d+), value (\d+)", capsys.readouterr().out)
    assert {tuple(map(float, pair)) for pair in printed} == set(map(tuple, expected))
    assert len(script["front"]) == len(printed)
    assert script["strategy"].evaluations < 10_000


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, 0), (1e9, 0), (1e-9, 0), (1, 1e6), (1e300, 0)], ids=str
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_concave_front_is_covered_on_any_scale(scale, offset):
    def evaluate(x):
        first, second = evaluate_concave(x)
        return first, second * scale + offset

    result = minimize(evaluate, SPACES["reals"], pareto=True, max_evals=600, seed=1)
    values = (result.pareto_front.values - [0, offset]) / [1, scale]
    assert compute_concave_hypervolume(values) > 0.97


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("objective_count", [2, 5])
def test_every_kind_of_space_is_searched_better_than_by_uniform_sampling(name, objective_count):
    space = Space(SPACES[name])
    evaluate = create_distance_objective(SPACES[name], objective_count)
    result = minimize(evaluate, space, pareto=True, max_evals=400, seed=1)
    rows = space.sample_uniform(np.random.default_rng(0), 1200)
    uniform = np.array(list(map(evaluate, space.decode_rows(rows))))
    reference = np.median(uniform, axis=0)
    own_hypervolume = moocore.hypervolume(result.pareto_front.values, ref=reference)
    assert own_hypervolume > moocore.hypervolume(uniform, ref=reference)
    assert len(np.unique(get_genes(result), axis=0)) >= 395


@pytest.mark.parametrize("strategy_type", [PBIL, UMDA, SharedCMLA])
def test_univariate_strategies_select_by_pareto_rank(strategy_type):
    def compute_hypervolume(pareto):
        strategy = strategy_type(40, seed=1)
        result = minimize(evaluate_knapsack, strategy, pareto=pareto, max_evals=3000)
        return moocore.hypervolume(result.pareto_front.values, ref=[WEIGHTS.sum(), 0])

    assert compute_hypervolume(True) > 1.05 * compute_hypervolume(False)


def test_strategy_without_pareto_selection_names_those_with_it():
    with pytest.raises(ValueError, match=r"CGA cannot take pareto=True.*AutoEDA"):
        minimize(evaluate_knapsack, CGA(40), pareto=True)


def test_mixed_directions_give_the_same_run_as_negated_values():
    strategy = AutoEDA(40, seed=1).configure(direction=("minimize", "maximize"))
    mixed = maximize(lambda x: (x @ WEIGHTS, x @ VALUES), strategy, pareto=True, max_evals=300)
    negated = minimize(evaluate_knapsack, 40, pareto=True, max_evals=300, seed=1)
    assert np.array_equal(mixed.pareto_front.values * [1, -1], negated.pareto_front.values)


def test_stall_evals_follows_the_hypervolume():
    result = minimize(evaluate_knapsack, 14, pareto=True, stall_evals=400, seed=1)
    hypervolumes, counts = map(np.array, result.logbook.select("hypervolume", "evals"))
    assert result.reason == "stall"
    assert (np.diff(hypervolumes) >= 0).all()
    assert 400 <= result.evaluations - counts[hypervolumes.argmax()] < 600


@pytest.mark.parametrize("name", SPACES)
def test_resumed_and_pickled_runs_continue_exactly(name, tmp_path):
    space, evaluate = SPACES[name], create_distance_objective(SPACES[name])
    expected = get_genes(minimize(evaluate, space, pareto=True, max_evals=500, seed=1))
    for budget in 10, 321, 500:
        resumed = minimize(
            evaluate, space, pareto=True, max_evals=budget, seed=1, checkpoint=tmp_path / "run"
        )
    assert np.array_equal(get_genes(resumed), expected)
    strategy = AutoEDA(space, seed=1)
    minimize(evaluate, strategy, pareto=True, max_evals=321)
    copied = minimize(evaluate, pickle.loads(pickle.dumps(strategy)), max_evals=179)
    assert np.array_equal(get_genes(copied), expected)


def test_workers_give_the_serial_run_and_asynchronous_workers_a_good_front():
    options = {"pareto": True, "max_evals": 600, "seed": 1}
    serial = minimize(evaluate_concave, SPACES["reals"], **options)
    parallel = minimize(evaluate_concave, SPACES["reals"], workers=2, **options)
    assert np.array_equal(get_genes(parallel), get_genes(serial))
    result = minimize(evaluate_concave, SPACES["reals"], workers=2, asynchronous=True, **options)
    assert compute_concave_hypervolume(result.pareto_front.values) > 0.9


@pytest.mark.parametrize("name", SPACES)
def test_trials_can_complete_in_any_order_or_be_cancelled(name):
    strategy = AutoEDA(SPACES[name], seed=1).configure(direction="minimize", pareto=True)
    evaluate, rng = create_distance_objective(SPACES[name]), np.random.default_rng(0)
    pending, values = [], []
    for step in range(250):
        trials = strategy.ask_trials(20 - len(pending))
        pending += zip(trials.trial_ids, trials.candidates, strict=True)
        trial_id, x = pending.pop(rng.integers(len(pending)))
        if step % 10:
            values.append(evaluate(x))
            strategy.tell_trials([trial_id], values[-1:])
        else:
            strategy.cancel_trials([trial_id])
    front = strategy.pareto_front.values
    assert set(map(tuple, front)) == set(map(tuple, moocore.filter_dominated(np.array(values))))
    assert np.mean(values[-100:], axis=0).sum() < np.mean(values[:30], axis=0).sum()


def test_noisy_objectives_still_approach_the_front():
    rng = np.random.default_rng(0)

    def evaluate(x):
        return tuple(evaluate_concave(x) + rng.normal(0, 0.02, 2))

    result = minimize(evaluate, SPACES["reals"], pareto=True, max_evals=1500, seed=1)
    true_values = list(map(evaluate_concave, result.pareto_front.candidates))
    assert compute_concave_hypervolume(true_values) > 0.8


def test_prior_trials_are_on_the_front_and_are_searched_from():
    earlier = minimize(evaluate_concave, SPACES["reals"], pareto=True, max_evals=500, seed=1)
    result = minimize(
        evaluate_concave,
        SPACES["reals"],
        pareto=True,
        prior_trials=earlier.history,
        max_evals=60,
        seed=2,
    )
    states = list(result.pareto_front.states)
    assert states.count("prior") > 50
    assert states.count("complete") > 15
    assert result.generations > 5


@pytest.mark.parametrize("failure", ["rejected", "penalized", "raised"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_front_is_found_from_a_start_without_any_usable_trial(failure):
    calls = itertools.count()

    def evaluate(bits):
        if failure == "raised" and next(calls) < 40:
            raise ArithmeticError
        return (1e12, 0) if bits.sum() > 12 else evaluate_knapsack(bits)

    constraints = (lambda bits: bits.sum() - 6) if failure == "rejected" else None
    options = {"constraints": constraints, "on_error": "worst", "max_evals": 2000}
    front = minimize(evaluate, 40, pareto=True, seed=1, **options).pareto_front
    assert front.values[0, 0] < 10
    assert front.values[-1, 1] <= -0.95 * np.sort(VALUES)[-6:].sum()


def test_repaired_candidates_are_the_ones_on_the_front():
    def clear_first_bits(bits):
        return np.where(np.arange(40) < 10, 0, bits)

    options = {"repair": clear_first_bits, "max_evals": 600, "seed": 1}
    front = minimize(evaluate_knapsack, 40, pareto=True, **options).pareto_front
    assert len(front) > 30
    assert not front.genes[:, :10].any()


def test_one_objective_gives_its_optimum():
    assert maximize(sum, 30, pareto=True, max_evals=600, seed=1).pareto_front.values.max() == 30


def test_marginals_describe_the_front():
    strategy = AutoEDA(12, seed=1)
    maximize(lambda x: (x.sum(), x[:6].sum() - x[6:].sum()), strategy, pareto=True, max_evals=400)
    assert (strategy.marginals[:6, 1] > 0.85).all()
    assert 0.3 < strategy.marginals[6:, 1].mean() < 0.7


def test_every_part_of_a_disconnected_front_is_found():
    def evaluate(x):
        ripples = (x[:2] * (1 + np.sin(3 * np.pi * x[:2]))).sum()
        return x[0], x[1], 6 + 27 * np.abs(x[2:] - 0.3).mean() - ripples

    front = minimize(evaluate, Real(0, 1, size=8), pareto=True, max_evals=2500, seed=1).pareto_front
    assert len(np.unique(front.values[:, :2] > 0.5, axis=0)) == 4


def test_scalarizations_reach_the_ends_of_a_front_over_many_bits():
    weights, values = np.random.default_rng(0).integers(1, 50, size=(2, 400))
    options = {"pareto": True, "vectorized": True, "max_evals": 10_000, "seed": 1}
    front = minimize(lambda x: (x @ weights, -(x @ values)), 400, **options).pareto_front
    assert front.values[0, 0] < 0.05 * weights.sum()
    assert front.values[-1, 1] < -0.95 * values.sum()
